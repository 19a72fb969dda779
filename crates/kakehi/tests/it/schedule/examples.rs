use std::fs;

use jiff::Timestamp;
use kakehi_testkit::{Program, Record, Topic, repository};
use serde_json::json;

use crate::sync::scene::{HOUR, Scene};

/// A home with the example's job and configuration, on a topic of the test's own.
fn example() -> Scene {
    let scene = Scene::on(Topic::new(1));
    for name in ["orders.toml", "kakehi.toml"] {
        let text = fs::read_to_string(repository("examples/scheduling").join(name)).unwrap();
        let text = text
            .replace("localhost:9092", scene.topic.brokers())
            .replace(
                "topic = \"orders\"",
                &format!("topic = \"{}\"", scene.topic.name()),
            );
        scene.home.write(name, text);
    }
    scene
}

#[test]
fn the_example_is_published_and_its_webhooks_are_accepted() {
    let scene = example();
    assert_eq!(
        scene.ask("publish orders.toml")[0]["schedule"],
        "every 1h, 15m late"
    );
    assert!(scene.serve().is_running());
}

#[test]
fn the_crontab_line_loads_the_last_window() {
    let scene = example();
    let now = Timestamp::now().as_millisecond();
    let order =
        |hours: i64| Record::json(&json!({ "order": { "id": hours } })).at(now - hours * HOUR);
    scene.send((0..4).rev().map(order));

    let crontab = fs::read_to_string(repository("examples/scheduling/crontab")).unwrap();
    let line = crontab
        .lines()
        .find(|line| line.starts_with("15 "))
        .unwrap();
    let command = line.splitn(6, ' ').last().unwrap();
    let command = command.replace("/usr/local/bin/kakehi", env!("CARGO_BIN_EXE_kakehi"));
    let shell = Program::new("sh").args(["-c", &command.replace("\\%", "%")]);
    shell.env("KAKEHI_HOME", scene.home.path()).run().success();
    assert_eq!(scene.home.sql("SELECT order_id FROM orders").len(), 1);
}
