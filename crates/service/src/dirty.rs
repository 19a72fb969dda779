//! Lists, replays and purges a job's dirty records.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use kakehi_extract::headers_to_json;
use kakehi_job::Job;
use kakehi_sync::{Options, Purge, Purged, ReasonCount, Replayed};
use serde::Serialize;

use crate::{Error, Home, Result};

#[derive(Clone, Debug, Serialize)]
pub struct DirtyList {
    pub total: u64,
    /// The most frequent first.
    pub reasons: Vec<ReasonCount>,
    /// The newest first.
    pub records: Vec<DirtyRecord>,
}

/// A key or value that is not UTF-8 is given in Base64 instead.
#[derive(Clone, Debug, Serialize)]
pub struct DirtyRecord {
    pub topic: String,
    pub kafka_partition: i32,
    pub kafka_offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_base64: Option<String>,
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_base64: Option<String>,
    /// As JSON text.
    pub headers: String,
    /// False when only its position was kept.
    pub whole: bool,
    pub table_partition: Option<String>,
    pub column: Option<String>,
    pub reason: String,
}

impl From<kakehi_sync::DirtyRecord> for DirtyRecord {
    fn from(stored: kakehi_sync::DirtyRecord) -> Self {
        let spell = |bytes: Option<Vec<u8>>| match bytes.map(String::from_utf8).transpose() {
            Ok(text) => (text, None),
            Err(error) => (None, Some(STANDARD.encode(error.as_bytes()))),
        };
        let ((key, key_base64), (value, value_base64)) = (spell(stored.key), spell(stored.value));
        Self {
            topic: stored.topic,
            kafka_partition: stored.kafka_partition,
            kafka_offset: stored.kafka_offset,
            timestamp: stored.timestamp,
            key,
            key_base64,
            value,
            value_base64,
            headers: headers_to_json(&stored.headers),
            whole: stored.whole,
            table_partition: stored.table_partition,
            column: stored.column,
            reason: stored.reason,
        }
    }
}

impl Home {
    /// Counts all the records, and returns `limit` of them.
    pub async fn dirty_list(&self, job: &Job, limit: usize) -> Result<DirtyList> {
        let list = self
            .engine(job, &Options::default())?
            .dirty_list(job, limit)
            .await?;
        Ok(DirtyList {
            total: list.total,
            reasons: list.reasons,
            records: list.records.into_iter().map(DirtyRecord::from).collect(),
        })
    }

    /// Replays every window's dirty records, so `job` may be for any window, or for none.
    pub async fn dirty_replay(&self, job: &Job, options: &Options) -> Result<Replayed> {
        if !job.ledger {
            return Err(Error::usage(
                "a job with ledger = false cannot replay; run the window again instead",
            ));
        }
        let engine = self.engine(job, options)?;
        Ok(engine.replay(&self.store().await?, job).await?)
    }

    pub async fn dirty_purge(&self, job: &Job, purge: Purge, options: &Options) -> Result<Purged> {
        let engine = self.engine(job, options)?;
        Ok(engine
            .purge(&self.store_of(job, options).await?, job, purge)
            .await?)
    }
}
