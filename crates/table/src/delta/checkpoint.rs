//! Checkpoints, and deleting the log that they make needless.

use std::time::Duration;

use delta_kernel::Engine;
use deltalake_core::checkpoints::cleanup_expired_logs_for;
use deltalake_core::table::config::TablePropertiesExt;
use object_store::path::Path;

use super::layout::{LOG, Layout};
use super::upkeep::ago;
use super::version::{Version, with_kernel};
use crate::Result;

/// How long a checkpoint stays after the next one, for readers that opened the table by it.
const IN_USE: Duration = Duration::from_secs(6 * 3600);
const DAY_MILLISECONDS: i64 = 86_400_000;

pub(super) async fn write(layout: &Layout, version: &Version) -> Result<()> {
    let snapshot = version.snapshot.clone();
    let write = move |engine: &dyn Engine| snapshot.checkpoint(engine, None).map(drop);
    with_kernel(layout, "write a checkpoint", write).await?;
    let properties = version.snapshot.table_properties();
    if !properties.enable_expired_log_cleanup() {
        return Ok(());
    }
    let limit = ago(properties.log_retention_duration());
    cleanup_expired_logs_for(version.number(), layout.log_store.as_ref(), limit, None)
        .await
        .map_err(layout.failed("clean up its log"))?;
    thin_out(layout).await
}

/// Each checkpoint lists every file, so a month of them could outweigh the table. The first of each
/// day is kept, and with the commits after it every version can still be read.
async fn thin_out(layout: &Layout) -> Result<()> {
    let log = layout.list(Some(&Path::from(LOG))).await?.into_iter();
    let mut checkpoints: Vec<(Path, i64)> = log
        .filter(|file| file.location.as_ref().ends_with(".checkpoint.parquet"))
        .map(|file| (file.location, file.last_modified.timestamp_millis()))
        .collect();
    checkpoints.sort();
    let limit = ago(IN_USE);
    let needless = checkpoints
        .array_windows()
        .filter(|[before, this, after]| {
            before.1 / DAY_MILLISECONDS == this.1 / DAY_MILLISECONDS && after.1 <= limit
        })
        .map(|[_, this, _]| this.0.clone());
    layout.delete(needless.collect()).await
}
