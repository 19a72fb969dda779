//! Stands in for librdkafka's gzip decoder, which inflates every batch twice: first to learn its
//! size, then to keep it. With zlib's slow inflate, that is most of a sync of a gzip topic.
//!
//! `rdgz.c` defines this one symbol, so the linker takes ours and leaves that file out. Were the
//! file ever needed for another symbol, linking would fail on the duplicate.

use std::ffi::{c_int, c_void};
use std::io::{self, Read};
use std::{ptr, slice};

use flate2::bufread::MultiGzDecoder;
use rdkafka::bindings as rd;

/// Deflate shrinks nothing by more than this.
const BEST_RATIO: usize = 1032;

/// Returns memory for librdkafka to free, or null when the batch is not gzip.
///
/// # Safety
/// `compressed` points at `length` bytes, and `unpacked_length` can be written to.
#[unsafe(no_mangle)]
unsafe extern "C" fn rd_gz_decompress(
    compressed: *const c_void,
    length: c_int,
    unpacked_length: *mut u64,
) -> *mut c_void {
    let Ok(length @ 1..) = usize::try_from(length) else {
        return ptr::null_mut();
    };
    // SAFETY: the caller's promise.
    let Ok(unpacked) = inflate(unsafe { slice::from_raw_parts(compressed.cast(), length) }) else {
        return ptr::null_mut();
    };
    // SAFETY: librdkafka's allocator aborts rather than fail, and the copy fits what it gives.
    unsafe {
        let copy = rd::rd_kafka_mem_malloc(ptr::null_mut(), unpacked.len().max(1));
        ptr::copy_nonoverlapping(unpacked.as_ptr(), copy.cast(), unpacked.len());
        unpacked_length.write(unpacked.len() as u64);
        copy
    }
}

fn inflate(compressed: &[u8]) -> io::Result<Vec<u8>> {
    // A gzip stream ends with its size. That is only a hint until it is checked.
    let stated = compressed
        .last_chunk()
        .copied()
        .map_or(0, u32::from_le_bytes);
    let mut unpacked = Vec::with_capacity((stated as usize).min(compressed.len() * BEST_RATIO));
    MultiGzDecoder::new(compressed).read_to_end(&mut unpacked)?;
    Ok(unpacked)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    fn gzip(text: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        let mut encoder = GzEncoder::new(text, Compression::default());
        encoder.read_to_end(&mut packed).unwrap();
        packed
    }

    #[test]
    fn every_member_of_a_stream_is_read_as_in_java() {
        let stream = [gzip(&[b'a'; 100_000]), gzip(b""), gzip(b"bc")].concat();
        let expected = [&[b'a'; 100_000][..], b"bc"].concat();
        assert_eq!(inflate(&stream).unwrap(), expected);
    }

    #[test]
    fn a_stream_that_is_cut_or_changed_is_an_error() {
        let mut stream = gzip(b"some records");
        for end in 1..stream.len() {
            assert!(inflate(&stream[..end]).is_err(), "cut at {end}");
        }
        stream[12] ^= 1;
        assert!(inflate(&stream).is_err());
    }
}
