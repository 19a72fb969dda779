//! `docs/tables.md`

use std::fs;

use kakehi_testkit::s3;

use super::desk::{Desk, commands};

fn loaded() -> Desk {
    let desk = Desk::with_orders();
    desk.load();
    desk
}

fn files(desk: &Desk) -> Vec<String> {
    let found = desk.run("find warehouse/orders -type f");
    found.lines().map(str::to_owned).collect()
}

fn data_files(desk: &Desk) -> usize {
    let files = files(desk).into_iter();
    files.filter(|file| file.ends_with(".parquet")).count()
}

/// Whether `path` is `pattern` with hex digits for each `<placeholder>`.
fn fits(path: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('<') else {
        return path == pattern;
    };
    path.strip_prefix(start).is_some_and(|path| {
        let path = path.trim_start_matches(|letter: char| letter.is_ascii_hexdigit());
        fits(path, rest.split_once('>').unwrap().1)
    })
}

/// The S3 server cannot commit as OSS does, so `oss` reads what went to `lake`.
pub fn each_warehouse_is_reached(settings: &str) {
    let (mut desk, store) = (Desk::with_orders(), s3());
    let folder = format!("{}/{}", store.bucket, store.prefix);
    desk.swap("bucket/warehouse", &folder)
        .swap("https://oss-cn-hangzhou.aliyuncs.com", &store.endpoint)
        .export("ALIBABA_CLOUD_ACCESS_KEY_ID", store.access_key_id)
        .export("ALIBABA_CLOUD_ACCESS_KEY_SECRET", store.secret_access_key)
        .write("kakehi.toml", settings);
    desk.load();
    desk.assert_orders_are_loaded();
    let file = files(&desk).into_iter().find(|it| it.ends_with(".parquet"));
    let bytes = fs::read(desk.home.path().join(desk.real(&file.unwrap()))).unwrap();
    let zstd_frame = [0x28, 0xb5, 0x2f, 0xfd];
    assert!(bytes.windows(4).any(|four| four == zstd_frame));

    desk.write_job("destination = { datasource = 'lake', table = 'orders' }");
    desk.load();
    assert_eq!(desk.rows_in("oss", "order_id"), ["1", "2", "3"]);
}

pub fn files_are_named_as_shown(patterns: &str) {
    let mut files = files(&loaded());
    files.sort();
    assert_eq!(files.len(), patterns.lines().count(), "{files:?}");
    for (file, pattern) in files.iter().zip(patterns.lines()) {
        assert!(fits(file, pattern), "{file} is not like {pattern}");
    }
}

pub fn queries_answer(block: &str) {
    let desk = loaded();
    let [rows, counts, tables, columns] = commands(block).map(|command| desk.run(&command));
    assert_eq!(rows.matches("| 2027010209 |").count(), 3, "{rows}");
    assert_eq!(counts, "pt,n\n2027010209,3\n");
    assert!(tables.contains("| orders "), "{tables}");
    assert!(columns.contains("| first_sku "), "{columns}");
}

pub fn ddl_names_the_table(block: &str) {
    let desk = loaded();
    let [spark, trino] = commands(block).map(|command| desk.run(&command));
    assert!(spark.contains("USING DELTA"), "{spark}");
    assert!(trino.contains("schema_name => 'shop'"), "{trino}");
    for statement in [spark, trino] {
        assert!(statement.contains("/warehouse/orders'"), "{statement}");
    }
}

pub fn vacuum_deletes_a_replaced_file(block: &str) {
    let desk = loaded();
    desk.load();
    let left = commands(block).map(|command| {
        desk.run(&command);
        data_files(&desk)
    });
    assert_eq!(left, [2, 1]);
    desk.assert_orders_are_loaded();
}
