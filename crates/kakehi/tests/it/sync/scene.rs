//! A topic, a home folder, and a job that loads the one into the other.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kakehi_testkit::{Home, Output, Program, Record, Topic};
use serde_json::{Value, json};

/// 2025-01-01T00:00:00Z. It is in the past, since a window that has not ended is never complete.
pub const MIDNIGHT: i64 = 1_735_689_600_000;
pub const HOUR: i64 = 3_600_000;

/// `"09:59"` on the first day. Hours go on past 23.
pub fn at(time: &str) -> i64 {
    let (hours, minutes) = time.split_once(':').unwrap();
    MIDNIGHT + hours.parse::<i64>().unwrap() * HOUR + minutes.parse::<i64>().unwrap() * 60_000
}

/// The start of an hour, as a TIME argument.
pub fn time(hour: i64) -> String {
    let instant = Timestamp::from_millisecond(MIDNIGHT + hour * HOUR).unwrap();
    instant.strftime("%Y%m%d%H%M%S").to_string()
}

pub fn event(id: i64, time: &str) -> Record {
    Record::json(&json!({ "id": id })).at(at(time)).partition(0)
}

/// An event of about a kilobyte.
pub fn bulky(id: i64, time: &str) -> Record {
    let value = json!({ "id": id, "padding": "x".repeat(1_000) });
    Record::json(&value).at(at(time)).partition(0)
}

/// An event whose id is no number.
pub fn spoilt(id: i64, time: &str) -> Record {
    Record::json(&json!({ "id": "?", "spare": id }))
        .at(at(time))
        .partition(0)
}

/// The parameters of an hour's window, which goes to the partition of that number.
pub fn hour(hour: i64) -> String {
    span(hour, hour + 1, &format!("{hour:02}"))
}

pub fn span(from: i64, to: i64, partition: &str) -> String {
    let (start, end) = (time(from), time(to));
    format!("-p startTime={start} -p endTime={end} -p partition={partition}")
}

/// Asserts that a summary has these members, among others.
#[track_caller]
pub fn assert_has(summary: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&summary[key], value, "`{key}` of {summary}");
    }
}

pub struct Scene {
    pub topic: Topic,
    pub home: Home,
    job: Value,
}

impl Scene {
    pub fn new(partitions: i32) -> Self {
        Self::on(Topic::new(partitions))
    }

    pub fn on(topic: Topic) -> Self {
        let job = json!({
            "name": "events",
            "source": {
                "brokers": topic.brokers(),
                "topic": topic.name(),
                "start": "${startTime}",
                "end": "${endTime}",
            },
            "destination": { "table": "events", "partition": "pt=${partition}" },
            "columns": {
                "id": { "from": "id", "type": "bigint" },
                "kafka_partition": { "from": "__partition__", "type": "int" },
                "kafka_offset": { "from": "__offset__", "type": "bigint" },
            },
        });
        let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
        let mut scene = Self { topic, home, job };
        scene.set("timezone", "UTC");
        scene
    }

    /// Changes `job.toml`. Null removes the key.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> &mut Self {
        let mut keys: Vec<_> = path.split('.').collect();
        let last = keys.pop().unwrap();
        let table = keys
            .into_iter()
            .fold(&mut self.job, |table, key| &mut table[key]);
        match value.into() {
            Value::Null => drop(table.as_object_mut().unwrap().remove(last)),
            value => table[last] = value,
        }
        self.home
            .write("job.toml", toml::to_string(&self.job).unwrap());
        self
    }

    /// Bounds other than a window's, into the partition `all`.
    pub fn bounded(&mut self, start: impl Into<Value>, end: impl Into<Value>) -> &mut Self {
        self.set("source.start", start)
            .set("source.end", end)
            .set("destination.partition", "pt=all")
    }

    pub fn send(&self, records: impl IntoIterator<Item = Record>) {
        self.topic.send(records);
    }

    pub fn program(&self, line: &str) -> Program {
        self.home.kakehi(line.split_whitespace())
    }

    /// `kakehi sync job.toml --json` and more arguments, whatever comes of it.
    #[track_caller]
    pub fn attempt(&self, arguments: &str) -> Output {
        self.home.run(&format!("sync job.toml --json {arguments}"))
    }

    /// The summary of a run that must succeed.
    #[track_caller]
    pub fn sync(&self, arguments: &str) -> Value {
        self.attempt(arguments).success().json()
    }

    #[track_caller]
    pub fn load(&self, number: i64) -> Value {
        self.sync(&hour(number))
    }

    #[track_caller]
    pub fn verify(&self, arguments: &str) -> Output {
        self.home
            .run(&format!("verify job.toml --json {arguments}"))
    }

    /// Runs a command until it dies at a fail point.
    #[track_caller]
    pub fn crash(&self, point: &str, line: &str) {
        let output = self.program(line).env("KAKEHI_FAILPOINT", point).run();
        assert!(output.signal.is_some(), "{point} was not reached: {output}");
    }

    /// The number of the table's last commit; `None` while there is no table.
    pub fn version(&self, table: &str) -> Option<u64> {
        let log = self
            .home
            .path()
            .join("warehouse")
            .join(table)
            .join("_delta_log");
        let number = |entry: std::fs::DirEntry| {
            entry
                .file_name()
                .to_str()?
                .strip_suffix(".json")?
                .parse()
                .ok()
        };
        log.read_dir().ok()?.flatten().filter_map(number).max()
    }

    /// The ids in each partition, repeats included, as `09: 0 2 | 10: 1 3`.
    #[track_caller]
    pub fn rows(&self) -> String {
        self.rows_of("events")
    }

    #[track_caller]
    pub fn rows_of(&self, table: &str) -> String {
        describe(&self.select("pt, id", table))
    }

    /// [`Self::rows`], as Python's `deltalake` reads them.
    #[track_caller]
    pub fn rows_in_python(&self) -> String {
        describe(&self.home.table("events").rows)
    }

    /// Every id in the table, sorted, repeats included.
    #[track_caller]
    pub fn ids(&self) -> Vec<i64> {
        self.numbers("id", "events")
    }

    /// The offsets in the dirty store, sorted, repeats included.
    #[track_caller]
    pub fn dirty(&self) -> Vec<i64> {
        self.numbers("kafka_offset", "events__dirty")
    }

    #[track_caller]
    fn numbers(&self, column: &str, table: &str) -> Vec<i64> {
        let rows = self.select(column, table);
        let mut numbers: Vec<_> = rows
            .iter()
            .map(|row| row[column].as_i64().unwrap())
            .collect();
        numbers.sort_unstable();
        numbers
    }

    #[track_caller]
    fn select(&self, columns: &str, table: &str) -> Vec<Value> {
        match self.version(table) {
            Some(_) => self.home.sql(&format!("SELECT {columns} FROM {table}")),
            None => Vec::new(),
        }
    }

    /// Changes the table as another tool would. The code finds it as `table`.
    #[track_caller]
    pub fn in_python(&self, code: &str) {
        let script = format!(
            "import os, pyarrow as pa\nfrom deltalake import DeltaTable, write_deltalake\n\
             table = 'warehouse/events'\n{code}\nos._exit(0)"
        );
        let python = kakehi_testkit::python().current_dir(self.home.path());
        python.args(["-c", &script]).run().success();
    }

    /// Another loader writes these offsets of Kafka partition 0, as ids too, into a partition.
    #[track_caller]
    pub fn foreign_rows(&self, partition: &str, offsets: &[i64]) {
        self.in_python(&format!(
            "ids = {offsets:?}\n\
             rows = pa.table({{'id': ids, 'kafka_partition': pa.array([0] * len(ids), pa.int32()), \
             'kafka_offset': ids, 'pt': ['{partition}'] * len(ids)}})\n\
             write_deltalake(table, rows, mode='append', partition_by=['pt'])"
        ));
    }
}

pub fn describe(rows: &[Value]) -> String {
    let mut partitions: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
    for row in rows {
        let ids = partitions.entry(row["pt"].as_str().unwrap()).or_default();
        ids.push(row["id"].as_i64().unwrap());
    }
    let describe = |(name, mut ids): (&str, Vec<i64>)| {
        ids.sort_unstable();
        let ids: Vec<_> = ids.iter().map(i64::to_string).collect();
        format!("{name}: {}", ids.join(" "))
    };
    partitions
        .into_iter()
        .map(describe)
        .collect::<Vec<_>>()
        .join(" | ")
}
