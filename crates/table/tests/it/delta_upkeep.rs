//! Merging, retention, checkpoints and vacuum.

use std::time::{Duration, SystemTime};

use kakehi_table::Action::{Append, Claim, Replace};
use kakehi_table::Outcome;
use kakehi_table::delta::{Settings, Vacuum, Vacuumed};
use kakehi_testkit::{deadline, read_delta};

use crate::loading::*;
use crate::stores::on_s3;

async fn vacuum(local: &Local, options: Vacuum) -> (usize, usize) {
    let reports = local.warehouse.vacuum(None, &options).await.unwrap();
    let [report]: [Vacuumed; 1] = reports.try_into().unwrap();
    (report.replaced_files, report.abandoned_files)
}

#[tokio::test(flavor = "multi_thread")]
async fn top_ups_are_merged_and_the_log_gets_checkpoints() {
    let _deadline = deadline(240);
    let (store, warehouse) = on_s3();
    for id in 0..13 {
        let table = open(&*warehouse).await;
        let batches = vec![(pt("09"), rows(id..id + 1))];
        load_into(&*table, Append, id as u64 + 1, batches).await;
        table.tidy(&[pt("09")]).await.unwrap();
    }
    let table = read_delta(format!("{}/{TABLE}", store.url));
    assert_eq!(table.sorted("id"), all(0..13));
    assert_eq!(table.files, 1);
    let table = open(&*warehouse).await;
    assert_eq!(table.commit_number(JOB).await.unwrap(), 13);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_does_not_bring_back_replaced_rows() {
    let _deadline = deadline(120);
    let local = Local::new();
    for id in 0..5 {
        load(&local.warehouse, Append, "09", id..id + 1).await;
    }
    let opened_before = open(&local.warehouse).await;
    load(&local.warehouse, Replace, "09", 10..12).await;
    opened_before.tidy(&[pt("09")]).await.unwrap();
    assert_eq!(ids(&local.warehouse, &pt("09")).await, [10, 11]);
    assert_eq!(local.data_files().len(), 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn replaced_files_go_by_themselves_after_the_retention_and_not_before() {
    let _deadline = deadline(120);
    for (retention, files_left) in [(Some(Duration::ZERO), 1), (None, 11)] {
        let local = Local::with(Settings {
            retention,
            ..Settings::default()
        });
        let first = load(&local.warehouse, Claim, "09", 0..1).await;
        for id in 1..11 {
            load(&local.warehouse, Replace, "09", id..id + 1).await;
            open(&local.warehouse).await.tidy(&[]).await.unwrap();
        }
        open(&local.warehouse)
            .await
            .discard(&first.run)
            .await
            .unwrap();
        assert_eq!(local.data_files().len(), files_left);
        assert!(
            local
                .table_folder()
                .join("_delta_log/_last_checkpoint")
                .exists()
        );
        assert_eq!(read_delta(local.table_folder()).sorted("id"), [10]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn vacuum_spares_pending_runs_recent_runs_and_the_files_of_others() {
    let _deadline = deadline(120);
    let local = Local::new();
    load(&local.warehouse, Claim, "09", 0..5).await;
    load(&local.warehouse, Replace, "09", 5..7).await;
    let table = open(&local.warehouse).await;
    let pending = stage(&*table, Append, 0, vec![(pt("09"), rows(7..8))]).await;
    let killed = stage(&*table, Append, 0, vec![(pt("09"), rows(8..9))]).await;
    std::fs::create_dir(local.table_folder().join("run-1")).unwrap();
    std::fs::write(local.table_folder().join("run-1/part-1-a.parquet"), "mine").unwrap();

    let patient = Vacuum {
        grace: Duration::from_secs(3600),
        ..Vacuum::default()
    };
    assert_eq!(vacuum(&local, patient).await, (0, 0));
    let eager = |dry_run| Vacuum {
        retention: Some(Duration::ZERO),
        pending_runs: vec![pending.run.clone()],
        grace: Duration::ZERO,
        dry_run,
    };
    assert_eq!(vacuum(&local, eager(true)).await, (1, 1));
    assert_eq!(local.data_files().len(), 5);
    assert_eq!(vacuum(&local, eager(false)).await, (1, 1));
    assert_eq!(local.data_files().len(), 3);

    assert_eq!(commit(&*table, &killed.commits).await, Outcome::Expired);
    assert_eq!(commit(&*table, &pending.commits).await, Outcome::Committed);
    assert_eq!(read_delta(local.table_folder()).sorted("id"), all(5..8));
}

#[tokio::test(flavor = "multi_thread")]
async fn vacuum_keeps_a_file_that_was_replaced_and_then_restored() {
    let _deadline = deadline(120);
    let local = Local::new();
    load(&local.warehouse, Claim, "09", 0..5).await;
    load(&local.warehouse, Replace, "09", 5..7).await;
    local.python("deltalake.DeltaTable(path).restore(0)");
    let eager = Vacuum {
        retention: Some(Duration::ZERO),
        ..Vacuum::default()
    };
    assert_eq!(vacuum(&local, eager).await, (1, 0));
    assert_eq!(ids(&local.warehouse, &pt("09")).await, all(0..5));
}

fn log_files(local: &Local, ending: &str) -> Vec<std::path::PathBuf> {
    let log = local.table_folder().join("_delta_log").read_dir().unwrap();
    let paths = log.map(|entry| entry.unwrap().path());
    paths
        .filter(|it| it.to_string_lossy().ends_with(ending))
        .collect()
}

fn make_log_older(local: &Local, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 86_400);
    for path in log_files(local, "") {
        std::fs::File::open(path)
            .unwrap()
            .set_modified(then)
            .unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn old_log_is_cleaned_up_and_the_open_table_stays_usable() {
    let _deadline = deadline(240);
    let local = Local::new();
    for id in 0..42 {
        load(&local.warehouse, Append, "09", id..id + 1).await;
        open(&local.warehouse).await.tidy(&[]).await.unwrap();
    }
    assert_eq!(log_files(&local, ".parquet").len(), 4);
    let load_and_tidy = async |id: i64| {
        let table = open(&local.warehouse).await;
        load_into(&*table, Append, 0, vec![(pt("09"), rows(id..id + 1))]).await;
        table.tidy(&[]).await.unwrap();
        assert_eq!(table.rows(&pt("09")).await.unwrap(), id as u64 + 1);
        assert_eq!(table.commit_number(JOB).await.unwrap(), 0);
    };

    make_log_older(&local, 2);
    load_and_tidy(42).await;
    assert_eq!(log_files(&local, ".parquet").len(), 3);
    let earlier = "print(deltalake.DeltaTable(path, version=35).to_pyarrow_table().num_rows)";
    assert_eq!(local.python(earlier), "36\n");

    load_and_tidy(43).await;
    make_log_older(&local, 40);
    load_and_tidy(44).await;
    assert_eq!(log_files(&local, ".json").len(), 1);
    assert_eq!(read_delta(local.table_folder()).sorted("id"), all(0..45));
}
