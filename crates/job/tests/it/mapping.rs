use kakehi_job::{ColumnType, Error, Mode, TableColumn, TableSchema};

use crate::{JOB, assert_refused, resolve};

fn table() -> TableSchema {
    let text = |name| TableColumn::new(name, ColumnType::String);
    TableSchema {
        columns: vec![
            text("sku"),
            text("note"),
            TableColumn::new("ID", ColumnType::BigInt),
        ],
        partition_columns: vec![text("pt")],
        ..TableSchema::default()
    }
}

/// The source field of each column, under these further keys of `[destination]`.
fn fields(keys: &str) -> Result<Vec<String>, Error> {
    let bound = resolve(&JOB.replace("table =", &format!("{keys}\ntable =")))?.bind(&table())?;
    let field = |column: kakehi_job::BoundColumn| {
        column
            .field
            .map_or("NULL".into(), |field| field.to_string())
    };
    Ok(bound.into_iter().map(field).collect())
}

#[test]
fn columns_are_mapped_by_hand_by_name_and_by_position() {
    assert_eq!(fields("").unwrap(), ["NULL", "NULL", "order.id"]);
    assert_eq!(
        fields("by_name = true").unwrap(),
        ["sku", "note", "order.id"]
    );
    assert_eq!(
        fields("by_position = ['a[0]']").unwrap(),
        ["a[0]", "NULL", "order.id"]
    );
    assert_refused(fields("by_position = ['a', 'b', 'c']"), "mapped twice");
    assert_refused(
        fields("by_position = ['a', 'b', 'c', 'd']"),
        "has 3 columns",
    );
}

#[test]
fn a_job_that_does_not_fit_its_table_is_refused() {
    let bind = |text: &str| resolve(text).unwrap().bind(&table());
    let error = assert_refused(bind(&format!("{JOB}notes = 'n'")), "did you mean `note`?");
    assert_eq!(error.line(), Some(16));
    assert_refused(
        bind(&JOB.replace("bigint", "date")),
        "is bigint in the table",
    );
    assert_refused(
        bind(&JOB.replace("pt=${partition}", "")),
        "skips the level `pt`",
    );
}

#[test]
fn rows_choose_a_level_by_a_field_or_by_their_time() {
    let text = JOB.replace("pt=${partition}", "day,region")
        + "at = '__timestamp__'\nregion = 'shop.region'\n\
           day = { from = '__timestamp__', format = 'yyyyMMdd' }";
    let job = resolve(&text).unwrap();
    assert_eq!(job.destination.mode, Mode::Append);
    let schema = job.new_table().unwrap();
    let names = |columns: &[TableColumn]| {
        columns
            .iter()
            .map(|column| column.name.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(names(&schema.columns), ["id", "at"]);
    assert_eq!(names(&schema.partition_columns), ["day", "region"]);
    assert_refused(
        resolve(&text.replace("table =", "mode = 'rebuild'\ntable =")),
        "only with mode",
    );
}

#[test]
fn a_columns_own_options_win_over_the_defaults() {
    let text =
        format!("{JOB}price = {{ from = 'p', round = false }}\n[column_defaults]\nround = true");
    let columns = resolve(&text).unwrap().columns.by_hand;
    let rounds: Vec<bool> = columns
        .iter()
        .map(|column| column.reading.options.round)
        .collect();
    assert_eq!(rounds, [true, false]);
}
