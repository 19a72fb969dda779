//! The questions that the scanner asks of 16 or 32 bytes at once.
//!
//! SSE2 is part of x86-64, so nothing is detected at run time. Other processors use 64-bit words.

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(super) use sse2::{common_prefix, digits, plain_text};
#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
pub(super) use words::{common_prefix, digits, plain_text};

pub(super) const BLOCK: usize = 32;

/// The `N` bytes from `at`, which a document's padding guarantees.
#[inline(always)]
pub(super) fn load<const N: usize>(text: &[u8], at: usize) -> &[u8; N] {
    // Through 32 bits, so that the compiler knows that the end cannot overflow.
    let at = at as u32 as usize;
    &text[at..at + N].as_chunks().0[0]
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code)]
mod sse2 {
    use std::arch::x86_64::{
        __m128i, _mm_cmpeq_epi8, _mm_loadu_si128, _mm_min_epu8, _mm_movemask_epi8, _mm_or_si128,
        _mm_set1_epi8, _mm_sub_epi8,
    };

    use super::BLOCK;

    #[inline(always)]
    fn vector(bytes: &[u8; 16]) -> __m128i {
        // SAFETY: the reference covers the 16 bytes that are read, at any alignment.
        unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    fn halves(block: &[u8; BLOCK]) -> [__m128i; 2] {
        let halves = block.as_chunks().0;
        [vector(&halves[0]), vector(&halves[1])]
    }

    /// How many bytes come before a quote, a backslash or a control character.
    #[inline(always)]
    pub(crate) fn plain_text(block: &[u8; BLOCK]) -> usize {
        // SAFETY: this module is only compiled with SSE2.
        let stops = |bytes| unsafe {
            let quote = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'"' as i8));
            let backslash = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'\\' as i8));
            let control = _mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(0x1f)));
            _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quote, backslash), control)) as u32
        };
        let [low, high] = halves(block);
        (stops(low) | stops(high) << 16).trailing_zeros() as usize
    }

    /// How many ASCII digits lead.
    #[inline(always)]
    pub(crate) fn digits(bytes: &[u8; 16]) -> usize {
        // SAFETY: this module is only compiled with SSE2.
        let mask = unsafe {
            let values = _mm_sub_epi8(vector(bytes), _mm_set1_epi8(b'0' as i8));
            let at_most_nine = _mm_min_epu8(values, _mm_set1_epi8(9));
            _mm_movemask_epi8(_mm_cmpeq_epi8(values, at_most_nine))
        };
        mask.trailing_ones() as usize
    }

    /// How many leading bytes are the same.
    #[inline(always)]
    pub(crate) fn common_prefix(one: &[u8; BLOCK], other: &[u8; BLOCK]) -> usize {
        // SAFETY: this module is only compiled with SSE2.
        let same = |one, other| unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(one, other)) as u32 };
        let (one, other) = (halves(one), halves(other));
        (same(one[0], other[0]) | same(one[1], other[1]) << 16).trailing_ones() as usize
    }
}

#[cfg(any(test, not(all(target_arch = "x86_64", target_feature = "sse2"))))]
mod words {
    use super::BLOCK;

    const fn each(byte: u8) -> u64 {
        u64::from_ne_bytes([byte; 8])
    }

    /// Marks the bytes below `limit`. A borrow may mark others too, but only after the first.
    #[inline(always)]
    fn below(word: u64, limit: u8) -> u64 {
        word.wrapping_sub(each(limit)) & !word & each(0x80)
    }

    #[inline(always)]
    fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
    }

    /// The position of the first byte that is not zero.
    #[inline(always)]
    fn first_marked(marks: impl Iterator<Item = u64>) -> usize {
        let mut position = 0;
        for word in marks {
            position += word.trailing_zeros() as usize / 8;
            if word != 0 {
                break;
            }
        }
        position
    }

    #[inline(always)]
    pub(crate) fn plain_text(block: &[u8; BLOCK]) -> usize {
        first_marked(words(block).map(|word| {
            below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1) | below(word, 0x20)
        }))
    }

    #[inline(always)]
    pub(crate) fn digits(bytes: &[u8; 16]) -> usize {
        first_marked(words(bytes).map(|word| {
            let values = word ^ each(b'0');
            (values.wrapping_add(each(0x80 - 10)) | values) & each(0x80)
        }))
    }

    #[inline(always)]
    pub(crate) fn common_prefix(one: &[u8; BLOCK], other: &[u8; BLOCK]) -> usize {
        first_marked(words(one).zip(words(other)).map(|(one, other)| one ^ other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_implementations_place_every_byte_at_every_position() {
        for (byte, position) in (0..=255u8).flat_map(|byte| (0..BLOCK).map(move |at| (byte, at))) {
            let sevens = [b'7'; BLOCK];
            let mut block = sevens;
            block[position] = byte;
            let run = |stops: bool| [if stops { position } else { BLOCK }; 2];
            assert_eq!(
                [plain_text(&block), words::plain_text(&block)],
                run(matches!(byte, b'"' | b'\\' | ..0x20))
            );
            assert_eq!(
                [digits(load(&block, 0)), words::digits(load(&block, 0))],
                run(!byte.is_ascii_digit()).map(|length| length.min(16))
            );
            assert_eq!(
                [common_prefix, words::common_prefix].map(|count| count(&block, &sevens)),
                run(byte != b'7')
            );
        }
    }
}
