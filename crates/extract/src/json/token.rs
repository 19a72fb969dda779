//! JSON's scalars: where one ends, and what an escaped string says.
//!
//! Every function takes padded text.

use super::marks::Marked;
use super::vector::{self, load};
use crate::cell::{Cell, Span};

/// The position of the first byte that cannot be JSON.
pub(super) type Broken = usize;

#[inline(always)]
pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while is_space(text[at]) {
        at += 1;
    }
    at
}

/// The string whose opening quote is at `at`, and the position after it.
#[inline(always)]
pub(super) fn string(text: &[u8], marks: &Marked, at: usize) -> Result<(Cell, usize), Broken> {
    let stop = marks.next_stop(at + 1);
    if text[stop] == b'"' {
        return Ok((Cell::Text(Span::new(at + 1, stop)), stop + 1));
    }
    let end = closing_quote(text, marks, stop)?;
    Ok((Cell::Escaped(Span::new(at + 1, end)), end + 1))
}

fn closing_quote(text: &[u8], marks: &Marked, mut at: usize) -> Result<usize, Broken> {
    loop {
        let escape: &[u8; 6] = load(text, at);
        match escape[0] {
            b'\\' => {}
            b'"' => return Ok(at),
            _ => return Err(at),
        }
        // Without a branch on the kind of escape, which cannot be predicted.
        let is_unicode = (escape[1] == b'u') & (code_unit(escape) <= 0xffff);
        if u8::from(is_unicode) | ESCAPES[usize::from(escape[1])] == 0 {
            return Err(at + 1);
        }
        at = marks.next_stop(at + 2);
    }
}

/// The number that starts at `at`, and the position after it.
#[inline(always)]
pub(super) fn number(text: &[u8], marks: &Marked, at: usize) -> Result<(Cell, usize), Broken> {
    let first = at + usize::from(text[at] == b'-');
    // One window nearly always shows where the whole part and the fraction end.
    let ends = marks.non_digits(at) & !1;
    let later_ends = ends & ends.wrapping_sub(1);
    let (point, after_point) = if later_ends == 0 {
        std::hint::cold_path();
        let point = marks.next_non_digit(first);
        (
            point,
            marks.next_non_digit(point + usize::from(text[point] == b'.')),
        )
    } else {
        let position = |ends: u64| at + ends.trailing_zeros() as usize;
        (position(ends), position(later_ends))
    };
    if (point == first) | ((text[first] == b'0') & (point > first + 1)) {
        return Err(point.min(first + 1));
    }
    let mut end = point;
    if text[point] == b'.' {
        end = after_point;
        if end == point + 1 {
            return Err(end);
        }
    }
    if matches!(text[end], b'e' | b'E') {
        let digits = end + 1 + usize::from(matches!(text[end + 1], b'+' | b'-'));
        end = marks.next_non_digit(digits);
        if end == digits {
            return Err(end);
        }
    }
    Ok((Cell::Number(Span::new(at, end)), end))
}

/// `true`, `false` or `null`, and the position after it.
#[inline(always)]
pub(super) fn literal(text: &[u8], at: usize) -> Result<(Cell, usize), Broken> {
    let word: &[u8; 4] = load(text, at);
    if word == b"null" {
        return Ok((Cell::Null, at + 4));
    }
    // Without a branch between the two, since which one comes cannot be predicted.
    let is_false = word[0] == b'f';
    let ending: &[u8; 4] = load(text, at + usize::from(is_false));
    let expected = [b"true", b"alse"][usize::from(is_false)];
    if ending != expected {
        return Err(at);
    }
    Ok((Cell::Boolean(!is_false), at + 4 + usize::from(is_false)))
}

/// Appends the text of a checked string. None when it has half of a surrogate pair, which JSON's
/// grammar allows and UTF-8 cannot hold.
pub(crate) fn unescape(text: &[u8], span: Span, out: &mut Vec<u8>) -> Option<()> {
    let (mut at, end) = (span.range().start, span.range().end);
    while at < end {
        if text[at] != b'\\' {
            let block = load(text, at);
            let plain = vector::plain_text(block);
            append_first(out, block, plain);
            at += plain;
            continue;
        }
        let escape: &[u8; 6] = load(text, at);
        if escape[1] != b'u' {
            out.push(ESCAPES[usize::from(escape[1])]);
            at += 2;
            continue;
        }
        let mut code = code_unit(escape);
        at += 6;
        if (0xd800..0xdc00).contains(&code) {
            let next: &[u8; 6] = load(text, at);
            let low = code_unit(next);
            if !next.starts_with(b"\\u") || !(0xdc00..0xe000).contains(&low) {
                return None;
            }
            code = 0x1_0000 + ((code - 0xd800) << 10) + (low - 0xdc00);
            at += 6;
        }
        let mut encoded = [0; 4];
        let length = char::from_u32(code)?.encode_utf8(&mut encoded).len();
        append_first(out, &encoded, length);
    }
    Some(())
}

/// A copy of fixed size is a few instructions, where one of any size is a call.
#[inline(always)]
pub(crate) fn append_first<const N: usize>(out: &mut Vec<u8>, block: &[u8; N], count: usize) {
    let length = out.len();
    out.extend_from_slice(block);
    out.truncate(length + count);
}

/// The value of `\uXXXX`; above 0xffff when a digit is not hexadecimal.
#[inline(always)]
fn code_unit(escape: &[u8; 6]) -> u32 {
    let digit = |position: usize| HEX[usize::from(escape[position])];
    digit(2) << 12 | digit(3) << 8 | digit(4) << 4 | digit(5)
}

static HEX: [u32; 256] = {
    let mut table = [u32::MAX; 256];
    let mut byte = 0;
    while byte < 128 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit;
        }
        byte += 1;
    }
    table
};

/// What a backslash and one character stand for; 0 when they are no escape.
static ESCAPES: [u8; 256] = {
    let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    let mut table = [0; 256];
    let mut index = 0;
    while index < letters.len() {
        table[letters[index] as usize] = meanings[index];
        index += 1;
    }
    table
};
