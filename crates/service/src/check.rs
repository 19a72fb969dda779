//! Tries a data source's address, credentials and permissions, and changes no table or topic.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Int64Array, RecordBatch};
use kakehi_job::{
    ColumnType, Connect, DataSource, KafkaSource, MaxComputeSource, Partition, TableColumn,
    TableSchema,
};
use kakehi_kafka::{Topic, list_topics};
use kakehi_maxcompute::{Client, PartitionSpec};
use kakehi_table::maxcompute::MaxComputeWarehouse;
use kakehi_table::{Shard, Warehouse};
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use crate::{Error, Home, Result};

/// How long one request is retried, where a sync would go on for minutes.
const PATIENCE: Duration = Duration::from_secs(10);
/// A statement may wait in a queue.
const STEP_LIMIT: Duration = Duration::from_secs(60);
/// The table of trial writes, which is never made.
const NO_TABLE: &str = "kakehi_check";

#[derive(Debug, Clone, Default)]
pub struct CheckOptions {
    pub table: Option<String>,
    pub topic: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Checkup {
    pub ok: bool,
    /// They end at a failure that the later ones would only repeat.
    pub steps: Vec<CheckStep>,
}

#[derive(Debug, Clone, Serialize)]
pub struct CheckStep {
    pub name: &'static str,
    pub ok: bool,
    pub detail: String,
}

impl Checkup {
    /// Gives `None` for a failure.
    async fn step<E: Display>(
        &mut self,
        name: &'static str,
        attempt: impl Future<Output = Result<String, E>>,
    ) -> Option<()> {
        let (ok, detail) = match tokio::time::timeout(STEP_LIMIT, attempt).await {
            Ok(Ok(detail)) => (true, detail),
            Ok(Err(error)) => (false, error.to_string()),
            Err(_) => (false, format!("no answer in {} s", STEP_LIMIT.as_secs())),
        };
        self.ok &= ok;
        self.steps.push(CheckStep { name, ok, detail });
        ok.then_some(())
    }
}

impl Home {
    /// What is wrong in the configuration is an error; what a server refuses is a step that failed.
    pub async fn check(&self, datasource: &str, options: &CheckOptions) -> Result<Checkup> {
        let source = self.destination(&Connect::Named(datasource.to_owned()))?;
        let (wanted, unwanted) = match source {
            DataSource::Kafka(_) => ("--topic", &options.table),
            _ => ("--table", &options.topic),
        };
        if unwanted.is_some() {
            let kind = source.kind();
            let advice = format!("the data source `{datasource}` is of type {kind}; use {wanted}");
            return Err(Error::usage(advice));
        }
        let mut checkup = Checkup {
            ok: true,
            steps: Vec::new(),
        };
        let table = options.table.as_deref();
        match source {
            DataSource::Kafka(_) => {
                let cluster = Connect::Named(datasource.to_owned());
                self.check_kafka(&mut checkup, &cluster, options.topic.clone())
                    .await?;
            }
            DataSource::Delta(source) => {
                check_delta(&mut checkup, &self.delta(&source)?, table).await;
            }
            DataSource::MaxCompute(source) => {
                let client = self.maxcompute(&MaxComputeSource {
                    timeout: Some(PATIENCE),
                    ..source
                })?;
                check_maxcompute(&mut checkup, &client, table).await;
            }
        }
        Ok(checkup)
    }

    async fn check_kafka(
        &self,
        checkup: &mut Checkup,
        cluster: &Connect<KafkaSource>,
        topic: Option<String>,
    ) -> Result<()> {
        let connection = Arc::new(self.kafka(cluster)?);
        let brokers = connection.clone();
        let list = blocking(move || {
            let count = list_topics(&brokers)?.len();
            Ok(format!("{} shows {count} topics", brokers.brokers()))
        });
        if let (Some(()), Some(name)) = (checkup.step("brokers", list).await, topic) {
            let read = blocking(move || {
                let topic = Topic::open(&connection, &name, PATIENCE)?;
                let count = topic.partitions().len();
                Ok(match topic.sample(1)?.is_empty() {
                    true => format!("{name} has {count} partitions, and no record to read"),
                    false => format!("{name} has {count} partitions, and a record was read"),
                })
            });
            checkup.step("topic", read).await;
        }
        if self.kafka_source(cluster)?.registry.is_some() {
            let schemas = self.schemas_of(cluster)?;
            // That it knows no such schema is as good an answer as any.
            let ask = blocking(move || Ok(schemas.by_id(1).map(|_| "it answers".to_owned())?));
            checkup.step("registry", ask).await;
        }
        Ok(())
    }
}

async fn blocking(work: impl FnOnce() -> Result<String> + Send + 'static) -> Result<String> {
    spawn_blocking(work).await?
}

async fn check_delta(
    checkup: &mut Checkup,
    warehouse: &dyn Warehouse,
    table: Option<&str>,
) -> Option<()> {
    let list = async {
        let count = warehouse.tables().await?.len();
        Ok::<_, Error>(format!("{} holds {count} tables", warehouse.location()))
    };
    checkup.step("list", list).await?;
    checkup.step("write", stage_a_row(warehouse)).await;
    let name = table?;
    let open = async {
        let missing = || Error::failed(format!("there is no table {name}; a sync would make it"));
        let table = warehouse.open(name).await?.ok_or_else(missing)?;
        table.begin(NO_TABLE, &[]).await?;
        let count = table.schema().columns.len();
        Ok::<_, Error>(format!("{name} has {count} columns, and can be loaded"))
    };
    checkup.step("table", open).await
}

async fn stage_a_row(warehouse: &dyn Warehouse) -> Result<String> {
    let schema = TableSchema {
        columns: vec![TableColumn::new("n", ColumnType::BigInt)],
        ..TableSchema::default()
    };
    let row = RecordBatch::try_new(schema.arrow(), vec![Arc::new(Int64Array::from(vec![0]))]);
    let row = row.map_err(Error::failed)?;
    let (draft, run) = (
        warehouse.draft(NO_TABLE, &schema).await?,
        uuid::Uuid::new_v4(),
    );
    let ticket = draft.begin(&run.to_string(), &[]).await?;
    let shard = Shard { index: 0, count: 1 };
    let mut writer = draft.writer(&ticket, shard, 16 << 20, Handle::current())?;
    spawn_blocking(move || {
        writer.write(&Partition::default(), row)?;
        writer.finish()
    })
    .await??;
    draft.discard(&ticket.run).await?;
    Ok("a file was written and deleted".to_owned())
}

async fn check_maxcompute(
    checkup: &mut Checkup,
    client: &Client,
    table: Option<&str>,
) -> Option<()> {
    let settings = client.settings();
    let project = async {
        client.ping().await.map(|()| {
            let warning = match settings.endpoint.trim().starts_with("https:") {
                true => "",
                false => "; without https, rows travel unencrypted and unsigned",
            };
            format!("{} accepts the keys{warning}", client.namespace())
        })
    };
    checkup.step("project", project).await?;
    let tunnel = async {
        let endpoint = client.tunnel_endpoint().await?;
        match client.download(NO_TABLE, &PartitionSpec::default()).await {
            // Only a Tunnel that took the keys gets as far as the table.
            Err(error) if !error.is_missing() && !error.has_code(&["NoPermission"]) => Err(error),
            _ => Ok(format!("{endpoint} accepts the keys")),
        }
    };
    let tunnel = checkup.step("tunnel", tunnel).await;
    let sql = async {
        let ran = client.execute("SELECT 1").await;
        ran.map(|()| "statements run, as creating tables needs".to_owned())
    };
    checkup.step("sql", sql).await;

    let name = tunnel.and(table)?;
    let load = async {
        let warehouse = MaxComputeWarehouse::new(client.clone());
        warehouse.try_load(name).await.map(|tried| match tried {
            true => format!("{name} can be counted, and takes uploads"),
            false => format!("{name} can be described, and has no partition to try an upload on"),
        })
    };
    checkup.step("table", load).await
}
