//! Where ledgers are kept. What they mean belongs to the sync: here a ledger is a JSON head, and
//! JSON entries that are looked up by the span of time that they cover.

use kakehi_job::Window;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::lease::Lease;
use crate::store::{Store, Transaction};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LedgerKey {
    pub job: String,
    pub destination: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryKind {
    Window,
    Note,
}

impl EntryKind {
    fn name(self) -> &'static str {
        match self {
            Self::Window => "window",
            Self::Note => "note",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryChange {
    /// Adds the entry, or replaces the one of the same kind and id.
    Put {
        kind: EntryKind,
        id: String,
        span: Window,
        json: String,
    },
    Delete {
        kind: EntryKind,
        id: String,
    },
    Clear {
        kind: EntryKind,
    },
}

impl Store {
    /// The ledger's head, if it was ever saved.
    pub async fn ledger<H: DeserializeOwned>(&self, key: &LedgerKey) -> Result<Option<H>> {
        let head: Option<String> = sqlx::query_scalar(
            "SELECT head FROM kakehi_ledgers WHERE job = $1 AND destination = $2",
        )
        .bind(&key.job)
        .bind(&key.destination)
        .fetch_optional(&self.pool)
        .await?;
        Ok(head.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// Entries in the order of their spans: all of them, or those that share an instant with
    /// `overlapping`.
    pub async fn entries<E: DeserializeOwned>(
        &self,
        key: &LedgerKey,
        kind: EntryKind,
        overlapping: Option<Window>,
    ) -> Result<Vec<E>> {
        // As one row, since each row costs a hand-over between threads, and a job has thousands.
        let bodies: String = sqlx::query_scalar(
            "SELECT COALESCE(string_agg(body, ',' ORDER BY span_start, span_end, id), '')
             FROM kakehi_entries WHERE job = $1 AND destination = $2 AND kind = $3
             AND span_end >= $4 AND span_start <= $5",
        )
        .bind(&key.job)
        .bind(&key.destination)
        .bind(kind.name())
        .bind(overlapping.map_or(i64::MIN, |span| span.start.saturating_add(1)))
        .bind(overlapping.map_or(i64::MAX, |span| span.end.saturating_sub(1)))
        .fetch_one(&self.pool)
        .await?;
        Ok(serde_json::from_str(&format!("[{bodies}]"))?)
    }

    /// Saves the head and applies the changes in order, as one durable transaction. It is
    /// refused whole if the lease was lost.
    pub async fn save_ledger<H: Serialize>(
        &self,
        lease: &Lease,
        key: &LedgerKey,
        head: &H,
        changes: &[EntryChange],
    ) -> Result<()> {
        let head = serde_json::to_string(head)?;
        let mut transaction = self.fenced(lease).await?;
        sqlx::query(
            "INSERT INTO kakehi_ledgers VALUES ($1, $2, $3)
             ON CONFLICT (job, destination) DO UPDATE SET head = excluded.head",
        )
        .bind(&key.job)
        .bind(&key.destination)
        .bind(head)
        .execute(&mut *transaction)
        .await?;
        for change in changes {
            apply(&mut transaction, key, change).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The ledgers of every job, published or not.
    pub async fn all_ledgers(&self) -> Result<Vec<LedgerKey>> {
        let keys: Vec<(String, String)> =
            sqlx::query_as("SELECT job, destination FROM kakehi_ledgers")
                .fetch_all(&self.pool)
                .await?;
        let key = |(job, destination)| LedgerKey { job, destination };
        Ok(keys.into_iter().map(key).collect())
    }
}

async fn apply(transaction: &mut Transaction, key: &LedgerKey, change: &EntryChange) -> Result<()> {
    let on = |sql: &'static str, kind: &EntryKind| {
        sqlx::query(sql)
            .bind(&key.job)
            .bind(&key.destination)
            .bind(kind.name())
    };
    let query = match change {
        EntryChange::Put {
            kind,
            id,
            span,
            json,
        } => {
            let sql = "INSERT INTO kakehi_entries VALUES ($1, $2, $3, $4, $5, $6, $7)
                       ON CONFLICT (job, destination, kind, id)
                       DO UPDATE SET span_start = $5, span_end = $6, body = $7";
            on(sql, kind)
                .bind(id)
                .bind(span.start)
                .bind(span.end)
                .bind(json)
        }
        EntryChange::Delete { kind, id } => {
            let sql = "DELETE FROM kakehi_entries
                       WHERE job = $1 AND destination = $2 AND kind = $3 AND id = $4";
            on(sql, kind).bind(id)
        }
        EntryChange::Clear { kind } => {
            let sql =
                "DELETE FROM kakehi_entries WHERE job = $1 AND destination = $2 AND kind = $3";
            on(sql, kind)
        }
    };
    query.execute(&mut **transaction).await?;
    Ok(())
}
