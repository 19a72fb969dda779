//! The result of a query, from any engine.

use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use crate::cells::text_rows;
use crate::{Error, Result};

/// A page ends after this much text, however few its rows.
const PAGE_BYTES: usize = 8 << 20;

/// Rows are computed as they are asked for. Dropping them stops the query.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

/// What a query may use when it runs inside a server.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// From its start to its last row.
    pub time: Duration,
    /// Bytes for sorting, grouping and joining.
    pub memory: usize,
}

/// The first rows of a result, as text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Page {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Option<String>>>,
    /// Whether the result has more.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Column {
    pub name: String,
    /// As Arrow names it.
    pub r#type: String,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            memory: 256 << 20,
        }
    }
}

impl Limits {
    /// Ends a query that is still starting, or still giving rows, when its time is up.
    pub async fn enforce(self, query: impl Future<Output = Result<Rows>>) -> Result<Rows> {
        let deadline = Instant::now() + self.time;
        let overdue = move || Error::Limit(format!("it took more than {:?}", self.time));
        let rows = timeout_at(deadline, query).await.map_err(|_| overdue())??;
        let next = move |mut batches: BoxStream<'static, _>| async move {
            // A timeout never strikes a stream that always has a batch ready.
            if Instant::now() >= deadline {
                return Err(overdue());
            }
            let batch = timeout_at(deadline, batches.try_next()).await;
            Ok(batch.map_err(|_| overdue())??.map(|batch| (batch, batches)))
        };
        Ok(Rows {
            schema: rows.schema,
            batches: stream::try_unfold(rows.batches, next).boxed(),
        })
    }
}

impl Rows {
    pub async fn page(mut self, most_rows: usize) -> Result<Page> {
        let columns = self.schema.fields().iter().map(|field| Column {
            name: field.name().clone(),
            r#type: field.data_type().to_string(),
        });
        let mut page = Page {
            columns: columns.collect(),
            rows: Vec::new(),
            truncated: false,
        };
        let mut bytes = 0;
        while let Some(batch) = self.batches.try_next().await? {
            let wanted = (most_rows - page.rows.len()).saturating_add(1);
            for row in text_rows(&batch.slice(0, wanted.min(batch.num_rows())))? {
                if page.rows.len() == most_rows || bytes > PAGE_BYTES {
                    page.truncated = true;
                    return Ok(page);
                }
                bytes += row.iter().flatten().map(String::len).sum::<usize>();
                page.rows.push(row);
            }
        }
        Ok(page)
    }
}
