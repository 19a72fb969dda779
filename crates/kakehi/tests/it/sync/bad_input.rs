//! A wrong call fails, names its cause, and writes nothing.

use std::fs;

use kakehi_testkit::{Output, free_port};
use serde_json::json;

use super::scene::*;

#[track_caller]
fn refused(scene: &Scene, arguments: &str, code: i32) -> Output {
    let output = scene.attempt(arguments).exits_with(code);
    assert!(
        !scene.home.path().join("warehouse/events").exists(),
        "{output}"
    );
    output
}

#[test]
fn a_misspelt_key_is_shown_on_its_line_with_the_nearest_name() {
    let scene = Scene::new(1);
    let job = fs::read_to_string(scene.home.path().join("job.toml")).unwrap();
    let line = job
        .lines()
        .position(|line| line.starts_with("topic ="))
        .unwrap()
        + 1;
    scene
        .home
        .write("job.toml", job.replace("topic =", "topik ="));
    refused(&scene, &hour(9), 2)
        .says(&format!("job.toml:{line}"))
        .says("`topic`");
}

#[test]
fn an_unknown_topic_or_partition_is_named() {
    let mut scene = Scene::new(1);
    refused(scene.set("source.partitions", json!([3])), &hour(9), 1).says("no partition 3");
    refused(scene.set("source.topic", "never_made"), &hour(9), 1).says("never_made does not exist");
}

#[test]
fn an_unreachable_broker_is_named_long_before_the_timeout() {
    let mut scene = Scene::new(1);
    let address = format!("127.0.0.1:{}", free_port());
    scene
        .set("source.brokers", address.as_str())
        .set("source.timeout", "1h");
    refused(&scene, &hour(9), 1).says(&address).says("refused");
}

#[test]
fn wrong_parameters_are_named() {
    let scene = Scene::new(1);
    refused(&scene, "-p startTime=20250101090000 -p partition=09", 2).says("endTime");
    refused(&scene, &span(10, 9, "09"), 2).says("not after the start");
    refused(
        &scene,
        &hour(9).replace("20250101090000", "20250230090000"),
        2,
    )
    .says("20250230090000");
}

#[test]
fn one_source_field_for_two_columns_is_refused() {
    let mut scene = Scene::new(1);
    refused(scene.set("columns.again", "id"), &hour(9), 2).says("again");
}

#[test]
fn a_column_or_partition_level_that_the_table_lacks_is_named() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.load(9);
    let before = scene.version("events");
    scene
        .set("columns.colour", "colour")
        .attempt(&hour(10))
        .exits_with(2)
        .says("colour");
    scene
        .set("columns.colour", ())
        .set("destination.partition", "ds=${partition}");
    scene.attempt(&hour(10)).exits_with(2).says("ds");
    assert_eq!(scene.version("events"), before);
}
