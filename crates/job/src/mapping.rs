//! Which source field fills which column, and whether a job fits its table.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::error::{Place, offer};
use crate::{
    ColumnOptions, ColumnType, Error, ErrorKind, Field, Job, Mode, TableColumn, TableSchema,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mapping {
    /// `[columns]`, in the order written.
    pub by_hand: Vec<MappedColumn>,
    /// What fills the table's other columns.
    pub rest: Rest,
    /// `[column_defaults]`: the options of columns that are mapped by name.
    pub defaults: ColumnOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    #[default]
    Null,
    /// Each column reads the top-level key of its own name.
    ByName,
    /// The first field fills the first column, and so on.
    ByPosition(Vec<Reading>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MappedColumn {
    pub name: String,
    pub reading: Reading,
}

/// A source field, and what the job says about the column that it fills.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub field: Field,
    pub column_type: Option<ColumnType>,
    /// Counts only when the table is created.
    pub nullable: bool,
    pub options: ColumnOptions,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// A column of the table with what fills it. With no field it is NULL.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundColumn {
    pub column: TableColumn,
    pub field: Option<Field>,
    pub options: ColumnOptions,
}

/// Both destinations ignore letter case in names.
fn folded(name: &str) -> String {
    name.to_lowercase()
}

fn mismatch(message: String) -> Error {
    Error::new(ErrorKind::Mismatch, message)
}

impl Reading {
    fn column(&self, name: &str) -> TableColumn {
        TableColumn {
            name: name.to_owned(),
            column_type: self.column_type.clone().unwrap_or(ColumnType::String),
            nullable: self.nullable,
        }
    }

    fn bind(&self, column: &TableColumn, schema: &TableSchema) -> Result<BoundColumn, Error> {
        let actual = &column.column_type;
        // Types that are stored alike (string and varchar) do not conflict: the table's holds.
        let conflicts = |declared: &&ColumnType| {
            declared.arrow(schema.cells) != actual.arrow(schema.cells)
                && folded(&declared.to_string()) != folded(&actual.to_string())
        };
        if let Some(declared) = self.column_type.as_ref().filter(conflicts) {
            let message = format!(
                "the column `{}` is {actual} in the table but {declared} in the job; \
                 leave `type` out to use the table's",
                column.name
            );
            return Err(mismatch(message).at(self.place.clone()));
        }
        Ok(BoundColumn {
            column: column.clone(),
            field: Some(self.field.clone()),
            options: self.options.clone(),
        })
    }
}

impl Job {
    /// The table to create when it is missing.
    pub fn new_table(&self) -> Result<TableSchema, Error> {
        let destination = &self.destination;
        if !matches!(self.columns.rest, Rest::Null) {
            return Err(mismatch(format!(
                "the table `{}` does not exist, and mapping by name or by position needs its \
                 columns; create the table, or list them under [columns]",
                destination.table
            )));
        }
        let mut schema = TableSchema::default();
        schema.columns = self.missing_columns(&schema);
        let fixed = destination.partition.names();
        schema.partition_columns = fixed
            .map(|name| TableColumn::new(name, ColumnType::String))
            .collect();
        for level in &destination.row_levels {
            let mapped = self
                .columns
                .by_hand
                .iter()
                .find(|mapped| folded(&mapped.name) == folded(level));
            schema.partition_columns.push(match mapped {
                Some(mapped) => mapped.reading.column(level),
                None => TableColumn::new(level, ColumnType::String),
            });
        }
        Ok(schema)
    }

    /// The data columns that the job maps and the table lacks.
    pub fn missing_columns(&self, schema: &TableSchema) -> Vec<TableColumn> {
        let in_table = schema
            .columns
            .iter()
            .chain(&schema.partition_columns)
            .map(|column| &column.name);
        let known: HashSet<String> = in_table
            .chain(&self.destination.row_levels)
            .map(|name| folded(name))
            .collect();
        let missing = self
            .columns
            .by_hand
            .iter()
            .filter(|mapped| !known.contains(&folded(&mapped.name)));
        missing
            .map(|mapped| mapped.reading.column(&mapped.name))
            .collect()
    }

    /// This job with its partition levels in the table's order and spelling. Levels that the job
    /// maps as columns and leaves out of `partition` are chosen by the row, as in DataWorks.
    pub fn adapted_to(&self, schema: &TableSchema) -> Result<Self, Error> {
        let mut job = self.clone();
        let wanted = &self.destination;
        let table = &wanted.table;
        let levels: Vec<&str> = schema
            .partition_columns
            .iter()
            .map(|level| level.name.as_str())
            .collect();
        let layout = match levels.as_slice() {
            [] => format!("the table `{table}` has no partitions"),
            _ => format!(
                "the table `{table}` is partitioned by {}",
                levels.join(", ")
            ),
        };
        let mut named = wanted
            .partition
            .names()
            .chain(wanted.row_levels.iter().map(String::as_str));
        if let Some(name) =
            named.find(|name| !levels.iter().any(|level| folded(level) == folded(name)))
        {
            return Err(mismatch(format!(
                "`partition` names the level `{name}`, but {layout}"
            )));
        }

        let fitted = &mut job.destination;
        fitted.partition.0.clear();
        fitted.row_levels.clear();
        for level in levels {
            let is_level = |name: &String| folded(name) == folded(level);
            let by_row = wanted.row_levels.iter().any(is_level)
                || self
                    .columns
                    .by_hand
                    .iter()
                    .any(|mapped| is_level(&mapped.name));
            match wanted.partition.0.iter().find(|(name, _)| is_level(name)) {
                Some((_, value)) if fitted.row_levels.is_empty() => {
                    fitted.partition.0.push((level.to_owned(), value.clone()));
                }
                Some(_) => {
                    return Err(mismatch(format!(
                        "{layout}, so `{level}` cannot be fixed below a level that rows choose"
                    )));
                }
                None if by_row => fitted.row_levels.push(level.to_owned()),
                None => {
                    return Err(mismatch(format!(
                        "`partition` skips the level `{level}`: {layout}, and every level needs \
                         a value, such as `{level}=${{partition}}`"
                    )));
                }
            }
        }
        if !fitted.row_levels.is_empty() && fitted.mode != Mode::Append {
            return Err(mismatch(format!(
                "rows choose the partition level `{}` of `{table}`, which works only with \
                 mode = \"append\" (in a JSON job, \"truncate\": false)",
                fitted.row_levels[0]
            )));
        }
        Ok(job)
    }

    /// One for each data column of the table, then one for each level that rows choose.
    pub fn bind(&self, schema: &TableSchema) -> Result<Vec<BoundColumn>, Error> {
        let fixed_levels = self.adapted_to(schema)?.destination.partition.0.len();
        self.refuse_missing_columns(schema)?;
        let positional = self.positional(schema)?;
        let by_hand: HashMap<String, &Reading> = self
            .columns
            .by_hand
            .iter()
            .map(|mapped| (folded(&mapped.name), &mapped.reading))
            .collect();

        let row_levels = schema.partition_columns.iter().skip(fixed_levels);
        let mut bound = Vec::new();
        for (index, column) in schema.columns.iter().chain(row_levels).enumerate() {
            let at_position = positional.get(index);
            let reading = by_hand.get(&folded(&column.name)).copied();
            if let (Some(reading), Some(other)) = (reading, at_position) {
                let message = format!(
                    "the column `{}` is mapped twice: here, and by position to `{}`",
                    column.name, other.field
                );
                return Err(mismatch(message).at(reading.place.clone()));
            }
            bound.push(match reading.or(at_position) {
                Some(reading) => reading.bind(column, schema)?,
                None => self.bind_unlisted(column)?,
            });
        }
        Ok(bound)
    }

    fn bind_unlisted(&self, column: &TableColumn) -> Result<BoundColumn, Error> {
        let field = matches!(self.columns.rest, Rest::ByName).then(|| Field::named(&column.name));
        if field.is_none() && !column.nullable {
            return Err(mismatch(format!(
                "the column `{}` of `{}` is NOT NULL, and the job maps nothing to it",
                column.name, self.destination.table
            )));
        }
        Ok(BoundColumn {
            column: column.clone(),
            field,
            options: self.columns.defaults.clone(),
        })
    }

    fn positional(&self, schema: &TableSchema) -> Result<&[Reading], Error> {
        let Rest::ByPosition(readings) = &self.columns.rest else {
            return Ok(&[]);
        };
        let Some(extra) = readings.get(schema.columns.len()) else {
            return Ok(readings);
        };
        let message = format!(
            "{} fields are mapped by position, but the table `{}` has {} columns",
            readings.len(),
            self.destination.table,
            schema.columns.len()
        );
        Err(mismatch(message).at(extra.place.clone()))
    }

    fn refuse_missing_columns(&self, schema: &TableSchema) -> Result<(), Error> {
        let Some(missing) = self.missing_columns(schema).into_iter().next() else {
            return Ok(());
        };
        let message = format!(
            "the table `{}` has no column `{}` ({}); to add it, set add_columns = true under \
             [destination]",
            self.destination.table,
            missing.name,
            offer(
                &missing.name,
                schema.columns.iter().map(|column| column.name.as_str())
            )
        );
        let mapped = self
            .columns
            .by_hand
            .iter()
            .find(|mapped| mapped.name == missing.name);
        Err(mismatch(message).at(mapped.and_then(|mapped| mapped.reading.place.clone())))
    }
}
