//! Bytes to text, and TOML or JSON text to a tree.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Entry, Node, Value};
use crate::error::{Place, Text};
use crate::{Error, ErrorKind, is_sensitive};

/// A job of 1,200 columns, the most that MaxCompute allows, is a tenth of this.
const MAX_BYTES: usize = 1 << 20;
/// No job nests half as deep.
const MAX_DEPTH: usize = 32;

/// UTF-8, or UTF-16 behind its byte order mark.
pub(crate) fn decode(name: &str, bytes: &[u8]) -> Result<Arc<Text>, Error> {
    if bytes.len() > MAX_BYTES {
        let message = format!("{name} is larger than 1 MiB, the limit for a job or settings file");
        return Err(Error::new(ErrorKind::Syntax, message));
    }
    let (content, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = Arc::new(Text {
        name: name.to_owned(),
        quotable: !damaged && !is_sensitive(&content),
        content: content.into_owned(),
    });
    match text.content.find(char::REPLACEMENT_CHARACTER) {
        Some(at) if damaged => Err(syntax(
            &text,
            at..at,
            "the file is not UTF-8 here; save it as UTF-8",
        )),
        _ => Ok(text),
    }
}

fn place(text: &Arc<Text>, span: Range<usize>) -> Option<Place> {
    let text = Arc::clone(text);
    Some(Place { text, span })
}

fn syntax(text: &Arc<Text>, span: Range<usize>, message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Syntax, message).at(place(text, span))
}

/// A parser's complaint, with the cause when that is a character which looks like the right one.
fn malformed(text: &Arc<Text>, span: Range<usize>, complaint: impl std::fmt::Display) -> Error {
    let at = text.content.floor_char_boundary(span.start);
    let line_start = text.content[..at].rfind('\n').map_or(0, |end| end + 1);
    let line = text.content[line_start..]
        .lines()
        .next()
        .unwrap_or_default();
    let cause = line.chars().find_map(|letter| match letter {
        '\u{a0}' | '\u{3000}' => Some(" (the line has a no-break or full-width space)"),
        '“' | '”' | '‘' | '’' | '＂' => Some(" (the line has curly or full-width quotes)"),
        _ => None,
    });
    syntax(
        text,
        span,
        format!("{complaint}{}", cause.unwrap_or_default()),
    )
}

impl Node {
    pub(crate) fn from_toml(text: &Arc<Text>) -> Result<Self, Error> {
        let table = DeTable::parse(&text.content)
            .map_err(|error| malformed(text, error.span().unwrap_or_default(), error.message()))?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        toml_node(text, &root)
    }

    /// Comments and trailing commas are allowed, as published DataWorks files have them.
    pub(crate) fn from_json(text: &Arc<Text>) -> Result<Self, Error> {
        let parsed =
            jsonc_parser::parse_to_ast(&text.content, &Default::default(), &Default::default())
                .map_err(|error| malformed(text, json_span(error.range()), error.kind()))?;
        let root = parsed.value;
        let root = root.ok_or_else(|| syntax(text, 0..0, "the file is empty"))?;
        json_node(text, &root, 0)
    }
}

/// The TOML parser limits nesting by itself.
fn toml_node(text: &Arc<Text>, node: &Spanned<DeValue<'_>>) -> Result<Node, Error> {
    let too_large = || syntax(text, node.span(), "the number is too large");
    let value = match node.get_ref() {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Boolean(switch) => Value::Switch(*switch),
        DeValue::Integer(number) => Value::Integer(
            i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?,
        ),
        DeValue::Float(number) => Value::Float(number.as_str().parse().map_err(|_| too_large())?),
        DeValue::Array(items) => {
            let items = items.iter().map(|item| toml_node(text, item));
            Value::List(items.collect::<Result<_, _>>()?)
        }
        DeValue::Table(table) => {
            let mut entries = Vec::new();
            for (key, value) in table {
                entries.push(Entry {
                    key: key.get_ref().to_string(),
                    place: place(text, key.span()),
                    node: toml_node(text, value)?,
                });
            }
            Value::Table(entries)
        }
    };
    let place = place(text, node.span());
    Ok(Node { value, place })
}

fn json_span(range: jsonc_parser::common::Range) -> Range<usize> {
    range.start..range.end
}

fn json_node(text: &Arc<Text>, node: &ast::Value<'_>, depth: usize) -> Result<Node, Error> {
    let span = json_span(node.range());
    if depth > MAX_DEPTH {
        let message = format!("the file nests deeper than {MAX_DEPTH} levels");
        return Err(syntax(text, span, message));
    }
    let value = match node {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::StringLit(literal) => Value::Text(literal.value.to_string()),
        ast::Value::BooleanLit(literal) => Value::Switch(literal.value),
        ast::Value::NumberLit(ast::NumberLit { value, .. }) => {
            match (value.parse(), value.parse()) {
                (Ok(whole), _) => Value::Integer(whole),
                (_, Ok(number)) => Value::Float(number),
                _ => return Err(syntax(text, span, "write the number in decimal digits")),
            }
        }
        ast::Value::Array(array) => {
            let items = array.elements.iter();
            let items = items.map(|item| json_node(text, item, depth + 1));
            Value::List(items.collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            let mut entries = Vec::new();
            for property in &object.properties {
                let (key, key_span) = (property.name.as_str(), json_span(property.name.range()));
                if !seen.insert(key) {
                    return Err(syntax(text, key_span, format!("`{key}` is given twice")));
                }
                entries.push(Entry {
                    key: key.to_owned(),
                    place: place(text, key_span),
                    node: json_node(text, &property.value, depth + 1)?,
                });
            }
            Value::Table(entries)
        }
    };
    let place = place(text, span);
    Ok(Node { value, place })
}
