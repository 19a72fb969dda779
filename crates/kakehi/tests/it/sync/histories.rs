//! Seeded random histories, checked after every run against what the topic really holds.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::scene::*;

const HOURS: i64 = 6;
const POINTS: [&str; 5] = [
    "staged",
    "intent-saved",
    "table-committed",
    "dirty-committed",
    "ledger-saved",
];

struct Sent {
    id: i64,
    hour: i64,
    /// Dirty records are all on Kafka partition 0, so an offset names one.
    dirty_at: Option<i64>,
}

/// `shared` hours go to each table partition.
fn holds_the_promise(seed: u64, mode: &str, shared: i64) {
    let mut random = StdRng::seed_from_u64(seed);
    let mut scene = Scene::new(3);
    scene
        .set("destination.mode", mode)
        .set("dirty.max_records", "unlimited");
    let producer = scene.topic.transactional_producer(&[]);
    let window = |hour: i64| span(hour, hour + 1, &(hour / shared).to_string());
    let (mut sent, mut loaded) = (Vec::new(), BTreeSet::new());

    for step in 0..10 {
        producer.begin();
        let commits = random.random_bool(0.8);
        for id in step * 100..step * 100 + random.random_range(1..8) {
            let hour = random.random_range(0..HOURS);
            let time = format!("{hour}:{}", random.random_range(0..60));
            let dirty = random.random_bool(0.2);
            let record = match dirty {
                true => spoilt(id, &time),
                false => event(id, &time).partition(random.random_range(0..3)),
            };
            let (_, offset) = producer.send([record])[0];
            let dirty_at = dirty.then_some(offset);
            sent.extend(commits.then_some(Sent { id, hour, dirty_at }));
        }
        if commits {
            producer.commit()
        } else {
            producer.abort()
        }
        scene.topic.settle();

        if random.random_bool(0.5) {
            let (hour, point) = (
                random.random_range(0..HOURS),
                POINTS[random.random_range(0..5)],
            );
            let run = scene.program(&format!("sync job.toml {}", window(hour)));
            let output = run.env("KAKEHI_FAILPOINT", point).run();
            assert!(
                output.signal.is_some() || output.code == Some(0),
                "{output}"
            );
            // Once the intent is saved, the next run must finish the commit.
            loaded.extend((point != "staged" || output.signal.is_none()).then_some(hour));
        }
        let hour = random.random_range(0..HOURS);
        scene.sync(&window(hour));
        loaded.insert(hour);

        let due = || sent.iter().filter(|record| loaded.contains(&record.hour));
        let rows = due().filter(|record| record.dirty_at.is_none());
        let rows =
            rows.map(|record| json!({ "pt": (record.hour / shared).to_string(), "id": record.id }));
        assert_eq!(scene.rows(), describe(&Vec::from_iter(rows)), "step {step}");
        assert_eq!(
            scene.dirty(),
            Vec::from_iter(due().filter_map(|it| it.dirty_at)),
            "step {step}"
        );
    }
}

#[test]
fn rebuilding_hours_that_share_partitions_holds_the_promise() {
    holds_the_promise(1, "rebuild", 3);
}

#[test]
fn appending_holds_the_promise() {
    holds_the_promise(2, "append", 2);
}

#[test]
fn overwriting_holds_the_promise() {
    holds_the_promise(3, "overwrite", 1);
}
