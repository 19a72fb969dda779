//! Avro. `serde_avro_fast` decodes; the visitor here picks out the wanted values.

mod types;

use std::fmt;
use std::io::BufRead;
use std::sync::Arc;

use kakehi_job::{Format, Part, Path};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};
use serde_avro_fast::de::read::SliceRead;
use serde_avro_fast::de::{DeserializerConfig, DeserializerState};

use super::versions::Version;
use crate::cell::{Cell, Span};
use crate::document::{Document, forget};
use crate::error::Failure;
use crate::moment::Moment;
use crate::tree::{NodeId, ROOT};
use crate::{RegisteredSchema, Schemas};
use types::{Type, TypeId, Types};

/// How many elements that take no bytes, such as those of an array of nulls, a record may have.
const MOST_EMPTY_ELEMENTS: usize = 4096;

pub(super) struct Avro {
    types: Types,
    /// For each wanted node, the record type last met there and the node of each of its fields.
    routes: Vec<(Option<TypeId>, Vec<NodeId>)>,
}

impl Version for Avro {
    const FORMAT: Format = Format::Avro;

    fn from_registry(schema: &RegisteredSchema) -> Result<Self, String> {
        let references = schema.references.iter().map(|(_, text)| text.as_str());
        Types::parse(&schema.text, references).map(Self::new)
    }

    fn from_file(text: &str, _: Part, _: &Arc<dyn Schemas>) -> Result<Self, String> {
        Types::parse(text, std::iter::empty()).map(Self::new)
    }

    fn read(&mut self, payload: &[u8], document: &mut Document) -> Result<(), Failure> {
        self.routes
            .resize_with(document.cells.len(), Default::default);
        document.store(payload);
        let most_elements = payload.len() + MOST_EMPTY_ELEMENTS;
        let mut config = DeserializerConfig::new(&self.types.wire);
        config.allowed_depth = Path::MAX_DEPTH;
        config.max_seq_size = most_elements;
        let mut state = DeserializerState::with_config(SliceRead::new(payload), config);
        let mut pass = Pass {
            types: &self.types,
            routes: &mut self.routes,
            document,
            payload,
            elements_left: most_elements,
        };
        let problem = match pass
            .at(self.types.root, ROOT)
            .deserialize(state.deserializer())
        {
            Ok(()) if state.fill_buf().is_ok_and(<[u8]>::is_empty) => return Ok(()),
            Ok(()) => "bytes are left after its last field".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Failure::dirty(format!(
            "is not Avro of its schema: {problem}"
        )))
    }
}

impl Avro {
    fn new(types: Types) -> Self {
        let routes = Vec::new();
        Self { types, routes }
    }
}

struct Pass<'a> {
    types: &'a Types,
    routes: &'a mut [(Option<TypeId>, Vec<NodeId>)],
    /// Its bytes begin with a copy of the payload.
    document: &'a mut Document,
    payload: &'a [u8],
    elements_left: usize,
}

impl<'a> Pass<'a> {
    #[inline(always)]
    fn at(&mut self, type_id: TypeId, node: NodeId) -> At<'_, 'a> {
        At {
            pass: self,
            type_id,
            node,
        }
    }

    fn keep(&mut self, type_id: TypeId) -> Read<'_, 'a> {
        Read {
            pass: self,
            type_id,
            node: None,
        }
    }

    /// Where borrowed bytes lie in the payload, and so in the document.
    #[inline(always)]
    fn span(&self, part: &[u8]) -> Span {
        let start = part.as_ptr().addr() - self.payload.as_ptr().addr();
        Span::new(start, start + part.len())
    }

    fn route(&mut self, node: NodeId, record: TypeId, fields: &[(String, TypeId)]) {
        let (known, members) = &mut self.routes[node];
        if known.replace(record) != Some(record) {
            let tree = &mut self.document.tree;
            members.clear();
            members.extend(
                fields
                    .iter()
                    .map(|(name, _)| tree.member(node, name.as_bytes())),
            );
        }
    }
}

/// Reads a value into its node's cell, or skips it when the node is not wanted.
struct At<'p, 'a> {
    pass: &'p mut Pass<'a>,
    type_id: TypeId,
    node: NodeId,
}

impl<'de> DeserializeSeed<'de> for At<'_, '_> {
    type Value = ();

    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        let Self {
            pass,
            type_id,
            node,
        } = self;
        let is_wanted = node < pass.document.cells.len();
        if !is_wanted && !pass.types.has_empty_elements {
            return value.deserialize_ignored_any(IgnoredAny).map(drop);
        }
        if !is_wanted || pass.document.tree.node(node).whole {
            let cell = pass.keep(type_id).deserialize(value)?;
            pass.document.place(node, cell);
            return Ok(());
        }
        forget(&pass.document.tree, &mut pass.document.cells, node);
        let on_the_way = Read {
            pass: &mut *pass,
            type_id,
            node: Some(node),
        };
        pass.document.cells[node] = on_the_way.deserialize(value)?;
        Ok(())
    }
}

/// Reads one value.
struct Read<'p, 'a> {
    pass: &'p mut Pass<'a>,
    type_id: TypeId,
    /// With a node, a container's wanted parts go to their own cells. Without, all go to the tape.
    node: Option<NodeId>,
}

impl<'de> DeserializeSeed<'de> for Read<'_, '_> {
    type Value = Cell;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Cell, D::Error> {
        match self.own_type() {
            Type::Union(_) => value.deserialize_enum("", &[], self),
            _ => value.deserialize_any(self),
        }
    }
}

impl<'a> Read<'_, 'a> {
    #[inline(always)]
    fn own_type(&self) -> &'a Type {
        &self.pass.types.all[self.type_id]
    }

    fn record<'de, A: MapAccess<'de>>(
        self,
        fields: &[(String, TypeId)],
        mut values: A,
    ) -> Result<Cell, A::Error> {
        let pass = self.pass;
        let start = pass.document.open.len();
        if let Some(node) = self.node {
            pass.route(node, self.type_id, fields);
            for (position, (_, field)) in fields.iter().enumerate() {
                let member = pass.routes[node].1[position];
                values.next_value_seed(pass.at(*field, member))?;
            }
            return Ok(Cell::Members(Span::new(0, 0)));
        }
        for (name, field) in fields {
            let key = Cell::Text(pass.document.store(name.as_bytes()));
            let value = values.next_value_seed(pass.keep(*field))?;
            pass.document.open.extend([key, value]);
        }
        let excess = |_| Error::custom("it is too large with its names");
        pass.document.refuse_excess().map_err(excess)?;
        Ok(Cell::Members(pass.document.close(start)))
    }

    fn map<'de, A: MapAccess<'de>>(self, values: TypeId, mut entries: A) -> Result<Cell, A::Error> {
        let pass = self.pass;
        let start = pass.document.open.len();
        while let Some(key) = entries.next_key::<&str>()? {
            if let Some(node) = self.node {
                let member = pass.document.tree.member(node, key.as_bytes());
                entries.next_value_seed(pass.at(values, member))?;
            } else {
                let key = Cell::Text(pass.span(key.as_bytes()));
                let value = entries.next_value_seed(pass.keep(values))?;
                pass.document.open.extend([key, value]);
            }
        }
        Ok(Cell::Members(pass.document.close(start)))
    }
}

impl<'de> Visitor<'de> for Read<'_, '_> {
    type Value = Cell;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value of the schema")
    }

    fn visit_unit<E>(self) -> Result<Cell, E> {
        Ok(Cell::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Cell, E> {
        Ok(Cell::Boolean(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Cell, E> {
        Ok(match *self.own_type() {
            Type::Time { unit, local } => {
                let moment = Moment::from_count(number, unit);
                Cell::time(Moment { local, ..moment }, unit)
            }
            _ => Cell::Integer(number),
        })
    }

    fn visit_f32<E>(self, number: f32) -> Result<Cell, E> {
        Ok(Cell::Float(number))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Cell, E> {
        Ok(Cell::Double(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Cell, E> {
        Ok(Cell::Text(self.pass.document.store(text.as_bytes())))
    }

    #[inline]
    fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Cell, E> {
        match *self.own_type() {
            Type::String if bytes.is_ascii() => Ok(Cell::Text(self.pass.span(bytes))),
            Type::String => match simdutf8::basic::from_utf8(bytes) {
                Ok(_) => Ok(Cell::Text(self.pass.span(bytes))),
                Err(_) => Err(E::custom("a string is not valid UTF-8")),
            },
            Type::Decimal { scale } => {
                let decimal = self.pass.document.store_decimal(bytes, scale.into());
                decimal.ok_or_else(|| E::custom("a decimal has more than 256 bits"))
            }
            _ => Ok(Cell::Bytes(self.pass.span(bytes))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Cell, A::Error> {
        let &Type::Array(element) = self.own_type() else {
            return Err(Error::invalid_type(serde::de::Unexpected::Seq, &self));
        };
        let pass = self.pass;
        let start = pass.document.open.len();
        for index in 0.. {
            let read = match self.node {
                Some(node) => {
                    let node = pass.document.tree.element(node, index);
                    elements.next_element_seed(pass.at(element, node))?
                }
                None => elements
                    .next_element_seed(pass.keep(element))?
                    .map(|cell| pass.document.open.push(cell)),
            };
            if read.is_none() {
                break;
            }
            let left = pass.elements_left.checked_sub(1);
            pass.elements_left = left.ok_or_else(|| Error::custom("it has too many elements"))?;
        }
        Ok(Cell::List(pass.document.close(start)))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Cell, A::Error> {
        match self.own_type() {
            Type::Record(fields) => self.record(fields, entries),
            Type::Map(values) => self.map(*values, entries),
            _ => Err(Error::invalid_type(serde::de::Unexpected::Map, &self)),
        }
    }

    fn visit_enum<A: EnumAccess<'de>>(self, union: A) -> Result<Cell, A::Error> {
        let Type::Union(branches) = self.own_type() else {
            return Err(Error::invalid_type(serde::de::Unexpected::Enum, &self));
        };
        let (type_id, value) = union.variant_seed(Branch(branches))?;
        value.newtype_variant_seed(Read { type_id, ..self })
    }
}

/// Finds the branch of a union by the name that the decoder gives it.
struct Branch<'a>(&'a [(String, TypeId)]);

impl<'de> DeserializeSeed<'de> for Branch<'_> {
    type Value = TypeId;

    fn deserialize<D: Deserializer<'de>>(self, name: D) -> Result<TypeId, D::Error> {
        name.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Branch<'_> {
    type Value = TypeId;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a branch of the union")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<TypeId, E> {
        let branch = self.0.iter().find(|(known, _)| known == name);
        branch
            .map(|branch| branch.1)
            .ok_or_else(|| E::unknown_variant(name, &[]))
    }
}
