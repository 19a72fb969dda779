//! Whether a schedule's windows follow each other with no gap, overlap or lost partition.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp, ToSpan};

use super::{JobFile, Slot};
use crate::{Error, Mode, Parameters, Schedule, Start, Window, describe_time};

impl JobFile {
    /// Refuses a schedule that, in the year after `from`, would leave time out, load it twice or
    /// replace one window with another, unless the job says that it means to.
    pub fn check_tiling(&self, parameters: &Parameters, from: Timestamp) -> Result<(), Error> {
        let schedule = self.needed_schedule()?;
        let neighbours = self.sample_neighbours(parameters, from)?;
        let Some((first, _)) = neighbours.values().next() else {
            return Err(self.schedule_error("the schedule has no two runs left".to_owned()));
        };
        let job = self.resolve(parameters, Some(first.at))?;
        // A job that reads from a fixed start each time takes snapshots, and means to.
        let is_snapshot = matches!(job.source.start, Start::Earliest | Start::Offset(_));
        let must_not_share =
            job.destination.mode == Mode::Overwrite && !is_snapshot && !schedule.allow_overlap;
        let mut filled_by = HashMap::new();
        for (earlier, later) in neighbours.values() {
            self.check_seam(schedule, earlier, later)?;
            for slot in [earlier, later] {
                let other = *filled_by.entry(&slot.partition).or_insert(slot.at);
                if must_not_share && other != slot.at {
                    let place = match slot.partition.is_empty() {
                        true => "the whole table".to_owned(),
                        false => format!("the partition {}", slot.partition),
                    };
                    return Err(self.schedule_error(format!(
                        "{} would overwrite each other in {place}; give each its own partition, \
                         use mode = \"rebuild\", or set allow_overlap = true",
                        self.runs_at(other, slot.at)
                    )));
                }
            }
        }
        Ok(())
    }

    fn check_seam(&self, schedule: &Schedule, earlier: &Slot, later: &Slot) -> Result<(), Error> {
        let Some((first, second)) = earlier.window.zip(later.window) else {
            return Ok(());
        };
        let between = |start, end| Window { start, end }.describe(self.timezone());
        let problem = if first.end < second.start && !schedule.allow_gaps {
            let gap = between(first.end, second.start);
            format!("leave out {gap}; mend the cycle or the bounds, or set allow_gaps = true")
        } else if first.end > second.start && !schedule.allow_overlap {
            let shared = between(second.start, first.end.min(second.end));
            format!("both load {shared}; mend the cycle or the bounds, or set allow_overlap = true")
        } else {
            return Ok(());
        };
        Err(self.schedule_error(format!("{} {problem}", self.runs_at(earlier.at, later.at))))
    }

    fn runs_at(&self, first: Timestamp, second: Timestamp) -> String {
        let time = |at: Timestamp| describe_time(at.as_millisecond(), self.timezone());
        format!("the runs at {} and {}", time(first), time(second))
    }

    /// Pairs of consecutive runs, by the first one's time. A year of one-minute runs is too many
    /// to try at each publish, so these are the ones where a pattern can break: a whole day, each
    /// midnight of five weeks, each month's end, and the hours around each change of the clocks.
    fn sample_neighbours(
        &self,
        parameters: &Parameters,
        from: Timestamp,
    ) -> Result<BTreeMap<Timestamp, (Slot, Slot)>, Error> {
        let hours = SignedDuration::from_hours;
        let zone = self.timezone();
        let today = zone.to_datetime(from).date();
        let days = today.series(1.day()).skip(1).take(35);
        let months = today.first_of_month().series(1.month()).skip(1).take(13);
        let midnights = days
            .chain(months)
            .filter_map(|day| zone.to_timestamp(day.into()).ok());
        let changes = zone
            .following(from)
            .take(2)
            .map(|change| change.timestamp());
        let stretches = std::iter::once((from, hours(0), hours(25)))
            .chain(midnights.map(|midnight| (midnight, crate::time::SECOND, hours(0))))
            .chain(changes.map(|change| (change, hours(2), hours(3))));

        let mut pairs = BTreeMap::new();
        for (time, before, after) in stretches {
            let start = time.checked_sub(before).map_err(Error::invalid)?;
            let end = time.checked_add(after).map_err(Error::invalid)?;
            let mut current = self.previous_slot(parameters, start)?;
            while let Some(earlier) = current.filter(|slot| slot.at <= end) {
                current = self.next_slot(parameters, earlier.at)?;
                if let Some(later) = &current {
                    pairs.insert(earlier.at, (earlier, later.clone()));
                }
            }
        }
        Ok(pairs)
    }
}
