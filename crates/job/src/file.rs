//! A job as its file has it, with parameters still open.

mod bounds;
mod build;
mod columns;
mod convert;
mod levels;
mod slot;
mod tiling;

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use slot::Slot;

use self::build::Purpose;
use crate::document::{Node, decode};
use crate::error::Text;
use crate::{
    Config, Error, ErrorKind, Job, Parameters, Schedule, Webhook, dataworks, parse_time, parse_zone,
};

#[derive(Clone)]
pub struct JobFile(Arc<Parsed>);

struct Parsed {
    text: Arc<Text>,
    /// In TOML's spelling, whichever the file has.
    root: Node,
    name: String,
    zone: TimeZone,
    schedule: Option<Schedule>,
    webhooks: Vec<Webhook>,
    parameters: Parameters,
    config: Config,
}

const KEYS: &[&str] = &[
    "name",
    "timezone",
    "ledger",
    "source",
    "destination",
    "columns",
    "column_defaults",
    "dirty",
    "speed",
    "schedule",
    "parameters",
    "webhooks",
];

impl JobFile {
    /// Reads a TOML job, or a DataWorks or DataX JSON job. `path` is what errors call the file,
    /// and it names a job that has no `name`.
    pub fn parse(path: &str, bytes: &[u8], config: &Config) -> Result<Self, Error> {
        let text = decode(path, bytes)?;
        let root = match is_json(&text) {
            true => dataworks::translate(&Node::from_json(&text)?, config)?,
            false => Node::from_toml(&text)?,
        };
        Self::from_tree(text, root, config)
    }

    fn from_tree(text: Arc<Text>, root: Node, config: &Config) -> Result<Self, Error> {
        root.check_keys(KEYS)?;
        let zone = match root.get("timezone") {
            Some(zone) => zone.parse(parse_zone)?,
            None => config.zone(),
        };
        let schedule = root.get("schedule").map(|node| Schedule::read(node, &zone));
        let file = Self(Arc::new(Parsed {
            name: match root.get("name") {
                Some(name) => name.parse(checked_name)?,
                None => name_from_path(&text.name),
            },
            schedule: schedule.transpose()?,
            webhooks: root.or_default("webhooks")?,
            parameters: root.or_default("parameters")?,
            config: config.clone(),
            text,
            root,
            zone,
        }));
        file.check_expressions()?;
        // What depends on a parameter is checked when the parameter has a value.
        match file.build(&Parameters::new(), None, Purpose::Check) {
            Err(error) if error.kind() != ErrorKind::MissingParameter => Err(error),
            _ => Ok(file),
        }
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn path(&self) -> &str {
        &self.0.text.name
    }

    pub fn text(&self) -> &str {
        &self.0.text.content
    }

    pub fn is_json(&self) -> bool {
        is_json(&self.0.text)
    }

    pub fn timezone(&self) -> &TimeZone {
        &self.0.zone
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.0.schedule.as_ref()
    }

    pub fn webhooks(&self) -> &[Webhook] {
        &self.0.webhooks
    }

    /// A TIME argument, in the job's zone.
    pub fn time(&self, text: &str) -> Result<Timestamp, Error> {
        parse_time(text, self.timezone())
    }

    /// The job for one run. `at` is the scheduled time that expressions are computed from.
    pub fn resolve(&self, parameters: &Parameters, at: Option<Timestamp>) -> Result<Job, Error> {
        self.build(parameters, at, Purpose::Run)
    }

    /// The job for commands about no one window. Bounds, partition values, constants and
    /// statements whose parameters have no value are placeholders.
    pub fn definition(&self, parameters: &Parameters) -> Result<Job, Error> {
        self.build(parameters, None, Purpose::Definition)
    }
}

/// Never the text, which may hold a credential.
impl fmt::Debug for JobFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobFile").field(&self.path()).finish()
    }
}

/// No TOML document starts with a brace or a slash.
fn is_json(text: &Text) -> bool {
    text.content.trim_start().starts_with(['{', '/'])
}

/// Names go into file names, URLs and metrics.
const LONGEST_NAME: usize = 128;

fn fits_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_-.".contains(letter)
}

fn checked_name(name: &str) -> Result<String, Error> {
    let starts_well = name.starts_with(|first: char| first.is_alphanumeric() || first == '_');
    if starts_well && name.chars().all(fits_name) && name.chars().count() <= LONGEST_NAME {
        return Ok(name.to_owned());
    }
    Err(Error::invalid(format!(
        "a job's name is up to {LONGEST_NAME} letters, digits, `_`, `-` and `.`, \
         and starts with none of the last two"
    )))
}

fn name_from_path(path: &str) -> String {
    let stem = std::path::Path::new(path).file_stem().unwrap_or_default();
    let name: String = (stem
        .to_string_lossy()
        .trim_start_matches(['.', '-'])
        .chars())
    .map(|letter| if fits_name(letter) { letter } else { '_' })
    .take(LONGEST_NAME)
    .collect();
    if name.is_empty() {
        "job".to_owned()
    } else {
        name
    }
}
