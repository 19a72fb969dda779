//! Protobuf. `prost-reflect` decodes; a plan made once for each message type picks out the values.

mod compile;
mod sieve;
mod values;

use std::sync::Arc;

use kakehi_job::{Format, Part};
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, FileDescriptor, MessageDescriptor, Value};

use super::versions::Version;
use crate::cell::{Cell, Span};
use crate::document::Document;
use crate::error::Failure;
use crate::tree::{NodeId, ROOT, Tree};
use crate::{RegisteredSchema, Schemas};
use sieve::Sieve;

pub(super) struct Protobuf {
    file: FileDescriptor,
    /// Without one, each record starts with the position of its message in the file.
    fixed: Option<MessageDescriptor>,
    plans: Vec<(MessageDescriptor, Plan)>,
}

/// What is read of a value.
enum Plan {
    Whole,
    /// By ascending number. It is kept beside the descriptor, which is slow to ask.
    Fields(Vec<(u32, FieldDescriptor, NodeId, Plan)>),
    /// By ascending index.
    Elements(Vec<(usize, NodeId, Plan)>),
}

impl Version for Protobuf {
    const FORMAT: Format = Format::Protobuf;

    fn from_registry(schema: &RegisteredSchema) -> Result<Self, String> {
        Ok(Self {
            file: compile::registered(schema)?,
            fixed: None,
            plans: Vec::new(),
        })
    }

    fn from_file(text: &str, part: Part, schemas: &Arc<dyn Schemas>) -> Result<Self, String> {
        let file = compile::file(text, part.schema.unwrap_or("".as_ref()), schemas)?;
        Ok(Self {
            fixed: Some(compile::message(&file, part.message)?),
            file,
            plans: Vec::new(),
        })
    }

    fn read(&mut self, mut payload: &[u8], document: &mut Document) -> Result<(), Failure> {
        let descriptor = self.fixed.clone();
        let descriptor = descriptor
            .or_else(|| message_at(&self.file, &mut payload))
            .ok_or_else(|| Failure::dirty("names no message of its schema"))?;
        let known = self.plans.iter().position(|plan| plan.0 == descriptor);
        let known = known.unwrap_or_else(|| {
            let plan = Plan::for_message(&descriptor, ROOT, &mut document.tree);
            self.plans.push((descriptor.clone(), plan));
            self.plans.len() - 1
        });
        let mut message = DynamicMessage::new(descriptor);
        let plan = &self.plans[known].1;
        let mut sieve = Sieve {
            message: &mut message,
            plan,
        };
        sieve
            .merge(payload)
            .map_err(|error| Failure::dirty(format!("is not Protobuf of its schema: {error}")))?;
        plan.apply(&Value::Message(message), None, ROOT, document)
    }
}

/// Reads a count and that many indexes, all zigzag. A count of 0 stands for the first message.
fn message_at(file: &FileDescriptor, payload: &mut &[u8]) -> Option<MessageDescriptor> {
    let mut next = || {
        let zigzag = prost::decode_length_delimiter(&mut *payload).ok()?;
        (zigzag % 2 == 0).then_some(zigzag / 2)
    };
    let count = next()?;
    let mut message = file.messages().nth(if count == 0 { 0 } else { next()? })?;
    for _ in 1..count {
        // Confluent counts the messages of the schema's text, where maps have none.
        let written = |child: &MessageDescriptor| !child.is_map_entry();
        let child = message.child_messages().filter(written).nth(next()?)?;
        message = child;
    }
    Some(message)
}

impl Plan {
    fn for_message(message: &MessageDescriptor, node: NodeId, tree: &mut Tree) -> Self {
        if tree.node(node).whole || values::is_well_known(message) {
            return Self::Whole;
        }
        let fields = message.fields().filter_map(|field| {
            let member = tree.member(node, field.name().as_bytes());
            // A later field of a oneof clears an earlier one, so none of them can be skipped.
            let has_rivals = field
                .containing_oneof()
                .is_some_and(|it| it.fields().len() > 1);
            let plan = match member < tree.wanted() {
                true => Self::for_field(&field, member, tree),
                false => has_rivals.then_some(Self::Whole)?,
            };
            Some((field.number(), field, member, plan))
        });
        Self::Fields(fields.collect())
    }

    fn for_field(field: &FieldDescriptor, node: NodeId, tree: &mut Tree) -> Self {
        if field.is_map() || tree.node(node).whole {
            return Self::Whole;
        }
        let kind = field.kind();
        let indexes = tree.node(node).indexes.clone();
        let mut for_one = |node| match kind.as_message() {
            Some(message) => Self::for_message(message, node, tree),
            None => Self::Whole,
        };
        if !field.is_list() {
            return for_one(node);
        }
        let elements = indexes.into_iter();
        Self::Elements(
            elements
                .map(|(index, node)| (index, node, for_one(node)))
                .collect(),
        )
    }

    fn apply(
        &self,
        value: &Value,
        field: Option<&FieldDescriptor>,
        node: NodeId,
        document: &mut Document,
    ) -> Result<(), Failure> {
        match (self, value) {
            (Self::Fields(fields), Value::Message(message)) => {
                document.cells[node] = Cell::Members(Span::new(0, 0));
                let wanted = document.cells.len();
                for (_, field, member, plan) in fields.iter().filter(|field| field.2 < wanted) {
                    match values::field_of(message, field) {
                        Some(value) => plan.apply(&value, Some(field), *member, document)?,
                        None => document.cells[*member] = Cell::Null,
                    }
                }
            }
            (Self::Elements(elements), Value::List(list)) => {
                document.cells[node] = Cell::List(Span::new(0, 0));
                for (index, element, plan) in elements {
                    if let Some(value) = list.get(*index) {
                        plan.apply(value, field, *element, document)?;
                    }
                }
            }
            _ => {
                let cell = values::cell(value, field, document)?;
                document.place(node, cell);
            }
        }
        Ok(())
    }
}
