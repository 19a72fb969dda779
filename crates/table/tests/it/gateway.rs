//! Stands before the tests' S3 server on loopback, and makes it behave like another store.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{ETAG, IF_NONE_MATCH, TRANSFER_ENCODING};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tokio::task::AbortHandle;

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Faithful,
    /// Has `x-oss-forbid-overwrite` in place of If-None-Match, as OSS's PutObject is documented.
    Oss,
    /// Reports success for a conditional put of a file that exists.
    Careless,
    /// Applies the next commit, and answers 504.
    LosesOneReply,
    /// Applies commits, and answers 504 to every one.
    LosesEveryReply,
    /// Answers 504 to commits, and holds the first back for [`Gateway::release`].
    HoldsCommits,
}

pub struct Gateway {
    pub endpoint: String,
    shared: Arc<Shared>,
    server: AbortHandle,
}

struct Shared {
    upstream: String,
    client: reqwest::Client,
    manner: Mutex<Manner>,
    held: Mutex<Option<reqwest::RequestBuilder>>,
    faults: AtomicUsize,
}

impl Gateway {
    pub fn start(upstream: &str, manner: Manner) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared {
            upstream: upstream.to_owned(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            manner: Mutex::new(manner),
            held: Mutex::default(),
            faults: AtomicUsize::default(),
        });
        let router = axum::Router::new()
            .fallback(relay)
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let server = tokio::spawn(axum::serve(listener, router).into_future()).abort_handle();
        Self {
            endpoint,
            shared,
            server,
        }
    }

    pub fn behave(&self, manner: Manner) {
        *self.shared.manner.lock().unwrap() = manner;
    }

    /// How often it has answered 504.
    pub fn faults(&self) -> usize {
        self.shared.faults.load(SeqCst)
    }

    /// Lets the held commit reach the store at last, and returns the store's answer.
    pub async fn release(&self) -> StatusCode {
        let held = self.shared.held.lock().unwrap().take().unwrap();
        held.send().await.unwrap().status()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn relay(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let manner = *shared.manner.lock().unwrap();
    let is_put = method == Method::PUT;
    let is_commit = is_put && uri.path().contains("/_delta_log/") && uri.path().ends_with(".json");
    let time_out = || {
        shared.faults.fetch_add(1, SeqCst);
        StatusCode::GATEWAY_TIMEOUT.into_response()
    };
    if manner == Manner::Oss && is_put {
        if headers.contains_key(IF_NONE_MATCH) {
            return (StatusCode::BAD_REQUEST, "NotImplemented").into_response();
        }
        if headers.contains_key("x-oss-forbid-overwrite") {
            headers.insert(IF_NONE_MATCH, "*".parse().unwrap());
        }
    }
    // The Host header goes on unchanged, since it is signed.
    let url = format!("{}{uri}", shared.upstream);
    let request = shared
        .client
        .request(method, url)
        .headers(headers)
        .body(body);
    if manner == Manner::HoldsCommits && is_commit {
        shared.held.lock().unwrap().get_or_insert(request);
        return time_out();
    }

    let reply = request.send().await.unwrap();
    let (status, mut headers) = (reply.status(), reply.headers().clone());
    headers.remove(TRANSFER_ENCODING);
    let exists = status == StatusCode::PRECONDITION_FAILED;
    match manner {
        Manner::Oss if exists => (StatusCode::CONFLICT, "FileAlreadyExists").into_response(),
        Manner::Careless if exists => [(ETAG, "\"0\"")].into_response(),
        Manner::LosesEveryReply if is_commit => time_out(),
        Manner::LosesOneReply if is_commit => {
            *shared.manner.lock().unwrap() = Manner::Faithful;
            time_out()
        }
        _ => (status, headers, reply.bytes().await.unwrap()).into_response(),
    }
}
