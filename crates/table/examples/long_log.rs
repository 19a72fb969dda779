//! Measures how the time to open a table grows with its history, as a Markdown table.
//!
//! Usage: `long_log FOLDER COMMITS`. Each commit adds one partition, as an hourly job's does.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Int64Array, RecordBatch};
use kakehi_job::{ColumnType, Partition, TableColumn, TableSchema};
use kakehi_table::delta::{DeltaWarehouse, Location, Settings};
use kakehi_table::{Mark, Outcome, Shard, Table, Warehouse};
use tokio::runtime::Handle;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const JOB: &str = "job";
const TRIES: usize = 21;

#[tokio::main]
async fn main() -> Result<()> {
    let [_, folder, commits] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: long_log FOLDER COMMITS".into());
    };
    let location = Location::Folder(std::path::absolute(folder)?);
    let warehouse = DeltaWarehouse::new(location, Settings::default())?;
    println!("| Commits | Open | Open, and count a partition's rows |\n|--:|--:|--:|");
    for commits in [1, commits.parse()?] {
        let name = format!("commits_{commits}");
        if warehouse.open(&name).await?.is_none() {
            fill(&warehouse, &name, commits).await?;
        }
        let open = async || Ok(warehouse.open(&name).await?.ok_or("the table is gone")?);
        let count = async || Ok(open().await?.rows(&partition(1)).await?);
        let (open, count) = (median(open).await?, median(count).await?);
        println!("| {commits} | {open:.1?} | {count:.1?} |");
    }
    Ok(())
}

fn partition(number: u64) -> Partition {
    Partition::new([("pt", number.to_string().as_str())])
}

async fn median<T>(work: impl AsyncFn() -> Result<T>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..TRIES {
        let began = Instant::now();
        work().await?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[TRIES / 2])
}

async fn fill(warehouse: &DeltaWarehouse, name: &str, commits: u64) -> Result<()> {
    let schema = TableSchema {
        columns: vec![TableColumn::new("id", ColumnType::BigInt)],
        partition_columns: vec![TableColumn::new("pt", ColumnType::String)],
        ..TableSchema::default()
    };
    let row = RecordBatch::try_new(schema.arrow(), vec![Arc::new(Int64Array::from(vec![1]))])?;
    for number in 1..=commits {
        let table = match warehouse.open(name).await? {
            Some(table) => table,
            None => warehouse.draft(name, &schema).await?,
        };
        load(&*table, number, row.clone()).await?;
    }
    Ok(())
}

async fn load(table: &dyn Table, number: u64, row: RecordBatch) -> Result<()> {
    let ticket = table.begin(&number.to_string(), &[]).await?;
    let shard = Shard { index: 0, count: 1 };
    let mut writer = table.writer(&ticket, shard, 1 << 20, Handle::current())?;
    let receipt = tokio::task::spawn_blocking(move || {
        writer.write(&partition(number), row)?;
        writer.finish()
    });
    let mark = Mark {
        job: JOB.to_owned(),
        number,
        marker: None,
    };
    for commit in table.prepare(&ticket, vec![receipt.await??], &mark).await? {
        if table.commit(&commit).await? != Outcome::Committed {
            return Err("another writer is using the folder".into());
        }
    }
    Ok(table.tidy(&[]).await?)
}
