//! `kakehi.toml`: what the jobs of one home share.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::{DataSource, Secret};

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub datasources: BTreeMap<String, DataSource>,
    /// The URL of the state's database; SQLite in the home folder when not given.
    pub state: Option<Secret>,
    /// For jobs that name no zone.
    pub timezone: Option<TimeZone>,
}
