//! Where one table's files are.
//!
//! ```text
//! orders/_delta_log/00000000000000000007.json
//! orders/run-<run>/part-<shard>-<random>.parquet
//! ```
//!
//! A file's partition is recorded in the log alone, which is where Delta readers take it from. So no
//! value from a record ever becomes part of a path, and all that a run staged is in one folder.

use std::sync::Arc;

use delta_kernel::Engine;
use deltalake_core::logstore::{LogStoreRef, StorageConfig, default_logstore};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;

use super::Settings;
use super::store::{Storage, is_unfinished};
use crate::{Error, Result};

const RUN_PREFIX: &str = "run-";
pub(super) const LOG: &str = "_delta_log";

/// How many requests are under way at once where there is one for each file.
pub(super) const REQUESTS: usize = 16;

/// Leaves room under the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 200;

#[derive(Clone)]
pub(super) struct Layout {
    pub name: String,
    pub storage: Arc<Storage>,
    pub settings: Settings,
    pub log_store: LogStoreRef,
    /// The table's folder as a store, in which paths are relative to the table.
    pub files: Arc<dyn ObjectStore>,
    root: Path,
}

impl Layout {
    pub fn new(storage: &Arc<Storage>, settings: Settings, name: &str) -> Result<Self> {
        let allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
        let is_name = name.chars().all(allowed) && !name.starts_with('.');
        let url = storage.url_of(name);
        let url = url.filter(|_| is_name && (1..=LONGEST_NAME).contains(&name.len()));
        let root = url.as_ref().map(|url| Path::from_url_path(url.path()));
        let (Some(url), Some(Ok(root))) = (url, root) else {
            let rule = format!(
                "a name is 1 to {LONGEST_NAME} bytes of letters, digits, `_`, `-` and `.`, and \
                 does not begin with a dot"
            );
            return Err(Error::refused(&format!("{name:?}"), rule));
        };
        let files = Arc::new(PrefixStore::new(storage.files.clone(), root.clone()));
        let config = StorageConfig::default();
        Ok(Self {
            name: name.to_owned(),
            storage: storage.clone(),
            settings,
            log_store: default_logstore(files.clone(), storage.files.clone(), &url, &config),
            files,
            root,
        })
    }

    pub fn engine(&self) -> Arc<dyn Engine> {
        self.log_store.engine(None)
    }

    /// A path of the table as a path of the whole store.
    pub fn absolute(&self, path: &Path) -> Path {
        self.root.parts().chain(path.parts()).collect()
    }

    pub fn refused(&self, reason: impl Into<String>) -> Error {
        Error::refused(&self.name, reason)
    }

    /// For `map_err`.
    pub fn failed<E>(&self, doing: &'static str) -> impl Fn(E) -> Error + use<'_, E>
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        move |cause| Error::failed(format!("{}/{}", self.storage.name, self.name), doing, cause)
    }

    pub async fn list(&self, folder: Option<&Path>) -> Result<Vec<ObjectMeta>> {
        let listing = self.files.list(folder).try_collect().await;
        listing.map_err(self.failed("list its files"))
    }

    /// Deletes files, and the folders that this empties. A file that is already gone is fine.
    pub async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let mut folders: Vec<Path> = paths.iter().filter_map(Path::parent).collect();
        folders.sort();
        folders.dedup();
        let mut deletions = self
            .files
            .delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(deletion) = deletions.next().await {
            match deletion {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(cause) => return Err(self.failed("delete a file")(cause)),
            }
        }
        for folder in folders {
            self.prune(&folder).await;
        }
        Ok(())
    }

    pub async fn prune(&self, folder: &Path) {
        self.storage.prune(&self.absolute(folder)).await;
    }
}

/// The folder of a run's files. It holds no `%`, which Delta readers decode in different ways.
pub(super) fn run_folder(run: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    format!("{RUN_PREFIX}{}", utf8_percent_encode(run, ESCAPED)).replace('%', ".")
}

/// For a data file. It is random because one shard may be written twice at once.
pub(super) fn new_path(run: &str, shard: u32) -> String {
    let (folder, random) = (run_folder(run), Uuid::new_v4().simple());
    format!("{folder}/part-{shard:05}-{random}.parquet")
}

/// The folder of a file that kakehi staged or left unfinished. `None` for anybody else's.
pub(super) fn staging_folder(path: &Path) -> Option<&str> {
    let (folder, name) = path.as_ref().split_once('/')?;
    let part = name
        .strip_prefix("part-")
        .and_then(|it| it.strip_suffix(".parquet"));
    let random = part.and_then(|it| it.split_once('-')).map(|it| it.1);
    let is_data = random.is_some_and(|random| Uuid::try_parse(random).is_ok());
    let is_ours = match folder {
        LOG => is_unfinished(name),
        _ => folder.starts_with(RUN_PREFIX) && (is_data || is_unfinished(name)),
    };
    is_ours.then_some(folder)
}

pub(super) fn commit_path(version: u64) -> Path {
    Path::from(format!("{LOG}/{version:020}.json"))
}

pub(super) fn last_checkpoint() -> Path {
    Path::from(format!("{LOG}/_last_checkpoint"))
}
