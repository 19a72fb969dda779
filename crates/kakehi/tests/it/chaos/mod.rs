//! Runs are killed, brokers are killed and the disk fills, under live producers. Afterwards the
//! table must hold what Kafka holds, and no reader may ever have seen half a partition.

mod audit;
mod traffic;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::Duration;

use kakehi_testkit::{Cluster, Program, Signal, Topic, cluster, python, repository, variable};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::sync::scene::{Scene, hour};

#[derive(Clone, Copy)]
struct Dose {
    seed: u64,
    kills: u32,
    broker_kills: u32,
}

/// What the threads of one trial share.
#[derive(Default)]
struct Stage {
    /// The hour that producers are in. It moves on with the kills, not with the clock.
    hour: AtomicI64,
    over: AtomicBool,
}

/// Ends the trial for the other threads, also when an assertion fails.
struct Curtain<'a>(&'a Stage);

impl Drop for Curtain<'_> {
    fn drop(&mut self) {
        self.0.over.store(true, Relaxed);
    }
}

const KILLS_AN_HOUR: u32 = 5;

#[test]
fn a_short_trial_loses_nothing_and_repeats_nothing() {
    trial(Dose {
        seed: 1,
        kills: 15,
        broker_kills: 1,
    });
}

#[test]
#[ignore = "takes minutes: run `cargo xtask chaos`"]
fn the_full_trial_loses_nothing_and_repeats_nothing() {
    trial(Dose {
        seed: variable("KAKEHI_TEST_CHAOS_SEED").parse().unwrap(),
        kills: variable("KAKEHI_TEST_CHAOS_KILLS").parse().unwrap(),
        broker_kills: variable("KAKEHI_TEST_CHAOS_BROKER_KILLS").parse().unwrap(),
    });
}

fn trial(dose: Dose) {
    let mut cluster = cluster().brokers(3).start().unwrap();
    let topic = Topic::builder()
        .on(&cluster.brokers())
        .partitions(6)
        .replicas(3);
    let mut scene = Scene::on(topic.set("min.insync.replicas", "2").create());
    scene.set("dirty.max_records", "unlimited");
    let watcher = python().arg(repository("crates/kakehi/tests/it/chaos/watch.py"));
    let watcher = watcher
        .arg(scene.home.path().join("warehouse/events"))
        .spawn();

    let (stage, scene) = (&Stage::default(), &scene);
    let mut tormentor = Tormentor::new(scene, dose.seed);
    thread::scope(|scope| {
        let _curtain = Curtain(stage);
        for transactional in [false, true] {
            scope.spawn(move || traffic::produce(&scene.topic, stage, dose.seed, transactional));
        }
        let brokers = scope.spawn(|| kill_brokers(&mut cluster, stage, dose));
        while tormentor.kills < dose.kills || !brokers.is_finished() {
            stage.hour.store(
                (tormentor.kills.min(dose.kills) / KILLS_AN_HOUR).into(),
                Relaxed,
            );
            tormentor.round(stage.hour.load(Relaxed));
        }
    });

    scene.topic.settle();
    let last = stage.hour.load(Relaxed) + 1;
    for number in (0..=last).filter(|number| !tormentor.loaded.contains(number) || *number == last)
    {
        scene.load(number);
    }
    let records = scene.topic.read();
    let (rows, dirty) = audit::final_tables(scene, &records);
    let versions = audit::every_version(&watcher.finish().success().json_lines(), &records);
    println!(
        "{} runs killed, {} failed for want of disk space, {} finished; {} brokers killed.\n\
         {rows} rows and {dirty} dirty records: 0 lost, 0 repeated. \
         All {versions} versions of the table were whole.",
        tormentor.kills,
        tormentor.starved,
        tormentor.loaded.len(),
        dose.broker_kills,
    );
}

/// One broker at a time, spread over the hours.
fn kill_brokers(cluster: &mut Cluster, stage: &Stage, dose: Dose) {
    for turn in 0..dose.broker_kills {
        let due = dose.kills * (turn + 1) / (dose.broker_kills + 1) / KILLS_AN_HOUR;
        while stage.hour.load(Relaxed) < due.into() {
            if stage.over.load(Relaxed) {
                return;
            }
            sleep(Duration::from_millis(50));
        }
        let broker = (dose.seed + u64::from(turn)) as usize % 3 + 1;
        cluster.kill(broker).unwrap();
        cluster.restart(broker).unwrap();
    }
}

struct Tormentor<'a> {
    scene: &'a Scene,
    random: StdRng,
    /// About how long a run takes. Kills that miss shorten it, and kills that hit lengthen it.
    usual: Duration,
    kills: u32,
    starved: u32,
    /// The window of each run that finished.
    loaded: Vec<i64>,
}

impl<'a> Tormentor<'a> {
    fn new(scene: &'a Scene, seed: u64) -> Self {
        Self {
            scene,
            random: StdRng::seed_from_u64(seed),
            usual: Duration::from_millis(400),
            kills: 0,
            starved: 0,
            loaded: Vec::new(),
        }
    }

    /// A run that must succeed whatever the last round left, then several that must not matter.
    fn round(&mut self, now: i64) {
        self.scene.load(now);
        self.loaded.push(now);
        for _ in 0..KILLS_AN_HOUR {
            let number = self.random.random_range((now - 3).max(0)..=now);
            self.kill_a_run(number);
        }
        self.fill_the_disk(now);
    }

    fn kill_a_run(&mut self, number: i64) {
        let mut run = self
            .scene
            .program(&format!("sync job.toml {}", hour(number)))
            .spawn();
        // The commits come late in a run, so later moments are likelier.
        sleep(self.usual.mul_f64(self.random.random::<f64>().sqrt()));
        run.signal(Signal::KILL);
        let output = run.finish();
        if output.signal == Some(Signal::KILL.as_raw()) {
            self.kills += 1;
            self.usual = self.usual.mul_f64(1.08);
        } else {
            output.success();
            self.usual = self.usual.mul_f64(0.75);
            self.loaded.push(number);
        }
    }

    /// A limit on the size of files cuts writes short and fails them as a full disk does, and
    /// needs no privileges. Its size decides which write is the first to fail.
    fn fill_the_disk(&mut self, number: i64) {
        let blocks = 2_f64.powf(self.random.random_range(2.0..9.0)) as u32;
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" sync job.toml {}",
            hour(number)
        );
        let shell = Program::new("sh").current_dir(self.scene.home.path());
        let output = shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_kakehi")])
            .run();
        if output.code == Some(0) {
            self.loaded.push(number);
        } else {
            output.exits_with(1);
            self.starved += 1;
        }
    }
}
