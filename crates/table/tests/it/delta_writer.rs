//! How rows become files when memory is short.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch, StringArray};
use kakehi_job::{Compression, Partition};
use kakehi_table::Action::Append;
use kakehi_table::delta::Settings;
use kakehi_table::{Outcome, Shard, Warehouse};
use kakehi_testkit::deadline;
use tokio::runtime::Handle;

use crate::loading::*;
use crate::stores::on_s3;

/// Rows of about a kilobyte that does not compress to nothing.
fn wide_rows(ids: std::ops::Range<i64>) -> RecordBatch {
    let note = |id: i64| {
        let words = (1..=64).map(|it| (id * 64 + it).wrapping_mul(0x2545_f491_4f6c_dd1d));
        words.map(|word| format!("{word:016x}")).collect::<String>()
    };
    let notes = StringArray::from_iter_values(ids.clone().map(note));
    let ids = Int64Array::from_iter_values(ids);
    RecordBatch::try_new(schema(&[]).arrow(), vec![Arc::new(ids), Arc::new(notes)]).unwrap()
}

/// Loads batches of `size` rows in 4 MB, each into the partition that `choose` gives for its number.
async fn load_in_little_memory(
    warehouse: &dyn Warehouse,
    (count, size): (i64, i64),
    choose: fn(i64) -> i64,
) {
    let batch = move |it: i64| {
        (
            pt(&choose(it).to_string()),
            wide_rows(it * size..(it + 1) * size),
        )
    };
    let table = open(warehouse).await;
    let ticket = table.begin("run", &[]).await.unwrap();
    let receipt = try_write(&*table, &ticket, (0, 1), 4 << 20, (0..count).map(batch)).await;
    let commits = table
        .prepare(&ticket, vec![receipt.unwrap()], &mark(0))
        .await;
    assert_eq!(commit(&*table, &commits.unwrap()).await, Outcome::Committed);

    assert_eq!(
        ids(warehouse, &Partition::default()).await,
        all(0..count * size)
    );
    let of_first = (0..count * size).filter(|id| choose(id / size) == 0);
    assert_eq!(ids(warehouse, &pt("0")).await, of_first.collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn scattered_rows_give_one_file_for_each_partition() {
    let _deadline = deadline(240);
    let local = Local::new();
    load_in_little_memory(&local.warehouse, (8_000, 1), |batch| batch % 200).await;
    assert_eq!(local.data_files().len(), 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn large_partitions_give_one_file_each_in_turn_or_in_order() {
    let _deadline = deadline(240);
    let choices: [fn(i64) -> i64; 2] = [|batch| batch % 4, |batch| batch / 30];
    for choose in choices {
        let local = Local::new();
        load_in_little_memory(&local.warehouse, (120, 100), choose).await;
        assert_eq!(local.data_files().len(), 4);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_of_several_parts_is_stored_whole() {
    let _deadline = deadline(240);
    let (local, (_, bucket)) = (Local::new(), on_s3());
    load_in_little_memory(&local.warehouse, (240, 100), |_| 0).await;
    assert!(local.data_files()[0].metadata().unwrap().len() > 10 << 20);
    load_in_little_memory(&*bucket, (240, 100), |_| 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_writer_that_is_dropped_leaves_no_file() {
    let _deadline = deadline(240);
    let local = Local::new();
    let table = open(&local.warehouse).await;
    let ticket = table.begin("run", &[]).await.unwrap();
    let shard = Shard { index: 0, count: 1 };
    let mut writer = table
        .writer(&ticket, shard, 4 << 20, Handle::current())
        .unwrap();
    let work = move || writer.write(&pt("09"), wide_rows(0..15_000)).unwrap();
    tokio::task::spawn_blocking(work).await.unwrap();
    table.discard("run").await.unwrap();
    assert!(!local.table_folder().exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_cannot_be_stored_fails_the_writer() {
    let _deadline = deadline(240);
    let local = Local::new();
    load(&local.warehouse, Append, "09", 0..1).await;
    let table = open(&local.warehouse).await;
    let ticket = table.begin("blocked", &[]).await.unwrap();
    std::fs::write(local.table_folder().join("run-blocked"), "").unwrap();
    for count in [1, 300] {
        let batches = (0..count).map(|_| (pt("09"), wide_rows(0..100)));
        let error = try_write(&*table, &ticket, (0, 1), 4 << 20, batches).await;
        let error = error.unwrap_err().to_string();
        assert!(error.contains("cannot write a data file"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_null_in_a_not_null_column_is_refused() {
    let _deadline = deadline(120);
    let (local, mut strict) = (Local::new(), schema(&[("pt", "string")]));
    strict.columns[0].nullable = false;
    strict.partition_columns[0].nullable = false;
    let table = local.warehouse.draft(TABLE, &strict).await.unwrap();
    let ticket = table.begin("run", &[]).await.unwrap();
    let columns = vec![
        Arc::new(Int64Array::new_null(1)),
        rows(0..1).column(1).clone(),
    ];
    let null_id = RecordBatch::try_new(schema(&[]).arrow(), columns).unwrap();
    for (batch, named) in [
        ((pt("09"), null_id), "'id'"),
        ((pt(""), rows(0..1)), "`pt`"),
    ] {
        let error = try_write(&*table, &ticket, (0, 1), 4 << 20, [batch]).await;
        let error = error.unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_column_is_encoded_to_suit_its_values() {
    let _deadline = deadline(240);
    let repeating = StringArray::from_iter_values((0..100).map(|id| ["a", "b"][id % 2]));
    let repeating = vec![rows(0..100).column(0).clone(), Arc::new(repeating)];
    let repeating = RecordBatch::try_new(schema(&[]).arrow(), repeating).unwrap();
    for (compression, batch, expected) in [
        (Compression::Snappy, repeating, "SNAPPY True"),
        (Compression::Snappy, rows(0..5000), "SNAPPY False"),
        (Compression::Snappy, wide_rows(0..100), "UNCOMPRESSED False"),
        (Compression::Zstd, wide_rows(0..100), "ZSTD False"),
    ] {
        let local = Local::with(Settings {
            compression,
            ..Settings::default()
        });
        let table = open(&local.warehouse).await;
        load_into(&*table, Append, 0, vec![(pt("09"), batch)]).await;
        let found = local.python(
            "import glob, pyarrow.parquet as pq
note = pq.read_metadata(glob.glob(path + '/run-*/*')[0]).row_group(0).column(1)
print(note.compression, note.has_dictionary_page)",
        );
        assert_eq!(found.trim(), expected);
    }
}
