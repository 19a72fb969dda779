//! What every back end must do. `contract_suite!` makes these the tests of one.

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use futures::future::join_all;
use kakehi_job::Partition;
use kakehi_table::Action::{Append, Claim, Overwrite, Replace};
use kakehi_table::{Mark, Outcome, Warehouse};

use crate::loading::*;

/// Takes a function that gives a guard, which is kept to the end of a test, and an empty warehouse.
macro_rules! contract_suite {
    ($empty:path) => {
        contract_suite!($empty:
            a_draft_becomes_a_table_with_its_rows,
            a_draft_with_no_rows_is_still_created,
            a_table_may_have_no_partitions,
            staged_rows_are_unseen_until_the_commit,
            replacing_changes_only_its_own_partition,
            replacing_with_no_rows_empties_the_partition,
            leading_levels_count_everything_below_them,
            partitions_outside_the_targets_are_appended_to,
            a_repeated_commit_lands_once,
            a_commit_is_still_known_after_its_rows_were_replaced,
            a_rival_in_the_same_partition_is_a_conflict,
            a_rival_in_another_partition_is_no_conflict,
            an_overwrite_displaces_a_rival,
            appends_at_once_all_land,
            a_shard_written_twice_lands_once,
            each_job_has_its_own_commit_number,
            discarding_after_the_commit_keeps_the_rows,
            added_columns_are_null_in_old_rows,
            a_marker_is_an_empty_partition,
            a_dropped_table_is_made_again_under_another_id,
        );
    };
    ($empty:path: $($case:ident,)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $case() {
            let _deadline = kakehi_testkit::deadline(240);
            let (_guard, warehouse) = $empty();
            $crate::contract::$case(&*warehouse).await;
        }
    )*};
}

pub async fn a_draft_becomes_a_table_with_its_rows(warehouse: &dyn Warehouse) {
    assert!(warehouse.open(TABLE).await.unwrap().is_none());
    let table = open(warehouse).await;
    assert_eq!(table.id(), None);
    load_into(&*table, Claim, 0, vec![(pt("09"), rows(0..100))]).await;

    assert_eq!(table.rows(&pt("09")).await.unwrap(), 100);
    assert_eq!(warehouse.tables().await.unwrap(), [TABLE]);
    let reopened = warehouse.open("ORDERS").await.unwrap().unwrap();
    assert!(table.id().is_some());
    assert_eq!(reopened.id(), table.id());
    assert_eq!(reopened.schema().columns, schema(&[]).columns);
    assert_eq!(reopened.partitions().await.unwrap(), [pt("09")]);
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..100));
    assert_eq!(ids(warehouse, &pt("10")).await, all(0..0));
}

pub async fn a_draft_with_no_rows_is_still_created(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 0..0).await;
    assert!(warehouse.open(TABLE).await.unwrap().is_some());
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..0));
}

pub async fn a_table_may_have_no_partitions(warehouse: &dyn Warehouse) {
    let whole = Partition::default();
    let table = warehouse.draft(TABLE, &schema(&[])).await.unwrap();
    load_into(&*table, Append, 0, vec![(whole.clone(), rows(0..5))]).await;
    load_into(&*table, Append, 0, vec![(whole.clone(), rows(5..8))]).await;
    assert_eq!(ids(warehouse, &whole).await, all(0..8));
    load_into(&*table, Replace, 0, vec![(whole.clone(), rows(8..9))]).await;
    assert_eq!(ids(warehouse, &whole).await, [8]);
}

pub async fn staged_rows_are_unseen_until_the_commit(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 0..5).await;
    let table = open(warehouse).await;
    let staged = stage(&*table, Replace, 0, vec![(pt("09"), rows(5..9))]).await;
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..5));
    table.discard(&staged.run).await.unwrap();
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..5));
}

pub async fn replacing_changes_only_its_own_partition(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "1", 0..5).await;
    load(warehouse, Append, "1", 5..7).await;
    load(warehouse, Claim, "10", 10..15).await;
    load(warehouse, Replace, "1", 20..23).await;
    assert_eq!(ids(warehouse, &pt("1")).await, all(20..23));
    assert_eq!(ids(warehouse, &pt("10")).await, all(10..15));
}

pub async fn replacing_with_no_rows_empties_the_partition(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 0..5).await;
    let table = open(warehouse).await;
    let ticket = table.begin("empty", &[(pt("09"), Replace)]).await.unwrap();
    let commits = table.prepare(&ticket, Vec::new(), &mark(0)).await.unwrap();
    assert_eq!(commit(&*table, &commits).await, Outcome::Committed);
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..0));
}

pub async fn leading_levels_count_everything_below_them(warehouse: &dyn Warehouse) {
    let schema = schema(&[("pt", "string"), ("city", "string")]);
    let table = warehouse.draft(TABLE, &schema).await.unwrap();
    let at = |pt, city| Partition::new([("pt", pt), ("city", city)]);
    let batches = vec![
        (at("09", "osaka"), rows(0..2)),
        (at("09", "tokyo"), rows(2..5)),
        (at("10", "osaka"), rows(5..9)),
    ];
    load_into(&*table, Append, 0, batches).await;
    assert_eq!(ids(warehouse, &at("09", "tokyo")).await, all(2..5));
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..5));
    assert_eq!(ids(warehouse, &Partition::default()).await, all(0..9));
}

pub async fn partitions_outside_the_targets_are_appended_to(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 0..5).await;
    let table = open(warehouse).await;
    let ticket = table.begin("late", &[(pt("10"), Replace)]).await.unwrap();
    let batches = vec![
        (pt("10"), rows(10..12)),
        (pt("09"), rows(5..6)),
        (pt("10"), rows(12..15)),
    ];
    let receipt = write(&*table, &ticket, (0, 1), batches).await;
    let mut counted = receipt.rows.clone();
    counted.sort();
    assert_eq!(counted, [(pt("09"), 1), (pt("10"), 5)]);
    let commits = table.prepare(&ticket, vec![receipt], &mark(0)).await;
    assert_eq!(commit(&*table, &commits.unwrap()).await, Outcome::Committed);
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..6));
    assert_eq!(ids(warehouse, &pt("10")).await, all(10..15));
}

/// The run was killed after its commit, and another finishes it from the saved intent.
pub async fn a_repeated_commit_lands_once(warehouse: &dyn Warehouse) {
    for (number, value) in [(0, "09"), (1, "10")] {
        let table = open(warehouse).await;
        let staged = stage(&*table, Claim, number, vec![(pt(value), rows(0..5))]).await;
        for table in [open(warehouse).await, table, open(warehouse).await] {
            assert_eq!(commit(&*table, &staged.commits).await, Outcome::Committed);
        }
        assert_eq!(ids(warehouse, &pt(value)).await, all(0..5));
    }
}

pub async fn a_commit_is_still_known_after_its_rows_were_replaced(warehouse: &dyn Warehouse) {
    let first = load(warehouse, Claim, "09", 0..5).await;
    load(warehouse, Replace, "09", 5..7).await;
    let table = open(warehouse).await;
    assert_eq!(commit(&*table, &first.commits).await, Outcome::Committed);
    assert_eq!(ids(warehouse, &pt("09")).await, all(5..7));
}

pub async fn a_rival_in_the_same_partition_is_a_conflict(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "08", 0..1).await;
    for (action, value) in [(Claim, "09"), (Replace, "10")] {
        let table = open(warehouse).await;
        let staged = stage(&*table, action, 0, vec![(pt(value), rows(0..5))]).await;
        load(warehouse, Overwrite, value, 5..7).await;
        let outcome = commit(&*table, &staged.commits).await;
        assert!(matches!(outcome, Outcome::Conflict(_)), "{outcome:?}");
        assert_eq!(ids(warehouse, &pt(value)).await, all(5..7));
    }
}

pub async fn a_rival_in_another_partition_is_no_conflict(warehouse: &dyn Warehouse) {
    let table = open(warehouse).await;
    let staged = stage(&*table, Replace, 0, vec![(pt("09"), rows(0..5))]).await;
    load(warehouse, Replace, "10", 5..7).await;
    assert_eq!(commit(&*table, &staged.commits).await, Outcome::Committed);
    assert_eq!(ids(warehouse, &Partition::default()).await, all(0..7));
}

pub async fn an_overwrite_displaces_a_rival(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 0..1).await;
    let table = open(warehouse).await;
    let staged = stage(&*table, Overwrite, 0, vec![(pt("09"), rows(10..15))]).await;
    load(warehouse, Append, "09", 1..3).await;
    assert_eq!(commit(&*table, &staged.commits).await, Outcome::Committed);
    assert_eq!(ids(warehouse, &pt("09")).await, all(10..15));
}

pub async fn appends_at_once_all_land(warehouse: &dyn Warehouse) {
    load(warehouse, Append, "09", 0..10).await;
    join_all((1..5).map(|run| load(warehouse, Append, "09", run * 10..run * 10 + 10))).await;
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..50));
}

/// Four workers replace one partition, and one of them is started a second time.
pub async fn a_shard_written_twice_lands_once(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 100..103).await;
    let table = open(warehouse).await;
    let ticket = table.begin("wide", &[(pt("09"), Replace)]).await.unwrap();
    let work = async |shard: u32| {
        let first = i64::from(shard) * 10;
        let batches = vec![(pt("09"), rows(first..first + 10))];
        write(&*open(warehouse).await, &ticket, (shard, 4), batches).await
    };
    let mut receipts = join_all([0, 1, 2, 3, 2].map(work)).await;
    receipts.pop();
    assert_eq!(ids(warehouse, &pt("09")).await, all(100..103));
    let commits = table.prepare(&ticket, receipts, &mark(0)).await.unwrap();
    assert_eq!(commit(&*table, &commits).await, Outcome::Committed);
    table.discard("wide").await.unwrap();
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..40));
}

pub async fn each_job_has_its_own_commit_number(warehouse: &dyn Warehouse) {
    let table = open(warehouse).await;
    assert_eq!(table.commit_number(JOB).await.unwrap(), 0);
    load_into(&*table, Claim, 7, vec![(pt("09"), rows(0..5))]).await;
    load_into(&*table, Claim, 8, vec![(pt("09"), rows(5..6))]).await;
    load(warehouse, Append, "09", 6..7).await;
    let table = open(warehouse).await;
    assert_eq!(table.commit_number(JOB).await.unwrap(), 8);
    assert_eq!(table.commit_number("another").await.unwrap(), 0);
}

pub async fn discarding_after_the_commit_keeps_the_rows(warehouse: &dyn Warehouse) {
    let opened_before = open(warehouse).await;
    let staged = load(warehouse, Claim, "09", 0..5).await;
    opened_before.discard(&staged.run).await.unwrap();
    open(warehouse).await.tidy(&[pt("09")]).await.unwrap();
    assert_eq!(ids(warehouse, &pt("09")).await, all(0..5));
}

pub async fn added_columns_are_null_in_old_rows(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 0..5).await;
    let table = open(warehouse).await;
    let added = columns(&[("tags", "array<string>")]);
    table.add_columns(&added).await.unwrap();
    assert_eq!(table.schema().columns[2..], added);

    let table = open(warehouse).await;
    let batches = table.scan(&pt("09"), &["tags".to_owned()]).await.unwrap();
    let batches: Vec<RecordBatch> = batches.try_collect().await.unwrap();
    let nulls = batches.iter().map(|batch| batch.column(0).null_count());
    assert_eq!(nulls.sum::<usize>(), 5);
}

pub async fn a_marker_is_an_empty_partition(warehouse: &dyn Warehouse) {
    load(warehouse, Claim, "09", 0..5).await;
    let marking = Mark {
        marker: Some(pt("09_done")),
        ..mark(0)
    };
    for run in ["first", "again"] {
        let table = open(warehouse).await;
        let ticket = table.begin(run, &[]).await.unwrap();
        let commits = table.prepare(&ticket, Vec::new(), &marking).await.unwrap();
        assert_eq!(commit(&*table, &commits).await, Outcome::Committed);
    }
    let mut partitions = open(warehouse).await.partitions().await.unwrap();
    partitions.sort();
    assert_eq!(partitions, [pt("09"), pt("09_done")]);
    assert_eq!(ids(warehouse, &Partition::default()).await, all(0..5));
}

pub async fn a_dropped_table_is_made_again_under_another_id(warehouse: &dyn Warehouse) {
    warehouse.drop_table(TABLE).await.unwrap();
    load(warehouse, Claim, "09", 0..5).await;
    let old_id = open(warehouse).await.id();
    warehouse.drop_table(TABLE).await.unwrap();
    assert!(warehouse.open(TABLE).await.unwrap().is_none());
    load(warehouse, Claim, "10", 5..7).await;
    assert_ne!(open(warehouse).await.id(), old_id);
    assert_eq!(ids(warehouse, &Partition::default()).await, all(5..7));
}
