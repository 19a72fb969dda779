//! The third step: judges the shards' reports, and turns them into an intent.

use std::collections::BTreeSet;
use std::sync::Arc;

use kakehi_extract::Findings;
use kakehi_job::Partition;

use crate::book::Book;
use crate::intent::{Intent, Origin};
use crate::order::Receipts;
use crate::pace::Budget;
use crate::planning::count_rows;
use crate::rules::{Divert, Takes, Tally, settle};
use crate::summary::Account;
use crate::tables::Tables;
use crate::{Engine, Order, Refusal, Report, Result, Summary};

pub(crate) struct Loaded {
    pub summary: Summary,
    /// One for each window that was asked for and not refused.
    pub windows: Vec<Summary>,
}

impl Engine {
    /// Works through every shard on this machine, and commits.
    pub(crate) async fn load(
        &self,
        book: &mut Book,
        tables: &Tables,
        order: Arc<Order>,
    ) -> Result<Loaded> {
        let shards: Vec<usize> = (0..order.shards.len()).collect();
        let budget = Budget::new(&order.job.speed, shards.len(), shards.len());
        let reports = self
            .run_shards(&order, tables, order.tickets.clone(), &shards, budget)
            .await;
        let reports = self.or_abandon(book, tables, reports).await?;
        self.commit_reports(book, tables, &order, reports).await
    }

    pub(crate) async fn commit_reports(
        &self,
        book: &mut Book,
        tables: &Tables,
        order: &Order,
        reports: Vec<Report>,
    ) -> Result<Loaded> {
        let judged = self.judge(book, tables, order, reports).await;
        let (intent, mut loaded) = self.or_abandon(book, tables, judged).await?;
        self.carry_out(book, tables, intent).await?;
        loaded.summary.notices.append(&mut book.notices);
        Ok(loaded)
    }

    /// A failure before the intent changes nothing, and leaves nothing behind.
    pub(crate) async fn or_abandon<T>(
        &self,
        book: &mut Book,
        tables: &Tables,
        result: Result<T>,
    ) -> Result<T> {
        if result.is_err()
            && let Err(error) = self.abandon(book, tables).await
        {
            tracing::warn!("staged files are left for `kakehi vacuum`: {error}");
        }
        result
    }

    async fn judge(
        &self,
        book: &Book,
        tables: &Tables,
        order: &Order,
        reports: Vec<Report>,
    ) -> Result<(Intent, Loaded)> {
        let (mut receipts, mut findings) = (Receipts::default(), Findings::default());
        let tally = Tally::sum(reports.into_iter().map(|report| {
            receipts.absorb(report.receipts);
            findings.merge(report.findings);
            report.tally
        }));
        let accept_loss = self.options.accept_data_loss;
        let mut change = settle(
            &order.job,
            &book.saved.head,
            &order.plan,
            &tally,
            accept_loss,
        )?;
        change.head.source = Some(order.source.clone());
        let topped_up = self.topped_up(tables, order, &tally, &receipts).await?;

        let account = Account::new(order, &tally, &change, &receipts);
        let loaded = Loaded {
            summary: account.whole(&findings, self.options.trial),
            windows: account.windows(),
        };
        let origin = Origin::Topic(Box::new(repeatable(order, &tally)));
        let mut intent = Intent::prepare(tables, origin, &order.tickets, receipts, change).await?;
        intent.topped_up = topped_up;
        intent.summary = Some(loaded.summary.clone());
        Ok((intent, loaded))
    }

    /// The partitions that had rows and get more. One that was dropped during the run must not
    /// come back with just its late rows.
    async fn topped_up(
        &self,
        tables: &Tables,
        order: &Order,
        tally: &Tally,
        receipts: &Receipts,
    ) -> Result<Vec<Partition>> {
        let plan = &order.plan;
        let filled = tally.targets.iter().filter(|(_, counts)| counts.rows > 0);
        let targets = filled.map(|(&index, _)| &plan.targets[index]);
        let expected = targets.filter(|target| target.expects_rows && target.takes == Takes::Fresh);
        let mut earlier: BTreeSet<Partition> = expected
            .map(|target| target.load.partition.clone())
            .collect();
        let rows = count_rows(&*tables.main, earlier.iter().cloned().collect()).await?;
        if let Some((partition, _)) = rows.iter().find(|(_, rows)| **rows == 0) {
            return Err(Refusal::Conflict(format!("it dropped the partition {partition}")).into());
        }
        let added_to = plan.actions.iter().filter(|(_, action)| !action.clears());
        let added_to = added_to.map(|(partition, _)| partition);
        earlier.extend(
            added_to
                .filter(|partition| plan.known.partitions.contains(partition))
                .cloned(),
        );

        let written = receipts.main.iter().flat_map(|receipt| &receipt.rows);
        let written: BTreeSet<&Partition> = written.map(|(partition, _)| partition).collect();
        let had_rows =
            |partition: &&Partition| earlier.iter().any(|leading| partition.starts_with(leading));
        Ok(written.into_iter().filter(had_rows).cloned().collect())
    }
}

/// The order, cut down to what staging the same rows again needs, with every choice that a worker
/// made from the table's state fixed.
fn repeatable(order: &Order, tally: &Tally) -> Order {
    let mut order = order.clone();
    let targets = std::mem::take(&mut order.plan.targets)
        .into_iter()
        .enumerate();
    for (index, mut target) in targets.filter(|(index, _)| tally.targets.contains_key(index)) {
        target.expects_rows = false;
        if tally.vanished.contains(&index) {
            target.divert = Some(Divert::Vanished);
        }
        order.plan.targets.push(target);
    }
    order
}
