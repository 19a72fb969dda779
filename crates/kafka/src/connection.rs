//! How to reach one cluster, and the clients made from that.

use std::fmt;
use std::sync::Arc;

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfig, RDKafkaLogLevel};
use rdkafka::error::{KafkaError, KafkaResult};

pub(crate) use crate::ffi::client::{Client, Native};
use crate::properties::{ConfigError, Properties, Role, Setting, Settings};
use crate::security::Security;

/// The greatest value of a Java `int`, which most of Kafka's numbers are.
pub(crate) const INT: i64 = i32::MAX as i64;

/// A client could not be made. Nothing has been asked of a broker yet.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot make a Kafka client: {0}")]
pub struct ConnectionError(pub(crate) String);

impl From<KafkaError> for ConnectionError {
    fn from(error: KafkaError) -> Self {
        Self(match error {
            // Its own text would repeat the value, which may be a key.
            KafkaError::ClientConfig(_, problem, key, _) => format!("{key}: {problem}"),
            other => other.to_string(),
        })
    }
}

/// Brokers and credentials, checked, with every store already read into memory.
#[derive(Clone)]
pub struct Connection {
    brokers: String,
    config: ClientConfig,
    security: Arc<Security>,
}

impl Connection {
    pub fn for_reading(properties: &Properties) -> Result<Self, ConfigError> {
        Self::new(&properties.settings(Role::Consumer)?)
    }

    /// A connection with no TLS and no login.
    pub fn plain(brokers: &str) -> Self {
        let mut config = ClientConfig::new();
        config.set("client.id", "kakehi");
        config.set("socket.nagle.disable", "true");
        config.set("socket.keepalive.enable", "true");
        config.set("enable.metrics.push", "false");
        // The first level holds while the client is made, and hides a notice that it has no
        // brokers yet. The second holds afterwards: disconnections are logged as information.
        config.set("log_level", "3");
        config.set_log_level(RDKafkaLogLevel::Info);
        Self {
            brokers: brokers.to_owned(),
            config,
            security: Arc::default(),
        }
    }

    pub(crate) fn new(settings: &Settings) -> Result<Self, ConfigError> {
        for warning in settings.warnings() {
            tracing::warn!("{warning}");
        }
        let brokers = settings.require("bootstrap.servers", "it lists brokers as host:port")?;
        let mut connection = Self::plain(&addresses(brokers)?);
        configure_network(settings, &mut connection.config)?;
        connection.security = Arc::new(Security::configure(settings, &mut connection.config)?);
        Ok(connection)
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// librdkafka's settings for this cluster, for a client to add its own to.
    pub(crate) fn config(&self) -> ClientConfig {
        self.config.clone()
    }

    pub(crate) fn create<T: FromClientConfig + Native>(
        &self,
        config: &ClientConfig,
    ) -> Result<Client<T>, ConnectionError> {
        self.create_with(|| config.create())
    }

    pub(crate) fn create_with<T: Native>(
        &self,
        make: impl FnOnce() -> KafkaResult<T>,
    ) -> Result<Client<T>, ConnectionError> {
        Client::start(&self.brokers, &self.security, make)
    }
}

/// The settings are left out, since they hold keys and passwords.
impl fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Connection({})", self.brokers)
    }
}

/// Java ignores a `SASL_SSL://` before an address, where librdkafka would act on it.
fn addresses(brokers: &Setting) -> Result<String, ConfigError> {
    let mut addresses = Vec::new();
    for item in brokers.text().split([',', ' ']).filter(|i| !i.is_empty()) {
        let address = item.split_once("://").map_or(item, |(_, address)| address);
        let (host, port) = address.rsplit_once(':').unwrap_or_default();
        let in_host = |c: char| c.is_ascii_alphanumeric() || "-._%:[]".contains(c);
        if host.is_empty() || !host.chars().all(in_host) || port.parse::<u16>().is_err() {
            addresses.clear();
            break;
        }
        addresses.push(address);
    }
    if addresses.is_empty() {
        return Err(brokers.refuse("host:port, or several with commas between"));
    }
    Ok(addresses.join(","))
}

fn configure_network(settings: &Settings, config: &mut ClientConfig) -> Result<(), ConfigError> {
    for key in ["client.id", "client.rack"] {
        if let Some(setting) = settings.get(key) {
            config.set(key, setting.text());
        }
    }
    let lookups = [
        "use_all_dns_ips",
        "resolve_canonical_bootstrap_servers_only",
        "default",
    ];
    let lookup = settings.choice("client.dns.lookup", &lookups.map(|name| (name, name)))?;
    if let Some(lookup) = lookup.filter(|lookup| *lookup != "default") {
        config.set("client.dns.lookup", lookup);
    }

    let millis = |key, default| {
        let number = settings.number(key, 0..=i64::MAX);
        number.map(|number| number.unwrap_or(default))
    };
    // Java doubles the first limit on each try, up to the second. librdkafka has only one.
    let most_setup = millis("socket.connection.setup.timeout.max.ms", 30_000)?;
    let setup = millis("socket.connection.setup.timeout.ms", most_setup)?.min(most_setup);
    let idle = settings.number("connections.max.idle.ms", -1..=i64::MAX)?;
    let reconnect = millis("reconnect.backoff.ms", 50)?;
    let most_reconnect = millis("reconnect.backoff.max.ms", 1000)?.max(reconnect);
    let most_retry = millis("retry.backoff.max.ms", 1000)?;
    let retry = millis("retry.backoff.ms", 100)?.min(most_retry);
    let request = millis("request.timeout.ms", 30_000)?;
    let age = millis("metadata.max.age.ms", 300_000)?;
    // librdkafka's name, the value, and the range that librdkafka accepts.
    for (key, value, least, most) in [
        ("socket.connection.setup.timeout.ms", setup, 1000, INT),
        ("connections.max.idle.ms", idle.unwrap_or(540_000), 0, INT),
        ("reconnect.backoff.ms", reconnect, 0, 3_600_000),
        ("reconnect.backoff.max.ms", most_reconnect, 0, 3_600_000),
        ("retry.backoff.ms", retry, 1, 300_000),
        ("retry.backoff.max.ms", most_retry, 1, 300_000),
        ("socket.timeout.ms", request, 10, 300_000),
        ("topic.metadata.refresh.interval.ms", age, 100, 3_600_000),
    ] {
        config.set(key, value.clamp(least, most).to_string());
    }
    Ok(())
}
