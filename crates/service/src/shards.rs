//! The three steps of a sync as files, for a cluster engine to carry between machines.

use std::fs::Permissions;
use std::io::{BufWriter, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kakehi_job::Job;
use kakehi_sync::{Options, Order, Report, Summary};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Home, Result};

/// Every worker reads the whole plan, which grows with its shards.
const MOST_SHARDS: usize = 100_000;

/// The steps of one sync must be run by the same release.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    kakehi: String,
    #[serde(rename = "content")]
    value: T,
}

#[derive(Clone, Debug, Serialize)]
pub struct Planned {
    pub run: String,
    pub shards: usize,
    pub offsets: u64,
    /// The offsets of each shard.
    pub sizes: Vec<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Worked {
    pub run: String,
    pub shard: usize,
    pub records_read: u64,
    pub receipt: PathBuf,
}

/// A plan's file, and the folder for its shards' receipts.
#[derive(Clone, Debug)]
pub struct PlanFiles {
    plan: PathBuf,
    receipts: PathBuf,
}

impl PlanFiles {
    /// Receipts go beside the plan unless told otherwise.
    pub fn new(plan: PathBuf, receipts: Option<PathBuf>) -> Self {
        Self {
            receipts: receipts.unwrap_or_else(|| plan.with_added_extension("receipts")),
            plan,
        }
    }

    fn order(&self) -> Result<Arc<Order>> {
        let missing = || Error::unreadable(&self.plan, &ErrorKind::NotFound.into());
        Ok(Arc::new(read(&self.plan)?.ok_or_else(missing)?))
    }

    fn receipt(&self, shard: usize) -> PathBuf {
        self.receipts.join(format!("{shard}.json"))
    }
}

impl Home {
    pub async fn plan(
        &self,
        job: &Job,
        shards: usize,
        out: &Path,
        options: &Options,
    ) -> Result<Planned> {
        if !(1..=MOST_SHARDS).contains(&shards) {
            return Err(Error::usage(format!(
                "--shards must be from 1 to {MOST_SHARDS}"
            )));
        }
        if job.has_inline_secrets() {
            return Err(Error::usage(
                "the job spells out a credential, and no secret goes into a plan; write it as \
                 { env = \"NAME\" } or { file = \"path\" }, or name a data source",
            ));
        }
        let (engine, store) = self.connect(job, options).await?;
        let order = engine.plan(&store, job, shards).await?;
        write(out, &order)?;
        let sizes: Vec<u64> = order.shards.iter().map(|shard| shard.len()).collect();
        Ok(Planned {
            run: order.run,
            shards,
            offsets: sizes.iter().sum(),
            sizes,
        })
    }

    /// Needs no state, so a worker's home holds only `kakehi.toml` and what that refers to.
    pub async fn work(&self, files: &PlanFiles, shard: usize, options: &Options) -> Result<Worked> {
        let order = files.order()?;
        if shard >= order.shards.len() {
            return Err(Error::usage(format!(
                "the plan has no shard {shard}: it has {}, numbered from 0",
                order.shards.len()
            )));
        }
        let report = self.engine(&order.job, options)?.work(order, shard).await?;
        let receipt = files.receipt(shard);
        write(&receipt, &report)?;
        Ok(Worked {
            records_read: report.records_read(),
            run: report.run,
            shard,
            receipt,
        })
    }

    pub async fn commit(&self, files: &PlanFiles, options: &Options) -> Result<Summary> {
        let order = files.order()?;
        let reports = (0..order.shards.len()).map(|shard| read::<Report>(&files.receipt(shard)));
        let reports = reports.collect::<Result<_>>()?;
        let store = self.store_of(&order.job, options).await?;
        Ok(self
            .engine(&order.job, options)?
            .commit(&store, order, reports)
            .await?)
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match std::fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::unreadable(path, &cause))?,
    };
    let wrong = |what: String| Error::usage(format!("{} {what}", path.display()));
    let foreign = |cause| {
        wrong(format!(
            "is not what `kakehi plan` or `kakehi work` wrote: {cause}"
        ))
    };
    let stamped: Stamped<&serde_json::value::RawValue> =
        serde_json::from_slice(&bytes).map_err(foreign)?;
    if stamped.kakehi != RELEASE {
        return Err(wrong(format!(
            "is from kakehi {}, and this is {RELEASE}",
            stamped.kakehi
        )));
    }
    serde_json::from_str(stamped.value.get())
        .map(Some)
        .map_err(foreign)
}

/// Whole or not at all, since a shard may be worked twice at once.
fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let stamped = Stamped {
        kakehi: RELEASE.to_owned(),
        value,
    };
    let write = || -> std::io::Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        // The umask decides, as for any file: the next step may be another user's.
        let partial = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let mut file = BufWriter::new(partial.as_file());
        serde_json::to_writer(&mut file, &stamped)?;
        file.into_inner()?.sync_all()?;
        partial.persist(&path)?;
        Ok(())
    };
    write().map_err(|cause| Error::unwritable(path, &cause))
}
