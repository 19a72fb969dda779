use jiff::tz::TimeZone;
use kakehi_job::{
    Error, ErrorKind, evaluate, parse_parameter_list, parse_parameters, parse_time, parse_zone,
};

use crate::{JOB, assert_refused, parameters, parse, time};

fn value(expression: &str, at: &str) -> Result<String, Error> {
    let zone = parse_zone("Asia/Shanghai")?;
    evaluate(expression, parse_time(at, &zone)?, &zone)
}

#[track_caller]
fn assert_values(at: &str, cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        assert_eq!(
            value(expression, at).unwrap(),
            *expected,
            "{expression} at {at}"
        );
    }
}

#[test]
fn expressions_give_the_values_that_dataworks_documents() {
    assert_values(
        "2025-11-01 02:30:45",
        &[
            ("${yyyymmdd}", "20251031"),
            ("$[yyyymmddhh24miss]", "20251101023045"),
            ("${yyyy}", "2025"),
            ("$[yyyy]", "2025"),
            ("${mm}", "10"),
            ("$[mm]", "11"),
            ("${dd}", "31"),
            ("$[dd]", "01"),
            ("$[hh24]", "02"),
            ("$[hh]", "02"),
            ("$[mi]", "30"),
            ("$[ss]", "45"),
            ("${yyyymm}", "202510"),
            ("$[yyyymm]", "202511"),
            ("${yyyy-mm-dd}", "2025-10-31"),
            ("$[yyyy-mm-dd]", "2025-11-01"),
        ],
    );
    assert_values("2023-10-28 00:00:00", &[("${yyyymm}01", "20231001")]);
    assert_values(
        "2025-03-31 00:00:00",
        &[("$[add_months(yyyymmdd,-1)]", "20250228")],
    );
    assert_values("2025-03-15 00:00:00", &[("${yyyymmdd}", "20250314")]);
    assert_values(
        "2025-03-16 00:00:00",
        &[
            ("${yyyymmdd}", "20250315"),
            ("$[yyyymmddhh24miss]", "20250316000000"),
        ],
    );
    assert_values(
        "2025-11-01 00:00:00",
        &[
            ("${yyyymmdd}", "20251031"),
            ("$[yyyymmddhh24miss]", "20251101000000"),
            ("$bizdate", "20251031"),
            ("$cyctime", "20251101000000"),
            ("$gmtdate", "20251101"),
            ("$bizmonth", "202510"),
        ],
    );
    assert_values(
        "2025-07-20 10:30:00",
        &[
            ("${yyyy}", "2025"),
            ("$[yyyy]", "2025"),
            ("${yy}", "25"),
            ("$[yy]", "25"),
            ("${yyyy-1}", "2024"),
            ("${mm}", "07"),
            ("$[mm]", "07"),
            ("$[dd]", "20"),
            ("${yyyy-mm-dd-29}", "2025-06-20"),
            ("${yyyy-mm-dd}", "2025-07-19"),
            ("$[yyyy-mm-dd-1]", "2025-07-19"),
            ("${yyyy-mm-dd-364}", "2024-07-20"),
            ("$[hh24:mi:ss]", "10:30:00"),
            ("$[yyyy-mm-dd]", "2025-07-20"),
            ("$[hh24:mi:ss-1/24/60]", "10:29:00"),
            ("$[hh24:mi:ss-1/24]", "09:30:00"),
            ("$[yyyymmdd-1]", "20250719"),
        ],
    );
    assert_values(
        "2025-07-27 00:05:00",
        &[
            ("$[yyyy-mm]", "2025-07"),
            ("$[mm]", "07"),
            ("$[yyyy-15/24/60]", "2025"),
            ("$[yyyymm-15/24/60]", "202507"),
            ("$[yyyymmdd-15/24/60]", "20250726"),
            ("$[hh24-15/24/60]", "23"),
            ("$[mi-15/24/60]", "50"),
            ("$[yyyymmdd-1]", "20250726"),
            ("$[yyyymmdd]", "20250727"),
            ("$[yyyymmddhh24]", "2025072700"),
            ("$[yyyymmddhh24-1/24]", "2025072623"),
            ("$[yyyymmddhh24miss]", "20250727000500"),
        ],
    );
}

#[test]
fn offsets_chain_exactly_and_months_clamp() {
    assert_values(
        "2024-03-01 00:08:00",
        &[
            ("$[yyyymmddhh24mi-8/24/60]00", "20240301000000"),
            ("$[yyyymmddhh24mi-1-1/24+2/24/60]", "202402282310"),
            ("$[ss-1/3-1/3-1/3]", "00"),
            ("$[yyyymmdd-7*2]", "20240216"),
            ("${yyyymmdd-7*1}", "20240222"),
            ("${yyyymm-1}", "202401"),
            ("${yyyy+1}", "2025"),
            ("$[add_months(yyyymm, -12*2)]", "202203"),
            ("$[yyyy/mm/dd hh12]", "2024/03/01 12"),
            ("$[yyyyMMddHH24]", "2024030100"),
            (
                "${bdp.system.bizdate}_${bdp.system.cyctime}",
                "20240229_20240301000800",
            ),
            ("$${kept} $$[too] US$5", "${kept} $[too] US$5"),
        ],
    );
    assert_values("2024-03-15 00:00:00", &[("$bizmonth", "202402")]);
}

#[test]
fn an_expression_that_would_misread_is_refused() {
    for (expression, cause) in [
        ("${yyyy-mm-dd-1/24}", "write $[...]"),
        ("${yyyymmddhh24}", "write $[...]"),
        ("$[yyyyMMddHHmmss]", "hh24 for the hour"),
        ("$[yyyymmdd-0.5]", "not an offset"),
        ("$[yyyymmdd-1/0]", "not an offset"),
        ("$[yyyymmdd-99999999999]", "past the year"),
        ("$[add_months(yyyymm)]", "write add_months"),
        ("$[yyyyqq]", "`q` means nothing"),
        ("$[yyyymmdd", "no closing"),
        ("${region}", "`region` has no value"),
    ] {
        assert_refused(value(expression, "20251101023045"), cause);
    }
}

#[test]
fn arguments_come_singly_or_in_dataxs_and_dataworks_lists() {
    let arguments = ["a=x y=z", "-Db=2 -Dc='3 -Dx=4'  -Dd=$[yyyy-mm-dd hh24]"].map(String::from);
    let expected = [
        ("a", "x y=z"),
        ("b", "2"),
        ("c", "3 -Dx=4"),
        ("d", "$[yyyy-mm-dd hh24]"),
    ];
    assert_eq!(parse_parameters(&arguments).unwrap(), parameters(&expected));
    assert_eq!(
        parse_parameter_list(" a=$[yyyymmdd hh24]  b=$bizdate").unwrap(),
        parameters(&[("a", "$[yyyymmdd hh24]"), ("b", "$bizdate")])
    );
    assert_refused(parse_parameters(&["a".into()]), "write name=value");
    assert_refused(parse_parameters(&["a=1".into(), "a=2".into()]), "twice");
}

#[test]
fn the_caller_wins_over_the_file_and_the_file_over_the_cycle() {
    let text =
        format!("{JOB}[schedule]\nevery = '1h'\n[parameters]\npartition = 'h${{partition}}'");
    let file = parse(&text).unwrap();
    let partition = |given| {
        let job = file.resolve(&parameters(given), Some(time("2027-01-02T10:00+08")));
        job.unwrap().destination.partition.to_string()
    };
    assert_eq!(partition(&[]), "pt=h2027010209");
    assert_eq!(partition(&[("partition", "$bizdate")]), "pt=20270101");
}

#[test]
fn a_parameter_with_no_value_is_named_at_its_line() {
    let given = parameters(&[("starttime", "20270102090000")]);
    let error = assert_refused(
        parse(JOB).unwrap().resolve(&given, None),
        "did you mean `starttime`",
    );
    assert_eq!(
        (error.kind(), error.line()),
        (ErrorKind::MissingParameter, Some(7))
    );
}

#[test]
fn a_time_is_read_in_each_unambiguous_spelling() {
    let zone = parse_zone("GMT+8").unwrap();
    for text in [
        "20270102090000",
        "2027-01-02 09:00:00",
        "2027-01-02T09:00",
        " 2027-01-02t09:00:00.000 ",
        "2027/1/2 9:00",
        "2027-01-02T01:00:00Z",
        "2027-01-02 10:00:00+09:00",
        "2027-01-02T10:00[Asia/Tokyo]",
    ] {
        assert_eq!(
            parse_time(text, &zone).unwrap(),
            time("2027-01-02T01:00Z"),
            "{text}"
        );
    }
    for text in [
        "01/02/2027",
        "1/2/27",
        "2027010209",
        "1798851600000",
        "20271302090000",
        "",
    ] {
        assert_refused(parse_time(text, &TimeZone::UTC), "is not a time");
    }
    assert_refused(parse_zone("Asia/Shangai"), "did you mean `Asia/Shanghai`");
}
