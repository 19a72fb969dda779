//! The scheduled runs of a job, without the cost of building each one's [`Job`](crate::Job).

use jiff::Timestamp;
use serde::Serialize;

use super::JobFile;
use super::bounds::Run;
use crate::time::SECOND;
use crate::{Error, ErrorKind, Parameters, Partition, Schedule, Window};

/// One scheduled run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Slot {
    pub at: Timestamp,
    /// When both bounds are times.
    pub window: Option<Window>,
    pub partition: Partition,
}

/// Two years of five-minute windows.
const MOST_SLOTS: usize = 220_000;

impl JobFile {
    pub fn slot(&self, parameters: &Parameters, at: Timestamp) -> Result<Slot, Error> {
        let run = Run::new(self, parameters, Some(at));
        Ok(Slot {
            at,
            window: run.window()?,
            partition: run.levels("partition")?.0,
        })
    }

    /// The first run strictly after `time`, whatever the schedule's valid range.
    pub fn next_slot(
        &self,
        parameters: &Parameters,
        time: Timestamp,
    ) -> Result<Option<Slot>, Error> {
        let schedule = self.needed_schedule()?;
        let times = std::iter::successors(schedule.next_after(time), |at| schedule.next_after(*at));
        self.first_with_records(parameters, times)
    }

    /// The last run at or before `time`, whatever the schedule's valid range.
    pub fn previous_slot(
        &self,
        parameters: &Parameters,
        time: Timestamp,
    ) -> Result<Option<Slot>, Error> {
        let schedule = self.needed_schedule()?;
        let earlier = |at: &Timestamp| schedule.previous(at.checked_sub(SECOND).ok()?);
        self.first_with_records(
            parameters,
            std::iter::successors(schedule.previous(time), earlier),
        )
    }

    /// Passes over windows that lie wholly in the hour that daylight saving skips.
    fn first_with_records(
        &self,
        parameters: &Parameters,
        times: impl Iterator<Item = Timestamp>,
    ) -> Result<Option<Slot>, Error> {
        let is_jump = |millis: i64| {
            let offset = |millis| {
                Timestamp::from_millisecond(millis).map(|time| self.timezone().to_offset(time))
            };
            offset(millis - 1).ok() != offset(millis).ok()
        };
        for at in times.take(MOST_SLOTS) {
            let slot = self.slot(parameters, at)?;
            match slot.window {
                Some(Window { start, end }) if start == end && is_jump(start) => {}
                Some(Window { start, end }) if start >= end => {
                    Run::new(self, parameters, Some(at)).ordered_bounds()?;
                }
                _ => return Ok(Some(slot)),
            }
        }
        Ok(None)
    }

    /// Every run whose window lies inside `span`, in order.
    pub fn slots(&self, parameters: &Parameters, span: Window) -> Result<Vec<Slot>, Error> {
        let mut time = Timestamp::from_millisecond(span.start).map_err(Error::invalid)?;
        // A run is usually later than its window, but an expression may also look ahead.
        let mut later = None;
        while let Some(slot) = self.previous_slot(parameters, time)? {
            let window = self.moving_window(&slot, None, later)?;
            if window.start < span.start {
                break;
            }
            later = Some(window);
            time = slot.at.checked_sub(SECOND).map_err(Error::invalid)?;
        }
        let (mut slots, mut earlier) = (Vec::new(), None);
        while let Some(slot) = self.next_slot(parameters, time)? {
            let window = self.moving_window(&slot, earlier, None)?;
            if window.end > span.end {
                break;
            }
            (time, earlier) = (slot.at, Some(window));
            if span.covers(&window) {
                slots.push(slot);
            }
            if slots.len() > MOST_SLOTS {
                return Err(Error::invalid(format!(
                    "{} holds more than {MOST_SLOTS} windows; take it in parts",
                    span.describe(self.timezone())
                )));
            }
        }
        Ok(slots)
    }

    /// The slot's window, which must end after its earlier neighbour's and before its later one's.
    fn moving_window(
        &self,
        slot: &Slot,
        earlier: Option<Window>,
        later: Option<Window>,
    ) -> Result<Window, Error> {
        let problem = match slot.window {
            None => "has no windows: its `start` and `end` are not both times",
            Some(window)
                if earlier.is_some_and(|earlier| earlier.end >= window.end)
                    || later.is_some_and(|later| later.start <= window.start) =>
            {
                "has a window that does not move on from run to run: `start` and `end` must \
                 follow the scheduled time, as ${startTime} and ${endTime} do under `every`"
            }
            Some(window) => return Ok(window),
        };
        Err(self.schedule_error(format!("the job `{}` {problem}", self.name())))
    }

    pub(super) fn needed_schedule(&self) -> Result<&Schedule, Error> {
        self.schedule().ok_or_else(|| {
            let remedy = match self.is_json() {
                true => "give it one with `kakehi convert --cron ... --param ...`",
                false => "add [schedule] with every = \"1h\", or a `cron` pattern",
            };
            self.schedule_error(format!("{} has no schedule; {remedy}", self.path()))
        })
    }

    pub(super) fn schedule_error(&self, message: String) -> Error {
        let place = self
            .0
            .root
            .get("schedule")
            .and_then(|node| node.place.clone());
        Error::new(ErrorKind::Schedule, message).at(place)
    }
}
