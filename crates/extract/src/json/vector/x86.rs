//! The vector questions in x86-64's instructions.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{BLOCK, Classes, WIDE, portable};

#[inline(always)]
pub(crate) fn classify_all(blocks: &[[u8; WIDE]], take: impl FnMut(Classes)) {
    if is_x86_feature_detected!("avx512bw") {
        // SAFETY: the processor has the feature.
        return unsafe { classify_with_avx512(blocks, take) };
    }
    classify_without_avx512(blocks, take);
}

pub(super) fn classify_without_avx512(blocks: &[[u8; WIDE]], take: impl FnMut(Classes)) {
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature.
        return unsafe { classify_with_avx2(blocks, take) };
    }
    portable::classify_all(blocks, take);
}

#[target_feature(enable = "avx512bw")]
fn classify_with_avx512(blocks: &[[u8; WIDE]], mut take: impl FnMut(Classes)) {
    let each = |byte: u8| _mm512_set1_epi8(byte as i8);
    for block in blocks {
        // SAFETY: the reference covers the 64 bytes that are read, at any alignment.
        let bytes = unsafe { _mm512_loadu_si512(block.as_ptr().cast()) };
        take(Classes {
            stops: _mm512_cmpeq_epi8_mask(bytes, each(b'"'))
                | _mm512_cmpeq_epi8_mask(bytes, each(b'\\'))
                | _mm512_cmplt_epu8_mask(bytes, each(0x20)),
            digits: _mm512_cmplt_epu8_mask(_mm512_sub_epi8(bytes, each(b'0')), each(10)),
            is_ascii: _mm512_movepi8_mask(bytes) == 0,
        });
    }
}

#[target_feature(enable = "avx2")]
fn classify_with_avx2(blocks: &[[u8; WIDE]], mut take: impl FnMut(Classes)) {
    let each = |byte: u8| _mm256_set1_epi8(byte as i8);
    let at_most = |bytes, most| _mm256_cmpeq_epi8(bytes, _mm256_min_epu8(bytes, each(most)));
    let stops = |bytes| {
        let quote = _mm256_cmpeq_epi8(bytes, each(b'"'));
        let backslash = _mm256_cmpeq_epi8(bytes, each(b'\\'));
        _mm256_or_si256(_mm256_or_si256(quote, backslash), at_most(bytes, 0x1f))
    };
    let digits = |bytes| at_most(_mm256_sub_epi8(bytes, each(b'0')), 9);
    let bits = |half| u64::from(_mm256_movemask_epi8(half) as u32);
    // SAFETY: the reference covers the 32 bytes that are read, at any alignment.
    let load = |half: &[u8; 32]| unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
    for block in blocks {
        let halves = block.as_chunks().0;
        let (low, high) = (load(&halves[0]), load(&halves[1]));
        take(Classes {
            stops: bits(stops(low)) | bits(stops(high)) << 32,
            digits: bits(digits(low)) | bits(digits(high)) << 32,
            is_ascii: bits(_mm256_or_si256(low, high)) == 0,
        });
    }
}

#[inline(always)]
fn halves(block: &[u8; BLOCK]) -> [__m128i; 2] {
    // SAFETY: the reference covers the 16 bytes that are read, at any alignment.
    let load = |half: &[u8; 16]| unsafe { _mm_loadu_si128(half.as_ptr().cast()) };
    let halves = block.as_chunks().0;
    [load(&halves[0]), load(&halves[1])]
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

/// How many leading bytes are the same.
#[inline(always)]
pub(crate) fn common_prefix(one: &[u8; BLOCK], other: &[u8; BLOCK]) -> usize {
    // SAFETY: this module is only compiled with SSE2.
    let same = |one, other| unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(one, other)) as u32 };
    let (one, other) = (halves(one), halves(other));
    (same(one[0], other[0]) | same(one[1], other[1]) << 16).trailing_ones() as usize
}
