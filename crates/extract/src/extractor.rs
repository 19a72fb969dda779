//! Records in, batches out. A record lands whole or leaves no trace.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use kakehi_job::{ColumnType, Field, Job, Keep, Path, TableSchema};

use crate::cell::Cell;
use crate::error::{Failure, MAX_RECORD_BYTES};
use crate::filter::Test;
use crate::format::{Reader, Side};
use crate::input::{Explode, Input, Inputs, Row, Stage};
use crate::output::Output;
use crate::{Error, Findings, Reason, Record, Schemas};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// One, or with `explode` one or more.
    Rows(usize),
    /// Left out by `where`, or with no element to explode.
    Filtered,
    Dirty(Box<Reason>),
}

pub struct Extractor {
    key: Reader,
    value: Reader,
    explode: Option<Explode>,
    conditions: Vec<(Stage, Input, Test)>,
    outputs: Vec<Output>,
    schema: SchemaRef,
    rows: usize,
    /// Whether a reason may quote the value.
    quotes: bool,
    /// The outputs whose path no record has had yet.
    unmatched: Vec<usize>,
    /// Whether any key or value was parsed, without which no path can be called unmatched.
    has_parsed: bool,
    elements: Vec<Cell>,
    scratch: [Vec<u8>; 2],
}

impl Extractor {
    /// Batches have the table's data columns, then the partition levels that rows choose.
    pub fn new(job: &Job, schema: &TableSchema, schemas: Arc<dyn Schemas>) -> Result<Self, Error> {
        let decoding = &job.source.decoding;
        let bound = job.bind(schema)?;
        let mut inputs = Inputs::new(decoding);
        let outputs = bound.iter().enumerate().map(|(position, column)| {
            let is_level = position >= schema.columns.len();
            Output::new(column, is_level, job, schema.cells, &mut inputs)
        });
        let outputs: Vec<Output> = outputs.collect::<Result<_, _>>()?;
        let conditions = decoding.filter.iter().map(|(field, condition)| {
            let (input, stage) = inputs.add(field, &ColumnType::String, false);
            (stage, input, Test::new(condition))
        });
        let conditions = conditions.collect();
        let mapped = bound.iter().filter_map(|column| column.field.as_ref());
        let mut fields = mapped.chain(decoding.filter.keys());
        if inputs.explode.is_none() && fields.any(|field| *field == Field::Index) {
            let problem = "`__index__` is the position in an array; set `explode` in [source]";
            return Err(Error::Mapping(problem.into()));
        }
        let fields = bound.iter().map(|bound| bound.column.arrow(schema.cells));
        Ok(Self {
            key: Reader::new(Side::Key, inputs.key, decoding, &schemas)?,
            value: Reader::new(Side::Value, inputs.value, decoding, &schemas)?,
            explode: inputs.explode,
            conditions,
            unmatched: (0..outputs.len())
                .filter(|&output| outputs[output].path().is_some())
                .collect(),
            outputs,
            schema: Arc::new(Schema::new(fields.collect::<Fields>())),
            rows: 0,
            quotes: job.dirty.keep == Keep::Whole,
            has_parsed: false,
            elements: Vec::new(),
            scratch: Default::default(),
        })
    }

    #[inline(always)]
    pub fn push(&mut self, record: &Record) -> Result<Outcome, Error> {
        match self.append(record) {
            Ok(0) => Ok(Outcome::Filtered),
            Ok(rows) => {
                self.rows += rows;
                Ok(Outcome::Rows(rows))
            }
            Err(Failure::Dirty(reason)) => {
                self.take_back();
                Ok(Outcome::Dirty(reason))
            }
            Err(Failure::Fatal(error)) => {
                self.take_back();
                Err(*error)
            }
        }
    }

    fn take_back(&mut self) {
        for output in &mut self.outputs {
            output.column.truncate(self.rows);
        }
    }

    /// The rows since the last [`Self::take`].
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The size of those rows. It asks every column, so do not call it for every record. Take
    /// the batch before it reaches a gigabyte.
    pub fn bytes(&self) -> usize {
        self.outputs.iter().map(|output| output.column.size()).sum()
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub fn take(&mut self) -> Result<RecordBatch, Error> {
        let columns = self.outputs.iter_mut().map(|output| output.column.take());
        let columns = columns.collect::<Result<_, _>>()?;
        self.rows = 0;
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }

    pub fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        if !self.has_parsed {
            return findings;
        }
        for (position, output) in self.outputs.iter().enumerate() {
            if let Some(path) = output.path() {
                let matched = self.unmatched.binary_search(&position).is_err();
                findings.note_path(path.to_string(), matched);
            }
        }
        let tree = &self.value.document.tree;
        for node in tree.unmapped() {
            findings.note_unmapped(Path::from(tree.steps_to(node)).to_string());
        }
        findings
    }

    /// How many rows were appended. After an error the columns hold part of the record.
    fn append(&mut self, record: &Record) -> Result<usize, Failure> {
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        if length(record.key) + length(record.value) > MAX_RECORD_BYTES {
            return Err(Failure::too_large("the record is"));
        }
        // Each condition is tried as early as it can be, so that a record which a header leaves
        // out need not even be in the job's format.
        if !self.keeps(Stage::Record, record, 0)? {
            return Ok(0);
        }
        self.has_parsed |= self.key.read(record.key)?;
        if !self.keeps(Stage::Key, record, 0)? {
            return Ok(0);
        }
        self.has_parsed |= self.value.read(record.value)?;
        if !self.keeps(Stage::Value, record, 0)? {
            self.note_matches();
            return Ok(0);
        }
        match self.explode {
            Some(explode) => self.append_elements(record, explode),
            None => self.append_row(record, 0).map(|()| 1),
        }
    }

    fn append_elements(&mut self, record: &Record, explode: Explode) -> Result<usize, Failure> {
        let document = &self.value.document;
        let array = document.value(explode.array);
        self.elements.clear();
        match array.elements() {
            Some(elements) => self.elements.extend(elements),
            None if array.cell.is_null() => {}
            None => return Err(Failure::dirty("what `explode` names is not an array")),
        }
        self.note_matches();
        // Every row may repeat the whole record, so the rows of a large one are watched.
        let is_large = self.elements.len() * self.value.document.bytes.len() > 1 << 20;
        let most_bytes = is_large.then(|| self.bytes() + MAX_RECORD_BYTES);
        let mut rows = 0;
        for index in 0..self.elements.len() {
            let element = self.elements[index];
            self.value.document.place(explode.element, element);
            if !self.keeps(Stage::Element, record, index)? {
                self.note_matches();
                continue;
            }
            self.append_row(record, index)?;
            rows += 1;
            if most_bytes.is_some_and(|most| self.bytes() > most) {
                return Err(Failure::too_large("the rows of the record are"));
            }
        }
        Ok(rows)
    }

    #[inline(never)]
    fn append_row(&mut self, record: &Record, index: usize) -> Result<(), Failure> {
        if !self.unmatched.is_empty() {
            self.note_matches();
        }
        let row = Row {
            record,
            key: &self.key.document,
            value: &self.value.document,
            index,
        };
        let (cells, bytes) = (row.value.cells.as_slice(), row.value.bytes.as_slice());
        for output in &mut self.outputs {
            if !output.append_usual(cells, bytes)
                && let Err(misfit) = output.append(&row, &mut self.scratch[0])
            {
                return Err(output.blame(*misfit, self.quotes));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn keeps(&mut self, now: Stage, record: &Record, index: usize) -> Result<bool, Failure> {
        let [for_input, for_text] = &mut self.scratch;
        for (_, input, test) in self.conditions.iter().filter(|(stage, ..)| *stage == now) {
            let row = Row {
                record,
                key: &self.key.document,
                value: &self.value.document,
                index,
            };
            let value = input
                .read(&row, for_input)
                .map_err(|problem| Failure::dirty(format_args!("a field of `where` {problem}")))?;
            if !test.holds(value, for_text) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note_matches(&mut self) {
        let (key, value) = (&self.key.document, &self.value.document);
        self.unmatched
            .retain(|&output| match self.outputs[output].input {
                Input::Path(node) => matches!(value.cells[node], Cell::Missing),
                Input::Named(exact, other) => {
                    matches!(value.value_of_either(exact, other).cell, Cell::Missing)
                }
                Input::KeyPath(node) => matches!(key.cells[node], Cell::Missing),
                _ => false,
            });
    }
}
