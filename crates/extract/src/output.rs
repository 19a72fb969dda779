//! One column of the table with the field that fills it.

use kakehi_job::{BoundColumn, Cells, ColumnType, Field, Job, MappedColumn, Rest, TimeFormat};

use crate::cell::{Cell, Value};
use crate::convert::{Column, Misfit, Rules};
use crate::error::Failure;
use crate::input::{Input, Inputs, Row};
use crate::tree::NodeId;
use crate::{Error, Reason};

/// MaxCompute's limit for one level of a partition's name.
const MAXCOMPUTE_LEVEL_BYTES: usize = 128;

pub(crate) struct Output {
    pub(crate) input: Input,
    pub(crate) column: Column,
    /// Where [`Self::append_usual`] looks: out of range if every value must go the long way.
    usual_node: NodeId,
    level: Option<Level>,
    name: String,
    field: Option<Field>,
}

/// A string that names a partition. Checked here, so that a bad one is a dirty record and does
/// not fail the run.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Delta,
    MaxCompute,
}

impl Output {
    pub(crate) fn new(
        bound: &BoundColumn,
        is_level: bool,
        job: &Job,
        cells: Cells,
        inputs: &mut Inputs,
    ) -> Result<Self, Error> {
        let (name, column_type) = (&bound.column.name, &bound.column.column_type);
        let mut options = bound.options.clone();
        let is_string = matches!(
            column_type,
            ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_)
        );
        // A format from [column_defaults] is meant for the time columns only.
        if options.format == job.columns.defaults.format && !holds_time(column_type) {
            options.format = None;
        }
        let writes_time = is_string && matches!(options.format, Some(TimeFormat::Pattern(_)));
        if options.format.is_some() && !holds_time(column_type) && !writes_time {
            return Err(Error::Mapping(format!(
                "the column `{name}` is {column_type}, so its `format` would do nothing; give it \
                 a type such as timestamp, or leave `format` out"
            )));
        }
        let rules = Rules {
            options: &options,
            cells,
            zone: &job.timezone,
        };
        let nullable = bound.column.nullable && !(is_level && cells.maxcompute_ranges);
        let as_time = writes_time || holds_time(column_type);
        let input = match &bound.field {
            Some(field) if is_by_name(name, job) => {
                let (exact, _) = inputs.add(field, column_type, as_time);
                inputs.by_name(exact)
            }
            Some(field) => inputs.add(field, column_type, as_time).0,
            None => Input::Null,
        };
        let mut output = Self {
            usual_node: match input {
                Input::Path(node) | Input::Named(node, _) if !is_level => node,
                _ => NodeId::MAX,
            },
            input,
            column: Column::new(column_type, nullable, &rules),
            level: (is_level && is_string).then_some(match cells.maxcompute_ranges {
                true => Level::MaxCompute,
                false => Level::Delta,
            }),
            name: name.clone(),
            field: bound.field.clone(),
        };
        if let Some(Field::Constant(text)) = &bound.field {
            let constant = Value::whole(Cell::Text, text.as_bytes());
            output.column.append(constant).map_err(|misfit| {
                let problem = misfit.problem;
                Error::Mapping(format!(
                    "the column `{name}`: the constant '{text}' {problem}"
                ))
            })?;
            output.column.truncate(0);
        }
        Ok(output)
    }

    /// The field, if it is a path into the key or the value.
    pub(crate) fn path(&self) -> Option<&Field> {
        let is_path = |field: &&Field| matches!(field, Field::Path(_) | Field::KeyPath(_));
        self.field.as_ref().filter(is_path)
    }

    /// The short way, for a usual value at a path into the record's value. False changes nothing.
    #[inline(always)]
    pub(crate) fn append_usual(&mut self, cells: &[Cell], bytes: &[u8]) -> bool {
        cells
            .get(self.usual_node)
            .is_some_and(|cell| self.column.append_usual(cell, bytes))
    }

    #[inline(never)]
    pub(crate) fn append(&mut self, row: &Row, scratch: &mut Vec<u8>) -> Result<(), Box<Misfit>> {
        let value = self.input.read(row, scratch).map_err(unquoted)?;
        self.column.append(value)?;
        match self.level {
            None => Ok(()),
            Some(level) => self
                .column
                .last_row()
                .map_or(Ok(()), |name| level.check(name)),
        }
    }

    #[cold]
    pub(crate) fn blame(&self, misfit: Misfit, quotes: bool) -> Failure {
        let field = self.field.as_ref().map(ToString::to_string);
        let (field, problem) = (field.unwrap_or_default(), misfit.problem);
        Failure::Dirty(Box::new(Reason {
            column: Some(self.name.clone()),
            message: match misfit.quote.filter(|_| quotes) {
                Some(quote) => format!("{quote} in `{field}` {problem}"),
                None => format!("`{field}` {problem}"),
            },
        }))
    }
}

impl Level {
    fn check(self, name: &[u8]) -> Result<(), Box<Misfit>> {
        let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b" :_$#.!@-".contains(byte);
        if name.is_empty() {
            let problem =
                "is empty, which cannot name a partition; empty_as_null = true makes it NULL";
            return Err(unquoted(problem.into()));
        }
        if self == Self::MaxCompute
            && (name.len() > MAXCOMPUTE_LEVEL_BYTES
                || !name.iter().all(is_allowed)
                || name.trim_ascii() != name)
        {
            return Err(unquoted(format!(
                "cannot name a MaxCompute partition, which takes up to {MAXCOMPUTE_LEVEL_BYTES} \
                 ASCII letters, digits, inner spaces and :_$#.!@-"
            )));
        }
        Ok(())
    }
}

#[cold]
fn unquoted(problem: String) -> Box<Misfit> {
    Box::new(Misfit {
        quote: None,
        problem,
    })
}

fn is_by_name(column: &str, job: &Job) -> bool {
    let is_this = |mapped: &MappedColumn| mapped.name.to_lowercase() == column.to_lowercase();
    matches!(job.columns.rest, Rest::ByName) && !job.columns.by_hand.iter().any(is_this)
}

fn holds_time(column_type: &ColumnType) -> bool {
    match column_type {
        ColumnType::Date
        | ColumnType::DateTime
        | ColumnType::Timestamp
        | ColumnType::TimestampNtz => true,
        ColumnType::Array(element) => holds_time(element),
        ColumnType::Map(key, value) => holds_time(key) || holds_time(value),
        ColumnType::Struct(members) => members.iter().any(|(_, member)| holds_time(member)),
        _ => false,
    }
}
