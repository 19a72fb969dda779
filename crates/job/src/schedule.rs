//! `[schedule]`: when a published job runs, and what the scheduler does when a run goes wrong.

mod cycle;

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use cycle::{CronPattern, Cycle, Period};

use crate::document::Node;
use crate::{Error, parse_time};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub cycle: Cycle,
    /// Further attempts after a failed one.
    pub retries: u32,
    pub retry_pause: Duration,
    /// Of one attempt.
    pub timeout: Option<Duration>,
    pub wait_for_previous: bool,
    /// The scheduled times that count; `valid_until` is not included.
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    /// Whether cycles missed in downtime are run, or only the newest.
    pub catch_up: bool,
    /// Counted from the scheduled time.
    pub overdue_after: Option<Duration>,
    pub allow_empty: bool,
    pub allow_gaps: bool,
    /// Whether windows may overlap, or replace each other in one partition.
    pub allow_overlap: bool,
    zone: TimeZone,
}

const KEYS: &[&str] = &[
    "every",
    "delay",
    "cron",
    "retries",
    "retry_pause",
    "timeout",
    "wait_for_previous",
    "valid_from",
    "valid_until",
    "catch_up",
    "overdue_after",
    "allow_empty",
    "allow_gaps",
    "allow_overlap",
];

impl Schedule {
    pub(crate) fn read(node: &Node, zone: &TimeZone) -> Result<Self, Error> {
        node.check_keys(KEYS)?;
        let time = |key| {
            let time = node.get(key);
            time.map(|time| time.parse(|text| parse_time(text, zone)))
                .transpose()
        };
        let (valid_from, valid_until) = (time("valid_from")?, time("valid_until")?);
        if valid_from
            .zip(valid_until)
            .is_some_and(|(from, until)| from >= until)
        {
            return Err(node.error("`valid_until` must be after `valid_from`"));
        }
        Ok(Self {
            cycle: read_cycle(node)?,
            retries: node.optional("retries")?.unwrap_or(3),
            retry_pause: node
                .duration("retry_pause")?
                .unwrap_or(Duration::from_secs(60)),
            timeout: node.positive_duration("timeout")?,
            wait_for_previous: node.or_default("wait_for_previous")?,
            valid_from,
            valid_until,
            catch_up: node.optional("catch_up")?.unwrap_or(true),
            overdue_after: node.positive_duration("overdue_after")?,
            allow_empty: node.or_default("allow_empty")?,
            allow_gaps: node.or_default("allow_gaps")?,
            allow_overlap: node.or_default("allow_overlap")?,
            zone: zone.clone(),
        })
    }

    /// The cycle's first time strictly after `time`. To step through runs, use
    /// [`JobFile::next_slot`](crate::JobFile::next_slot), which knows the windows.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.cycle.after(time, &self.zone)
    }

    /// The cycle's last time at or before `time`.
    pub fn previous(&self, time: Timestamp) -> Option<Timestamp> {
        self.cycle.at_or_before(time, &self.zone)
    }
}

fn read_cycle(node: &Node) -> Result<Cycle, Error> {
    node.check_exclusive(&["every", "cron"])?;
    node.check_exclusive(&["cron", "delay"])?;
    if let Some(cron) = node.get("cron") {
        return cron.parse(CronPattern::parse).map(Cycle::Cron);
    }
    let every = node.need(
        "every",
        "a schedule needs every = \"1h\", or a `cron` pattern",
    )?;
    let delay = node.duration("delay")?.unwrap_or_default();
    Ok(Cycle::Every {
        period: every.parse(Period::parse)?,
        delay: Duration::from_secs(delay.as_secs()),
    })
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cycle.fmt(f)
    }
}
