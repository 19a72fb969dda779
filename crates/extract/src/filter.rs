//! `where`: whether a value meets a condition.

use kakehi_job::Condition;

use crate::cell::{Cell, Value};

pub(crate) struct Test {
    /// None asks only that there is a value.
    any_of: Option<Vec<String>>,
    negated: bool,
}

impl Test {
    pub(crate) fn new(condition: &Condition) -> Self {
        let (any_of, negated) = match condition {
            Condition::Is(literal) => (Some(vec![literal.to_string()]), false),
            Condition::AnyOf(all) => (Some(all.iter().map(ToString::to_string).collect()), false),
            Condition::Exists { exists } => (None, !exists),
            Condition::Not { not } => {
                let inner = Self::new(not);
                (inner.any_of, !inner.negated)
            }
        };
        Self { any_of, negated }
    }

    pub(crate) fn holds(&self, value: Value, scratch: &mut Vec<u8>) -> bool {
        let matches = match (value.cell, &self.any_of) {
            (Cell::Missing | Cell::Null, _) => false,
            (_, None) => true,
            (_, Some(texts)) => value
                .text(scratch)
                .is_some_and(|found| texts.iter().any(|text| text.as_bytes() == found)),
        };
        matches != self.negated
    }
}
