//! Shows what the dirty store holds for a job.

use std::cmp::Reverse;
use std::collections::HashMap;

use futures::TryStreamExt;
use kakehi_job::Job;
use serde::Serialize;

use super::{DirtyRecord, store};
use crate::tables::open_dirty;
use crate::{Engine, Result};

/// Reasons past this many kinds are counted as one.
const MOST_KINDS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct DirtyList {
    pub total: u64,
    /// The most frequent first.
    pub reasons: Vec<ReasonCount>,
    /// The newest first.
    pub records: Vec<DirtyRecord>,
}

/// Records whose reasons differ only in the values that they quote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ReasonCount {
    pub column: Option<String>,
    /// The reason of the first of them.
    pub reason: String,
    pub records: u64,
}

impl Engine {
    /// Counts every record, and returns `limit` of them.
    pub async fn dirty_list(&self, job: &Job, limit: usize) -> Result<DirtyList> {
        let table = open_dirty(&*self.warehouse, job).await?;
        let mut list = DirtyList::default();
        let mut kinds: HashMap<(Option<String>, String), ReasonCount> = HashMap::new();
        for slot in store::slots(&*table, &job.name).await? {
            let mut batches = store::scan(&*table, &slot).await?;
            while let Some(records) = batches.try_next().await? {
                for record in &records {
                    let mut kind = (record.column.clone(), kind_of(&record.reason));
                    let mut example = record.reason.as_str();
                    if kinds.len() >= MOST_KINDS && !kinds.contains_key(&kind) {
                        (kind, example) = ((None, String::new()), "other reasons");
                    }
                    let count = kinds
                        .entry(kind)
                        .or_insert_with_key(|(column, _)| ReasonCount {
                            column: column.clone(),
                            reason: example.to_owned(),
                            records: 0,
                        });
                    count.records += 1;
                }
                list.total += records.len() as u64;
                list.records.extend(records);
                list.records.sort_by_key(|record| {
                    Reverse((
                        record.timestamp,
                        record.kafka_partition,
                        record.kafka_offset,
                    ))
                });
                list.records.truncate(limit);
            }
        }
        list.reasons = kinds.into_values().collect();
        list.reasons
            .sort_by_key(|count| (Reverse(count.records), count.reason.clone()));
        Ok(list)
    }
}

/// The reason without what it quotes, and without digits.
fn kind_of(reason: &str) -> String {
    let is_quote = |c| c == '`' || c == '"';
    let (before, after) = match (reason.find(is_quote), reason.rfind(is_quote)) {
        (Some(open), Some(close)) => (&reason[..open], &reason[close..]),
        _ => (reason, ""),
    };
    before
        .chars()
        .chain(after.chars())
        .filter(|c| c.is_alphabetic())
        .collect()
}
