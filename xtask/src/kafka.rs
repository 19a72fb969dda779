use anyhow::Result;
use kakehi_testservers::ClusterBuilder;

use crate::cache::{Cache, remove};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 9092)]
    port: u16,
    /// Delete the topics that earlier runs left
    #[arg(long)]
    clean: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let cache = Cache::open()?;
    let folder = cache.path(&format!("broker-{}", args.port));
    if args.clean {
        remove(&folder)?;
    }
    let kafka = ClusterBuilder::new(cache.jars("kafka")?)
        .keep_in(&folder)
        .port(args.port)
        .for_speed()
        .set("auto.create.topics.enable", true)
        .set("num.partitions", 3)
        .start()?;
    println!(
        "Apache Kafka is up at {}. Ctrl-C stops it.",
        kafka.brokers()
    );
    println!(
        "Sending to a topic creates it. The data stays in {}.",
        folder.display()
    );
    loop {
        std::thread::park();
    }
}
