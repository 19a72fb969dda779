//! Locks that outlast no holder: a leased row with a fencing number.
//!
//! A holder that stalls may lose its lease without knowing it. So nothing is decided by looking
//! at a clock: each write first proves, in its own transaction, that the row still bears the
//! writer's number.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::presence::Presence;
use crate::store::{Store, Transaction};

/// How long a holder on another machine may be silent before it is replaced.
pub const LEASE_TERM: Duration = Duration::from_secs(30);

const RENEW_EVERY: Duration = Duration::from_secs(5);
const ASK_EVERY: Duration = Duration::from_millis(100);

/// A held lock, which renews itself. Dropped without [`Lease::release`], it is free at once on
/// this machine, and elsewhere after [`LEASE_TERM`].
#[derive(Debug)]
pub struct Lease {
    claim: Claim,
    renewal: JoinHandle<()>,
    token: Uuid,
    _presence: Option<Presence>,
}

#[derive(Clone, Debug)]
struct Claim {
    store: Store,
    name: String,
    fence: i64,
}

/// The last process to take a lock.
struct Holder {
    fence: i64,
    description: String,
    token: Option<Uuid>,
    alive: bool,
}

/// This process, as people are told of it.
pub fn this_process() -> String {
    let host = whoami::hostname().unwrap_or_else(|_| "an unnamed host".to_owned());
    format!("process {} on {host}", std::process::id())
}

impl Store {
    /// Takes the lock `name`, waiting up to `wait` for a live holder to let go.
    pub async fn lock(&self, name: &str, wait: Duration) -> Result<Lease> {
        let began = Instant::now();
        loop {
            match self.last_holder(name).await? {
                Some(holder) if holder.alive => {
                    if began.elapsed() >= wait {
                        return Err(Error::Held {
                            name: name.to_owned(),
                            holder: holder.description,
                        });
                    }
                    tokio::time::sleep(ASK_EVERY).await;
                }
                previous => {
                    if let Some(lease) = self.take_over(name, previous).await? {
                        return Ok(lease);
                    }
                }
            }
        }
    }

    /// Who holds the lock `name` now.
    pub async fn holder(&self, name: &str) -> Result<Option<String>> {
        let holder = self.last_holder(name).await?.filter(|holder| holder.alive);
        Ok(holder.map(|holder| holder.description))
    }

    /// Forgets the locks whose names start with `prefix` and that nobody holds. Only for names
    /// that are never used again: a name taken afresh would count its fence from the start.
    pub async fn forget_locks(&self, prefix: &str) -> Result<()> {
        // A holder that is merely silent keeps its row for a day, in case it comes back.
        let long_ago = self.clock().await? - 24 * 60 * 60 * 1000;
        let tokens: Vec<String> = sqlx::query_scalar(
            "DELETE FROM kakehi_leases WHERE name LIKE $1 AND expires_at < $2 RETURNING token",
        )
        .bind(format!("{prefix}%"))
        .bind(long_ago)
        .fetch_all(&self.pool)
        .await?;
        for token in tokens.iter().filter_map(|token| token.parse().ok()) {
            self.presences.forget(token);
        }
        Ok(())
    }

    /// Begins a transaction during which the lease cannot change hands.
    pub(crate) async fn fenced(&self, lease: &Lease) -> Result<Transaction> {
        let mut transaction = self.write().await?;
        let touched =
            sqlx::query("UPDATE kakehi_leases SET fence = fence WHERE name = $1 AND fence = $2")
                .bind(&lease.claim.name)
                .bind(lease.claim.fence)
                .execute(&mut *transaction)
                .await?;
        lease.claim.held_if(touched.rows_affected())?;
        Ok(transaction)
    }

    async fn last_holder(&self, name: &str) -> Result<Option<Holder>> {
        let now = self.clock().await?;
        let row: Option<(i64, String, String, i64)> = sqlx::query_as(
            "SELECT fence, holder, token, expires_at FROM kakehi_leases WHERE name = $1",
        )
        .bind(name)
        .fetch_optional(&self.pool)
        .await?;
        Ok(row.map(|(fence, description, token, expires_at)| {
            let token = token.parse().ok();
            let died = token.is_some_and(|token| self.presences.has_died(token));
            Holder {
                fence,
                description,
                token,
                alive: expires_at > now && !died,
            }
        }))
    }

    /// None when a rival was quicker.
    async fn take_over(&self, name: &str, previous: Option<Holder>) -> Result<Option<Lease>> {
        let token = Uuid::new_v4();
        let fence = previous.as_ref().map_or(0, |holder| holder.fence) + 1;
        let expires_at = self.end_of_term().await?;
        // Without the file, as on a read-only disk, the lease still ends with its term.
        let presence = self.presences.show(token).ok();

        let taken = sqlx::query(
            "INSERT INTO kakehi_leases VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (name) DO UPDATE SET fence = $2, holder = $3, token = $4, expires_at = $5
             WHERE kakehi_leases.fence = $2 - 1",
        )
        .bind(name)
        .bind(fence)
        .bind(this_process())
        .bind(token.to_string())
        .bind(expires_at)
        .execute(&self.pool)
        .await?;
        if taken.rows_affected() == 0 {
            self.presences.forget(token);
            return Ok(None);
        }
        if let Some(token) = previous.and_then(|holder| holder.token) {
            self.presences.forget(token);
        }

        let claim = Claim {
            store: self.clone(),
            name: name.to_owned(),
            fence,
        };
        Ok(Some(Lease {
            renewal: tokio::spawn(claim.clone().keep()),
            claim,
            token,
            _presence: presence,
        }))
    }

    async fn end_of_term(&self) -> Result<i64> {
        Ok(self.clock().await? + LEASE_TERM.as_millis() as i64)
    }
}

impl Claim {
    async fn keep(self) {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            match self.renew().await {
                Ok(()) => {}
                Err(Error::LeaseLost { .. }) => return,
                Err(error) => tracing::warn!("cannot renew the lock on {}: {error}", self.name),
            }
        }
    }

    async fn renew(&self) -> Result<()> {
        let renewed =
            sqlx::query("UPDATE kakehi_leases SET expires_at = $3 WHERE name = $1 AND fence = $2")
                .bind(&self.name)
                .bind(self.fence)
                .bind(self.store.end_of_term().await?)
                .execute(&self.store.pool)
                .await?;
        self.held_if(renewed.rows_affected())
    }

    fn held_if(&self, rows_with_our_fence: u64) -> Result<()> {
        if rows_with_our_fence == 0 {
            return Err(Error::LeaseLost {
                name: self.name.clone(),
            });
        }
        Ok(())
    }
}

impl Lease {
    /// Fails if the lease was lost. Otherwise it is good for another [`LEASE_TERM`].
    pub async fn check(&self) -> Result<()> {
        self.claim.renew().await
    }

    /// True once a renewal has found the lease in other hands. Asks nothing of the database.
    pub fn is_lost(&self) -> bool {
        self.renewal.is_finished()
    }

    /// Frees the lock. If the store cannot be reached, the lease runs out by itself.
    pub async fn release(self) {
        self.renewal.abort();
        // The fence moves on, so that a renewal already on its way cannot revive the lease.
        let released = sqlx::query(
            "UPDATE kakehi_leases SET fence = fence + 1, expires_at = 0
             WHERE name = $1 AND fence = $2",
        )
        .bind(&self.claim.name)
        .bind(self.claim.fence)
        .execute(&self.claim.store.pool)
        .await;
        match released {
            Ok(_) => self.claim.store.presences.forget(self.token),
            Err(error) => tracing::warn!("cannot free the lock on {}: {error}", self.claim.name),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}
