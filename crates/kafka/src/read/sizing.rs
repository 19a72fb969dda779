//! How much to ask of the brokers at once.
//!
//! librdkafka unpacks a whole fetch response into memory, and no setting bounds the result: a
//! megabyte of small or repetitive records becomes a hundred. So a reader starts with small
//! fetches of a few partitions, watches what they unpack to, and resizes. It holds a read-ahead and
//! one round of fetches, from which records are taken a slice at a time. A broker always sends at
//! least one whole batch, so the producer's batch size is the floor.

/// What librdkafka allocates for each record beside its bytes.
pub(super) const RECORD_OVERHEAD: usize = 320;

const SMALLEST: usize = 16 << 10;
/// Larger fetches save no more round trips than they cost in cache misses.
const LARGEST: usize = 2 << 20;
/// The last fetch of a range runs past its end, so a range should take several.
const FETCHES_IN_A_RANGE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FetchSize {
    /// Compressed bytes for each partition.
    pub bytes: usize,
    /// How many partitions are fetched at once.
    pub partitions: usize,
}

/// What a fetch unpacked to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Unpacked {
    pub records: usize,
    pub memory: usize,
}

impl FetchSize {
    pub fn initial(memory: usize) -> Self {
        Self::spread((memory / 64).min(512 << 10), 8)
    }

    fn spread(total: usize, most: usize) -> Self {
        let partitions = (total / SMALLEST).clamp(1, most);
        let bytes = (total / partitions).clamp(SMALLEST, LARGEST);
        Self { bytes, partitions }
    }

    pub fn total(self) -> usize {
        self.bytes * self.partitions
    }

    /// A smaller size, when the `round` bytes that were queued come near the limit.
    pub fn shrunk(self, round: usize, memory: usize) -> Option<Self> {
        if round <= memory / 4 * 3 {
            return None;
        }
        let smaller = Self::spread(
            self.total() / round.div_ceil(target(memory)),
            self.partitions,
        );
        (smaller.total() < self.total()).then_some(smaller)
    }

    /// A larger size, when the `largest` fetch of one partition was small and ranges are long.
    /// Resizing reconnects, which only pays for a large step.
    pub fn grown(self, largest: Unpacked, mean_range: usize, memory: usize) -> Option<Self> {
        const PARTITIONS: usize = 2;
        let by_memory = (target(memory) / PARTITIONS).checked_div(largest.memory)?;
        let by_range = (mean_range / FETCHES_IN_A_RANGE).checked_div(largest.records)?;
        let factor = by_memory.min(by_range).min(LARGEST / self.bytes);
        (factor >= 4).then_some(Self {
            bytes: self.bytes * factor,
            partitions: PARTITIONS,
        })
    }
}

/// How much may be queued before librdkafka holds the next fetch back.
///
/// When it finds the queue full it sleeps for a millisecond, which is as long as a megabyte takes to
/// process. But it does not know where a range ends, so what it reads ahead there is wasted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ReadAhead {
    pub records: usize,
    pub kilobytes: usize,
}

impl ReadAhead {
    pub fn most(memory: usize) -> Self {
        let bytes = target(memory) / 2;
        Self {
            records: (bytes / RECORD_OVERHEAD).max(1),
            kilobytes: (bytes >> 10).max(1),
        }
    }

    /// Little beside the ranges that are fetched at once, which have that many `offsets`.
    pub fn sparing(self, offsets: usize) -> Self {
        let records = (offsets / (2 * FETCHES_IN_A_RANGE)).clamp(1, self.records);
        Self { records, ..self }
    }
}

/// The round to aim for leaves room for data that turns out more compressible further on.
fn target(memory: usize) -> usize {
    (memory / 5).clamp(1, 8 << 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMORY: usize = 64 << 20;
    const ONE_BATCH: Unpacked = Unpacked {
        records: 260,
        memory: 260 * (500 + RECORD_OVERHEAD),
    };

    fn size(kilobytes: usize, partitions: usize) -> FetchSize {
        let bytes = kilobytes << 10;
        FetchSize { bytes, partitions }
    }

    #[test]
    fn long_ranges_of_ordinary_records_get_large_fetches() {
        assert_eq!(FetchSize::initial(MEMORY), size(64, 8));
        assert_eq!(
            size(64, 8).grown(ONE_BATCH, 500_000, MEMORY),
            Some(size(1216, 2))
        );
    }

    #[test]
    fn short_ranges_keep_small_fetches() {
        assert_eq!(size(64, 8).grown(ONE_BATCH, 5_000, MEMORY), None);
        assert_eq!(
            size(64, 8).grown(Unpacked::default(), 500_000, MEMORY),
            None
        );
    }

    #[test]
    fn reading_ahead_wastes_little_on_short_ranges() {
        let most = ReadAhead::most(MEMORY);
        assert_eq!(most.sparing(0).records, 1);
        assert_eq!(most.sparing(1_600).records, 100);
        assert_eq!(most.sparing(1_000_000), most);
    }

    #[test]
    fn records_that_unpack_to_much_shrink_the_fetch_down_to_a_floor() {
        assert_eq!(size(1024, 2).shrunk(MEMORY / 4, MEMORY), None);
        assert_eq!(size(1024, 2).shrunk(MEMORY, MEMORY), Some(size(128, 2)));
        assert_eq!(size(64, 8).shrunk(10 * MEMORY, MEMORY), Some(size(16, 1)));
        assert_eq!(size(16, 1).shrunk(10 * MEMORY, MEMORY), None);
    }
}
