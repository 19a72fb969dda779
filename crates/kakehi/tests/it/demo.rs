//! `kakehi demo`, and the job that it leaves behind.

use std::fs;

use kakehi_testkit::{Home, Record, Signal, Topic, free_port, read_delta, wait_until};
use serde_json::json;

#[test]
fn the_demo_accounts_for_every_order_and_never_touches_an_earlier_one() {
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    let kept = home.write("kakehi-demo/orders.toml", "mine");
    let output = home.run("demo").success();
    assert!(output.stdout.contains("1 row added"), "{output}");
    assert_eq!(fs::read_to_string(kept).unwrap(), "mine");

    let table = |name| read_delta(home.path().join("kakehi-demo-2/warehouse").join(name));
    let orders = table("orders");
    let mut ids = orders.sorted("order_id");
    ids.dedup();
    assert_eq!((orders.rows.len(), ids.len()), (3_000, 3_000));
    assert_eq!(table("orders__dirty").rows.len(), 1);
    for row in &orders.rows {
        let hour = row["ordered_at"].as_str().unwrap()[..13].replace(['-', 'T'], "");
        assert_eq!(row["pt"], hour);
    }
}

#[test]
fn the_job_that_it_leaves_loads_a_real_topic() {
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    home.run("demo").success();
    let topic = Topic::new(1);
    let order = json!({ "order": { "id": 7, "amount": 1.5 } });
    topic.send([Record::json(&order).at(1_735_722_000_000)]);

    let job = fs::read_to_string(home.path().join("kakehi-demo/orders.toml")).unwrap();
    let edit = |line: &str| match line.split(' ').next() {
        Some("datasource") => format!("brokers = {:?}\n", topic.brokers()),
        Some("topic") => format!("topic = {:?}\n", topic.name()),
        Some("seek") => String::new(),
        _ => format!("{line}\n"),
    };
    home.write("orders.toml", job.lines().map(edit).collect::<String>());
    home.run("sync orders.toml --at 20250101100000").success();
    assert_eq!(
        home.sql("SELECT order_id FROM orders"),
        [json!({ "order_id": 7 })]
    );
}

#[test]
fn serving_loads_the_history_but_for_a_hole_and_stops_on_ctrl_c() {
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    let address = format!("127.0.0.1:{}", free_port());
    let mut demo = home
        .kakehi(["demo", "--serve", "--listen", &address])
        .spawn();
    demo.wait_for_line(&address);
    let inside = |arguments: &[&str]| home.kakehi(arguments).args(["--home", "kakehi-demo"]).run();
    let query = "SELECT count(DISTINCT pt) FROM orders";
    wait_until("the backfills", || {
        assert!(demo.is_running(), "{}", demo.stderr());
        let counted = inside(&["sql", query, "--format", "csv"]).stdout;
        counted
            .lines()
            .nth(1)
            .is_some_and(|count| count.parse::<u32>().unwrap() >= 115)
    });
    demo.signal(Signal::INT);
    demo.finish().success();
}
