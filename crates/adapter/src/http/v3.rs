//! The produce call of Confluent's REST API v3: one record, or many objects one after another.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::TRANSFER_ENCODING;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::stream::{self, Splitter};
use super::{App, Call, Fault, JSON, MAX_BATCH, Segments, Shared, fault, media_type, permit};
use super::{query, reply, segments, to_json, too_many_records, without_byte_order_mark};
use crate::json::Embedding;
use crate::{Ack, Record};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a record")]
struct Item<'a> {
    partition_id: Option<i32>,
    #[serde(borrow)]
    headers: Option<Vec<Header<'a>>>,
    #[serde(borrow)]
    key: Option<Data<'a>>,
    #[serde(borrow)]
    value: Option<Data<'a>>,
    timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header<'a> {
    name: String,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `type` and `data`")]
struct Data<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    subject: Option<IgnoredAny>,
    subject_name_strategy: Option<IgnoredAny>,
    schema_id: Option<IgnoredAny>,
    schema_version: Option<IgnoredAny>,
    schema: Option<IgnoredAny>,
}

/// What a reply repeats of its record's key and value.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Echo {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Size>,
}

#[derive(Clone, Copy, Serialize)]
struct Size {
    #[serde(rename = "type")]
    kind: &'static str,
    size: usize,
}

#[derive(Serialize)]
struct Reply<'a> {
    error_code: u16,
    cluster_id: &'a str,
    topic_name: &'a str,
    partition_id: i32,
    offset: i64,
    timestamp: Option<Timestamp>,
    #[serde(flatten)]
    echo: Echo,
}

pub(super) fn is_stream(request: &Parts) -> bool {
    request.uri.path().starts_with("/v3/") && request.headers.contains_key(TRANSFER_ENCODING)
}

pub(super) async fn send(
    app: Shared,
    path: Segments<(String, String)>,
    request: Request,
) -> Response {
    let sent = try_send(app.0, path, request).await;
    sent.unwrap_or_else(|fault| fail(fault.logged()))
}

pub(super) fn fail(fault: &Fault) -> Response {
    reply(fault.status, JSON, failure(fault))
}

async fn try_send(
    app: Arc<App>,
    path: Segments<(String, String)>,
    request: Request,
) -> Result<Response, Fault> {
    // One adapter serves one cluster, so any id will do, and is only repeated.
    let (cluster, topic) = segments(path)?;
    let (head, body) = request.into_parts();
    query::none(&head)?;
    if !media_type(&head.headers).eq_ignore_ascii_case(JSON) {
        return Err(Fault::unsupported("Content-Type must be application/json"));
    }
    if is_stream(&head) {
        permit(head.extensions.get(), &topic)?;
        return stream::serve(app, cluster, topic, head, body).await;
    }
    let Call { body, .. } = Call::to(&topic, Request::from_parts(head, body)).await?;
    let mut rest = without_byte_order_mark(&body);
    let (mut records, mut echoes) = (Vec::new(), Vec::new());
    while records.is_empty() || !rest.trim_ascii().is_empty() {
        if records.len() == MAX_BATCH {
            return Err(too_many_records());
        }
        let end = Splitter::default().end_in(rest)?.unwrap_or(rest.len());
        let (record, echo) = read(&rest[..end], &topic)?;
        app.adapter.producer().check(&record)?;
        records.push(record);
        echoes.push(echo);
        rest = &rest[end..];
    }
    let results = app.adapter.send_all(records).await.into_iter().zip(echoes);
    let results: Vec<_> = results.map(|(result, echo)| Ok((result?, echo))).collect();
    let status = fault::of_batch(&results).map_or(StatusCode::OK, |fault| fault.status);
    let mut lines = Vec::new();
    for result in &results {
        lines.append(&mut line(&cluster, result));
    }
    Ok(reply(status, JSON, lines))
}

pub(super) fn read(json: &[u8], topic: &str) -> Result<(Record, Echo), Fault> {
    let item: Item<'_> = crate::json::object(json).map_err(Fault::invalid)?;
    let header = |header: Header<'_>| {
        let value = Embedding::Base64.bytes(header.value, "a header's value")?;
        Ok((header.name, value))
    };
    let headers = item.headers.into_iter().flatten().map(header);
    let headers = headers.collect::<Result<_, String>>();
    let (key, key_size) = data(item.key, "key.data")?.unzip();
    let (value, value_size) = data(item.value, "value.data")?.unzip();
    let record = Record {
        topic: topic.to_owned(),
        partition: item.partition_id,
        key,
        value,
        headers: headers.map_err(Fault::invalid)?,
        timestamp: item.timestamp.map(Timestamp::as_millisecond),
    };
    let echo = Echo {
        key: key_size,
        value: value_size,
    };
    Ok((record, echo))
}

fn data(data: Option<Data<'_>>, what: &str) -> Result<Option<(Bytes, Size)>, Fault> {
    let Some(data) = data else {
        return Ok(None);
    };
    let schema = data.schema.or(data.schema_id).or(data.schema_version);
    let schema = schema.or(data.subject).or(data.subject_name_strategy);
    let (kind, embedding) = match (data.kind.as_deref().unwrap_or("JSON"), schema) {
        ("JSON", None) => ("JSON", Embedding::Json),
        ("STRING", None) => ("STRING", Embedding::Text),
        ("BINARY", None) => ("BINARY", Embedding::Base64),
        ("AVRO" | "JSONSCHEMA" | "PROTOBUF", _) | (_, Some(_)) => {
            let message = "formats that need a schema registry are not served";
            return Err(Fault::unsupported(message));
        }
        _ => return Err(Fault::invalid("`type` must be BINARY, JSON or STRING")),
    };
    let bytes = embedding.bytes(data.data, what).map_err(Fault::invalid)?;
    Ok(bytes.map(|bytes| {
        let size = bytes.len();
        (bytes, Size { kind, size })
    }))
}

/// The reply for one record, with its CRLF.
pub(super) fn line(cluster: &str, result: &Result<(Ack, Echo), Fault>) -> Vec<u8> {
    let mut line = match result {
        Ok((ack, echo)) => to_json(&Reply {
            error_code: 200,
            cluster_id: cluster,
            topic_name: &ack.topic,
            partition_id: ack.partition,
            offset: ack.offset,
            timestamp: Timestamp::from_millisecond(ack.timestamp).ok(),
            echo: *echo,
        }),
        Err(fault) => failure(fault),
    };
    line.extend_from_slice(b"\r\n");
    line
}

fn failure(fault: &Fault) -> Vec<u8> {
    to_json(&json!({
        "error_code": fault.status.as_u16(),
        "error": fault.code,
        "message": fault.message,
        "outcome": fault.outcome,
    }))
}
