//! Which schema reads a record: the job's one file, or the one whose id the record starts with.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use foldhash::fast::RandomState;
use kakehi_job::{Format, Part};

use crate::document::Document;
use crate::error::Failure;
use crate::{Error, RegisteredSchema, Schemas};

/// One schema, ready to read records.
pub(super) trait Version: Sized {
    const FORMAT: Format;

    fn from_registry(schema: &RegisteredSchema) -> Result<Self, String>;

    fn from_file(text: &str, part: Part, schemas: &Arc<dyn Schemas>) -> Result<Self, String>;

    /// A dirty record's message follows "the value".
    fn read(&mut self, payload: &[u8], document: &mut Document) -> Result<(), Failure>;
}

pub(super) enum Versions<V> {
    File(V),
    Registry(Arc<dyn Schemas>, HashMap<u32, V, RandomState>),
}

impl<V: Version> Versions<V> {
    pub(super) fn new(part: Part, schemas: &Arc<dyn Schemas>) -> Result<Self, Error> {
        let Some(path) = part.schema else {
            return Ok(Self::Registry(schemas.clone(), HashMap::default()));
        };
        V::from_file(&schema_text(&**schemas, path)?, part, schemas)
            .map(Self::File)
            .map_err(|problem| Error::Mapping(format!("{}: {problem}", path.display())))
    }

    pub(super) fn read(&mut self, bytes: &[u8], document: &mut Document) -> Result<(), Failure> {
        let (schemas, known) = match self {
            Self::Registry(schemas, known) => (schemas, known),
            Self::File(version) => {
                return version.read(bytes, document).map_err(|failure| match failure {
                    Failure::Dirty(reason) if unframe(bytes).is_ok() => Failure::dirty(format!(
                        "{}; if a schema registry's serializer wrote it, give the `registry` \
                         and no schema file",
                        reason.message
                    )),
                    other => other,
                });
            }
        };
        let (id, payload) = unframe(bytes).map_err(Failure::dirty)?;
        let version = match known.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Self::fetch(&**schemas, id)?),
        };
        version.read(payload, document)
    }

    #[cold]
    fn fetch(schemas: &dyn Schemas, id: u32) -> Result<V, Failure> {
        let schema = schemas.by_id(id)?.ok_or_else(|| {
            Failure::dirty(format!(
                "has the schema id {id}, which the registry does not know"
            ))
        })?;
        if schema.format != V::FORMAT {
            let (actual, expected) = (schema.format, V::FORMAT);
            return Err(Failure::dirty(format!(
                "has the schema id {id}, which is {actual} and not {expected}"
            )));
        }
        let unusable = |problem| format!("the registry's schema {id} cannot be used: {problem}");
        Ok(V::from_registry(&schema).map_err(|problem| Error::Schema(unusable(problem)))?)
    }
}

/// UTF-8, or UTF-16 behind its byte order mark. Other bytes can only be in comments.
pub(super) fn schema_text(schemas: &dyn Schemas, path: &Path) -> Result<String, Error> {
    Ok(encoding_rs::UTF_8
        .decode(&schemas.file(path)?)
        .0
        .into_owned())
}

/// The schema id and the payload of a record in a schema registry's framing.
#[inline]
pub(crate) fn unframe(bytes: &[u8]) -> Result<(u32, &[u8]), &'static str> {
    match bytes.split_first_chunk::<5>() {
        Some((&[0, id @ ..], payload)) => Ok((u32::from_be_bytes(id), payload)),
        _ => Err("does not start with a schema registry's zero byte and schema id"),
    }
}
