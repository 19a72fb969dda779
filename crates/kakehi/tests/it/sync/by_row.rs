//! Partitions that each row chooses.

use kakehi_testkit::{PATIENCE, Record};
use serde_json::{Value, json};

use super::scene::*;

fn by_region() -> Scene {
    let mut scene = Scene::new(1);
    scene
        .set("columns.pt", "region")
        .set("destination.partition", "pt");
    scene
}

fn from(region: impl Into<Value>, id: i64, time: &str) -> Record {
    Record::json(&json!({ "id": id, "region": region.into() })).at(at(time))
}

#[test]
fn a_rerun_repeats_no_row_and_touches_no_other_windows() {
    let scene = by_region();
    scene.send([
        from("east", 0, "09:10"),
        from("west", 1, "09:20"),
        from("east", 2, "10:10"),
    ]);
    scene.load(9);
    scene.load(10);
    scene.send([from("north", 3, "09:30"), from("west", 4, "10:30")]);
    scene.crash("table-committed", &format!("sync job.toml {}", hour(9)));
    scene.load(9);
    assert_eq!(scene.rows_in_python(), "east: 0 2 | north: 3 | west: 1 4");
    scene.verify(&hour(9)).success();
}

#[test]
fn only_append_is_allowed() {
    let mut scene = by_region();
    for mode in ["rebuild", "overwrite"] {
        scene
            .set("destination.mode", mode)
            .attempt(&hour(9))
            .exits_with(2)
            .says("append");
    }
}

#[test]
fn odd_values_stay_values_and_never_become_paths() {
    let mut scene = by_region();
    scene.set("dirty.max_records", "unlimited");
    let odd = [
        "../../out",
        "a/b=c",
        "%2F",
        "日本 語",
        "it's",
        ".",
        "_delta_log",
    ];
    scene.send((0..).zip(odd).map(|(id, region)| from(region, id, "09:10")));
    scene.send([from((), 7, "09:10"), from("", 8, "09:10")]);
    scene.load(9);

    let mut rows = scene.home.table("events").rows;
    rows.sort_by_key(|row| row["id"].as_i64());
    // Delta Lake has a NULL partition, and would read the empty string as that one.
    let null = rows.pop().unwrap();
    assert_eq!((&null["id"], &null["pt"]), (&json!(7), &Value::Null));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row["pt"].as_str().unwrap())),
        odd
    );
    assert_eq!(scene.dirty(), [8]);
    assert_eq!(
        scene
            .home
            .path()
            .join("warehouse")
            .read_dir()
            .unwrap()
            .count(),
        2
    );
}

#[test]
fn the_records_own_time_chooses_levels_below_a_fixed_one() {
    let mut scene = Scene::new(1);
    scene
        .bounded("resume", "latest")
        .set("timezone", "Asia/Shanghai");
    scene.set(
        "columns.day",
        json!({ "from": "__timestamp__", "type": "date" }),
    );
    scene
        .set("columns.region", "region")
        .set("destination.partition", "pt=all,day,region");
    scene.send([from("east", 0, "15:59"), from("west", 1, "16:00")]);
    scene.sync("");
    let table = scene.home.table("events");
    assert_eq!(table.partition_columns, ["pt", "day", "region"]);
    assert_eq!(table.sorted("day"), ["2025-01-01", "2025-01-02"]);
}

#[test]
fn five_thousand_partitions_load_inside_the_memory_limit() {
    const PEAK: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak >> (20 if sys.platform == 'darwin' else 10))";
    let mut scene = by_region();
    scene.set("speed.memory_mb", 256);
    scene.send((0..50_000).map(|id| from(id % 5_000, id, "09:10")));
    let run = kakehi_testkit::python()
        .current_dir(scene.home.path())
        .limit(PATIENCE * 4);
    let run = run.args([
        "-c",
        PEAK,
        env!("CARGO_BIN_EXE_kakehi"),
        "sync",
        "job.toml",
        "--json",
    ]);
    let output = run
        .args(hour(9).split(' '))
        .run()
        .success()
        .says(r#""rows":50000"#);
    assert!(
        output.json().as_u64().unwrap() < 256,
        "{} MB",
        output.stdout
    );
}
