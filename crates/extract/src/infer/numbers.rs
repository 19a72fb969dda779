//! The numeric type that holds a sample's numbers unchanged, with room for others.

use kakehi_job::{ColumnType, Format, TimeFormat};

/// Places that a decimal leaves free.
const ROOM: usize = 4;
/// MaxCompute's limit.
const MOST_SCALE: usize = 18;
const PRECISION: usize = 38;

#[derive(Default)]
pub(super) struct Numbers {
    pub(super) count: usize,
    whole_digits: usize,
    places: usize,
    /// Whether one was written like a printed float: with an exponent, or 15 digits or more.
    has_float: bool,
    is_beyond_double: bool,
    is_beyond_bigint: bool,
    /// Of the whole numbers other than 0.
    range: Option<(i64, i64)>,
}

impl Numbers {
    /// `text` is in JSON's grammar.
    pub(super) fn of(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, ""));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let shift: isize = match exponent {
            "" => 0,
            _ => exponent.parse::<i16>().unwrap_or(i16::MAX).into(),
        };
        let digits = significant(mantissa);
        let as_double = format!("{:e}", text.parse::<f64>().unwrap_or(f64::NAN));
        let integer = text.parse::<i64>().ok();
        Self {
            count: 1,
            whole_digits: whole
                .trim_start_matches('-')
                .len()
                .saturating_add_signed(shift),
            places: fraction.len().saturating_add_signed(-shift),
            has_float: !exponent.is_empty() || (!fraction.is_empty() && digits.len() >= 15),
            is_beyond_double: significant(as_double.split('e').next().unwrap_or("")) != digits,
            is_beyond_bigint: integer.is_none(),
            range: integer.filter(|it| *it != 0).map(|it| (it, it)),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.places = self.places.max(other.places);
        self.has_float |= other.has_float;
        self.is_beyond_double |= other.is_beyond_double;
        self.is_beyond_bigint |= other.is_beyond_bigint;
        let ranges = self.range.into_iter().chain(other.range);
        self.range = ranges.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
    }

    /// The error is why only a string will do.
    pub(super) fn column_type(&self, format: Format) -> Result<ColumnType, &'static str> {
        if !self.is_beyond_bigint {
            return Ok(ColumnType::BigInt);
        }
        // Avro and Protobuf have floats of their own, so their digits are a decimal's.
        let may_be_float = !matches!(format, Format::Avro | Format::Protobuf);
        if self.has_float && !self.is_beyond_double && may_be_float {
            return Ok(ColumnType::Double);
        }
        let roomy = match self.places {
            0 => 0,
            places => (places + ROOM).next_multiple_of(6).min(MOST_SCALE),
        };
        let free = PRECISION.checked_sub(self.whole_digits);
        let scale = free
            .map(|free| free.min(roomy))
            .filter(|scale| *scale >= self.places);
        Ok(ColumnType::Decimal {
            precision: PRECISION as u8,
            scale: scale.ok_or("numbers with more digits than a decimal holds")? as u8,
        })
    }

    /// The unit in which every number is a time in the years 2001 to 2096.
    pub(super) fn epoch(&self) -> Option<TimeFormat> {
        let (least, most) = self.range?;
        let units = [
            (1, TimeFormat::EpochSeconds),
            (1_000, TimeFormat::EpochMillis),
            (1_000_000, TimeFormat::EpochMicros),
        ];
        let fits = |&(per_second, _): &(i64, _)| {
            least / per_second >= 1_000_000_000 && most / per_second < 4_000_000_000
        };
        units.into_iter().find(fits).map(|(_, unit)| unit)
    }
}

fn significant(mantissa: &str) -> String {
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}
