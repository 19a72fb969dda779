//! What each guarantee is worth when acks are lost, connections are cut and brokers die.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kakehi_adapter::{Adapter, Outcome, Record, SendErrorKind};
use kakehi_testkit::{Proxy, Topic, brokers, cluster, free_port, wait_until};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::support::{RUNTIME, adapter_at, assert_says, record, send, values, wait};

const SHORT: &str = "request.timeout.ms=2000\ndelivery.timeout.ms=3000";

/// An adapter that has already written "first" through the proxy.
fn connected(settings: &str) -> (Topic, Proxy, Adapter) {
    let (topic, proxy) = (Topic::new(1), Proxy::kafka(&brokers()));
    let adapter = adapter_at(&proxy.address(), settings);
    wait_until("a first send", || {
        send(&adapter, record(&topic, "first")).is_ok()
    });
    (topic, proxy, adapter)
}

fn copies(topic: &Topic, value: &str) -> usize {
    values(topic).iter().filter(|found| *found == value).count()
}

#[test]
fn a_lost_ack_is_resent_only_where_that_is_allowed() {
    for (settings, succeeds, expected) in [
        ("", true, 2),
        ("enable.idempotence=true", true, 1),
        ("retries=0", false, 1),
    ] {
        let (topic, proxy, adapter) = connected(settings);
        proxy.lose_reply_to("unanswered");
        let result = send(&adapter, record(&topic, "unanswered"));
        assert_eq!(result.is_ok(), succeeds, "{settings}: {result:?}");
        assert!(result.err().is_none_or(|e| e.outcome == Outcome::Unknown));
        assert_eq!(copies(&topic, "unanswered"), expected, "{settings}");
    }
}

#[test]
fn an_ack_that_comes_too_late_leaves_the_outcome_unknown() {
    let (topic, proxy, adapter) = connected(SHORT);
    proxy.swallow_replies();
    let error = send(&adapter, record(&topic, "stored")).unwrap_err();
    assert_eq!(error.outcome, Outcome::Unknown, "{error}");
    assert_says(error, "delivery.timeout.ms");
    wait_until("the record", || copies(&topic, "stored") > 0);
}

#[test]
fn a_record_that_never_left_is_not_written_even_after_the_broker_returns() {
    let (topic, proxy, adapter) = connected(SHORT);
    proxy.refuse();
    // The first may still go out on the connection that was cut.
    send(&adapter, record(&topic, "doubtful")).unwrap_err();
    let error = send(&adapter, record(&topic, "never")).unwrap_err();
    assert_eq!(error.outcome, Outcome::NotWritten, "{error}");
    proxy.heal();
    wait_until("recovery", || {
        send(&adapter, record(&topic, "last")).is_ok()
    });
    assert_eq!(copies(&topic, "never"), 0);
}

#[test]
fn with_no_broker_a_send_fails_by_max_block_ms_and_says_why() {
    let adapter = adapter_at(&format!("127.0.0.1:{}", free_port()), "max.block.ms=4000");
    let error = send(&adapter, Record::new("t", "v")).unwrap_err();
    assert_eq!(
        (error.kind, error.outcome),
        (SendErrorKind::Unavailable, Outcome::NotWritten)
    );
    assert_says(&error, "max.block.ms (4000 ms)");
    assert_says(&error, "Connection refused");
}

#[test]
fn a_full_buffer_makes_callers_wait_and_then_fail() {
    let (topic, proxy, adapter) = connected("buffer.memory=1000\nmax.block.ms=1000");
    proxy.stall();
    let large = || record(&topic, &"x".repeat(600));
    let held = wait(adapter.start(large()));
    let error = send(&adapter, large()).unwrap_err();
    assert_says(&error, "buffer.memory (1000 bytes) stayed full");
    assert_eq!(error.outcome, Outcome::NotWritten);
    proxy.heal();
    wait(held.finish()).unwrap();
    send(&adapter, large()).unwrap();
}

/// A value, and the answer to its send.
type Told = (String, Result<(), Outcome>);

/// Callers that send numbered records until told to stop, and remember what each was told.
struct Load {
    at_most_once: bool,
    acked: Arc<AtomicUsize>,
    stop: CancellationToken,
    callers: Vec<JoinHandle<Vec<Told>>>,
}

impl Load {
    fn start(brokers: &str, topic: &Topic, settings: &str) -> Self {
        let adapter = adapter_at(brokers, settings);
        let (acked, stop) = (Arc::<AtomicUsize>::default(), CancellationToken::new());
        let caller = |caller| {
            let (adapter, acked, stop) = (adapter.clone(), acked.clone(), stop.clone());
            let (topic, label) = (topic.name().to_owned(), format!("{settings}/{caller}"));
            RUNTIME.spawn(async move {
                let mut told = Vec::new();
                while !stop.is_cancelled() {
                    let value = format!("{label}/{}", told.len());
                    let result = adapter.send(Record::new(&topic, value.clone())).await;
                    acked.fetch_add(usize::from(result.is_ok()), Ordering::Relaxed);
                    told.push((value, result.map(drop).map_err(|error| error.outcome)));
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
                told
            })
        };
        Self {
            at_most_once: settings.contains("retries=0"),
            callers: (0..16).map(caller).collect(),
            acked,
            stop,
        }
    }

    fn wait_for_progress(&self) {
        let goal = self.acked.load(Ordering::Relaxed) + 100;
        wait_until("more acks", || self.acked.load(Ordering::Relaxed) >= goal);
    }

    /// The callers may all be waiting already, so a further request cannot be counted on.
    fn wait_for_standstill(&self) {
        wait_until("every caller to wait for an ack", || {
            let before = self.acked.load(Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(300));
            self.acked.load(Ordering::Relaxed) == before
        });
    }

    /// Holds every answer against the log, and returns how many were failures.
    fn judge(self, topic: &Topic) -> usize {
        self.stop.cancel();
        let told = self.callers.into_iter().map(|caller| wait(caller).unwrap());
        let told: Vec<_> = told.flatten().collect();
        let mut log = BTreeMap::<String, usize>::new();
        for value in values(topic) {
            *log.entry(value).or_default() += 1;
        }
        for (value, answer) in &told {
            let copies = log.get(value).copied().unwrap_or(0);
            match answer {
                Ok(()) => assert!(copies > 0, "{value} was acknowledged and is lost"),
                Err(Outcome::NotWritten) => assert_eq!(copies, 0, "{value} was \"not written\""),
                Err(Outcome::Unknown) => {}
            }
            assert!(copies <= 1 || !self.at_most_once, "{value} is there twice");
        }
        told.iter().filter(|(_, answer)| answer.is_err()).count()
    }
}

#[test]
fn every_answer_is_true_through_a_proxy_that_swallows_acks_and_cuts_connections() {
    for settings in ["", "retries=0", SHORT] {
        let (topic, proxy) = (Topic::new(3), Proxy::kafka(&brokers()));
        let load = Load::start(&proxy.address(), &topic, settings);
        for _ in 0..3 {
            load.wait_for_progress();
            proxy.cut();
            load.wait_for_progress();
            proxy.swallow_replies();
            load.wait_for_standstill();
            proxy.refuse();
            proxy.heal();
        }
        load.wait_for_progress();
        let failures = load.judge(&topic);
        match settings {
            "" => assert_eq!(failures, 0),
            "retries=0" => assert!(failures > 0),
            _ => {}
        }
    }
}

#[test]
fn every_answer_is_true_while_one_broker_is_killed_and_another_hands_over() {
    let cluster = cluster().brokers(3).set("broker.session.timeout.ms", 6000);
    let mut cluster = cluster.start().unwrap();
    let topic = Topic::builder()
        .on(&cluster.brokers())
        .partitions(6)
        .replicas(3);
    let topic = topic.set("min.insync.replicas", "2").create();
    let loads = ["", "retries=0", SHORT].map(|s| Load::start(&cluster.brokers(), &topic, s));
    let progress = || loads.iter().for_each(Load::wait_for_progress);
    progress();
    // A leader that hands over answers NOT_LEADER for records that it has already appended.
    cluster.stop(1).unwrap();
    progress();
    cluster.restart(1).unwrap();
    progress();
    cluster.kill(2).unwrap();
    progress();
    let [at_least_once, ..] = loads.map(|load| load.judge(&topic));
    assert_eq!(at_least_once, 0);
}
