//! `setting` to `[dirty]` and `[speed]`.

use super::typed;
use crate::Error;
use crate::document::{Node, Value};

pub(super) fn translate(setting: &Node, job: &mut Node) -> Result<(), Error> {
    setting.check_keys(&[
        "errorLimit",
        "speed",
        "timeZone",
        "locale",
        "executeMode",
        "jvmOption",
        "keyVersion",
    ])?;
    let none = Node::table();
    job.push("dirty", dirty(setting.get("errorLimit").unwrap_or(&none))?);
    job.push("speed", speed(setting.get("speed").unwrap_or(&none))?);
    Ok(())
}

fn dirty(limit: &Node) -> Result<Node, Error> {
    limit.check_keys(&["record", "percentage", "strategy"])?;
    let (zero, unlimited) = (Node::from(Value::Integer(0)), Node::from("unlimited"));
    let strategies = [
        ("ZeroTolerance", Some(&zero)),
        ("Tolerance", None),
        ("Ignore", Some(&unlimited)),
    ];
    let by_strategy = limit.get("strategy").map(|name| name.choose(&strategies));
    let records = by_strategy.transpose()?.flatten().or(limit.get("record"));
    let mut dirty = limit.becomes(Node::table());
    match (records, limit.get("percentage")) {
        (None, Some(fraction)) => dirty.push("max_fraction", typed(fraction)),
        _ => dirty.push("max_records", typed(records.unwrap_or(&unlimited))),
    }
    Ok(dirty)
}

fn speed(given: &Node) -> Result<Node, Error> {
    given.check_keys(&[
        "concurrent",
        "channel",
        "throttle",
        "mbps",
        "byte",
        "record",
        "dmu",
    ])?;
    // DataX writes 0 or -1 for "no limit".
    let limit = |key| {
        given
            .get(key)
            .filter(|node| !node.read().is_ok_and(|number: f64| number <= 0.0))
    };
    let mut speed = given.becomes(Node::table());
    if let Some(count) = limit("concurrent").or(limit("channel")) {
        speed.push("concurrency", typed(count));
    }
    match (limit("mbps"), limit("byte")) {
        (Some(rate), _) if given.optional("throttle")?.unwrap_or(true) => {
            speed.push("max_mb_per_second", typed(rate));
        }
        (_, Some(bytes)) => {
            let rate = bytes.read::<f64>()? / f64::from(1 << 20);
            speed.push("max_mb_per_second", bytes.becomes(Value::Float(rate)));
        }
        _ => {}
    }
    if let Some(rate) = limit("record") {
        speed.push("max_records_per_second", typed(rate));
    }
    Ok(speed)
}
