//! The statements that make and change tables. Each can be run twice, and quotes all that it names.

use crate::client::check_name;
use crate::sql::Statement;
use crate::{Client, Column, PartitionSpec, Result, Schema};

/// A name as SQL spells it, whatever it holds.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(crate) fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

impl Client {
    /// Leaves a table of that name as it is.
    pub async fn create_table(&self, table: &str, schema: &Schema) -> Result<()> {
        let mut sql = format!(
            "CREATE TABLE IF NOT EXISTS {} ({})",
            self.qualified(table)?,
            definitions(&schema.columns)?
        );
        if !schema.partition_keys.is_empty() {
            sql += &format!(" PARTITIONED BY ({})", definitions(&schema.partition_keys)?);
        }
        self.define(sql).await
    }

    pub async fn drop_table(&self, table: &str) -> Result<()> {
        let table = self.qualified(table)?;
        self.define(format!("DROP TABLE IF EXISTS {table}")).await
    }

    pub async fn add_columns(&self, table: &str, columns: &[Column]) -> Result<()> {
        let (table, columns) = (self.qualified(table)?, definitions(columns)?);
        self.define(format!(
            "ALTER TABLE {table} ADD COLUMNS IF NOT EXISTS ({columns})"
        ))
        .await
    }

    pub async fn add_partition(&self, table: &str, partition: &PartitionSpec) -> Result<()> {
        let (table, partition) = (self.qualified(table)?, clause(partition));
        self.define(format!("ALTER TABLE {table} ADD IF NOT EXISTS{partition}"))
            .await
    }

    pub async fn truncate(&self, table: &str, partition: &PartitionSpec) -> Result<()> {
        let (table, partition) = (self.qualified(table)?, clause(partition));
        self.define(format!("TRUNCATE TABLE {table}{partition}"))
            .await
    }

    async fn define(&self, sql: String) -> Result<()> {
        self.run(Statement::Definition(&sql)).await.map(drop)
    }

    fn qualified(&self, table: &str) -> Result<String> {
        check_name("table", table)?;
        let namespace = self.namespace();
        let parts = namespace.split('.').chain([table]).map(quote_name);
        Ok(parts.collect::<Vec<_>>().join("."))
    }
}

fn definitions(columns: &[Column]) -> Result<String> {
    let definition = |column: &Column| {
        // A type cannot be quoted, so it has to parse.
        column.arrow()?;
        let constraint = if column.nullable { "" } else { " NOT NULL" };
        let name = quote_name(&column.name);
        Ok(format!("{name} {}{constraint}", column.type_name))
    };
    let definitions: Result<Vec<_>> = columns.iter().map(definition).collect();
    Ok(definitions?.join(", "))
}

fn clause(partition: &PartitionSpec) -> String {
    if partition.is_empty() {
        return String::new();
    }
    let level = |name: &str, value: &str| format!("{}={}", quote_name(name), quote_text(value));
    format!(" PARTITION ({})", partition.spelt(level))
}
