//! The statement that makes a job's table known to another engine.

use kakehi_job::Job;
use kakehi_table::Warehouse;

use crate::{Error, Home, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueryEngine {
    Spark,
    Trino,
    Athena,
}

impl Home {
    /// All three engines take the columns from the table's log, so the table must exist.
    pub async fn ddl(&self, job: &Job, engine: QueryEngine, schema: &str) -> Result<String> {
        let warehouse = self.delta_only(&job.destination.datasource, "ddl")?;
        let table = job.destination.table.to_lowercase();
        let Some(location) = warehouse.table_location(&table).await? else {
            return Err(Error::refused(format!(
                "{} has no table `{table}` yet; run the job once first",
                warehouse.location()
            )));
        };
        statement(engine, schema, &table, &location)
    }
}

fn statement(engine: QueryEngine, schema: &str, table: &str, location: &str) -> Result<String> {
    let (scheme, path) = location.split_once("://").unwrap_or(("file", location));
    let name = format!("{}.{}", backquoted(schema), backquoted(table));
    Ok(match (engine, scheme) {
        (QueryEngine::Spark, _) => format!(
            "CREATE TABLE IF NOT EXISTS {name}\nUSING DELTA\nLOCATION {};",
            hive_string(&format!("{scheme}://{path}"))
        ),
        (QueryEngine::Trino, _) => {
            // Trino reaches OSS through its S3 file system.
            let scheme = if scheme == "oss" { "s3" } else { scheme };
            format!(
                "CALL delta.system.register_table(\n  schema_name => {},\n  table_name => {},\n  \
                 table_location => {}\n);",
                standard_string(schema),
                standard_string(table),
                standard_string(&format!("{scheme}://{path}"))
            )
        }
        (QueryEngine::Athena, "s3" | "s3a") => format!(
            "CREATE EXTERNAL TABLE IF NOT EXISTS {name}\nLOCATION {}\n\
             TBLPROPERTIES ('table_type' = 'DELTA');",
            hive_string(&format!("s3://{path}/"))
        ),
        (QueryEngine::Athena, _) => {
            return Err(Error::usage(format!(
                "Athena reads only Amazon S3, and the table is at {location}"
            )));
        }
    })
}

fn backquoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn hive_string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

fn standard_string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_in_names_and_paths_stay_text() {
        let spark = statement(QueryEngine::Spark, "a`b", "t", r"/o'b\t").unwrap();
        assert!(spark.contains("`a``b`.`t`") && spark.contains(r"'file:///o\'b\\t';"));
        let trino = statement(QueryEngine::Trino, "a'b", "t", "oss://b/o'b/t").unwrap();
        assert!(trino.contains("'a''b'") && trino.contains("'s3://b/o''b/t'"));
    }
}
