//! Replaces a commit whose staged data has expired, as a MaxCompute upload does after a day.

use std::collections::BTreeSet;
use std::sync::Arc;

use kakehi_job::Partition;

use super::{Intent, Origin, Step, amend, steps};
use crate::book::Book;
use crate::failpoint::Failpoint;
use crate::order::{Receipts, Tickets};
use crate::pace::{Budget, shards_for};
use crate::planning::new_run;
use crate::tables::{Side, Tables};
use crate::{Engine, Error, Options, Order, Refusal, Result};

impl Engine {
    /// Stages a commit's rows again, from the saved offsets and under the saved job.
    pub(super) async fn restage(
        &self,
        book: &mut Book,
        tables: &Tables,
        intent: &mut Intent,
        index: usize,
    ) -> Result<()> {
        let Step { side, commit, rows } = intent.steps[index].clone();
        let run = new_run();
        intent.runs.push(run.clone());
        amend(book, intent).await?;
        let ticket = Some(tables.side(side).begin(&run, &commit.targets).await?);
        let mut tickets = Tickets {
            only: Some(commit.holds.clone()),
            ..Tickets::default()
        };
        match side {
            Side::Main => tickets.main = ticket,
            Side::Dirty => tickets.dirty = ticket,
        }
        let steadfast = Self {
            options: Options {
                progress: Arc::default(),
                ..self.options.clone()
            },
            ..self.clone()
        };
        let receipts = match &intent.origin {
            _ if commit.holds.is_empty() => Receipts::default(),
            Origin::Topic(order) => steadfast.read_again(order, tables, &tickets).await?,
            Origin::DirtyStore(rewrite) => steadfast.rewrite(rewrite, tables, &tickets).await?.0,
        };
        let job = intent.origin.parts().0;
        let again = steps(tables, job, intent.change.head.number, &tickets, receipts).await?;
        let now = again.iter().map(|step| step.rows).sum();
        if now != rows {
            if !self.options.accept_data_loss {
                return Err(Refusal::NotRepeatable { before: rows, now }.into());
            }
            if side == Side::Main {
                let partitions: Vec<&Partition> = commit
                    .holds
                    .iter()
                    .map(|(_, partition)| partition)
                    .collect();
                intent.change.lose(&partitions, rows.saturating_sub(now));
            }
        }
        intent.steps.splice(index..=index, again);
        amend(book, intent).await?;
        Failpoint::Restaged.pass();
        Ok(())
    }

    /// Reads what is left of the order's offsets. The caller compares the counts.
    async fn read_again(
        &self,
        order: &Order,
        tables: &Tables,
        tickets: &Tickets,
    ) -> Result<Receipts> {
        let mut receipts = Receipts::default();
        match self.expect_source(&order.job, Some(&order.source)).await {
            Err(Error::Refused(_)) => return Ok(receipts),
            same => same?,
        };
        let partitions: Vec<_> = order.plan.positions.keys().copied().collect();
        let left = self.ask(move |log| log.readable(&partitions)).await?;
        let mut order = order.clone();
        for shard in &mut order.shards {
            *shard = shard.within(&left);
        }
        let order = Arc::new(order);
        let held = tickets
            .only
            .iter()
            .flatten()
            .map(|(shard, _)| *shard as usize);
        let shards = Vec::from_iter(held.collect::<BTreeSet<_>>());
        let at_once = shards_for(&order.job.speed, order.plan.reads.len());
        let budget = Budget::new(&order.job.speed, at_once, at_once);
        for shards in shards.chunks(at_once) {
            for report in self
                .run_shards(&order, tables, tickets.clone(), shards, budget)
                .await?
            {
                receipts.absorb(report.receipts);
            }
        }
        Ok(receipts)
    }
}
