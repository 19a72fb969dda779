//! The checks between a connection and a site's router.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::header::{EXPECT, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tower::ServiceExt;

use crate::metrics::Counted;
use crate::tokens::Tokens;
use crate::{Caller, Metrics, Options, Refusal, browser};

/// The bodies of all calls in flight may take this much memory, or twice the largest body.
const BODY_MEMORY: usize = 64 << 20;

/// What a server serves.
pub struct Site {
    router: Router,
    /// Puts a refusal into the form that callers of this path expect.
    pub refuse: fn(&Parts, Refusal) -> Response,
    /// Whether a request's body is a stream with no end. Its handler gets it unread, with an
    /// [`Admission`], and must apply the limits to each piece itself.
    pub is_stream: fn(&Parts) -> bool,
    /// How long calls in flight may take to finish once the server is told to stop.
    pub drain_time: Duration,
}

impl Site {
    pub fn new(router: Router) -> Self {
        Self {
            router: router.layer(DefaultBodyLimit::disable()),
            refuse: |_, refusal| refusal.into_response(),
            is_stream: |_| false,
            drain_time: Duration::from_secs(30),
        }
    }
}

/// A stream's place among the calls in flight, which it holds until it drops this.
#[derive(Clone)]
pub struct Admission(#[expect(dead_code, reason = "it counts by living")] Arc<Counted>);

pub(crate) struct Gate {
    pub site: Site,
    pub options: Options,
    pub metrics: Metrics,
    pub tokens: RwLock<Option<Tokens>>,
    body_memory: Semaphore,
}

impl Gate {
    pub fn new(site: Site, options: Options, metrics: Metrics, tokens: Option<Tokens>) -> Self {
        let body_memory = BODY_MEMORY.max(options.limits.body_bytes.saturating_mul(2));
        Self {
            site,
            options,
            metrics,
            tokens: RwLock::new(tokens),
            body_memory: Semaphore::new(body_memory.min(Semaphore::MAX_PERMITS)),
        }
    }

    pub async fn answer(&self, request: Request) -> Response {
        let (mut parts, mut body) = request.into_parts();
        let response = match self.admit(&mut parts, &mut body).await {
            Ok(_held) => {
                let request = Request::from_parts(parts, body);
                let Ok(response) = self.site.router.clone().oneshot(request).await;
                response
            }
            Err(refusal) => self.refuse(&parts, body, refusal),
        };
        self.metrics.answered(response.status());
        response
    }

    /// Returns what the call holds while it runs.
    async fn admit(
        &self,
        parts: &mut Parts,
        body: &mut Body,
    ) -> Result<Option<(Counted, SemaphorePermit<'_>)>, Refusal> {
        let allowed = &self.options.allowed_hosts;
        if !self.options.checks_callers() {
            browser::check_host(&parts.headers, allowed)?;
        }
        browser::check_site(&parts.method, &parts.headers, allowed)?;
        // A probe has no token, and must be answered however busy the server is.
        if matches!(parts.method, Method::GET | Method::HEAD)
            && matches!(parts.uri.path(), "/healthz" | "/readyz")
        {
            *body = Body::empty();
            return Ok(None);
        }
        let caller = match &*self.tokens.read().unwrap_or_else(PoisonError::into_inner) {
            Some(tokens) => tokens.identify(&parts.headers)?,
            None => Caller::default(),
        };
        parts.extensions.insert(caller);

        let call = Counted::new(&self.metrics.calls);
        let limits = &self.options.limits;
        if call.total() > limits.calls {
            let message = format!("--max-calls ({}) are in flight already", limits.calls);
            return Err(Refusal::busy(message));
        }
        if (self.site.is_stream)(parts) {
            parts.extensions.insert(Admission(Arc::new(call)));
            return Ok(None);
        }
        let memory = tokio::time::timeout(limits.read_time, self.read(body)).await;
        let memory = memory.map_err(|_| Refusal::too_slow(limits.read_time))??;
        Ok(Some((call, memory)))
    }

    /// Replaces the body by one that is wholly in memory.
    async fn read(&self, body: &mut Body) -> Result<SemaphorePermit<'_>, Refusal> {
        let limit = self.options.limits.body_bytes;
        let within_limit = |size: u64| match size <= limit as u64 {
            true => Ok(()),
            false => Err(Refusal::too_large(size, limit)),
        };
        let take = |bytes: usize| {
            let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
            let memory = self.body_memory.try_acquire_many(bytes);
            memory.map_err(|_| Refusal::busy("too many large bodies are in flight"))
        };
        within_limit(body.size_hint().lower())?;
        let mut memory = take(0)?;
        // Most bodies come in one piece, which is then not copied.
        let (mut first, mut joined) = (Bytes::new(), Vec::new());
        while let Some(piece) = next_piece(body).await {
            let piece = piece.map_err(|_| Refusal::invalid("the body was cut short"))?;
            within_limit((memory.num_permits() + piece.len()) as u64)?;
            memory.merge(take(piece.len())?);
            if first.is_empty() && joined.is_empty() {
                first = piece;
            } else {
                joined.extend_from_slice(&std::mem::take(&mut first));
                joined.extend_from_slice(&piece);
            }
        }
        *body = Body::from(if joined.is_empty() {
            first
        } else {
            joined.into()
        });
        Ok(memory)
    }

    fn refuse(&self, parts: &Parts, body: Body, refusal: Refusal) -> Response {
        let status = refusal.status;
        // The query is left out: it may hold a record's key.
        let path = parts.uri.path();
        tracing::info!(status = status.as_u16(), path, "{}", refusal.message);
        if status != StatusCode::REQUEST_TIMEOUT && !parts.headers.contains_key(EXPECT) {
            discard(body);
        }
        let mut response = (self.site.refuse)(parts, refusal);
        let header = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Basic realm=\"kakehi\"")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let header = header.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(header);
        response
    }
}

async fn next_piece(body: &mut Body) -> Option<Result<Bytes, axum::Error>> {
    let frame = std::future::poll_fn(|context| std::pin::Pin::new(&mut *body).poll_frame(context));
    Some(
        frame
            .await?
            .map(|frame| frame.into_data().unwrap_or_default()),
    )
}

/// Closing on unread bytes resets the connection, and a caller that writes its whole body before
/// it reads would never see the refusal.
fn discard(body: Body) {
    const LINGER: Duration = Duration::from_secs(5);
    if !body.is_end_stream() {
        let pieces = body.into_data_stream();
        let drained = pieces.take_while(|piece| std::future::ready(piece.is_ok()));
        tokio::spawn(tokio::time::timeout(LINGER, drained.count()));
    }
}
