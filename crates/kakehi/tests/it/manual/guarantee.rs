//! `docs/guarantee.md`

use super::desk::{Desk, commands, untimed};

pub fn a_late_order_reaches_its_hour(block: &str, summary: &str) {
    let desk = Desk::with_orders();
    let [.., last] = commands::<3>(block).map(|command| desk.run(&command));
    assert_eq!(untimed(&last), untimed(summary));
    assert_eq!(desk.rows("pt"), ["2027010209"; 4]);
}
