//! Schemas for Avro and Protobuf: from a registry, which is asked once for each, or from files.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use kakehi_extract::{Error as SchemaError, RegisteredSchema, Schemas};
use kakehi_job::{Connect, Job, KafkaSource, Registry};

use crate::registry::RegistryClient;
use crate::{Error, Home, Result};

/// Bytes that only look framed have any id at all, and each new one costs a request.
const MOST_UNKNOWN_IDS: usize = 1000;

impl Home {
    /// The result blocks when it is asked: use it, and extractors, away from async tasks.
    pub(crate) fn schemas(&self, job: &Job) -> Result<Arc<dyn Schemas>> {
        self.schemas_of(&job.source.cluster)
    }

    pub(crate) fn schemas_of(&self, cluster: &Connect<KafkaSource>) -> Result<Arc<dyn Schemas>> {
        Ok(Arc::new(HomeSchemas {
            home: self.clone(),
            registry: self.kafka_source(cluster)?.registry.clone(),
            state: Mutex::default(),
        }))
    }
}

struct HomeSchemas {
    home: Home,
    registry: Option<Registry>,
    /// Held during a request, so that workers which meet a new id together ask once.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Made on first use: a job that reads plain JSON needs none of the registry's secrets.
    client: Option<RegistryClient>,
    known: HashMap<u32, Arc<RegisteredSchema>>,
    unknown: HashSet<u32>,
}

impl Schemas for HomeSchemas {
    fn by_id(&self, id: u32) -> Result<Option<Arc<RegisteredSchema>>, SchemaError> {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.known.contains_key(&id) || state.unknown.contains(&id) {
            return Ok(state.known.get(&id).cloned());
        }
        let client = match &mut state.client {
            Some(client) => client,
            none => none.insert(
                RegistryClient::new(&self.home, self.registry.as_ref())
                    .map_err(|error| SchemaError::Mapping(error.to_string()))?,
            ),
        };
        let Some(schema) = client.schema(id)?.map(Arc::new) else {
            state.unknown.insert(id);
            if state.unknown.len() > MOST_UNKNOWN_IDS {
                return Err(client.failure(format!(
                    "knows none of {MOST_UNKNOWN_IDS} schema ids that records have; \
                     check `format` and the registry's `url`"
                )));
            }
            return Ok(None);
        };
        state.known.insert(id, schema.clone());
        Ok(Some(schema))
    }

    fn file(&self, path: &Path) -> Result<Vec<u8>, SchemaError> {
        let path = self.home.path().join(path);
        std::fs::read(&path)
            .map_err(|cause| SchemaError::Mapping(Error::unreadable(&path, &cause).to_string()))
    }
}
