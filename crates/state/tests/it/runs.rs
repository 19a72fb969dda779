#![cfg(test)]

use kakehi_job::Window;
use kakehi_state::{
    Advance, Cursor, Directive, Ending, JobText, NewRun, NewVersion, Notice, Report, Run,
    RunFilter, RunKind, RunStatus, Store, Tally,
};
use serde_json::json;

use crate::Database;

on_both!(
    versions_count_up_and_outlast_their_job,
    rivals_queue_a_cycle_once_and_start_it_once,
    a_failed_cycle_is_owed_until_something_loads_it,
    a_disowned_attempt_changes_nothing,
    a_stopped_run_is_not_tried_again,
    a_notice_stays_until_it_is_settled,
    history_is_filtered_paged_and_pruned,
);

const LOADED: Ending = Ending::Succeeded(Tally {
    rows: 5,
    dirty: 1,
    late: 2,
    complete: true,
});

fn version(text: &str) -> NewVersion {
    NewVersion {
        job: "orders".to_owned(),
        text: JobText {
            text: text.to_owned(),
            ..JobText::default()
        },
        next_at: Some(10),
        ..NewVersion::default()
    }
}

fn cycle(kind: RunKind, at: i64) -> NewRun {
    NewRun {
        job: "orders".to_owned(),
        version: Some(1),
        kind,
        scheduled_at: Some(at),
        window: Some(Window {
            start: at - 10,
            end: at,
        }),
        ..NewRun::default()
    }
}

fn failed(retry_at: Option<i64>) -> Ending {
    Ending::Failed {
        error: "no\0broker".to_owned(),
        retry_at,
    }
}

async fn published(database: &Database) -> Store {
    let store = database.open().await;
    store.publish(&[version("one")], 0).await.unwrap();
    store
}

async fn claim_all(store: &Store, now: i64) -> Vec<Run> {
    let waiting = store.waiting(now).await.unwrap();
    let mut runs: Vec<Run> = waiting.into_iter().map(|waiting| waiting.run).collect();
    runs.sort_by_key(|run| run.id);
    store.claim(&runs, "worker", now).await.unwrap()
}

async fn start(store: &Store, run: NewRun) -> Run {
    store.enqueue(&run, 10).await.unwrap();
    claim_all(store, 10).await.remove(0)
}

async fn finish(store: &Store, run: &Run, ending: Ending) -> Option<RunStatus> {
    store
        .finish(run, &ending, &Report::default(), &[], 20)
        .await
        .unwrap()
}

async fn versions_count_up_and_outlast_their_job(database: Database) {
    let store = published(&database).await;
    assert_eq!(store.publish(&[version("two")], 5).await.unwrap(), [2]);
    store.use_version("orders", 1, None).await.unwrap();
    let job = store.job("orders").await.unwrap().unwrap();
    assert_eq!((job.version, job.cursor.at, job.next_at), (1, 0, None));

    let id = store
        .enqueue(&cycle(RunKind::Scheduled, 10), 10)
        .await
        .unwrap();
    store.remove_job("orders", 11).await.unwrap();
    assert!(store.jobs().await.unwrap().is_empty());
    let run = store.run(id).await.unwrap().unwrap().run;
    assert_eq!((run.status, run.owed), (RunStatus::Stopped, false));

    assert_eq!(store.publish(&[version("three")], 50).await.unwrap(), [3]);
    assert_eq!(store.versions("orders").await.unwrap().len(), 3);
    assert_eq!(
        store.version("orders", 2).await.unwrap().unwrap().text.text,
        "two"
    );
    store.skip_to("orders", 60, Some(70)).await.unwrap();
    assert_eq!(store.jobs().await.unwrap()[0].cursor.at, 60);
}

async fn rivals_queue_a_cycle_once_and_start_it_once(database: Database) {
    let (one, other) = (published(&database).await, database.open().await);
    assert!(one.due_jobs(9, 2).await.unwrap().is_empty());
    let step = [Advance {
        job: "orders".to_owned(),
        version: 1,
        from: one.due_jobs(20, 2).await.unwrap()[0].cursor,
        to: Cursor {
            at: 20,
            until: Some(20),
        },
        next_at: Some(30),
        runs: vec![cycle(RunKind::Scheduled, 10), cycle(RunKind::Scheduled, 20)],
    }];
    tokio::try_join!(one.advance(&step, 20), other.advance(&step, 20)).unwrap();
    assert_eq!(one.job("orders").await.unwrap().unwrap().queued, 2);
    assert!(
        one.due_jobs(30, 2).await.unwrap().is_empty(),
        "the backlog is full"
    );

    let (mine, theirs) = tokio::join!(claim_all(&one, 20), claim_all(&other, 20));
    assert_eq!(mine.len() + theirs.len(), 1, "one run of a job at a time");
    let waiting = one.waiting(20).await.unwrap().remove(0);
    assert_eq!((waiting.busy, waiting.oldest_owed), (true, Some(10)));

    let trial = start(&one, cycle(RunKind::Trial, 10)).await;
    assert_eq!(trial.kind, RunKind::Trial);
    assert_eq!(one.running().await.unwrap().len(), 2);

    assert_eq!(one.due_jobs(30, 2).await.unwrap().len(), 1);
    one.set_paused("orders", true).await.unwrap();
    assert!(one.due_jobs(30, 2).await.unwrap().is_empty());
}

async fn a_failed_cycle_is_owed_until_something_loads_it(database: Database) {
    let store = published(&database).await;
    let job = async || store.job("orders").await.unwrap().unwrap();
    let first = start(&store, cycle(RunKind::Scheduled, 10)).await;
    assert_eq!(
        finish(&store, &first, failed(Some(30))).await,
        Some(RunStatus::Queued)
    );
    assert!(claim_all(&store, 29).await.is_empty());
    let second = claim_all(&store, 30).await.remove(0);
    assert_eq!((second.attempts, second.failures), (2, 1));
    assert_eq!(
        finish(&store, &second, failed(None)).await,
        Some(RunStatus::Failed)
    );

    for (kind, at) in [(RunKind::Trial, 10), (RunKind::Scheduled, 20)] {
        finish(&store, &start(&store, cycle(kind, at)).await, LOADED).await;
        assert_eq!(job().await.missing, 1);
    }
    let window = (cycle(RunKind::Backfilled, 10), LOADED, Report::default());
    store.record(&[window], 40, 41).await.unwrap();

    let job = job().await;
    assert_eq!(
        (job.missing, job.loaded_until, job.last_rows),
        (0, Some(20), Some(5))
    );
    assert_eq!(
        (job.totals.succeeded, job.totals.failed, job.totals.rows),
        (2, 1, 10)
    );
    assert!(store.owed("orders").await.unwrap().is_empty());
    assert_eq!(
        store.last_runs().await.unwrap()[0].kind,
        RunKind::Backfilled
    );
}

async fn a_disowned_attempt_changes_nothing(database: Database) {
    let store = published(&database).await;
    let lost = start(&store, cycle(RunKind::Scheduled, 10)).await;
    let report = Report {
        progress: Some(json!({ "rows": 3 })),
        log: Some("begun\0".to_owned()),
        summary: None,
    };
    store.report(&lost, &report).await.unwrap();
    assert_eq!(
        finish(&store, &lost, Ending::Interrupted).await,
        Some(RunStatus::Queued)
    );
    let successor = claim_all(&store, 20).await.remove(0);
    assert_eq!(successor.failures, 0);

    assert_eq!(store.directive(&lost).await.unwrap(), Directive::Disowned);
    assert_eq!(
        store.directive(&successor).await.unwrap(),
        Directive::Continue
    );
    assert_eq!(finish(&store, &lost, LOADED).await, None);
    let detail = store.run(lost.id).await.unwrap().unwrap();
    assert_eq!(detail.run.status, RunStatus::Running);
    assert_eq!(
        (detail.progress, detail.log.as_str()),
        (report.progress, "begun\\0")
    );
}

async fn a_stopped_run_is_not_tried_again(database: Database) {
    let store = published(&database).await;
    for ending in [Ending::Interrupted, failed(Some(30))] {
        let run = start(&store, cycle(RunKind::Scheduled, 10)).await;
        assert!(!store.dismiss(run.id).await.unwrap());
        assert!(store.stop(run.id, 11).await.unwrap());
        assert_eq!(store.directive(&run).await.unwrap(), Directive::Stop);
        assert_eq!(finish(&store, &run, ending).await, Some(RunStatus::Stopped));
        assert!(!store.stop(run.id, 21).await.unwrap());
        assert!(store.dismiss(run.id).await.unwrap());
    }
    let queued = store
        .enqueue(&cycle(RunKind::Scheduled, 20), 20)
        .await
        .unwrap();
    assert!(store.stop(queued, 21).await.unwrap());
    assert!(claim_all(&store, 99).await.is_empty());
    assert_eq!(store.job("orders").await.unwrap().unwrap().missing, 1);
}

async fn a_notice_stays_until_it_is_settled(database: Database) {
    let store = published(&database).await;
    for text in ["first", "from a rival"] {
        let notices = [Notice::new(&text).unwrap()];
        store
            .raise_alarm("orders", "overdue", (None, 5), &notices, 10)
            .await
            .unwrap();
    }
    assert_eq!(
        store.told_until("orders", "overdue").await.unwrap(),
        Some(5)
    );
    let take = async |now| store.take_notices(now, now + 60, 10).await.unwrap();
    assert_eq!(take(10).await.len(), 1);
    assert!(take(69).await.is_empty());

    let notice = take(70).await.remove(0);
    assert_eq!(
        (notice.body::<String>().unwrap().as_str(), notice.attempts),
        ("first", 2)
    );
    store.settle_notice(&notice.id, Some(71)).await.unwrap();
    assert_eq!(take(71).await.len(), 1);
    store.settle_notice(&notice.id, None).await.unwrap();
    assert!(take(999).await.is_empty());
}

async fn history_is_filtered_paged_and_pruned(database: Database) {
    let store = published(&database).await;
    let past = |at, ending| (cycle(RunKind::Scheduled, at), ending, Report::default());
    let runs = [past(10, LOADED), past(20, failed(None)), past(30, LOADED)];
    store.record(&runs, 30, 31).await.unwrap();
    let draft = NewRun {
        job: "draft".to_owned(),
        draft: Some(version("draft").text),
        ..NewRun::default()
    };
    let id = store.enqueue(&draft, 32).await.unwrap();
    assert_eq!(store.run(id).await.unwrap().unwrap().draft, draft.draft);

    let ids = |runs: Vec<Run>| runs.iter().map(|run| run.id).collect::<Vec<_>>();
    let list = async |filter| ids(store.runs(&filter).await.unwrap());
    let all = RunFilter::default;
    assert_eq!(list(RunFilter { limit: 2, ..all() }).await, [4, 3]);
    assert_eq!(
        list(RunFilter {
            before: Some(3),
            ..all()
        })
        .await,
        [2, 1]
    );
    assert_eq!(
        list(RunFilter {
            job: Some("draft".to_owned()),
            ..all()
        })
        .await,
        [4]
    );
    assert_eq!(
        list(RunFilter {
            status: Some(RunStatus::Failed),
            ..all()
        })
        .await,
        [2]
    );
    let span = Window { start: 10, end: 30 };
    assert_eq!(ids(store.runs_in("orders", span).await.unwrap()), [2, 3]);

    assert_eq!(store.prune_runs(100).await.unwrap(), 2);
    assert_eq!(list(all()).await, [4, 2], "what is queued or owed stays");
}
