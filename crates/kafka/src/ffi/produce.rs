//! A producer whose acks go from librdkafka's broker threads straight to whoever waits.
//!
//! The safe producers pass each ack through a polling thread, which costs a synchronous caller
//! a second wake-up, and they drop a message's persistence status.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use rdkafka::bindings::{self as rd, rd_kafka_vtype_t as Tag};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::NativeClientConfig;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::{RDKafkaRespErr, RDKafkaType};
use rdkafka::{ClientConfig, client};

use super::client::{Client, Native};
use crate::produce::{Flights, Landing, Record};
use crate::{Connection, ConnectionError};

const OK: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
const NAME: &CStr = c"kakehi";

// The client is dropped first: its threads use the flights until they have stopped.
pub(crate) struct RawProducer {
    pub client: Client<client::Client>,
    pub flights: Arc<Flights>,
}

impl RawProducer {
    pub fn new(
        connection: &Connection,
        config: &ClientConfig,
        at_most_once: bool,
    ) -> Result<Self, ConnectionError> {
        let flights = Arc::<Flights>::default();
        let client = connection.create_with(|| {
            let native = match at_most_once {
                true => without_resends(config)?,
                false => config.create_native_config()?,
            };
            let shared = Arc::as_ptr(&flights).cast_mut().cast();
            // SAFETY: the configuration is alive, and `flights` outlives the client made from it.
            unsafe {
                rd::rd_kafka_conf_interceptor_add_on_new(
                    native.ptr(),
                    NAME.as_ptr(),
                    Some(on_new),
                    shared,
                );
            }
            let kind = RDKafkaType::RD_KAFKA_PRODUCER;
            client::Client::new(config, native, kind, DefaultClientContext)
        })?;
        client.discard_events();
        Ok(Self { client, flights })
    }

    /// Copies the record into librdkafka's queue. Unless this fails, the flight will be ended.
    pub fn produce(&self, record: &Record, flight: usize) -> Result<(), RDKafkaRespErr> {
        type Value = rd::rd_kafka_vu_s__bindgen_ty_1;
        let topic = CString::new(record.topic.as_str())
            .map_err(|_| RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)?;
        let memory = |bytes: Option<&[u8]>| {
            let (ptr, size) = raw(bytes);
            let ptr = ptr.cast_mut();
            let mem = rd::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 { ptr, size };
            Value { mem }
        };
        let (cstr, ptr) = (topic.as_ptr(), ptr::without_provenance_mut(flight));
        let (i32_, i64_) = (
            record.partition.unwrap_or(-1),
            record.timestamp.unwrap_or(0),
        );
        let i = rd::RD_KAFKA_MSG_F_COPY;
        let headers = headers(record);
        let fields = [
            (Tag::RD_KAFKA_VTYPE_TOPIC, Value { cstr }),
            (Tag::RD_KAFKA_VTYPE_PARTITION, Value { i32_ }),
            (Tag::RD_KAFKA_VTYPE_TIMESTAMP, Value { i64_ }),
            (Tag::RD_KAFKA_VTYPE_KEY, memory(record.key.as_deref())),
            (Tag::RD_KAFKA_VTYPE_VALUE, memory(record.value.as_deref())),
            (Tag::RD_KAFKA_VTYPE_HEADERS, Value { headers }),
            (Tag::RD_KAFKA_VTYPE_MSGFLAGS, Value { i }),
            (Tag::RD_KAFKA_VTYPE_OPAQUE, Value { ptr }),
        ]
        .map(|(vtype, u)| rd::rd_kafka_vu_t { vtype, u });
        // SAFETY: each field holds the union member that its tag names, and what they point to
        // is copied. The headers become librdkafka's on success and stay ours on failure.
        unsafe {
            let error = rd::rd_kafka_produceva(self.client.native(), fields.as_ptr(), fields.len());
            if error.is_null() {
                return Ok(());
            }
            if !headers.is_null() {
                rd::rd_kafka_headers_destroy(headers);
            }
            let code = rd::rd_kafka_error_code(error);
            rd::rd_kafka_error_destroy(error);
            Err(code)
        }
    }
}

/// Null for what is absent. An empty slice has an address, and so stays empty.
fn raw(bytes: Option<&[u8]>) -> (*const c_void, usize) {
    bytes.map_or((ptr::null(), 0), |b| (b.as_ptr().cast(), b.len()))
}

fn headers(record: &Record) -> *mut rd::rd_kafka_headers_t {
    if record.headers.is_empty() {
        return ptr::null_mut();
    }
    // SAFETY: names and values are passed with their lengths, and are copied.
    unsafe {
        let headers = rd::rd_kafka_headers_new(record.headers.len());
        for (name, value) in &record.headers {
            let (value, size) = raw(value.as_deref());
            let (name, name_size) = (name.as_ptr().cast(), name.len() as isize);
            rd::rd_kafka_header_add(headers, name, name_size, value, size as isize);
        }
        headers
    }
}

/// A configuration with `retries` at -1.
///
/// At 0, librdkafka still resends a batch that was answered NOT_LEADER, because it does not count
/// that try (`rd_kafka_handle_Produce_error`), and the batch may be in the log already. At -1 no
/// message qualifies in `rd_kafka_retry_msgq`. The setter refuses -1, so the field is found by a
/// mark, written directly, and read back.
fn without_resends(config: &ClientConfig) -> KafkaResult<NativeClientConfig> {
    // Odd, so that it is not the low half of a pointer, and far above any high half.
    const MARK: c_int = 0x6b61_6b65;
    let mut config = config.clone();
    let native = config
        .set("retries", MARK.to_string())
        .create_native_config()?;
    // SAFETY: the configuration is one zero-initialised C struct that only we hold. `retries` is
    // an `int` field of it, so the search ends inside the struct.
    unsafe {
        let mut field = native.ptr().cast::<c_int>();
        while field.read() != MARK {
            field = field.add(1);
        }
        field.write(-1);
    }
    if native.get("retries")? != "-1" {
        return Err(KafkaError::ClientCreation("cannot turn resends off".into()));
    }
    Ok(native)
}

unsafe extern "C" fn on_new(
    client: *mut rd::rd_kafka_t,
    _: *const rd::rd_kafka_conf_t,
    flights: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> RDKafkaRespErr {
    let name = NAME.as_ptr();
    // SAFETY: this is the one place where librdkafka allows interceptors to be added.
    unsafe {
        rd::rd_kafka_interceptor_add_on_response_received(client, name, Some(on_answer), flights);
        rd::rd_kafka_interceptor_add_on_acknowledgement(client, name, Some(on_landing), flights)
    }
}

unsafe extern "C" fn on_answer(
    _: *mut rd::rd_kafka_t,
    _socket: c_int,
    _name: *const c_char,
    broker: i32,
    api: i16,
    _version: i16,
    _correlation: i32,
    _size: usize,
    _round_trip: i64,
    code: RDKafkaRespErr,
    flights: *mut c_void,
) -> RDKafkaRespErr {
    const PRODUCE: i16 = 0;
    if api == PRODUCE {
        // librdkafka treats a request to a broker that left the metadata as one that was refused.
        let answered = matches!(code, OK | RDKafkaRespErr::RD_KAFKA_RESP_ERR__DESTROY_BROKER);
        // SAFETY: the pointer is the one from `RawProducer::new`.
        unsafe { &*flights.cast::<Flights>() }.request_over(broker, answered);
    }
    OK
}

unsafe extern "C" fn on_landing(
    _: *mut rd::rd_kafka_t,
    message: *mut rd::rd_kafka_message_t,
    flights: *mut c_void,
) -> RDKafkaRespErr {
    // SAFETY: the message and its strings are valid during this call, and the pointer to the
    // flights is the one from `RawProducer::new`.
    unsafe {
        let message = &*message;
        let landing = if message.err == OK {
            Landing::Written {
                partition: message.partition,
                offset: message.offset.max(-1),
                timestamp: rd::rd_kafka_message_timestamp(message, ptr::null_mut()),
            }
        } else {
            let detail = rd::rd_kafka_message_produce_errstr(message);
            let detail = (!detail.is_null()).then(|| CStr::from_ptr(detail).to_string_lossy());
            // When a batch has one invalid record, librdkafka gives its code to the others too.
            let code = match &detail {
                Some(text) if text.contains("it was part of a batch") => {
                    RDKafkaRespErr::RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD
                }
                _ => message.err,
            };
            Landing::Failed {
                code,
                detail: detail.map(String::from),
                possibly_persisted: rd::rd_kafka_message_status(message)
                    != rd::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED,
            }
        };
        let broker = Some(rd::rd_kafka_message_broker_id(message)).filter(|id| *id >= 0);
        (*flights.cast::<Flights>()).end(message._private.addr(), broker, landing);
    }
    OK
}
