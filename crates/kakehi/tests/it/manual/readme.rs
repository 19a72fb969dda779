//! The README, and the console's page, which starts the same way.

use kakehi_testkit::Signal;

use super::desk::{Desk, NINE_UTC, commands, untimed};

pub fn the_first_command_is_the_demo(block: &str) {
    let [demo, test] = commands(block);
    let mut desk = Desk::new();
    let printed = desk.swap("cargo run --", "kakehi").run(&demo);
    assert!(printed.contains("3. Query the table"), "{printed}");
    // That one is running now.
    assert_eq!(test, "cargo xtask test");
}

pub fn a_topic_becomes_a_table(block: &str, summary: &str) {
    let desk = Desk::new();
    desk.send_orders(NINE_UTC);
    let [_, loaded, rows, verdict] = commands(block).map(|command| desk.run(&command));
    assert_eq!(untimed(&loaded), untimed(summary));
    assert_eq!(rows.matches("| 2027010209 |").count(), 3, "{rows}");
    assert!(verdict.contains("agrees with Kafka"), "{verdict}");
}

pub fn the_demo_serves_the_console(block: &str) {
    let desk = Desk::new();
    let [demo] = commands(block);
    let (mut demo, url) = desk.start(&demo);
    let page = desk.run(&format!("curl --fail {url}/"));
    assert!(page.contains("<title>kakehi"), "{page}");
    demo.signal(Signal::INT);
    demo.finish().success();
}
