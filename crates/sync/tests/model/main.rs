//! The engine against a topic and a warehouse in memory, through random histories of disorder,
//! lateness, transactions, retention, compaction, reruns, crashes and mishaps.
//!
//! `KAKEHI_MODEL_SEEDS=1000` runs more of them. `cargo xtask rules` takes the engine's rules out one
//! at a time, to see that these tests then fail.
#![allow(clippy::unwrap_used, clippy::panic)]

mod checks;
mod mishaps;
mod topic;
mod traffic;
mod warehouse;
mod world;

use std::time::Duration;

use crate::world::{Kind, World};

async fn holds_the_promise(kind: Kind) {
    let seeds = std::env::var("KAKEHI_MODEL_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let mut checks = 0;
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut world = World::new(kind, seed).await;
        tokio::time::timeout(Duration::from_secs(120), world.live())
            .await
            .unwrap();
        checks += world.checks;
    }
    assert!(checks as u64 > seeds * 10, "only {checks} runs succeeded");
}

#[tokio::test(flavor = "multi_thread")]
async fn rebuild_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Rebuild).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn append_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Append).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn overwrite_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Overwrite).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn resume_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Resume).await;
}
