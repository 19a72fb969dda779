//! Character sets by their Java and XML names. Nothing is ever replaced by `?`.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Charset {
    /// ASCII or Latin-1: one byte for each character up to this one. `encoding_rs` takes both
    /// names for Windows-1252, as browsers do.
    UpTo(u8),
    /// Java's `UTF-16`: big-endian, after a byte order mark.
    MarkedUtf16,
    Other(&'static Encoding),
}

impl Charset {
    pub const UTF_8: Self = Self::Other(UTF_8);

    pub fn named(name: &str) -> Option<Self> {
        let plain = name.to_ascii_lowercase().replace(['-', '_'], "");
        match plain.as_str() {
            "usascii" | "ascii" => Some(Self::UpTo(0x7f)),
            "iso88591" | "latin1" => Some(Self::UpTo(0xff)),
            "utf16" => Some(Self::MarkedUtf16),
            _ => Encoding::for_label_no_replacement(name.replace("C_", "C-").as_bytes())
                .map(Self::Other),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::UpTo(0x7f) => "US-ASCII",
            Self::UpTo(_) => "ISO-8859-1",
            Self::MarkedUtf16 => "UTF-16",
            Self::Other(encoding) => encoding.name(),
        }
    }

    /// `None` if the bytes are not text in this set.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            Self::UpTo(last) => {
                let character = |&byte: &u8| (byte <= last).then_some(char::from(byte));
                bytes.iter().map(character).collect()
            }
            Self::MarkedUtf16 => Self::Other(UTF_16BE).decode(bytes),
            Self::Other(set) => set.decode_without_bom_handling_and_without_replacement(bytes),
        }
    }

    /// `None` if this set lacks one of the characters.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let wide = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order);
        match self {
            Self::UpTo(last) => {
                let byte = |character| u8::try_from(character).ok().filter(|byte| *byte <= last);
                text.chars().map(byte).collect()
            }
            Self::MarkedUtf16 if text.is_empty() => Some(Vec::new()),
            Self::MarkedUtf16 => Some(
                [0xfe, 0xff]
                    .into_iter()
                    .chain(wide(u16::to_be_bytes))
                    .collect(),
            ),
            Self::Other(set) if set == UTF_16BE => Some(wide(u16::to_be_bytes).collect()),
            Self::Other(set) if set == UTF_16LE => Some(wide(u16::to_le_bytes).collect()),
            Self::Other(set) => {
                let (bytes, _, lacking) = set.encode(text);
                (!lacking).then(|| bytes.into_owned())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_encoded_as_java_encodes_it() {
        for (name, text, bytes) in [
            ("UTF8", "あ", &b"\xe3\x81\x82"[..]),
            ("UTF-16", "あ", b"\xfe\xff\x30\x42"),
            ("UTF-16LE", "あ", b"\x42\x30"),
            ("MS932", "あ①", b"\x82\xa0\x87\x40"),
            ("EUC_JP", "あ", b"\xa4\xa2"),
            ("ISO8859_1", "é\u{80}", b"\xe9\x80"),
        ] {
            assert_eq!(Charset::named(name).unwrap().encode(text).unwrap(), bytes);
        }
    }

    #[test]
    fn a_character_that_the_set_lacks_is_refused() {
        for (name, text) in [("US-ASCII", "é"), ("latin1", "€"), ("Shift_JIS", "😀")] {
            assert_eq!(Charset::named(name).unwrap().encode(text), None);
        }
    }
}
