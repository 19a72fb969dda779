//! Where a warehouse's files are, and the one promise that commits need of it: of several writers
//! that create the same file, exactly one succeeds.

mod local;
mod s3;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{ObjectStore, PutMode};
use tokio::sync::OnceCell;
use url::Url;

use self::local::DurableFiles;
pub(super) use self::local::is_unfinished;
pub use self::s3::{Keys, S3Options};
use crate::{Error, Result};

/// Stays in the warehouse, so that later checks take one request.
const PROBE: &str = "_kakehi_commit_probe";

#[derive(Debug, Clone)]
pub enum Location {
    Folder(PathBuf),
    /// `s3://bucket/prefix` or `oss://bucket/prefix`.
    Bucket(Url, S3Options),
}

#[derive(Debug)]
pub(super) struct Storage {
    /// As the user knows it, with no slash at the end.
    pub name: String,
    /// As the Delta kernel knows it, with a slash at the end.
    url: Url,
    /// The warehouse inside `files`.
    pub root: Path,
    pub files: Arc<dyn ObjectStore>,
    pub folder: Option<PathBuf>,
    /// The client, and the mode, whose puts fail when the file exists.
    creator: (Arc<dyn ObjectStore>, PutMode),
    proven: OnceCell<()>,
}

impl Storage {
    pub fn new(location: Location) -> Result<Self> {
        match location {
            Location::Folder(folder) => Self::local(folder),
            Location::Bucket(url, options) => s3::connect(&url, options),
        }
    }

    fn local(folder: PathBuf) -> Result<Self> {
        let unusable = |cause: String| Error::failed(folder.display(), "hold tables", cause);
        let folder = local::resolve(&folder);
        let url = Url::from_directory_path(&folder)
            .map_err(|()| unusable("the path is not absolute".to_owned()))?;
        let root = Path::from_url_path(url.path()).map_err(|cause| unusable(cause.to_string()))?;
        let files = Arc::new(DurableFiles::default());
        Ok(Self {
            name: folder.display().to_string(),
            url,
            root,
            files: files.clone(),
            folder: Some(folder),
            creator: (files, PutMode::Create),
            proven: OnceCell::from(()),
        })
    }

    /// A subfolder, as the Delta kernel knows it.
    pub fn url_of(&self, name: &str) -> Option<Url> {
        match &self.folder {
            Some(folder) => Url::from_directory_path(local::resolve(&folder.join(name))).ok(),
            None => self.url.join(&format!("./{name}/")).ok(),
        }
    }

    /// `false` when the file exists. After an error it may or may not have been created.
    pub async fn create(&self, path: &Path, content: Bytes) -> object_store::Result<bool> {
        let (client, mode) = &self.creator;
        let put = client.put_opts(path, content.into(), mode.clone().into());
        match put.await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Some stores take a conditional put and ignore the condition. There, rival commits would
    /// silently replace each other, so the store must be seen to refuse one.
    pub async fn prove_safe(&self) -> Result<()> {
        let probe = async || {
            let path = self.root.clone().join(PROBE);
            for _ in 0..2 {
                let created = self.create(&path, Bytes::from_static(b"kakehi")).await;
                let doing = "make the conditional write that commits need";
                if !created.map_err(|cause| Error::failed(&self.name, doing, cause))? {
                    return Ok(());
                }
            }
            Err(Error::failed(
                &self.name,
                "commit safely",
                "the store overwrote a file when told not to, so two writers could lose each \
                 other's rows. Use a store that honours If-None-Match on PUT, or, on Alibaba OSS, \
                 an oss:// URL and a bucket on which versioning was never enabled.",
            ))
        };
        self.proven.get_or_try_init(probe).await.copied()
    }

    /// Makes the names in a folder survive a power cut, whoever wrote them.
    pub async fn settle(&self, folder: &Path) -> object_store::Result<()> {
        match self.folder {
            Some(_) => local::sync_folder(folder).await,
            None => Ok(()),
        }
    }

    /// Removes a folder if it is empty. An object store has none.
    pub async fn prune(&self, folder: &Path) {
        if self.folder.is_some() {
            // It fails when the folder holds anything or is gone, and both are fine.
            let _ = tokio::fs::remove_dir(local::on_disk(folder)).await;
        }
    }
}
