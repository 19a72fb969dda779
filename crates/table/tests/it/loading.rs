//! Loads of a small table, as a sync makes them.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use kakehi_job::{Partition, TableColumn, TableSchema};
use kakehi_table::delta::{DeltaWarehouse, Location, Settings};
use kakehi_table::{Action, Commit, Mark, Outcome, Receipt, Shard, Table, Ticket, Warehouse};
use kakehi_testkit::unique;
use tempfile::TempDir;
use tokio::runtime::Handle;

pub const TABLE: &str = "orders";
pub const JOB: &str = "job";

pub fn columns(columns: &[(&str, &str)]) -> Vec<TableColumn> {
    let column =
        |&(name, spelling): &(&str, &str)| TableColumn::new(name, spelling.parse().unwrap());
    columns.iter().map(column).collect()
}

/// `id` and `note`, under those partition levels.
pub fn schema(levels: &[(&str, &str)]) -> TableSchema {
    TableSchema {
        columns: columns(&[("id", "bigint"), ("note", "string")]),
        partition_columns: columns(levels),
        ..TableSchema::default()
    }
}

pub fn pt(value: &str) -> Partition {
    Partition::new([("pt", value)])
}

pub fn rows(ids: Range<i64>) -> RecordBatch {
    let notes = StringArray::from_iter_values(ids.clone().map(|id| format!("注文 {id}")));
    let ids = Int64Array::from_iter_values(ids);
    RecordBatch::try_new(schema(&[]).arrow(), vec![Arc::new(ids), Arc::new(notes)]).unwrap()
}

pub fn mark(number: u64) -> Mark {
    Mark {
        job: JOB.to_owned(),
        number,
        marker: None,
    }
}

/// The table freshly opened, or drafted with the one level `pt`.
pub async fn open(warehouse: &dyn Warehouse) -> Arc<dyn Table> {
    let schema = schema(&[("pt", "string")]);
    match warehouse.open(TABLE).await.unwrap() {
        Some(table) => table,
        None => warehouse.draft(TABLE, &schema).await.unwrap(),
    }
}

pub async fn try_write(
    table: &dyn Table,
    ticket: &Ticket,
    (index, count): (u32, u32),
    memory: usize,
    batches: impl IntoIterator<Item = (Partition, RecordBatch)> + Send + 'static,
) -> kakehi_table::Result<Receipt> {
    let mut writer = table.writer(ticket, Shard { index, count }, memory, Handle::current())?;
    let work = move || {
        for (partition, batch) in batches {
            writer.write(&partition, batch)?;
        }
        writer.finish()
    };
    tokio::task::spawn_blocking(work).await.unwrap()
}

pub async fn write(
    table: &dyn Table,
    ticket: &Ticket,
    shard: (u32, u32),
    batches: Vec<(Partition, RecordBatch)>,
) -> Receipt {
    try_write(table, ticket, shard, 32 << 20, batches)
        .await
        .unwrap()
}

/// A load that lacks only its commits.
pub struct Staged {
    pub run: String,
    pub commits: Vec<Commit>,
}

/// Stages the batches, with `action` on each of their partitions.
pub async fn stage(
    table: &dyn Table,
    action: Action,
    number: u64,
    batches: Vec<(Partition, RecordBatch)>,
) -> Staged {
    let run = unique("r");
    let targets: Vec<_> = batches.iter().map(|it| (it.0.clone(), action)).collect();
    let ticket = saved(&table.begin(&run, &targets).await.unwrap());
    let receipt = saved(&write(table, &ticket, (0, 1), batches).await);
    let commits = table.prepare(&ticket, vec![receipt], &mark(number)).await;
    Staged {
        run,
        commits: saved(&commits.unwrap()),
    }
}

/// As another process would read it from a plan or from the state.
pub fn saved<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// The first outcome other than `Committed`, if there is one.
pub async fn commit(table: &dyn Table, commits: &[Commit]) -> Outcome {
    for commit in commits {
        let outcome = table.commit(commit).await.unwrap();
        if outcome != Outcome::Committed {
            return outcome;
        }
    }
    Outcome::Committed
}

pub async fn load_into(
    table: &dyn Table,
    action: Action,
    number: u64,
    batches: Vec<(Partition, RecordBatch)>,
) -> Staged {
    let staged = stage(table, action, number, batches).await;
    assert_eq!(commit(table, &staged.commits).await, Outcome::Committed);
    staged
}

/// A whole run that leaves no commit number.
pub async fn load(
    warehouse: &dyn Warehouse,
    action: Action,
    value: &str,
    ids: Range<i64>,
) -> Staged {
    let table = open(warehouse).await;
    load_into(&*table, action, 0, vec![(pt(value), rows(ids))]).await
}

/// The sorted ids that a new reader finds, after checking that `rows` counts as many.
pub async fn ids(warehouse: &dyn Warehouse, partition: &Partition) -> Vec<i64> {
    let table = open(warehouse).await;
    let batches = table.scan(partition, &["id".to_owned()]).await.unwrap();
    let batches: Vec<RecordBatch> = batches.try_collect().await.unwrap();
    let column = |batch: &RecordBatch| {
        batch
            .column(0)
            .as_primitive::<Int64Type>()
            .values()
            .to_vec()
    };
    let mut ids: Vec<i64> = batches.iter().flat_map(column).collect();
    ids.sort();
    assert_eq!(table.rows(partition).await.unwrap(), ids.len() as u64);
    ids
}

pub fn all(ids: Range<i64>) -> Vec<i64> {
    ids.collect()
}

/// A Delta Lake warehouse in a temporary folder.
pub struct Local {
    folder: TempDir,
    pub warehouse: DeltaWarehouse,
}

impl Local {
    pub fn new() -> Self {
        Self::with(Settings::default())
    }

    pub fn with(settings: Settings) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("倉庫 1 ")
            .tempdir()
            .unwrap();
        let location = Location::Folder(folder.path().join("warehouse"));
        let warehouse = DeltaWarehouse::new(location, settings).unwrap();
        Self { folder, warehouse }
    }

    pub fn table_folder(&self) -> PathBuf {
        self.folder.path().join("warehouse").join(TABLE)
    }

    /// Every file in the temporary folder that is not part of the table's log.
    pub fn data_files(&self) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match std::fs::read_dir(path) {
                Ok(_) if path.ends_with("_delta_log") => Vec::new(),
                Ok(entries) => entries.flat_map(|it| walk(&it.unwrap().path())).collect(),
                Err(_) => vec![path.to_owned()],
            }
        }
        walk(self.folder.path())
    }

    /// Runs Python with `deltalake` and `pyarrow` imported, and the table's folder in `path`.
    pub fn python(&self, code: &str) -> String {
        let script = format!(
            "import os, sys, deltalake, pyarrow as pa\npath = sys.argv[1]\n{code}\n\
             sys.stdout.flush()\nos._exit(0)"
        );
        let program = kakehi_testkit::python().arg("-c").arg(script);
        program.arg(self.table_folder()).run().success().stdout
    }
}
