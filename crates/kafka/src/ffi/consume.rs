//! Batch consumption through librdkafka's per-partition consumer, which needs no consumer group.

use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::RDKafkaErrorCode;

use super::message::Message;
use crate::connection::Client;
use crate::{KafkaPartition, Offset};

/// Each message is visited to take, sift, read and free it. This many stay in the processor's cache
/// from the first visit to the last.
const SLICE: usize = 256;
/// How many messages before its turn one is asked for from memory.
const PREFETCH: usize = 2;

/// The started partitions of one topic, all feeding one queue, and the messages last taken
/// from it. Closing a client hangs while any of these is alive, so they live and die together.
pub(crate) struct Feed {
    name: CString,
    topic: NonNull<sys::rd_kafka_topic_t>,
    queue: *mut sys::rd_kafka_queue_t,
    started: Vec<KafkaPartition>,
    taken: Vec<*mut sys::rd_kafka_message_t>,
    left_of_round: usize,
    client: Client<BaseConsumer>,
}

// SAFETY: librdkafka's handles belong to no thread. It is not `Sync`: batch consumption, and the
// lazy parsing of headers, must not run on two threads at once.
unsafe impl Send for Feed {}

fn last_error() -> RDKafkaErrorCode {
    // SAFETY: it reads a thread-local value.
    unsafe { sys::rd_kafka_last_error() }.into()
}

impl Feed {
    pub(crate) fn new(client: Client<BaseConsumer>, name: &str) -> Result<Self, RDKafkaErrorCode> {
        let name = CString::new(name).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
        let native = client.client().native_ptr();
        // SAFETY: the client is live and the name is copied.
        let topic = unsafe { sys::rd_kafka_topic_new(native, name.as_ptr(), ptr::null_mut()) };
        Ok(Self {
            name,
            topic: NonNull::new(topic).ok_or_else(last_error)?,
            // SAFETY: the client is live.
            queue: unsafe { sys::rd_kafka_queue_new(native) },
            started: Vec::new(),
            taken: Vec::new(),
            left_of_round: 0,
            client,
        })
    }

    pub(crate) fn client(&self) -> &Client<BaseConsumer> {
        &self.client
    }

    /// Fetches the partition from `offset` on. What was queued from an earlier start is dropped.
    pub(crate) fn start(
        &mut self,
        partition: KafkaPartition,
        offset: Offset,
    ) -> Result<(), RDKafkaErrorCode> {
        // A negative offset would mean "the end" or "the stored offset".
        if offset.0 < 0 || partition.0 < 0 {
            return Err(RDKafkaErrorCode::InvalidArgument);
        }
        self.stop(partition);
        self.forward(partition);
        // SAFETY: the topic handle is live.
        if unsafe { sys::rd_kafka_consume_start(self.topic.as_ptr(), partition.0, offset.0) } != 0 {
            return Err(last_error());
        }
        self.started.push(partition);
        Ok(())
    }

    pub(crate) fn stop(&mut self, partition: KafkaPartition) {
        let Some(index) = self.started.iter().position(|&other| other == partition) else {
            return;
        };
        self.started.swap_remove(index);
        // SAFETY: the topic handle is live and the partition was started.
        unsafe { sys::rd_kafka_consume_stop(self.topic.as_ptr(), partition.0) };
        // Stopping cuts the forwarding. A response that is being parsed at this moment would
        // then stay in the partition's own queue, and in memory, until the client closes.
        self.forward(partition);
    }

    fn forward(&self, partition: KafkaPartition) {
        let client = self.client.client().native_ptr();
        // SAFETY: the client and our queue are live; the reference that we take is given back.
        unsafe {
            let own = sys::rd_kafka_queue_get_partition(client, self.name.as_ptr(), partition.0);
            if !own.is_null() {
                sys::rd_kafka_queue_forward(own, self.queue);
                sys::rd_kafka_queue_destroy(own);
            }
        }
    }

    /// Takes the next slice of a round, and says whether it is the last. A round is all that is
    /// queued when its first message comes, for which this waits up to `wait`.
    pub(crate) fn take(&mut self, wait: Duration) -> bool {
        if self.left_of_round == 0 {
            self.consume(1, wait);
            // SAFETY: our queue is live.
            self.left_of_round = unsafe { sys::rd_kafka_queue_length(self.queue) };
        }
        let slice = self.left_of_round.min(SLICE);
        self.consume(slice, Duration::ZERO);
        self.left_of_round -= slice;
        self.left_of_round == 0
    }

    fn consume(&mut self, most: usize, wait: Duration) {
        self.taken.reserve(most);
        let room = self.taken.spare_capacity_mut().as_mut_ptr().cast();
        // SAFETY: there is room for `most` pointers, and the call says how many it wrote.
        unsafe {
            let count =
                sys::rd_kafka_consume_batch_queue(self.queue, milliseconds(wait), room, most);
            let length = self.taken.len() + usize::try_from(count).unwrap_or(0);
            self.taken.set_len(length);
        }
    }

    /// Visits the taken messages in order, and frees those that are not kept.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(Message<'_>) -> bool) {
        // SAFETY: we own each message, and one that is destroyed leaves the list.
        self.taken.retain(|&raw| unsafe {
            let kept = keep(Message::new(raw));
            if !kept {
                sys::rd_kafka_message_destroy(raw);
            }
            kept
        });
    }

    pub(crate) fn release(&mut self) {
        self.retain(|_| false);
    }

    #[inline]
    pub(crate) fn taken(&self) -> impl ExactSizeIterator<Item = Message<'_>> {
        // SAFETY: the messages are freed only through `&mut self`.
        let message = |&raw| unsafe { Message::new(raw) };
        let mut ahead = self.taken.iter().skip(PREFETCH).map(message);
        self.taken.iter().map(move |raw| {
            ahead.next().inspect(Message::prefetch);
            message(raw)
        })
    }

    /// For each started partition, the offset after the last record or transaction marker taken.
    pub(crate) fn positions(&self) -> Vec<(KafkaPartition, Offset)> {
        let name = self.name.to_string_lossy();
        let mut list = TopicPartitionList::with_capacity(self.started.len());
        for partition in &self.started {
            list.add_partition(&name, partition.0);
        }
        // SAFETY: the client and the list are live.
        unsafe { sys::rd_kafka_position(self.client.client().native_ptr(), list.ptr()) };
        let positions = list.elements().into_iter();
        positions
            .filter_map(|entry| match entry.offset() {
                rdkafka::Offset::Offset(at) => {
                    Some((KafkaPartition(entry.partition()), Offset(at)))
                }
                _ => None,
            })
            .collect()
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.release();
        while let Some(&partition) = self.started.last() {
            self.stop(partition);
        }
        // SAFETY: made in `new`, destroyed only here, with no partition running.
        unsafe {
            sys::rd_kafka_queue_destroy(self.queue);
            sys::rd_kafka_topic_destroy(self.topic.as_ptr());
        }
    }
}

pub(super) fn milliseconds(duration: Duration) -> i32 {
    i32::try_from(duration.as_millis()).unwrap_or(i32::MAX)
}
