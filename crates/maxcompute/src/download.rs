//! Tunnel's download: the rows of a partition, or the result of a query.

use std::io::Read;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, SchemaRef};
use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::Method;
use serde::Deserialize;

use crate::block::ENCODING;
use crate::request::Request;
use crate::retry::Backoff;
use crate::{Client, Column, Error, PartitionSpec, Result, Schema, record};

/// Rows come in pages that are read whole, so that a cut connection costs only one. The first page is
/// small, and tells how many rows make the others this large.
const PAGE_BYTES: u64 = 16 << 20;
const FIRST_PAGE_ROWS: u64 = 256;

pub(crate) enum Source {
    Table(String, PartitionSpec),
    Instance { id: String, limited: bool },
}

/// A snapshot, whose rows are counted but not yet read.
pub struct Download {
    client: Client,
    source: Source,
    session: SessionJson,
}

pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SessionJson {
    #[serde(rename = "DownloadID")]
    id: String,
    status: String,
    record_count: Option<i64>,
    #[serde(default)]
    schema: Schema,
}

impl Client {
    /// `partition` has every level.
    pub async fn download(&self, table: &str, partition: &PartitionSpec) -> Result<Download> {
        self.open_download(Source::Table(table.to_owned(), partition.clone()))
            .await
    }

    pub(crate) async fn open_download(&self, source: Source) -> Result<Download> {
        let request = source.request(self, Method::POST).await?.flag("downloads");
        let request = match source {
            Source::Table(..) => request.param("asyncmode", true),
            Source::Instance { limited: true, .. } => request.flag("instance_tunnel_limit_enabled"),
            Source::Instance { .. } => request,
        };
        let mut reply = request.send().await?;
        let mut backoff = Backoff::new(self.settings().timeout);
        loop {
            let session: SessionJson = reply.json()?;
            match session.status.to_ascii_lowercase().as_str() {
                "initiating" => {}
                "normal" if session.record_count >= Some(0) => {
                    return Ok(Download {
                        client: self.clone(),
                        source,
                        session,
                    });
                }
                other => return Err(reply.unexpected(format!("a download that is {other}"))),
            }
            let busy = Error::Unfinished(format!("download {} is not ready", session.id));
            backoff.after(busy, true).await?;
            let request = source.request(self, Method::GET).await?;
            reply = request.param("downloadid", session.id).send().await?;
        }
    }
}

impl Source {
    async fn request<'a>(&self, client: &'a Client, method: Method) -> Result<Request<'a>> {
        match self {
            Self::Table(table, partition) => client.tunnel_table(method, table, partition).await,
            Self::Instance { id, .. } => client.tunnel(method, &["instances", id]).await,
        }
    }
}

impl Download {
    pub fn rows(&self) -> u64 {
        self.session.record_count.map_or(0, i64::unsigned_abs)
    }

    /// Those data columns in that order, or all of them.
    pub fn read(self, wanted: Option<&[String]>) -> Result<Rows> {
        let all = &self.session.schema.columns;
        let position = |name: &String| {
            let found = all.iter().position(|c| c.name.eq_ignore_ascii_case(name));
            found.ok_or_else(|| Error::Invalid(format!("the table has no column {name}")))
        };
        let wanted: Vec<usize> = match wanted {
            Some(names) => names.iter().map(position).collect::<Result<_>>()?,
            None => (0..all.len()).collect(),
        };
        // Asked for in the table's order, they come the same whichever order the service keeps. A name
        // with a comma cannot be asked for, and to ask for none is to ask for all.
        let takes_all = wanted.is_empty() || wanted.iter().any(|&i| all[i].name.contains(','));
        let fetched: Vec<usize> = (0..all.len())
            .filter(|index| takes_all || wanted.contains(index))
            .collect();
        let columns = || fetched.iter().map(|&index| &all[index]);
        let names: Vec<_> = columns().map(|column| column.name.as_str()).collect();
        let fields: Fields = columns().map(Column::arrow).collect::<Result<_>>()?;
        let pages = Pages {
            columns: (fetched.len() < all.len()).then(|| names.join(",")),
            schema: Arc::new(arrow::datatypes::Schema::new(fields)),
            order: (wanted.iter())
                .map(|index| fetched.partition_point(|other| other < index))
                .collect(),
            start: 0,
            count: FIRST_PAGE_ROWS,
            download: self,
        };
        Ok(Rows {
            schema: Arc::new(pages.schema.project(&pages.order)?),
            batches: futures::stream::try_unfold(pages, Pages::next).boxed(),
        })
    }
}

struct Pages {
    download: Download,
    columns: Option<String>,
    schema: SchemaRef,
    order: Vec<usize>,
    start: u64,
    count: u64,
}

impl Pages {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        let download = &self.download;
        let count = self.count.min(download.rows().saturating_sub(self.start));
        if count == 0 {
            return Ok(None);
        }
        let request = download.source.request(&download.client, Method::GET);
        let reply = (request.await?)
            .flag("data")
            .param("downloadid", &download.session.id)
            .param("rowrange", format!("({},{count})", self.start))
            .optional("columns", self.columns.as_deref())
            .header("accept-encoding", ENCODING)
            .send()
            .await?;
        let mut inflated = Vec::new();
        let bytes = match reply.header("content-encoding") {
            None | Some("identity") => &reply.body[..],
            Some(ENCODING) => {
                snap::read::FrameDecoder::new(&reply.body[..])
                    .read_to_end(&mut inflated)
                    .map_err(|error| Error::Damaged(error.to_string()))?;
                &inflated
            }
            Some(other) => return Err(reply.unexpected(format!("rows compressed as {other}"))),
        };
        let batch = record::decode(bytes, self.schema.clone())?;
        let rows = batch.num_rows() as u64;
        if !(1..=count).contains(&rows) {
            return Err(reply.unexpected(format!("{rows} rows where {count} were asked for")));
        }
        self.start += rows;
        self.count = (PAGE_BYTES * rows / bytes.len() as u64).clamp(1, 32 * rows);
        Ok(Some((batch.project(&self.order)?, self)))
    }
}
