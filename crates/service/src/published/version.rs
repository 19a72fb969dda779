//! A job's text, parsed, and the cycles of its schedule.

use jiff::Timestamp;
use kakehi_job::{Job, JobFile, Schedule, Slot, Window, describe_time};
use kakehi_state::{Cursor, JobText, NewRun, RunKind};
use serde::Serialize;

use super::instant;

use crate::{Error, Result};

/// How many cycles a changed schedule is searched for the place where the old one stopped. A
/// month of minutes is 44,640.
const FURTHEST_SEARCH: usize = 100_000;

#[derive(Clone)]
pub struct JobVersion {
    /// None for a text that is not published.
    pub version: Option<i64>,
    pub text: JobText,
    pub file: JobFile,
}

/// One cycle of a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Occurrence {
    /// The scheduled time.
    pub at: i64,
    pub window: Option<Window>,
    pub partition: String,
}

impl From<Slot> for Occurrence {
    fn from(slot: Slot) -> Self {
        Self {
            at: slot.at.as_millisecond(),
            window: slot.window,
            partition: slot.partition.to_string(),
        }
    }
}

impl Occurrence {
    pub(crate) fn cursor(&self) -> Cursor {
        Cursor {
            at: self.at,
            until: self.window.map(|window| window.end),
        }
    }
}

impl JobVersion {
    pub fn name(&self) -> &str {
        self.file.name()
    }

    /// A time in the job's zone.
    pub fn describe_time(&self, time: i64) -> String {
        describe_time(time, self.file.timezone())
    }

    /// The window of a cycle or, where it has none, its scheduled time.
    pub fn describe(&self, at: Option<i64>, window: Option<Window>) -> String {
        match (window, at) {
            (Some(window), _) => format!("the window {}", window.describe(self.file.timezone())),
            (None, Some(at)) => format!("the cycle of {}", self.describe_time(at)),
            (None, None) => "the run".to_owned(),
        }
    }

    pub(crate) fn schedule(&self) -> Result<&Schedule> {
        self.file.schedule().ok_or_else(|| {
            Error::usage(format!(
                "{} has no schedule; add a [schedule] table with `every` or `cron`, or for a JSON \
                 job use `kakehi convert --cron`",
                self.text.file_name
            ))
        })
    }

    pub(crate) fn resolve(&self, at: Option<i64>) -> Result<Job> {
        let at = at.map(instant).transpose()?;
        Ok(self.file.resolve(&self.text.parameters, at)?)
    }

    /// For questions about no one window.
    pub(crate) fn definition(&self) -> Result<Job> {
        Ok(self.file.definition(&self.text.parameters)?)
    }

    pub(crate) fn cycle(&self, at: i64) -> Result<Occurrence> {
        Ok(self.file.slot(&self.text.parameters, instant(at)?)?.into())
    }

    /// The first cycle of the schedule's valid range that is later than `time`.
    pub(crate) fn cycle_after(&self, time: i64) -> Result<Option<Occurrence>> {
        let valid = self.valid_range()?;
        let time = instant(time.max(valid.start.saturating_sub(1)))?;
        let cycle = self.file.next_slot(&self.text.parameters, time)?;
        Ok(cycle
            .map(Occurrence::from)
            .filter(|cycle| valid.contains(cycle.at)))
    }

    /// The last cycle of the schedule's valid range that is not later than `time`.
    pub(crate) fn cycle_up_to(&self, time: i64) -> Result<Option<Occurrence>> {
        let valid = self.valid_range()?;
        let time = instant(time.min(valid.end - 1))?;
        let cycle = self.file.previous_slot(&self.text.parameters, time)?;
        Ok(cycle
            .map(Occurrence::from)
            .filter(|cycle| valid.contains(cycle.at)))
    }

    fn valid_range(&self) -> Result<Window> {
        let schedule = self.schedule()?;
        Ok(Window {
            start: schedule
                .valid_from
                .map_or(i64::MIN, Timestamp::as_millisecond),
            end: schedule
                .valid_until
                .map_or(i64::MAX, Timestamp::as_millisecond),
        })
    }

    /// The cycle to queue next. After a change of schedule the scheduled times say nothing: with
    /// a shorter delay, the next one would skip windows. So it is the first cycle whose window
    /// reaches past the last one queued.
    pub(crate) fn cycle_past(&self, cursor: Cursor) -> Result<Option<Occurrence>> {
        let mut next = self.cycle_after(cursor.at)?;
        let mut earlier = self.cycle_up_to(cursor.at)?;
        let unchanged = earlier.as_ref().map(Occurrence::cursor) == Some(cursor);
        let Some(until) = cursor.until.filter(|_| !unchanged) else {
            return Ok(next);
        };
        let reaches = |cycle: &Occurrence| cycle.window.map(|window| window.end > until);
        for _ in 0..FURTHEST_SEARCH {
            if let Some(cycle) = earlier.take_if(|cycle| reaches(cycle) == Some(true)) {
                earlier = self.cycle_up_to(cycle.at - 1)?;
                next = Some(cycle);
            } else if let Some(cycle) = next.take_if(|cycle| reaches(cycle) == Some(false)) {
                next = self.cycle_after(cycle.at)?;
            } else {
                return Ok(next);
            }
        }
        // The windows do not move with the scheduled time.
        self.cycle_after(cursor.at)
    }

    /// `first` and the cycles after it.
    pub(crate) fn cycles_from(
        &self,
        first: Option<Occurrence>,
    ) -> impl Iterator<Item = Result<Occurrence>> {
        std::iter::successors(first.map(Ok), |cycle| {
            self.cycle_after(cycle.as_ref().ok()?.at).transpose()
        })
    }

    /// The cycles whose windows lie inside `span`, of which there must be one.
    pub(super) fn cycles_inside(&self, span: Window) -> Result<Vec<Occurrence>> {
        let cycle = &self.schedule()?.cycle;
        let slots = self.file.slots(&self.text.parameters, span)?;
        if slots.is_empty() {
            return Err(Error::usage(format!(
                "no whole window of {} ({cycle}) lies inside {}; widen --from and --to",
                self.name(),
                span.describe(self.file.timezone())
            )));
        }
        Ok(slots.into_iter().map(Occurrence::from).collect())
    }

    /// A run of this text. The state keeps no credential, so a text that holds one is left out.
    pub(crate) fn run(&self, kind: RunKind, at: Option<i64>, window: Option<Window>) -> NewRun {
        let text = Some(&self.text).filter(|_| self.refuse_secrets().is_ok());
        NewRun {
            job: self.name().to_owned(),
            version: self.version,
            kind,
            scheduled_at: at,
            window,
            parameters: text.map(|text| text.parameters.clone()).unwrap_or_default(),
            draft: text.filter(|_| self.version.is_none()).cloned(),
        }
    }

    /// Fails unless the text may be kept in the state.
    pub(crate) fn refuse_secrets(&self) -> Result<()> {
        if self.version.is_some() {
            return Ok(());
        }
        let mut names = self.text.parameters.keys();
        if self.file.has_inline_secrets() || names.any(|name| kakehi_job::is_sensitive(name)) {
            return Err(Error::usage(format!(
                "{} holds a password, a key or a webhook's address as text or as a parameter, and \
                 the state keeps no secrets. Write {{ env = \"NAME\" }} or {{ file = \"path\" }} in \
                 its place, or move it to a data source in kakehi.toml",
                self.text.file_name
            )));
        }
        Ok(())
    }
}
