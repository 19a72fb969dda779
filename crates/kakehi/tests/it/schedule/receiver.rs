//! Stands where Slack or DingTalk would.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use kakehi_testkit::wait_for;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Call {
    /// The request line and headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Receiver {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Receiver {
    /// Gives these statuses and bodies first, and then accepts everything.
    pub fn start(first_replies: &[(u16, &'static str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let (heard, mut replies) = (Arc::clone(&calls), VecDeque::from(first_replies.to_vec()));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(call) = read_call(&stream) else {
                    continue;
                };
                heard.lock().unwrap().push(call);
                let (status, body) = replies.pop_front().unwrap_or((200, "ok"));
                let head = format!("connection: close\r\ncontent-length: {}", body.len());
                let _ = write!(stream, "HTTP/1.1 {status} -\r\n{head}\r\n\r\n{body}");
            }
        });
        Self { url, calls }
    }

    #[track_caller]
    pub fn until_calls(&self, count: usize) -> Vec<Call> {
        let enough =
            || Some(self.calls.lock().unwrap().clone()).filter(|calls| calls.len() >= count);
        wait_for("calls of the webhook", enough)
    }

    /// The first body that announces `event`.
    #[track_caller]
    pub fn until_event(&self, event: &str) -> Value {
        wait_for(event, || {
            let calls = self.calls.lock().unwrap();
            calls
                .iter()
                .map(|call| &call.body)
                .find(|body| body["event"] == event)
                .cloned()
        })
    }
}

/// None when the caller went away.
fn read_call(stream: &TcpStream) -> Option<Call> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let head = head.join("\n").to_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))?;
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).ok()?;
    Some(Call {
        head,
        body: serde_json::from_slice(&body).unwrap(),
    })
}
