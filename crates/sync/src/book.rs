//! The ledger in the state store, held under the job's lock.

use std::path::Path;
use std::time::{Duration, Instant};

use kakehi_job::{Connect, Job, Window};
use kakehi_state::{EntryChange, EntryKind, Lease, LedgerKey, Store};
use kakehi_table::Warehouse;
use serde::{Deserialize, Serialize};

use crate::intent::Intent;
use crate::rules::{Change, Head, Note};
use crate::{Load, Options, Result, Summary};

/// How often a run that waits for the lock looks whether it was told to stop.
const PATIENCE: Duration = Duration::from_millis(300);

pub(crate) struct Book {
    store: Store,
    key: LedgerKey,
    lease: Lease,
    pub saved: Saved,
    /// What the user should hear of besides the run itself.
    pub notices: Vec<String>,
}

/// The ledger's one row. Loads and notes have a row each.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Saved {
    pub head: Head,
    /// The run that may have staged files. Only its plan can be committed.
    pub staging: Option<String>,
    pub intent: Option<Intent>,
    /// The last run to commit.
    last: Option<(String, Summary)>,
}

/// A named folder goes by its name, so that a home can be moved.
pub fn ledger_key(job: &Job, warehouse: &dyn Warehouse) -> LedgerKey {
    let location = warehouse.location();
    let place = match &job.destination.datasource {
        Connect::Named(name) if Path::new(&location).is_absolute() => name,
        _ => &location,
    };
    LedgerKey {
        job: job.name.clone(),
        destination: format!("{place}/{}", job.destination.table.to_lowercase()),
    }
}

/// In the order of their spans: all of them, or those that overlap `span`.
pub async fn loads(store: &Store, key: &LedgerKey, span: Option<Window>) -> Result<Vec<Load>> {
    Ok(store.entries(key, EntryKind::Window, span).await?)
}

/// The runs whose staged files may yet be committed.
pub async fn pending_runs(store: &Store, key: &LedgerKey) -> Result<Vec<String>> {
    let saved = read(store, key).await?;
    let of_intent = saved.intent.into_iter().flat_map(|intent| intent.runs);
    Ok(saved.staging.into_iter().chain(of_intent).collect())
}

pub(crate) async fn read(store: &Store, key: &LedgerKey) -> Result<Saved> {
    Ok(store.ledger(key).await?.unwrap_or_default())
}

impl Book {
    pub async fn open(store: &Store, key: LedgerKey, options: &Options) -> Result<Self> {
        let name = format!("the job {} (into {})", key.job, key.destination);
        let began = Instant::now();
        let lease = loop {
            let left = options.wait.saturating_sub(began.elapsed());
            match store.lock(&name, left.min(PATIENCE)).await {
                Err(kakehi_state::Error::Held { .. }) if left > PATIENCE => {
                    options.progress.check()?
                }
                taken => break taken?,
            }
        };
        Ok(Self {
            saved: read(store, &key).await?,
            store: store.clone(),
            key,
            lease,
            notices: Vec::new(),
        })
    }

    pub async fn close(self) {
        self.lease.release().await;
    }

    pub fn location(&self) -> &str {
        self.store.location()
    }

    /// Fails if another process has taken the job over.
    pub async fn check(&self) -> Result<()> {
        Ok(self.lease.check().await?)
    }

    pub async fn loads(&self) -> Result<Vec<Load>> {
        loads(&self.store, &self.key, None).await
    }

    pub async fn notes(&self, span: Window) -> Result<Vec<Note>> {
        Ok(self
            .store
            .entries(&self.key, EntryKind::Note, Some(span))
            .await?)
    }

    pub fn summary_of(&self, run: &str) -> Option<&Summary> {
        let last = self.saved.last.as_ref();
        last.filter(|(last, _)| last == run)
            .map(|(_, summary)| summary)
    }

    pub async fn save(&self) -> Result<()> {
        self.write(&[]).await
    }

    /// Records that the intent's commits have landed, in the table of that id.
    pub async fn fulfil(&mut self, table: Option<String>) -> Result<()> {
        let Some(mut intent) = self.saved.intent.take() else {
            return Ok(());
        };
        intent.change.head.table = table;
        self.saved.last = intent.runs.first().cloned().zip(intent.summary.clone());
        self.apply(&intent.change, Vec::new()).await
    }

    /// Replaces the whole ledger.
    pub async fn start_over(&mut self, head: Head, loads: Vec<Load>) -> Result<()> {
        let clear = [EntryKind::Window, EntryKind::Note].map(|kind| EntryChange::Clear { kind });
        let change = Change {
            head,
            loads,
            ..Change::default()
        };
        self.apply(&change, clear.to_vec()).await
    }

    async fn apply(&mut self, change: &Change, mut entries: Vec<EntryChange>) -> Result<()> {
        entries.extend(change.ended.iter().map(|id| EntryChange::Delete {
            kind: EntryKind::Window,
            id: id.clone(),
        }));
        for load in &change.loads {
            entries.push(EntryChange::Put {
                kind: EntryKind::Window,
                id: load.id.clone(),
                span: load.region.span,
                json: serde_json::to_string(load)?,
            });
        }
        for note in &change.notes {
            entries.push(EntryChange::Put {
                kind: EntryKind::Note,
                id: format!("{} {}", note.bucket, change.head.number),
                span: note.span,
                json: serde_json::to_string(note)?,
            });
        }
        self.saved.head = change.head.clone();
        self.saved.staging = None;
        self.write(&entries).await
    }

    async fn write(&self, entries: &[EntryChange]) -> Result<()> {
        let store = &self.store;
        Ok(store
            .save_ledger(&self.lease, &self.key, &self.saved, entries)
            .await?)
    }
}
