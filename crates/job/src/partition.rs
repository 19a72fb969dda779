//! A partition of a table (not of a topic).

use std::fmt;

use serde::{Deserialize, Serialize};

/// Levels in the table's order, each a name and a value. Empty for a table with no partitions.
/// A value is NULL only where a row chose it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Partition(pub Vec<(String, Option<String>)>);

impl Partition {
    pub fn new<'a>(levels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let level = |(name, value): (&str, &str)| (name.to_owned(), Some(value.to_owned()));
        Self(levels.into_iter().map(level).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// Whether `leading` is this partition or one of the levels above it.
    pub fn starts_with(&self, leading: &Self) -> bool {
        self.0.starts_with(&leading.0)
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, value)) in self.0.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            write!(
                f,
                "{separator}{name}={}",
                value.as_deref().unwrap_or("NULL")
            )?;
        }
        Ok(())
    }
}
