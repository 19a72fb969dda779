//! `adpkafka.xml2json`: an XML body as JSON. What JSON cannot carry is refused, never dropped.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::xml::{Element, Flaw};
use crate::json::quote;

pub(super) fn convert(root: &Element) -> Result<String, Flaw> {
    let mut json = String::new();
    if is_wrapper(root) {
        value(root, &mut json)?;
    } else {
        object(std::slice::from_ref(root), &mut json)?;
    }
    Ok(json)
}

/// Wrappers stand for a value that has no name.
fn is_wrapper(element: &Element) -> bool {
    matches!(element.name(), "csc-object" | "csc-array" | "csc-simple")
}

/// Hitachi's converter appends the parent's name, as in `csc-element_tags`.
fn is_item(element: &Element) -> bool {
    let rest = element.name().strip_prefix("csc-element");
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

fn value(element: &Element, json: &mut String) -> Result<(), Flaw> {
    check(element)?;
    if element.is_null() {
        json.push_str("null");
        return Ok(());
    }
    let children = element.children.as_slice();
    let class = element.attribute("class").or(match element.name() {
        "csc-array" => Some("array"),
        "csc-object" => Some("object"),
        _ => None,
    });
    match (class, children) {
        (Some("array"), []) if element.has_text() => {
            json.push('[');
            scalar(element, json)?;
            json.push(']');
            Ok(())
        }
        (Some("array"), _) => array(children, json),
        (Some("object"), []) if element.has_text() => Err(element.flaw("is an object with text")),
        (Some("object"), _) => object(children, json),
        (Some(_), _) => Err(element.flaw("has a class other than array or object")),
        (None, []) => scalar(element, json),
        (None, [only]) if is_wrapper(only) => value(only, json),
        (None, _) if children.iter().all(|c| is_item(c) || is_wrapper(c)) => array(children, json),
        (None, _) => object(children, json),
    }
}

fn check(element: &Element) -> Result<(), Flaw> {
    let has_children = !element.children.is_empty();
    if has_children && element.has_text() {
        return Err(element.flaw("mixes text and elements, which JSON cannot"));
    }
    if element.is_null() && (has_children || element.has_text()) {
        return Err(element.flaw("is null, and yet has content"));
    }
    if has_children && element.attribute("type").is_some() {
        return Err(element.flaw("has a type, so it must hold text, not elements"));
    }
    let known = |name: &str| {
        matches!(name, "type" | "null" | "class" | "xmlns")
            || name.ends_with(":nil")
            || ["xmlns:", "xsi:", "xml:"]
                .iter()
                .any(|p| name.starts_with(p))
    };
    match element.attributes.iter().find(|(name, _)| !known(name)) {
        Some((name, _)) => Err(element.flaw(format!(
            "has the attribute `{name}`; only type, null and class can be converted"
        ))),
        None => Ok(()),
    }
}

fn scalar(element: &Element, json: &mut String) -> Result<(), Flaw> {
    let word = element.text.trim_ascii();
    let is_number = || {
        word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            && serde_json::from_str::<&RawValue>(word).is_ok()
    };
    match (element.attribute("type").unwrap_or("string"), word) {
        ("string", _) => json.push_str(&quote(&element.text)),
        ("number", _) if is_number() => json.push_str(word),
        ("boolean", "true" | "1") => json.push_str("true"),
        ("boolean", "false" | "0") => json.push_str("false"),
        (kind @ ("number" | "boolean"), _) => {
            return Err(element.flaw(format!("does not hold a JSON {kind}")));
        }
        _ => return Err(element.flaw("has a type other than string, number or boolean")),
    }
    Ok(())
}

fn array<'a>(items: impl IntoIterator<Item = &'a Element>, json: &mut String) -> Result<(), Flaw> {
    json.push('[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            json.push(',');
        }
        value(item, json)?;
    }
    json.push(']');
    Ok(())
}

/// Members keep their order. A name that repeats becomes an array.
fn object(members: &[Element], json: &mut String) -> Result<(), Flaw> {
    let mut by_name: HashMap<&str, Vec<&Element>> = HashMap::new();
    for member in members {
        if is_wrapper(member) || is_item(member) {
            return Err(member.flaw("has no name, so it cannot be a member of an object"));
        }
        by_name.entry(member.name()).or_default().push(member);
    }
    json.push('{');
    let groups = members
        .iter()
        .filter_map(|m| by_name.remove_entry(m.name()));
    for (index, (name, group)) in groups.enumerate() {
        if index > 0 {
            json.push(',');
        }
        json.push_str(&quote(name));
        json.push(':');
        match group.as_slice() {
            [only] => value(only, json)?,
            _ => array(group, json)?,
        }
    }
    json.push('}');
    Ok(())
}
