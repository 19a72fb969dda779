//! MaxCompute, on a test server that gives both answers wherever the real one is not known.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use kakehi_job::Partition;
use kakehi_maxcompute::{Client, Credentials, Settings};
use kakehi_table::Action::{Append, Claim, Overwrite, Replace};
use kakehi_table::maxcompute::MaxComputeWarehouse;
use kakehi_table::{Outcome, Receipt, Table, Ticket, Warehouse};
use kakehi_testkit::deadline;
use kakehi_testkit::maxcompute::{ACCESS_KEY_ID, ACCESS_KEY_SECRET, Fault, PROJECT, Server};

use crate::loading::*;

fn on(server: Server) -> (Server, Arc<MaxComputeWarehouse>) {
    let credentials = Credentials {
        access_key_id: ACCESS_KEY_ID.into(),
        access_key_secret: ACCESS_KEY_SECRET.into(),
        security_token: None,
    };
    let client = Client::new(Settings::new(&server.endpoint, PROJECT, credentials)).unwrap();
    (server, Arc::new(MaxComputeWarehouse::new(client)))
}

fn usual() -> (Server, Arc<MaxComputeWarehouse>) {
    on(Server::start())
}

fn contrary() -> (Server, Arc<MaxComputeWarehouse>) {
    on(Server::contrary())
}

mod one_way {
    contract_suite!(super::usual);
}

mod other_way {
    contract_suite!(super::contrary);
}

/// Enough rows for several blocks, when there is little memory.
const MANY: i64 = 16_000;

fn in_batches(ids: Range<i64>) -> Vec<(Partition, RecordBatch)> {
    let batch = |first| (pt("09"), rows(first..ids.end.min(first + 500)));
    ids.clone().step_by(500).map(batch).collect()
}

async fn write_many(table: &dyn Table, ticket: &Ticket) -> Receipt {
    let written = try_write(table, ticket, (0, 1), 64 << 10, in_batches(0..MANY));
    written.await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn blocks_go_side_by_side_from_little_memory_and_are_sent_again_from_the_spool() {
    let _deadline = deadline(240);
    let (server, warehouse) = usual();
    let table = open(&*warehouse).await;
    let ticket = table.begin("run", &[(pt("09"), Claim)]).await.unwrap();
    server.fail("block", Fault::Meet(1));
    server.fail("block", Fault::Cut);
    let receipt = write_many(&*table, &ticket).await;
    let commits = table.prepare(&ticket, vec![receipt], &mark(0)).await;
    assert_eq!(commit(&*table, &commits.unwrap()).await, Outcome::Committed);

    let report = server.report();
    assert!(report.most_at_once["block"] > 1, "{report:?}");
    assert_eq!((report.calls("commit"), report.faults_due), (1, 0));
    assert_eq!(ids(&*warehouse, &pt("09")).await, all(0..MANY));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_blocks_of_another_attempt_at_a_shard_are_never_committed() {
    let _deadline = deadline(240);
    for ((_server, warehouse), outcome, expected) in [
        (usual(), Outcome::Committed, 0..MANY),
        // A block cannot be emptied there, so the rows have to be staged again.
        (contrary(), Outcome::Expired, -3..0),
    ] {
        load(&*warehouse, Claim, "09", -3..0).await;
        let table = open(&*warehouse).await;
        let ticket = table.begin("run", &[(pt("09"), Overwrite)]).await.unwrap();
        let receipt = write_many(&*table, &ticket).await;
        write_many(&*table, &ticket).await;
        let commits = table.prepare(&ticket, vec![receipt], &mark(0)).await;
        assert_eq!(commit(&*table, &commits.unwrap()).await, outcome);
        assert_eq!(ids(&*warehouse, &pt("09")).await, all(expected));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_block_that_the_service_acknowledged_and_lost_stops_the_commit() {
    let _deadline = deadline(120);
    for (server, warehouse) in [usual(), contrary()] {
        load(&*warehouse, Claim, "09", 0..3).await;
        let table = open(&*warehouse).await;
        server.fail("block", Fault::Swallow);
        let staged = stage(&*table, Overwrite, 0, vec![(pt("09"), rows(5..9))]).await;
        assert_eq!(commit(&*table, &staged.commits).await, Outcome::Expired);
        assert_eq!(ids(&*warehouse, &pt("09")).await, all(0..3));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_overwrite_is_one_commit_and_no_sql() {
    let _deadline = deadline(120);
    let (server, warehouse) = usual();
    load(&*warehouse, Claim, "09", 0..3).await;
    let before = server.report();
    load(&*warehouse, Overwrite, "09", 5..9).await;
    let after = server.report();
    assert_eq!(after.statements, before.statements);
    assert_eq!(after.calls("commit"), before.calls("commit") + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forgotten_session_is_judged_by_the_rows_of_its_partition() {
    let _deadline = deadline(120);
    for (server, warehouse) in [usual(), contrary()] {
        load(&*warehouse, Claim, "09", 0..3).await;
        let table = open(&*warehouse).await;
        let unlanded = stage(&*table, Append, 0, vec![(pt("10"), rows(10..12))]).await;
        let landed = load(&*warehouse, Append, "09", 3..5).await;
        let emptied = load(&*warehouse, Replace, "11", 0..0).await;
        server.expire_sessions();

        assert_eq!(commit(&*table, &unlanded.commits).await, Outcome::Expired);
        assert_eq!(commit(&*table, &landed.commits).await, Outcome::Committed);
        assert_eq!(commit(&*table, &emptied.commits).await, Outcome::Expired);
        assert_eq!(ids(&*warehouse, &Partition::default()).await, all(0..5));

        load(&*warehouse, Append, "09", 5..6).await;
        let unknown = table.commit(&landed.commits[0]).await.unwrap_err();
        let message = unknown.to_string();
        assert!(message.contains("holds 6 rows"), "{message}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_empty_overwrite_spares_rows_that_came_after_it() {
    let _deadline = deadline(120);
    for (_server, warehouse) in [usual(), contrary()] {
        load(&*warehouse, Claim, "09", 0..3).await;
        let emptied = load(&*warehouse, Overwrite, "09", 0..0).await;
        load(&*warehouse, Append, "09", 5..7).await;
        let table = open(&*warehouse).await;
        assert_eq!(commit(&*table, &emptied.commits).await, Outcome::Committed);
        assert_eq!(ids(&*warehouse, &pt("09")).await, all(5..7));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_for_many_partitions_in_turn_make_one_block_each_within_the_limits() {
    let _deadline = deadline(240);
    let (server, warehouse) = usual();
    let table = open(&*warehouse).await;
    let ticket = table.begin("run", &[]).await.unwrap();
    let batches = (0..600).map(|id| (pt(&(id % 60).to_string()), rows(id..id + 1)));
    let receipt = try_write(&*table, &ticket, (0, 1), 4 << 10, batches).await;
    let receipts = vec![receipt.unwrap()];
    let commits = table.prepare(&ticket, receipts, &mark(0)).await.unwrap();
    assert_eq!(commit(&*table, &commits).await, Outcome::Committed);

    let report = server.report();
    assert_eq!((report.calls("block"), report.calls("throttled")), (60, 0));
    assert_eq!(ids(&*warehouse, &Partition::default()).await, all(0..600));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_was_made_again_takes_neither_old_commits_nor_old_numbers() {
    let _deadline = deadline(120);
    let (_server, warehouse) = usual();
    let table = open(&*warehouse).await;
    load_into(&*table, Claim, 3, vec![(pt("09"), rows(0..3))]).await;
    let staged = stage(&*table, Append, 4, vec![(pt("09"), rows(3..5))]).await;
    warehouse.drop_table(TABLE).await.unwrap();
    load(&*warehouse, Claim, "09", 7..8).await;

    let outcome = commit(&*table, &staged.commits).await;
    assert!(matches!(outcome, Outcome::Conflict(_)), "{outcome:?}");
    assert_eq!(open(&*warehouse).await.commit_number(JOB).await.unwrap(), 0);
    assert_eq!(warehouse.tables().await.unwrap(), [TABLE]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_table_keeps_its_types_whatever_its_columns_are_called() {
    let _deadline = deadline(120);
    let (_server, warehouse) = usual();
    let mut schema = schema(&[("PT", "string")]);
    schema.columns = columns(&[
        ("Select", "decimal(18,2)"),
        ("a`b", "struct<order:int,who:map<string,array<timestamp>>>"),
        ("doc", "json"),
    ]);
    schema.columns[0].nullable = false;
    let draft = warehouse.draft("Orders", &schema).await.unwrap();
    draft.begin("run", &[(pt("09"), Claim)]).await.unwrap();
    let reopened = warehouse.open(TABLE).await.unwrap().unwrap();
    assert_eq!(reopened.schema(), draft.schema());
}

#[tokio::test(flavor = "multi_thread")]
async fn views_and_external_tables_are_refused_with_the_request_id() {
    let _deadline = deadline(120);
    for (server, warehouse) in [usual(), contrary()] {
        server.sql("CREATE VIEW v (id bigint)");
        server.sql("CREATE EXTERNAL TABLE e (id bigint)");
        for (name, cause) in [("v", "it is a view"), ("e", "it is an external table")] {
            let message = warehouse.open(name).await.err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
            assert!(message.contains("request id req-"), "{message}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_partition_that_maxcompute_cannot_name_is_refused_before_anything_is_made() {
    let _deadline = deadline(120);
    let (server, warehouse) = usual();
    let table = open(&*warehouse).await;
    for (partition, cause) in [
        (pt("x'); drop table t; --"), "cannot be a value"),
        (Partition::new([("hh", "1")]), "levels in order"),
        (Partition(vec![("pt".into(), None)]), "NULL"),
    ] {
        let refused = table.begin("run", &[(partition, Claim)]).await;
        let message = refused.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(server.report().statements.is_empty());
}
