//! Reads a whole topic on every core, and only counts it: the benchmark's yardstick.
//!
//! `fetch TOPIC KEY=VALUE...`, with the settings of a Java client.

use std::error::Error;
use std::thread;
use std::time::Duration;

use kakehi_kafka::{Connection, KafkaPartition, OffsetRange, Properties, ReadError, Topic};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MEMORY_PER_READER: usize = 64 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().ok_or("usage: fetch TOPIC KEY=VALUE...")?;
    let mut properties = Properties::default();
    for setting in arguments {
        let (key, value) = setting.split_once('=').ok_or("a setting is KEY=VALUE")?;
        properties.set(key, value, "the command line");
    }
    let connection = Connection::for_reading(&properties)?;
    let topic = Topic::open(&connection, &name, Duration::from_secs(60))?;
    let ranges: Vec<_> = topic
        .extents(&topic.partitions())?
        .into_iter()
        .map(|(partition, extent)| (partition, extent.readable()))
        .collect();

    let share = ranges
        .len()
        .div_ceil(thread::available_parallelism()?.get());
    let records = thread::scope(|scope| {
        let shares = ranges.chunks(share);
        let readers: Vec<_> = shares
            .map(|share| scope.spawn(|| count(&topic, share)))
            .collect();
        let counts = readers
            .into_iter()
            .map(|reader| Ok(reader.join().or(Err("a reader failed"))??));
        counts.sum::<Result<usize, Box<dyn Error>>>()
    })?;
    println!("{records}");
    Ok(())
}

fn count(topic: &Topic, ranges: &[(KafkaPartition, OffsetRange)]) -> Result<usize, ReadError> {
    let mut reader = topic.reader(ranges, MEMORY_PER_READER)?;
    let mut records = 0;
    while let Some(batch) = reader.next_batch()? {
        records += batch.len();
    }
    Ok(records)
}
