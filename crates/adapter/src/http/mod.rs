//! Four HTTP faces on one adapter. `openapi.json` describes them.

mod fault;
mod plain;
mod query;
mod request_message;
mod stream;
mod v2;
mod v3;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use kakehi_server::{Caller, Limits, Metrics, Refusal, Server, Site};
use serde::Serialize;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{Adapter, SendError};
use fault::Fault;

pub const OPENAPI: &str = include_str!("../../openapi.json");
const JSON: &str = "application/json";
/// A record that takes three bytes of a body takes hundreds in memory.
const MAX_BATCH: usize = 10_000;

struct App {
    adapter: Adapter,
    limits: Limits,
    metrics: Metrics,
    stop: CancellationToken,
    /// What the cluster last said of its topics, and when.
    listing: Mutex<Option<(Instant, Listing)>>,
}

type Listing = Result<Arc<[String]>, SendError>;
type Shared = State<Arc<App>>;
/// A path that cannot be decoded is refused in the face's own form.
type Segments<T> = Result<Path<T>, PathRejection>;

/// What `server` is to serve. `stop` also ends the streams that callers hold open.
pub fn site(adapter: Adapter, server: &Server, stop: CancellationToken) -> Site {
    let (limits, metrics) = (server.limits(), server.metrics());
    adapter.register(&metrics);
    let drain_time = adapter.producer().longest_send() + limits.read_time;
    let app = App {
        adapter,
        limits,
        metrics,
        stop,
        listing: Mutex::default(),
    };
    let router = Router::new()
        .route("/send", post(request_message::send))
        .route("/topics/{topic}/records", post(plain::send))
        .route("/topics/{topic}", post(v2::send_to_topic))
        .route(
            "/topics/{topic}/partitions/{partition}",
            post(v2::send_to_partition),
        )
        .route("/topics", get(v2::list_topics))
        .route(
            "/v3/clusters/{cluster}/topics/{topic}/records",
            post(v3::send),
        )
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics_text))
        .route("/openapi.json", get(([(CONTENT_TYPE, JSON)], OPENAPI)))
        .method_not_allowed_fallback(|request| no_route(request, StatusCode::METHOD_NOT_ALLOWED))
        .fallback(|request| no_route(request, StatusCode::NOT_FOUND))
        .with_state(Arc::new(app));
    let mut site = Site::new(router);
    site.refuse = refuse;
    site.is_stream = v3::is_stream;
    site.drain_time = drain_time;
    site
}

impl App {
    /// Anyone may probe `/readyz`, so the cluster is asked at most once a second.
    async fn topics(&self) -> Listing {
        let mut last = self.listing.lock().await;
        if let Some((at, listing)) = &*last
            && at.elapsed() < Duration::from_secs(1)
        {
            return listing.clone();
        }
        let listing = self.adapter.producer().topics(Duration::from_secs(5)).await;
        let listing = listing.map(Arc::from);
        *last = Some((Instant::now(), listing.clone()));
        listing
    }
}

async fn ready(app: Shared) -> (StatusCode, &'static str) {
    match app.topics().await {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(error) => {
            // The reason names brokers, and this path asks for no token.
            tracing::warn!("not ready: {}", error.message);
            (StatusCode::SERVICE_UNAVAILABLE, "Kafka does not answer\n")
        }
    }
}

async fn metrics_text(app: Shared) -> Response {
    reply(StatusCode::OK, Metrics::CONTENT_TYPE, app.metrics.encode())
}

async fn no_route(request: Request, status: StatusCode) -> Response {
    let message = "nothing is served at this path by this method; /openapi.json lists what is";
    let refusal = Refusal::new(status, "no_route", message);
    refuse(&request.into_parts().0, refusal)
}

fn refuse(request: &Parts, refusal: Refusal) -> Response {
    let path = request.uri.path();
    let fault = Fault::from(refusal);
    if path == "/send" {
        request_message::fail(&fault)
    } else if path.starts_with("/v3/") {
        v3::fail(&fault)
    } else if path.starts_with("/topics") && !plain::is_at(path) {
        v2::fail(&fault)
    } else {
        plain::fail(&fault)
    }
}

/// A request whose caller may write the topic.
struct Call {
    head: Parts,
    body: Bytes,
}

impl Call {
    async fn to(topic: &str, request: Request) -> Result<Self, Fault> {
        let (head, body) = request.into_parts();
        permit(head.extensions.get(), topic)?;
        // The server has read the body already, within its limits.
        let body = axum::body::to_bytes(body, usize::MAX).await;
        let body = body.map_err(|error| Fault::invalid(error.to_string()))?;
        Ok(Self { head, body })
    }
}

fn permit(caller: Option<&Caller>, topic: &str) -> Result<(), Fault> {
    if caller.is_some_and(|caller| caller.may_write(topic)) {
        return Ok(());
    }
    let name = caller.and_then(Caller::name).unwrap_or_default();
    Err(Refusal::forbidden(format!("token {name} may not write topic {topic:.249}")).into())
}

fn too_many_records() -> Fault {
    let message = format!("one request may hold {MAX_BATCH} records");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message).into()
}

fn segments<T>(path: Segments<T>) -> Result<T, Fault> {
    let Path(segments) = path.map_err(|rejection| Fault::invalid(rejection.body_text()))?;
    Ok(segments)
}

/// The `Content-Type` without its parameters.
fn media_type(headers: &HeaderMap) -> &str {
    let text = headers.get(CONTENT_TYPE).and_then(|v| v.to_str().ok());
    let text = text.and_then(|text| text.split(';').next());
    text.unwrap_or_default().trim()
}

/// Editors on Windows start a file with one, and `curl -d @file` passes it on.
fn without_byte_order_mark(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

fn reply(
    status: StatusCode,
    media_type: &'static str,
    body: impl Into<axum::body::Body>,
) -> Response {
    let headers = [(CONTENT_TYPE, HeaderValue::from_static(media_type))];
    (status, headers, body.into()).into_response()
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    // Our replies are plain structs, which always serialize.
    serde_json::to_vec(value).unwrap_or_default()
}
