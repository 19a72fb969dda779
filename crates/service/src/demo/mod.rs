//! The demo's world: a stand-in broker, a shop that sends orders to it, and a home of its own.

mod orders;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use kakehi_job::{JobFile, Parameters, Window};
use kakehi_kafka::{MockKafka, Producer, Properties, Record};

use self::orders::Shop;
use crate::{Error, Home, JobText, PublishOptions, Result, Summary, SyncOptions};

const TOPIC: &str = "orders";
const JOB_FILE: &str = "orders.toml";
const JOB: &str = include_str!("orders.toml");
const CONFIG: &str = r#"[datasources.shop]
type = "kafka"
brokers = "BROKERS"   # a stand-in, which stops with the demo
seek = "scan"   # it cannot look up a time
"#;

pub struct Demo {
    home: Home,
    job: JobFile,
    shop: Shop,
    producer: Producer,
    /// Last, so that the producer has closed before its broker goes.
    _kafka: MockKafka,
}

impl Home {
    /// Makes a new folder in this home, with a job whose windows last `every`, such as `1h`.
    pub fn demo(&self, every: &str) -> Result<Demo> {
        let kafka = MockKafka::start(TOPIC, 3).map_err(Error::failed)?;
        let mut properties = Properties::default();
        properties.set("bootstrap.servers", kafka.brokers(), "the demo");
        let producer = Producer::new(&properties)?;

        let folder = new_folder(self.path())?;
        let write = |name, text| {
            let path = folder.join(name);
            std::fs::write(&path, text).map_err(|cause| Error::unwritable(&path, &cause))?;
            Ok::<_, Error>(path)
        };
        write("kakehi.toml", CONFIG.replace("BROKERS", kafka.brokers()))?;
        let path = write(JOB_FILE, JOB.replace("EVERY", every))?;
        let home = Self::open(&folder)?;
        Ok(Demo {
            job: home.job_file(&path)?,
            home,
            shop: Shop::new(),
            producer,
            _kafka: kafka,
        })
    }
}

/// An earlier demo's folder is never reused: its job may have become somebody's own.
fn new_folder(parent: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(parent).map_err(|cause| Error::unwritable(parent, &cause))?;
    let (mut folder, mut number) = (parent.join("kakehi-demo"), 1);
    loop {
        match std::fs::create_dir(&folder) {
            Ok(()) => return Ok(folder),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(cause) => return Err(Error::unwritable(&folder, &cause)),
        }
        folder = parent.join(format!("kakehi-demo-{number}"));
    }
}

impl Demo {
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Sends `count` orders stamped inside `span`. Some are out of order, and one is dirty.
    pub async fn send_history(&mut self, span: Window, count: usize) -> Result<()> {
        let records = self.shop.history(span, count);
        self.send(records).await
    }

    /// Sends one order stamped `time`, in epoch milliseconds.
    pub async fn send_order(&mut self, time: i64) -> Result<()> {
        let record = self.shop.order(time);
        self.send(vec![record]).await
    }

    /// Sends a few orders a second, now and then a late or a dirty one, until dropped or failed.
    pub async fn keep_sending(&mut self) -> Result<()> {
        loop {
            let record = self.shop.live(Timestamp::now().as_millisecond());
            self.send(vec![record]).await?;
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
    }

    /// Loads the window that ends at `end`, exactly as `kakehi sync --at` does.
    pub async fn load(&self, end: Timestamp) -> Result<Summary> {
        let job = self.job.resolve(&Parameters::new(), Some(end))?;
        self.home.sync(&job, &SyncOptions::default()).await
    }

    /// Publishes the job, and queues a backfill of each span for the scheduler.
    pub async fn publish(&self, backfills: &[Window]) -> Result<()> {
        let text = JobText {
            file_name: JOB_FILE.to_owned(),
            text: self.job.text().to_owned(),
            parameters: Parameters::new(),
        };
        self.home
            .publish(&[text], &PublishOptions::default())
            .await?;
        for &span in backfills {
            self.home.start_backfill(self.job.name(), span).await?;
        }
        Ok(())
    }

    async fn send(&self, records: Vec<Record>) -> Result<()> {
        let mut deliveries = Vec::new();
        for record in records {
            deliveries.push(self.producer.enqueue(record).await.map_err(Error::failed)?);
        }
        try_join_all(deliveries).await.map_err(Error::failed)?;
        Ok(())
    }
}
