//! Uploads and downloads under throttling, failures and lost replies.

use std::time::Duration;

use futures::TryStreamExt;
use kakehi_maxcompute::{Client, Status};
use kakehi_testkit::deadline;
use kakehi_testkit::maxcompute::{Fault, Server};
use serde_json::json;

use crate::{append, client, create_ids, day, ids, ids_in, settings, stage};

const PASSING: [Fault; 9] = [
    Fault::Throttle,
    Fault::Refuse(308, ""),
    Fault::Refuse(408, ""),
    Fault::Refuse(500, "InternalServerError"),
    Fault::Refuse(502, ""),
    Fault::Refuse(400, "DataUnderReplication"),
    Fault::Cut,
    Fault::LoseReply,
    Fault::TimeOut,
];

#[tokio::test]
async fn each_passing_fault_at_each_call_leaves_the_rows_once() {
    let _deadline = deadline(240);
    for server in Server::both_ways() {
        create_ids(&server);
        let client = client(&server);
        for (n, fault) in (0..).zip(PASSING) {
            for call in ["create", "block", "status", "commit", "download", "data"] {
                server.fail(call, fault);
            }
            append(&client, &day("1"), &ids(n..n + 1)).await;
            let download = client.download("t", &day("1")).await.unwrap();
            let batches = download.read(None).unwrap().batches;
            let batches: Vec<_> = batches.try_collect().await.unwrap();
            assert_eq!(batches[0].num_rows() as i64, n + 1, "{fault:?}");
            assert_eq!(server.report().faults_due, 0, "{fault:?}");
        }
        assert_eq!(ids_in(&server), Vec::from_iter(0..9));
    }
}

#[tokio::test]
async fn a_lost_commit_reply_is_settled_by_asking() {
    let _deadline = deadline(120);
    for server in Server::both_ways() {
        create_ids(&server);
        server.fail("commit", Fault::LoseReply);
        append(&client(&server), &day("1"), &ids(0..2)).await;
        assert_eq!(server.report().calls("commit"), 1);
        assert_eq!(ids_in(&server), [0, 1]);
    }
}

#[tokio::test]
async fn a_commit_that_lands_after_the_first_check_lands_once() {
    let _deadline = deadline(120);
    for server in Server::both_ways() {
        create_ids(&server);
        server.fail("commit", Fault::TimeOutAndRunLater);
        append(&client(&server), &day("1"), &ids(0..2)).await;
        assert_eq!(server.report().calls("commit"), 2);
        assert_eq!(ids_in(&server), [0, 1]);
    }
}

#[tokio::test]
async fn a_session_that_expired_is_gone_and_leaves_no_rows() {
    let _deadline = deadline(120);
    for server in Server::both_ways() {
        create_ids(&server);
        let client = client(&server);
        let upload = stage(&client, &day("1"), &ids(0..2)).await;
        server.expire_sessions();
        assert!(client.put_block(&upload, 1, &ids(2..3)).await.is_err());
        let session = client.commit_upload(&upload).await.unwrap();
        assert_eq!(session.status, Status::Gone);
        assert_eq!(ids_in(&server), [0; 0]);
    }
}

#[tokio::test]
async fn retries_end_at_the_deadline_with_the_last_reply() {
    let _deadline = deadline(120);
    let server = Server::start();
    let mut settings = settings(&server);
    settings.timeout = Duration::from_secs(2);
    server.fail_some("project", None, 0..1000, Fault::Throttle);
    let error = Client::new(settings).unwrap().ping().await.unwrap_err();
    assert!(error.to_string().contains("gave up after"), "{error}");
}

#[tokio::test]
async fn a_final_refusal_is_not_sent_again() {
    let _deadline = deadline(120);
    let server = Server::start();
    create_ids(&server);
    server.fail("create", Fault::Refuse(403, "NoPermission"));
    let begun = client(&server).begin_upload("t", &day("1"), false).await;
    assert!(begun.unwrap_err().has_code(&["NoPermission"]));
    assert_eq!(server.report().calls("create"), 1);
}

#[tokio::test]
async fn an_overwrite_that_the_service_would_append_is_refused() {
    let _deadline = deadline(120);
    let server = Server::with(json!({ "ignores_overwrite": true }));
    create_ids(&server);
    let begun = client(&server).begin_upload("t", &day("1"), true).await;
    let message = begun.unwrap_err().to_string();
    assert!(message.contains("would append"), "{message}");
}
