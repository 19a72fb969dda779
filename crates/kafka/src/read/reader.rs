//! The range reader. It finishes on position, never on silence or on a last record: the last
//! offsets of a range may be transaction markers, aborted records or gaps left by compaction.

use std::collections::{BTreeMap, VecDeque};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::types::RDKafkaErrorCode as Code;

use super::cluster::{self, RETRY_PAUSE};
use super::cursor::Cursor;
use super::sizing::{FetchSize, RECORD_OVERHEAD, ReadAhead, Unpacked};
use super::topic::MISSING_TOPIC_GRACE;
use super::{Loss, ReadError, Topic};
use crate::ffi::consume::Feed;
use crate::{KafkaPartition, Message, Offset, OffsetRange};

const POLL: Duration = Duration::from_millis(100);
/// How often a read that is stuck asks why, and how long it waits for each answer.
const INQUIRY: Duration = Duration::from_secs(1);

/// Delivers each committed record of its ranges once, in offset order within a partition.
pub struct Reader {
    topic: Topic,
    memory: usize,
    feed: Option<Feed>,
    /// The partitions being fetched. Their number bounds memory, however many brokers answer.
    running: Vec<Cursor>,
    waiting: VecDeque<Cursor>,
    size: FetchSize,
    /// Asks for a new connection with this size, once the caller has let go of the batch.
    next_size: Option<FetchSize>,
    resized: bool,
    /// What has been taken of the current round.
    round: BTreeMap<KafkaPartition, Unpacked>,
    largest_fetch: Unpacked,
    /// Time spent waiting since the last progress. The caller's own time does not count.
    stalled: Duration,
    inquired_at: Duration,
    last_signal: Option<Code>,
    /// Held back until the records that came before it are delivered.
    error: Option<ReadError>,
    finished: bool,
}

/// Records that live until the next call to [`Reader::next_batch`].
pub struct Batch<'a>(&'a Feed);

impl<'a> Batch<'a> {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Message<'a>> + use<'a> {
        self.0.taken()
    }

    pub fn len(&self) -> usize {
        self.0.taken().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// An error or an end of log that came in line with a partition's records.
struct Signal {
    partition: KafkaPartition,
    code: Code,
}

impl Reader {
    pub(super) fn new(
        topic: Topic,
        ranges: &[(KafkaPartition, OffsetRange)],
        memory: usize,
    ) -> Self {
        Self {
            topic,
            memory,
            feed: None,
            running: Vec::new(),
            waiting: Cursor::for_ranges(ranges).into(),
            size: FetchSize::initial(memory),
            next_size: None,
            resized: false,
            round: BTreeMap::new(),
            largest_fetch: Unpacked::default(),
            stalled: Duration::ZERO,
            inquired_at: Duration::ZERO,
            last_signal: None,
            error: None,
            finished: false,
        }
    }

    /// `None` once every range is passed. While brokers answer, it returns within 100 ms, with an
    /// empty batch if need be; while they do not, within seconds. An error comes after
    /// all the records before it, and calling again tries the same offsets again.
    pub fn next_batch(&mut self) -> Result<Option<Batch<'_>>, ReadError> {
        if let Some(error) = self.error.take() {
            self.next_size.get_or_insert(self.size);
            return Err(error);
        }
        if self.running.is_empty() && self.waiting.is_empty() {
            self.feed = None;
            if !self.finished {
                self.topic.confirm_identity()?;
                self.finished = true;
            }
            return Ok(None);
        }
        if let Some(size) = self.next_size.take() {
            self.feed = None;
            self.round.clear();
            self.size = size;
            for cursor in self.running.drain(..) {
                self.waiting.push_front(cursor);
            }
        }
        let mut feed = match self.feed.take() {
            Some(feed) => feed,
            None => self.connect()?,
        };
        feed.release();
        self.error = self.step(&mut feed).err();
        Ok(Some(Batch(self.feed.insert(feed))))
    }

    /// Gives up the offsets of `partition` below `until`, as when their loss is accepted.
    pub fn skip(&mut self, partition: KafkaPartition, until: Offset) {
        self.next_size.get_or_insert(self.size);
        for cursor in self.running.iter_mut().chain(&mut self.waiting) {
            if cursor.partition == partition {
                cursor.advance(until);
            }
        }
    }

    /// The offsets still to pass, for progress reports.
    pub fn unread(&self) -> u64 {
        self.cursors().map(Cursor::unread).sum()
    }

    fn cursors(&self) -> impl Iterator<Item = &Cursor> {
        self.running.iter().chain(&self.waiting)
    }

    fn mean_range(&self) -> usize {
        let ranges: usize = self.cursors().map(Cursor::range_count).sum();
        usize::try_from(self.unread()).unwrap_or(usize::MAX) / ranges.max(1)
    }

    fn read_ahead(&self) -> ReadAhead {
        let most = ReadAhead::most(self.memory);
        let at_once = self.size.partitions.min(self.waiting.len());
        let sparing = most.sparing(self.mean_range().saturating_mul(at_once));
        let is_worth_asking = sparing != most && self.unread() > 4 * most.records as u64;
        match is_worth_asking && self.wants_most_of_what_lies_ahead() {
            true => most,
            false => sparing,
        }
    }

    /// As a scheduled run does, whose ranges end where the log ends.
    fn wants_most_of_what_lies_ahead(&self) -> bool {
        let partitions: Vec<_> = self.cursors().map(|cursor| cursor.partition).collect();
        let Ok(ends) = self.topic.try_ends(&partitions, INQUIRY) else {
            return false;
        };
        let ahead = |cursor: &Cursor| {
            let end = (*ends.get(&cursor.partition)?)?;
            Some(OffsetRange::new(cursor.span()?.start, end).len())
        };
        let ahead: Option<u64> = self.cursors().map(ahead).sum();
        ahead.is_some_and(|ahead| ahead / 5 * 4 <= self.unread())
    }

    fn connect(&self) -> Result<Feed, ReadError> {
        let ahead = self.read_ahead();
        let client = cluster::consumer(
            self.topic.connection(),
            &[
                ("isolation.level", "read_committed"),
                ("auto.offset.reset", "error"),
                ("enable.auto.commit", "false"),
                ("enable.auto.offset.store", "false"),
                ("enable.partition.eof", "true"),
                ("check.crcs", "true"),
                ("max.partition.fetch.bytes", &self.size.bytes.to_string()),
                ("fetch.max.bytes", &self.size.total().to_string()),
                // It caps the first guess at an lz4 batch's size, and must not exceed the line above.
                ("message.max.bytes", &self.size.total().to_string()),
                ("queued.min.messages", &ahead.records.to_string()),
                ("queued.max.messages.kbytes", &ahead.kilobytes.to_string()),
                ("fetch.queue.backoff.ms", "1"),
                // What we ask for exists already, so a broker has nothing to wait for.
                ("fetch.min.bytes", "1"),
                ("fetch.wait.max.ms", "2"),
                ("fetch.error.backoff.ms", "100"),
            ],
        )?;
        Feed::new(client, self.topic.name()).map_err(|code| self.failure(code))
    }

    fn step(&mut self, feed: &mut Feed) -> Result<(), ReadError> {
        let started = Instant::now();
        self.start_waiting(feed)?;
        let ends_round = feed.take(POLL);
        let unread = |running: &[Cursor]| running.iter().map(Cursor::unread).sum::<u64>();
        let before = unread(&self.running);
        let signals = self.sift(feed);
        if ends_round {
            self.pass_markers(feed, &signals);
            self.review_size();
        }
        let progressed = unread(&self.running) < before;
        self.follow(feed, &signals)?;
        if progressed {
            (self.stalled, self.inquired_at) = (Duration::ZERO, Duration::ZERO);
            self.last_signal = None;
            return Ok(());
        }
        if self.stalled >= self.inquired_at + INQUIRY {
            self.inquire()?;
            self.inquired_at = self.stalled + started.elapsed();
        }
        self.stalled += started.elapsed();
        self.give_up_if_stalled(feed)
    }

    fn start_waiting(&mut self, feed: &mut Feed) -> Result<(), ReadError> {
        while self.running.len() < self.size.partitions
            && let Some(mut cursor) = self.waiting.pop_front()
        {
            let outcome = restart(feed, &mut cursor);
            self.running.push(cursor);
            outcome.map_err(|code| self.failure(code))?;
        }
        Ok(())
    }

    /// Leaves only wanted records in the feed, and moves the cursors past all that was taken.
    fn sift(&mut self, feed: &mut Feed) -> Vec<Signal> {
        let mut signals: Vec<Signal> = Vec::new();
        let mut fetches = vec![Unpacked::default(); self.running.len()];
        let mut index = 0;
        feed.retain(|message| {
            let partition = message.partition();
            let is_it = |cursor: &Cursor| cursor.partition == partition;
            if !self.running.get(index).is_some_and(is_it) {
                match self.running.iter().position(is_it) {
                    Some(found) => index = found,
                    None => return false,
                }
            }
            // librdkafka skips a batch that it cannot decode and carries on. Whatever follows
            // a signal must therefore not move the cursor.
            if signals.iter().any(|signal| signal.partition == partition) {
                return false;
            }
            let cursor = &mut self.running[index];
            if let Some(code) = message.signal() {
                if code == Code::PartitionEOF {
                    cursor.advance(message.offset());
                }
                signals.push(Signal { partition, code });
                return false;
            }
            let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
            fetches[index].records += 1;
            fetches[index].memory +=
                RECORD_OVERHEAD + length(message.key()) + length(message.value());
            cursor.accept(message.offset())
        });
        for (cursor, fetch) in self.running.iter().zip(fetches) {
            let sum = self.round.entry(cursor.partition).or_default();
            sum.records += fetch.records;
            sum.memory += fetch.memory;
        }
        signals
    }

    /// Transaction markers are never delivered, and show only in the position.
    fn pass_markers(&mut self, feed: &Feed, signals: &[Signal]) {
        for (partition, position) in feed.positions() {
            if !signals.iter().any(|signal| signal.partition == partition)
                && let Some(cursor) = self.running.iter_mut().find(|it| it.partition == partition)
            {
                cursor.advance(position);
            }
        }
    }

    fn review_size(&mut self) {
        let fetches = std::mem::take(&mut self.round);
        let round = fetches.values().map(|fetch| fetch.memory).sum();
        self.next_size = self.size.shrunk(round, self.memory);
        let largest = fetches.values().max_by_key(|fetch| fetch.memory);
        // Growing once, and never after shrinking, rules out a see-saw.
        if let Some(&largest) = largest
            && largest.memory > self.largest_fetch.memory
        {
            self.largest_fetch = largest;
            if !self.resized && self.next_size.is_none() {
                self.next_size = self.size.grown(largest, self.mean_range(), self.memory);
            }
        }
        self.resized |= self.next_size.is_some();
    }

    /// Stops finished partitions, jumps over long gaps, and starts again after a signal.
    fn follow(&mut self, feed: &mut Feed, signals: &[Signal]) -> Result<(), ReadError> {
        self.running.retain(|cursor| {
            let finished = cursor.current().is_none();
            if finished {
                feed.stop(cursor.partition);
            }
            !finished
        });
        let mut troubled = Vec::new();
        for cursor in &self.running {
            if let Some(signal) = signals.iter().find(|it| it.partition == cursor.partition) {
                self.refuse_if_final(cursor, signal.code)?;
                self.last_signal = Some(signal.code);
                troubled.push(cursor.partition);
            }
        }
        if !troubled.is_empty() {
            self.inquire()?;
            thread::sleep(RETRY_PAUSE);
        }
        // The next fetch would cover a shorter gap anyway.
        let reach = i64::try_from(self.largest_fetch.records).unwrap_or(i64::MAX);
        let restarted = self.running.iter_mut().try_for_each(|cursor| {
            let gap = cursor
                .current()
                .map_or(0, |next| next.start.0 - cursor.fetched.0);
            match gap > reach || troubled.contains(&cursor.partition) {
                true => restart(feed, cursor),
                false => Ok(()),
            }
        });
        restarted.map_err(|code| self.failure(code))?;
        // Started now, they are fetched while the caller works on this batch.
        match self.next_size {
            None => self.start_waiting(feed),
            Some(_) => Ok(()),
        }
    }

    fn refuse_if_final(&self, cursor: &Cursor, code: Code) -> Result<(), ReadError> {
        let topic = self.topic.name().to_owned();
        match code {
            Code::TopicAuthorizationFailed => Err(ReadError::Denied { topic }),
            Code::BadMessage
            | Code::BadCompression
            | Code::NotImplemented
            | Code::InvalidMessage
            | Code::MessageSizeTooLarge
            | Code::UnsupportedCompressionType => Err(ReadError::Corrupt {
                topic,
                partition: cursor.partition,
                offset: cursor.fetched,
                cause: code.to_string(),
            }),
            // The new leader's log parts from the one that we were reading, whatever its length.
            Code::LogTruncation => match cursor.span() {
                Some(range) => Err(self.gone(cursor.partition, range, Loss::Truncated)),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Asks whether the wanted offsets still exist. No answer proves nothing, and is left to the
    /// timeout. Since Kafka 2.2 a new leader gives no offsets until it has caught up (KIP-207),
    /// so a short log is not a passing state.
    fn inquire(&self) -> Result<(), ReadError> {
        let topic = self.topic.name().to_owned();
        match self.topic.try_is_same(INQUIRY) {
            Ok(true) => {}
            Ok(false) => return Err(ReadError::Replaced { topic }),
            Err(Code::UnknownTopicOrPartition) if self.stalled > MISSING_TOPIC_GRACE => {
                return Err(ReadError::Replaced { topic });
            }
            Err(_) => return Ok(()),
        }
        let partitions: Vec<_> = self.running.iter().map(|cursor| cursor.partition).collect();
        let extents = self
            .topic
            .try_extents(&partitions, INQUIRY)
            .unwrap_or_default();
        for cursor in &self.running {
            let (Some(extent), Some(span)) = (extents.get(&cursor.partition), cursor.span()) else {
                continue;
            };
            if span.start < extent.first {
                let range = OffsetRange::new(span.start, extent.first.min(span.end));
                return Err(self.gone(cursor.partition, range, Loss::Expired));
            }
            if let Some(range) = cursor.unread_from(extent.end) {
                return Err(self.gone(cursor.partition, range, Loss::Truncated));
            }
        }
        Ok(())
    }

    fn give_up_if_stalled(&self, feed: &Feed) -> Result<(), ReadError> {
        let stuck = self
            .running
            .iter()
            .find_map(|it| Some((it.partition, it.span()?)));
        match stuck {
            Some((partition, unread)) if self.stalled >= self.topic.timeout() => {
                let signal = self.last_signal.map(|code| code.to_string());
                let otherwise = signal.unwrap_or_else(|| "the broker does not answer".to_owned());
                Err(ReadError::Stalled {
                    topic: self.topic.name().to_owned(),
                    partition,
                    unread,
                    waited: self.stalled,
                    cause: cluster::cause(feed.client(), otherwise, self.stalled),
                })
            }
            _ => Ok(()),
        }
    }

    fn gone(&self, partition: KafkaPartition, range: OffsetRange, loss: Loss) -> ReadError {
        ReadError::Gone {
            topic: self.topic.name().to_owned(),
            partition,
            range,
            loss,
        }
    }

    fn failure(&self, code: Code) -> ReadError {
        ReadError::Other {
            topic: self.topic.name().to_owned(),
            cause: code.to_string(),
        }
    }
}

fn restart(feed: &mut Feed, cursor: &mut Cursor) -> Result<(), Code> {
    let from: Offset = cursor.current().map_or(cursor.fetched, |range| range.start);
    cursor.fetched = from;
    feed.start(cursor.partition, from)
}
