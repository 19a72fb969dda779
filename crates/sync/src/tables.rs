//! A job's two tables: its own, and the dirty store beside it.

use std::sync::Arc;

use kakehi_job::{Job, TableSchema};
use kakehi_table::{Table, Warehouse};
use serde::{Deserialize, Serialize};

use crate::dirty::store;
use crate::rules::Head;
use crate::{Refusal, Result};

#[derive(Clone)]
pub(crate) struct Tables {
    pub main: Arc<dyn Table>,
    pub dirty: Arc<dyn Table>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Main,
    Dirty,
}

pub(crate) fn dirty_name(table: &str) -> String {
    format!("{table}__dirty")
}

/// The schema that the job needs, and the job fitted to it. Nothing is changed.
pub fn shape(job: &Job, table: Option<&dyn Table>) -> Result<(Job, TableSchema)> {
    let schema = match table {
        Some(table) => Tables::widened(job, table.schema()),
        None => job.new_table()?,
    };
    job.bind(&schema)?;
    Ok((job.adapted_to(&schema)?, schema))
}

impl Tables {
    pub fn side(&self, side: Side) -> &dyn Table {
        match side {
            Side::Main => &*self.main,
            Side::Dirty => &*self.dirty,
        }
    }

    pub fn widened(job: &Job, mut schema: TableSchema) -> TableSchema {
        if job.destination.add_columns {
            let missing = job.missing_columns(&schema);
            schema.columns.extend(missing);
        }
        schema
    }

    /// Opens the tables for a run, adding the columns that the job asks to add.
    pub async fn prepare(warehouse: &dyn Warehouse, job: &Job) -> Result<(Job, Self)> {
        let name = &job.destination.table;
        let (main, dirty) = futures::join!(warehouse.open(name), open_dirty(warehouse, job));
        let main = main?;
        let (job, schema) = shape(job, main.as_deref())?;
        let dirty = dirty?;
        let main = match main {
            Some(main) => main,
            None => warehouse.draft(name, &schema).await?,
        };
        let added = schema
            .columns
            .get(main.schema().columns.len()..)
            .unwrap_or_default();
        if !added.is_empty() {
            main.add_columns(added).await?;
        }
        Ok((job, Self { main, dirty }))
    }

    /// Opens the tables of a run that is under way. `schema` is for one that does not exist yet.
    pub async fn open(warehouse: &dyn Warehouse, job: &Job, schema: &TableSchema) -> Result<Self> {
        let main = open_or_draft(warehouse, &job.destination.table, schema);
        let (main, dirty) = futures::try_join!(main, open_dirty(warehouse, job))?;
        Ok(Self { main, dirty })
    }

    /// `None` when the table is missing and the job cannot make it, so that no run staged there.
    pub async fn for_discarding(warehouse: &dyn Warehouse, job: &Job) -> Result<Option<Self>> {
        let schema = match warehouse.open(&job.destination.table).await? {
            Some(table) => Some(table.schema()),
            None => job.new_table().ok(),
        };
        match schema {
            Some(schema) => Ok(Some(Self::open(warehouse, job, &schema).await?)),
            None => Ok(None),
        }
    }

    /// Fails unless this is the table that the ledger describes, and the ledger is up to date.
    pub async fn expect_ledger(&self, job: &Job, head: &Head, state: &str) -> Result<()> {
        let table = job.destination.table.clone();
        if !job.ledger {
            return Ok(());
        }
        if head.table.is_some() && head.table != self.main.id() {
            return Err(Refusal::OtherTable(table).into());
        }
        let in_table = self.main.commit_number(&job.name).await?;
        if in_table < head.marked {
            let refusal = Refusal::TableBehind {
                table,
                in_table,
                in_ledger: head.marked,
            };
            return Err(refusal.into());
        }
        if in_table > head.number {
            let refusal = Refusal::LostState {
                table,
                state: state.to_owned(),
                in_table,
                in_ledger: head.number,
            };
            return Err(refusal.into());
        }
        Ok(())
    }

    pub async fn discard(&self, run: &str) -> Result<()> {
        futures::try_join!(self.main.discard(run), self.dirty.discard(run))?;
        Ok(())
    }
}

pub(crate) async fn open_dirty(warehouse: &dyn Warehouse, job: &Job) -> Result<Arc<dyn Table>> {
    let name = dirty_name(&job.destination.table);
    let table = open_or_draft(warehouse, &name, &store::schema()).await?;
    if !store::is_its_schema(&table.schema()) {
        return Err(Refusal::NotADirtyStore(name).into());
    }
    Ok(table)
}

async fn open_or_draft(
    warehouse: &dyn Warehouse,
    name: &str,
    schema: &TableSchema,
) -> Result<Arc<dyn Table>> {
    Ok(match warehouse.open(name).await? {
        Some(table) => table,
        None => warehouse.draft(name, schema).await?,
    })
}
