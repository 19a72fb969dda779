//! An intent lists the commits that a run is about to make. Once it is saved they will be made,
//! by this run or by the next, and no others.

mod restage;

use std::collections::BTreeMap;

use kakehi_job::{Job, Partition, TableSchema};
use kakehi_table::{Commit, Mark, Outcome, Receipt, Table};
use serde::{Deserialize, Serialize};

use crate::book::Book;
use crate::dirty::Rewrite;
use crate::failpoint::Failpoint;
use crate::order::{Receipts, Tickets};
use crate::planning::new_run;
use crate::rules::Change;
use crate::tables::{Side, Tables};
use crate::{Engine, Error, Order, Refusal, Result, Summary};

const MOST_RESTAGINGS: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Intent {
    /// The run, then each one under which an expired commit was staged again.
    pub runs: Vec<String>,
    origin: Origin,
    /// The id of the table, if it existed.
    table: Option<String>,
    pre_sql: Vec<String>,
    /// In order. The table's come first, since only those can meet a conflict.
    steps: Vec<Step>,
    pub change: Change,
    pub topped_up: Vec<Partition>,
    pub summary: Option<Summary>,
}

/// Where the staged rows came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Topic(Box<Order>),
    DirtyStore(Box<Rewrite>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Step {
    side: Side,
    commit: Commit,
    rows: u64,
}

impl Origin {
    fn parts(&self) -> (&Job, &TableSchema) {
        match self {
            Self::Topic(order) => (&order.job, &order.schema),
            Self::DirtyStore(rewrite) => (&rewrite.job, &rewrite.schema),
        }
    }
}

impl Intent {
    pub async fn prepare(
        tables: &Tables,
        origin: Origin,
        tickets: &Tickets,
        receipts: Receipts,
        mut change: Change,
    ) -> Result<Self> {
        let job = origin.parts().0;
        let steps = steps(tables, job, change.head.number, tickets, receipts).await?;
        if steps
            .iter()
            .any(|step| step.side == Side::Main && step.rows > 0)
        {
            change.head.marked = change.head.number;
        }
        let tickets_of = [&tickets.main, &tickets.dirty].into_iter().flatten();
        Ok(Self {
            runs: tickets_of
                .map(|ticket| ticket.run.clone())
                .take(1)
                .collect(),
            table: tables.main.id(),
            pre_sql: job.destination.pre_sql.clone(),
            steps,
            origin,
            change,
            topped_up: Vec::new(),
            summary: None,
        })
    }
}

async fn steps(
    tables: &Tables,
    job: &Job,
    number: u64,
    tickets: &Tickets,
    receipts: Receipts,
) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (side, ticket, receipts) in [
        (Side::Main, &tickets.main, receipts.main),
        (Side::Dirty, &tickets.dirty, receipts.dirty),
    ] {
        let Some(ticket) = ticket else { continue };
        let mark = Mark {
            job: job.name.clone(),
            number: if job.ledger && side == Side::Main {
                number
            } else {
                0
            },
            marker: None,
        };
        let rows = rows_by_shard(&receipts);
        for commit in tables.side(side).prepare(ticket, receipts, &mark).await? {
            let rows = commit.holds.iter().filter_map(|held| rows.get(held)).sum();
            steps.push(Step { side, commit, rows });
        }
    }
    Ok(steps)
}

fn rows_by_shard(receipts: &[Receipt]) -> BTreeMap<(u32, Partition), u64> {
    let mut rows = BTreeMap::new();
    for receipt in receipts {
        for (partition, count) in &receipt.rows {
            *rows.entry((receipt.shard, partition.clone())).or_default() += count;
        }
    }
    rows
}

/// How making an intent's commits ended, if not with an error of unknown outcome.
enum Ending {
    Landed,
    /// No commit landed, and none ever will.
    Void(Error),
}

impl Engine {
    /// Past this point the run no longer stops on request.
    pub(crate) async fn carry_out(
        &self,
        book: &mut Book,
        tables: &Tables,
        intent: Intent,
    ) -> Result<()> {
        self.or_abandon(book, tables, self.options.progress.check())
            .await?;
        book.saved.staging = None;
        book.saved.intent = Some(intent);
        book.save().await?;
        Failpoint::IntentSaved.pass();
        match self.finish(book, tables, true).await? {
            Ending::Landed => Ok(()),
            Ending::Void(cause) => Err(cause),
        }
    }

    /// Finishes the commits of a run that was interrupted.
    pub(crate) async fn recover(&self, book: &mut Book, job: &Job) -> Result<()> {
        let Some(intent) = &book.saved.intent else {
            return Ok(());
        };
        let tables = Tables::open(&*self.warehouse, job, intent.origin.parts().1).await?;
        if intent.table.is_some() && intent.table != tables.main.id() {
            // Kept, in case the data source points elsewhere only by mistake. A reset drops it.
            return Err(Refusal::OtherTable(job.destination.table.clone()).into());
        }
        let notice = match self.finish(book, &tables, false).await? {
            Ending::Landed => "An interrupted run's commit was finished first.".to_owned(),
            Ending::Void(cause) => format!("An interrupted run could not be finished: {cause}"),
        };
        book.notices.push(notice);
        Ok(())
    }

    async fn finish(&self, book: &mut Book, tables: &Tables, own: bool) -> Result<Ending> {
        let unfinished = |cause| Error::Unfinished {
            cause: Box::new(cause),
        };
        let Some(mut intent) = book.saved.intent.clone() else {
            return Ok(Ending::Landed);
        };
        let ending = self
            .land(book, tables, &mut intent, own)
            .await
            .map_err(unfinished)?;
        if let Ending::Void(_) = ending {
            book.saved.intent = None;
            book.save().await?;
            for run in &intent.runs {
                tables.discard(run).await?;
            }
            return Ok(ending);
        }
        book.fulfil(tables.main.id()).await.map_err(unfinished)?;
        Failpoint::LedgerSaved.pass();
        self.follow_up(book, tables, &intent).await?;
        Ok(ending)
    }

    async fn land(
        &self,
        book: &mut Book,
        tables: &Tables,
        intent: &mut Intent,
        own: bool,
    ) -> Result<Ending> {
        if !intent.pre_sql.is_empty() {
            for statement in std::mem::take(&mut intent.pre_sql) {
                if let Err(cause) = self.warehouse.execute(&statement).await {
                    return Ok(Ending::Void(cause.into()));
                }
            }
            // They must never run again once rows have landed.
            amend(book, intent).await?;
        }
        let (mut next, mut restagings) = (0, 0);
        while let Some(step) = intent.steps.get(next) {
            let side = step.side;
            if !own || next > 0 {
                book.check().await?;
            }
            let refusal = match tables.side(side).commit(&step.commit).await? {
                Outcome::Committed => {
                    match side {
                        Side::Main => Failpoint::TableCommitted.pass(),
                        Side::Dirty => Failpoint::DirtyCommitted.pass(),
                    }
                    (next, restagings) = (next + 1, 0);
                    continue;
                }
                Outcome::Conflict(what) if next == 0 => Some(Refusal::Conflict(what)),
                _ if restagings == MOST_RESTAGINGS => Some(Refusal::NeverLands(restagings + 1)),
                Outcome::Conflict(what) => {
                    let notice = format!(
                        "Part of the commit had landed, so it was finished although {what}."
                    );
                    book.notices.push(notice);
                    None
                }
                Outcome::Expired => None,
            };
            let restaged = match refusal {
                Some(refusal) => Err(refusal.into()),
                None => self.restage(book, tables, intent, next).await,
            };
            match restaged {
                Ok(()) => restagings += 1,
                Err(cause) if next == 0 => return Ok(Ending::Void(cause)),
                Err(cause) => return Err(cause),
            }
        }
        for marker in &intent.change.markers {
            mark(&*tables.main, &intent.origin.parts().0.name, marker).await?;
        }
        Ok(Ending::Landed)
    }

    /// What comes after the ledger: none of it can lose or repeat a record.
    async fn follow_up(&self, book: &mut Book, tables: &Tables, intent: &Intent) -> Result<()> {
        let job = intent.origin.parts().0;
        if let Some(group) = job.source.group.clone().filter(|_| !self.options.trial) {
            let frontier = intent.change.head.frontier();
            if let Err(error) = self
                .ask(move |log| log.commit_group(&group, &frontier))
                .await
            {
                book.notices.push(format!(
                    "The consumer group's offsets did not move: {error}"
                ));
            }
            Failpoint::GroupCommitted.pass();
        }
        let upkeep = async {
            futures::try_join!(tables.main.tidy(&intent.topped_up), tables.dirty.tidy(&[]))?;
            // The files of a commit that was staged again.
            for run in intent.runs.iter().filter(|_| intent.runs.len() > 1) {
                tables.discard(run).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = upkeep.await {
            book.notices
                .push(format!("The table was not tidied: {error}"));
        }
        for statement in &job.destination.post_sql {
            self.warehouse
                .execute(statement)
                .await
                .map_err(Error::PostSql)?;
        }
        Ok(())
    }
}

async fn amend(book: &mut Book, intent: &Intent) -> Result<()> {
    book.saved.intent = Some(intent.clone());
    book.save().await
}

/// Makes the empty partition that tells readers downstream that a load is complete.
async fn mark(table: &dyn Table, job: &str, marker: &Partition) -> Result<()> {
    let ticket = table.begin(&new_run(), &[]).await?;
    let mark = Mark {
        job: job.to_owned(),
        number: 0,
        marker: Some(marker.clone()),
    };
    for commit in table.prepare(&ticket, Vec::new(), &mark).await? {
        if table.commit(&commit).await? != Outcome::Committed {
            return Err(Refusal::NeverLands(1).into());
        }
    }
    Ok(())
}
