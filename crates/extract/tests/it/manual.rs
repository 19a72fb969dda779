//! The manual's tables of values. Its fenced examples are run by the binary's tests.

use crate::loader::column;

const VALUES: &str = include_str!("../../../../docs/values.md");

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
