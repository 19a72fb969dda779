//! One signed request and its reply.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;

use crate::client::{Endpoint, check_name};
use crate::retry::{Backoff, Fault};
use crate::{Block, Client, Error, PartitionSpec, Refusal, Result, sign};

/// The service itself closes a connection that was idle for this long.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(120);
/// The slowest link that a block is given time for, in bytes a second.
const SLOWEST_UPLOAD: u64 = 100_000;
/// What an endpoint says when it does not take V4 signatures, from pyodps.
const V4_REFUSALS: &[&str] = &[
    "odps-0410051",
    "need ak v3 support",
    "accesskey acl denied",
    "invalid or missing",
];

pub(crate) struct Request<'a> {
    client: &'a Client,
    endpoint: &'a Endpoint,
    method: Method,
    path: String,
    query: BTreeMap<&'static str, String>,
    headers: BTreeMap<&'static str, String>,
    body: Body<'a>,
    repeatable: bool,
}

enum Body<'a> {
    Empty,
    Xml(String),
    Block(&'a Block),
}

impl Client {
    /// A request for something below the project. `path` holds only checked names.
    pub(crate) fn rest(&self, method: Method, path: &[&str]) -> Request<'_> {
        self.request(&self.0.rest, method, path)
    }

    pub(crate) async fn tunnel(&self, method: Method, path: &[&str]) -> Result<Request<'_>> {
        Ok(self
            .request(self.tunnel_host().await?, method, path)
            .optional("quotaName", self.settings().quota.as_deref())
            .header("x-odps-tunnel-version", "6")
            .header("odps-tunnel-date-transform", "v1"))
    }

    pub(crate) async fn tunnel_table(
        &self,
        method: Method,
        table: &str,
        partition: &PartitionSpec,
    ) -> Result<Request<'_>> {
        check_name("table", table)?;
        let path = match &self.settings().schema {
            Some(schema) => vec!["schemas", schema, "tables", table],
            None => vec!["tables", table],
        };
        let partition = (!partition.is_empty()).then(|| partition.to_string());
        let request = self.tunnel(method, &path).await?;
        Ok(request.optional("partition", partition.as_deref()))
    }

    fn request<'a>(&'a self, endpoint: &'a Endpoint, method: Method, path: &[&str]) -> Request<'a> {
        let project = &self.settings().project;
        Request {
            client: self,
            endpoint,
            method,
            path: [&["/projects", project], path].concat().join("/"),
            query: [("curr_project", project.clone())].into(),
            headers: BTreeMap::new(),
            body: Body::Empty,
            repeatable: true,
        }
    }
}

impl<'a> Request<'a> {
    pub fn param(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.insert(key, value.to_string());
        self
    }

    pub fn flag(self, key: &'static str) -> Self {
        self.param(key, "")
    }

    pub fn optional(self, key: &'static str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.param(key, value),
            None => self,
        }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.to_owned());
        self
    }

    pub fn xml(mut self, text: String) -> Self {
        self.body = Body::Xml(text);
        self.header("content-type", "application/xml")
    }

    pub fn block(mut self, block: &'a Block) -> Self {
        self.body = Body::Block(block);
        self.header("content-type", "application/octet-stream")
            .header("content-encoding", crate::block::ENCODING)
    }

    /// A request that must not take effect twice is sent again only when it surely was not taken.
    pub fn repeatable(mut self, repeatable: bool) -> Self {
        self.repeatable = repeatable;
        self
    }

    pub async fn send(self) -> Result<Reply> {
        let settings = self.client.settings();
        let mut backoff = Backoff::new(settings.timeout);
        loop {
            let wants_v2 = self.endpoint.wants_v2.load(Relaxed);
            let region = settings.region.as_deref().filter(|_| !wants_v2);
            let error = match self.attempt(region).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if region.is_some() && refuses_v4(&error) {
                self.endpoint.wants_v2.store(true, Relaxed);
                continue;
            }
            match Fault::of(&error) {
                Fault::Final => return Err(error),
                Fault::Unclear if !self.repeatable => return Err(error),
                _ => {
                    let reached = self.endpoint.reached.load(Relaxed);
                    backoff.after(error, reached).await?;
                }
            }
        }
    }

    async fn attempt(&self, region: Option<&str>) -> Result<Reply> {
        let encode = |value: &str| utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
        let url = format!(
            "{}{}?{}",
            self.endpoint.url.as_str().trim_end_matches('/'),
            self.path,
            sign::query_string(&self.query, encode)
        );
        let timeout = ATTEMPT_TIMEOUT.min(self.client.settings().timeout);
        let request = self.client.0.http.request(self.method.clone(), url);
        let request = request.headers(self.signed(region)?).timeout(timeout);
        let request = match &self.body {
            Body::Empty if self.method == Method::GET => request,
            Body::Empty => request.header("content-length", "0"),
            Body::Xml(text) => request.body(text.clone()),
            // A stream goes in chunks, which is how every SDK sends a block.
            Body::Block(block) => request
                .body(reqwest::Body::wrap_stream(block.stream()))
                .timeout(timeout + Duration::from_secs(block.bytes() / SLOWEST_UPLOAD)),
        };
        let lost = |error| Error::network(&self.endpoint.url, error);
        let mut response = request.send().await.map_err(lost)?;
        self.endpoint.reached.store(true, Relaxed);
        let status = response.status();
        let reply = Reply {
            headers: std::mem::take(response.headers_mut()),
            body: response.bytes().await.map_err(lost)?,
        };
        match status.is_success() {
            true => Ok(reply),
            false => Err(reply.refusal(status.as_u16())),
        }
    }

    fn signed(&self, region: Option<&str>) -> Result<HeaderMap> {
        let credentials = &self.client.settings().credentials;
        let now = Timestamp::now();
        let mut headers = self.headers.clone();
        headers.insert("date", sign::http_date(now));
        let text = sign::string_to_sign(self.method.as_str(), &headers, &self.path, &self.query);
        let authorization = sign::authorization(credentials, region, now, &text)?;
        headers.insert("authorization", authorization);
        if let Some(token) = &credentials.security_token {
            headers.insert("authorization-sts-token", token.expose_secret().to_owned());
        }
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                Error::Invalid(
                    "the access key id, the region or the security token holds a line break or \
                     another control character"
                        .to_owned(),
                )
            })?;
            value.set_sensitive(name.starts_with("authorization"));
            map.insert(name, value);
        }
        Ok(map)
    }
}

fn refuses_v4(error: &Error) -> bool {
    error.refusal().is_some_and(|refusal| {
        let message = refusal.message.to_ascii_lowercase();
        V4_REFUSALS.iter().any(|text| message.contains(text))
    })
}

pub(crate) struct Reply {
    headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn request_id(&self) -> String {
        self.header("x-odps-request-id")
            .unwrap_or("none")
            .to_owned()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| self.unexpected(error))
    }

    pub fn xml<T: DeserializeOwned>(&self) -> Result<T> {
        quick_xml::de::from_reader(&self.body[..]).map_err(|error| self.unexpected(error))
    }

    pub fn unexpected(&self, what: impl std::fmt::Display) -> Error {
        Error::Reply(format!("{what} (request id {})", self.request_id()))
    }

    fn refusal(&self, status: u16) -> Error {
        let mut refusal = Refusal::parse(&self.body);
        refusal.status = status;
        if let Some(id) = self.header("x-odps-request-id") {
            refusal.request_id = id.to_owned();
        }
        refusal.retry_after = self
            .header("retry-after")
            .and_then(|seconds| seconds.parse().ok())
            .map(Duration::from_secs);
        refusal.clock_ahead = self
            .header("date")
            .and_then(|date| jiff::fmt::rfc2822::parse(date).ok())
            .map(|theirs| Timestamp::now().as_second() - theirs.timestamp().as_second());
        Error::Refused(Box::new(refusal))
    }
}
