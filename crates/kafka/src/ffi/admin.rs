//! The admin requests that kakehi needs. The safe API would open a second client for them.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr::{self, NonNull};
use std::slice;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings as sys;
use rdkafka::client::NativeClient;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::consume::milliseconds;
use crate::{KafkaPartition, Offset};

type Offsets = BTreeMap<KafkaPartition, Option<Offset>>;

/// The offset that a ListOffsets request asks for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    First,
    Stable,
    HighWatermark,
    /// The first stable record with this timestamp or a later one.
    Time(i64),
}

/// A successful reply. What its accessors return lives as long as it does.
struct Reply(NonNull<sys::rd_kafka_event_t>);

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: we own the event.
        unsafe { sys::rd_kafka_event_destroy(self.0.as_ptr()) };
    }
}

fn check(code: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    match code {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        error => Err(error.into()),
    }
}

/// # Safety
/// `error` is null or live.
unsafe fn check_object(error: *const sys::rd_kafka_error_t) -> Result<(), RDKafkaErrorCode> {
    // SAFETY: the caller's promise; librdkafka reads null as no error.
    check(unsafe { sys::rd_kafka_error_code(error) })
}

fn request(
    client: &NativeClient,
    timeout: Duration,
    send: impl FnOnce(*mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Result<Reply, RDKafkaErrorCode> {
    let timeout = milliseconds(timeout);
    // SAFETY: the client is live, and the request copies its options. A reply that comes after
    // its queue is destroyed is dropped.
    unsafe {
        let queue = sys::rd_kafka_queue_new(client.ptr());
        let any = sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
        let options = sys::rd_kafka_AdminOptions_new(client.ptr(), any);
        sys::rd_kafka_AdminOptions_set_request_timeout(options, timeout, ptr::null_mut(), 0);
        send(options, queue);
        sys::rd_kafka_AdminOptions_destroy(options);
        let event = sys::rd_kafka_queue_poll(queue, timeout.saturating_add(100));
        sys::rd_kafka_queue_destroy(queue);
        let reply = Reply(NonNull::new(event).ok_or(RDKafkaErrorCode::OperationTimedOut)?);
        check(sys::rd_kafka_event_error(event))?;
        Ok(reply)
    }
}

fn list(
    topic: &str,
    entries: impl Iterator<Item = (KafkaPartition, rdkafka::Offset)>,
) -> Result<TopicPartitionList, RDKafkaErrorCode> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in entries {
        list.add_partition(topic, partition.0)
            .set_offset(offset)
            .map_err(|_| RDKafkaErrorCode::InvalidArgument)?;
    }
    Ok(list)
}

/// One request to each leader. `None` answers a time that no record reaches.
pub(crate) fn list_offsets(
    client: &NativeClient,
    topic: &str,
    partitions: &[KafkaPartition],
    wanted: Wanted,
    timeout: Duration,
) -> Result<Offsets, RDKafkaErrorCode> {
    use sys::rd_kafka_IsolationLevel_t::{
        RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED as COMMITTED,
        RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED as UNCOMMITTED,
    };
    let (query, isolation) = match wanted {
        Wanted::First => (rdkafka::Offset::Beginning, COMMITTED),
        Wanted::Stable => (rdkafka::Offset::End, COMMITTED),
        Wanted::HighWatermark => (rdkafka::Offset::End, UNCOMMITTED),
        // Negative times are the protocol's codes for the two ends.
        Wanted::Time(time) => (rdkafka::Offset::Offset(time.max(0)), COMMITTED),
    };
    let list = list(
        topic,
        partitions.iter().map(|&partition| (partition, query)),
    )?;
    // SAFETY: every pointer is live, and the list is copied. Both levels are valid, so no error
    // object comes back.
    let reply = request(client, timeout, |options, queue| unsafe {
        sys::rd_kafka_AdminOptions_set_isolation_level(options, isolation);
        sys::rd_kafka_ListOffsets(client.ptr(), list.ptr(), options, queue);
    })?;

    let mut count = 0;
    // SAFETY: the reply answers a ListOffsets request.
    let answers = unsafe {
        let result = sys::rd_kafka_event_ListOffsets_result(reply.0.as_ptr());
        sys::rd_kafka_ListOffsets_result_infos(result, &mut count)
    };
    (0..count)
        .map(|index| {
            // SAFETY: the reply holds `count` answers.
            let answer = unsafe {
                &*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(*answers.add(index))
            };
            check(answer.err)?;
            let offset = match (answer.offset, wanted) {
                (0.., _) => Some(Offset(answer.offset)),
                (-1, Wanted::Time(_)) => None,
                // When one leader of several fails, its partitions get no offset and no error.
                _ => return Err(RDKafkaErrorCode::BrokerNotAvailable),
            };
            Ok((KafkaPartition(answer.partition), offset))
        })
        .collect()
}

/// The topic's id, spelt as Kafka's own tools spell it. Brokers before Kafka 2.8 have none.
pub(crate) fn topic_id(
    client: &NativeClient,
    broker: i32,
    topic: &str,
    timeout: Duration,
) -> Result<Option<String>, RDKafkaErrorCode> {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    // SAFETY: every pointer is live; the collection copies the name, and the request copies it.
    let reply = request(client, timeout, |options, queue| unsafe {
        let names = sys::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
        sys::rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
        sys::rd_kafka_DescribeTopics(client.ptr(), names, options, queue);
        sys::rd_kafka_TopicCollection_destroy(names);
    })?;

    // SAFETY: the reply answers a DescribeTopics request, and owns all that is read here.
    unsafe {
        let result = sys::rd_kafka_event_DescribeTopics_result(reply.0.as_ptr());
        let mut count = 0;
        let topics = sys::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 {
            return Err(RDKafkaErrorCode::UnknownTopicOrPartition);
        }
        check_object(sys::rd_kafka_TopicDescription_error(*topics))?;
        let id = sys::rd_kafka_TopicDescription_topic_id(*topics);
        if sys::rd_kafka_Uuid_most_significant_bits(id) == 0
            && sys::rd_kafka_Uuid_least_significant_bits(id) == 0
        {
            return Ok(None);
        }
        let standard = CStr::from_ptr(sys::rd_kafka_Uuid_base64str(id)).to_string_lossy();
        Ok(Some(standard.replace('+', "-").replace('/', "_")))
    }
}

/// The topic's configuration, defaults included. With no broker, the controller is asked.
pub(crate) fn topic_settings(
    client: &NativeClient,
    broker: Option<i32>,
    topic: &str,
    timeout: Duration,
) -> Result<BTreeMap<String, String>, RDKafkaErrorCode> {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    // SAFETY: every pointer is live, and each call copies what it is given.
    let reply = request(client, timeout, |options, queue| unsafe {
        let kind = sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let mut resource = sys::rd_kafka_ConfigResource_new(kind, name.as_ptr());
        if let Some(broker) = broker {
            sys::rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
        }
        sys::rd_kafka_DescribeConfigs(client.ptr(), &mut resource, 1, options, queue);
        sys::rd_kafka_ConfigResource_destroy(resource);
    })?;

    // SAFETY: the reply answers a DescribeConfigs request, and owns all that is read here.
    unsafe {
        let result = sys::rd_kafka_event_DescribeConfigs_result(reply.0.as_ptr());
        let mut count = 0;
        let resources = sys::rd_kafka_DescribeConfigs_result_resources(result, &mut count);
        if count == 0 {
            return Err(RDKafkaErrorCode::UnknownTopicOrPartition);
        }
        check(sys::rd_kafka_ConfigResource_error(*resources))?;
        let entries = sys::rd_kafka_ConfigResource_configs(*resources, &mut count);
        let text = |text: *const c_char| {
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        let settings = (0..count).filter_map(|index| {
            let entry = *entries.add(index);
            text(sys::rd_kafka_ConfigEntry_name(entry))
                .zip(text(sys::rd_kafka_ConfigEntry_value(entry)))
        });
        Ok(settings.collect())
    }
}

/// What the group has committed. `None` where it has nothing.
pub(crate) fn group_offsets(
    client: &NativeClient,
    group: &str,
    topic: &str,
    partitions: &[KafkaPartition],
    timeout: Duration,
) -> Result<Offsets, RDKafkaErrorCode> {
    let group = CString::new(group).map_err(|_| RDKafkaErrorCode::InvalidGroupId)?;
    let unknown = rdkafka::Offset::Invalid;
    let list = list(
        topic,
        partitions.iter().map(|&partition| (partition, unknown)),
    )?;
    // SAFETY: every pointer is live, and each call copies what it is given.
    let reply = request(client, timeout, |options, queue| unsafe {
        let mut asked = sys::rd_kafka_ListConsumerGroupOffsets_new(group.as_ptr(), list.ptr());
        sys::rd_kafka_ListConsumerGroupOffsets(client.ptr(), &mut asked, 1, options, queue);
        sys::rd_kafka_ListConsumerGroupOffsets_destroy(asked);
    })?;
    let mut count = 0;
    // SAFETY: the reply answers that request, and outlives the call.
    unsafe {
        let result = sys::rd_kafka_event_ListConsumerGroupOffsets_result(reply.0.as_ptr());
        let groups = sys::rd_kafka_ListConsumerGroupOffsets_result_groups(result, &mut count);
        offsets_of_group(groups, count)
    }
}

/// Sets the group's offsets from outside, which Kafka allows while the group has no members.
pub(crate) fn commit_group(
    client: &NativeClient,
    group: &str,
    topic: &str,
    offsets: &BTreeMap<KafkaPartition, Offset>,
    timeout: Duration,
) -> Result<(), RDKafkaErrorCode> {
    let group = CString::new(group).map_err(|_| RDKafkaErrorCode::InvalidGroupId)?;
    let entries = offsets.iter();
    let list = list(
        topic,
        entries.map(|(&partition, offset)| (partition, rdkafka::Offset::Offset(offset.0))),
    )?;
    // SAFETY: every pointer is live, and each call copies what it is given.
    let reply = request(client, timeout, |options, queue| unsafe {
        let mut asked = sys::rd_kafka_AlterConsumerGroupOffsets_new(group.as_ptr(), list.ptr());
        sys::rd_kafka_AlterConsumerGroupOffsets(client.ptr(), &mut asked, 1, options, queue);
        sys::rd_kafka_AlterConsumerGroupOffsets_destroy(asked);
    })?;
    let mut count = 0;
    // SAFETY: the reply answers that request, and outlives the call.
    unsafe {
        let result = sys::rd_kafka_event_AlterConsumerGroupOffsets_result(reply.0.as_ptr());
        let groups = sys::rd_kafka_AlterConsumerGroupOffsets_result_groups(result, &mut count);
        offsets_of_group(groups, count).map(drop)
    }
}

/// # Safety
/// `groups` points at `count` results of a live reply.
unsafe fn offsets_of_group(
    groups: *mut *const sys::rd_kafka_group_result_t,
    count: usize,
) -> Result<Offsets, RDKafkaErrorCode> {
    if count == 0 {
        return Err(RDKafkaErrorCode::BadMessage);
    }
    // SAFETY: the caller's promise. A list holds `cnt` elements.
    let answers = unsafe {
        check_object(sys::rd_kafka_group_result_error(*groups))?;
        match sys::rd_kafka_group_result_partitions(*groups).as_ref() {
            Some(list) if list.cnt > 0 => slice::from_raw_parts(list.elems, list.cnt as usize),
            _ => &[],
        }
    };
    answers
        .iter()
        .map(|answer| {
            check(answer.err)?;
            let offset = (answer.offset >= 0).then_some(Offset(answer.offset));
            Ok((KafkaPartition(answer.partition), offset))
        })
        .collect()
}
