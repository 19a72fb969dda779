//! Tunnel's batch upload: a session, blocks, and one commit that makes them visible.

use std::collections::BTreeMap;

use reqwest::Method;
use serde::{Deserialize, Serialize};

use crate::request::{Reply, Request};
use crate::retry::{Backoff, Fault};
use crate::{Block, Client, Error, PartitionSpec, Result, Schema, pace};

/// A session's blocks have ids below this.
pub const BLOCK_IDS: u32 = 20_000;
/// What a cell holds, unless the project has raised the limit.
pub const MAX_CELL_BYTES: usize = 8 << 20;

/// Codes after which only the session can tell what became of a commit.
const CONTENDED: &[&str] = &[
    "StatusConflict",
    "MetaTransactionFailed",
    "MetaTransactionAborted",
    "DataVersionConflict",
];

/// Names an upload session, which lasts 24 hours and may be used from any process.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    pub table: String,
    pub partition: PartitionSpec,
    pub id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Open,
    Committing,
    Committed,
    /// Expired, broken or forgotten. It takes no commit now, but may have taken one before.
    Gone,
}

/// What the service says about a session.
#[derive(Debug, Clone)]
pub struct Session {
    pub status: Status,
    pub schema: Schema,
    /// The ids of the blocks that it holds, each with its rows where the service tells them.
    pub blocks: BTreeMap<u32, Option<u64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SessionJson {
    #[serde(rename = "UploadID", default)]
    id: String,
    status: String,
    #[serde(default)]
    schema: Schema,
    is_overwrite: Option<bool>,
    uploaded_block_list: Option<Vec<BlockJson>>,
}

#[derive(Deserialize)]
struct BlockJson {
    #[serde(rename = "BlockID")]
    id: u32,
    #[serde(rename = "RecordCount")]
    rows: Option<u64>,
}

impl From<SessionJson> for Session {
    fn from(json: SessionJson) -> Self {
        let blocks = json.uploaded_block_list.into_iter().flatten();
        Self {
            status: match json.status.to_ascii_lowercase().as_str() {
                "normal" => Status::Open,
                "closed" => Status::Committed,
                "expired" | "canceled" | "critical" => Status::Gone,
                // `closing` and `committing`, but an `unknown` one may yet land too.
                _ => Status::Committing,
            },
            schema: json.schema,
            blocks: blocks.map(|block| (block.id, block.rows)).collect(),
        }
    }
}

impl Client {
    /// Makes the partition when it is missing. With `overwrite`, the commit swaps its rows at once.
    pub async fn begin_upload(
        &self,
        table: &str,
        partition: &PartitionSpec,
        overwrite: bool,
    ) -> Result<(Upload, Session)> {
        let reply = match self.create_session(table, partition, overwrite).await {
            // Only pyodps asks Tunnel for the partition, so a service may not know how.
            Err(error) if error.has_code(&["NoSuchPartition"]) => {
                self.add_partition(table, partition).await?;
                self.create_session(table, partition, overwrite).await?
            }
            reply => reply?,
        };
        let json: SessionJson = reply.json()?;
        if overwrite && json.is_overwrite == Some(false) {
            return Err(Error::Invalid(format!(
                "this MaxCompute would append to {table} where it was asked to overwrite \
                 (request id {}); nothing was written",
                reply.request_id()
            )));
        }
        let upload = Upload {
            table: table.to_owned(),
            partition: partition.clone(),
            id: json.id.clone(),
        };
        Ok((upload, json.into()))
    }

    /// A lost reply leaves a spare session, which expires unseen.
    async fn create_session(
        &self,
        table: &str,
        partition: &PartitionSpec,
        overwrite: bool,
    ) -> Result<Reply> {
        self.0.pace.wait(table, pace::SESSIONS).await;
        let request = self.tunnel_table(Method::POST, table, partition).await?;
        let when = |wanted: bool| wanted.then_some("true");
        request
            .flag("uploads")
            .optional("overwrite", when(overwrite))
            .optional("create_partition", when(!partition.is_empty()))
            .send()
            .await
    }

    /// The service gives each block 10 MB/s, so send several at once. It may or may not let an id be
    /// used again; where it does not, a block of as many rows counts as this one.
    pub async fn put_block(&self, upload: &Upload, id: u32, block: &Block) -> Result<()> {
        self.0.pace.wait(&upload.table, pace::BLOCKS).await;
        let request = self.about(Method::PUT, upload).await?;
        let error = match request.param("blockid", id).block(block).send().await {
            Ok(_) => return Ok(()),
            Err(error @ Error::Refused(_)) => error,
            Err(error) => return Err(error),
        };
        let held = self.session(upload).await.ok();
        match held.and_then(|session| session.blocks.get(&id).copied()) {
            Some(rows) if rows.is_none_or(|rows| rows == block.rows()) => Ok(()),
            _ => Err(error),
        }
    }

    /// Waits out a commit that is under way, so the status is never [`Status::Committing`].
    pub async fn session(&self, upload: &Upload) -> Result<Session> {
        let mut backoff = Backoff::new(self.settings().timeout);
        loop {
            let session: Session = match self.about(Method::GET, upload).await?.send().await {
                Ok(reply) => reply.json::<SessionJson>()?.into(),
                Err(error) if is_gone(&error) => Session {
                    status: Status::Gone,
                    schema: Schema::default(),
                    blocks: BTreeMap::new(),
                },
                Err(error) => return Err(error),
            };
            if session.status != Status::Committing {
                return Ok(session);
            }
            let busy = Error::Unfinished(format!("upload {} is still committing", upload.id));
            backoff.after(busy, true).await?;
        }
    }

    /// Commits every block that the session holds, so compare them first. Gives the session as it
    /// ended: committed or gone. An unclear reply is settled by asking, never by sending again blind.
    pub async fn commit_upload(&self, upload: &Upload) -> Result<Session> {
        let mut backoff = Backoff::new(self.settings().timeout);
        loop {
            self.0.pace.wait(&upload.table, pace::COMMITS).await;
            let request = self.about(Method::POST, upload).await?;
            let sent = request.repeatable(false).send().await;
            let session = self.session(upload).await?;
            let error = match sent {
                _ if session.status == Status::Committed => return Ok(session),
                // The reply is the better witness where the service forgets a session at once.
                Ok(reply) if session.status == Status::Gone => {
                    return Ok(reply.json::<SessionJson>()?.into());
                }
                _ if session.status == Status::Gone => return Ok(session),
                Ok(_) => Error::Unfinished(format!("upload {} is still open", upload.id)),
                Err(error) if Fault::of(&error) != Fault::Final => error,
                Err(error) if error.has_code(CONTENDED) => error,
                Err(error) => return Err(error),
            };
            backoff.after(error, true).await?;
        }
    }

    async fn about(&self, method: Method, upload: &Upload) -> Result<Request<'_>> {
        let request = self.tunnel_table(method, &upload.table, &upload.partition);
        Ok(request.await?.param("uploadid", &upload.id))
    }
}

/// No source says how a session that has expired is refused.
fn is_gone(error: &Error) -> bool {
    error.is_missing()
        || error.has_code(&["StatusConflict", "UploadSessionExpired", "SessionExpired"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_gone_only_when_the_service_says_that_it_has_ended() {
        let status = |name: &str| {
            let json = serde_json::json!({ "Status": name });
            Session::from(SessionJson::deserialize(json).unwrap()).status
        };
        assert_eq!(status("CRITICAL"), Status::Gone);
        assert_eq!(status("closing"), Status::Committing);
        assert_eq!(status("unknown"), Status::Committing);
    }
}
