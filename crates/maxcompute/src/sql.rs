//! Runs SQL as instances, and fetches what they return.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use quick_xml::escape::escape;
use reqwest::Method;
use serde::Deserialize;
use tokio::runtime::Handle;

use crate::client::check_name;
use crate::download::Source;
use crate::request::Reply;
use crate::retry::Backoff;
use crate::{Client, Error, Result, Rows};

/// What a user without the Download permission may read of a result.
const LIMITED_ROWS: u64 = 10_000;

#[derive(Clone, Copy)]
pub(crate) enum Statement<'a> {
    /// Ours, which does no harm when it runs twice.
    Definition(&'a str),
    /// The user's, which runs under the project's own settings.
    User(&'a str),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Instance {
    status: String,
    tasks: Tasks,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Tasks {
    task: Task,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Task {
    status: String,
    result: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Text {
    #[serde(rename = "@Transform")]
    transform: String,
    #[serde(rename = "$text")]
    text: String,
}

/// Stops an instance that nobody waits for any more, since it is paid for while it runs.
struct Running(Option<(Client, String)>);

impl Drop for Running {
    fn drop(&mut self) {
        if let (Some((client, id)), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(async move {
                let stop = client.rest(Method::PUT, &["instances", &id]);
                let body = "<Instance><Status>Terminated</Status></Instance>";
                if let Err(error) = stop.xml(body.to_owned()).send().await {
                    tracing::warn!("cannot stop the MaxCompute instance {id}: {error}");
                }
            });
        }
    }
}

impl Client {
    /// Runs one statement to its end. It is never submitted twice, even when the reply is lost.
    pub async fn execute(&self, sql: &str) -> Result<()> {
        self.run(Statement::User(sql)).await.map(drop)
    }

    /// Runs one statement. One that is no query gives its text as lines in the column `result`.
    pub async fn query(&self, sql: &str) -> Result<Rows> {
        let id = self.run(Statement::User(sql)).await?;
        let source = |limited| Source::Instance {
            id: id.clone(),
            limited,
        };
        let download = match self.open_download(source(false)).await {
            Err(error) if error.has_code(&["InstanceTypeNotSupported"]) => {
                return lines(&self.text_result(&id).await?.0);
            }
            Err(denied) if denied.has_code(&["NoPermission", "AccessDenied"]) => {
                let download = self.open_download(source(true)).await?;
                // The result may have been cut, and must not pass for whole.
                if download.rows() >= LIMITED_ROWS {
                    return Err(denied);
                }
                download
            }
            download => download?,
        };
        download.read(None)
    }

    /// Returns the id of the instance, once it has succeeded.
    pub(crate) async fn run(&self, statement: Statement<'_>) -> Result<String> {
        let reply = self
            .rest(Method::POST, &["instances"])
            .xml(self.job(statement))
            .repeatable(matches!(statement, Statement::Definition(_)))
            .send()
            .await?;
        let id = reply
            .header("location")
            .and_then(|location| location.rsplit('/').next())
            .filter(|id| check_name("instance", id).is_ok())
            .ok_or_else(|| reply.unexpected("no instance id"))?;
        tracing::debug!("MaxCompute instance {id} started");

        let instance = || self.rest(Method::GET, &["instances", id]);
        let mut backoff = Backoff::new(self.settings().timeout);
        let mut running = Running(Some((self.clone(), id.to_owned())));
        while instance().send().await?.xml::<Instance>()?.status != "Terminated" {
            backoff.poll().await;
        }
        running.0 = None;
        let ended: Instance = instance().flag("taskstatus").send().await?.xml()?;
        let status = ended.tasks.task.status;
        if status.eq_ignore_ascii_case("Success") {
            return Ok(id.to_owned());
        }
        let (message, reply) = self.text_result(id).await?;
        Err(Error::Sql {
            instance: id.to_owned(),
            message: if message.is_empty() { status } else { message },
            request_id: reply.request_id(),
        })
    }

    async fn text_result(&self, id: &str) -> Result<(String, Reply)> {
        let request = self.rest(Method::GET, &["instances", id]).flag("result");
        let reply = request.send().await?;
        let Text { transform, text } = reply.xml::<Instance>()?.tasks.task.result;
        if transform != "Base64" {
            return Ok((text.trim().to_owned(), reply));
        }
        let bytes = STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .map_err(|error| reply.unexpected(error))?;
        Ok((String::from_utf8_lossy(&bytes).trim().to_owned(), reply))
    }

    fn job(&self, statement: Statement<'_>) -> String {
        let mut hints = serde_json::Map::new();
        let mut hint = |name: &str, value: &str| hints.insert(name.to_owned(), value.into());
        if let Some(schema) = &self.settings().schema {
            hint("odps.namespace.schema", "true");
            hint("odps.sql.allow.namespace.schema", "true");
            hint("odps.default.schema", schema);
        }
        let sql = match statement {
            Statement::User(sql) => sql.trim(),
            Statement::Definition(sql) => {
                hint("odps.sql.type.system.odps2", "true");
                hint("odps.sql.decimal.odps2", "true");
                hint("odps.sql.type.json.enable", "true");
                sql
            }
        };
        // On a line of its own, in case the statement ends in a comment.
        let end = if sql.ends_with(';') { "" } else { "\n;" };
        format!(
            "<?xml version=\"1.0\" encoding=\"utf-8\"?>\
             <Instance><Job><Priority>9</Priority><Tasks><SQL><Name>kakehi</Name>\
             <Config><Property><Name>settings</Name><Value>{}</Value></Property></Config>\
             <Query>{}{end}</Query></SQL></Tasks>\
             <DAG><RunMode>Sequence</RunMode></DAG></Job></Instance>",
            escape(serde_json::Value::Object(hints).to_string()),
            escape(sql),
        )
    }
}

fn lines(text: &str) -> Result<Rows> {
    let column: ArrayRef = Arc::new(StringArray::from_iter_values(
        text.lines().collect::<Vec<_>>(),
    ));
    let batch = RecordBatch::try_from_iter([("result", column)])?;
    Ok(Rows {
        schema: batch.schema(),
        batches: futures::stream::iter([Ok(batch)]).boxed(),
    })
}
