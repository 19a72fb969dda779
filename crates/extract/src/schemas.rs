//! Where Avro and Protobuf schemas come from.

use std::path::Path;
use std::sync::Arc;

use kakehi_job::Format;

use crate::Error;

/// Calls may block. Each extractor asks once for each schema that it meets.
pub trait Schemas: Send + Sync {
    /// None only when the registry says that it has no such id, which makes the record dirty.
    fn by_id(&self, id: u32) -> Result<Option<Arc<RegisteredSchema>>, Error>;

    /// The contents of a schema file that the job names, or that such a file imports.
    fn file(&self, path: &Path) -> Result<Vec<u8>, Error>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisteredSchema {
    pub format: Format,
    pub text: String,
    /// The name and text of everything that it refers to, directly or not.
    pub references: Vec<(String, String)>,
}

/// For jobs whose format needs no schema.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoSchemas;

impl Schemas for NoSchemas {
    fn by_id(&self, id: u32) -> Result<Option<Arc<RegisteredSchema>>, Error> {
        Err(Error::Mapping(format!(
            "a record needs the schema with id {id}, and no schema registry is given"
        )))
    }

    fn file(&self, path: &Path) -> Result<Vec<u8>, Error> {
        Err(Error::Mapping(format!(
            "the schema file {} cannot be read here",
            path.display()
        )))
    }
}
