use kakehi_job::{Config, DirtyLimit, End, ErrorKind, JobFile, Mode, Parameters, Start, Window};

use crate::{JOB, assert_refused, hour_nine, parse, plain, resolve, time};

#[test]
fn defaults_are_the_careful_ones() {
    let job = resolve(JOB).unwrap();
    let window = Window::between(time("2027-01-02T01:00Z"), time("2027-01-02T02:00Z"));
    assert_eq!(job.window(), Some(window));
    assert_eq!(job.destination.partition.to_string(), "pt=2027010209");
    assert_eq!(job.destination.mode, Mode::Rebuild);
    assert_eq!(job.dirty.limit, DirtyLimit::Records(0));
    assert!(job.ledger);
}

#[test]
fn bounds_may_be_words_offsets_and_toml_times() {
    let nine = time("2027-01-02T01:00Z").as_millisecond();
    for (written, start) in [
        ("'Earliest'", Start::Earliest),
        ("'resume'", Start::Resume),
        ("{ offset = 7 }", Start::Offset(7)),
        ("{ offset = '${partition}' }", Start::Offset(2027010209)),
        ("{ epoch_ms = 5 }", Start::Time(5)),
        ("2027-01-02 09:00:00", Start::Time(nine)),
        ("20270102090000", Start::Time(nine)),
    ] {
        let text = JOB
            .replace("\"${startTime}\"", written)
            .replace("${endTime}", "latest");
        let job = resolve(&text).unwrap();
        assert_eq!((job.source.start, job.source.end), (start, End::Latest));
        assert_eq!(job.destination.mode, Mode::Append);
    }
}

#[test]
fn a_wrong_job_is_refused_at_its_line() {
    for (from, to, line, cause) in [
        (
            "topic =",
            "topik =",
            6,
            "unknown key `topik`; did you mean `topic`?",
        ),
        ("topic = ", "topic =\u{3000}", 6, "full-width space"),
        ("topic = \"orders\"", "topic = “orders”", 6, "curly"),
        ("[source]", "[sorce]", 4, "did you mean `source`?"),
        (
            "topic =",
            "explod = 'a'\ntopic =",
            6,
            "did you mean `explode`?",
        ),
        ("topic = \"orders\"", "", 4, "`topic` is missing"),
        ("topic = \"orders\"", "topic = 'a b'", 6, "not a topic"),
        ("topic = \"orders\"", "topic = orders", 6, "quoted"),
        ("topic =", "datasource = 'e'\ntopic =", 5, "not both"),
        ("Asia/Shanghai", "CST8", 2, "not a time zone"),
        ("name = \"orders\"", "name = '../x'", 1, "a job's name"),
        ("name =", "ledger = false\nname =", 1, "overwrite"),
        ("${startTime}", "earlest", 7, "did you mean `earliest`?"),
        ("\"${startTime}\"", "100", 7, "{ offset = N }"),
        ("\"${startTime}\"", "{ offset = -1 }", 7, "from 0"),
        ("${startTime}", "group", 4, "`group` is missing"),
        ("${endTime}", "20270102080000", 8, "not after the start"),
        (
            "table =",
            "mode = 'overwrit'\ntable =",
            11,
            "did you mean `overwrite`?",
        ),
        (
            "table =",
            "datasource = 'lake'\ntable =",
            11,
            "no data source `lake`",
        ),
        ("pt=${partition}", "pt", 12, "`pt` has no value"),
        ("pt=${partition}", "${partition}", 12, "write name=value"),
        ("pt=${partition}", "pt=$day", 12, "`$day` has no value"),
        ("pt=${partition}", "pt=1,PT=2", 12, "twice"),
        ("bigint", "bigin", 15, "bigin"),
        ("from =", "form =", 15, "unknown key `form`"),
        (
            "id = {",
            "n = 'order.id'\nid = {",
            16,
            "two columns, `n` and `id`",
        ),
        ("id = {", "ID = 'x'\nid = {", 16, "mapped twice"),
        (
            "id = {",
            "pt = 'x'\nid = {",
            15,
            "`partition` gives it a value",
        ),
        (
            "[columns]",
            "[dirty]\nmax_fraction = 5\n[columns]",
            15,
            "0.05 for 5%",
        ),
        (
            "[columns]",
            "[dirty]\nmax_records = -1\n[columns]",
            15,
            "\"unlimited\"",
        ),
        (
            "[columns]",
            "[speed]\nconcurrency = 0\n[columns]",
            15,
            "above 0",
        ),
        (
            "[columns]",
            "[schedule]\nevery = '30s'\n[columns]",
            15,
            "not a cycle",
        ),
        (
            "[columns]",
            "[schedule]\ncron = '* * * * * *'\n[columns]",
            15,
            "once a minute",
        ),
        (
            "[columns]",
            "[schedule]\ncron = '0 0 30 2 *'\n[columns]",
            15,
            "no date",
        ),
        (
            "[columns]",
            "[parameters]\nday = '$[yyyyqq]'\n[columns]",
            15,
            "means nothing",
        ),
    ] {
        let error = assert_refused(resolve(&JOB.replacen(from, to, 1)), cause);
        assert_eq!(error.line(), Some(line), "{error}");
    }
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_job() {
    let expected = plain(&resolve(JOB).unwrap());
    let marked = format!("\u{feff}{}", JOB.replace('\n', "\r\n"));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), utf16] {
        let file = JobFile::parse("job.toml", &bytes, &Config::default()).unwrap();
        assert_eq!(plain(&file.resolve(&hour_nine(), None).unwrap()), expected);
    }
    let shift_jis = [JOB.as_bytes(), b"note = \"'\x92\x8d\x95\xb6'\""].concat();
    let error = assert_refused(
        JobFile::parse("j", &shift_jis, &Config::default()),
        "not UTF-8",
    );
    assert_eq!(error.line(), Some(16));
}

#[test]
fn input_past_a_limit_is_refused_at_once() {
    for text in [
        "#".repeat(2 << 20),
        format!("a = {}", "[".repeat(100_000)),
        format!("{{\"a\":{}", "[".repeat(100_000)),
        format!("{{\"a\":{}{}}}", "[".repeat(40), "]".repeat(40)),
    ] {
        assert_eq!(parse(&text).unwrap_err().kind(), ErrorKind::Syntax);
    }
}

#[test]
fn a_definition_needs_no_window_but_does_need_its_table() {
    let text = format!("{JOB}batch = \"'${{partition}}'\"");
    let job = parse(&text)
        .unwrap()
        .definition(&Parameters::new())
        .unwrap();
    assert_eq!(
        job.destination.partition.names().collect::<Vec<_>>(),
        ["pt"]
    );
    assert_eq!(job.destination.mode, Mode::Rebuild);
    let open = parse(&JOB.replace("table = \"orders\"", "table = 'orders_${env}'")).unwrap();
    assert_refused(open.definition(&Parameters::new()), "`env` has no value");
}

#[test]
fn partition_levels_are_read_as_dataworks_writes_them() {
    for (written, levels) in [
        ("ds=20270102/hh=09", [("ds", "20270102"), ("hh", "09")]),
        ("ds='a,b', hh = '09'", [("ds", "a,b"), ("hh", "09")]),
        ("ds=2027/01/02,hh=09", [("ds", "2027/01/02"), ("hh", "09")]),
    ] {
        let job = resolve(&JOB.replace("pt=${partition}", written)).unwrap();
        assert_eq!(
            job.destination.partition,
            kakehi_job::Partition::new(levels)
        );
    }
}

#[test]
fn no_error_or_output_shows_a_credential() {
    let with =
        |setting: &str| JOB.replace("topic =", &format!("settings = {{ {setting} }}\ntopic ="));
    for broken in [
        "'sasl.password' = hunter2",
        "'sasl.password' = 'a${hunter2}b'",
    ] {
        let error = resolve(&with(broken)).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
    let file = parse(&with("'sasl.password' = 'hunter2'")).unwrap();
    assert!(file.has_inline_secrets());
    let job = file.resolve(&hour_nine(), None).unwrap();
    let shown = format!("{file:?} {job:?} {} {}", plain(&job), file.to_toml());
    assert!(!shown.contains("hunter2"), "{shown}");
    assert!(
        !parse(&with("'sasl.password' = { env = 'P' }"))
            .unwrap()
            .has_inline_secrets()
    );

    let hook = |url: &str| parse(&format!("{JOB}[[webhooks]]\nurl = '{url}'")).unwrap();
    assert!(hook("https://hooks.example/robot/send?access_token=1").has_inline_secrets());
    assert!(!hook("http://localhost:9000/alerts").has_inline_secrets());
}

#[test]
fn a_credential_is_known_as_a_number_as_a_parameter_and_in_a_url() {
    let with = |key: &str| parse(&JOB.replace("topic =", &format!("{key}\ntopic ="))).unwrap();
    let number = "settings = { 'ssl.key.password' = 271828 }";
    assert!(!with(number).to_toml().contains("271828"));

    let mut given = hour_nine();
    given.insert("p".to_owned(), "hunter2".to_owned());
    for (key, is_secret) in [
        (number, true),
        ("settings = { 'ssl.key.password' = '${p}' }", true),
        (
            "registry = { url = 'http://a:8081,http://me:hunter2@b:8081' }",
            true,
        ),
        ("registry = { url = 'http://a:8081/@team' }", false),
        ("settings = { 'fetch.min.bytes' = 1 }", false),
        ("where = { token = 7 }", false),
    ] {
        let file = with(key);
        let job = file.resolve(&given, None).unwrap();
        assert_eq!(file.has_inline_secrets(), is_secret, "{key}");
        assert_eq!(job.has_inline_secrets(), is_secret, "{key}");
    }
}
