//! The callers of `cargo xtask bench adapter`. Each waits for its answer before it calls again.
//!
//!     load CALLERS SECONDS http ADDRESS REQUEST_FILE
//!     load CALLERS SECONDS library BROKERS TOPIC VALUE [keyed]
//!
//! `{key}` in a request becomes five digits that change with each call. Any failure ends the run.

use std::error::Error;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kakehi_adapter::{Adapter, Properties, Record};
use memchr::memmem::find;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "see the top of examples/load.rs for the arguments";
const WARM_UP: Duration = Duration::from_millis(300);

// The allocator of the `kakehi` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

enum Caller {
    Http {
        stream: TcpStream,
        request: Vec<u8>,
        key_at: Option<usize>,
        reply: Vec<u8>,
    },
    Library {
        adapter: Adapter,
        record: Record,
        keyed: bool,
    },
}

impl Caller {
    async fn call(&mut self, number: usize) -> Result<()> {
        let key = || format!("{:05}", number % 100_000);
        match self {
            Self::Library {
                adapter,
                record,
                keyed,
            } => {
                let key = keyed.then(|| Bytes::from(key()));
                let record = record.clone();
                adapter.send(Record { key, ..record }).await?;
            }
            Self::Http {
                stream,
                request,
                key_at,
                reply,
            } => {
                if let Some(at) = *key_at {
                    request[at..at + 5].copy_from_slice(key().as_bytes());
                }
                stream.write_all(request).await?;
                reply.clear();
                while length(reply).is_none_or(|length| reply.len() < length) {
                    if stream.read_buf(reply).await? == 0 {
                        return Err("the server hung up".into());
                    }
                }
                if !reply.starts_with(b"HTTP/1.1 200") {
                    return Err(String::from_utf8_lossy(reply).into());
                }
            }
        }
        Ok(())
    }

    /// Returns the number of calls, and the time of each that ended after `start`.
    async fn run(
        mut self,
        first: usize,
        start: Instant,
        end: Instant,
    ) -> Result<(usize, Vec<u32>)> {
        let (mut calls, mut micros) = (0, Vec::new());
        let mut now = Instant::now();
        while now < end {
            self.call(first + calls).await?;
            calls += 1;
            let began = std::mem::replace(&mut now, Instant::now());
            if (start..end).contains(&now) {
                micros.push((now - began).as_micros() as u32);
            }
        }
        Ok((calls, micros))
    }
}

/// The length of the whole reply, once its head has arrived.
fn length(reply: &[u8]) -> Option<usize> {
    let head = str::from_utf8(&reply[..find(reply, b"\r\n\r\n")?]).ok()?;
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    let (_, body) = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"))?;
    Some(head.len() + 4 + body.parse::<usize>().ok()?)
}

async fn callers(count: usize, target: &[&str]) -> Result<Vec<Caller>> {
    let mut callers = Vec::new();
    match *target {
        ["http", address, file] => {
            let request = std::fs::read(file)?;
            for _ in 0..count {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                callers.push(Caller::Http {
                    stream,
                    key_at: find(&request, b"{key}"),
                    request: request.clone(),
                    reply: Vec::with_capacity(1024),
                });
            }
        }
        ["library", brokers, topic, value, ..] => {
            let mut properties = Properties::default();
            properties.set("bootstrap.servers", brokers, "BROKERS");
            let adapter = Adapter::new(&properties)?;
            callers.extend((0..count).map(|_| Caller::Library {
                adapter: adapter.clone(),
                record: Record::new(topic, value.to_owned()),
                keyed: target.ends_with(&["keyed"]),
            }));
        }
        _ => return Err(USAGE.into()),
    }
    Ok(callers)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let [count, seconds, target @ ..] = arguments.as_slice() else {
        return Err(USAGE.into());
    };
    let callers = callers(count.parse()?, target).await?;
    let seconds: f64 = seconds.parse()?;
    let start = Instant::now() + WARM_UP;
    let end = start + Duration::from_secs_f64(seconds);
    let run = |(index, caller): (usize, Caller)| tokio::spawn(caller.run(index * 389, start, end));
    let tasks: Vec<_> = callers.into_iter().enumerate().map(run).collect();
    let (mut calls, mut micros) = (0, Vec::new());
    for task in tasks {
        let (more_calls, more_micros) = task.await??;
        calls += more_calls;
        micros.extend(more_micros);
    }
    micros.sort_unstable();
    let p99 = *micros.get(micros.len() * 99 / 100).ok_or("no call ended")?;
    let (rate, p99_ms) = (micros.len() as f64 / seconds, f64::from(p99) / 1000.0);
    println!(r#"{{"calls": {calls}, "rate": {rate}, "p99_ms": {p99_ms}}}"#);
    Ok(())
}
