//! Lengths of time as people write them: `90s`, `15m`, `1h30m`, `7d`. Also a serde `with` module.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serializer};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a length of time: write a number and a unit, such as 90s, 15m, 2h or 7d")]
pub struct DurationError(String);

/// A day is 24 hours here. Months have no fixed length and are refused.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    text.trim()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| DurationError(text.to_owned()))
}

/// The spelling that [`parse`] reads back.
pub fn describe(duration: Duration) -> String {
    jiff::fmt::friendly::SpanPrinter::new().unsigned_duration_to_string(&duration)
}

pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&describe(*duration))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected a length of time with its unit, such as \"15m\""
    )]
    enum Spelling {
        Text(String),
    }
    let Spelling::Text(text) = Spelling::deserialize(deserializer)?;
    parse(&text).map_err(D::Error::custom)
}

#[derive(serde::Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Written(#[serde(with = "self")] pub(crate) Duration);

/// The same for an `Option<Duration>`.
pub mod option {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Written;

    pub fn serialize<S: Serializer>(
        duration: &Option<Duration>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        duration.map(Written).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Duration>, D::Error> {
        Ok(Option::<Written>::deserialize(deserializer)?.map(|written| written.0))
    }
}
