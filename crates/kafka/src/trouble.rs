//! Why a client cannot reach its brokers, in the terms of the properties that the user wrote.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const HUNG_UP_ON_TLS: &str = "it hung up straight after the TLS handshake; it may demand a client \
    certificate that it trusts (`ssl.keystore.*`)";
const HUNG_UP_ON_PLAIN: &str = "it hung up on the first request; if it speaks TLS, that is a \
    protocol mismatch, and `security.protocol` must be SSL or SASL_SSL";

/// A failure to connect or to log in.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub message: String,
    /// Whether waiting is of no use: a certificate or a password was refused.
    pub lasting: bool,
    pub at: Instant,
}

impl Trouble {
    pub(crate) fn lasting(message: impl Into<String>) -> Self {
        Self {
            lasting: true,
            ..Self::passing(message)
        }
    }

    pub(crate) fn passing(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            lasting: false,
            at: Instant::now(),
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// What one client's threads have seen go wrong.
#[derive(Default)]
pub(crate) struct Diagnosis(Mutex<Findings>);

#[derive(Default)]
struct Findings {
    trouble: Option<Trouble>,
    /// Why the last certificate was refused. librdkafka says only that it was.
    certificate: Option<String>,
}

impl Diagnosis {
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.findings().trouble.clone()
    }

    pub fn forget(&self) {
        self.findings().trouble = None;
    }

    pub fn report(&self, trouble: Trouble) {
        // `localhost` is tried on two addresses, and a refusal comes with a disconnection. The
        // telling failure must outlive such noise until librdkafka repeats it, after 30 seconds.
        const TELLING: Duration = Duration::from_secs(35);
        let held = &mut self.findings().trouble;
        let telling = |held: &Trouble| held.lasting && held.at.elapsed() < TELLING;
        if trouble.lasting || !held.as_ref().is_some_and(telling) {
            *held = Some(trouble);
        }
    }

    /// Takes OpenSSL's verdict (`X509_V_ERR_*`) on a broker's certificate.
    pub fn refused_certificate(&self, code: i32, reason: &str) {
        use openssl_sys::{
            X509_V_ERR_CERT_HAS_EXPIRED, X509_V_ERR_CERT_NOT_YET_VALID,
            X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT, X509_V_ERR_HOSTNAME_MISMATCH,
            X509_V_ERR_IP_ADDRESS_MISMATCH, X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN,
            X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY,
            X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE,
        };
        let meaning = match code {
            X509_V_ERR_HOSTNAME_MISMATCH | X509_V_ERR_IP_ADDRESS_MISMATCH => {
                "is for another host name; connect by a name that it lists, or set \
                 `ssl.endpoint.identification.algorithm` to nothing"
            }
            X509_V_ERR_CERT_HAS_EXPIRED => "has expired",
            X509_V_ERR_CERT_NOT_YET_VALID => "is not valid yet; check both clocks",
            X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT
            | X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN
            | X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT
            | X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
            | X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE => {
                "comes from an unknown CA; add that CA to `ssl.truststore.location`"
            }
            _ => "cannot be trusted",
        };
        let text = format!("the broker's certificate {meaning} ({reason})");
        self.findings().certificate = Some(text);
    }

    /// Takes one of librdkafka's `FAIL` log lines: `[thread]: broker: what happened`.
    pub fn connection_failed(&self, line: &str) {
        let line = line.split_once("]: ").map_or(line, |(_, rest)| rest);
        let (broker, text) = line.split_once(": ").unwrap_or(("Kafka", line));
        let broker = broker.rsplit_once('/').map_or(broker, |(name, _id)| name);
        let (text, state) = text.rsplit_once(" (after ").unwrap_or((text, ""));
        let hung_up_at_once = text.starts_with("Disconnected") && state.contains("APIVERSION");
        let certificate = self.findings().certificate.clone();
        let (lasting, meaning) = match certificate {
            Some(reason) if text.contains("certificate verify failed") => (true, reason),
            _ if hung_up_at_once && broker.contains("ssl://") => (false, HUNG_UP_ON_TLS.to_owned()),
            _ if hung_up_at_once => (false, HUNG_UP_ON_PLAIN.to_owned()),
            _ => explain(text),
        };
        self.report(Trouble {
            lasting,
            ..Trouble::passing(format!("{broker}: {meaning}"))
        });
    }
}

/// Whether the failure will last, and what it means.
fn explain(text: &str) -> (bool, String) {
    let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    let (lasting, meaning) = if has(&["alert protocol version", "unsupported protocol"]) {
        (
            true,
            "TLS protocol mismatch: the broker speaks no version that `ssl.enabled.protocols` \
             and `ssl.protocol` allow",
        )
    } else if has(&[
        "alert certificate",
        "alert bad certificate",
        "alert unknown ca",
    ]) {
        (
            true,
            "the broker demands a client certificate that it trusts; check `ssl.keystore.*`",
        )
    } else if has(&["alert handshake failure"]) {
        (
            true,
            "the broker refused the TLS handshake: it demands a client certificate that it \
             trusts, or shares no protocol version or cipher suite with this client",
        )
    } else if has(&["Invalid response size 3525", "Invalid response size 3524"]) {
        // That size is the first four bytes of a TLS alert.
        (
            true,
            "protocol mismatch: this listener speaks TLS; set `security.protocol` to SSL or SASL_SSL",
        )
    } else if has(&["connecting to a PLAINTEXT broker", "wrong version number"]) {
        (
            false,
            "protocol mismatch, most likely: the listener hung up on TLS; check `security.protocol`",
        )
    } else if has(&["mechanism handshake failed: Broker"]) {
        (
            true,
            "the listener does not offer this login; check `security.protocol` and `sasl.mechanism`",
        )
    } else if has(&[
        "SASL authentication error",
        "SASL/SCRAM",
        "SASL authentication failure",
    ]) && !has(&["Local: "])
    {
        (
            true,
            "the broker refused the login: wrong user name, password or token in `sasl.jaas.config`",
        )
    } else {
        return (false, text.to_owned());
    };
    (lasting, format!("{meaning} ({text})"))
}
