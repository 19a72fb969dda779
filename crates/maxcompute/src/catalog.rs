//! What the project holds: tables, their columns and their partitions.

use arrow::datatypes::Field;
use reqwest::Method;
use serde::Deserialize;

use crate::client::check_name;
use crate::ddl::quote_text;
use crate::request::Request;
use crate::{Client, PartitionSpec, Result, arrow_type};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Column {
    pub name: String,
    /// In SQL's spelling, such as `map<string,bigint>`.
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(alias = "isNullable", default = "yes", deserialize_with = "switch")]
    pub nullable: bool,
}

fn yes() -> bool {
    true
}

/// Tunnel quotes its booleans in some replies.
fn switch<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    Ok(value != false && value != "false")
}

impl Column {
    pub fn arrow(&self) -> Result<Field> {
        Ok(Field::new(&self.name, arrow_type(&self.type_name)?, true))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    pub columns: Vec<Column>,
    pub partition_keys: Vec<Column>,
}

#[derive(Debug, Clone)]
pub struct TableInfo {
    /// Changes when the table is dropped and made again.
    pub id: String,
    pub schema: Schema,
    /// What it is, such as "a view", when it is not a table that Tunnel can write.
    pub unwritable: Option<&'static str>,
    /// Of the request that described it.
    pub request_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TableXml {
    table_id: Option<String>,
    creation_time: Option<String>,
    r#type: Option<String>,
    /// JSON.
    schema: String,
}

/// Older services tell the kind of a table only here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TableJson {
    #[serde(flatten)]
    schema: Schema,
    is_virtual_view: bool,
    is_materialized_view: bool,
    is_external: bool,
}

/// One page of tables or of partitions.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    marker: Option<String>,
    #[serde(rename = "Table", alias = "Partition", default)]
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Item {
    name: Option<String>,
    #[serde(default)]
    column: Vec<Level>,
}

#[derive(Deserialize)]
struct Level {
    #[serde(rename = "@Name")]
    name: String,
    #[serde(rename = "@Value")]
    value: String,
}

impl Client {
    /// Asks for the project, which shows that the endpoint, the keys and the clock are right.
    pub async fn ping(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Project {
            #[serde(rename = "Name")]
            _name: String,
        }
        let reply = self.rest(Method::GET, &[]).send().await?;
        reply.xml::<Project>().map(drop)
    }

    pub async fn tables(&self) -> Result<Vec<String>> {
        let items = all_pages(|| self.catalog(&["tables"])).await?;
        Ok(items.into_iter().filter_map(|item| item.name).collect())
    }

    /// A table that does not exist gives an error that [is missing](crate::Error::is_missing).
    pub async fn table(&self, name: &str) -> Result<TableInfo> {
        check_name("table", name)?;
        let reply = self.catalog(&["tables", name]).send().await?;
        let table: TableXml = reply.xml()?;
        let json: TableJson =
            serde_json::from_str(&table.schema).map_err(|error| reply.unexpected(error))?;
        let kind = table.r#type.unwrap_or_default().to_ascii_uppercase();
        let unwritable = match kind.as_str() {
            _ if json.is_materialized_view => Some("a materialized view"),
            _ if json.is_virtual_view => Some("a view"),
            _ if json.is_external => Some("an external table"),
            "MATERIALIZED_VIEW" => Some("a materialized view"),
            "VIRTUAL_VIEW" => Some("a view"),
            "EXTERNAL_TABLE" | "OBJECT_TABLE" => Some("an external table"),
            "SNAPSHOT" => Some("a snapshot"),
            _ => None,
        };
        let id = table.table_id.filter(|id| !id.is_empty());
        Ok(TableInfo {
            id: id.or(table.creation_time).unwrap_or_default(),
            schema: json.schema,
            unwritable,
            request_id: reply.request_id(),
        })
    }

    /// The partitions that begin with the levels of `under`, which may have none or all.
    pub async fn partitions(
        &self,
        table: &str,
        under: &PartitionSpec,
    ) -> Result<Vec<PartitionSpec>> {
        check_name("table", table)?;
        let filter = under.spelt(|name, value| format!("{name}={}", quote_text(value)));
        let filter = Some(filter.as_str()).filter(|filter| !filter.is_empty());
        let request = || {
            self.catalog(&["tables", table])
                .flag("partitions")
                .optional("partition", filter)
        };
        let items = match all_pages(request).await {
            Err(error) if error.is_missing() && filter.is_some() => Vec::new(),
            items => items?,
        };
        let spec = |item: Item| {
            let levels = item.column.into_iter();
            PartitionSpec(levels.map(|level| (level.name, level.value)).collect())
        };
        let specs = items.into_iter().map(spec);
        Ok(specs.filter(|spec| spec.0.starts_with(&under.0)).collect())
    }

    fn catalog(&self, path: &[&str]) -> Request<'_> {
        self.rest(Method::GET, path)
            .optional("curr_schema", self.settings().schema.as_deref())
    }
}

async fn all_pages<'a>(request: impl Fn() -> Request<'a>) -> Result<Vec<Item>> {
    let (mut items, mut marker) = (Vec::new(), None::<String>);
    loop {
        let reply = request()
            .param("expectmarker", true)
            .optional("marker", marker.as_deref())
            .send()
            .await?;
        let page: Page = reply.xml()?;
        items.extend(page.items);
        match page.marker.filter(|next| !next.is_empty()) {
            None => return Ok(items),
            next if next == marker => return Err(reply.unexpected("a page that never ends")),
            next => marker = next,
        }
    }
}
