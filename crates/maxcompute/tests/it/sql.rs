//! Statements, and the rows that queries give.

use arrow::array::RecordBatch;
use arrow::util::pretty::pretty_format_batches;
use futures::TryStreamExt;
use kakehi_maxcompute::{Client, Column, PartitionSpec, Schema};
use kakehi_testkit::maxcompute::{Fault, Server};
use kakehi_testkit::{deadline, wait_until};
use serde_json::json;

use crate::{append, client, ids, ids_in};

async fn query(client: &Client, sql: &str) -> Vec<RecordBatch> {
    let rows = client.query(sql).await.unwrap();
    rows.batches.try_collect().await.unwrap()
}

#[tokio::test]
async fn a_query_gives_typed_rows_and_a_failure_its_reason() {
    let _deadline = deadline(120);
    for server in Server::both_ways() {
        server.sql("CREATE TABLE t (id bigint, s string)");
        server.sql(r"INSERT INTO t VALUES (1, '<a & ]]>'), (2, NULL), (3, '\N')");
        let client = client(&server);
        let rows = query(&client, "SELECT id, s FROM t WHERE id < 9 -- all").await;
        assert_eq!(
            pretty_format_batches(&rows).unwrap().to_string(),
            "+----+----------+\n\
             | id | s        |\n\
             +----+----------+\n\
             | 1  | <a & ]]> |\n\
             | 2  |          |\n\
             | 3  | \\N       |\n\
             +----+----------+"
        );
        let tables = query(&client, "SHOW TABLES;").await;
        let tables = pretty_format_batches(&tables).unwrap().to_string();
        assert!(tables.contains("ALIYUN$test:t"), "{tables}");

        let failed = client.query("SELECT id FROM other").await;
        let message = failed.err().unwrap().to_string();
        assert!(message.contains("Table not found - p.other"), "{message}");
        assert!(message.contains("request id req-"), "{message}");
    }
}

#[tokio::test]
async fn a_long_result_comes_whole_or_not_at_all() {
    let _deadline = deadline(120);
    let server = Server::start();
    server.sql("CREATE TABLE t (id bigint)");
    let client = client(&server);
    append(&client, &PartitionSpec::default(), &ids(0..10_001)).await;
    let rows = |batches: Vec<RecordBatch>| batches.iter().map(|it| it.num_rows()).sum::<usize>();
    assert_eq!(rows(query(&client, "SELECT * FROM t").await), 10_001);

    server.set(json!({ "protected": true }));
    assert_eq!(rows(query(&client, "SELECT id FROM t LIMIT 5").await), 5);
    let cut = client.query("SELECT * FROM t").await.err().unwrap();
    assert!(cut.to_string().contains("odps:Download"), "{cut}");
}

#[tokio::test]
async fn a_users_statement_whose_reply_is_lost_is_not_run_again() {
    let _deadline = deadline(120);
    let server = Server::start();
    server.sql("CREATE TABLE t (id bigint)");
    server.fail("sql", Fault::Throttle);
    server.fail("sql", Fault::LoseReply);
    let lost = client(&server).execute("INSERT INTO t VALUES (7)").await;
    assert!(lost.is_err());
    assert_eq!(ids_in(&server), [7]);
}

#[tokio::test]
async fn names_that_are_sql_stay_names() {
    let _deadline = deadline(120);
    let server = Server::start();
    let column = |name: &str| Column {
        name: name.to_owned(),
        type_name: "string".to_owned(),
        nullable: true,
    };
    let schema = Schema {
        columns: vec![column("select"), column("a` string, `b"), column("金額")],
        partition_keys: vec![column("order")],
    };
    let client = client(&server);
    server.fail("sql", Fault::LoseReply);
    client.create_table("table", &schema).await.unwrap();
    let partition = PartitionSpec::new([("order", "1 -- #")]).unwrap();
    client.add_partition("table", &partition).await.unwrap();

    assert_eq!(client.table("table").await.unwrap().schema, schema);
    assert_eq!(server.partitions("table"), ["order=1 -- #"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_that_nobody_waits_for_is_stopped() {
    let _deadline = deadline(120);
    let server = Server::start();
    server.fail_some("instance", None, 0..1000, Fault::Throttle);
    let client = client(&server);
    let query = tokio::spawn(async move { client.execute("SELECT 1").await });
    wait_until("a poll", || server.report().calls("instance") > 0);
    query.abort();
    wait_until("the stop", || server.report().calls("stop") == 1);
}
