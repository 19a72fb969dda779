//! An adapter that blocks, and one that listens.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;

use kakehi_adapter::{Ack, Adapter, ConfigError, Properties, Record, SendError};
use kakehi_server::{Options, Purpose, Server};
use kakehi_testkit::{PATIENCE, Topic, brokers, certificate, unique};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[track_caller]
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    let timed = RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await });
    timed.expect("it did not end in time")
}

/// From properties, in which `@name` is the path of that test certificate or store.
pub fn try_adapter(text: &str) -> Result<Adapter, ConfigError> {
    let text = match text.contains("=@") {
        true => text.replace("=@", &format!("={}", certificate(""))),
        false => text.to_owned(),
    };
    let mut properties = Properties::default();
    properties.read_bytes("test.properties", text.as_bytes())?;
    Adapter::new(&properties)
}

#[track_caller]
pub fn adapter_at(brokers: &str, more: &str) -> Adapter {
    try_adapter(&format!("bootstrap.servers={brokers}\n{more}")).unwrap()
}

/// For the shared broker.
#[track_caller]
pub fn adapter(more: &str) -> Adapter {
    adapter_at(&brokers(), more)
}

#[track_caller]
pub fn send(adapter: &Adapter, record: Record) -> Result<Ack, SendError> {
    wait(adapter.send(record))
}

pub fn record(topic: &Topic, value: &str) -> Record {
    Record::new(topic.name(), value.to_owned())
}

pub fn keyed(topic: &Topic, key: &str) -> Record {
    Record {
        key: Some(key.to_owned().into()),
        ..record(topic, "value")
    }
}

/// A topic that every user of a secure cluster may write.
pub fn open_topic(brokers: &str) -> Topic {
    Topic::builder().on(brokers).name(&unique("open")).create()
}

pub fn values(topic: &Topic) -> Vec<String> {
    let text = |record: kakehi_testkit::Record| String::from_utf8(record.value.unwrap()).unwrap();
    topic.read().into_iter().map(text).collect()
}

#[track_caller]
pub fn assert_says(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in: {text}");
}

pub struct Served {
    pub url: String,
    pub address: String,
    pub stop: CancellationToken,
    client: Client,
}

pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Served {
    pub fn new(adapter: Adapter) -> Self {
        Self::with(adapter, |_| {})
    }

    pub fn with(adapter: Adapter, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::new("127.0.0.1:0".parse().unwrap(), Purpose::Sending);
        change(&mut options);
        let server = wait(Server::bind(options)).unwrap();
        let (url, address) = (server.url(), server.address().to_string());
        let stop = CancellationToken::new();
        let site = kakehi_adapter::http::site(adapter, &server, stop.clone());
        RUNTIME.spawn(server.serve(site, stop.clone()));
        let client = Client::builder().no_proxy().timeout(PATIENCE).build();
        Self {
            url,
            address,
            stop,
            client: client.unwrap(),
        }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url))
    }

    pub fn plain(&self, topic: &str, query: &str) -> RequestBuilder {
        self.post(&format!("/topics/{topic}/records?{query}"))
    }

    pub fn v2(&self, place: &str, format: &str, body: impl ToString) -> RequestBuilder {
        let media_type = format!("application/vnd.kafka.{format}.v2+json");
        let request = self.post(&format!("/topics/{place}"));
        request
            .header("content-type", media_type)
            .body(body.to_string())
    }

    pub fn v3(&self, topic: &str, body: impl ToString) -> RequestBuilder {
        let request = self.post(&format!("/v3/clusters/c1/topics/{topic}/records"));
        request
            .header("content-type", "application/json")
            .body(body.to_string())
    }

    pub fn message(&self, header: impl Into<Vec<u8>>, body: Option<&[u8]>) -> RequestBuilder {
        use reqwest::blocking::multipart::{Form, Part};
        let mut form = Form::new().part("header", Part::bytes(header.into()));
        if let Some(body) = body {
            form = form.part("body", Part::bytes(body.to_vec()));
        }
        self.post("/send").multipart(form)
    }

    /// One small record for the topic through each face.
    pub fn each_face(&self, topic: &str) -> [RequestBuilder; 4] {
        [
            self.message(header(topic, ""), Some(b"1")),
            self.plain(topic, "").body("1"),
            self.v2(topic, "json", r#"{"records":[{"value":1}]}"#),
            self.v3(topic, r#"{"value":{"type":"JSON","data":1}}"#),
        ]
    }

    /// A connection on which these bytes have been written.
    pub fn raw(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

pub fn header(topic: &str, more: &str) -> String {
    format!(
        "<kafka-header-send-request><record><topic>{topic}</topic>{more}</record>\
         </kafka-header-send-request>"
    )
}

/// Makes the call, and checks its status.
#[track_caller]
pub fn call(request: RequestBuilder, status: u16) -> Reply {
    let response = request.send().unwrap();
    let reply = Reply {
        status: response.status().as_u16(),
        text: response.text().unwrap(),
    };
    assert_eq!(reply.status, status, "{}", reply.text);
    reply
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn says(self, wanted: &str) -> Self {
        assert_says(&self.text, wanted);
        self
    }
}

/// Reads up to and including `end`.
#[track_caller]
pub fn read_until(stream: &mut TcpStream, end: &str) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(end.as_bytes()) {
        let mut byte = [0];
        if let Err(error) = stream.read_exact(&mut byte) {
            panic!("no {end:?} in {}: {error}", String::from_utf8_lossy(&bytes));
        }
        bytes.extend(byte);
    }
    String::from_utf8(bytes).unwrap()
}
