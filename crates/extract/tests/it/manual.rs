//! The examples of the manual.

use kakehi_job::Cells;

use crate::loader::{Library, Loader, column, job};

const VALUES: &str = include_str!("../../../../docs/values.md");
const FORMATS: &str = include_str!("../../../../docs/formats.md");

#[test]
fn each_value_is_stored_as_the_tables_say() {
    let tables = VALUES
        .split("| Column | JSON value | Stored |\n|---|---|---|\n")
        .skip(1);
    let rows: Vec<&str> = tables
        .flat_map(|rest| rest.lines().take_while(|it| !it.is_empty()))
        .collect();
    assert!(rows.len() > 10);
    for row in rows {
        let cells: Vec<&str> = row
            .split('|')
            .map(|cell| cell.trim().trim_matches('`'))
            .collect();
        column(
            cells[1],
            &[(cells[2], &cells[3].replace("dirty", "dirty: c: "))],
        );
    }
}

#[test]
fn each_part_of_a_job_is_accepted() {
    let blocks = [VALUES, FORMATS].map(|page| page.split("```toml\n").skip(1));
    let blocks: Vec<&str> = blocks.into_iter().flatten().collect();
    assert!(blocks.len() > 5);
    for block in blocks {
        let (block, _) = block.split_once("```").unwrap();
        let (source, columns) = block.split_once("[columns]").unwrap();
        let job = job(&source.replace("[source]", ""), columns);
        let proto = "syntax = 'proto3'; message Order { int64 id = 1; }";
        let library = Library::default().file("protos/order.proto", proto);
        Loader::with(&job, Cells::default(), library).unwrap();
    }
}
