//! The one test that waits for the real clock.

use std::thread::{scope, sleep};
use std::time::Duration;

use jiff::Timestamp;
use kakehi_testkit::{Proxy, Record, wait_until};
use serde_json::json;

use super::column;
use crate::sync::scene::Scene;

const MINUTE: i64 = 60_000;

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn time(time: i64) -> String {
    Timestamp::from_millisecond(time).unwrap().to_string()
}

#[test]
#[ignore = "takes five minutes: cargo xtask test -p kakehi -- --ignored one_minute"]
fn a_one_minute_job_under_traffic_survives_two_kills() {
    let mut scene = Scene::new(3);
    let proxy = Proxy::kafka(scene.topic.brokers());
    let start = now() / MINUTE * MINUTE;
    let end = start + 5 * MINUTE;
    scene
        .set("source.brokers", proxy.address())
        .set("schedule", json!({ "every": "1m" }));
    scene.ask(&format!("publish job.toml --from {}", time(start + MINUTE)));
    let sleep_until = |time: i64| sleep(Duration::from_millis((time - now()).max(0) as u64));

    let sent = scope(|threads| {
        let traffic = threads.spawn(|| {
            let (producer, mut sent) = (scene.topic.producer(&[]), 0);
            while now() < end - 5_000 {
                // One record in ten is 20 seconds late.
                let stamp = |id| (now() - if id % 10 == 0 { 20_000 } else { 0 }).max(start);
                let record = |id: i64| Record::json(&json!({ "id": id })).at(stamp(id));
                producer.send((sent..sent + 50).map(record));
                sent += 50;
                sleep(Duration::from_millis(100));
            }
            sent
        });

        // The first kill comes in the middle of a run, and the second spans a scheduled time.
        let server = scene.serve();
        sleep_until(start + 2 * MINUTE - 2_000);
        proxy.stall();
        wait_until("a run", || {
            column(&scene.runs(), "status").contains("running")
        });
        drop(server);
        proxy.heal();
        let server = scene.serve();
        sleep_until(start + 3 * MINUTE - 10_000);
        drop(server);
        sleep_until(start + 4 * MINUTE + 10_000);
        let _server = scene.serve();
        let sent = traffic.join().unwrap();
        scene
            .home
            .run(&format!("wait events --at {}", time(end)))
            .success();
        sent
    });

    for minute in 1..=5 {
        scene
            .verify(&format!("--at {}", time(start + minute * MINUTE)))
            .success();
    }
    assert_eq!(scene.ids(), Vec::from_iter(0..sent));
    let runs = scene.runs();
    assert_eq!(column(&runs, "attempts"), "1 2 1 1 1");
    assert!(runs.iter().any(|run| run["late"].as_i64() > Some(0)));
    println!("{sent} records; late: {}", column(&runs, "late"));
}
