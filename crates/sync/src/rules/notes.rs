//! Notes: the offsets at which a run saw each span of time.
//!
//! Without them, one record stamped in the future would pin every time look-up, and each window
//! would have to be read from there.

use std::collections::{BTreeMap, HashMap};

use kakehi_job::Window;
use kakehi_kafka::{KafkaPartition, Offset, OffsetRange};
use serde::{Deserialize, Serialize};

use crate::Offsets;
use crate::offsets::only;

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
/// Buckets double in width beyond 2^12 of them from the window, so that timestamps scattered over
/// centuries make few notes.
const FINE_BITS: u32 = 12;
/// For one bucket and Kafka partition. Past it, the two nearest ranges merge.
const MOST_RANGES: usize = 32;
/// Offsets this near are nearly always fetched together.
const NEAR: i64 = 16;

/// Every record of one bucket that a run met lies at these offsets. Others lie there too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Note {
    /// The start of the bucket.
    pub bucket: i64,
    /// From the oldest of those records to just past the newest.
    pub span: Window,
    pub offsets: Offsets,
}

impl Note {
    pub fn absorb(&mut self, other: &Self) {
        self.span = hull(self.span, other.span);
        self.offsets.extend(other.offsets.iter());
    }
}

pub(crate) fn hull(left: Window, right: Window) -> Window {
    Window {
        start: left.start.min(right.start),
        end: left.end.max(right.end),
    }
}

/// Takes notes as records go by, in offset order within each Kafka partition.
pub(crate) struct Notebook {
    origin: i64,
    width: i64,
    pages: Vec<Page>,
    index: HashMap<(i64, i64, KafkaPartition), usize>,
    /// The page of the last record, which most often is the next one's too.
    open: usize,
}

struct Page {
    bucket: Window,
    partition: KafkaPartition,
    span: Window,
    ranges: Vec<OffsetRange>,
}

impl Notebook {
    /// Buckets line up with `window`, and so with the other windows of its schedule.
    pub fn new(window: Window) -> Self {
        Self {
            origin: window.start,
            width: window.end.saturating_sub(window.start).clamp(MINUTE, HOUR),
            pages: Vec::new(),
            index: HashMap::new(),
            open: 0,
        }
    }

    #[inline]
    pub fn note(&mut self, partition: KafkaPartition, offset: Offset, time: i64) {
        // The last instant of all has no half-open span, and no window holds the one before.
        let time = time.min(i64::MAX - 1);
        let fits = |page: &Page| page.partition == partition && page.bucket.contains(time);
        if !self.pages.get(self.open).is_some_and(fits) {
            self.turn_to(partition, time);
        }
        let page = &mut self.pages[self.open];
        page.span.start = page.span.start.min(time);
        page.span.end = page.span.end.max(time + 1);
        match page.ranges.last_mut() {
            Some(last) if offset.0 - last.end.0 <= NEAR => last.end = only(offset).end,
            _ => page.begin_range(offset),
        }
    }

    fn turn_to(&mut self, partition: KafkaPartition, time: i64) {
        let bucket = self.bucket(time);
        let key = (bucket.start, bucket.end, partition);
        self.open = *self.index.entry(key).or_insert(self.pages.len());
        if self.open == self.pages.len() {
            self.pages.push(Page {
                bucket,
                partition,
                span: Window {
                    start: time,
                    end: time,
                },
                ranges: Vec::new(),
            });
        }
    }

    fn bucket(&self, time: i64) -> Window {
        let (origin, width) = (i128::from(self.origin), i128::from(self.width));
        let index = (i128::from(time) - origin).div_euclid(width);
        let shift = (i128::BITS - index.abs().leading_zeros()).saturating_sub(FINE_BITS);
        let first = index >> shift << shift;
        let instant =
            |index: i128| (origin + index * width).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Window {
            start: instant(first),
            end: instant(first + (1 << shift)),
        }
    }

    pub fn close(self) -> Vec<Note> {
        merged(self.pages.into_iter().map(|page| {
            Note {
                bucket: page.bucket.start,
                span: page.span,
                offsets: page
                    .ranges
                    .iter()
                    .map(|&range| (page.partition, range))
                    .collect(),
            }
        }))
    }
}

impl Page {
    fn begin_range(&mut self, offset: Offset) {
        let ranges = &mut self.ranges;
        ranges.push(only(offset));
        if ranges.len() > MOST_RANGES
            && let Some(after) =
                (1..ranges.len()).min_by_key(|&next| ranges[next].start.0 - ranges[next - 1].end.0)
        {
            ranges[after - 1].end = ranges.remove(after).end;
        }
    }
}

/// One note for each bucket.
pub(crate) fn merged(notes: impl IntoIterator<Item = Note>) -> Vec<Note> {
    let mut by_bucket: BTreeMap<i64, Note> = BTreeMap::new();
    for note in notes {
        by_bucket
            .entry(note.bucket)
            .and_modify(|kept| kept.absorb(&note))
            .or_insert(note);
    }
    by_bucket.into_values().collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const FIRST_HOUR: Window = Window {
        start: 0,
        end: HOUR,
    };

    #[test]
    fn every_record_is_found_again_by_its_time_however_wild() {
        let mut random = StdRng::seed_from_u64(2);
        let mut notebook = Notebook::new(FIRST_HOUR);
        let times: Vec<i64> = (0..3000)
            .map(|_| random.random_range(0..i64::MAX) >> random.random_range(0..45))
            .collect();
        for (offset, &time) in (0..).zip(&times) {
            notebook.note(KafkaPartition(0), Offset(offset * 20), time);
        }
        let notes = notebook.close();
        for (offset, &time) in (0..).zip(&times) {
            let holds = |note: &Note| {
                note.span.contains(time)
                    && note
                        .offsets
                        .contains(KafkaPartition(0), Offset(offset * 20))
            };
            assert!(notes.iter().any(holds), "{offset} at {time}");
        }
    }

    #[test]
    fn a_straggler_does_not_stretch_its_windows_range() {
        let mut notebook = Notebook::new(FIRST_HOUR);
        for offset in 0..10_000 {
            let time = if offset == 9_000 {
                5
            } else {
                offset / 100 * HOUR
            };
            notebook.note(KafkaPartition(0), Offset(offset), time);
        }
        let notes = notebook.close();
        assert_eq!(notes.len(), 100);
        assert_eq!(notes[0].offsets.len(), 101);
    }
}
