//! Strings, binary and JSON columns, and their limits of length.

use kakehi_job::{ColumnType, OverLength, TimeFormat};

use super::time::TimeWriter;
use super::{Fit, Rules, misfit};
use crate::buffers::Buffers;
use crate::cell::{Cell, Span, Value};
use crate::json;

/// Text up to this many bytes is copied as one block.
const SHORT: usize = 48;

#[derive(PartialEq)]
enum Form {
    String,
    Binary,
    Json,
}

pub(super) struct TextRules {
    form: Form,
    /// Text up to this many bytes is copied with no more thought. Negative when none is.
    plain_bytes: isize,
    most_bytes: usize,
    most_characters: usize,
    too_long: OverLength,
    time: Option<Box<TimeWriter>>,
}

impl TextRules {
    pub(super) fn new(column_type: &ColumnType, rules: &Rules) -> Self {
        let (form, most_characters) = match *column_type {
            ColumnType::Binary => (Form::Binary, usize::MAX),
            ColumnType::Json => (Form::Json, usize::MAX),
            ColumnType::Varchar(most) | ColumnType::Char(most) => (Form::String, most as usize),
            _ => (Form::String, usize::MAX),
        };
        let limits = [rules.cells.max_bytes, rules.options.max_bytes];
        let most_bytes = limits.into_iter().flatten().min().unwrap_or(usize::MAX);
        let time = match &rules.options.format {
            Some(TimeFormat::Pattern(pattern)) if form == Form::String => {
                Some(Box::new(TimeWriter::new(pattern, rules.zone)))
            }
            _ => None,
        };
        let plain_bytes = match form == Form::Json || time.is_some() {
            true => -1,
            false => most_bytes.min(most_characters).min(isize::MAX as usize) as isize,
        };
        Self {
            form,
            plain_bytes,
            most_bytes,
            most_characters,
            too_long: rules.options.too_long,
            time,
        }
    }

    /// False when nothing was appended, because the text needs more thought.
    #[inline(always)]
    pub(super) fn append_plain(&self, bytes: &[u8], span: Span, buffers: &mut Buffers) -> bool {
        let (start, length) = (span.range().start, span.range().len());
        if length as isize > self.plain_bytes {
            return false;
        }
        match bytes[start..].first_chunk::<SHORT>() {
            Some(block) if length <= SHORT => json::append_first(&mut buffers.bytes, block, length),
            _ => buffers.bytes.extend_from_slice(&bytes[span.range()]),
        }
        buffers.end_row_at(buffers.bytes.len());
        true
    }

    /// False when nothing was appended, because the job wants NULL for text that is too long.
    #[inline(always)]
    pub(super) fn append(
        &self,
        value: Value,
        buffers: &mut Buffers,
        scratch: &mut Vec<u8>,
    ) -> Fit<bool> {
        if let Cell::Text(span) = value.cell
            && self.append_plain(value.bytes, span, buffers)
        {
            return Ok(true);
        }
        let is_written = self.write(value, &mut buffers.bytes, scratch)?;
        if is_written {
            buffers.end_row_at(buffers.bytes.len());
        }
        Ok(is_written)
    }

    fn write(&self, value: Value, out: &mut Vec<u8>, scratch: &mut Vec<u8>) -> Fit<bool> {
        let start = out.len();
        match (&self.form, value.cell, &self.time) {
            (_, _, Some(time)) => time.write(value, out, scratch)?,
            (Form::Json, ..) => json::write_value(value, out),
            (Form::Binary, Cell::Bytes(span), _) => out.extend_from_slice(value.slice(span)),
            (_, Cell::Escaped(_), _) => value
                .write_text(out)
                .ok_or_else(|| misfit(value, "holds half of a UTF-16 surrogate pair"))?,
            _ => value.write_text(out).ok_or_else(|| {
                misfit(value, "is not valid UTF-8; a binary column keeps any bytes")
            })?,
        }
        let written = &out[start..];
        let fitting = self.fitting(written);
        if fitting == written.len() {
            return Ok(true);
        }
        match self.too_long {
            OverLength::Null => {
                out.truncate(start);
                Ok(false)
            }
            // Part of a JSON text is not JSON.
            OverLength::Truncate if self.form != Form::Json => {
                out.truncate(start + fitting);
                Ok(true)
            }
            _ => {
                let (most, unit) = match written.len() > self.most_bytes {
                    true => (self.most_bytes, "bytes"),
                    false => (self.most_characters, "characters"),
                };
                let remedy = match self.form {
                    Form::Json => "too_long = \"null\"",
                    _ => "too_long = \"truncate\" or \"null\"",
                };
                let problem = format!("is longer than {most} {unit}; {remedy} loads the record");
                Err(misfit(value, problem))
            }
        }
    }

    /// How many of the bytes fit, without splitting a character.
    fn fitting(&self, text: &[u8]) -> usize {
        if text.len() <= self.most_bytes.min(self.most_characters) {
            return text.len();
        }
        if self.form == Form::Binary {
            return self.most_bytes;
        }
        let starts_character = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
        let boundaries = (0..=text.len().min(self.most_bytes)).filter(starts_character);
        let allowed = boundaries.take(self.most_characters.saturating_add(1));
        allowed.last().unwrap_or(0)
    }
}
