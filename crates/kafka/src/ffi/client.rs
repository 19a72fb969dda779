//! A librdkafka client with a thread beside it that reads its log and renews its token, so that
//! neither depends on how its owner polls.

use std::ffi::{CStr, CString, c_char};
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use jiff::{SignedDuration, Timestamp};
use rdkafka::admin::AdminClient;
use rdkafka::bindings as rd;
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::types::RDKafkaRespErr;

use crate::security::{Security, Token, Tokens};
use crate::trouble::Diagnosis;
use crate::{ConnectionError, Trouble};

/// Anything that owns a librdkafka handle, which stays valid until it is dropped.
pub(crate) trait Native {
    fn native(&self) -> *mut rd::rd_kafka_t;
}

impl Native for BaseConsumer {
    fn native(&self) -> *mut rd::rd_kafka_t {
        self.client().native_ptr()
    }
}

impl Native for AdminClient<DefaultClientContext> {
    fn native(&self) -> *mut rd::rd_kafka_t {
        self.inner().native_ptr()
    }
}

impl Native for rdkafka::client::Client {
    fn native(&self) -> *mut rd::rd_kafka_t {
        self.native_ptr()
    }
}

// The fields are dropped in this order: the keeper uses the handle, whose threads use the diagnosis.
pub(crate) struct Client<T> {
    keeper: Keeper,
    inner: T,
    diagnosis: Arc<Diagnosis>,
}

impl<T: Native> Client<T> {
    pub(crate) fn start(
        brokers: &str,
        security: &Arc<Security>,
        make: impl FnOnce() -> KafkaResult<T>,
    ) -> Result<Self, ConnectionError> {
        let diagnosis = Arc::<Diagnosis>::default();
        let (inner, enforced) = match security.versions {
            // SAFETY: `diagnosis` is dropped after `inner`, both here and in `Client`.
            Some(versions) => unsafe { super::tls::with_context(versions, &diagnosis, make) },
            None => (make(), true),
        };
        let inner = inner?;
        if !enforced {
            return Err(ConnectionError(
                "OpenSSL did not take the TLS versions".into(),
            ));
        }
        let brokers = CString::new(brokers).map_err(|error| ConnectionError(error.to_string()))?;
        let keeper = Keeper::start(inner.native(), security.clone(), diagnosis.clone())?;
        // Brokers come last. librdkafka logs a failure once in 30 seconds, and one logged before
        // the keeper took over the log would be missed.
        // SAFETY: the handle is alive, and the string is copied.
        unsafe { rd::rd_kafka_brokers_add(inner.native(), brokers.as_ptr()) };
        Ok(Self {
            keeper,
            inner,
            diagnosis,
        })
    }

    /// For a client that nobody polls, whose errors would otherwise pile up in its main queue.
    pub(crate) fn discard_events(&self) {
        // SAFETY: the handle and the keeper's queue are alive; forwarding counts its reference.
        unsafe {
            let main = rd::rd_kafka_queue_get_main(self.inner.native());
            rd::rd_kafka_queue_forward(main, self.keeper.log.queue);
            rd::rd_kafka_queue_destroy(main);
        }
    }

    /// The latest failure to connect, which may have passed since.
    pub(crate) fn trouble(&self) -> Option<Trouble> {
        self.diagnosis.trouble()
    }

    /// To be called when a broker has answered.
    pub(crate) fn forget_trouble(&self) {
        self.diagnosis.forget();
    }
}

impl<T> Deref for Client<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

struct Keeper {
    log: Arc<Log>,
    thread: Option<JoinHandle<()>>,
}

struct Log {
    client: *mut rd::rd_kafka_t,
    queue: *mut rd::rd_kafka_queue_t,
    closed: AtomicBool,
}

// SAFETY: librdkafka's handles and queues may be used from any thread.
unsafe impl Send for Log {}
// SAFETY: as above; they lock for themselves.
unsafe impl Sync for Log {}

impl Keeper {
    fn start(
        client: *mut rd::rd_kafka_t,
        security: Arc<Security>,
        diagnosis: Arc<Diagnosis>,
    ) -> Result<Self, ConnectionError> {
        // SAFETY: the handle is alive, and outlives the keeper.
        let queue = unsafe {
            let queue = rd::rd_kafka_queue_new(client);
            rd::rd_kafka_set_log_queue(client, queue);
            queue
        };
        let closed = AtomicBool::new(false);
        let log = Arc::new(Log {
            client,
            queue,
            closed,
        });
        let shared = log.clone();
        let thread = thread::Builder::new()
            .name("kafka-keeper".to_owned())
            .spawn(move || shared.keep(security.tokens.as_ref(), &diagnosis))
            .map_err(|error| ConnectionError(error.to_string()))?;
        let thread = Some(thread);
        Ok(Self { log, thread })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.log.closed.store(true, Ordering::Release);
        // SAFETY: the queue lives as long as `log`.
        unsafe { rd::rd_kafka_queue_yield(self.log.queue) };
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Log {
    fn keep(&self, tokens: Option<&Tokens>, diagnosis: &Diagnosis) {
        const RETRY: SignedDuration = SignedDuration::from_secs(2);
        let mut due = Timestamp::MIN;
        while !self.closed.load(Ordering::Acquire) {
            if let Some(tokens) = tokens.filter(|_| due <= Timestamp::now()) {
                let renewed = tokens.current().and_then(|t| self.set_token(&t, tokens));
                due = renewed.unwrap_or_else(|trouble| {
                    tracing::warn!("{trouble}");
                    diagnosis.report(trouble);
                    Timestamp::now().checked_add(RETRY).unwrap_or(due)
                });
            }
            if let Some((facility, line)) = self.next_line() {
                tracing::debug!(facility, "{line}");
                if facility == "FAIL" {
                    diagnosis.connection_failed(&line);
                }
            }
        }
    }

    /// Waits up to a quarter of a second for a line, and returns its facility and text.
    fn next_line(&self) -> Option<(String, String)> {
        // SAFETY: the queue is alive. The strings belong to the event, and are copied before it
        // is destroyed.
        unsafe {
            let event = rd::rd_kafka_queue_poll(self.queue, 250);
            if event.is_null() {
                return None;
            }
            let (mut facility, mut text, mut level) = (ptr::null(), ptr::null(), 0);
            let is_log = rd::rd_kafka_event_log(event, &mut facility, &mut text, &mut level) == 0;
            let copy = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            let line = is_log.then(|| (copy(facility), copy(text)));
            rd::rd_kafka_event_destroy(event);
            line
        }
    }

    /// Returns when the next token is due.
    fn set_token(&self, token: &Token, tokens: &Tokens) -> Result<Timestamp, Trouble> {
        let unusable = |reason: &str| Trouble::lasting(format!("unusable OAuth token: {reason}"));
        let text = |text: &String| CString::new(text.as_str()).map_err(|_| unusable("a NUL"));
        let value = text(&token.value)?;
        let extensions = tokens.extensions.iter().flat_map(|(k, v)| [k, v]);
        let extensions = extensions.map(text).collect::<Result<Vec<_>, _>>()?;
        let mut pointers: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
        let mut problem = [0 as c_char; 256];
        // SAFETY: the handle is alive, every string is copied, and `problem` has the stated size
        // and ends in a NUL whatever is written to it.
        unsafe {
            let code = rd::rd_kafka_oauthbearer_set_token(
                self.client,
                value.as_ptr(),
                token.expires.as_millisecond(),
                c"kakehi".as_ptr(),
                pointers.as_mut_ptr(),
                pointers.len(),
                problem.as_mut_ptr(),
                problem.len(),
            );
            if code != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
                return Err(unusable(
                    &CStr::from_ptr(problem.as_ptr()).to_string_lossy(),
                ));
            }
        }
        Ok(token.refresh)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // SAFETY: the queue is ours, its reader has stopped, and the handle is still alive.
        unsafe {
            rd::rd_kafka_set_log_queue(self.client, ptr::null_mut());
            rd::rd_kafka_queue_destroy(self.queue);
        }
    }
}
