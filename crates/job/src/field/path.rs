//! Paths into a record's key or value: `a.b`, `c[1]`, `["a.b"]`.

use std::fmt;
use std::str::FromStr;

use super::{Field, FieldError};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Step>);

impl Path {
    /// No document may nest deeper than this, so no longer path could match.
    pub const MAX_DEPTH: usize = 128;

    /// The path to a top-level key, whatever characters it holds.
    pub fn key(name: &str) -> Self {
        Self(vec![Step::Key(name.to_owned())])
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub(super) fn write_after(&self, prefix: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(prefix)?;
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(name) if needs_quotes(name) => {
                    let quoted = serde_json::Value::from(name.as_str()).to_string();
                    // In a job file, these two would start a parameter.
                    let quoted = quoted.replace("${", r"\u0024{").replace("$[", r"\u0024[");
                    write!(f, "[{quoted}]")?;
                }
                Step::Key(name) if position == 0 && prefix.is_empty() => f.write_str(name)?,
                Step::Key(name) => write!(f, ".{name}")?,
            }
        }
        Ok(())
    }
}

fn needs_quotes(name: &str) -> bool {
    let plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '@');
    name.is_empty() || !name.chars().all(plain) || Field::built_in(name).is_some()
}

impl From<Vec<Step>> for Path {
    fn from(steps: Vec<Step>) -> Self {
        Self(steps)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_after("", f)
    }
}

impl FromStr for Path {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        steps(text.trim())
            .map(Self)
            .map_err(|problem| FieldError::new(text, "a path", problem))
    }
}

fn steps(text: &str) -> Result<Vec<Step>, &'static str> {
    // JSONPath's root sign, which people write from habit.
    let mut rest = text.strip_prefix("$.").unwrap_or(text);
    let mut steps = Vec::new();
    while steps.is_empty() || !rest.is_empty() {
        let step;
        (step, rest) = match (rest.strip_prefix('['), rest.strip_prefix('.')) {
            (Some(inside), _) => bracketed(inside)?,
            _ if steps.is_empty() => name(rest)?,
            (_, Some(after)) => name(after)?,
            _ => return Err("a . or a [ must follow ]"),
        };
        steps.push(step);
        if steps.len() > Path::MAX_DEPTH {
            return Err("it is deeper than a record may nest");
        }
    }
    Ok(steps)
}

fn name(text: &str) -> Result<(Step, &str), &'static str> {
    match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
        ("", _) => Err("a name is missing"),
        (name, rest) => Ok((Step::Key(name.to_owned()), rest)),
    }
}

fn bracketed(text: &str) -> Result<(Step, &str), &'static str> {
    const UNCLOSED: &str = "a [ has no closing ]";
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let name = strings.next().and_then(Result::ok);
        let name = name.ok_or("the key in brackets is not a JSON string")?;
        let rest = text[strings.byte_offset()..].strip_prefix(']');
        return Ok((Step::Key(name), rest.ok_or(UNCLOSED)?));
    }
    let (inside, rest) = text.split_once(']').ok_or(UNCLOSED)?;
    match inside.trim() {
        "" | "*" => Err(
            "for a row from each element, set explode = \"items\" in [source] and write items.sku",
        ),
        digits => match digits.parse() {
            Ok(index) => Ok((Step::Index(index), rest)),
            Err(_) => Err("brackets hold an index from 0, or a key in double quotes"),
        },
    }
}
