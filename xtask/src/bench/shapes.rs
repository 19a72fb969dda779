//! The loads that are measured. Each differs from the standard one in one respect.

use super::workload::{Column, Size, Workload};

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Plain,
    /// Loads `__value__` in place of the workload's columns.
    Raw,
    Tls,
    /// kakehi writes to an S3 server. The peers still write to the local disk.
    S3,
}

pub struct Shape {
    pub name: &'static str,
    pub title: &'static str,
    pub workload: Workload,
    pub route: Route,
    /// Whether a peer's time runs from its launch, as kakehi's always does.
    pub counts_start_up: bool,
}

impl Shape {
    pub fn standard() -> Self {
        Self::new("standard", "Standard: 500-byte events", |_| {})
    }

    pub fn new(
        name: &'static str,
        title: &'static str,
        change: impl FnOnce(&mut Workload),
    ) -> Self {
        let mut workload = Workload::standard();
        change(&mut workload);
        Self {
            name,
            title,
            workload,
            route: Route::Plain,
            counts_start_up: false,
        }
    }

    fn by(route: Route, name: &'static str, title: &'static str) -> Self {
        Self {
            route,
            ..Self::new(name, title, |_| {})
        }
    }
}

pub fn all() -> Vec<Shape> {
    let hundred = |load: &mut Workload| load.size = Size::Fixed(100);
    vec![
        Shape::standard(),
        Shape::by(Route::Raw, "raw", "`__value__` only"),
        Shape::by(Route::Tls, "tls", "TLS"),
        Shape::by(Route::S3, "s3", "Into S3"),
        Shape::new("small", "100-byte records", |load| {
            (load.kind, load.size) = ("small", Size::Scaled(30_000_000));
            load.columns = vec![
                Column::new("id", "bigint"),
                Column::new("ts", "bigint"),
                Column::new("type", "string"),
                Column::new("amount", "decimal(18,2)"),
                Column::new("ok", "boolean"),
                Column::new("city", "string"),
            ];
        }),
        Shape::new("large", "20 KB records", |load| {
            (load.kind, load.size) = ("large", Size::Scaled(150_000));
        }),
        Shape::new("few-fields", "3 fields of 100", |load| {
            (load.kind, load.size) = ("wide100", Size::Scaled(2_000_000));
            load.columns = [4, 49, 98].map(wide_column).into();
        }),
        Shape::new("all-fields", "200 fields of 200", |load| {
            (load.kind, load.size) = ("wide200", Size::Scaled(1_000_000));
            load.columns = (0..200).map(wide_column).collect();
        }),
        Shape::new("text", "Escapes and Japanese", |load| {
            (load.kind, load.size) = ("text", Size::Scaled(2_000_000));
        }),
        Shape::new("uncompressed", "No compression", |load| load.codec = "none"),
        Shape::new("gzip", "gzip", |load| load.codec = "gzip"),
        Shape::new("snappy", "snappy", |load| load.codec = "snappy"),
        Shape::new("zstd", "zstd", |load| load.codec = "zstd"),
        Shape::new("one-partition", "1 partition", |load| load.partitions = 1),
        Shape::new("many-partitions", "1,000 partitions", |load| {
            load.partitions = 1000
        }),
        Shape::new("dirty", "10% dirty", |load| load.dirty_percent = 10),
        Shape::new("avro", "Avro", |load| load.format = "avro"),
        Shape::new("protobuf", "Protobuf", |load| load.format = "protobuf"),
        Shape::new("tiny", "A window of 100 records", hundred),
        Shape {
            counts_start_up: true,
            ..Shape::new("start-up", "The same, with the peers' start-up", hundred)
        },
    ]
}

fn wide_column(index: usize) -> Column {
    let types = ["bigint", "string", "double", "boolean"];
    Column::new(&format!("f{index}"), types[index % types.len()])
}
