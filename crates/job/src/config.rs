//! `kakehi.toml`: what the jobs of one home share.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::document::{Node, decode};
use crate::{DataSource, Error, Secret, Webhook, parse_zone};

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub datasources: BTreeMap<String, DataSource>,
    /// The URL of the state's database; SQLite in the home folder when not given.
    pub state: Option<Secret>,
    /// For jobs that name no zone.
    pub timezone: Option<TimeZone>,
    /// For every published job.
    pub webhooks: Vec<Webhook>,
}

impl Config {
    /// `name` is what errors call the file.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let root = Node::from_toml(&decode(name, bytes)?)?;
        root.check_keys(&["timezone", "state", "datasources", "webhooks"])?;
        let mut datasources = BTreeMap::new();
        if let Some(sources) = root.get("datasources") {
            for entry in sources.as_table()? {
                datasources.insert(entry.key.clone(), DataSource::read(&entry.node)?);
            }
        }
        let zone = root.get("timezone").map(|zone| zone.parse(parse_zone));
        Ok(Self {
            datasources,
            state: root.optional("state")?,
            timezone: zone.transpose()?,
            webhooks: root.or_default("webhooks")?,
        })
    }

    /// The zone of a job that names none. Never the host's.
    pub fn zone(&self) -> TimeZone {
        self.timezone.clone().unwrap_or(TimeZone::UTC)
    }
}

impl DataSource {
    /// By hand, because serde's tagged enums lose the places of their keys.
    pub(crate) fn read(node: &Node) -> Result<Self, Error> {
        type Read = fn(&Node) -> Result<DataSource, Error>;
        const TAG: &[&str] = &["type"];
        let maxcompute: Read = |node| node.read_besides(TAG).map(Self::MaxCompute);
        let kinds: [(&str, Read); 4] = [
            ("kafka", |node| node.read_besides(TAG).map(Self::Kafka)),
            ("delta", |node| node.read_besides(TAG).map(Self::Delta)),
            ("maxcompute", maxcompute),
            ("odps", maxcompute),
        ];
        node.as_table()?;
        let kind = node.need("type", "a data source is kafka, delta or maxcompute")?;
        kind.choose(&kinds)?(node)
    }
}
