use kakehi_testkit::{Topic, wait_until};
use serde_json::json;

use super::receiver::Receiver;
use super::{hourly, state_files};
use crate::sync::scene::{Scene, assert_has, event, spoilt, time};

#[test]
fn success_emptiness_and_late_records_are_announced() {
    let receiver = Receiver::start(&[]);
    let mut scene = hourly(Scene::new(1), 10);
    scene.set(
        "webhooks",
        json!([{ "url": receiver.url, "on": ["success", "empty", "late"] }]),
    );
    scene.send([event(0, "09:00")]);
    scene.publish_from(9);
    let _server = scene.serve();
    assert_has(
        &receiver.until_event("success"),
        json!({ "job": "events", "complete": true }),
    );
    let empty = receiver.until_event("empty");
    assert_has(&empty, json!({ "partition": "pt=10", "run": 2, "rows": 0 }));

    scene.send([event(1, "09:30")]);
    scene.ask(&format!("runs start events --at {}", time(12)));
    let late = receiver.until_event("late");
    assert_eq!(late["late"], 1);
    assert!(
        late["message"]
            .as_str()
            .unwrap()
            .ends_with("added to pt=09"),
        "{late}"
    );
    assert_eq!(scene.rows(), "09: 0 1");
}

#[test]
fn a_failure_is_delivered_through_refusals_and_a_restart_with_no_secret_kept() {
    let receiver = Receiver::start(&[(500, ""), (200, r#"{"errcode":130101}"#)]);
    let mut scene = hourly(Scene::new(1), 9);
    scene.set("schedule.retries", 0).send([spoilt(0, "09:00")]);
    scene.home.write(
        "kakehi.toml",
        r#"[[webhooks]]
        url = { env = "HOOK" }
        on = ["failure"]
        headers = { Authorization = { env = "HOOK_LOGIN" } }
        body = '{"msgtype": "text", "text": {"content": "kakehi {{message}}"}}'"#,
    );
    scene.publish_from(9);
    let closed = format!("http://127.0.0.1:{}", kakehi_testkit::free_port());
    let serve = |base: &str| {
        let url = format!("{base}/robot/send?access_token=hunter2");
        scene.serve_with(&[("HOOK", &url), ("HOOK_LOGIN", "Bearer hunter2")])
    };
    let mut first = serve(&closed);
    first.wait_for_line("a webhook will be tried again");
    let first_log = first.stderr();
    drop(first);

    let second = serve(&receiver.url);
    let calls = receiver.until_calls(3);
    assert_eq!(
        calls[0].head, calls[2].head,
        "a repeat has the same idempotency key"
    );
    assert!(calls[2].head.contains("authorization: bearer hunter2"));
    let text = calls[2].body["text"]["content"].as_str().unwrap();
    assert!(
        text.starts_with("kakehi events: the window [2025-01-01T09:00:00+00:00"),
        "{text}"
    );
    assert!(text.contains("failed in run 1"), "{text}");
    wait_until("the refusal in the log", || {
        second.stderr().contains("errcode 130101")
    });
    assert!(!(first_log + &second.stderr() + &state_files(&scene)).contains("hunter2"));
}

#[test]
fn a_window_that_stays_unloaded_is_overdue() {
    let receiver = Receiver::start(&[]);
    let mut scene = hourly(Scene::new(1), 9);
    scene
        .set("webhooks", json!([{ "url": receiver.url }]))
        .set("schedule.retry_pause", "1h");
    scene.send([spoilt(0, "09:00")]);
    scene.publish_from(9);
    let _server = scene.serve();
    let overdue = receiver.until_event("overdue");
    assert_has(
        &overdue,
        json!({ "partition": "pt=09", "scheduled": "2025-01-01T10:00:00+00:00" }),
    );
}

#[test]
fn retention_is_announced_even_for_a_paused_job() {
    let receiver = Receiver::start(&[]);
    let topic = Topic::builder().set("retention.ms", "604800000").create();
    let mut scene = hourly(Scene::on(topic), 11);
    scene
        .set("webhooks", json!([{ "url": receiver.url }]))
        .publish_from(9);
    scene.ask("jobs pause events");
    let _server = scene.serve();
    let warning = receiver.until_event("retention");
    assert_eq!(warning["partition"], "pt=09");
    assert!(
        warning["message"]
            .as_str()
            .unwrap()
            .ends_with("nor are 2 later cycles"),
        "{warning}"
    );
}
