//! A bit for each byte of a document that ends a run of text, and one for each that is no digit.
//!
//! Where a value ends decides where the next begins, so the scanner waits for each answer in turn.
//! A shift of bits that were made beforehand gives one in half the time that a vector takes.

use super::vector::{Classes, WIDE, classify_all, load};

/// How many of a window's bits always belong to the document.
const WINDOW: usize = 56;

#[derive(Default)]
pub(super) struct Marks {
    stops: Vec<[u8; 8]>,
    non_digits: Vec<[u8; 8]>,
}

/// A padded document with its marks.
#[derive(Clone, Copy)]
pub(super) struct Marked<'a> {
    stops: &'a [u8],
    non_digits: &'a [u8],
}

impl Marks {
    /// Also says whether the text is all ASCII. The padding fills its last block.
    #[inline]
    pub(super) fn of(&mut self, padded: &[u8]) -> (Marked<'_>, bool) {
        let blocks = padded.as_chunks::<WIDE>().0;
        // One more, since a window is loaded from any byte. What an earlier document left there
        // lies behind the padding's marks.
        if self.stops.len() <= blocks.len() {
            self.stops.resize(blocks.len() + 1, [0; 8]);
            self.non_digits.resize(blocks.len() + 1, [0; 8]);
        }
        let mut places = self.stops.iter_mut().zip(&mut self.non_digits);
        let mut is_ascii = true;
        classify_all(blocks, |classes: Classes| {
            if let Some((stops, non_digits)) = places.next() {
                *stops = classes.stops.to_le_bytes();
                *non_digits = (!classes.digits).to_le_bytes();
            }
            is_ascii &= classes.is_ascii;
        });
        let marked = Marked {
            stops: self.stops.as_flattened(),
            non_digits: self.non_digits.as_flattened(),
        };
        (marked, is_ascii)
    }
}

impl Marked<'_> {
    /// The position of the next quote, backslash or control character.
    #[inline(always)]
    pub(super) fn next_stop(&self, at: usize) -> usize {
        next(self.stops, at)
    }

    #[inline(always)]
    pub(super) fn next_non_digit(&self, at: usize) -> usize {
        next(self.non_digits, at)
    }

    /// A bit for each of the next 57 or more bytes that is no digit.
    #[inline(always)]
    pub(super) fn non_digits(&self, at: usize) -> u64 {
        window(self.non_digits, at)
    }
}

#[inline(always)]
fn window(bits: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*load(bits, at / 8)) >> (at % 8)
}

#[inline(always)]
fn next(bits: &[u8], mut at: usize) -> usize {
    loop {
        match window(bits, at) {
            0 => at += WINDOW,
            found => return at + found.trailing_zeros() as usize,
        }
    }
}
