//! Loads many windows in one pass over the topic.

use std::sync::Arc;
use std::time::Instant;

use kakehi_job::{Job, Mode, Window};
use kakehi_state::Store;
use serde::{Deserialize, Serialize};

use crate::planning::Shards;
use crate::rules::{Asked, Resumption};
use crate::tables::Tables;
use crate::{Engine, Result, Span, Status, Summary};

/// A chunk is one commit, and the most that an interruption can cost. The first chunk notes where
/// the others' records are, so each record is fetched twice at most, and parsed once.
const CHUNK_WINDOWS: u64 = 256;
const CHUNK_OFFSETS: u64 = 100_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Backfill {
    /// Failed when any window was skipped.
    pub status: Status,
    pub complete: bool,
    /// The windows loaded by this call.
    pub windows: usize,
    /// The windows that an interrupted call had loaded already.
    pub resumed: usize,
    pub rows: u64,
    pub dirty: u64,
    pub late: u64,
    pub waiting: u64,
    pub records_read: u64,
    pub bytes_read: u64,
    pub seconds: f64,
    pub skipped: Vec<Skipped>,
    pub notices: Vec<String>,
}

/// A window that was refused, and left as it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skipped {
    pub window: Span,
    pub partition: String,
    pub reason: String,
}

impl Engine {
    /// `runs` are the same job for one window after another; those with other bounds are ignored.
    pub async fn backfill(
        &self,
        store: &Store,
        runs: &[Job],
        mut on_window: impl FnMut(&Summary),
    ) -> Result<Backfill> {
        let began = Instant::now();
        let mut backfill = Backfill {
            complete: true,
            ..Backfill::default()
        };
        let Some(first) = runs.first() else {
            return Ok(backfill);
        };
        self.with_ledger(store, first, async |book| {
            let (_, tables) = Tables::prepare(&*self.warehouse, first).await?;
            let schema = tables.main.schema();
            let mut windows = Vec::new();
            for run in runs {
                windows.extend(Asked::of(&run.adapted_to(&schema)?).map(|asked| (asked, run)));
            }
            windows.sort_by_key(|(asked, _)| asked.span);
            let Some(span) = windows
                .first()
                .zip(windows.last())
                .map(|(first, last)| Window {
                    start: first.0.span.start,
                    end: last.0.span.end,
                })
            else {
                return Ok(());
            };
            if let Some(resumption) = book.saved.head.backfill.filter(|saved| saved.span == span) {
                backfill.resumed =
                    windows.partition_point(|(asked, _)| asked.span.start < resumption.next);
            }
            let offsets = self
                .ask(|log| log.readable(&log.partitions()?))
                .await?
                .len();
            let most =
                (windows.len() as u64 * CHUNK_OFFSETS / offsets.max(1)).clamp(1, CHUNK_WINDOWS);

            let mut rest = &windows[backfill.resumed..];
            while !rest.is_empty() {
                let chunk;
                (chunk, rest) = rest.split_at(chunk_length(rest, most as usize));
                let job = chunk[0].1.adapted_to(&schema)?;
                let asked: Vec<Asked> = chunk.iter().map(|(asked, _)| asked.clone()).collect();
                let (source, mut plan, refused) = self.draw_up(book, &tables, &job, &asked).await?;
                backfill
                    .skipped
                    .extend(refused.into_iter().map(|(index, refusal)| Skipped {
                        window: Span::new(asked[index].span, &job.timezone),
                        partition: asked[index].partition.to_string(),
                        reason: refusal.to_string(),
                    }));
                if plan.actions.is_empty() {
                    continue;
                }
                // A skipped window must be tried, and told of, again.
                let next = rest.first().filter(|_| backfill.skipped.is_empty());
                plan.backfill = next.map(|(asked, _)| Resumption {
                    span,
                    next: asked.span.start,
                });
                let order = self
                    .begin(book, &tables, job, source, plan, Shards::ForThisMachine)
                    .await?;
                let loaded = self.load(book, &tables, Arc::new(order)).await?;
                loaded.windows.iter().for_each(&mut on_window);
                backfill.windows += loaded.windows.len();
                backfill.add(loaded.summary);
            }
            Ok(())
        })
        .await?;
        if !backfill.skipped.is_empty() {
            (backfill.status, backfill.complete) = (Status::Failed, false);
        }
        backfill.seconds = began.elapsed().as_secs_f64();
        Ok(backfill)
    }
}

/// Windows that overlap, overwrite each other or have statements or filters of their own cannot share a plan.
fn chunk_length(windows: &[(Asked, &Job)], most: usize) -> usize {
    let clashes = |&index: &usize| {
        let (asked, job) = &windows[index];
        let destination = &job.destination;
        let shares_partition = || {
            windows[..index]
                .iter()
                .any(|(other, _)| other.partition == asked.partition)
        };
        asked.span.start < windows[index - 1].0.span.end
            || !(destination.pre_sql.is_empty() && destination.post_sql.is_empty())
            || job.source.decoding != windows[0].1.source.decoding
            || (destination.mode == Mode::Overwrite && shares_partition())
    };
    let most = most.min(windows.len());
    (1..most).find(clashes).unwrap_or(most)
}

impl Backfill {
    fn add(&mut self, chunk: Summary) {
        self.complete &= chunk.complete;
        self.rows += chunk.rows;
        self.dirty += chunk.dirty;
        self.late += chunk.late;
        self.waiting = chunk.waiting;
        self.records_read += chunk.records_read;
        self.bytes_read += chunk.bytes_read;
        self.notices.extend(chunk.notices);
    }
}
