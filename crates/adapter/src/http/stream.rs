//! A chunked v3 request: records go out as they arrive, and are answered in order.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use futures::{StreamExt, stream};
use kakehi_server::{Admission, Refusal};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::v3::{self, Echo};
use super::{App, Fault, JSON, reply};
use crate::{Ack, Sending};

/// How many records of one stream may be unanswered.
const IN_FLIGHT: usize = 1024;
/// How long a stream may rest between records.
const IDLE: Duration = Duration::from_secs(600);

type Started = Result<(Sending, Echo), Fault>;

/// Finds where a JSON object ends, over any number of pieces, without parsing it.
#[derive(Default)]
pub(super) struct Splitter {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    /// The length of the object's last piece, if `piece` begins with that.
    pub fn end_in(&mut self, piece: &[u8]) -> Result<Option<usize>, Fault> {
        for (index, &byte) in piece.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' if self.depth > 0 => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' => self.depth += 1,
                b'}' if self.depth == 1 => {
                    self.depth = 0;
                    return Ok(Some(index + 1));
                }
                b'}' if self.depth > 1 => self.depth -= 1,
                _ if self.depth > 0 || byte.is_ascii_whitespace() => {}
                _ => return Err(Fault::invalid("each record must be a JSON object")),
            }
        }
        Ok(None)
    }
}

pub(super) async fn serve(
    app: Arc<App>,
    cluster: String,
    topic: String,
    mut head: Parts,
    body: Body,
) -> Result<Response, Fault> {
    let admission = head.extensions.remove::<Admission>();
    let (sender, mut started) = mpsc::channel(IN_FLIGHT);
    let objects = Objects {
        body: body.into_data_stream(),
        unread: bytes::Bytes::new(),
        rest: app.limits.read_time,
        app,
    };
    tokio::spawn(async move { (objects.send_each(&topic, &sender).await, admission) });

    // Many clients chunk even a single record, and look only at the status. So the status waits
    // for the first record, and is that record's own if no other follows it.
    let first = started.recv().await;
    let first = finish(first.ok_or_else(|| Fault::invalid("the body holds no record"))?).await;
    let mut second = None;
    if let Err(fault) = &first {
        match timeout(Duration::from_millis(250), started.recv()).await {
            Ok(None) => return Err(fault.clone()),
            Ok(next) => second = next,
            Err(_) => {}
        }
    }
    let rest = stream::poll_fn(move |context| started.poll_recv(context));
    let results = stream::iter([first]).chain(stream::iter(second).chain(rest).then(finish));
    let lines = results.map(move |result| {
        let result = result.inspect_err(|fault| _ = fault.logged());
        Ok::<_, Infallible>(v3::line(&cluster, &result))
    });
    Ok(reply(StatusCode::OK, JSON, Body::from_stream(lines)))
}

async fn finish(started: Started) -> Result<(Ack, Echo), Fault> {
    let (sending, echo) = started?;
    Ok((sending.finish().await?, echo))
}

/// The JSON objects of a body that is still arriving.
struct Objects {
    app: Arc<App>,
    body: BodyDataStream,
    unread: bytes::Bytes,
    /// How long the next object may take to begin.
    rest: Duration,
}

impl Objects {
    /// A bad record fails alone. A stream that cannot be split ends, with one last failure.
    async fn send_each(mut self, topic: &str, sender: &mpsc::Sender<Started>) {
        let patience = self.app.adapter.producer().longest_send() + self.app.limits.read_time;
        while let Some(object) = self.next().await.transpose() {
            // A caller that reads no replies is not served for ever.
            let Ok(Ok(place)) = timeout(patience, sender.reserve()).await else {
                return;
            };
            let broken = object.is_err();
            place.send(match object.and_then(|json| v3::read(&json, topic)) {
                Ok((record, echo)) => Ok((self.app.adapter.start(record).await, echo)),
                Err(fault) => Err(fault),
            });
            if broken {
                return;
            }
        }
    }

    async fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let limits = self.app.limits;
        let (mut object, mut splitter) = (Vec::new(), Splitter::default());
        let mut deadline = Instant::now() + std::mem::replace(&mut self.rest, IDLE);
        loop {
            if object.is_empty() {
                let blanks = self.unread.len() - self.unread.trim_ascii_start().len();
                self.unread = self.unread.slice(blanks..);
                if !self.unread.is_empty() {
                    deadline = Instant::now() + limits.read_time;
                }
            }
            let end = splitter.end_in(&self.unread)?;
            object.extend_from_slice(&self.unread.split_to(end.unwrap_or(self.unread.len())));
            if object.len() > limits.body_bytes {
                return Err(Refusal::too_large(object.len() as u64, limits.body_bytes).into());
            }
            if end.is_some() {
                return Ok(Some(object));
            }
            let piece = timeout_at(deadline, self.body.next());
            self.unread = match self.app.stop.run_until_cancelled(piece).await {
                Some(Ok(Some(Ok(piece)))) => piece,
                Some(Ok(None)) if object.is_empty() => return Ok(None),
                Some(Ok(_)) => return Err(Fault::invalid("the stream ended inside a record")),
                Some(Err(_)) => return Err(Refusal::too_slow(limits.read_time).into()),
                None => {
                    let message = "the adapter is stopping, and reads no further record";
                    return Err(Refusal::busy(message).into());
                }
            };
        }
    }
}
