//! `[columns]`, `[column_defaults]`, `by_name` and `by_position` to a [`Mapping`].

use std::collections::HashMap;

use crate::document::Node;
use crate::{ColumnOptions, Destination, Error, Field, MappedColumn, Mapping, Reading, Rest};

pub(super) fn read(
    columns: &Node,
    defaults: &Node,
    section: &Node,
    destination: &Destination,
) -> Result<Mapping, Error> {
    let default_options = defaults.read()?;
    let mut by_hand = Vec::new();
    let mut names = HashMap::new();
    for entry in columns.entries() {
        let wrong = |problem: String| Error::invalid(problem).at(entry.place.clone());
        let name = &entry.key;
        if name.trim().is_empty() {
            return Err(wrong("a column needs a name".to_owned()));
        }
        if let Some(other) = names.insert(name.to_lowercase(), name) {
            return Err(wrong(format!(
                "the column `{other}` is mapped twice (letter case does not tell columns apart)"
            )));
        }
        if (destination.partition.names()).any(|level| level.eq_ignore_ascii_case(name)) {
            return Err(wrong(format!(
                "`{name}` is mapped as a column, but `partition` gives it a value; to let rows \
                 choose it, write only its name there"
            )));
        }
        by_hand.push(MappedColumn {
            name: name.clone(),
            reading: reading(&entry.node, defaults)?,
        });
    }
    let mapping = Mapping {
        by_hand,
        rest: rest(section, defaults)?,
        defaults: default_options,
    };
    if mapping.by_hand.is_empty() && matches!(mapping.rest, Rest::Null) {
        return Err(section.error(
            "the job maps no column: list them under [columns], or set by_name = true or \
             by_position = [...] under [destination]",
        ));
    }
    let is_mapped = |level: &&String| names.contains_key(&level.to_lowercase());
    let unmapped = destination
        .row_levels
        .iter()
        .find(|level| !is_mapped(level));
    if let Some(level) = unmapped.filter(|_| !matches!(mapping.rest, Rest::ByName)) {
        return Err(section.need("partition", "")?.error(format!(
            "the level `{level}` has no value: write {level}=VALUE, or map `{level}` under \
             [columns] to let rows choose it"
        )));
    }
    refuse_repeated_fields(&mapping, destination)?;
    Ok(mapping)
}

fn rest(section: &Node, defaults: &Node) -> Result<Rest, Error> {
    if section.or_default("by_name")? {
        section.check_exclusive(&["by_name", "by_position"])?;
        return Ok(Rest::ByName);
    }
    let fields = section.get("by_position").map(Node::items);
    let readings = fields
        .unwrap_or_default()
        .iter()
        .map(|field| reading(field, defaults));
    let readings: Vec<Reading> = readings.collect::<Result<_, _>>()?;
    Ok(match readings.is_empty() {
        true => Rest::Null,
        false => Rest::ByPosition(readings),
    })
}

/// `"a.b"`, or `{ from = "a.b", type = "bigint", ... }`.
fn reading(node: &Node, defaults: &Node) -> Result<Reading, Error> {
    let mut merged = node.becomes(defaults.clone());
    for entry in node.entries() {
        merged.set(&entry.key, entry.node.clone());
    }
    const OWN_KEYS: &[&str] = &["from", "type", "nullable"];
    let from = if node.is_table() {
        // Before `from` is missed, so that a misspelt `from` is offered its name.
        node.read_besides::<ColumnOptions>(OWN_KEYS)?;
        node.need("from", "the source field, such as from = \"order.id\"")?
    } else {
        node
    };
    Ok(Reading {
        field: from.read()?,
        column_type: node.optional("type")?,
        nullable: node.optional("nullable")?.unwrap_or(true),
        options: merged.read_besides(OWN_KEYS)?,
        place: node.place.clone(),
    })
}

/// Constants may repeat, and a field may fill a column and choose a partition too.
fn refuse_repeated_fields(mapping: &Mapping, destination: &Destination) -> Result<(), Error> {
    let is_level = |name: &str| {
        let mut levels = destination.row_levels.iter();
        levels.any(|level| level.eq_ignore_ascii_case(name))
    };
    let by_hand = mapping
        .by_hand
        .iter()
        .filter(|column| !is_level(&column.name));
    let by_hand = by_hand.map(|column| (format!("`{}`", column.name), &column.reading));
    let by_position = match &mapping.rest {
        Rest::ByPosition(readings) => readings.as_slice(),
        _ => &[],
    };
    let by_position = (1..)
        .map(|number| format!("number {number}"))
        .zip(by_position);
    let mut filled = HashMap::new();
    for (column, reading) in by_hand.chain(by_position) {
        let field = &reading.field;
        match filled.insert(field, column.clone()) {
            Some(other) if !matches!(field, Field::Constant(_)) => {
                let message = format!(
                    "`{field}` is mapped to two columns, {other} and {column}; \
                     a source field fills one column"
                );
                return Err(Error::invalid(message).at(reading.place.clone()));
            }
            _ => {}
        }
    }
    Ok(())
}
