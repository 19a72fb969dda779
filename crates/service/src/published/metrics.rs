//! Prometheus metrics. They are read from the state, so they survive restarts, and every
//! scheduler that shares it reports the same.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::{JobStatus, now};
use crate::{Error, Home, Result};

/// A name, its help, and a job's value if it has one.
type Series = (&'static str, &'static str, fn(&JobStatus) -> Option<i64>);

const GAUGES: &[Series] = &[
    (
        "kakehi_job_freshness_seconds",
        "Time since the end of the newest loaded window",
        |status| status.freshness_seconds,
    ),
    (
        "kakehi_job_missing_windows",
        "Cycles whose run failed or was stopped, and that nothing has loaded since",
        |status| Some(status.job.missing),
    ),
    (
        "kakehi_job_schedule_lag_seconds",
        "How long the oldest cycle that is not queued yet has been due",
        |status| status.job.next_at.map(|due| (now() - due).max(0) / 1000),
    ),
    ("kakehi_job_paused", "1 while the job is paused", |status| {
        Some(status.job.paused.into())
    }),
    ("kakehi_job_runs_queued", "Runs that wait", |status| {
        Some(status.job.queued)
    }),
    ("kakehi_job_runs_running", "Runs under way", |status| {
        Some(status.job.running)
    }),
    (
        "kakehi_job_last_run_duration_seconds",
        "The length of the last attempt of the run that ended last",
        |status| {
            let run = status.last_run.as_ref()?;
            Some((run.finished_at? - run.started_at? + 500) / 1000)
        },
    ),
];

const COUNTERS: &[Series] = &[
    (
        "kakehi_job_runs_succeeded",
        "Runs that succeeded",
        |status| Some(status.job.totals.succeeded),
    ),
    (
        "kakehi_job_runs_failed",
        "Runs that failed with no retry left",
        |status| Some(status.job.totals.failed),
    ),
    ("kakehi_job_rows", "Rows loaded", |status| {
        Some(status.job.totals.rows)
    }),
    (
        "kakehi_job_dirty_records",
        "Records sent to the dirty store",
        |status| Some(status.job.totals.dirty),
    ),
    (
        "kakehi_job_late_records",
        "Records added to an earlier window",
        |status| Some(status.job.totals.late),
    ),
];

#[derive(Debug)]
struct Jobs(Vec<JobStatus>);

impl Collector for Jobs {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (kind, all) in [(MetricType::Gauge, GAUGES), (MetricType::Counter, COUNTERS)] {
            for (name, help, value) in all {
                let mut family = encoder.encode_descriptor(name, help, None, kind)?;
                for status in &self.0 {
                    let Some(value) = value(status) else { continue };
                    // Not `job`, which Prometheus keeps for the name of the scrape.
                    let labels = [("name", status.job.name.as_str())];
                    let series = family.encode_family(&labels)?;
                    match kind {
                        MetricType::Counter => {
                            ConstCounter::new(value.unsigned_abs()).encode(series)?
                        }
                        _ => ConstGauge::new(value).encode(series)?,
                    }
                }
            }
        }
        Ok(())
    }
}

impl Home {
    /// Fails while the state does not answer.
    pub async fn reach_state(&self) -> Result<()> {
        Ok(self.store().await?.holder("").await.map(drop)?)
    }

    /// In the OpenMetrics text format, without its closing line.
    pub async fn metrics(&self) -> Result<String> {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(Jobs(self.jobs().await?)));
        let mut text = String::new();
        prometheus_client::encoding::text::encode_registry(&mut text, &registry)
            .map_err(Error::failed)?;
        Ok(text)
    }
}
