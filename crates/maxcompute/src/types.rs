//! MaxCompute's types as Arrow's. The Arrow type alone says how a value goes on the wire.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};

use crate::{Error, Result};

/// MaxCompute's own limit, which also bounds the recursion here and in the codec.
const MAX_DEPTH: usize = 20;

/// `datetime` is a timestamp in microseconds; `timestamp` and `timestamp_ntz` are in nanoseconds.
/// `char`, `varchar` and `json` are strings.
pub fn arrow_type(name: &str) -> Result<DataType> {
    parse(name, 0).ok_or_else(|| {
        Error::Invalid(format!(
            "the MaxCompute type {name} is not supported; in a query, cast it to string"
        ))
    })
}

fn parse(text: &str, depth: usize) -> Option<DataType> {
    if depth > MAX_DEPTH {
        return None;
    }
    let text = text.trim();
    let (name, rest) = text.split_at(text.find(['<', '(']).unwrap_or(text.len()));
    let within = |open, close| Some(split(rest.strip_prefix(open)?.strip_suffix(close)?, ','));
    let part = |name: &str, text| Some(Field::new(name, parse(text, depth + 1)?, true));
    let utc = || Some("UTC".into());
    Some(match (name.trim().to_ascii_lowercase().as_str(), rest) {
        ("void", "") => DataType::Null,
        ("boolean", "") => DataType::Boolean,
        ("tinyint", "") => DataType::Int8,
        ("smallint", "") => DataType::Int16,
        ("int", "") => DataType::Int32,
        ("bigint", "") => DataType::Int64,
        ("float", "") => DataType::Float32,
        ("double", "") => DataType::Float64,
        ("string" | "json", "") => DataType::Utf8,
        ("binary", "") => DataType::Binary,
        ("date", "") => DataType::Date32,
        ("datetime", "") => DataType::Timestamp(TimeUnit::Microsecond, utc()),
        ("timestamp", "") => DataType::Timestamp(TimeUnit::Nanosecond, utc()),
        ("timestamp_ntz", "") => DataType::Timestamp(TimeUnit::Nanosecond, None),
        ("decimal", "") => DataType::Decimal128(38, 18),
        ("decimal", _) => match within('(', ')')?[..] {
            [precision] => DataType::Decimal128(precision.parse().ok()?, 0),
            [precision, scale] => {
                DataType::Decimal128(precision.parse().ok()?, scale.parse().ok()?)
            }
            _ => return None,
        },
        ("char" | "varchar", _) => match within('(', ')')?[..] {
            [length] if length.parse::<u32>().is_ok() => DataType::Utf8,
            _ => return None,
        },
        ("array", _) => match within('<', '>')?[..] {
            [element] => DataType::List(Arc::new(part("element", element)?)),
            _ => return None,
        },
        ("map", _) => match within('<', '>')?[..] {
            [key, value] => {
                let pair = vec![
                    part("key", key)?.with_nullable(false),
                    part("value", value)?,
                ];
                DataType::Map(Arc::new(Field::new_struct("key_value", pair, false)), false)
            }
            _ => return None,
        },
        ("struct", _) => {
            let member = |text| match split(text, ':')[..] {
                [name, member] => part(&unquote(name)?, member),
                _ => None,
            };
            let members = within('<', '>')?.into_iter().map(member);
            DataType::Struct(members.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// Splits at the separators that lie outside brackets and backquotes.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut quoted) = (0_i32, false);
    let at_separator = |character| {
        match character {
            '`' => quoted = !quoted,
            '<' | '(' if !quoted => depth += 1,
            '>' | ')' if !quoted => depth -= 1,
            _ => {}
        }
        character == separator && depth == 0 && !quoted
    };
    text.split(at_separator).map(str::trim).collect()
}

fn unquote(name: &str) -> Option<String> {
    let Some(inner) = name.strip_prefix('`') else {
        let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        return is_word.then(|| name.to_owned());
    };
    let inner = inner.strip_suffix('`')?;
    (!inner.replace("``", "").contains('`')).then(|| inner.replace("``", "`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_types_parse_in_any_case_and_with_quoted_members() {
        let parsed = arrow_type("STRUCT<`a,``b`:DECIMAL(10, 2), c:Map<string,array<int>>>");
        let DataType::Struct(members) = parsed.unwrap() else {
            panic!("not a struct");
        };
        assert_eq!(members[0].name(), "a,`b");
        assert_eq!(members[0].data_type(), &DataType::Decimal128(10, 2));
        assert!(matches!(members[1].data_type(), DataType::Map(..)));
    }

    #[test]
    fn text_that_is_more_than_a_type_is_refused() {
        let deep = format!("{}int{}", "array<".repeat(22), ">".repeat(22));
        for text in [
            "int); drop table t",
            "varchar(1), x varchar(2)",
            "struct<`a` `b`:int>",
            "array<int",
            "interval_day_time",
            &deep,
        ] {
            assert!(arrow_type(text).is_err(), "{text}");
        }
    }
}
