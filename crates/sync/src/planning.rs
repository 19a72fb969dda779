//! The first step: gathers what the rules go by, and turns their plan into an order.

use std::collections::{BTreeMap, HashSet};

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use kakehi_extract::Extractor;
use kakehi_job::{Job, Mode, Partition, Window};
use kakehi_table::{Action, Table};
use uuid::Uuid;

use crate::book::Book;
use crate::dirty::store::slot;
use crate::failpoint::Failpoint;
use crate::order::Tickets;
use crate::pace::shards_for;
use crate::rules::{self, Asked, Head, Plan, Situation, Source, Takes};
use crate::survey::survey;
use crate::tables::Tables;
use crate::{Engine, Order, Refusal, Result};

/// Counting a partition's rows is a request to MaxCompute.
const COUNTS_AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Shards {
    ForThisMachine,
    Exactly(usize),
}

impl Engine {
    /// `asked` is empty for a job whose bounds are not both times. Also returns the asked windows
    /// that the plan leaves out, and why.
    pub(crate) async fn draw_up(
        &self,
        book: &Book,
        tables: &Tables,
        job: &Job,
        asked: &[Asked],
    ) -> Result<(Source, Plan, Vec<(usize, Refusal)>)> {
        let mode = job.destination.mode;
        let source = self
            .expect_source(job, book.saved.head.source.as_ref())
            .await?;
        tables
            .expect_ledger(job, &book.saved.head, book.location())
            .await?;
        if book.saved.head.by_time == Some(asked.is_empty()) {
            return Err(Refusal::OtherBounds.into());
        }

        let now = (self.clock)();
        let window = asked.first().zip(asked.last()).map(|(first, last)| Window {
            start: first.span.start,
            end: last.span.end,
        });
        let mut replaceable: HashSet<&Partition> =
            asked.iter().map(|asked| &asked.partition).collect();
        replaceable.insert(&job.destination.partition);
        replaceable.retain(|_| mode != Mode::Append);
        let head: &Head = &book.saved.head;
        let (surveyed, known) = (job.clone(), head.clone());
        let (sights, loads, rows) = futures::try_join!(
            self.ask(move |log| survey(log, &surveyed, &known, window, now)),
            book.loads(),
            count_rows(&*tables.main, replaceable.into_iter().cloned().collect()),
        )?;
        let situation = Situation {
            job,
            head,
            loads: &loads,
            sights: &sights,
            rows: &rows,
            now,
            accept_loss: self.options.accept_data_loss,
        };
        let (mut plan, refused) = match rules::reach(mode, asked, &loads) {
            Some(span) => rules::plan_windows(&situation, asked, &book.notes(span).await?)?,
            None => (rules::plan_range(&situation)?, Vec::new()),
        };
        plan.known = situation.known(&plan);
        plan.backfill = head.backfill;
        Ok((source, plan, refused))
    }

    pub(crate) async fn begin(
        &self,
        book: &mut Book,
        tables: &Tables,
        mut job: Job,
        source: Source,
        plan: Plan,
        shards: Shards,
    ) -> Result<Order> {
        // Dirty records go with the rows that they were loaded beside.
        let begins_anew = |(partition, action): &&(Partition, Action)| {
            action.clears()
                || (*action == Action::Claim && !plan.known.partitions.contains(partition))
        };
        let slots = plan.actions.iter().filter(begins_anew);
        let slots = slots
            .map(|(partition, _)| slot(&job.name, Some(partition)))
            .collect();
        let filled = count_rows(&*tables.dirty, slots)
            .await?
            .into_iter()
            .filter(|(_, rows)| *rows > 0);
        let cleared: Vec<_> = filled.map(|(slot, _)| (slot, Action::Overwrite)).collect();

        // Such a statement often empties the partition, and a rerun that appends only what is new
        // would not fill it again.
        if plan.by_time
            && plan
                .targets
                .iter()
                .all(|target| target.takes == Takes::Fresh)
        {
            job.destination.pre_sql.clear();
        }
        let (checked, schema, schemas) =
            (job.clone(), tables.main.schema(), Arc::clone(&self.schemas));
        // A mapping that cannot work fails here, and not at the first record.
        tokio::task::spawn_blocking(move || Extractor::new(&checked, &schema, schemas).map(drop))
            .await??;
        let run = self.announce(book).await?;
        let (main, dirty) = futures::try_join!(
            tables.main.begin(&run, &plan.actions),
            tables.dirty.begin(&run, &cleared)
        )?;
        let count = match shards {
            Shards::ForThisMachine => shards_for(&job.speed, plan.reads.len()),
            Shards::Exactly(count) => count,
        };
        Ok(Order {
            run,
            shards: plan.reads.cut(count),
            schema: tables.main.schema(),
            table: tables.main.id(),
            tickets: Tickets {
                main: Some(main),
                dirty: Some(dirty),
                only: None,
            },
            job,
            source,
            plan,
        })
    }

    /// Names a new run in the ledger, so that its files are found even if it is killed.
    pub(crate) async fn announce(&self, book: &mut Book) -> Result<String> {
        self.options.progress.check()?;
        let run = new_run();
        book.saved.staging = Some(run.clone());
        book.save().await?;
        Failpoint::Planned.pass();
        Ok(run)
    }

    /// Clears what a killed run, or a plan that was never committed, has staged.
    pub(crate) async fn discard_staged(&self, book: &mut Book, job: &Job) -> Result<()> {
        if book.saved.staging.is_some()
            && let Some(tables) = Tables::for_discarding(&*self.warehouse, job).await?
        {
            self.abandon(book, &tables).await?;
        }
        Ok(())
    }

    /// Deletes what the announced run staged. The ledger forgets it first, so that its plan can
    /// never be committed without its files.
    pub(crate) async fn abandon(&self, book: &mut Book, tables: &Tables) -> Result<()> {
        let Some(run) = book.saved.staging.take() else {
            return Ok(());
        };
        book.save().await?;
        tables.discard(&run).await
    }
}

pub(crate) fn new_run() -> String {
    Uuid::now_v7().simple().to_string()
}

pub(crate) async fn count_rows(
    table: &dyn Table,
    partitions: Vec<Partition>,
) -> Result<BTreeMap<Partition, u64>> {
    let counts = futures::stream::iter(partitions).map(|partition| async move {
        let rows = table.rows(&partition).await?;
        Ok((partition, rows))
    });
    counts.buffer_unordered(COUNTS_AT_ONCE).try_collect().await
}
