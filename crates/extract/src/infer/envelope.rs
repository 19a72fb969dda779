//! The envelopes that change-data-capture tools put around a row.

use kakehi_job::{ColumnType, Condition, Decoding, Field, Path, Step};
use serde::Serialize;

use super::columns::Columns;
use super::shape::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Envelope {
    Debezium,
    Canal,
}

const MYSQL_NUMBERS: [&str; 10] = [
    "tinyint",
    "smallint",
    "mediumint",
    "int",
    "integer",
    "bigint",
    "decimal",
    "numeric",
    "float",
    "double",
];

/// Adds the columns if the records have an envelope. The row's own fields go first, so that they
/// get the plain names.
pub(super) fn add_columns(
    shape: &mut Shape,
    decoding: &mut Decoding,
    columns: &mut Columns,
) -> Option<Envelope> {
    if has_all(shape, &["data", "isDdl", "database", "table", "type"]) {
        canal(shape, decoding, columns);
        return Some(Envelope::Canal);
    }
    // Kafka Connect's JSON converter repeats the schema beside every payload.
    let payload = shape.member("payload").filter(|payload| {
        shape.members.len() == 2 && shape.member("schema").is_some() && payload.has_fields()
    });
    let (body, at) = match payload {
        Some(payload) => (payload, vec![key("payload")]),
        None => (&*shape, vec![]),
    };
    if !has_all(body, &["op", "source"])
        || !(has_all(body, &["after"]) || has_all(body, &["before"]))
    {
        return None;
    }
    debezium(body, &at, decoding, columns);
    Some(Envelope::Debezium)
}

fn has_all(shape: &Shape, names: &[&str]) -> bool {
    names.iter().all(|name| shape.member(name).is_some())
}

fn key(name: &str) -> Step {
    Step::Key(name.to_owned())
}

fn debezium(body: &Shape, at: &[Step], decoding: &mut Decoding, columns: &mut Columns) {
    let path = |name| [at, &[key(name)]].concat();
    // Both images are one table's row, and a sample of inserts has no `before` at all.
    let mut row = Shape::default();
    for image in ["after", "before"]
        .into_iter()
        .filter_map(|name| body.member(name))
    {
        row.merge(image);
    }
    columns.add(
        &row,
        &path("after"),
        if row.has_fields() { "" } else { "after" },
    );
    columns.add(&row, &path("before"), "before");
    columns.add_members(body, at, "", &["before", "after"]);
    let op = Field::Path(Path::from(path("op")));
    decoding
        .filter
        .insert(op, Condition::Exists { exists: true });
}

fn canal(shape: &mut Shape, decoding: &mut Decoding, columns: &mut Columns) {
    let mut row = shape
        .member_mut("data")
        .and_then(|data| data.element.take())
        .unwrap_or_default();
    // Canal writes every value as a string, and says beside it what it was.
    for (name, field) in &mut row.members {
        let declared = shape
            .member("mysqlType")
            .and_then(|types| types.member(name));
        let declared = declared
            .and_then(|it| it.example.as_deref())
            .unwrap_or_default();
        let word = declared.split(['(', ' ']).next().unwrap_or_default();
        field.is_numeric = MYSQL_NUMBERS.contains(&word.to_ascii_lowercase().as_str());
    }
    decoding.explode = Some(Path::key("data"));
    columns.add(
        &row,
        &[key("data")],
        if row.has_fields() { "" } else { "data" },
    );
    columns.add_built_in("canal_row", Field::Index, ColumnType::Int);
    // What an update changed, for each row. A struct could not tell "was null" from "unchanged".
    columns.add_built_in(
        "canal_old",
        Field::Path(Path::key("old")),
        ColumnType::String,
    );
    let about_the_table = [
        "data",
        "old",
        "isDdl",
        "sql",
        "mysqlType",
        "sqlType",
        "pkNames",
    ];
    columns.add_members(shape, &[], "canal", &about_the_table);
}
