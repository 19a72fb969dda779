//! `security.protocol` and what it switches on. The producer and the reader share all of it.

mod jaas;
mod msk;
mod oauth;
mod pem;
mod sasl;
mod store;
mod tls;

use rdkafka::ClientConfig;

use crate::properties::{ConfigError, Settings};

pub(crate) use oauth::{Token, Tokens};
pub(crate) use tls::Versions;

/// What librdkafka has no settings for.
#[derive(Default)]
pub(crate) struct Security {
    pub versions: Option<Versions>,
    pub tokens: Option<Tokens>,
}

impl Security {
    /// Reads the stores and the login line, and puts what librdkafka understands into `config`.
    pub fn configure(settings: &Settings, config: &mut ClientConfig) -> Result<Self, ConfigError> {
        let protocols = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"].map(|name| (name, name));
        let protocol = settings
            .choice("security.protocol", &protocols)?
            .unwrap_or("PLAINTEXT");
        config.set("security.protocol", protocol);
        let mut security = Self::default();
        if protocol.ends_with("SSL") {
            security.versions = Some(tls::configure(settings, config)?);
        } else {
            refuse_idle(settings, tls::STORE_KEYS, "SSL or SASL_SSL")?;
        }
        if protocol.starts_with("SASL") {
            security.tokens = sasl::configure(settings, config)?;
        } else {
            refuse_idle(
                settings,
                &["sasl.jaas.config"],
                "SASL_SSL or SASL_PLAINTEXT",
            )?;
        }
        Ok(security)
    }
}

/// Java ignores a trust store under PLAINTEXT, and so sends in the clear what its user believes
/// to be encrypted. Only a later file may switch off what an earlier one set up.
fn refuse_idle(settings: &Settings, keys: &[&str], needed: &str) -> Result<(), ConfigError> {
    for idle in keys.iter().filter_map(|key| settings.get(key)) {
        let reason = format!("it takes effect only when `security.protocol` is {needed}");
        match settings.get("security.protocol") {
            Some(protocol) if protocol.is_in_a_later_file_than(idle) => {
                tracing::warn!("{}", idle.error(format!("is ignored: {reason}")));
            }
            Some(protocol) => return Err(idle.contradicts(protocol, reason)),
            None => return Err(idle.error(format!("is set, but {reason}"))),
        }
    }
    Ok(())
}
