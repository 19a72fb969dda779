//! Merging the small files that top-ups leave in a partition.

use std::collections::{BTreeMap, HashSet};

use futures::StreamExt;
use kakehi_job::Partition;
use tokio::runtime::Handle;
use uuid::Uuid;

use super::layout::Layout;
use super::log::{self, Change, Step};
use super::read;
use super::version::{LiveFile, Version};
use super::write::{DeltaWriter, StagedFile};
use crate::{Outcome, Result, Writer};

/// Larger files cost a reader little, and rewriting them would hold up the run.
const SMALL_BYTES: u64 = 16 << 20;
const FEWEST_FILES: usize = 4;
/// Files below this are merged whatever their sizes: it costs next to nothing.
const TINY_BYTES: u64 = 256 << 10;
const MEMORY: usize = 64 << 20;

pub(super) struct Merge {
    pub run: String,
    layout: Layout,
    old: BTreeMap<Partition, Vec<LiveFile>>,
    new: Vec<StagedFile>,
}

/// Those of a partition's files that are worth merging.
///
/// A file joins only when the smaller ones together are as large as it is. So each rewrite at least
/// doubles the file that a row is in, and many top-ups do not rewrite the same rows each time.
fn choose(mut files: Vec<LiveFile>) -> Option<Vec<LiveFile>> {
    files.retain(|file| file.size < SMALL_BYTES);
    files.sort_by_key(|file| file.size);
    let mut total: u64 = files.iter().map(|file| file.size).sum();
    while let Some(large) = files.pop_if(|it| it.size > TINY_BYTES && it.size > total - it.size) {
        total -= large.size;
    }
    (files.len() >= FEWEST_FILES).then_some(files)
}

/// Writes the merged files. `None` when there is nothing to merge.
pub(super) async fn stage(
    layout: &Layout,
    version: &Version,
    partitions: &[Partition],
) -> Result<Option<Merge>> {
    let mut old = BTreeMap::new();
    for leading in partitions {
        let files = version.files_under(leading).await?;
        for of_one in files.chunk_by(|a, b| a.0 == b.0) {
            let whole = of_one.iter().filter(|(_, it)| it.whole(layout).is_ok());
            let chosen = choose(whole.map(|&(_, file)| file.clone()).collect());
            old.extend(chosen.map(|files| (of_one[0].0.clone(), files)));
        }
    }
    if old.is_empty() {
        return Ok(None);
    }
    version.check_writable()?;

    let run = format!("merge-{}", Uuid::now_v7());
    let (schema, runtime) = (version.schema.clone(), Handle::current());
    let sources: Vec<_> = old
        .iter()
        .map(|(it, files)| {
            (
                it.clone(),
                read::rows(layout, files.clone(), schema.arrow()),
            )
        })
        .collect();
    let mut writer = DeltaWriter::new(layout.clone(), schema, &run, 0, MEMORY, runtime.clone());
    let rewrite = move || {
        for (partition, mut batches) in sources {
            while let Some(batch) = runtime.block_on(batches.next()) {
                writer.write(&partition, batch?)?;
            }
        }
        writer.close()
    };
    let new = tokio::task::spawn_blocking(rewrite).await;
    Ok(Some(Merge {
        run,
        layout: layout.clone(),
        old,
        new: new.map_err(layout.failed("merge small files"))??,
    }))
}

impl Change for Merge {
    async fn step(&mut self, latest: Option<&Version>) -> Result<Step> {
        // Also the answer after a lost reply, which is harmless: `discard` keeps what is in the log.
        let overtaken = Step::Stop(Outcome::Conflict("the files were replaced".to_owned()));
        let Some(version) = latest else {
            return Ok(overtaken);
        };
        version.check_writable()?;
        let mut actions = vec![log::info("OPTIMIZE", &self.run, &[])];
        for (partition, files) in &self.old {
            let live = version.files_under(partition).await?.into_iter();
            let live: HashSet<_> = live
                .filter_map(|(_, file)| file.whole(&self.layout).ok())
                .collect();
            for file in files {
                if !live.contains(&file.whole(&self.layout)?) {
                    return Ok(overtaken);
                }
                actions.push(file.removal(&self.layout, partition, false)?);
            }
        }
        actions.extend(self.new.iter().map(|file| file.addition(false)));
        Ok(Step::Write(actions))
    }
}
