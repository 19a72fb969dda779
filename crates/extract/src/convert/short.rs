//! The usual number: up to 16 digits and a point, read with no branch on how many there are.

use super::number::POWERS_OF_TEN;
use crate::cell::{Cell, Span};

const WIDTH: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Short {
    negative: bool,
    /// Never negative.
    digits: i64,
    places: usize,
}

const fn each(byte: u8) -> u128 {
    u128::from_ne_bytes([byte; WIDTH])
}

/// The mask of a little-endian word's last bytes, by their count.
static LAST: [u128; WIDTH + 1] = {
    let mut masks = [0; WIDTH + 1];
    let mut count = 1;
    while count <= WIDTH {
        masks[count] = u128::MAX << (8 * (WIDTH - count));
        count += 1;
    }
    masks
};

impl Short {
    /// None for every other value, number or not.
    #[inline(always)]
    pub(super) fn of(cell: &Cell, bytes: &[u8]) -> Option<Self> {
        let (digits, places) = match *cell {
            Cell::Number(span) | Cell::Text(span) => return Self::parse(bytes, span),
            Cell::Decimal { digits, places } => (digits, places.into()),
            Cell::Integer(digits) => (digits, 0),
            _ => return None,
        };
        Some(Self {
            negative: digits < 0,
            digits: digits.checked_abs()?,
            places,
        })
    }

    /// None when it is written with a point. Never `i64::MIN`, which MaxCompute refuses.
    #[inline(always)]
    pub(super) fn whole(self) -> Option<i64> {
        (self.places == 0).then_some(self.signed())
    }

    /// Times ten to the `scale`. None when it has more places than that.
    #[inline(always)]
    pub(super) fn scaled(self, scale: u8) -> Option<i128> {
        let missing = usize::from(scale).checked_sub(self.places)?;
        let power = || POWERS_OF_TEN[missing] as i64;
        (missing <= 18).then(|| i128::from(self.signed()) * i128::from(power()))
    }

    /// None unless both sides of the division are exact, so that it gives the nearest double.
    #[inline(always)]
    pub(super) fn double(self) -> Option<f64> {
        if self.digits >= 1 << 53 || self.places > 15 {
            return None;
        }
        let size = self.digits as f64 / POWERS_OF_TEN[self.places] as i64 as f64;
        Some(if self.negative { -size } else { size })
    }

    #[inline(always)]
    fn signed(self) -> i64 {
        if self.negative {
            -self.digits
        } else {
            self.digits
        }
    }

    #[inline(always)]
    fn parse(bytes: &[u8], span: Span) -> Option<Self> {
        let up_to_end = &bytes[..span.range().end];
        let negative = *up_to_end.get(span.range().start)? == b'-';
        let length = span.range().len() - usize::from(negative);
        if !(1..=WIDTH).contains(&length) {
            return None;
        }
        // The bytes that end with the number, so that each digit's place is fixed.
        let word = match up_to_end.last_chunk() {
            Some(last) => u128::from_le_bytes(*last),
            None => near_start(up_to_end),
        };
        let mut values = (word ^ each(b'0')) & LAST[length];
        let others = (values.wrapping_add(each(0x80 - 10)) | values) & each(0x80);
        let mut places = 0;
        if others != 0 {
            places = others.leading_zeros() as usize / 8;
            let is_alone = others & !LAST[places + 1] == 0;
            if !is_alone || places == 0 || up_to_end[up_to_end.len() - places - 1] != b'.' {
                return None;
            }
            values = values & LAST[places] | (values & !LAST[places + 1]) << 8;
        }
        Some(Self {
            negative,
            digits: (eight(values as u64) * 100_000_000 + eight((values >> 64) as u64)) as i64,
            places,
        })
    }
}

#[inline(always)]
fn near_start(bytes: &[u8]) -> u128 {
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let (first, last) = (u64::from_le_bytes(*first), u64::from_le_bytes(*last));
        return u128::from(first) << (8 * (WIDTH - bytes.len())) | u128::from(last) << 64;
    }
    bytes
        .iter()
        .fold(0, |word, &byte| word >> 8 | u128::from(byte) << 120)
}

/// Eight digit values as a number: pairs, then fours, then all, a multiplication each.
#[inline(always)]
fn eight(values: u64) -> u64 {
    let pairs = (values.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul((10_000 << 32) + 1) >> 32
}
