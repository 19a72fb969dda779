//! The library example of `docs/adapter.md`. A test holds the two texts together.

use std::error::Error;
use std::path::Path;

use kakehi_adapter::{Ack, Adapter, Properties, Record};

pub async fn say_hello(client_file: &Path, topic: &str) -> Result<Ack, Box<dyn Error>> {
    let mut properties = Properties::default();
    properties.read_file(client_file)?;
    let adapter = Adapter::new(&properties)?;
    Ok(adapter.send(Record::new(topic, "hello")).await?)
}
