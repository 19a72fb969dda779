//! Numbers and booleans. Integers and decimals come from the digits, never through a float.

use super::short::Short;
use crate::cell::{Cell, Value};
use crate::moment::Moment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NumberProblem {
    NotANumber,
    Overflow,
    Fraction,
}

use NumberProblem::{Fraction, NotANumber, Overflow};

pub(super) static POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// As 1 or 0.
#[inline(always)]
pub(super) fn boolean(value: Value, scratch: &mut Vec<u8>) -> Result<u8, NumberProblem> {
    if let Cell::Boolean(truth) = value.cell {
        return Ok(truth.into());
    }
    let text = numeral(value, scratch)?;
    if text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false") {
        return Ok((text.len() == 4).into());
    }
    match scaled(text, 0, false)? {
        number @ (0 | 1) => Ok(number as u8),
        _ => Err(Overflow),
    }
}

#[inline(always)]
pub(super) fn integer<T>(value: Value, least: T, scratch: &mut Vec<u8>) -> Result<T, NumberProblem>
where
    T: TryFrom<i128> + PartialOrd,
{
    let number = T::try_from(exact(value, 0, false, scratch)?).ok();
    number.filter(|number| *number >= least).ok_or(Overflow)
}

#[inline(always)]
pub(super) fn decimal(
    value: Value,
    bound: u128,
    scale: u8,
    round: bool,
    scratch: &mut Vec<u8>,
) -> Result<i128, NumberProblem> {
    let number = exact(value, scale, round, scratch)?;
    if number.unsigned_abs() >= bound {
        return Err(Overflow);
    }
    Ok(number)
}

/// The value times ten to the `scale`. A float counts as the shortest digits that name it.
#[inline(always)]
pub(super) fn exact(
    value: Value,
    scale: u8,
    round: bool,
    scratch: &mut Vec<u8>,
) -> Result<i128, NumberProblem> {
    match Short::of(&value.cell, value.bytes).and_then(|short| short.scaled(scale)) {
        Some(number) => Ok(number),
        None => scaled(numeral(value, scratch)?, scale, round),
    }
}

#[inline(always)]
pub(super) fn double(value: Value, scratch: &mut Vec<u8>) -> Result<f64, NumberProblem> {
    match value.cell {
        Cell::Double(number) => Ok(number),
        Cell::Float(number) => Ok(number.into()),
        _ => match Short::of(&value.cell, value.bytes).and_then(Short::double) {
            Some(number) => Ok(number),
            None => parse_float(numeral(value, scratch)?),
        },
    }
}

pub(super) fn float(value: Value, scratch: &mut Vec<u8>) -> Result<f32, NumberProblem> {
    match value.cell {
        Cell::Float(number) => Ok(number),
        Cell::Double(number) if !number.is_finite() => Ok(number as f32),
        _ => parse_float(numeral(value, scratch)?),
    }
}

#[inline]
fn parse_float<F: fast_float2::FastFloat + Into<f64>>(text: &[u8]) -> Result<F, NumberProblem> {
    let number: F = fast_float2::parse(text).map_err(|_| NotANumber)?;
    let wide: f64 = number.into();
    if wide.is_finite() && wide != 0.0 {
        return Ok(number);
    }
    // Zero, or what the parser made of `nan`, `inf` and numbers too large or too small.
    match scaled(text, 0, false) {
        Ok(0) => Ok(number),
        Err(NotANumber) => Err(NotANumber),
        _ => Err(Overflow),
    }
}

/// The text that should be a number. A time is the count that its record gave.
fn numeral<'a>(value: Value<'a>, scratch: &'a mut Vec<u8>) -> Result<&'a [u8], NumberProblem> {
    if let Cell::Time {
        seconds,
        nanos,
        local,
        unit,
    } = value.cell
    {
        let count = Moment::new(seconds, nanos, local).count(unit);
        scratch.clear();
        scratch.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
        return Ok(scratch);
    }
    Ok(value.text(scratch).ok_or(NotANumber)?.trim_ascii())
}

/// Any decimal numeral times ten to the `scale`, with `round` half away from zero.
pub(super) fn scaled(text: &[u8], scale: u8, round: bool) -> Result<i128, NumberProblem> {
    let (negative, text) = sign(text);
    let (whole, rest) = digits(text);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
    let exponent = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return Err(NotANumber),
        [] => 0,
        [b'e' | b'E', rest @ ..] => exponent(rest).ok_or(NotANumber)?,
        _ => return Err(NotANumber),
    };

    // How many of the digits stand before the point once it has moved.
    let mut kept = whole.len() as i64 + exponent + i64::from(scale);
    let (mut size, mut rounds_up) = (0_i128, false);
    for digit in whole.iter().chain(fraction).map(|byte| byte - b'0') {
        if kept > 0 {
            // No column holds a 39th digit.
            if size >= POWERS_OF_TEN[37] as i128 {
                return Err(Overflow);
            }
            size = size * 10 + i128::from(digit);
        } else if digit != 0 && !round {
            return Err(Fraction);
        }
        rounds_up |= kept == 0 && digit >= 5;
        kept -= 1;
    }
    if kept > 0 && size != 0 {
        let power = POWERS_OF_TEN.get(kept as usize).ok_or(Overflow)?;
        size = size.checked_mul(*power as i128).ok_or(Overflow)?;
    }
    size = size.checked_add(rounds_up.into()).ok_or(Overflow)?;
    Ok(if negative { -size } else { size })
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Held at a size that no record's digits could make up for.
fn exponent(text: &[u8]) -> Option<i64> {
    let (negative, text) = sign(text);
    let (digits @ [_, ..], []) = digits(text) else {
        return None;
    };
    let append = |size: i64, digit: &u8| (size * 10 + i64::from(digit - b'0')).min(1 << 40);
    let size = digits.iter().fold(0, append);
    Some(if negative { -size } else { size })
}
