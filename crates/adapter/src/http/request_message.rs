//! `POST /send`: a request message in two parts, answered in XML.

use axum::extract::{FromRequest, Multipart, Request};
use axum::http::StatusCode;
use axum::response::Response;
use quick_xml::escape::partial_escape;

use super::{App, Fault, Shared, permit, query, reply};
use crate::{Ack, Part};

const XML: &str = "application/xml; charset=utf-8";
const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

pub(super) async fn send(app: Shared, request: Request) -> Response {
    let Ack {
        topic,
        partition,
        offset,
        timestamp,
    } = match try_send(&app, request).await {
        Ok(ack) => ack,
        Err(fault) => return fail(fault.logged()),
    };
    // A topic that was written to has no character that needs escaping.
    let text = format!(
        "{DECLARATION}<kafka-send-response><topic>{topic}</topic>\
         <partition>{partition}</partition><offset>{offset}</offset>\
         <timestamp>{timestamp}</timestamp></kafka-send-response>\n"
    );
    reply(StatusCode::OK, XML, text)
}

pub(super) fn fail(fault: &Fault) -> Response {
    let code = match fault.status.is_client_error() {
        true => "Client",
        false => "Server",
    };
    let outside_xml = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let message = partial_escape(fault.message.replace(outside_xml, " "));
    let (error, outcome) = (fault.code, fault.outcome.as_str());
    let text = format!(
        "{DECLARATION}<kafka-send-fault><code>{code}</code><error>{error}</error>\
         <message>{message}</message><outcome>{outcome}</outcome></kafka-send-fault>\n"
    );
    reply(fault.status, XML, text)
}

async fn try_send(app: &App, request: Request) -> Result<Ack, Fault> {
    let (head, body) = request.into_parts();
    query::none(&head)?;
    let caller = head.extensions.get().cloned();
    let parts = Multipart::from_request(Request::from_parts(head, body), &()).await;
    let parts = parts.map_err(|_| {
        Fault::unsupported("send multipart/form-data, with parts named header and body")
    })?;
    let (header, body) = read(parts).await?;
    let record = app.adapter.record_of(&header, body.as_ref())?;
    permit(caller.as_ref(), &record.topic)?;
    Ok(app.adapter.send(record).await?)
}

async fn read(mut parts: Multipart) -> Result<(Part, Option<Part>), Fault> {
    let broken = |_| Fault::invalid("the multipart body is malformed");
    let (mut header, mut body) = (None, None);
    while let Some(field) = parts.next_field().await.map_err(broken)? {
        let (place, name) = match field.name() {
            Some("header") if header.is_none() => (&mut header, "header"),
            Some("body") if body.is_none() => (&mut body, "body"),
            _ => return Err(Fault::invalid("the parts are one `header` and one `body`")),
        };
        *place = Some(Part {
            name: name.to_owned(),
            charset: field.content_type().and_then(charset),
            bytes: field.bytes().await.map_err(broken)?,
        });
    }
    let header = header.ok_or_else(|| Fault::invalid("the part named `header` is missing"))?;
    Ok((header, body))
}

fn charset(content_type: &str) -> Option<String> {
    let (_, rest) = content_type.split_once("charset=")?;
    Some(rest.split(';').next()?.trim_matches(['"', ' ']).to_owned())
}
