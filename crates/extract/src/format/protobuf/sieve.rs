//! Hands `prost-reflect` only the fields that a plan reads. `prost` skips the others, which costs
//! a fraction of building them.

use prost::bytes::{Buf, BufMut};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};
use prost_reflect::{DynamicMessage, Value};

use super::Plan;

pub(super) struct Sieve<'a> {
    pub(super) message: &'a mut DynamicMessage,
    pub(super) plan: &'a Plan,
}

impl Message for Sieve<'_> {
    fn merge_field(
        &mut self,
        number: u32,
        wire_type: WireType,
        input: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        let Plan::Fields(fields) = self.plan else {
            return self.message.merge_field(number, wire_type, input, context);
        };
        let Ok(found) = fields.binary_search_by_key(&number, |(number, ..)| *number) else {
            return encoding::skip_field(wire_type, number, input, context);
        };
        let (_, field, _, plan) = &fields[found];
        match plan {
            Plan::Fields(_) if !field.is_group() => {
                if let Value::Message(message) = self.message.get_field_mut(field) {
                    let mut inner = Sieve { message, plan };
                    return encoding::message::merge(wire_type, &mut inner, input, context);
                }
            }
            Plan::Elements(wanted) => {
                let needed = wanted
                    .last()
                    .map_or(0, |(index, ..)| index.saturating_add(1));
                let list = self.message.get_field_mut(field).as_list();
                if list.is_some_and(|list| list.len() >= needed) {
                    return encoding::skip_field(wire_type, number, input, context);
                }
            }
            _ => {}
        }
        self.message.merge_field(number, wire_type, input, context)
    }

    fn encode_raw(&self, output: &mut impl BufMut) {
        self.message.encode_raw(output);
    }

    fn encoded_len(&self) -> usize {
        self.message.encoded_len()
    }

    fn clear(&mut self) {
        self.message.clear();
    }
}
