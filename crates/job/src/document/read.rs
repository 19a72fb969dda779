//! A tree to typed values, through serde. Numbers and switches may be written as text, since
//! DataWorks files have them so and a parameter is always text.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::value::SeqDeserializer;
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::{Entry, Node, Value};
use crate::Error;
use crate::error::offer;

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::invalid(message)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::invalid(format!("`{key}` is missing"))
    }

    /// Never the value, which may be a credential under the wrong key.
    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid(format!("expected {expected}"))
    }
}

impl Node {
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.read_besides(&[])
    }

    /// Reads a struct from a table that may also hold the keys `besides`.
    pub(crate) fn read_besides<T: DeserializeOwned>(&self, besides: &[&str]) -> Result<T, Error> {
        let node = self;
        T::deserialize(Reader { node, besides }).map_err(|error| error.at(self.place.clone()))
    }

    pub(crate) fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        self.get(key).map(Self::read).transpose()
    }

    pub(crate) fn or_default<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, Error> {
        Ok(self.optional(key)?.unwrap_or_default())
    }

    pub(crate) fn duration(&self, key: &str) -> Result<Option<Duration>, Error> {
        let written = self.optional::<crate::duration::Written>(key)?;
        Ok(written.map(|written| written.0))
    }

    pub(crate) fn positive_duration(&self, key: &str) -> Result<Option<Duration>, Error> {
        match (self.duration(key)?, self.get(key)) {
            (Some(Duration::ZERO), Some(node)) => {
                Err(node.error(format!("`{key}` must be above 0")))
            }
            (length, _) => Ok(length),
        }
    }

    /// Reads the text with `parse`, and puts its error here.
    pub(crate) fn parse<T>(&self, parse: impl Fn(&str) -> Result<T, Error>) -> Result<T, Error> {
        parse(&self.read::<String>()?).map_err(|error| error.at(self.place.clone()))
    }

    /// The value that goes with this word, in any letter case.
    pub(crate) fn choose<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Error> {
        let word = self.read::<String>()?;
        let mut all = choices.iter();
        let chosen = all.find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let hint = offer(&word, choices.iter().map(|(name, _)| *name));
            self.error(format!("`{word}` is not allowed here; {hint}"))
        })
    }

    fn scalar<T: FromStr>(&self, expected: &str) -> Result<T, Error> {
        let text = self.scalar_text().unwrap_or_default();
        let parsed = text.trim().to_ascii_lowercase().parse();
        parsed.map_err(|_| self.error(format!("expected {expected}")))
    }

    fn scalar_text(&self) -> Option<String> {
        match &self.value {
            Value::Text(text) => Some(text.clone()),
            Value::Integer(number) => Some(number.to_string()),
            Value::Float(number) => Some(number.to_string()),
            Value::Switch(switch) => Some(switch.to_string()),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    besides: &'a [&'a str],
}

impl<'a> Reader<'a> {
    fn new(node: &'a Node) -> Self {
        Self { node, besides: &[] }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Hands out a table's entries, and gives each value's errors that value's place.
struct Entries<'a, I> {
    entries: I,
    current: Option<&'a Node>,
}

impl<'de, 'a, I: Iterator<Item = &'a Entry>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some(entry) = self.entries.next() else {
            return Ok(None);
        };
        self.current = Some(&entry.node);
        let key = seed.deserialize(entry.key.as_str().into_deserializer());
        key.map(Some)
            .map_err(|error: Error| error.at(entry.place.clone()))
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let node = self.current.take();
        let node = node.ok_or_else(|| Error::invalid("a value was asked for before its key"))?;
        seed.deserialize(Reader::new(node))
            .map_err(|error| error.at(node.place.clone()))
    }
}

macro_rules! scalars {
    ($($method:ident => $visit:ident, $expected:literal;)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.node.scalar($expected)?)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.value {
            Value::Null => visitor.visit_unit(),
            Value::Switch(switch) => visitor.visit_bool(*switch),
            Value::Integer(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Table(entries) => visitor.visit_map(Entries {
                entries: entries.iter(),
                current: None,
            }),
        }
    }

    scalars! {
        deserialize_bool => visit_bool, "true or false";
        deserialize_i32 => visit_i32, "a whole number";
        deserialize_i64 => visit_i64, "a whole number";
        deserialize_u32 => visit_u32, "a whole number, 0 or more";
        deserialize_u64 => visit_u64, "a whole number, 0 or more";
        deserialize_f64 => visit_f64, "a number";
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.scalar_text() {
            Some(text) => visitor.visit_string(text),
            None => Err(self.node.error("expected a string")),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.node.items().iter().map(Reader::new);
        visitor.visit_seq(SeqDeserializer::new(items))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.node.check_keys(&[self.besides, fields].concat())?;
        let entries = self.node.entries().iter();
        visitor.visit_map(Entries {
            entries: entries.filter(|entry| fields.contains(&entry.key.as_str())),
            current: None,
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let choices: Vec<_> = variants.iter().map(|name| (*name, *name)).collect();
        visitor.visit_enum(self.node.choose(&choices)?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i128 u8 u16 u128 f32 char str bytes byte_buf unit unit_struct tuple tuple_struct map
        identifier ignored_any
    }
}
