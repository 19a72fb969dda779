//! `kakehi send` and `kakehi adapter`, and a sync under the same security settings.
#![allow(clippy::unwrap_used)]

mod secure_sync;
mod send;
mod serve;

use kakehi_testkit::{Home, Topic};

/// A home whose `client.properties` names these brokers.
fn home_for(brokers: &str) -> Home {
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    let text = format!("producer.bootstrap.servers={brokers}\n");
    home.write("client.properties", text);
    home
}

fn values(topic: &Topic) -> Vec<String> {
    let values = topic.read().into_iter().filter_map(|record| record.value);
    values.map(|v| String::from_utf8(v).unwrap()).collect()
}
