use serde_json::json;

use super::{column, hourly, state_files};
use crate::sync::scene::{Scene, assert_has, at, event, spoilt, time};

fn endless() -> Scene {
    let mut scene = Scene::new(1);
    scene.set("schedule", json!({ "every": "1h", "delay": "15m" }));
    scene
}

#[test]
fn a_change_is_shown_stored_as_a_version_and_rolled_back() {
    let mut scene = endless();
    let tried = scene
        .ask(&format!("publish job.toml --dry-run --from {}", time(10)))
        .remove(0);
    let window = json!({ "start": at("09:00"), "end": at("10:00") });
    let first = json!({ "at": at("10:15"), "window": window, "partition": "pt=2025010109" });
    assert_eq!(tried["next"][0], first);
    assert!(scene.ask("jobs").is_empty());

    scene.ask("publish job.toml");
    assert_has(
        &scene.ask("publish job.toml")[0],
        json!({ "version": 1, "changed": false }),
    );
    scene.set("columns.coupon", "coupon");
    let shown = scene
        .home
        .run("publish job.toml --note coupons")
        .success()
        .stdout;
    assert!(
        shown.contains("version 2") && shown.contains("+coupon = \"coupon\""),
        "{shown}"
    );
    assert_eq!(
        column(&scene.ask("jobs versions events"), "note"),
        "coupons "
    );

    let back = scene.home.run("jobs rollback events").success().stdout;
    assert!(back.contains("-coupon = \"coupon\""), "{back}");
    assert!(
        !scene
            .home
            .run("jobs show events")
            .success()
            .stdout
            .contains("coupon")
    );
    scene
        .home
        .run("jobs rollback events")
        .exits_with(1)
        .says("first version");
    scene
        .home
        .run("jobs rollback events --to 7")
        .exits_with(2)
        .says("no version 7");
    assert_eq!(scene.ask("publish job.toml")[0]["version"], 3);

    scene.ask("jobs pause events");
    assert_has(
        &scene.ask("jobs")[0],
        json!({ "paused": true, "version": 3, "table": "events" }),
    );
    scene
        .home
        .run("jobs pause evnets")
        .exits_with(2)
        .says("did you mean `events`");
    scene.ask("jobs remove events");
    assert!(scene.ask("jobs").is_empty());
    assert_eq!(scene.version("events"), None, "publishing makes no table");
}

#[test]
fn a_job_that_cannot_work_is_refused_with_the_cause() {
    let every_other_hour = json!({
        "startTime": "$[yyyymmddhh24-1/24]0000",
        "endTime": "$[yyyymmddhh24]0000",
        "partition": "$[yyyymmddhh24-1/24]",
    });
    let gaps = vec![
        ("schedule", json!({ "cron": "0 */2 * * *" })),
        ("parameters", every_other_hour),
    ];
    let overwrites = vec![
        ("destination.mode", json!("overwrite")),
        ("destination.partition", json!("pt=${startDate}")),
    ];
    let hook = |url: &str, body: &str| vec![("webhooks", json!([{ "url": url, "body": body }]))];
    for (changes, code, cause) in [
        (vec![("schedule", json!(null))], 2, "has no schedule"),
        (
            vec![("source.topic", json!("no_such_topic"))],
            1,
            "no_such_topic",
        ),
        (
            vec![("destination.partition", json!("pt=${region}"))],
            2,
            "region",
        ),
        (gaps, 2, "leave out"),
        (overwrites, 2, "overwrite each other"),
        (
            vec![("source.settings", json!({ "sasl.password": "hunter2" }))],
            2,
            "keeps no secrets",
        ),
        (
            hook("http://127.0.0.1/send?access_token=hunter2", "{}"),
            2,
            "keeps no secrets",
        ),
        (
            hook("http://127.0.0.1/", "\"{{mesage}}\""),
            2,
            "did you mean `message`",
        ),
    ] {
        let mut scene = endless();
        for (key, value) in changes {
            scene.set(key, value);
        }
        let refusal = scene
            .home
            .run("publish job.toml")
            .exits_with(code)
            .says(cause);
        assert!(scene.ask("jobs").is_empty());
        assert!(!(refusal.stderr + &state_files(&scene)).contains("hunter2"));
    }
}

#[test]
fn a_job_that_does_not_fit_its_table_is_refused() {
    let mut scene = hourly(Scene::new(1), 9);
    scene.send([event(0, "09:00")]);
    scene.sync(&format!("--at {}", time(10)));
    scene.set("columns.coupon", "coupon");
    let publish = format!("publish job.toml --from {}", time(10));
    scene.home.run(&publish).exits_with(2).says("coupon");
    scene.set("destination.add_columns", true);
    scene.home.run(&publish).success();
}

#[test]
fn a_folder_is_published_whole_or_not_at_all() {
    let scene = endless();
    let text = std::fs::read_to_string(scene.home.path().join("job.toml")).unwrap();
    let unnamed = text.replace("name = \"events\"\n", "");
    scene.home.write("jobs/plain.toml", &unnamed);
    scene.home.write(
        "jobs/Windows.TOML",
        format!("\u{feff}{}", unnamed.replace('\n', "\r\n")),
    );
    scene.home.write("jobs/notes.txt", "not a job");

    scene
        .home
        .write("jobs/third.toml", format!("name = 'plain'\n{unnamed}"));
    scene
        .home
        .run("publish jobs")
        .exits_with(2)
        .says("both named `plain`");
    scene.home.write(
        "jobs/third.toml",
        unnamed.replace(scene.topic.name(), "no_such_topic"),
    );
    scene
        .home
        .run("publish jobs")
        .exits_with(1)
        .says("cannot publish third");
    assert!(scene.ask("jobs").is_empty());

    scene.home.write("jobs/third.toml", &unnamed);
    assert_eq!(
        column(&scene.ask("publish jobs"), "job"),
        "Windows plain third"
    );

    scene.home.write("jobs/Windows.TOML", unnamed.trim_end());
    assert_eq!(
        column(&scene.ask("publish jobs"), "changed"),
        "false false false"
    );
}

#[test]
fn a_published_job_is_checked_and_mended_by_its_name_once_its_file_is_gone() {
    let mut scene = endless();
    scene
        .set("dirty.max_records", "unlimited")
        .set("destination.table", "${table}");
    scene.send([event(0, "09:10"), spoilt(1, "09:20")]);
    scene.ask("publish job.toml -p table=events");
    scene.ask(&format!(
        "backfill events --from {} --to {}",
        time(9),
        time(10)
    ));
    std::fs::remove_file(scene.home.path().join("job.toml")).unwrap();

    let verdict = scene.ask("verify events --at 20250101101500").remove(0);
    assert_has(&verdict, json!({ "records": 2, "rows": 1, "dirty": 1 }));
    let replayed = scene.ask("dirty replay events").remove(0);
    assert_has(&replayed, json!({ "replayed": 0, "dirty": 1 }));
    let sealed = scene.ask(&format!("jobs seal events --before {}", time(10)));
    assert_has(&sealed[0], json!({ "sealed": 1 }));
    scene
        .home
        .run("verify job.toml")
        .exits_with(2)
        .says("job.toml");
    let typo = scene.home.run("dirty list evnets");
    assert!(typo.stderr.contains("evnets"), "{}", typo.stderr);
}
