//! `key.serializer`, `value.serializer` and the `adpkafka.*` keys: how text becomes bytes.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use kakehi_kafka::Settings;

use crate::charset::Charset;
use crate::{ConfigError, SendError, invalid};

const DECODING: &str = "adpkafka.request.record.binary.decoding";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Serializer {
    String(Charset),
    ByteArray,
}

/// How the text of a key stands for bytes, under `ByteArraySerializer`.
#[derive(Clone, Copy)]
enum Decoding {
    Hex,
    Base64,
}

pub(crate) struct Serializers {
    pub key: Serializer,
    pub value: Serializer,
    decoding: Decoding,
    pub xml_to_json: bool,
}

impl Serializers {
    pub fn new(settings: &Settings) -> Result<Self, ConfigError> {
        let decodings = [
            ("hexBinary", Decoding::Hex),
            ("base64Binary", Decoding::Base64),
        ];
        let decoding = settings.choice(DECODING, &decodings)?;
        Ok(Self {
            key: Serializer::new(settings, "key")?,
            value: Serializer::new(settings, "value")?,
            decoding: decoding.unwrap_or(Decoding::Hex),
            xml_to_json: settings.flag("adpkafka.xml2json")? == Some(true),
        })
    }

    pub fn key(&self, text: &str) -> Result<Bytes, SendError> {
        let (bytes, name) = match (self.key, self.decoding) {
            (Serializer::String(charset), _) => return encode(text, charset, "key"),
            (_, Decoding::Hex) => (hex::decode(text).ok(), "hexBinary"),
            (_, Decoding::Base64) => (BASE64_STANDARD.decode(text).ok(), "base64Binary"),
        };
        bytes.map(Bytes::from).ok_or_else(|| {
            invalid(format!(
                "the key is not {name}, which ByteArraySerializer and {DECODING} ask for"
            ))
        })
    }

    pub fn value(&self, given: Bytes) -> Result<Bytes, SendError> {
        match self.value {
            Serializer::String(charset) if charset != Charset::UTF_8 => {
                let text = str::from_utf8(&given).map_err(|_| {
                    let name = charset.name();
                    invalid(format!("the value must be UTF-8, to be sent as {name}"))
                })?;
                encode(text, charset, "value")
            }
            _ => Ok(given),
        }
    }
}

impl Serializer {
    fn new(settings: &Settings, side: &str) -> Result<Self, ConfigError> {
        if let Some(class) = settings.get(&format!("{side}.serializer")) {
            let short = class.text();
            let short = short.trim_start_matches("org.apache.kafka.common.serialization.");
            match short {
                "ByteArraySerializer" => return Ok(Self::ByteArray),
                "StringSerializer" => {}
                _ => return Err(class.refuse("StringSerializer or ByteArraySerializer")),
            }
        }
        let own = settings.get(&format!("{side}.serializer.encoding"));
        let Some(encoding) = own.or(settings.get("serializer.encoding")) else {
            return Ok(Self::String(Charset::UTF_8));
        };
        let charset = Charset::named(encoding.text()).map(Self::String);
        charset.ok_or_else(|| encoding.refuse("a character set, such as UTF-8 or Shift_JIS"))
    }
}

pub(crate) fn encode(text: &str, charset: Charset, what: &str) -> Result<Bytes, SendError> {
    charset.encode(text).map(Bytes::from).ok_or_else(|| {
        let name = charset.name();
        invalid(format!(
            "the {what} has a character that {name} (serializer.encoding) lacks"
        ))
    })
}
