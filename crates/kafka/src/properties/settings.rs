//! Checked keys with the value that won, and typed access to them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use super::keys::{self, Key};
use super::{ConfigError, Entry, Layer};

/// Which client the properties are for. It decides between `producer.` and `consumer.` keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Producer,
    Consumer,
}

impl Role {
    /// The key without its prefix, and how well that prefix suits the role, if at all. A reader
    /// falls back on `producer.` keys, so that the adapter's files serve it unchanged.
    fn strip(self, key: &str) -> (&str, Option<u8>) {
        let producer = key.strip_prefix("producer.");
        match (self, producer, key.strip_prefix("consumer.")) {
            (Self::Producer, Some(key), _) | (Self::Consumer, _, Some(key)) => (key, Some(2)),
            (_, None, None) => (key, Some(1)),
            (Self::Consumer, Some(key), _) => (key, Some(0)),
            (Self::Producer, _, Some(key)) => (key, None),
        }
    }
}

/// The settings that hold for one client, by their Java names without a prefix.
pub struct Settings {
    values: BTreeMap<&'static str, Setting>,
    sources: Vec<String>,
    warnings: Vec<String>,
}

pub struct Setting {
    entry: Entry,
    layer: usize,
    rank: u8,
}

impl Settings {
    pub(super) fn resolve(layers: &[Layer], role: Role) -> Result<Self, ConfigError> {
        let mut settings = Self {
            values: BTreeMap::new(),
            sources: layers.iter().map(|layer| layer.name.clone()).collect(),
            warnings: Vec::new(),
        };
        for (layer, Layer { entries, .. }) in layers.iter().enumerate() {
            for entry in entries {
                let (key, rank) = role.strip(&entry.key);
                match (keys::classify(key), rank) {
                    (Key::Unknown, _) => return Err(unknown(entry, key)),
                    (Key::Used(key), Some(rank)) => {
                        let held = settings.values.get(key);
                        if held.is_none_or(|held| (held.layer, held.rank) <= (layer, rank)) {
                            let entry = entry.clone();
                            settings.values.insert(key, Setting { entry, layer, rank });
                        }
                    }
                    _ => settings.warnings.push(format!(
                        "{}: `{}` has no effect in kakehi",
                        entry.place, entry.key
                    )),
                }
            }
        }
        Ok(settings)
    }

    /// One line for each real key that has no effect.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The setting, unless it is absent or empty.
    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.get_even_if_empty(key)
            .filter(|setting| !setting.text().is_empty())
    }

    pub fn get_even_if_empty(&self, key: &str) -> Option<&Setting> {
        debug_assert!(matches!(keys::classify(key), Key::Used(_)), "{key}");
        self.values.get(key)
    }

    pub fn require(&self, key: &str, purpose: &str) -> Result<&Setting, ConfigError> {
        self.get(key).ok_or_else(|| {
            let place = match self.sources.as_slice() {
                [] => "Kafka properties".to_owned(),
                sources => sources.join(", "),
            };
            ConfigError::new(place, format!("`{key}` is missing; {purpose}"))
        })
    }

    pub fn number(
        &self,
        key: &str,
        range: RangeInclusive<i64>,
    ) -> Result<Option<i64>, ConfigError> {
        let number = |setting: &Setting| {
            let number = setting.text().parse().ok();
            number.filter(|n| range.contains(n)).ok_or_else(|| {
                let (least, most) = (range.start(), range.end());
                setting.refuse(format!("a whole number from {least} to {most}"))
            })
        };
        self.get(key).map(number).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, ConfigError> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    /// The meaning of whichever name the setting has, in any letter case.
    pub fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, ConfigError> {
        let choose = |setting: &Setting| {
            let chosen = choices
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(setting.text()));
            chosen.map(|(_, meaning)| *meaning).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                setting.refuse(format!("one of {}", names.join(", ")))
            })
        };
        self.get(key).map(choose).transpose()
    }
}

impl Setting {
    pub fn text(&self) -> &str {
        &self.entry.value
    }

    /// An error that names the file, the line and the key, followed by `problem`.
    pub fn error(&self, problem: impl fmt::Display) -> ConfigError {
        ConfigError::new(&self.entry.place, format!("`{}` {problem}", self.entry.key))
    }

    /// An error that also repeats the value, which therefore must not be a secret.
    pub fn refuse(&self, wanted: impl fmt::Display) -> ConfigError {
        self.error(format!("is {:?}, but must be {wanted}", self.text()))
    }

    /// An error that points at both settings and repeats neither value.
    pub fn contradicts(&self, other: &Self, reason: impl fmt::Display) -> ConfigError {
        let Entry { key, place, .. } = &other.entry;
        self.error(format!("contradicts `{key}` ({place}): {reason}"))
    }

    pub(crate) fn is_in_a_later_file_than(&self, other: &Self) -> bool {
        self.layer > other.layer
    }
}

fn unknown(entry: &Entry, bare_key: &str) -> ConfigError {
    let prefix = entry.key.strip_suffix(bare_key).unwrap_or_default();
    let problem = match keys::nearest(bare_key) {
        Some(nearest) => format!(
            "`{}` is not a property of Kafka's Java client; did you mean `{prefix}{nearest}`?",
            entry.key
        ),
        None => "this is not a property of Kafka's Java client. If it continues a value, \
                 the line before it must end in a backslash, with no space after it"
            .to_owned(),
    };
    ConfigError::new(&entry.place, problem)
}
