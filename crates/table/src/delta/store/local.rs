//! The local file system as an object store whose writes survive a power cut.
//!
//! `object_store`'s own never calls fsync, so a commit could outlive the files that it names.

use std::fs::{self, File};
use std::future::ready;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path as DiskPath, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result, UploadPart,
};
use uuid::Uuid;

const STORED: PutResult = PutResult {
    e_tag: None,
    version: None,
};

#[derive(Debug, Default)]
pub(super) struct DurableFiles(LocalFileSystem);

pub(super) fn on_disk(path: &Path) -> PathBuf {
    PathBuf::from(format!("/{path}"))
}

/// The path with no links, as far as it exists. The Delta kernel knows a table only by that.
pub(super) fn resolve(path: &DiskPath) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    }
}

/// Whether a file of this name is one that [`Unfinished`] left behind.
pub(in crate::delta) fn is_unfinished(name: &str) -> bool {
    let random = name
        .strip_prefix('.')
        .and_then(|it| it.strip_suffix(".tmp"));
    random.is_some_and(|random| Uuid::try_parse(random).is_ok())
}

pub(super) async fn sync_folder(folder: &Path) -> Result<()> {
    blocking(on_disk(folder), |folder| File::open(folder)?.sync_all()).await
}

async fn blocking<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&DiskPath) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let explain = |path: &DiskPath, cause: io::Error| match cause.kind() {
        ErrorKind::AlreadyExists => Error::AlreadyExists {
            path: path.display().to_string(),
            source: cause.into(),
        },
        _ => Error::Generic {
            store: "file",
            source: format!("{}: {cause}", path.display()).into(),
        },
    };
    tokio::task::spawn_blocking(move || work(&path).map_err(|cause| explain(&path, cause))).await?
}

fn parent(path: &DiskPath) -> &DiskPath {
    path.parent().unwrap_or(path)
}

fn create_folder(folder: &DiskPath) -> io::Result<()> {
    match fs::create_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            create_folder(parent(folder))?;
            create_folder(folder)
        }
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause),
        _ => File::open(parent(folder))?.sync_all(),
    }
}

/// Names, and whether each is a folder's. Like `object_store`, it skips that crate's own unfinished
/// files, which have a `#` in their names.
fn entries_after(folder: &DiskPath, after: &str) -> io::Result<Vec<(String, bool)>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        other => other?,
    };
    let mut later = Vec::new();
    for entry in entries {
        let entry = entry?;
        if let Ok(name) = entry.file_name().into_string()
            && name.as_str() > after
            && !name.contains('#')
        {
            later.push((name, entry.file_type()?.is_dir()));
        }
    }
    Ok(later)
}

/// A file under a hidden name, which readers skip and `discard` and `vacuum` can see.
#[derive(Debug)]
struct Unfinished {
    file: File,
    hidden: PathBuf,
}

impl Unfinished {
    fn beside(target: &DiskPath) -> io::Result<Self> {
        let hidden = parent(target).join(format!(".{}.tmp", Uuid::new_v4().simple()));
        let file = match File::create_new(&hidden) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                create_folder(parent(target))?;
                File::create_new(&hidden)?
            }
            other => other?,
        };
        Ok(Self { file, hidden })
    }

    fn write(&self, mut offset: u64, payload: &PutPayload) -> io::Result<()> {
        for bytes in payload {
            self.file.write_all_at(bytes, offset)?;
            offset += bytes.len() as u64;
        }
        self.file.sync_data()
    }

    fn publish(&self, target: &DiskPath, mode: &PutMode) -> io::Result<()> {
        match mode {
            PutMode::Overwrite => fs::rename(&self.hidden, target)?,
            PutMode::Create => fs::hard_link(&self.hidden, target)?,
            PutMode::Update(_) => return Err(ErrorKind::Unsupported.into()),
        }
        File::open(parent(target))?.sync_all()
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        // Already gone after a rename. If it cannot be removed, `vacuum` will do it.
        let _ = fs::remove_file(&self.hidden);
    }
}

#[derive(Debug)]
struct Upload {
    target: PathBuf,
    file: Arc<Unfinished>,
    length: u64,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        let (file, offset) = (self.file.clone(), self.length);
        self.length += part.content_length() as u64;
        let write = move |_: &DiskPath| file.write(offset, &part);
        Box::pin(blocking(self.target.clone(), write))
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let file = self.file.clone();
        let publish = move |target: &DiskPath| file.publish(target, &PutMode::Overwrite);
        blocking(self.target.clone(), publish).await?;
        Ok(STORED)
    }

    async fn abort(&mut self) -> Result<()> {
        blocking(self.file.hidden.clone(), |hidden| fs::remove_file(hidden)).await
    }
}

#[async_trait]
impl ObjectStore for DurableFiles {
    async fn put_opts(&self, path: &Path, body: PutPayload, put: PutOptions) -> Result<PutResult> {
        let write = move |target: &DiskPath| {
            let file = Unfinished::beside(target)?;
            file.write(0, &body)?;
            file.publish(target, &put.mode)
        };
        blocking(on_disk(path), write).await?;
        Ok(STORED)
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload {
            target: on_disk(path),
            file: Arc::new(blocking(on_disk(path), Unfinished::beside).await?),
            length: 0,
        }))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.0.get_opts(path, options).await
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.get_ranges(path, ranges).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        let (folder, after) = match (prefix, offset.filename()) {
            (Some(folder), Some(name)) if offset.parent().as_ref() == prefix => {
                (folder.clone(), name.to_owned())
            }
            _ => return self.0.list_with_offset(prefix, offset),
        };
        // This is how a table is opened. `object_store` would make a URL of every name in the log.
        let files = self.0.clone();
        let entries = blocking(on_disk(&folder), move |it| entries_after(it, &after));
        let describe = move |(name, is_folder): (String, bool)| {
            let (files, path) = (files.clone(), folder.clone().join(name));
            if is_folder {
                return files.list(Some(&path));
            }
            stream::once(async move { files.head(&path).await })
                .filter(|found| ready(!matches!(found, Err(Error::NotFound { .. }))))
                .boxed()
        };
        stream::once(entries)
            .map_ok(move |entries| stream::iter(entries).flat_map(describe.clone()))
            .try_flatten()
            .boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}

impl std::fmt::Display for DurableFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("local files")
    }
}
