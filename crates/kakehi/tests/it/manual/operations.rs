//! `docs/operations.md`

use kakehi_testkit::{new_database, python, wait_until};

use super::desk::Desk;

pub fn the_state_goes_to_postgresql(settings: &str) {
    let mut desk = Desk::with_orders();
    desk.write("kakehi.toml", settings);
    desk.export("KAKEHI_STATE_URL", &new_database()).load();
    desk.run("kakehi wait orders.toml --at '2027-01-02 10:15' --timeout 0s");
    assert!(!desk.home.path().join(".kakehi/state.db").exists());
}

/// No Prometheus evaluates the rules.
pub fn the_alerts_name_series_that_are_served(rules: &str) {
    let script = "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))";
    let rules = python().args(["-c", script]).stdin(rules).run().success();
    let rules = rules.json();
    let rules = rules["groups"][0]["rules"].as_array().unwrap().iter();
    let series = rules.map(|rule| rule["expr"].as_str().unwrap().split(' ').next().unwrap());
    // Prometheus makes `up` itself.
    let series = Vec::from_iter(series.filter(|name| !name.starts_with("up{")));
    assert!(!series.is_empty());

    let desk = Desk::with_orders();
    desk.run("kakehi publish orders.toml --from 2027-01-02T10:15");
    let (_server, url) = desk.start("kakehi serve");
    desk.run("kakehi wait orders --at 2027-01-02T10:15");
    wait_until(&format!("{series:?} in /metrics"), || {
        let metrics = desk.run(&format!("curl --fail {url}/metrics"));
        let is_served = |name: &&str| {
            let mut rests = metrics.lines().filter_map(|line| line.strip_prefix(*name));
            rests.any(|rest| rest.starts_with([' ', '{']))
        };
        series.iter().all(is_served)
    });
}
