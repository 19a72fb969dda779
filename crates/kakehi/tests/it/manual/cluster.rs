//! `docs/cluster.md`

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use kakehi_testkit::{repository, s3, variable};
use serde_json::Value;

use super::desk::Desk;

pub fn three_steps_load_a_window(block: &str) {
    let desk = Desk::with_orders();
    desk.run(block);
    desk.assert_orders_are_loaded();
}

/// In Spark's local mode, with two shards. The tests in `crate::cluster` have executors.
pub fn a_spark_application_loads_a_window(block: &str) {
    let (mut desk, lake) = (Desk::with_orders(), s3());
    let settings = format!("[datasources.lake]\ntype = 'delta'\nurl = '{}'", lake.url);
    desk.write("kakehi.toml", &settings);
    desk.write_job("destination = { datasource = 'lake', table = 'orders' }");
    desk.write("conf/spark-defaults.conf", "spark.ui.enabled false");
    symlink(repository("examples"), desk.home.path().join("examples")).unwrap();

    let python = variable("KAKEHI_TEST_PYTHON");
    let programs = PathBuf::from(&python).with_file_name("");
    desk.swap("--shards 64", "--shards 2")
        .export("PYSPARK_PYTHON", &python)
        .export("SPARK_CONF_DIR", "conf")
        .export("SPARK_LOCAL_IP", "127.0.0.1")
        .export(
            "SPARK_SUBMIT_OPTS",
            "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        );
    let script = format!("PATH=\"$PATH:{}\"\n{block}", programs.display());
    let printed = desk.run(&script);
    let summary: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    assert_eq!(summary["rows"], 3);
    assert_eq!(desk.rows_in("lake", "order_id"), ["1", "2", "3"]);
}
