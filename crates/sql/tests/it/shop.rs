//! A warehouse with a table of orders.

use std::path::PathBuf;

use arrow::json::ReaderBuilder;
use futures::TryStreamExt;
use kakehi_job::{Partition, TableColumn, TableSchema};
use kakehi_sql::{Format, Limits, Result};
use kakehi_table::delta::{DeltaWarehouse, Location};
use kakehi_table::{Mark, Outcome, Shard, Warehouse};
use kakehi_testkit::{Deadline, deadline};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Handle;

pub struct Shop {
    pub folder: TempDir,
    pub warehouse: DeltaWarehouse,
    _deadline: Deadline,
}

impl Shop {
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("店 1 ").tempdir().unwrap();
        let location = Location::Folder(folder.path().to_owned());
        Self {
            warehouse: DeltaWarehouse::new(location, Default::default()).unwrap(),
            folder,
            _deadline: deadline(240),
        }
    }

    /// Order 1 is in hour 08, 2 in hour 09, 3 in hour 10, and 4 in a partition that is no number.
    pub async fn with_orders() -> Self {
        let shop = Self::empty();
        for (id, pt) in (1..).zip(["2027010208", "2027010209", "2027010210", "other"]) {
            shop.load(id, pt).await;
        }
        shop
    }

    /// The folder that holds the one file of an order.
    pub fn folder_of(&self, id: i64) -> PathBuf {
        self.folder.path().join(format!("orders/run-{id}"))
    }

    pub async fn load(&self, id: i64, pt: &str) {
        let column = |name, spelling: &str| TableColumn::new(name, spelling.parse().unwrap());
        let schema = TableSchema {
            columns: vec![
                column("orderId", "bigint"),
                column("buyer", "struct<firstName:string>"),
                column("at", "timestamp"),
            ],
            partition_columns: vec![column("pt", "string")],
            ..TableSchema::default()
        };
        let at = format!("2027-01-02T09:00:00.{id:06}Z");
        let row = json!({ "orderId": id, "buyer": { "firstName": "花子" }, "at": at });
        let mut decoder = ReaderBuilder::new(schema.arrow()).build_decoder().unwrap();
        decoder.serialize(&[row]).unwrap();
        let (partition, batch) = (
            Partition::new([("pt", pt)]),
            decoder.flush().unwrap().unwrap(),
        );

        let table = match self.warehouse.open("orders").await.unwrap() {
            Some(table) => table,
            None => self.warehouse.draft("orders", &schema).await.unwrap(),
        };
        let ticket = table.begin(&id.to_string(), &[]).await.unwrap();
        let shard = Shard { index: 0, count: 1 };
        let mut writer = table
            .writer(&ticket, shard, 1 << 20, Handle::current())
            .unwrap();
        let write = move || {
            writer
                .write(&partition, batch)
                .and_then(|()| writer.finish())
        };
        let receipt = tokio::task::spawn_blocking(write).await.unwrap().unwrap();
        let mark = Mark {
            job: "orders".to_owned(),
            number: 0,
            marker: None,
        };
        let commits = table.prepare(&ticket, vec![receipt], &mark).await.unwrap();
        assert_eq!(table.commit(&commits[0]).await.unwrap(), Outcome::Committed);
    }

    pub async fn run(&self, query: &str, format: Format, limits: Option<Limits>) -> Result<String> {
        let rows = kakehi_sql::query(&self.warehouse, query, limits).await?;
        Ok(String::from_utf8(rows.render(format).try_concat().await?).unwrap())
    }

    pub async fn text(&self, query: &str, format: Format) -> String {
        let answer = self.run(query, format, None).await;
        answer.unwrap_or_else(|error| panic!("{query}: {error}"))
    }

    pub async fn rows(&self, query: &str) -> Value {
        let text = self.text(query, Format::Json).await;
        text.lines()
            .map(|it| it.parse::<Value>().unwrap())
            .collect()
    }

    pub async fn ids_where(&self, condition: &str) -> Vec<i64> {
        let query = format!("SELECT * FROM orders WHERE {condition} ORDER BY orderId LIMIT 100");
        let rows = self.rows(&query).await;
        let rows = rows.as_array().unwrap().iter();
        rows.map(|row| row["orderId"].as_i64().unwrap()).collect()
    }
}
