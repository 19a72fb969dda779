//! The library call: `send PROPERTIES TOPIC VALUE` sends one record and prints its ack.

use std::path::Path;

use kakehi_adapter::{Adapter, Properties, Record};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, topic, value] = arguments.as_slice() else {
        return Err("usage: send PROPERTIES TOPIC VALUE".into());
    };
    let mut properties = Properties::default();
    properties.read_file(Path::new(file))?;
    let adapter = Adapter::new(&properties)?;
    let ack = adapter.send(Record::new(topic, value.clone())).await?;
    println!("partition {}, offset {}", ack.partition, ack.offset);
    Ok(())
}
