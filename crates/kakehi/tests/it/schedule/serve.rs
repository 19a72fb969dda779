use kakehi_testkit::{Proxy, Running, new_database, python, wait_for};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{column, hourly};
use crate::sync::scene::{Scene, assert_has, at, event, time};

/// Hours 9 to `last`, with one event each, read through a proxy.
fn behind_proxy(last: i64) -> (Scene, Proxy) {
    let mut scene = hourly(Scene::new(1), last);
    let proxy = Proxy::kafka(scene.topic.brokers());
    scene
        .set("source.brokers", proxy.address())
        .set("source.timeout", "5m");
    scene.send((9..=last).map(|hour| event(hour, &format!("{hour}:30"))));
    (scene, proxy)
}

fn get(server: &mut Running, path: &str) -> String {
    let line: Value = serde_json::from_str(&server.wait_for_line("listening")).unwrap();
    let response = reqwest::blocking::get(format!("{}{path}", line["url"].as_str().unwrap()));
    response
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .unwrap()
}

#[test]
fn missed_cycles_are_caught_up_and_each_run_is_kept() {
    let mut scene = hourly(Scene::new(1), 11);
    scene.set("columns.shop", json!({ "from": "'${shop}'" }));
    scene.send([
        event(0, "09:59"),
        event(1, "10:00"),
        event(2, "09:58"),
        event(3, "11:01"),
    ]);
    scene.ask(&format!(
        "publish job.toml --from {} -p shop=kyoto",
        time(10)
    ));
    let waiter = scene
        .program(&format!("wait events --at {} --json", time(12)))
        .spawn();
    let look = format!("wait job.toml --at {} --timeout 0s", time(12));
    scene
        .home
        .run(&look)
        .exits_with(1)
        .says("nothing has loaded it");

    let mut server = scene.serve();
    assert_has(
        &waiter.finish().success().json(),
        json!({ "rows": 1, "complete": true }),
    );
    let runs = scene.until_runs("succeeded succeeded succeeded");
    assert_eq!(column(&runs, "rows"), "2 1 1");
    assert_eq!(scene.rows_in_python(), "09: 0 2 | 10: 1 | 11: 3");
    assert_eq!(
        scene.home.sql("SELECT DISTINCT shop FROM events"),
        [json!({ "shop": "kyoto" })]
    );

    let run = scene.ask("runs show 1").remove(0);
    assert_has(
        &run,
        json!({ "version": 1, "parameters": { "shop": "kyoto" }, "attempts": 1 }),
    );
    assert_eq!(run["summary"]["partition"], "pt=09");
    assert!(run["log"].as_str().unwrap().contains("succeeded: 2 rows"));
    assert_has(
        &scene.ask("jobs")[0],
        json!({ "loaded_until": at("12:00"), "next_at": null }),
    );

    let read = "import sys\n\
        from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse\n\
        of = {s.name: s.value for f in parse(sys.stdin.read()) for s in f.samples \
              if s.labels.get('name') == 'events'}\n\
        print(of['kakehi_job_rows_total'], of['kakehi_job_freshness_seconds'] > 86400)";
    let metrics = python()
        .args(["-c", read])
        .stdin(get(&mut server, "/metrics"))
        .run();
    assert_eq!(metrics.success().stdout.trim(), "4 True");
    assert_eq!(get(&mut server, "/readyz"), "ok\n");

    scene.ask("runs rerun 1");
    scene.until_runs("succeeded succeeded succeeded succeeded");
    assert_eq!(scene.rows(), "09: 0 2 | 10: 1 | 11: 3");
    server.signal(Signal::TERM);
    server.finish().success();
}

#[test]
fn a_crashing_run_is_retried_and_then_holds_later_cycles_back() {
    let mut scene = hourly(Scene::new(1), 10);
    scene
        .set("schedule.retries", 1)
        .set("schedule.wait_for_previous", true);
    scene.send([event(0, "09:00"), event(1, "10:00")]);
    scene.publish_from(9);

    let mut server = scene.serve_with(&[("KAKEHI_FAILPOINT", "staged")]);
    let runs = scene.until_runs("failed queued");
    assert_eq!(column(&runs, "attempts"), "2 0");
    assert!(server.is_running());
    let log = scene.home.run("runs show 1").success().stdout;
    assert_eq!(
        log.matches("aborting at the fail point").count(),
        2,
        "{log}"
    );
    assert_eq!(scene.ask("jobs")[0]["missing"], 1);
    scene
        .home
        .run(&format!("wait events --at {}", time(10)))
        .exits_with(1)
        .says("runs rerun 1");
    drop(server);

    // Loading the window by any means frees the cycles behind it.
    scene.sync(&format!("--at {}", time(10)));
    let _server = scene.serve();
    scene.until_runs("failed succeeded");
    assert_eq!(scene.ask("jobs")[0]["missing"], 0);
    assert_eq!(scene.rows(), "09: 0 | 10: 1");
}

#[test]
fn a_mended_job_reruns_the_window_that_failed() {
    let mut scene = hourly(Scene::new(1), 9);
    scene.set("schedule.retries", 0);
    scene.send([event(0, "09:00"), crate::sync::scene::spoilt(1, "09:01")]);
    scene.publish_from(9);
    let _server = scene.serve();
    let error = scene.until_runs("failed")[0]["error"].to_string();
    assert!(error.contains("dirty"), "{error}");

    scene
        .set("dirty", json!({ "max_records": 1 }))
        .ask("publish job.toml");
    scene.ask("runs rerun 1");
    let runs = scene.until_runs("failed succeeded");
    assert_has(
        &runs[1],
        json!({ "version": 2, "kind": "manual", "rows": 1, "dirty": 1 }),
    );
    assert_eq!(scene.ask("jobs")[0]["missing"], 0);
}

#[test]
fn a_run_that_hangs_is_stopped_at_its_timeout() {
    let (mut scene, proxy) = behind_proxy(9);
    scene
        .set("schedule.timeout", "1s")
        .set("schedule.retries", 0)
        .publish_from(9);
    proxy.stall();
    let _server = scene.serve();
    let runs = scene.until_runs("failed");
    assert_eq!(runs[0]["error"], "the run was stopped at its timeout of 1s");
}

#[test]
fn a_stopped_run_stays_stopped_and_a_shutdown_puts_a_run_back() {
    let (scene, proxy) = behind_proxy(10);
    scene.publish_from(9);
    proxy.stall();
    let mut server = scene.serve();
    scene.until_runs("running queued");
    scene.ask("runs stop 1");
    scene.until_runs("stopped running");
    server.signal(Signal::TERM);
    server.finish().success();
    assert_eq!(column(&scene.runs(), "status"), "stopped queued");

    proxy.heal();
    let _server = scene.serve();
    assert_eq!(
        column(&scene.until_runs("stopped succeeded"), "failures"),
        "0 0"
    );
    assert_eq!(scene.rows(), "10: 10");
    scene.ask("runs dismiss 1");
    assert_eq!(scene.ask("jobs")[0]["missing"], 0);
}

#[test]
fn killed_schedulers_and_runs_leave_no_temporary_file() {
    let (scene, proxy) = behind_proxy(9);
    // More than a pipe holds.
    let job = std::fs::read_to_string(scene.home.path().join("job.toml")).unwrap();
    let comment = "# 筧\n".repeat(50_000);
    scene.home.write("job.toml", comment + &job);
    scene.publish_from(9);
    let temporary = tempfile::tempdir().unwrap();
    let variables = [("TMPDIR", temporary.path().to_str().unwrap())];

    proxy.stall();
    let server = scene.serve_with(&variables);
    wait_for("the run's process", || {
        let log = scene
            .ask("runs list")
            .first()
            .map(|_| scene.ask("runs show 1"))?;
        log[0]["log"].as_str()?.contains("started").then_some(())
    });
    drop(server);
    proxy.heal();

    let trial = scene.program(&format!("sync job.toml --trial --at {}", time(10)));
    let trial = trial.env("TMPDIR", temporary.path());
    let ended = trial.env("KAKEHI_FAILPOINT", "staged").run();
    assert!(ended.signal.is_some(), "{ended}");

    let _server = scene.serve_with(&variables);
    scene.until_runs("succeeded");
    assert_eq!(scene.rows(), "09: 9");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_paused_job_runs_only_what_is_asked_for() {
    let scene = hourly(Scene::new(1), 10);
    scene.send([event(0, "09:00"), event(1, "10:00")]);
    scene.publish_from(9);
    scene.ask("jobs pause events");
    let _server = scene.serve();
    scene.ask(&format!("runs start events --at {}", time(11)));
    scene.until_runs("succeeded");
    assert_eq!(scene.rows(), "10: 1");

    scene.ask("jobs resume events");
    scene.until_runs("succeeded succeeded succeeded");
    assert_eq!(scene.rows(), "09: 0 | 10: 1");
}

#[test]
fn two_schedulers_share_postgres_and_one_takes_over() {
    let (scene, proxy) = behind_proxy(13);
    scene
        .home
        .write("kakehi.toml", format!("state = '{}'", new_database()));
    scene.publish_from(9);
    proxy.stall();
    let first = scene.serve();
    scene.until_runs("running queued queued queued queued");
    let _others = [scene.serve(), scene.serve()];

    drop(first);
    wait_for("the takeover", || {
        (scene.runs()[0]["attempts"] == 2).then_some(())
    });
    proxy.heal();
    let runs = scene.until_runs("succeeded succeeded succeeded succeeded succeeded");
    assert_eq!(column(&runs, "attempts"), "2 1 1 1 1");
    assert_eq!(scene.rows(), "09: 9 | 10: 10 | 11: 11 | 12: 12 | 13: 13");
}

#[test]
fn an_outage_of_the_state_is_ridden_out_and_its_password_is_never_shown() {
    let (scene, kafka) = behind_proxy(10);
    let direct = new_database();
    let (login, rest) = direct.split_once('@').unwrap();
    let (address, name) = rest.split_once('/').unwrap();
    let database = Proxy::tcp(address);
    scene.home.write(
        "state.url",
        format!("{login}:hunter2@{}/{name}\n", database.address()),
    );
    scene
        .home
        .write("kakehi.toml", "state = { file = 'state.url' }");
    scene.publish_from(9);
    kafka.stall();
    let server = scene.serve();
    scene.until_runs("running queued");

    database.refuse();
    kafka.heal();
    scene
        .home
        .run("jobs")
        .exits_with(1)
        .says("cannot open the state");
    // The scheduler takes two turns a second.
    std::thread::sleep(std::time::Duration::from_secs(2));
    database.heal();
    scene.until_runs("succeeded succeeded");
    assert_eq!(scene.rows(), "09: 9 | 10: 10");
    let logs = server.stderr() + &scene.home.run("runs show 1").success().stdout;
    assert!(!logs.contains("hunter2"), "{logs}");
}

#[test]
fn partitions_follow_the_jobs_zone_whatever_the_hosts() {
    for host_zone in ["America/Los_Angeles", "Asia/Tokyo"] {
        let mut scene = Scene::new(1);
        let schedule = json!({ "every": "1d", "valid_until": "2025-01-04T00:00" });
        scene
            .set("timezone", "Asia/Shanghai")
            .set("schedule", schedule);
        scene.send([event(0, "16:30")]);
        let publish = scene.program("publish job.toml --from 2025-01-03T00:00");
        publish.env("TZ", host_zone).run().success();
        let _server = scene.serve_with(&[("TZ", host_zone)]);
        scene.until_runs("succeeded");
        assert_eq!(scene.rows(), "20250102: 0");
    }
}

#[test]
fn a_job_with_no_windows_resumes_on_its_schedule() {
    let mut scene = hourly(Scene::new(1), 10);
    scene.bounded("resume", "latest").publish_from(9);
    scene.send([event(0, "09:00"), event(1, "10:00")]);
    let _server = scene.serve();
    scene
        .home
        .run(&format!("wait events --at {}", time(11)))
        .success();
    assert_eq!(column(&scene.runs(), "rows"), "2 0");
    assert_eq!(scene.rows(), "all: 0 1");
}
