//! What reading records showed about the mapping.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Records that use data as keys have no end of fields.
const MOST_UNMAPPED: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    /// Each mapped path that was looked for, and whether any record had it.
    paths: BTreeMap<String, bool>,
    unmapped: BTreeSet<String>,
}

impl Findings {
    pub fn merge(&mut self, other: Self) {
        for (path, matched) in other.paths {
            self.note_path(path, matched);
        }
        for field in other.unmapped {
            self.note_unmapped(field);
        }
    }

    /// Mapped paths that no record had, not even as null.
    pub fn unmatched_paths(&self) -> Vec<String> {
        let unmatched = self.paths.iter().filter(|(_, matched)| !**matched);
        unmatched.map(|(path, _)| path.clone()).collect()
    }

    /// Up to 100 fields that records had and the job does not read.
    pub fn unmapped_fields(&self) -> Vec<String> {
        self.unmapped.iter().cloned().collect()
    }

    pub(crate) fn note_path(&mut self, path: String, matched: bool) {
        *self.paths.entry(path).or_default() |= matched;
    }

    pub(crate) fn note_unmapped(&mut self, field: String) {
        self.unmapped.insert(field);
        if self.unmapped.len() > MOST_UNMAPPED {
            self.unmapped.pop_last();
        }
    }
}
