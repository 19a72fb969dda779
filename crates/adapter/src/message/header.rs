//! `<kafka-header-send-request>`. An element that is not known is refused, since a misspelt
//! `<key>` would otherwise send the record to another partition.

use bytes::Bytes;

use super::xml::{Element, Flaw};
use crate::Record;
use crate::serializers::{Serializer, Serializers};

const ROOT: &str = "kafka-header-send-request";
const NAMESPACE: &str =
    "http://www.hitachi.co.jp/soft/xml/cosminexus/csc/adapter/kafka/header_send_request";

/// The record, without its value.
pub(super) fn read(root: &Element, serializers: &Serializers) -> Result<Record, Flaw> {
    if root.name() != ROOT {
        return Err(root.flaw(format!("is the root, which must be <{ROOT}>")));
    }
    if !matches!(root.own_namespace(), None | Some("" | NAMESPACE)) {
        return Err(root.flaw(format!("must be in no namespace, or in {NAMESPACE}")));
    }
    let [record] = children(root, ["record"])?;
    let record = record.ok_or_else(|| root.flaw("has no <record>"))?;
    let [topic, partition, key, headers] =
        children(record, ["topic", "partition", "key", "headers"])?;
    let topic = topic.ok_or_else(|| record.flaw("has no <topic>"))?;
    let headers = headers.map(read_headers).transpose()?;
    Ok(Record {
        topic: text(topic)?.trim_ascii().to_owned(),
        partition: partition.map(read_partition).transpose()?.flatten(),
        key: key.map(|key| read_key(key, serializers)).transpose()?,
        headers: headers.unwrap_or_default(),
        ..Record::default()
    })
}

/// The child of each name, unless it is absent or nil.
fn children<'a, const N: usize>(
    parent: &'a Element,
    names: [&str; N],
) -> Result<[Option<&'a Element>; N], Flaw> {
    let mut found = [None; N];
    for child in elements(parent)? {
        let index = names.iter().position(|name| *name == child.name());
        let index = index.ok_or_else(|| stranger(child, parent, &names))?;
        if found[index].replace(child).is_some() {
            return Err(child.flaw("stands twice; one request is one record"));
        }
    }
    Ok(found.map(|child| child.filter(|child| !child.is_null())))
}

fn stranger(child: &Element, parent: &Element, names: &[&str]) -> Flaw {
    let (parent, names) = (parent.name(), names.join(", "));
    child.flaw(format!(
        "does not belong in <{parent}>, which takes: {names}"
    ))
}

fn elements(parent: &Element) -> Result<&[Element], Flaw> {
    match parent.has_text() {
        true => Err(parent.flaw("must hold elements, not text")),
        false => Ok(&parent.children),
    }
}

fn text(element: &Element) -> Result<&str, Flaw> {
    match element.children.is_empty() {
        true => Ok(&element.text),
        false => Err(element.flaw("must hold text, not elements")),
    }
}

fn read_partition(element: &Element) -> Result<Option<i32>, Flaw> {
    let number = Some(text(element)?.trim_ascii()).filter(|text| !text.is_empty());
    let number = number.map(str::parse).transpose();
    number.map_err(|_| element.flaw("must be a whole number"))
}

fn read_key(element: &Element, serializers: &Serializers) -> Result<Bytes, Flaw> {
    let text = text(element)?;
    let key = match serializers.key {
        Serializer::String(_) => serializers.key(text),
        // XML Schema lets binary text be wrapped and indented.
        Serializer::ByteArray => serializers.key(&text.split_whitespace().collect::<String>()),
    };
    key.map_err(|error| element.flaw(format!("is wrong: {}", error.message)))
}

fn read_headers(list: &Element) -> Result<Vec<(String, Option<Bytes>)>, Flaw> {
    let read = |header: &Element| {
        if header.name() != "header" {
            return Err(stranger(header, list, &["header"]));
        }
        let [key, value] = children(header, ["key", "value"])?;
        let key = text(key.ok_or_else(|| header.flaw("has no <key>"))?)?;
        let value = value.map(text).transpose()?;
        Ok((key.to_owned(), value.map(|text| text.to_owned().into())))
    };
    elements(list)?.iter().map(read).collect()
}
