//! A consumed message, read in place.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::{ptr, slice};

use rdkafka::bindings as sys;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use crate::{KafkaPartition, Offset};

/// One Kafka record, borrowed from the reader's buffers.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// A pointer, not a reference: librdkafka reaches past the public struct from it.
    raw: *mut sys::rd_kafka_message_t,
    owner: PhantomData<&'a ()>,
}

/// # Safety
/// `data` is null, or points at `length` bytes that live for `'a`.
unsafe fn bytes<'a>(data: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!data.is_null()).then(|| unsafe { slice::from_raw_parts(data.cast(), length) })
}

impl<'a> Message<'a> {
    /// # Safety
    /// `raw` is a message that lives for `'a`.
    #[inline]
    pub(super) unsafe fn new(raw: *mut sys::rd_kafka_message_t) -> Self {
        let owner = PhantomData;
        Self { raw, owner }
    }

    #[inline]
    fn fields(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: the message is live, and librdkafka no longer writes to these fields.
        unsafe { &*self.raw }
    }

    #[inline]
    pub fn partition(&self) -> KafkaPartition {
        KafkaPartition(self.fields().partition)
    }

    #[inline]
    pub fn offset(&self) -> Offset {
        Offset(self.fields().offset)
    }

    /// Epoch milliseconds. Old producers and old message formats give none.
    #[inline]
    pub fn timestamp(&self) -> Option<i64> {
        use sys::rd_kafka_timestamp_type_t::RD_KAFKA_TIMESTAMP_NOT_AVAILABLE as NONE;
        let (milliseconds, kind) = self.stamp();
        (kind != NONE && milliseconds >= 0).then_some(milliseconds)
    }

    /// Whether the broker set the timestamp, rather than the producer.
    #[inline]
    pub fn has_log_append_time(&self) -> bool {
        self.stamp().1 == sys::rd_kafka_timestamp_type_t::RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME
    }

    #[inline]
    fn stamp(&self) -> (i64, sys::rd_kafka_timestamp_type_t) {
        let mut kind = sys::rd_kafka_timestamp_type_t::RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        // SAFETY: the message is live.
        let milliseconds = unsafe { sys::rd_kafka_message_timestamp(self.raw, &mut kind) };
        (milliseconds, kind)
    }

    #[inline]
    pub fn key(&self) -> Option<&'a [u8]> {
        // SAFETY: the key lives as long as its message.
        unsafe { bytes(self.fields().key, self.fields().key_len) }
    }

    /// `None` is a tombstone, which is not the same as zero bytes.
    #[inline]
    pub fn value(&self) -> Option<&'a [u8]> {
        // SAFETY: the payload lives as long as its message.
        unsafe { bytes(self.fields().payload, self.fields().len) }
    }

    /// Asks for the start of the value, which another thread unpacked and which is therefore not in
    /// this core's cache. The processor finds the rest of a long one by itself.
    #[inline]
    pub(super) fn prefetch(&self) {
        #[cfg(target_arch = "x86_64")]
        for line in self.value().unwrap_or_default().chunks(64).take(64) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has the instruction, and it is only a hint.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
        }
    }

    /// Visits the headers in order, repeats included. They are parsed only when asked for.
    pub fn each_header(&self, mut visit: impl FnMut(&[u8], Option<&[u8]>)) {
        const FOUND: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
        let mut headers = ptr::null_mut();
        // SAFETY: the message is live, and a `Message` never leaves its thread.
        if unsafe { sys::rd_kafka_message_headers(self.raw, &mut headers) } != FOUND {
            return;
        }
        for index in 0.. {
            let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
            // SAFETY: the headers, their names and their values belong to the message.
            unsafe {
                if sys::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut length)
                    != FOUND
                {
                    return;
                }
                visit(CStr::from_ptr(name).to_bytes(), bytes(value, length));
            }
        }
    }

    /// librdkafka reports a partition's errors, and its end, in line with its records.
    #[inline]
    pub(crate) fn signal(&self) -> Option<RDKafkaErrorCode> {
        (self.fields().err != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR)
            .then(|| self.fields().err.into())
    }
}
