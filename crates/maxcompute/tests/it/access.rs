//! Signatures, endpoints, listings, and the messages for what is wrong with them.

use kakehi_maxcompute::{Client, PartitionSpec, Settings};
use kakehi_testkit::maxcompute::Server;
use kakehi_testkit::{deadline, free_port};
use serde_json::json;

use crate::{append, client, create_ids, day, ids, ids_in, settings};

async fn complaint(settings: Settings) -> String {
    let error = Client::new(settings).unwrap().ping().await.unwrap_err();
    error.to_string()
}

#[tokio::test]
async fn v4_with_sts_a_schema_and_a_quota_reaches_rest_sql_and_tunnel() {
    let _deadline = deadline(120);
    let server = Server::with(json!({
        "signatures": ["v4"], "security_token": "token", "schema": "sales", "quota": "q1",
    }));
    let mut settings = settings(&server);
    settings.region = Some("cn-hangzhou".into());
    settings.schema = Some("sales".into());
    settings.quota = Some("q1".into());
    settings.credentials.security_token = Some("token".into());
    let client = Client::new(settings).unwrap();

    let create = "CREATE TABLE t (id bigint) PARTITIONED BY (pt string)";
    client.execute(create).await.unwrap();
    client.add_partition("t", &day("0")).await.unwrap();
    append(&client, &day("2027-01-02 03:00"), &ids(0..2)).await;

    assert_eq!(client.tables().await.unwrap(), ["t"]);
    assert_eq!(server.partitions("t"), ["pt=0", "pt=2027-01-02 03:00"]);
    assert_eq!(ids_in(&server), [0, 1]);
    assert_eq!(server.report().calls("discover"), 1);
}

#[tokio::test]
async fn an_endpoint_that_refuses_v4_is_given_v2() {
    let _deadline = deadline(120);
    let server = Server::with(json!({ "signatures": ["v2"] }));
    create_ids(&server);
    let mut settings = settings(&server);
    settings.region = Some("cn-hangzhou".into());
    append(&Client::new(settings).unwrap(), &day("1"), &ids(0..2)).await;
    assert_eq!(ids_in(&server), [0, 1]);
}

#[tokio::test]
async fn a_tunnel_endpoint_that_is_given_is_not_asked_for() {
    let _deadline = deadline(120);
    let server = Server::start();
    create_ids(&server);
    let mut settings = settings(&server);
    settings.tunnel_endpoint = Some(server.endpoint.replace("api", ""));
    append(&Client::new(settings).unwrap(), &day("1"), &ids(0..1)).await;
    assert_eq!(server.report().calls("discover"), 0);
}

#[tokio::test]
async fn listings_go_on_to_their_last_page() {
    let _deadline = deadline(120);
    for server in Server::both_ways() {
        server.sql("CREATE TABLE t (id bigint) PARTITIONED BY (pt string, hh string)");
        for n in 0..7 {
            server.sql(&format!("CREATE TABLE t{n} (id bigint)"));
            let partition = format!("pt='{}',hh='{n}'", n / 5);
            server.sql(&format!(
                "ALTER TABLE t ADD IF NOT EXISTS PARTITION ({partition})"
            ));
        }
        let client = client(&server);
        let under = async |spec| client.partitions("t", &spec).await.unwrap().len();
        assert_eq!(client.tables().await.unwrap().len(), 8);
        assert_eq!(under(PartitionSpec::default()).await, 7);
        assert_eq!(under(day("0")).await, 5);
        assert_eq!(under(day("9")).await, 0);
    }
}

#[tokio::test]
async fn a_wrong_key_project_or_endpoint_is_named_with_the_request_id() {
    let _deadline = deadline(120);
    let server = Server::start();
    let changed = |change: fn(&mut Settings)| {
        let mut settings = settings(&server);
        change(&mut settings);
        complaint(settings)
    };
    for (message, cause) in [
        (
            changed(|it| it.credentials.access_key_secret = "hunter2".into()).await,
            "The access key secret is wrong",
        ),
        (
            changed(|it| it.credentials.access_key_id = "other".into()).await,
            "The access key id or the security token is wrong",
        ),
        (
            changed(|it| it.project = "other".into()).await,
            "Check the project's name",
        ),
    ] {
        assert!(message.contains(cause), "{message}");
        assert!(message.contains("request id req-"), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
    let message = changed(|it| it.endpoint = it.endpoint.replace("/api", "")).await;
    assert!(message.contains("usually ends in /api"), "{message}");
}

#[tokio::test]
async fn a_skewed_clock_is_named_with_how_far_off_it_is() {
    let _deadline = deadline(120);
    for (server, (ahead, cause)) in Server::both_ways()
        .into_iter()
        .zip([(3600, "minutes behind"), (-3600, "minutes ahead of")])
    {
        server.set(json!({ "clock_ahead": ahead }));
        let message = complaint(settings(&server)).await;
        assert!(message.contains(cause), "{message}");
        assert!(message.contains("request id req-"), "{message}");
    }
}

#[tokio::test]
async fn an_endpoint_that_never_answered_is_given_up_at_once() {
    let _deadline = deadline(120);
    let mut settings = settings(&Server::start());
    let address = format!("http://127.0.0.1:{}", free_port());
    settings.endpoint = format!("{address}/api");
    let message = complaint(settings).await;
    assert!(message.contains(&address), "{message}");
    assert!(message.contains("after 3 attempts"), "{message}");
}

#[tokio::test]
async fn a_missing_table_and_a_skipped_level_are_named_with_the_request_id() {
    let _deadline = deadline(120);
    let server = Server::start();
    let client = client(&server);
    let missing = client.table("t").await.unwrap_err();
    assert!(missing.is_missing());
    server.sql("CREATE TABLE t (id bigint) PARTITIONED BY (region string, pt string)");
    let skipped = client.begin_upload("t", &day("1"), false).await;
    for (error, cause) in [
        (missing, "Table not found"),
        (skipped.unwrap_err(), "every level"),
    ] {
        let message = error.to_string();
        assert!(message.contains(cause), "{message}");
        assert!(message.contains("request id req-"), "{message}");
    }
}

#[tokio::test]
async fn a_table_name_that_is_a_path_is_never_sent() {
    let _deadline = deadline(120);
    let server = Server::start();
    for name in ["../other", "t?x", "a`b", ""] {
        let message = client(&server).table(name).await.unwrap_err().to_string();
        assert!(message.contains("not a MaxCompute table name"), "{message}");
    }
    assert_eq!(server.report().calls("table"), 0);
}
