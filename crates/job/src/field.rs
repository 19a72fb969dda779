//! Source fields, and the rules by which a record's bytes are read.

mod filter;
mod format;
mod options;
mod path;

use std::fmt;
use std::str::FromStr;

pub use filter::{Condition, Filter, Literal};
pub use format::{Decoding, Encoding, Format, Part, RawType};
pub use options::{ColumnOptions, OverLength, TimeFormat};
pub use path::{Path, Step};

/// Serializes types as the text that their `Display` and `FromStr` agree on.
macro_rules! serde_as_text {
    ($($name:ty),+) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    )+};
}

serde_as_text!(
    Field, Path, Encoding, Format, RawType, OverLength, TimeFormat
);

/// What a column is filled from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    /// `__key__`
    Key,
    /// `__value__`
    Value,
    /// `__partition__`
    Partition,
    /// `__offset__`
    Offset,
    /// `__timestamp__`
    Timestamp,
    /// `__headers__`: all of them, as JSON text.
    Headers,
    /// `__index__`: the position of the exploded element, from 0.
    Index,
    /// `__headers__.name`: the last header of that name.
    Header(String),
    /// `__key__.id`: a path into the key.
    KeyPath(Path),
    /// `'text'`
    Constant(String),
    /// `a.b[0]`: a path into the value.
    Path(Path),
}

const BUILT_IN: [(&str, Field); 7] = [
    ("__key__", Field::Key),
    ("__value__", Field::Value),
    ("__partition__", Field::Partition),
    ("__offset__", Field::Offset),
    ("__timestamp__", Field::Timestamp),
    ("__headers__", Field::Headers),
    ("__index__", Field::Index),
];

/// Text that is not a field, a format or an option.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {expected}: {problem}")]
pub struct FieldError {
    text: String,
    expected: &'static str,
    problem: String,
}

impl FieldError {
    fn new(text: &str, expected: &'static str, problem: impl Into<String>) -> Self {
        Self {
            text: text.to_owned(),
            expected,
            problem: problem.into(),
        }
    }
}

/// Finds `text` among `names`, whatever its letter case and whether words are joined by `_`, `-`
/// or nothing.
fn keyword<T: Clone>(
    text: &str,
    expected: &'static str,
    names: &[(&str, T)],
) -> Result<T, FieldError> {
    let plain = |word: &str| word.trim().replace(['_', '-'], "").to_ascii_lowercase();
    let found = names.iter().find(|(name, _)| plain(name) == plain(text));
    found.map(|(_, value)| value.clone()).ok_or_else(|| {
        let all: Vec<&str> = names.iter().map(|(name, _)| *name).collect();
        FieldError::new(text, expected, format!("use one of {}", all.join(", ")))
    })
}

/// The first of the spellings that `names` has for `value`.
fn name_of<T: PartialEq>(value: &T, names: &[(&'static str, T)]) -> &'static str {
    let found = names.iter().find(|(_, named)| named == value);
    found.map_or("", |(name, _)| name)
}

impl Field {
    /// The field that mapping by name gives a column: a built-in one, or the value's key of that
    /// very name.
    pub fn named(column: &str) -> Self {
        Self::built_in(column).unwrap_or_else(|| Self::Path(Path::key(column)))
    }

    fn built_in(name: &str) -> Option<Self> {
        let mut all = BUILT_IN.into_iter();
        let found = all.find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, field)| field)
    }
}

impl FromStr for Field {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        let text = text.trim();
        let wrong = |problem| FieldError::new(text, "a source field", problem);
        if let Some(rest) = text.strip_prefix('\'') {
            let constant = rest.strip_suffix('\'');
            let constant = constant.ok_or_else(|| wrong("the constant has no closing '"))?;
            return Ok(Self::Constant(constant.to_owned()));
        }
        let path: Path = text.parse()?;
        let first = &text[..text.find(['.', '[']).unwrap_or(text.len())];
        let Some(built_in) = Self::built_in(first) else {
            return Ok(Self::Path(path));
        };
        match (built_in, &path.steps()[1..]) {
            (field, []) => Ok(field),
            (Self::Key, rest) => Ok(Self::KeyPath(Path::from(rest.to_vec()))),
            (Self::Value, rest) => Ok(Self::Path(Path::from(rest.to_vec()))),
            (Self::Headers, [Step::Key(name)]) => Ok(Self::Header(name.clone())),
            (Self::Headers, _) => Err(wrong(
                "write one header as __headers__.name or __headers__[\"a.b\"]",
            )),
            _ => Err(wrong("this built-in field has no parts")),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(text) => write!(f, "'{text}'"),
            Self::Path(path) => path.fmt(f),
            Self::KeyPath(path) => path.write_after("__key__", f),
            Self::Header(name) => Path::key(name).write_after("__headers__", f),
            built_in => f.write_str(name_of(built_in, &BUILT_IN)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn key(name: &str) -> Step {
        Step::Key(name.to_owned())
    }

    #[test]
    fn each_spelling_names_its_field() {
        let path = |steps: &[Step]| Field::Path(Path::from(steps.to_vec()));
        for (text, field) in [
            ("__offset__", Field::Offset),
            ("__KEY__", Field::Key),
            ("'it's'", Field::Constant("it's".into())),
            ("d[0].AA", path(&[key("d"), Step::Index(0), key("AA")])),
            (r#"["a.b"].c"#, path(&[key("a.b"), key("c")])),
            (r#"["__key__"]"#, path(&[key("__key__")])),
            ("first name", path(&[key("first name")])),
            ("__value__.a", path(&[key("a")])),
            ("__key__.id", Field::KeyPath(Path::key("id"))),
            ("__headers__.trace-id", Field::Header("trace-id".into())),
        ] {
            assert_eq!(text.parse(), Ok(field), "{text}");
        }
    }

    #[test]
    fn a_broken_field_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "name is missing"),
            ("a..b", "name is missing"),
            ("a[1", "no closing ]"),
            ("a[-1]", "from 0"),
            ("a[*].b", "explode"),
            ("a[0]b", "must follow"),
            ("'open", "no closing '"),
            ("__offset__.a", "no parts"),
        ] {
            let error = text.parse::<Field>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    proptest! {
        #[test]
        fn any_path_reads_back_from_its_text(steps in prop::collection::vec(
            prop_oneof![
                r#"[a.\[\]"' \\*$名\n]{0,4}|__key__"#.prop_map(Step::Key),
                (0..100usize).prop_map(Step::Index),
            ],
            1..4,
        )) {
            let path = Path::from(steps);
            for field in [Field::Path(path.clone()), Field::KeyPath(path)] {
                prop_assert_eq!(field.to_string().parse(), Ok(field));
            }
        }
    }
}
