//! The produce calls of Confluent's REST Proxy v2 and of Strimzi's bridge.

use axum::Extension;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use kakehi_server::{Caller, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{App, Call, Fault, MAX_BATCH, Segments, Shared, fault, media_type, query};
use super::{reply, segments, to_json, too_many_records, without_byte_order_mark};
use crate::json::Embedding;
use crate::{Ack, Outcome, Record};

const V2: &str = "application/vnd.kafka.v2+json";

#[derive(Deserialize)]
#[serde(expecting = "an object with `records`")]
struct Batch<'a> {
    #[serde(borrow)]
    records: Vec<&'a RawValue>,
}

/// Unknown members are refused: a misspelt `value` would otherwise make a tombstone.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a record")]
struct Item<'a> {
    #[serde(borrow)]
    key: Option<&'a RawValue>,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    partition: Option<i32>,
    #[serde(borrow)]
    headers: Option<Vec<Header<'a>>>,
    timestamp: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header<'a> {
    key: String,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Reply<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    offsets: Vec<Offset<'a>>,
    #[serde(flatten)]
    failure: Option<Failure<'a>>,
}

#[derive(Serialize)]
struct Failure<'a> {
    error_code: u32,
    message: &'a str,
    outcome: Outcome,
}

#[derive(Serialize)]
struct Offset<'a> {
    partition: Option<i32>,
    offset: Option<i64>,
    error_code: Option<u32>,
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
}

pub(super) async fn list_topics(app: Shared, caller: Extension<Caller>) -> Response {
    match app.topics().await {
        Ok(topics) => {
            let writable = topics.iter().filter(|topic| caller.may_write(topic));
            reply(StatusCode::OK, V2, to_json(&writable.collect::<Vec<_>>()))
        }
        Err(error) => fail(&error.into()),
    }
}

pub(super) async fn send_to_topic(
    app: Shared,
    path: Segments<String>,
    request: Request,
) -> Response {
    send(&app, segments(path).map(|topic| (topic, None)), request).await
}

pub(super) async fn send_to_partition(
    app: Shared,
    path: Segments<(String, i32)>,
    request: Request,
) -> Response {
    let place = segments(path).map(|(topic, partition)| (topic, Some(partition)));
    send(&app, place, request).await
}

pub(super) fn fail(fault: &Fault) -> Response {
    answer(Some(fault), &[])
}

async fn send(
    app: &App,
    place: Result<(String, Option<i32>), Fault>,
    request: Request,
) -> Response {
    let records = match read(app, place, request).await {
        Ok(records) => records,
        Err(fault) => return fail(fault.logged()),
    };
    let results = app.adapter.send_all(records).await.into_iter();
    let results: Vec<_> = results.map(|result| Ok(result?)).collect();
    answer(fault::of_batch(&results).as_ref(), &results)
}

/// Checks the whole batch, so that one bad record leaves nothing half written.
async fn read(
    app: &App,
    place: Result<(String, Option<i32>), Fault>,
    request: Request,
) -> Result<Vec<Record>, Fault> {
    let (topic, partition) = place?;
    let Call { head, body } = Call::to(&topic, request).await?;
    query::none(&head)?;
    let embedding = embedding(&head.headers)?;
    let batch: Batch<'_> =
        serde_json::from_slice(without_byte_order_mark(&body)).map_err(|error| {
            match error.is_data() {
                true => unprocessable(error.to_string()),
                false => Fault::invalid(format!("the body is not JSON: {error}")),
            }
        })?;
    match batch.records.len() {
        0 => return Err(unprocessable("`records` is empty".to_owned())),
        1..=MAX_BATCH => {}
        _ => return Err(too_many_records()),
    }
    let read = |json: &RawValue| {
        let record = record(json, embedding, &topic, partition).map_err(unprocessable)?;
        app.adapter.producer().check(&record)?;
        Ok(record)
    };
    let numbered = |(index, json): (usize, &&RawValue)| {
        read(json).map_err(|fault: Fault| Fault {
            message: format!("records[{index}]: {}", fault.message),
            ..fault
        })
    };
    batch.records.iter().enumerate().map(numbered).collect()
}

fn embedding(headers: &HeaderMap) -> Result<Embedding, Fault> {
    let formats = [
        ("application/vnd.kafka.json.v2+json", Embedding::Json),
        ("application/vnd.kafka.binary.v2+json", Embedding::Base64),
        ("application/vnd.kafka.text.v2+json", Embedding::Text),
    ];
    let given = media_type(headers);
    let format = formats
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(given));
    format.map(|(_, embedding)| *embedding).ok_or_else(|| {
        Fault::unsupported(
            "Content-Type must be application/vnd.kafka.FORMAT.v2+json, where FORMAT is json, \
             binary or text; formats that need a schema registry are not served",
        )
    })
}

fn record(
    json: &RawValue,
    embedding: Embedding,
    topic: &str,
    partition: Option<i32>,
) -> Result<Record, String> {
    let item: Item<'_> = crate::json::object(json.get().as_bytes())?;
    if partition.is_some() && item.partition.is_some_and(|own| Some(own) != partition) {
        return Err("its partition is not the one in the path".to_owned());
    }
    let header = |header: Header<'_>| {
        let value = Embedding::Base64.bytes(header.value, "a header's value")?;
        Ok((header.key, value))
    };
    let headers = item.headers.into_iter().flatten().map(header);
    Ok(Record {
        topic: topic.to_owned(),
        partition: partition.or(item.partition),
        key: embedding.bytes(item.key, "key")?,
        value: embedding.bytes(item.value, "value")?,
        headers: headers.collect::<Result<_, String>>()?,
        timestamp: item.timestamp,
    })
}

fn unprocessable(message: String) -> Fault {
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", message).into()
}

fn answer(fault: Option<&Fault>, results: &[Result<Ack, Fault>]) -> Response {
    let offsets = results.iter().map(|result| {
        let (ack, fault) = (result.as_ref().ok(), result.as_ref().err());
        Offset {
            partition: ack.map(|ack| ack.partition),
            offset: ack.map(|ack| ack.offset),
            error_code: fault.map(error_code),
            error: fault.map(|fault| fault.message.as_str()),
            outcome: fault.map(|fault| fault.outcome),
        }
    });
    let body = Reply {
        offsets: offsets.collect(),
        failure: fault.map(|fault| Failure {
            error_code: error_code(fault),
            message: &fault.message,
            outcome: fault.outcome,
        }),
    };
    let status = fault.map_or(StatusCode::OK, |fault| fault.status);
    reply(status, V2, to_json(&body))
}

/// Confluent's code where it has one, else the status and `00`.
fn error_code(fault: &Fault) -> u32 {
    match (fault.outcome, fault.code) {
        (Outcome::Unknown, _) => 50002,
        (_, "unauthorized") => 40101,
        (_, "forbidden") => 40301,
        (_, "unknown_topic") => 40401,
        (_, "unknown_partition") => 40402,
        (_, "unavailable" | "busy") => 50003,
        _ => u32::from(fault.status.as_u16()) * 100,
    }
}
