//! Java client properties: files in order and single settings, each knowing where it came from.

mod keys;
mod settings;
mod syntax;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use settings::{Role, Setting, Settings};

/// No properties file or key store comes near this; a path that does names something else.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A setting that is wrong, missing or at odds with another. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct ConfigError {
    /// A file and line, or whatever else the setting came from.
    pub place: String,
    pub problem: String,
}

impl ConfigError {
    pub fn new(place: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self {
            place: place.to_string(),
            problem: problem.to_string(),
        }
    }
}

/// Settings as they were written. Whatever is added later wins.
#[derive(Clone, Default)]
pub struct Properties {
    layers: Vec<Layer>,
}

#[derive(Clone)]
struct Layer {
    name: String,
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    key: String,
    value: String,
    place: String,
}

impl Properties {
    pub fn read_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let name = path.display().to_string();
        let bytes = read_small_file(path).map_err(|error| {
            ConfigError::new(&name, format!("cannot read the properties file: {error}"))
        })?;
        self.read_bytes(&name, &bytes)
    }

    /// Adds the contents of a `.properties` file; `name` stands for it in errors.
    pub fn read_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<(), ConfigError> {
        self.layers.push(Layer {
            name: name.to_owned(),
            entries: syntax::parse(name, bytes)?,
        });
        Ok(())
    }

    /// Adds one setting; `origin` stands for it in errors.
    pub fn set(&mut self, key: &str, value: &str, origin: &str) {
        let entry = Entry {
            key: key.trim().to_owned(),
            value: value.trim().to_owned(),
            place: origin.to_owned(),
        };
        match self.layers.last_mut() {
            Some(layer) if layer.name == origin => layer.entries.push(entry),
            _ => self.layers.push(Layer {
                name: origin.to_owned(),
                entries: vec![entry],
            }),
        }
    }

    /// Checks every key, and picks the value that holds for a client of this role.
    pub fn settings(&self, role: Role) -> Result<Settings, ConfigError> {
        Settings::resolve(&self.layers, role)
    }
}

/// Values are left out, since some are passwords.
impl fmt::Debug for Properties {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.layers.iter().map(|layer| &layer.name);
        formatter.debug_list().entries(names).finish()
    }
}

pub(crate) fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if length as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is over {limit} MiB")));
    }
    Ok(bytes)
}
