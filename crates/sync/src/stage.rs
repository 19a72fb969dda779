//! Collects a shard's rows and dirty records in batches, and hands them to the tables' writers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use kakehi_extract::{Extractor, Findings, Outcome, Record, Schemas};
use kakehi_job::{Job, Keep, Partition, TableSchema};
use kakehi_table::{Receipt, Shard, Table, Ticket, Writer, by_row};
use tokio::runtime::Handle;

use crate::constants::with_constants;
use crate::dirty::store::{Entry, Rows};
use crate::log::size_of_record;
use crate::order::{Receipts, Tickets};
use crate::pace::Budget;
use crate::tables::Tables;
use crate::{Constants, Engine, Load, Result};

/// A batch stays within the processor's cache between being built and being encoded.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 2 << 20;

/// Measuring a batch asks every column, so it is done once for this much input.
const MEASURE_EVERY: usize = 128 << 10;

/// A table partition, by its number within one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(usize);

/// Where the rows of one load go.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Door {
    lane: usize,
    place: Place,
}

pub(crate) struct Stage<'a> {
    job: &'a Job,
    schema: &'a TableSchema,
    schemas: Arc<dyn Schemas>,
    /// One for each set of constants; most jobs have one.
    lanes: Vec<Lane>,
    rows: usize,
    unmeasured: usize,
    dirty_rows: Rows,
    dirty_runs: Runs,
    places: Vec<Partition>,
    numbers: HashMap<Partition, Place>,
    main: Outlet,
    dirty: Outlet,
}

struct Lane {
    constants: Constants,
    extractor: Extractor,
    runs: Runs,
}

/// Which partition each row of a batch is for.
#[derive(Default)]
struct Runs(Vec<(Place, usize)>);

/// One table's writer.
struct Outlet {
    table: Arc<dyn Table>,
    ticket: Option<Ticket>,
    shard: Shard,
    memory: usize,
    runtime: Handle,
    /// Given when rows choose the last levels of their partition.
    by_row: Option<TableSchema>,
    only: Option<HashSet<Partition>>,
    /// Opened by the first row: most shards have no dirty record.
    writer: Option<Box<dyn Writer>>,
}

impl<'a> Stage<'a> {
    pub fn new(
        engine: &Engine,
        job: &'a Job,
        schema: &'a TableSchema,
        tables: &Tables,
        tickets: &Tickets,
        shard: Shard,
        budget: Budget,
    ) -> Self {
        let of_shard = |held: &Vec<(u32, Partition)>| {
            let ours = held.iter().filter(|(index, _)| *index == shard.index);
            ours.map(|(_, partition)| partition.clone()).collect()
        };
        let outlet = |table: &Arc<dyn Table>, ticket: &Option<Ticket>, memory| Outlet {
            table: Arc::clone(table),
            ticket: ticket.clone(),
            shard,
            memory,
            runtime: Handle::current(),
            by_row: None,
            only: tickets.only.as_ref().map(of_shard),
            writer: None,
        };
        Self {
            job,
            schema,
            schemas: Arc::clone(&engine.schemas),
            lanes: Vec::new(),
            rows: 0,
            unmeasured: 0,
            dirty_rows: Rows::new(&job.name, &tables.dirty.schema()),
            dirty_runs: Runs::default(),
            places: Vec::new(),
            numbers: HashMap::new(),
            main: Outlet {
                by_row: (!job.destination.row_levels.is_empty()).then(|| schema.clone()),
                ..outlet(&tables.main, &tickets.main, budget.writer())
            },
            dirty: outlet(&tables.dirty, &tickets.dirty, budget.dirty_writer()),
        }
    }

    pub fn door(&mut self, load: &Load) -> Result<Door> {
        let found = self
            .lanes
            .iter()
            .position(|lane| lane.constants == load.constants);
        let lane = found.unwrap_or(self.lanes.len());
        if found.is_none() {
            let job = with_constants(self.job, &load.constants);
            self.lanes.push(Lane {
                constants: load.constants.clone(),
                extractor: Extractor::new(&job, self.schema, Arc::clone(&self.schemas))?,
                runs: Runs::default(),
            });
        }
        let place = self.place(&load.partition);
        Ok(Door { lane, place })
    }

    pub fn place(&mut self, partition: &Partition) -> Place {
        if let Some(&place) = self.numbers.get(partition) {
            return place;
        }
        let place = Place(self.places.len());
        self.places.push(partition.clone());
        self.numbers.insert(partition.clone(), place);
        place
    }

    /// Parses the record. If it is dirty, the caller passes it to [`Stage::reject`].
    #[inline(always)]
    pub fn load(&mut self, door: Door, record: &Record<'_>) -> Result<Outcome> {
        let lane = &mut self.lanes[door.lane];
        let outcome = lane.extractor.push(record)?;
        if let Outcome::Rows(rows) = outcome {
            lane.runs.tag(door.place, rows);
            self.rows += rows;
            self.unmeasured += size_of_record(record) * rows;
            if self.rows >= BATCH_ROWS
                || (self.unmeasured >= MEASURE_EVERY && self.measure() >= BATCH_BYTES)
            {
                self.write_rows()?;
            }
        }
        Ok(outcome)
    }

    pub fn reject(&mut self, slot: Place, mut entry: Entry<'_>) -> Result<()> {
        entry.whole &= self.job.dirty.keep == Keep::Whole;
        self.keep_as_it_is(slot, &entry)
    }

    pub fn keep_as_it_is(&mut self, slot: Place, entry: &Entry<'_>) -> Result<()> {
        self.dirty_rows.push(entry);
        self.dirty_runs.tag(slot, 1);
        if self.dirty_rows.len() >= BATCH_ROWS || self.dirty_rows.bytes() >= BATCH_BYTES {
            self.write_dirty()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(Receipts, Findings)> {
        self.write_rows()?;
        self.write_dirty()?;
        let mut findings = Findings::default();
        self.lanes
            .iter()
            .for_each(|lane| findings.merge(lane.extractor.findings()));
        let receipts = Receipts {
            main: self.main.finish()?,
            dirty: self.dirty.finish()?,
        };
        Ok((receipts, findings))
    }

    fn measure(&mut self) -> usize {
        self.unmeasured = 0;
        self.lanes.iter().map(|lane| lane.extractor.bytes()).sum()
    }

    fn write_rows(&mut self) -> Result<()> {
        self.rows = 0;
        for lane in self
            .lanes
            .iter_mut()
            .filter(|lane| lane.extractor.rows() > 0)
        {
            self.main
                .write(lane.extractor.take()?, &mut lane.runs, &self.places)?;
        }
        Ok(())
    }

    fn write_dirty(&mut self) -> Result<()> {
        self.dirty
            .write(self.dirty_rows.take()?, &mut self.dirty_runs, &self.places)
    }
}

impl Runs {
    #[inline]
    fn tag(&mut self, place: Place, rows: usize) {
        match self.0.last_mut() {
            Some((last, count)) if *last == place => *count += rows,
            _ if rows > 0 => self.0.push((place, rows)),
            _ => {}
        }
    }
}

impl Outlet {
    fn write(&mut self, batch: RecordBatch, runs: &mut Runs, places: &[Partition]) -> Result<()> {
        let runs = std::mem::take(&mut runs.0);
        if let [(place, _)] = runs[..] {
            return self.write_to(&places[place.0], batch);
        }
        let mut rows_of: BTreeMap<Place, Vec<u32>> = BTreeMap::new();
        let mut next = 0;
        for (place, count) in runs {
            let end = next + count as u32;
            rows_of.entry(place).or_default().extend(next..end);
            next = end;
        }
        for (place, rows) in rows_of {
            let part = take_record_batch(&batch, &UInt32Array::from(rows))?;
            self.write_to(&places[place.0], part)?;
        }
        Ok(())
    }

    fn write_to(&mut self, fixed: &Partition, batch: RecordBatch) -> Result<()> {
        let Some(ticket) = &self.ticket else {
            return Ok(());
        };
        let parts = match &self.by_row {
            Some(schema) => by_row(batch, schema, fixed)?,
            None => vec![(fixed.clone(), batch)],
        };
        for (partition, batch) in parts {
            if self
                .only
                .as_ref()
                .is_some_and(|only| !only.contains(&partition))
            {
                continue;
            }
            let writer = match &mut self.writer {
                Some(writer) => writer,
                closed => closed.insert(self.table.writer(
                    ticket,
                    self.shard,
                    self.memory,
                    self.runtime.clone(),
                )?),
            };
            writer.write(&partition, batch)?;
        }
        Ok(())
    }

    fn finish(self) -> Result<Vec<Receipt>> {
        Ok(Vec::from_iter(self.writer.map(Writer::finish).transpose()?))
    }
}
