//! `docs/dataworks.md`

use super::desk::{Desk, NINE};

pub fn a_json_job_runs_and_converts(
    settings: &str,
    json: &str,
    sync: &str,
    convert: &str,
    toml: &str,
) {
    let desk = Desk::new();
    desk.send_orders(NINE);
    desk.write("kakehi.toml", settings);
    desk.write("orders.json", json);
    desk.run(sync);
    desk.assert_orders_are_loaded();

    desk.run(convert);
    assert_eq!(desk.run("cat orders.toml"), toml);
    assert_eq!(desk.run("kakehi jobs show orders"), toml);
    assert_eq!(desk.load()["partitions"][0]["replaced"], 3);
}
