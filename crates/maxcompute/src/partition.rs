//! The name of a partition.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::client::check_name;
use crate::{Error, Result};

const MAX_VALUE_BYTES: usize = 128;
/// Alibaba documents these, but for `-`, which its own examples use. What becomes of others is
/// undefined, and Tunnel has no way to quote a comma or an equals sign.
const PUNCTUATION: &str = " :_$#.!@-";

/// Levels in the table's order, each a name and a value. Empty for a table with no partitions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartitionSpec(pub(crate) Vec<(String, String)>);

impl PartitionSpec {
    pub fn new<'a>(levels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let level = |(name, value): (&str, &str)| {
            check_name("partition column", name)?;
            check_value(name, value)?;
            Ok((name.to_ascii_lowercase(), value.to_owned()))
        };
        let levels: Result<_> = levels.into_iter().map(level).collect();
        levels.map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn levels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn spelt(&self, level: impl Fn(&str, &str) -> String) -> String {
        let levels = self.levels().map(|(name, value)| level(name, value));
        levels.collect::<Vec<_>>().join(",")
    }
}

/// Tunnel's spelling: `k=v,k2=v2`.
impl fmt::Display for PartitionSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelt(|name, value| format!("{name}={value}")))
    }
}

fn check_value(name: &str, value: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || PUNCTUATION.contains(c);
    let fits = (1..=MAX_VALUE_BYTES).contains(&value.len()) && value.trim() == value;
    if fits && value.chars().all(allowed) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{value:?} cannot be a value of the partition column {name}: MaxCompute takes 1 to \
         {MAX_VALUE_BYTES} ASCII letters, digits, inner spaces and the characters {}",
        PUNCTUATION.trim()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_would_name_another_partition_is_refused() {
        let long = "x".repeat(129);
        for value in ["a,b=c", "a/b", "it's", "", " a", "東京", "a\n", &long] {
            assert!(PartitionSpec::new([("pt", value)]).is_err(), "{value}");
        }
        let spec = PartitionSpec::new([("PT", "2027-01-02 03:00"), ("hh", "1")]).unwrap();
        assert_eq!(spec.to_string(), "pt=2027-01-02 03:00,hh=1");
    }
}
