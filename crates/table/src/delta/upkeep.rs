//! Deleting what a table no longer needs, and keeping its log quick to read.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use deltalake_core::table::config::TablePropertiesExt;
use deltalake_core::table::state::DeltaTableState;
use futures::TryStreamExt;
use jiff::Timestamp;
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::Serialize;

use super::define::SetRetention;
use super::layout::{LOG, Layout, run_folder, staging_folder};
use super::version::Version;
use super::{checkpoint, log};
use crate::Result;

/// Opening a table reads every commit since the last checkpoint. This is Spark's default too.
const CHECKPOINT_INTERVAL: u64 = 10;
/// A table that is seldom written still loses its replaced files about when they are due.
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 3600);

/// What a vacuum must spare.
#[derive(Debug, Clone, Default)]
pub struct Vacuum {
    /// How long replaced files stay. When not given, the data source's, else the table's own.
    pub retention: Option<Duration>,
    /// Runs that may yet commit.
    pub pending_runs: Vec<String>,
    /// A run that staged anything more recently than this may be alive, here or elsewhere.
    pub grace: Duration,
    pub dry_run: bool,
}

/// What a vacuum deleted, or would delete.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Vacuumed {
    pub table: String,
    /// Files whose rows were replaced or merged.
    pub replaced_files: usize,
    /// Files of runs that never committed them.
    pub abandoned_files: usize,
    pub bytes: u64,
    /// Why the table was left alone.
    pub skipped: Option<String>,
}

/// The files that the log names.
#[derive(Default)]
struct Named {
    live: HashSet<Path>,
    /// With the time of their removal, in epoch milliseconds.
    removed: HashMap<Path, i64>,
}

impl Named {
    async fn read(layout: &Layout, version: Option<&Version>) -> Result<Self> {
        let Some(version) = version else {
            return Ok(Self::default());
        };
        let live = live_paths(version).await?;
        let log = layout.log_store.as_ref();
        let state = DeltaTableState::try_new(log, Some(version.number())).await;
        let state = state.map_err(layout.failed("read its log"))?;
        let tombstones: Vec<_> = (state.all_tombstones(log).try_collect().await)
            .map_err(layout.failed("read its log"))?;
        let mut removed = HashMap::new();
        for tombstone in tombstones {
            // A file can be removed, restored and removed again.
            if let Ok(path) = Path::parse(tombstone.path())
                && !live.contains(&path)
            {
                let time = tombstone.deletion_timestamp().unwrap_or(i64::MAX);
                let latest = removed.entry(path).or_insert(time);
                *latest = time.max(*latest);
            }
        }
        Ok(Self { live, removed })
    }

    fn has(&self, path: &Path) -> bool {
        self.live.contains(path) || self.removed.contains_key(path)
    }
}

async fn live_paths(version: &Version) -> Result<HashSet<Path>> {
    let files = version.files().await?.values().flatten();
    Ok(files.filter_map(|file| file.path()).collect())
}

/// Epoch milliseconds.
pub(super) fn ago(duration: Duration) -> i64 {
    let milliseconds = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
    Timestamp::now().as_millisecond() - milliseconds
}

pub(super) async fn discard(layout: &Layout, run: &str) -> Result<()> {
    let folder = Path::from(run_folder(run));
    let staged = layout.list(Some(&folder)).await?;
    let mut unused: Vec<Path> = staged.into_iter().map(|file| file.location).collect();
    // The log is read after the listing, so it knows every commit that came before this call.
    if !unused.is_empty()
        && let Some(version) = Version::latest(layout).await?
    {
        let live = live_paths(&version).await?;
        unused.retain(|path| !live.contains(path));
        if !unused.is_empty() {
            let named = Named::read(layout, Some(&version)).await?;
            unused.retain(|path| !named.has(path));
        }
    }
    layout.delete(unused).await?;
    layout.prune(&folder).await;
    layout.prune(&Path::default()).await;
    Ok(())
}

/// The log goes first, from its end, so that an interruption leaves an earlier version or no table.
pub(super) async fn delete_table(layout: &Layout) -> Result<()> {
    let files = layout.list(None).await?.into_iter().map(|it| it.location);
    let (mut log, data): (Vec<_>, _) = files.partition(|it| it.prefix_matches(&Path::from(LOG)));
    log.sort();
    for path in log.into_iter().rev() {
        layout.delete(vec![path]).await?;
    }
    layout.delete(data).await?;
    layout.prune(&Path::default()).await;
    Ok(())
}

fn retention_of(layout: &Layout, version: &Version) -> Duration {
    let properties = version.snapshot.table_properties();
    let own = properties.deleted_file_retention_duration();
    layout.settings.retention.unwrap_or(own)
}

pub(super) fn is_due(layout: &Layout, version: &Version) -> bool {
    let interval = version.snapshot.table_properties().checkpoint_interval;
    let interval = interval.map_or(CHECKPOINT_INTERVAL, |interval| interval.get());
    let since_checkpoint = &version.snapshot.log_segment().listed.ascending_commit_files;
    let long_ago = ago(retention_of(layout, version).min(LONGEST_PAUSE));
    let oldest = since_checkpoint.first();
    since_checkpoint.len() as u64 >= interval
        || oldest.is_some_and(|commit| commit.location.last_modified <= long_ago)
}

/// Deletes the replaced files that are past the retention, and writes a checkpoint.
pub(super) async fn run(layout: &Layout) -> Result<()> {
    if let Some(retention) = layout.settings.retention {
        log::append(layout, None, SetRetention { layout, retention }).await?;
    }
    let Some(version) = Version::latest(layout).await? else {
        return Ok(());
    };
    version.check_writable()?;
    // First, because the checkpoint forgets the files that are past the retention.
    let removed = Named::read(layout, Some(&version)).await?.removed;
    let limit = ago(retention_of(layout, &version));
    let expired = removed.into_iter().filter(|&(_, time)| time <= limit);
    layout.delete(expired.map(|it| it.0).collect()).await?;
    checkpoint::write(layout, &version).await
}

/// Looks at every file. Of those that the log does not name, only kakehi's own are deleted.
pub(super) async fn vacuum(layout: &Layout, options: &Vacuum) -> Result<Vacuumed> {
    let files = layout.list(None).await?;
    let version = Version::latest(layout).await?;
    let mut retention = options.retention;
    if let Some(version) = &version {
        version.check_writable()?;
        retention = retention.or(Some(retention_of(layout, version)));
    }
    let named = Named::read(layout, version.as_deref()).await?;

    let limit = ago(retention.unwrap_or_default());
    let is_expired = |file: &&ObjectMeta| {
        let removed = named.removed.get(&file.location);
        removed.is_some_and(|&time| time <= limit)
    };
    let replaced: Vec<&ObjectMeta> = files.iter().filter(is_expired).collect();
    let unnamed = files.iter().filter(|file| !named.has(&file.location));
    let abandoned = abandoned(unnamed.collect(), options);

    let report = Vacuumed {
        table: layout.name.clone(),
        replaced_files: replaced.len(),
        abandoned_files: abandoned.len(),
        bytes: replaced.iter().chain(&abandoned).map(|it| it.size).sum(),
        skipped: None,
    };
    if !options.dry_run {
        let doomed = replaced.iter().chain(&abandoned);
        layout
            .delete(doomed.map(|it| it.location.clone()).collect())
            .await?;
        layout.prune(&Path::default()).await;
    }
    Ok(report)
}

fn abandoned<'a>(mut unnamed: Vec<&'a ObjectMeta>, options: &Vacuum) -> Vec<&'a ObjectMeta> {
    let limit = ago(options.grace);
    let is_recent = |file: &&&ObjectMeta| file.last_modified.timestamp_millis() > limit;
    let recent = unnamed.iter().filter(is_recent);
    let busy = recent.filter_map(|file| staging_folder(&file.location).map(str::to_owned));
    let pending = options.pending_runs.iter().map(|run| run_folder(run));
    let spared: HashSet<String> = busy.chain(pending).collect();
    unnamed.retain(|file| staging_folder(&file.location).is_some_and(|it| !spared.contains(it)));
    unnamed
}
