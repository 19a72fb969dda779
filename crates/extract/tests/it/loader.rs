//! An extractor for a few lines of TOML, whose rows come back as text.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::util::display::{ArrayFormatter, FormatOptions};
use kakehi_extract::{Error, Extractor, Outcome, OwnedHeaders, Record, RegisteredSchema, Schemas};
use kakehi_job::{Cells, Config, Format, Job, JobFile, Parameters};

static NO_HEADERS: OwnedHeaders = Vec::new();

pub fn record(value: &[u8]) -> Record<'_> {
    Record {
        partition: 3,
        offset: 7,
        timestamp: Some(1_798_859_045_678),
        key: None,
        value: Some(value),
        headers: &NO_HEADERS,
    }
}

/// `source` adds to `[source]`, and `columns` is what follows `[columns]`.
pub fn job(source: &str, columns: &str) -> Job {
    let text = format!(
        "timezone = 'Asia/Tokyo'\n\
         [source]\nbrokers = 'localhost:1'\ntopic = 't'\nstart = 'earliest'\nend = 'latest'\n\
         {source}\n[destination]\ntable = 't'\n[columns]\n{columns}"
    );
    let file = JobFile::parse("job.toml", text.as_bytes(), &Config::default());
    let file = file.unwrap_or_else(|error| panic!("{error}"));
    file.resolve(&Parameters::new(), None).unwrap()
}

#[derive(Clone, Default)]
pub struct Library {
    ids: HashMap<u32, Arc<RegisteredSchema>>,
    files: HashMap<String, Vec<u8>>,
}

impl Library {
    /// An id for which the registry is down.
    pub const UNREACHABLE: u32 = 503;

    pub fn id(mut self, id: u32, format: Format, text: &str, references: &[(&str, &str)]) -> Self {
        let references = references
            .iter()
            .map(|&(name, text)| (name.into(), text.into()));
        let schema = RegisteredSchema {
            format,
            text: text.into(),
            references: references.collect(),
        };
        self.ids.insert(id, Arc::new(schema));
        self
    }

    pub fn file(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(name.into(), content.into());
        self
    }
}

impl Schemas for Library {
    fn by_id(&self, id: u32) -> Result<Option<Arc<RegisteredSchema>>, Error> {
        match id {
            Self::UNREACHABLE => Err(Error::Registry("down".into())),
            _ => Ok(self.ids.get(&id).cloned()),
        }
    }

    fn file(&self, path: &Path) -> Result<Vec<u8>, Error> {
        let found = self.files.get(path.to_str().unwrap()).cloned();
        found.ok_or_else(|| Error::Mapping("no such file".into()))
    }
}

pub fn framed(id: u32, payload: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), payload].concat()
}

pub struct Loader(pub Extractor);

impl Loader {
    pub fn new(source: &str, columns: &str) -> Self {
        Self::with(&job(source, columns), Cells::default(), Library::default()).unwrap()
    }

    pub fn with(job: &Job, cells: Cells, library: Library) -> Result<Self, Error> {
        let mut schema = job.new_table()?;
        schema.cells = cells;
        Extractor::new(job, &schema, Arc::new(library)).map(Self)
    }

    pub fn push(&mut self, value: impl AsRef<[u8]>) -> Outcome {
        self.0.push(&record(value.as_ref())).unwrap()
    }

    /// Each row's cells, between bars.
    pub fn rows(&mut self) -> Vec<String> {
        let batch = self.0.take().unwrap();
        let options = FormatOptions::new().with_null("NULL");
        let columns = batch.columns().iter().map(|column| {
            column.to_data().validate_full().unwrap();
            ArrayFormatter::try_new(column, &options).unwrap()
        });
        let columns: Vec<_> = columns.collect();
        let row = |row| {
            columns
                .iter()
                .map(move |column| column.value(row).to_string())
        };
        let rows = (0..batch.num_rows()).map(|at| row(at).collect::<Vec<_>>().join("|"));
        rows.collect()
    }

    /// The record's rows on a line each, or `filtered`, or `dirty: ` and the reason.
    pub fn load_record(&mut self, record: &Record) -> String {
        let outcome = self.0.push(record).unwrap();
        let rows = self.rows();
        match outcome {
            Outcome::Rows(count) if count == rows.len() => rows.join("\n"),
            Outcome::Filtered if rows.is_empty() => "filtered".into(),
            Outcome::Dirty(reason) if rows.is_empty() => format!("dirty: {reason}"),
            _ => panic!("{outcome:?} left {rows:?}"),
        }
    }

    pub fn load(&mut self, value: impl AsRef<[u8]>) -> String {
        self.load_record(&record(value.as_ref()))
    }

    /// An expected `dirty: words` needs only those words to be in the reason.
    #[track_caller]
    pub fn expect(&mut self, value: impl AsRef<[u8]>, expected: &str) {
        let actual = self.load(&value);
        let is_right = match expected.strip_prefix("dirty: ") {
            Some(words) => actual.starts_with("dirty: ") && actual.contains(words),
            None => actual == expected,
        };
        let value = String::from_utf8_lossy(value.as_ref());
        assert!(
            is_right,
            "{value}\n    gives {actual}\n      not {expected}"
        );
    }
}

/// Loads each JSON value into one column, given by the inside of its inline table.
#[track_caller]
pub fn column(options: &str, cases: &[(&str, &str)]) {
    let mut loader = Loader::new("", &format!("c = {{ from = 'v', {options} }}"));
    for (value, expected) in cases {
        loader.expect(format!(r#"{{"v":{value}}}"#), expected);
    }
}
