//! An outbox. A notice is saved with the change that it announces and stays until it is
//! delivered, so a crash can repeat it but cannot lose it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::error::Result;
use crate::store::{Store, Transaction};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub id: String,
    /// Deliveries begun so far.
    pub attempts: i64,
    body: String,
}

impl Notice {
    pub fn new(body: &impl Serialize) -> Result<Self> {
        Ok(Self {
            id: Uuid::now_v7().to_string(),
            attempts: 0,
            body: serde_json::to_string(body)?,
        })
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.body)?)
    }
}

impl Store {
    /// Takes up to `most` notices that are due. Unless they are settled, they are due again at
    /// `until`.
    pub async fn take_notices(&self, now: i64, until: i64, most: i64) -> Result<Vec<Notice>> {
        // A read first, so that an idle scheduler writes nothing.
        let due: Vec<String> = sqlx::query_scalar(
            "SELECT id FROM kakehi_notices WHERE due_at <= $1 ORDER BY due_at, id LIMIT $2",
        )
        .bind(now)
        .bind(most)
        .fetch_all(&self.pool)
        .await?;
        let mut taken = Vec::new();
        for id in due {
            let row: Option<(i64, String)> = sqlx::query_as(
                "UPDATE kakehi_notices SET attempts = attempts + 1, due_at = $3
                 WHERE id = $1 AND due_at <= $2 RETURNING attempts, body",
            )
            .bind(&id)
            .bind(now)
            .bind(until)
            .fetch_all(&self.pool)
            .await?
            .pop();
            taken.extend(row.map(|(attempts, body)| Notice { id, attempts, body }));
        }
        Ok(taken)
    }

    /// Forgets the notice, or makes it due again at `retry_at`.
    pub async fn settle_notice(&self, id: &str, retry_at: Option<i64>) -> Result<()> {
        let query = match retry_at {
            None => sqlx::query("DELETE FROM kakehi_notices WHERE id = $1").bind(id),
            Some(time) => sqlx::query("UPDATE kakehi_notices SET due_at = $2 WHERE id = $1")
                .bind(id)
                .bind(time),
        };
        query.execute(&self.pool).await?;
        Ok(())
    }

    /// The scheduled time up to which the job's alarm has been raised.
    pub async fn told_until(&self, job: &str, alarm: &str) -> Result<Option<i64>> {
        let query = "SELECT told_until FROM kakehi_alarms WHERE job = $1 AND alarm = $2";
        let told = sqlx::query_scalar(query).bind(job).bind(alarm);
        Ok(told.fetch_optional(&self.pool).await?)
    }

    /// Moves that time on and posts the notices, unless another scheduler has just done so.
    pub async fn raise_alarm(
        &self,
        job: &str,
        alarm: &str,
        (from, to): (Option<i64>, i64),
        notices: &[Notice],
        now: i64,
    ) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        let moved = sqlx::query(
            "INSERT INTO kakehi_alarms VALUES ($1, $2, $4) ON CONFLICT (job, alarm)
             DO UPDATE SET told_until = $4 WHERE kakehi_alarms.told_until = $3",
        )
        .bind(job)
        .bind(alarm)
        .bind(from)
        .bind(to)
        .execute(&mut *transaction)
        .await?;
        if moved.rows_affected() == 1 {
            post(&mut transaction, notices, now).await?;
        }
        Ok(transaction.commit().await?)
    }
}

pub(crate) async fn post(
    transaction: &mut Transaction,
    notices: &[Notice],
    now: i64,
) -> Result<()> {
    for notice in notices {
        sqlx::query("INSERT INTO kakehi_notices (id, body, due_at) VALUES ($1, $2, $3)")
            .bind(&notice.id)
            .bind(&notice.body)
            .bind(now)
            .execute(&mut **transaction)
            .await?;
    }
    Ok(())
}
