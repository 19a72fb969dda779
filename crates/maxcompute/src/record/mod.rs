//! Tunnel's record format.
//!
//! A row is a protobuf tag and a value for each column that is not NULL, and then its CRC32C. A block
//! is rows, their count, and the CRC32C of their CRCs. It only looks like protobuf: timestamps and
//! nested values have the length-delimited wire type but no length.

mod decode;
mod encode;

pub(crate) use decode::decode;
pub(crate) use encode::Encoder;

/// Field numbers that no column can have.
const END_OF_ROW: u64 = 33_553_408;
const END_OF_METRICS: u64 = 33_554_176;
const ROW_COUNT: u64 = 33_554_430;
const END_OF_BLOCK: u64 = 33_554_431;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encoded(batch: &RecordBatch) -> Vec<u8> {
        let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
        encoder.write(batch, &mut bytes).unwrap();
        encoder.finish(&mut bytes);
        bytes
    }

    fn two_rows() -> RecordBatch {
        let id: ArrayRef = Arc::new(Int64Array::from(vec![1, -2]));
        let text: ArrayRef = Arc::new(StringArray::from(vec![Some("hi"), None]));
        RecordBatch::try_from_iter([("id", id), ("s", text)]).unwrap()
    }

    #[test]
    fn blocks_are_byte_for_byte_those_of_the_python_writer_of_pyodps() {
        assert_eq!(
            hex::encode(encoded(&two_rows())),
            "08021202686980c0ff7f9aa9eee904080380c0ff7f87ca8bbb09f0ffff7f04f8ffff7facd0aeae07"
        );
        assert_eq!(
            hex::encode(encoded(&two_rows().slice(0, 0))),
            "f0ffff7f00f8ffff7f00"
        );
    }

    #[test]
    fn a_checksum_that_the_c_writer_of_pyodps_sign_extends_is_read() {
        let block = "08021202686980c0ff7f9aa9eee904080380c0ff7f87ca8bbbf9ffffffff01\
                     f0ffff7f04f8ffff7facd0aeae07";
        let batch = decode(&hex::decode(block).unwrap(), two_rows().schema());
        assert_eq!(batch.unwrap(), two_rows());
    }

    #[test]
    fn a_cut_or_changed_block_never_gives_other_rows() {
        let bytes = encoded(&two_rows());
        for at in 0..bytes.len() {
            assert!(decode(&bytes[..at], two_rows().schema()).is_err(), "{at}");
            for bit in 0..8 {
                let mut changed = bytes.clone();
                changed[at] ^= 1 << bit;
                if let Ok(batch) = decode(&changed, two_rows().schema()) {
                    assert_eq!(batch, two_rows(), "{at} {bit}");
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn numbers_of_every_width_come_back(
            number: i64, high: i64, shift in 0..64_u32, scale in 0..=38_i8
        ) {
            let wide = (i128::from(high >> shift) * i128::from(number)) / 2;
            let decimals = Decimal128Array::from(vec![wide, i128::from(number >> shift)]);
            let decimals: ArrayRef = Arc::new(decimals.with_precision_and_scale(38, scale)?);
            let integers: ArrayRef = Arc::new(Int64Array::from(vec![number, number >> shift]));
            let batch = RecordBatch::try_from_iter([("d", decimals), ("i", integers)])?;
            prop_assert_eq!(decode(&encoded(&batch), batch.schema())?, batch);
        }
    }
}
