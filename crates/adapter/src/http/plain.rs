//! `POST /topics/{topic}/records`: the body is the value, and the query says the rest.

use std::str::FromStr;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;

use super::{App, Call, Fault, JSON, Segments, Shared, query, reply, segments, to_json};
use crate::{Ack, Record};

pub(super) fn is_at(path: &str) -> bool {
    path.ends_with("/records") && path != "/topics/records"
}

pub(super) async fn send(app: Shared, topic: Segments<String>, request: Request) -> Response {
    match try_send(&app, topic, request).await {
        Ok(ack) => reply(StatusCode::OK, JSON, to_json(&ack)),
        Err(fault) => fail(fault.logged()),
    }
}

pub(super) fn fail(fault: &Fault) -> Response {
    reply(fault.status, JSON, to_json(fault))
}

async fn try_send(app: &App, topic: Segments<String>, request: Request) -> Result<Ack, Fault> {
    let topic = segments(topic)?;
    let Call { head, body } = Call::to(&topic, request).await?;
    let mut record = Record {
        topic,
        ..Record::default()
    };
    let mut tombstone = None;
    for (name, text) in query::parameters(&head)? {
        let repeated = match &*name {
            "key" => record.key.replace(app.adapter.key(&text)?).is_some(),
            "partition" => record.partition.replace(parse(&name, &text)?).is_some(),
            "timestamp" => record.timestamp.replace(parse(&name, &text)?).is_some(),
            "tombstone" => tombstone.replace(parse(&name, &text)?).is_some(),
            "header" => {
                record.headers.push(crate::header(&text));
                false
            }
            _ => {
                return Err(Fault::invalid(format!(
                    "`{name}` is none of key, partition, timestamp, header and tombstone"
                )));
            }
        };
        if repeated {
            return Err(Fault::invalid(format!("`{name}` is given twice")));
        }
    }
    record.value = value(app, body, tombstone == Some(true))?;
    Ok(app.adapter.send(record).await?)
}

fn value(app: &App, body: Bytes, tombstone: bool) -> Result<Option<Bytes>, Fault> {
    match (tombstone, body.is_empty()) {
        (false, _) => Ok(Some(app.adapter.value(body)?)),
        (true, true) => Ok(None),
        (true, false) => Err(Fault::invalid("a tombstone has no body")),
    }
}

fn parse<T: FromStr<Err: std::fmt::Display>>(name: &str, text: &str) -> Result<T, Fault> {
    let parsed = text.parse();
    parsed.map_err(|error| Fault::invalid(format!("`{name}` cannot be {text:?}: {error}")))
}
