//! One version of a table. Opening reads only the schema; the list of files is read on first use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use delta_kernel::actions::Metadata;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::{DeltaResult, Engine, Error as KernelError, Snapshot, SnapshotRef};
use deltalake_core::kernel::{Action, Remove};
use jiff::Timestamp;
use kakehi_job::{Partition, TableSchema};
use object_store::path::Path;
use tokio::sync::OnceCell;

use super::layout::Layout;
use super::{features, schema};
use crate::Result;

pub(super) struct Version {
    pub snapshot: SnapshotRef,
    pub schema: TableSchema,
    layout: Layout,
    files: OnceCell<BTreeMap<Partition, Vec<LiveFile>>>,
}

#[derive(Debug, Clone)]
pub(super) struct LiveFile {
    /// As the log has it: a URI, relative to the table unless another tool made a shallow clone.
    uri: String,
    pub size: u64,
    /// `None` when its writer kept no statistics.
    pub rows: Option<u64>,
    has_deletion_vector: bool,
}

impl Version {
    /// `None` when there is no table.
    pub async fn latest(layout: &Layout) -> Result<Option<Arc<Self>>> {
        let url = layout.log_store.root_url().clone();
        let read = move |engine: &dyn Engine| match Snapshot::builder_for(url).build(engine) {
            // No folder, or no log in it. For the latter delta-rs too goes by the words.
            Err(KernelError::InvalidTableLocation(why)) if why.contains("not exist") => Ok(None),
            Err(error) if error.to_string().contains("No files in log segment") => Ok(None),
            other => other.map(Some),
        };
        let Some(snapshot) = with_kernel(layout, "read its log", read).await? else {
            return Ok(None);
        };
        let levels = snapshot.table_configuration().metadata();
        let schema = features::check_readable(&snapshot)
            .and_then(|()| schema::from_struct(&snapshot.schema(), levels.partition_columns()))
            .map_err(|reason| layout.refused(reason))?;
        Ok(Some(Arc::new(Self {
            snapshot,
            schema,
            layout: layout.clone(),
            files: OnceCell::new(),
        })))
    }

    /// The latest version, which is `known` itself, with the files that it has read, if nothing has
    /// been committed since.
    pub async fn latest_or(
        layout: &Layout,
        known: Option<&Arc<Self>>,
    ) -> Result<Option<Arc<Self>>> {
        let latest = Self::latest(layout).await?;
        let same = known.filter(|known| {
            let segment = known.snapshot.log_segment();
            latest
                .as_ref()
                .is_some_and(|it| it.snapshot.log_segment() == segment)
        });
        Ok(same.cloned().or(latest))
    }

    pub fn number(&self) -> u64 {
        self.snapshot.version()
    }

    pub fn metadata(&self) -> &Metadata {
        self.snapshot.table_configuration().metadata()
    }

    pub fn check_writable(&self) -> Result<()> {
        features::check_writable(&self.snapshot).map_err(|reason| self.layout.refused(reason))
    }

    pub async fn transaction(&self, app_id: String) -> Result<u64> {
        let snapshot = self.snapshot.clone();
        let read = move |engine: &dyn Engine| snapshot.get_app_id_version(&app_id, engine);
        let number = with_kernel(&self.layout, "read its log", read).await?;
        Ok(number.map_or(0, |number| number.max(0) as u64))
    }

    pub async fn files(&self) -> Result<&BTreeMap<Partition, Vec<LiveFile>>> {
        self.files.get_or_try_init(|| self.read_files()).await
    }

    /// The files of a canonical partition, or of all that lie below its levels.
    pub async fn files_under(&self, leading: &Partition) -> Result<Vec<(&Partition, &LiveFile)>> {
        let from_there = self.files().await?.range(leading..);
        Ok(from_there
            .take_while(|(partition, _)| partition.starts_with(leading))
            .flat_map(|(partition, files)| files.iter().map(move |file| (partition, file)))
            .collect())
    }

    async fn read_files(&self) -> Result<BTreeMap<Partition, Vec<LiveFile>>> {
        let (snapshot, schema) = (self.snapshot.clone(), self.schema.clone());
        let read = move |engine: &dyn Engine| {
            let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
            let scan = snapshot.scan_builder().without_row_transforms().build()?;
            let gather = |found: &mut Vec<ScanFile>, file| found.push(file);
            for part in scan.scan_metadata(engine)? {
                for mut file in part?.visit_scan_files(Vec::new(), gather)? {
                    let partition =
                        partition_of(&schema, |name| file.partition_values.remove(name));
                    files.entry(partition).or_default().push(LiveFile {
                        uri: file.path,
                        size: file.size as u64,
                        rows: file.stats.map(|stats| stats.num_records),
                        has_deletion_vector: file.dv_info.has_vector(),
                    });
                }
            }
            Ok(files)
        };
        with_kernel(&self.layout, "read its list of files", read).await
    }
}

impl LiveFile {
    /// Where it is in the table's folder, if it is there.
    pub fn path(&self) -> Option<Path> {
        Path::from_url_path(&self.uri).ok()
    }

    /// The path of a file all of whose rows are in the table.
    pub fn whole(&self, layout: &Layout) -> Result<Path> {
        let uri = &self.uri;
        if self.has_deletion_vector {
            return Err(layout.refused(format!(
                "rows of {uri} were deleted with a deletion vector, which kakehi does not support. \
                 Rewrite the file first; in Spark, REORG TABLE ... APPLY (PURGE)."
            )));
        }
        self.path()
            .filter(|_| !uri.starts_with('/') && !uri.contains(":/"))
            .ok_or_else(|| layout.refused(format!("{uri} lies outside the table's folder")))
    }

    pub fn removal(
        &self,
        layout: &Layout,
        partition: &Partition,
        data_change: bool,
    ) -> Result<Action> {
        Ok(Action::Remove(Remove {
            path: self.whole(layout)?.to_string(),
            data_change,
            deletion_timestamp: Some(Timestamp::now().as_millisecond()),
            extended_file_metadata: Some(true),
            partition_values: Some(partition_values(partition)),
            size: Some(self.size as i64),
            ..Remove::default()
        }))
    }
}

pub(super) fn partition_values(partition: &Partition) -> HashMap<String, Option<String>> {
    partition.0.iter().cloned().collect()
}

/// The partition that the log gives a file, spelled canonically if its values are sound.
pub(super) fn partition_of(
    schema: &TableSchema,
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> Partition {
    let columns = schema.partition_columns.iter();
    let levels = columns.map(|column| (column.name.clone(), value_of(&column.name)));
    let logged = Partition(levels.collect());
    schema::canonical(schema, &logged).unwrap_or(logged)
}

/// The kernel blocks, so it runs off the runtime's own threads.
pub(super) async fn with_kernel<T: Send + 'static>(
    layout: &Layout,
    doing: &'static str,
    work: impl FnOnce(&dyn Engine) -> DeltaResult<T> + Send + 'static,
) -> Result<T> {
    let engine = layout.engine();
    tokio::task::spawn_blocking(move || work(engine.as_ref()))
        .await
        .map_err(layout.failed(doing))?
        .map_err(layout.failed(doing))
}
