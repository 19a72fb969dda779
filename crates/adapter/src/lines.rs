//! Many records from a stream of lines, sent without waiting for one another.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::json::Embedding;
use crate::serializers::Serializer;
use crate::{Ack, Adapter, Record, SendError, SendErrorKind, Sending, invalid};

/// How many records may be on their way at once, memory permitting.
const IN_FLIGHT: usize = 8192;

#[derive(Clone, Debug)]
pub enum LineFormat {
    /// The line is the value.
    Value,
    /// The key, this separator, and the value.
    KeyAndValue(String),
    /// A JSON object with `value`, and any of `topic`, `key`, `partition`, `timestamp`, `headers`.
    Record,
}

/// The answer for each line, in the order of the lines. Blank lines have none.
///
/// After a failure no further line is sent, and those already on their way are still answered.
pub struct Lines(mpsc::Receiver<(u64, Sending)>);

impl Lines {
    /// Starts to send. Whatever a line does not say is taken from `template`.
    pub fn send(
        adapter: &Adapter,
        input: impl Read + Send + 'static,
        format: LineFormat,
        template: Record,
    ) -> Self {
        let (sender, receiver) = mpsc::channel(IN_FLIGHT);
        let parser = Parser {
            adapter: adapter.clone(),
            format,
            template,
        };
        let runtime = Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on(parser.run(input, sender)));
        Self(receiver)
    }

    /// The line's number, from 1, and what became of its record. Once `stop` is cancelled, no
    /// further line is sent.
    pub async fn next(
        &mut self,
        stop: &CancellationToken,
    ) -> Option<(u64, Result<Ack, SendError>)> {
        let (number, sending) = match stop.run_until_cancelled(self.0.recv()).await {
            Some(next) => next?,
            None => {
                self.0.close();
                self.0.recv().await?
            }
        };
        let result = sending.finish().await;
        if result.is_err() {
            self.0.close();
        }
        Some((number, result))
    }
}

struct Parser {
    adapter: Adapter,
    format: LineFormat,
    template: Record,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `value`")]
struct JsonRecord<'a> {
    topic: Option<String>,
    partition: Option<i32>,
    key: Option<String>,
    /// Required, so that a tombstone is always asked for.
    #[serde(borrow)]
    value: &'a RawValue,
    #[serde(default)]
    headers: BTreeMap<String, Option<String>>,
    timestamp: Option<i64>,
}

impl Parser {
    /// Blocks on `input`, so it needs a thread of its own.
    async fn run(self, input: impl Read, sender: mpsc::Sender<(u64, Sending)>) {
        let mut input = BufReader::with_capacity(256 << 10, input);
        let mut line = Vec::new();
        for number in 1.. {
            let record = match self.read(&mut input, &mut line) {
                Ok(false) => return,
                Ok(true) => match self.content(&line, number) {
                    Ok([]) => continue,
                    content => content.and_then(|content| self.record(content)),
                },
                Err(error) => Err(error),
            };
            // The place comes first: a record that is sent must also be answered for.
            let Ok(place) = sender.reserve().await else {
                return;
            };
            let sending = match record {
                Ok(record) => self.adapter.start(record).await,
                Err(error) => self.adapter.refuse(error),
            };
            let refused = sending.was_refused();
            place.send((number, sending));
            if refused {
                return;
            }
        }
    }

    /// Returns whether there was another line.
    fn read(&self, input: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool, SendError> {
        let limit = self.adapter.producer().max_request_size();
        // JSON may spell one byte in six.
        let longest = limit as u64 * 6 + 1024;
        line.clear();
        let length = input.take(longest).read_until(b'\n', line);
        let length = length.map_err(|error| invalid(format!("it cannot be read: {error}")))?;
        if length as u64 == longest {
            let message = format!("it has over {longest} bytes, and max.request.size is {limit}");
            return Err(SendError::not_written(SendErrorKind::TooLarge, message));
        }
        Ok(length > 0)
    }

    /// The line without its end, and for text without a byte order mark; nothing if it is blank.
    fn content<'a>(&self, line: &'a [u8], number: u64) -> Result<&'a [u8], SendError> {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let is_binary = self.adapter.serializers().value == Serializer::ByteArray;
        if is_binary && !matches!(self.format, LineFormat::Record) {
            return Ok(line);
        }
        let text = str::from_utf8(line)
            .ok()
            .filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| match line {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] if number == 1 => {
                invalid("the input is UTF-16; save it as UTF-8")
            }
            _ => invalid(
                "it is not UTF-8 text; save it as UTF-8, \
                 or set value.serializer to ByteArraySerializer to send its bytes",
            ),
        })?;
        if text.contains('\r') {
            return Err(invalid(
                "it holds a carriage return; end lines in LF or CRLF",
            ));
        }
        // Files that were joined have a mark at the start of each.
        let text = text.trim_start_matches('\u{feff}');
        Ok(if text.trim_ascii().is_empty() {
            b""
        } else {
            text.as_bytes()
        })
    }

    fn record(&self, line: &[u8]) -> Result<Record, SendError> {
        let mut record = self.template.clone();
        let value = match &self.format {
            LineFormat::Value => Some(Bytes::copy_from_slice(line)),
            LineFormat::KeyAndValue(separator) => {
                let at = memchr::memmem::find(line, separator.as_bytes());
                let at = at.ok_or_else(|| invalid(format!("it has no {separator:?}")))?;
                let key =
                    str::from_utf8(&line[..at]).map_err(|_| invalid("its key is not UTF-8"))?;
                record.key = Some(self.adapter.key(key)?);
                Some(Bytes::copy_from_slice(&line[at + separator.len()..]))
            }
            LineFormat::Record => self.read_json(line, &mut record)?,
        };
        record.value = value.map(|value| self.adapter.value(value)).transpose()?;
        Ok(record)
    }

    /// Fills in all but the value, which it returns.
    fn read_json(&self, line: &[u8], record: &mut Record) -> Result<Option<Bytes>, SendError> {
        let json: JsonRecord<'_> = crate::json::object(line).map_err(invalid)?;
        if let Some(topic) = json.topic {
            record.topic = topic;
        }
        if let Some(key) = json.key {
            record.key = Some(self.adapter.key(&key)?);
        }
        record.partition = json.partition.or(record.partition);
        record.timestamp = json.timestamp.or(record.timestamp);
        let header = |(name, value): (String, Option<String>)| (name, value.map(Bytes::from));
        record.headers.extend(json.headers.into_iter().map(header));
        let embedding = match json.value.get() {
            "null" => return Ok(None),
            text if text.starts_with('"') => Embedding::Text,
            _ => Embedding::Json,
        };
        embedding.bytes(Some(json.value), "value").map_err(invalid)
    }
}
