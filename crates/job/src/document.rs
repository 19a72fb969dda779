//! A file as a tree whose every value knows its place. TOML is read into it, and JSON jobs are
//! translated into it, so one reader checks both and points at the line that the user wrote.

mod parse;
mod read;
mod write;

use crate::error::{Place, offer};
use crate::{Error, is_sensitive};

pub(crate) use parse::decode;

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) value: Value,
    pub(crate) place: Option<Place>,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Switch(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) place: Option<Place>,
    pub(crate) node: Node,
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, place: None }
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Value::Text(text.to_owned()).into()
    }
}

impl Node {
    pub(crate) fn table() -> Self {
        Value::Table(Vec::new()).into()
    }

    /// Another value in this one's place.
    pub(crate) fn becomes(&self, other: impl Into<Self>) -> Self {
        Self {
            value: other.into().value,
            place: self.place.clone(),
        }
    }

    pub(crate) fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::invalid(message).at(self.place.clone())
    }

    /// Empty unless this is a table.
    pub(crate) fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    /// A single value counts as a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let entry = self.entries().iter().find(|entry| entry.key == key)?;
        Some(&entry.node)
    }

    /// `meaning` finishes the sentence "`key` is missing: ".
    pub(crate) fn need(&self, key: &str, meaning: &str) -> Result<&Self, Error> {
        self.get(key)
            .ok_or_else(|| self.error(format!("`{key}` is missing: {meaning}")))
    }

    /// Adds to a table, even beside an equal key.
    pub(crate) fn push(&mut self, key: &str, node: impl Into<Self>) {
        let node = node.into();
        if let Value::Table(entries) = &mut self.value {
            let (key, place) = (key.to_owned(), node.place.clone());
            entries.push(Entry { key, place, node });
        }
    }

    pub(crate) fn set(&mut self, key: &str, node: impl Into<Self>) {
        if let Value::Table(entries) = &mut self.value {
            entries.retain(|entry| entry.key != key);
        }
        self.push(key, node);
    }

    pub(crate) fn as_table(&self) -> Result<&[Entry], Error> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.error("expected a table of keys and values")),
        }
    }

    /// Refuses anything but a table whose keys are all among `known`.
    pub(crate) fn check_keys(&self, known: &[&str]) -> Result<(), Error> {
        let mut entries = self.as_table()?.iter();
        match entries.find(|entry| !known.contains(&entry.key.as_str())) {
            Some(Entry { key, place, .. }) => {
                let hint = offer(key, known.iter().copied());
                Err(Error::invalid(format!("unknown key `{key}`; {hint}")).at(place.clone()))
            }
            None => Ok(()),
        }
    }

    /// Refuses a table that has more than one of `keys`.
    pub(crate) fn check_exclusive(&self, keys: &[&str]) -> Result<(), Error> {
        let mut given = keys.iter().filter_map(|key| Some((key, self.get(key)?)));
        match (given.next(), given.next()) {
            (Some((first, _)), Some((second, node))) => {
                Err(node.error(format!("give `{first}` or `{second}`, not both")))
            }
            _ => Ok(()),
        }
    }

    /// Calls `visit` with every text below this node, and the key that it stands under.
    pub(crate) fn each_text(
        &mut self,
        key: &str,
        visit: &mut impl FnMut(&str, &mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match &mut self.value {
            Value::Text(_) => visit(key, self),
            Value::List(items) => items
                .iter_mut()
                .try_for_each(|item| item.each_text(key, visit)),
            Value::Table(entries) => entries
                .iter_mut()
                .try_for_each(|entry| entry.node.each_text(&entry.key, visit)),
            _ => Ok(()),
        }
    }

    /// Whether this value, under that key, is a credential and not a parameter that stands for one.
    pub(crate) fn is_credential(&self, key: &str) -> bool {
        let is_parameter = |text: &str| text.starts_with("${") && text.ends_with('}');
        match &self.value {
            Value::Text(text) => is_sensitive(key) && !is_parameter(text),
            Value::Integer(_) => is_sensitive(key),
            _ => false,
        }
    }
}
