//! XML as a tree. A DTD is refused, so no entity is ever expanded or fetched.

use std::fmt::Display;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

/// Conversion to JSON recurses this deep.
const MAX_DEPTH: usize = 100;
/// An element takes thirty times the memory of its shortest spelling.
const MAX_ELEMENTS: usize = 250_000;

pub(super) struct Element {
    /// With its prefix, if it has one.
    full_name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// All the text directly inside, joined.
    pub text: String,
    offset: usize,
}

/// What is wrong, and at which byte of the text.
pub(super) struct Flaw {
    pub offset: usize,
    pub problem: String,
}

impl Element {
    pub fn name(&self) -> &str {
        local(&self.full_name)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(key, _)| key == name)?;
        Some(value)
    }

    /// The namespace, if this very element declares it, as a root must.
    pub fn own_namespace(&self) -> Option<&str> {
        match self.full_name.split_once(':') {
            Some((prefix, _)) => self.attribute(&format!("xmlns:{prefix}")),
            None => self.attribute("xmlns"),
        }
    }

    /// `xsi:nil`, under any prefix, or Hitachi's `null`.
    pub fn is_null(&self) -> bool {
        let says_null = |(key, value): &(String, String)| {
            (key == "null" || key.ends_with(":nil")) && matches!(value.trim(), "true" | "1")
        };
        self.attributes.iter().any(says_null)
    }

    pub fn has_text(&self) -> bool {
        !self.text.trim_ascii().is_empty()
    }

    pub fn flaw(&self, problem: impl Display) -> Flaw {
        Flaw {
            offset: self.offset,
            problem: format!("<{}> {problem}", self.name()),
        }
    }

    fn open(tag: &BytesStart<'_>, offset: usize) -> quick_xml::Result<Self> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            attributes.push((attribute.key.into_inner().to_owned(), value.into_owned()));
        }
        Ok(Self {
            full_name: tag.name().into_inner().to_owned(),
            attributes,
            children: Vec::new(),
            text: String::new(),
            offset,
        })
    }
}

fn local(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local)| local)
}

pub(super) fn parse(text: &str) -> Result<Element, Flaw> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    let mut root = None;
    let mut elements = 0;
    loop {
        let offset = reader.buffer_position() as usize;
        let flaw = |problem: &dyn Display| Flaw {
            offset,
            problem: problem.to_string(),
        };
        let content = match reader.read_event().map_err(|error| flaw(&error))? {
            Event::Start(_) if root.is_some() => return Err(flaw(&"there is a second root")),
            Event::Start(_) if open.len() == MAX_DEPTH || elements == MAX_ELEMENTS => {
                return Err(flaw(&format_args!(
                    "a message may nest {MAX_DEPTH} deep and have {MAX_ELEMENTS} elements"
                )));
            }
            Event::Start(tag) => {
                open.push(Element::open(&tag, offset).map_err(|error| flaw(&error))?);
                elements += 1;
                continue;
            }
            Event::End(_) => {
                let closed = open.pop();
                match open.last_mut() {
                    Some(parent) => parent.children.extend(closed),
                    None => root = closed,
                }
                continue;
            }
            Event::Text(text) => text.xml10_content(),
            Event::CData(data) => data.xml10_content(),
            Event::GeneralRef(reference) => {
                let unknown = || flaw(&"`&` starts an unknown entity; write it as &amp;");
                resolve(&reference).ok_or_else(unknown)?.into()
            }
            Event::DocType(_) => return Err(flaw(&"a DTD is not accepted")),
            Event::Eof => {
                return match open.last() {
                    Some(element) => Err(element.flaw("is never closed")),
                    None => root.ok_or_else(|| flaw(&"there is no XML element")),
                };
            }
            Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => continue,
        };
        match open.last_mut() {
            Some(element) => element.text.push_str(&content),
            None if content.trim_ascii().is_empty() => {}
            None => return Err(flaw(&"this is not XML: there is text outside the root")),
        }
    }
}

fn resolve(reference: &BytesRef<'_>) -> Option<String> {
    match reference.resolve_char_ref().ok()? {
        Some(character) => Some(character.into()),
        None => resolve_xml_entity(reference).map(str::to_owned),
    }
}
