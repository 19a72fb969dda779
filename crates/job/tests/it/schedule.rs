use std::collections::HashSet;

use jiff::Timestamp;
use kakehi_job::{JobFile, Parameters, Slot, Window};

use crate::{JOB, assert_refused, parameters, parse, time};

const NONE: &Parameters = &Parameters::new();
const ZONES: [&str; 3] = ["Asia/Tokyo", "America/New_York", "Australia/Lord_Howe"];
const CHANGES: [(&str, &str); 4] = [
    (ZONES[1], "2026-03-08"),
    (ZONES[1], "2026-11-01"),
    (ZONES[2], "2026-04-05"),
    (ZONES[2], "2026-10-04"),
];

fn scheduled(zone: &str, schedule: &str) -> JobFile {
    let job = JOB
        .replace("Asia/Shanghai", zone)
        .replace("table =", "mode = 'overwrite'\ntable =");
    parse(&format!("{job}[schedule]\n{schedule}")).unwrap()
}

fn cron([pattern, start, end, partition]: [&str; 4]) -> String {
    format!(
        "cron = '{pattern}'\n[parameters]\nstartTime = '{start}'\nendTime = '{end}'\n\
         partition = '{partition}'"
    )
}

const HOURLY: [&str; 4] = [
    "00 15 00-23/1 * * ?",
    "$[yyyymmddhh24-1/24]0000",
    "$[yyyymmddhh24]0000",
    "$[yyyymmddhh24-1/24]",
];

fn span(file: &JobFile, from: &str, to: &str) -> Window {
    Window::between(file.time(from).unwrap(), file.time(to).unwrap())
}

fn labels(slots: &[Slot]) -> Vec<String> {
    slots
        .iter()
        .map(|slot| slot.partition.to_string())
        .collect()
}

#[track_caller]
fn assert_tiles(file: &JobFile, from: &str, to: &str) -> Vec<Slot> {
    let span = span(file, from, to);
    let slots = file.slots(NONE, span).unwrap();
    let what = format!(
        "{} in {:?}",
        file.schedule().unwrap(),
        file.timezone().iana_name()
    );
    let mut reached = span.start;
    for slot in &slots {
        let window = slot.window.unwrap();
        assert_eq!(window.start, reached, "{what}: {slot:?}");
        assert!(window.end > window.start, "{what}: {slot:?}");
        assert!(window.end <= slot.at.as_millisecond(), "{what}: {slot:?}");
        reached = window.end;
    }
    assert_eq!(reached, span.end, "{what}");
    let partitions: HashSet<_> = slots.iter().map(|slot| &slot.partition).collect();
    assert_eq!(partitions.len(), slots.len(), "{what}");
    slots
}

fn assert_a_year_tiles(schedule: &str) {
    // From a Monday that is the first of its month to the next such day after a whole year.
    for zone in ZONES {
        let file = scheduled(zone, schedule);
        assert_tiles(&file, "2025-12-01", "2027-02-01");
        file.check_tiling(NONE, time("2026-01-01T00:00Z")).unwrap();
    }
}

#[test]
fn a_year_of_five_minute_windows_tiles() {
    assert_a_year_tiles("every = '5m'\ndelay = '3m'");
}

#[test]
fn a_year_of_each_longer_cycle_tiles() {
    for every in ["1h", "2h", "1d", "1w", "1mo"] {
        assert_a_year_tiles(&format!("every = '{every}'\ndelay = '15m'"));
    }
}

#[test]
fn dataworks_five_minute_cron_tiles_across_each_change_of_the_clocks() {
    let schedule = cron([
        "00 3/5 * * * ?",
        "$[yyyymmddhh24mi-8/24/60]00",
        "$[yyyymmddhh24mi-3/24/60]00",
        "$[yyyymmddhh24mi-8/24/60]",
    ]);
    for (zone, day) in CHANGES {
        assert_tiles(&scheduled(zone, &schedule), day, &format!("{day}T12:00"));
    }
}

#[test]
fn a_year_of_each_longer_dataworks_cron_tiles() {
    for scenario in [
        HOURLY,
        ["0 * * * *", HOURLY[1], HOURLY[2], HOURLY[3]],
        [
            "15 */2 * * *",
            "$[yyyymmddhh24-2/24]0000",
            "$[yyyymmddhh24]0000",
            "$[yyyymmddhh24-2/24]",
        ],
        [
            "30 2 * * *",
            "$[yyyymmdd-1]000000",
            "$[yyyymmdd]000000",
            "$[yyyymmdd-1]",
        ],
        [
            "00 15 00 ? * 1",
            "$[yyyymmdd-7]000000",
            "$[yyyymmdd]000000",
            "$[yyyymmdd-7]",
        ],
        [
            "15 0 1 * *",
            "$[add_months(yyyymmdd,-1)]000000",
            "$[yyyymmdd]000000",
            "$[add_months(yyyymm,-1)]",
        ],
    ] {
        assert_a_year_tiles(&cron(scenario));
    }
}

#[test]
fn days_tile_where_the_clocks_change_at_midnight() {
    for zone in ["America/Havana", "America/Santiago"] {
        let file = scheduled(zone, "every = '1d'");
        assert_eq!(assert_tiles(&file, "2026-01-01", "2027-01-01").len(), 365);
    }
}

#[test]
fn a_repeated_hour_has_its_own_partition_and_a_skipped_one_has_none() {
    let file = scheduled("America/New_York", "every = '1h'");
    let autumn = assert_tiles(&file, "2026-11-01", "2026-11-02");
    assert_eq!(autumn.len(), 25);
    assert_eq!(
        labels(&autumn[1..4]),
        ["pt=2026110101", "pt=2026110101_2", "pt=2026110102"]
    );
    let spring = assert_tiles(&file, "2026-03-08", "2026-03-09");
    assert_eq!(spring.len(), 23);
    assert_eq!(labels(&spring[1..3]), ["pt=2026030801", "pt=2026030803"]);
}

#[test]
fn stepping_back_meets_the_runs_of_stepping_forward() {
    for (zone, day) in CHANGES {
        for schedule in ["every = '20m'\ndelay = '7m'", "every = '2h'", &cron(HOURLY)] {
            let file = scheduled(zone, schedule);
            let slots = assert_tiles(&file, day, &format!("{day}T06:00"));
            for pair in slots.windows(2) {
                let just_before = pair[1].at - jiff::SignedDuration::from_millis(1);
                assert_eq!(
                    file.previous_slot(NONE, just_before).unwrap().unwrap(),
                    pair[0]
                );
                assert_eq!(
                    file.previous_slot(NONE, pair[1].at).unwrap().unwrap(),
                    pair[1]
                );
                assert_eq!(file.next_slot(NONE, just_before).unwrap().unwrap(), pair[1]);
            }
        }
    }
}

#[test]
fn an_outside_scheduler_that_calls_each_real_hour_misses_no_time() {
    let file = parse(&JOB.replace("Asia/Shanghai", "America/New_York")).unwrap();
    let given = parameters(&[
        ("startTime", HOURLY[1]),
        ("endTime", HOURLY[2]),
        ("partition", HOURLY[3]),
    ]);
    for first in [time("2026-03-08T04:15Z"), time("2026-11-01T03:15Z")] {
        let calls = first.series(jiff::Span::new().hours(1)).take(8);
        let window = |at: Timestamp| file.resolve(&given, Some(at)).unwrap().window().unwrap();
        let mut windows: Vec<Window> = calls.map(window).collect();
        windows.dedup();
        assert!(
            windows.windows(2).all(|pair| pair[0].end == pair[1].start),
            "{windows:?}"
        );
    }
}

#[test]
fn every_names_a_partition_after_the_last_window_that_is_due() {
    for (schedule, partition) in [
        ("every = '5m'", "pt=202701021005"),
        ("every = '1h'", "pt=2027010209"),
        ("every = '1h'\ndelay = '15m'", "pt=2027010208"),
        ("every = '1 day'", "pt=20270101"),
        ("every = '1w'", "pt=20261221"),
        ("every = '1 month'", "pt=20261201"),
    ] {
        let slot = scheduled("Asia/Tokyo", schedule).slot(NONE, time("2027-01-02T10:14+09"));
        assert_eq!(slot.unwrap().partition.to_string(), partition, "{schedule}");
    }
}

#[test]
fn a_schedule_that_does_not_tile_is_refused_unless_it_means_to() {
    let [_, start, end, partition] = HOURLY;
    for (scenario, cause, waiver) in [
        (
            ["0 */2 * * *", start, end, partition],
            "leave out",
            "allow_gaps",
        ),
        (
            ["0 * * * 1-5", start, end, partition],
            "leave out",
            "allow_gaps",
        ),
        (
            ["0 * * 1-10 *", start, end, partition],
            "leave out",
            "allow_gaps",
        ),
        (
            ["0 * * * *", "$[yyyymmddhh24-2/24]0000", end, partition],
            "both load",
            "allow_overlap",
        ),
        (
            ["0 * * * *", start, end, "$[yyyymmdd]"],
            "overwrite each other",
            "allow_overlap",
        ),
        (
            ["0 * * * *", start, end, "$[yyyymmddhh]"],
            "overwrite each other",
            "allow_overlap",
        ),
    ] {
        let check =
            |keys: String| scheduled("UTC", &keys).check_tiling(NONE, time("2027-01-04T00:00Z"));
        assert_refused(check(cron(scenario)), cause);
        check(format!("{waiver} = true\n{}", cron(scenario))).unwrap();
    }
}

#[test]
fn a_backfill_needs_a_window_that_moves() {
    let file = scheduled("UTC", "every = '1h'");
    let day = span(&file, "2027-01-02T00:30", "2027-01-03");
    assert_eq!(file.slots(NONE, day).unwrap().len(), 23);
    let fixed = parameters(&[
        ("startTime", "20270102090000"),
        ("endTime", "20270102100000"),
    ]);
    assert_refused(file.slots(&fixed, day), "does not move");
    assert_refused(parse(JOB).unwrap().slots(NONE, day), "has no schedule");
}
