//! The questions that are asked of 32 or 64 bytes at once.
//!
//! On x86-64 the short ones use SSE2, which every such processor has, and the pass over a whole
//! document uses the widest vectors found at run time. Other processors get portable code.

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
pub(super) use portable::{classify_all, common_prefix, plain_text};
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(super) use x86::{classify_all, common_prefix, plain_text};

pub(super) const BLOCK: usize = 32;
pub(super) const WIDE: usize = 64;

/// A bit for each byte of a wide block, the first in the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Classes {
    /// Quotes, backslashes and control characters.
    pub(super) stops: u64,
    pub(super) digits: u64,
    pub(super) is_ascii: bool,
}

/// The `N` bytes from `at`, which a document's padding guarantees.
#[inline(always)]
pub(super) fn load<const N: usize>(text: &[u8], at: usize) -> &[u8; N] {
    &text[at..at + N].as_chunks().0[0]
}

#[cfg_attr(target_arch = "x86_64", allow(dead_code))]
mod portable {
    use super::{BLOCK, Classes, WIDE};

    #[inline(always)]
    fn is_stop(byte: u8) -> bool {
        (byte == b'"') | (byte == b'\\') | (byte < 0x20)
    }

    /// The test is a loop that compilers turn into vectors. A multiplication then gathers each
    /// eight of its answers into a byte.
    #[inline(always)]
    fn bits<const N: usize>(block: &[u8; N], test: impl Fn(u8) -> bool) -> u64 {
        let answers = block.map(|byte| u8::from(test(byte)));
        let gather =
            |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let bytes = answers.as_chunks().0.iter().rev().map(gather);
        bytes.fold(0, |bits, byte| bits << 8 | byte)
    }

    pub(crate) fn classify_all(blocks: &[[u8; WIDE]], mut take: impl FnMut(Classes)) {
        for block in blocks {
            take(Classes {
                stops: bits(block, is_stop),
                digits: bits(block, |byte| byte.is_ascii_digit()),
                is_ascii: block.is_ascii(),
            });
        }
    }

    #[inline(always)]
    pub(crate) fn plain_text(block: &[u8; BLOCK]) -> usize {
        (bits(block, is_stop) as u32).trailing_zeros() as usize
    }

    #[inline(always)]
    pub(crate) fn common_prefix(one: &[u8; BLOCK], other: &[u8; BLOCK]) -> usize {
        let mut same = 0;
        for (one, other) in one.as_chunks().0.iter().zip(other.as_chunks().0) {
            let difference = u64::from_le_bytes(*one) ^ u64::from_le_bytes(*other);
            same += difference.trailing_zeros() as usize / 8;
            if difference != 0 {
                break;
            }
        }
        same
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_implementation_places_every_byte_at_every_position() {
        for (byte, position) in (0..=255u8).flat_map(|byte| (0..WIDE).map(move |at| (byte, at))) {
            let mut wide = [b'x'; WIDE];
            wide[position] = byte;
            let is_stop = matches!(byte, b'"' | b'\\' | ..0x20);
            let expected = Classes {
                stops: u64::from(is_stop) << position,
                digits: u64::from(byte.is_ascii_digit()) << position,
                is_ascii: byte.is_ascii(),
            };
            let mut found = Vec::new();
            classify_all(&[wide], |classes| found.push(classes));
            portable::classify_all(&[wide], |classes| found.push(classes));
            assert_eq!(found, [expected; 2]);
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            x86::classify_without_avx512(&[wide], |classes| assert_eq!(classes, expected));

            let block = load(&wide, 0);
            let run = |ends: bool| [if ends { position.min(BLOCK) } else { BLOCK }; 2];
            assert_eq!(
                [plain_text(block), portable::plain_text(block)],
                run(is_stop)
            );
            assert_eq!(
                [common_prefix, portable::common_prefix].map(|count| count(block, &[b'x'; BLOCK])),
                run(byte != b'x')
            );
        }
    }
}
