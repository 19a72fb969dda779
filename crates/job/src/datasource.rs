//! Where topics and tables are, and how to reach them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::secret::{has_login, is_sensitive};
use crate::{Secret, Seek};

/// The data source that needs no definition: Delta Lake tables in the home's `warehouse` folder.
pub const LOCAL: &str = "local";

/// A data source of `kakehi.toml`, or one that the job spells out itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Connect<T> {
    Named(String),
    Inline(T),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum DataSource {
    Kafka(KafkaSource),
    Delta(DeltaSource),
    MaxCompute(MaxComputeSource),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaSource {
    /// `host:port`, separated by commas. Wins over `bootstrap.servers`.
    #[serde(deserialize_with = "broker_list")]
    pub brokers: Option<String>,
    /// Java client files, relative to the home folder. A later file wins.
    #[serde(deserialize_with = "one_or_many")]
    pub properties: Vec<PathBuf>,
    /// Java client settings, which win over the files.
    #[serde(serialize_with = "withhold_sensitive")]
    pub settings: BTreeMap<String, Secret>,
    pub registry: Option<Registry>,
    /// For the jobs that read this cluster and do not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seek: Option<Seek>,
}

/// A schema registry that speaks Confluent's API.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub url: String,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// A bearer token, instead of a user name and password.
    pub token: Option<Secret>,
    /// PEM certificates to trust, relative to the home folder.
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeltaSource {
    /// `s3://bucket/prefix`, or a folder relative to the home.
    pub url: String,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub access_key_id: Option<Secret>,
    pub secret_access_key: Option<Secret>,
    pub session_token: Option<Secret>,
    /// How long replaced files stay, for readers that still use an older version.
    #[serde(default, with = "crate::duration::option")]
    pub retention: Option<Duration>,
    #[serde(default)]
    pub compression: Compression,
}

/// How Parquet files are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    Snappy,
    /// Smaller files, for about twice the time spent encoding.
    Zstd,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaxComputeSource {
    pub endpoint: String,
    pub project: String,
    pub schema: Option<String>,
    /// Discovered from `endpoint` when not given.
    pub tunnel_endpoint: Option<String>,
    pub quota: Option<String>,
    pub region: Option<String>,
    /// `ALIBABA_CLOUD_ACCESS_KEY_ID` when not given.
    pub access_key_id: Option<Secret>,
    /// `ALIBABA_CLOUD_ACCESS_KEY_SECRET` when not given.
    pub access_key_secret: Option<Secret>,
    /// For STS credentials.
    pub security_token: Option<Secret>,
    /// How long one request is retried.
    #[serde(default, with = "crate::duration::option")]
    pub timeout: Option<Duration>,
}

impl DataSource {
    /// As `type` spells it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Kafka(_) => "kafka",
            Self::Delta(_) => "delta",
            Self::MaxCompute(_) => "maxcompute",
        }
    }

    pub fn has_inline_secrets(&self) -> bool {
        match self {
            Self::Kafka(kafka) => kafka.has_inline_secrets(),
            Self::Delta(delta) => {
                has_login(&delta.url)
                    || delta.endpoint.as_deref().is_some_and(has_login)
                    || any_inline(&[
                        &delta.access_key_id,
                        &delta.secret_access_key,
                        &delta.session_token,
                    ])
            }
            Self::MaxCompute(odps) => any_inline(&[
                &odps.access_key_id,
                &odps.access_key_secret,
                &odps.security_token,
            ]),
        }
    }
}

impl KafkaSource {
    pub fn has_inline_secrets(&self) -> bool {
        let mut registry = self.registry.iter();
        self.settings
            .iter()
            .any(|(name, value)| value.is_inline() && is_sensitive(name))
            || registry.any(|registry| {
                has_login(&registry.url) || any_inline(&[&registry.password, &registry.token])
            })
    }
}

fn any_inline(secrets: &[&Option<Secret>]) -> bool {
    secrets
        .iter()
        .any(|secret| secret.as_ref().is_some_and(Secret::is_inline))
}

/// Most settings are plain (`fetch.min.bytes`), and a saved plan needs those.
fn withhold_sensitive<S: Serializer>(
    settings: &BTreeMap<String, Secret>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(settings.len()))?;
    for (name, value) in settings {
        match value {
            Secret::Inline(text) if !is_sensitive(name) => {
                map.serialize_entry(name, text.expose_secret())?;
            }
            _ => map.serialize_entry(name, value)?,
        }
    }
    map.end()
}

/// Reads `"a"` as `["a"]`.
pub(crate) fn one_or_many<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: From<String>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Spelling {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Spelling::deserialize(deserializer)? {
        Spelling::One(text) => vec![text.into()],
        Spelling::Many(texts) => texts.into_iter().map(T::from).collect(),
    })
}

fn broker_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    struct Brokers(#[serde(deserialize_with = "one_or_many")] Vec<String>);
    Ok(Option::<Brokers>::deserialize(deserializer)?.map(|brokers| brokers.0.join(",")))
}
