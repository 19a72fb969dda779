//! The rules for scalar values.

use kakehi_extract::Outcome;
use kakehi_job::Cells;
use proptest::prelude::*;

use crate::loader::{Library, Loader, column, job};
use crate::scanner::seeded;

#[test]
fn integers_take_whole_numbers_in_any_spelling() {
    column(
        "type = 'bigint'",
        &[
            ("9007199254740993", "9007199254740993"),
            ("-9223372036854775808", "-9223372036854775808"),
            ("9223372036854775808", "dirty: out of range for bigint"),
            ("123456789012345678901", "dirty: out of range"),
            ("1.0", "1"),
            ("1e3", "1000"),
            ("1200E-2", "12"),
            ("-0", "0"),
            ("0e99999999999999999999", "0"),
            ("1e99999999999999999999", "dirty: out of range"),
            ("1.5", "dirty: 1.5 in `v` has a fraction"),
            ("1e-999", "dirty: has a fraction"),
            (r#""42""#, "42"),
            (r#"" +007 ""#, "7"),
            (r#""\u0034""#, "4"),
            (r#""4x""#, "dirty: is not a number"),
            (r#""1.2.3""#, "dirty: is not a number"),
            (r#""-""#, "dirty: is not a number"),
            (r#"".""#, "dirty: is not a number"),
            (r#""1e""#, "dirty: is not a number"),
            (r#""""#, "dirty: empty_as_null"),
            ("true", "dirty: is not a number"),
            ("[1]", "dirty: is not a number"),
            ("null", "NULL"),
        ],
    );
    column(
        "type = 'tinyint'",
        &[("-128", "-128"), ("128", "dirty: range")],
    );
    column(
        "type = 'smallint'",
        &[("32767", "32767"), ("-32769", "dirty: range")],
    );
    column(
        "type = 'int'",
        &[("2147483647", "2147483647"), ("2147483648", "dirty: range")],
    );
}

#[test]
fn decimals_keep_every_digit() {
    column(
        "type = 'decimal(20,8)'",
        &[("169299987.35345112", "169299987.35345112")],
    );
    let nines = "9".repeat(38);
    column(
        "type = 'decimal(38,0)'",
        &[
            (&nines, &nines),
            (&format!("{nines}9"), "dirty: range"),
            ("1e38", "dirty: range"),
        ],
    );
    column(
        "type = 'decimal(5,2)'",
        &[
            ("999.99", "999.99"),
            ("1000", "dirty: out of range for decimal(5,2)"),
            ("-1.5", "-1.50"),
            ("1.2300000000000000000000000000000000000000000", "1.23"),
            ("1.234", "dirty: round = true"),
            (r#"".5""#, "0.50"),
            ("12e-2", "0.12"),
        ],
    );
    column(
        "type = 'decimal(5,2)', round = true",
        &[
            ("1.005", "1.01"),
            ("-1.005", "-1.01"),
            ("1.0049999", "1.00"),
            ("5e-3", "0.01"),
            ("5e-4", "0.00"),
            ("999.995", "dirty: range"),
        ],
    );
}

#[test]
fn floats_refuse_what_is_out_of_range() {
    column(
        "type = 'double'",
        &[
            ("0.1", "0.1"),
            (r#""1e2""#, "100.0"),
            ("0.000", "0.0"),
            ("1e999", "dirty: range"),
            ("1e-999", "dirty: range"),
            (r#""NaN""#, "dirty: not a number"),
            (r#""inf""#, "dirty: not a number"),
        ],
    );
    column(
        "type = 'float'",
        &[("0.1", "0.1"), ("1e39", "dirty: range")],
    );
}

#[test]
fn booleans_are_true_false_one_or_zero() {
    column(
        "type = 'boolean'",
        &[
            ("true", "true"),
            (r#""FALSE""#, "false"),
            ("1", "true"),
            (r#""0""#, "false"),
            ("2", "dirty: is not true, false, 1 or 0"),
            (r#""yes""#, "dirty: is not true"),
        ],
    );
}

#[test]
fn strings_take_anything_as_it_was_written() {
    column(
        "type = 'string'",
        &[
            ("123456789012345678901.10", "123456789012345678901.10"),
            (r#"{"a": [1.0, "\n"]}"#, r#"{"a": [1.0, "\n"]}"#),
            ("false", "false"),
            (r#""""#, ""),
            (r#""\u65e5\ud83d\ude00\"\/\u0000""#, "日😀\"/\0"),
            (r#""\ud83d""#, "dirty: surrogate"),
            (r#""\ude00x""#, "dirty: surrogate"),
        ],
    );
    column(
        "type = 'json'",
        &[
            (r#""a\n""#, r#""a\n""#),
            (r#""b""#, r#""b""#),
            ("1.0", "1.0"),
        ],
    );
    column("type = 'binary'", &[(r#""é""#, "c3a9")]);
}

#[test]
fn empty_text_is_null_when_the_job_says_so() {
    for column_type in ["string", "int", "date", "array<int>"] {
        column(
            &format!("type = '{column_type}', empty_as_null = true"),
            &[(r#""""#, "NULL")],
        );
    }
    column("type = 'date'", &[(r#""""#, "dirty: empty_as_null")]);
}

#[test]
fn long_text_is_dirty_cut_or_null() {
    let (fits, long) = (r#""日本語""#, r#""日本語x""#);
    column(
        "type = 'varchar(3)'",
        &[(fits, "日本語"), (long, "dirty: longer than 3 characters")],
    );
    column(
        "type = 'char(3)', too_long = 'truncate'",
        &[(long, "日本語"), ("12345", "123")],
    );
    column(
        "type = 'varchar(3)', too_long = 'null'",
        &[(long, "NULL"), (fits, "日本語")],
    );
    column("max_bytes = 8, too_long = 'truncate'", &[(fits, "日本")]);
    column(
        "type = 'binary', max_bytes = 2, too_long = 'truncate'",
        &[(fits, "e697")],
    );
    column(
        "type = 'json', max_bytes = 8, too_long = 'truncate'",
        &[(fits, "dirty: 8 bytes")],
    );
}

#[test]
fn times_are_read_in_every_usual_spelling() {
    column(
        "type = 'timestamp'",
        &[
            (r#""2027-01-02T03:04:05Z""#, "2027-01-02T03:04:05Z"),
            (
                r#""2027-01-02t03:04:05,5-0130""#,
                "2027-01-02T04:34:05.500Z",
            ),
            (
                r#""2027-01-02T12:04:05+09:00[Asia/Tokyo]""#,
                "2027-01-02T03:04:05Z",
            ),
            (r#""2027-01-02 03:04:05 UTC""#, "2027-01-02T03:04:05Z"),
            (r#""2027-01-02 12:04:05.678""#, "2027-01-02T03:04:05.678Z"),
            (r#""2027\/1\/2 9:04""#, "2027-01-02T00:04:00Z"),
            (r#""2027/01/02""#, "2027-01-01T15:00:00Z"),
            (r#""20270102""#, "2027-01-01T15:00:00Z"),
            (r#""20270102120405""#, "2027-01-02T03:04:05Z"),
            (r#""20270102T030405Z""#, "2027-01-02T03:04:05Z"),
            (r#""9999-12-31 23:59:59""#, "9999-12-31T14:59:59Z"),
            (r#""1969-12-31T23:59:59.25Z""#, "1969-12-31T23:59:59.250Z"),
            (
                r#""2027-01-02T03:04:05.1234560000Z""#,
                "2027-01-02T03:04:05.123456Z",
            ),
            (r#""2027-01-02T03:04:05.1234567Z""#, "dirty: round = true"),
            (r#""2027-02-30""#, "dirty: is not a time"),
            (r#""20271302120405""#, "dirty: is not a time"),
            (r#""0000-00-00 00:00:00""#, "dirty: is not a time"),
            (r#""01/02/2027""#, "dirty: `format`"),
            (r#""2027-01-02 03:04:05 PST""#, "dirty: is not a time"),
            ("1798859045678", "2027-01-02T03:04:05.678Z"),
            (r#""1798859045678""#, "2027-01-02T03:04:05.678Z"),
            ("1798859045678.5", "2027-01-02T03:04:05.678500Z"),
            ("-315619200000", "1960-01-01T00:00:00Z"),
            ("0", "1970-01-01T00:00:00Z"),
            ("100000000000", "1973-03-03T09:46:40Z"),
            ("99999999999", "dirty: epoch_s"),
            ("100000000000000", "dirty: epoch_us"),
            ("20270102", "dirty: `format`"),
        ],
    );
}

#[test]
fn dates_and_wall_clocks_are_those_of_the_jobs_zone() {
    let late = r#""2027-01-01T16:30:00Z""#;
    column(
        "type = 'date'",
        &[
            (late, "2027-01-02"),
            (r#""1969-12-31 23:00""#, "1969-12-31"),
        ],
    );
    column(
        "type = 'timestamp_ntz'",
        &[
            (late, "2027-01-02T01:30:00"),
            (r#""9999-12-31""#, "9999-12-31T00:00:00"),
        ],
    );
    column(
        "format = 'yyyyMMddHH'",
        &[(late, "2027010201"), (r#""x""#, "dirty: not a time")],
    );
    let fine = r#""2027-01-02T03:04:05.6789Z""#;
    column("type = 'datetime'", &[(fine, "dirty: 3 digits")]);
    column(
        "type = 'datetime', round = true",
        &[(fine, "2027-01-02T03:04:05.678Z")],
    );
}

#[test]
fn a_skipped_or_repeated_hour_takes_the_offset_from_before() {
    let mut job = job("", "c = { from = '__value__', type = 'timestamp' }");
    job.timezone = jiff::tz::TimeZone::get("America/New_York").unwrap();
    let mut loader = Loader::with(&job, Cells::default(), Library::default()).unwrap();
    loader.expect("2026-03-08 02:30", "2026-03-08T07:30:00Z");
    loader.expect("2026-11-01 01:30", "2026-11-01T05:30:00Z");
}

#[test]
fn a_format_says_what_a_time_is() {
    for (format, value, expected) in [
        ("epoch_days", "20820", "2027-01-01T15:00:00Z"),
        ("epoch_s", "1798859045.678", "2027-01-02T03:04:05.678Z"),
        ("epoch_s", "1798859045678", "dirty: years 1 to 9999"),
        ("epoch_ms", "-1", "1969-12-31T23:59:59.999Z"),
        (
            "epoch_us",
            "1798859045678901",
            "2027-01-02T03:04:05.678901Z",
        ),
        (
            "epoch_ns",
            r#""1798859045678901000""#,
            "2027-01-02T03:04:05.678901Z",
        ),
        (
            "dd/MM/yyyy HH:mm",
            r#""02/01/2027 12:04""#,
            "2027-01-02T03:04:00Z",
        ),
        (
            "%d/%b/%Y:%H:%M:%S %z",
            r#""02/Jan/2027:03:04:05 +0000""#,
            "2027-01-02T03:04:05Z",
        ),
        ("yyyyMMdd", "20270102", "2027-01-01T15:00:00Z"),
        ("yyyyMMddHH", "2027010212", "2027-01-02T03:00:00Z"),
        ("yyyyMM", "202702", "2027-01-31T15:00:00Z"),
        ("yyyy年M月d日", r#""2027年1月2日""#, "2027-01-01T15:00:00Z"),
        ("yyyyMMdd", r#""2027-01-02""#, "dirty: does not match"),
    ] {
        column(
            &format!("type = 'timestamp', format = '{format}'"),
            &[(value, expected)],
        );
    }
}

#[test]
fn maxcompute_has_its_own_limits() {
    let cells = Cells {
        nanoseconds: true,
        max_bytes: Some(4),
        maxcompute_ranges: true,
    };
    let columns =
        "n = { from = 'n', type = 'bigint' }\nt = { from = 't', type = 'timestamp' }\ns = 's'";
    let mut loader = Loader::with(&job("", columns), cells, Library::default()).unwrap();
    loader.expect(
        r#"{"t":"2027-01-02T03:04:05.123456789Z"}"#,
        "NULL|2027-01-02T03:04:05.123456789Z|NULL",
    );
    loader.expect(r#"{"t":"9999-01-01"}"#, "dirty: 2261");
    loader.expect(r#"{"n":-9223372036854775808}"#, "dirty: range");
    loader.expect(r#"{"s":"12345"}"#, "dirty: longer than 4 bytes");
}

#[test]
fn a_dirty_record_leaves_no_trace() {
    let mut loader = Loader::new(
        "",
        "s = 's'\nb = { from = 'b', type = 'boolean' }\n\
         m = { from = 'm', type = 'map<string,array<struct<x:int>>>' }\n\
         n = { from = 'n', type = 'int', nullable = false }",
    );
    loader.push(r#"{"s":"one","b":true,"m":{"k":[{"x":1}]},"n":1}"#);
    for dirty in [
        r#"{"s":"lost","b":false,"m":{"lost":[{"x":9},null]},"n":"x"}"#,
        r#"{"s":"lost","m":{"a":[{"x":9}],"b":[{"x":8},{"x":"x"}]},"n":2}"#,
        "{}",
    ] {
        assert!(matches!(loader.push(dirty), Outcome::Dirty(_)), "{dirty}");
    }
    loader.push(r#"{"s":"two","b":false,"m":{"l":[{"x":2}]},"n":2}"#);
    assert_eq!(loader.0.rows(), 2);
    assert_eq!(
        loader.rows(),
        ["one|true|{k: [{x: 1}]}|1", "two|false|{l: [{x: 2}]}|2"]
    );
}

#[test]
fn a_reason_quotes_nothing_when_only_positions_are_kept() {
    let mut loader = Loader::new(
        "",
        "c = { from = 'a', type = 'int' }\n[dirty]\nkeep = 'position'",
    );
    assert_eq!(
        loader.load(r#"{"a":"private"}"#),
        "dirty: c: `a` is not a number"
    );
}

#[test]
fn a_mapping_that_no_record_could_meet_is_refused() {
    for (columns, cause) in [
        (
            r#"c = { from = "'x'", type = 'int' }"#,
            "the constant 'x' is not a number",
        ),
        (
            "c = { from = 'a', type = 'bigint', format = 'epoch_s' }",
            "would do nothing",
        ),
        ("c = '__index__'", "explode"),
    ] {
        let refused = Loader::with(&job("", columns), Cells::default(), Library::default());
        let error = refused.err().unwrap();
        assert!(
            error.is_usage() && error.to_string().contains(cause),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn numbers_agree_with_the_standard_library(
        text in r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,18})?",
    ) {
        let columns = "d = { from = '[0]', type = 'decimal(38,18)' }\n\
                       f = { from = '[1]', type = 'double' }";
        let mut loader = Loader::new("", columns);
        let row = loader.load(format!("[{text},{text}]"));
        let (decimal, double) = row.split_once('|').unwrap();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let scaled: i128 = format!("{whole}{fraction:0<18}").parse().unwrap();
        prop_assert_eq!(decimal.replace('.', "").parse(), Ok(scaled));
        prop_assert_eq!(double.parse::<f64>(), text.parse());
    }

    #[test]
    fn short_text_is_a_number_when_the_standard_library_says_so(
        texts in prop::collection::vec("[-+]?[0-9]{0,9}[./:é-]?[0-9]{0,9}[.]?", 20),
        before in "[0-9.]{0,16}",
    ) {
        let mut loader = Loader::new("", "f = { from = '[1]', type = 'double' }");
        for text in texts {
            let row = loader.load(format!(r#"["{before}","{text}"]"#));
            prop_assert_eq!(row.parse::<f64>().ok(), text.parse().ok(), "{}", text);
        }
    }
}
