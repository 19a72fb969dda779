//! Appending to the log.

use std::collections::HashMap;
use std::sync::Arc;

use deltalake_core::kernel::{Action, CommitInfo};
use deltalake_core::logstore::get_actions;
use jiff::Timestamp;
use object_store::path::Path;
use serde_json::Value;

use super::layout::{LOG, Layout, commit_path};
use super::version::Version;
use crate::{Outcome, Result};

/// Each lost race means that a rival got on, so this many mean something else is wrong.
const MOST_RACES: u32 = 1000;
/// On top of the retries of the store's own client.
const MOST_FAILURES: u32 = 2;

/// The key in `commitInfo` under which a commit can be found again.
const COMMIT_ID: &str = "txnId";

/// What to do about one version of the table.
pub(super) enum Step {
    /// Write these as the next version.
    Write(Vec<Action>),
    Stop(Outcome),
}

/// A change that is worked out afresh against each version that it might follow.
pub(super) trait Change: Send {
    /// It must stop when `latest` already holds the change: a write may land and yet report failure.
    fn step(&mut self, latest: Option<&Version>) -> impl Future<Output = Result<Step>> + Send;
}

pub(super) struct Appended {
    pub outcome: Outcome,
    /// The version that this call is known to have written.
    pub written: Option<u64>,
    pub latest: Option<Arc<Version>>,
}

/// Every attempt creates the one version after the version that it examined. So an attempt whose
/// reply was lost is either seen by the next, or competes with it for the same file.
pub(super) async fn append(
    layout: &Layout,
    known: Option<Arc<Version>>,
    mut change: impl Change,
) -> Result<Appended> {
    layout.storage.prove_safe().await?;
    let mut failures = 0;
    for _ in 0..MOST_RACES {
        let latest = Version::latest_or(layout, known.as_ref()).await?;
        let actions = match change.step(latest.as_deref()).await? {
            Step::Write(actions) => actions,
            Step::Stop(outcome) => {
                if outcome == Outcome::Committed {
                    // Whoever wrote it may have been killed before its own fsync.
                    let log = layout.absolute(&Path::from(LOG));
                    let settled = layout.storage.settle(&log).await;
                    settled.map_err(layout.failed("sync its log"))?;
                }
                return Ok(Appended {
                    outcome,
                    written: None,
                    latest,
                });
            }
        };
        let number = latest.map_or(0, |version| version.number() + 1);
        let path = layout.absolute(&commit_path(number));
        let entry = encode(actions).map_err(layout.failed("encode a commit"))?;
        match layout.storage.create(&path, entry.into()).await {
            Ok(true) => {
                return Ok(Appended {
                    outcome: Outcome::Committed,
                    written: Some(number),
                    latest: Version::latest(layout).await?,
                });
            }
            Ok(false) => {}
            Err(_) if failures < MOST_FAILURES => failures += 1,
            Err(cause) => return Err(layout.failed("commit")(cause)),
        }
    }
    let cause = format!("other writers were first {MOST_RACES} times in a row");
    Err(layout.failed("commit")(cause))
}

fn encode(actions: Vec<Action>) -> serde_json::Result<Vec<u8>> {
    let mut entry = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut entry, &action)?;
        entry.push(b'\n');
    }
    Ok(entry)
}

/// The first action of a commit, which `DESCRIBE HISTORY` shows.
pub(super) fn info(operation: &str, id: &str, parameters: &[(&str, String)]) -> Action {
    let parameter = |(key, value): &(&str, String)| (key.to_string(), Value::from(value.clone()));
    Action::CommitInfo(CommitInfo {
        timestamp: Some(Timestamp::now().as_millisecond()),
        operation: Some(operation.to_owned()),
        operation_parameters: Some(parameters.iter().map(parameter).collect()),
        engine_info: Some(concat!("kakehi/", env!("CARGO_PKG_VERSION")).to_owned()),
        info: HashMap::from([(COMMIT_ID.to_owned(), id.into())]),
        ..CommitInfo::default()
    })
}

pub(super) fn has_id(action: &Action, id: &str) -> bool {
    matches!(action, Action::CommitInfo(commit) if commit.info.get(COMMIT_ID).is_some_and(|own| own == id))
}

/// `None` when the entry was cleaned up.
pub(super) async fn entry(layout: &Layout, number: u64) -> Result<Option<Vec<Action>>> {
    let bytes = layout.log_store.read_commit_entry(number).await;
    bytes
        .and_then(|bytes| bytes.map(|bytes| get_actions(number, &bytes)).transpose())
        .map_err(layout.failed("read its log"))
}
