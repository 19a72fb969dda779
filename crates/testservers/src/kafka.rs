//! Apache Kafka, started from its jars.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::{Daemon, free_port};

/// Settings under which a broker keeps whatever a test writes, and starts quickly.
const SETTINGS: &[(&str, &str)] = &[
    ("auto.create.topics.enable", "false"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("inter.broker.listener.name", "PLAINTEXT"),
    ("log.cleaner.backoff.ms", "500"),
    ("log.cleaner.dedupe.buffer.size", "8388608"),
    ("log.index.size.max.bytes", "1048576"),
    ("log.message.timestamp.after.max.ms", "9223372036854775807"),
    ("log.retention.ms", "-1"),
    ("offsets.topic.num.partitions", "1"),
    ("transaction.state.log.min.isr", "1"),
    ("transaction.state.log.num.partitions", "1"),
];

/// Skips the optimising compiler, which costs a short-lived JVM more than it gives.
const QUICK_JVM: &[&str] = &["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

/// `java` with a folder of jars on its class path, logging only warnings.
pub fn java(jars: &Path) -> Command {
    let mut command = Command::new("java");
    command
        .arg("-Dfile.encoding=UTF-8")
        .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        .arg("-cp")
        .arg(jars.join("*"));
    command
}

/// Describes a cluster. Every broker has a plain listener named `PLAINTEXT`.
#[must_use]
pub struct ClusterBuilder {
    jars: PathBuf,
    zookeeper: bool,
    brokers: usize,
    listeners: Vec<(String, String)>,
    settings: BTreeMap<String, String>,
    jvm_options: Vec<String>,
    folder: Option<PathBuf>,
    port: Option<u16>,
}

impl ClusterBuilder {
    pub fn new(jars: impl Into<PathBuf>) -> Self {
        Self {
            jars: jars.into(),
            zookeeper: false,
            brokers: 1,
            listeners: Vec::new(),
            settings: BTreeMap::new(),
            jvm_options: QUICK_JVM.iter().map(|&option| option.into()).collect(),
            folder: None,
            port: None,
        }
    }

    /// For the jars of a release that has no KRaft.
    pub fn with_zookeeper(mut self) -> Self {
        self.zookeeper = true;
        self
    }

    /// Each broker is also a controller, so three survive the loss of one.
    pub fn brokers(mut self, count: usize) -> Self {
        self.brokers = count;
        self
    }

    /// Adds a listener, such as `("MUTUAL", "SSL")`, which advertises itself as `localhost`. Its
    /// own settings are `listener.name.mutual.ssl...`.
    pub fn listener(mut self, name: &str, protocol: &str) -> Self {
        self.listeners.push((name.into(), protocol.into()));
        self
    }

    /// Sets a broker property, over ours. Backslashes in `value` are the properties file's.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.insert(key.into(), value.to_string());
        self
    }

    /// Adds an option for the JVM. The last of two that disagree wins.
    pub fn jvm_option(mut self, option: &str) -> Self {
        self.jvm_options.push(option.into());
        self
    }

    /// For a broker that lives long or is measured: the JVM's defaults, and room for big topics.
    pub fn for_speed(mut self) -> Self {
        self.jvm_options = vec!["-Xmx1g".into()];
        // Kafka's default. Without the delay, a group's first member takes every partition.
        self.set("group.initial.rebalance.delay.ms", 3000)
            .set("log.index.size.max.bytes", 10 << 20)
    }

    /// Keeps the logs in `folder`, to be found again by the next start, and not in a temporary one.
    pub fn keep_in(mut self, folder: &Path) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Fixes the first broker's plain port.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// Returns once every broker serves requests.
    pub fn start(self) -> Result<Cluster> {
        let scratch = TempDir::with_prefix("kafka-")?;
        let folder = self.folder.as_deref().unwrap_or(scratch.path());
        let mut brokers = (0..self.brokers)
            .map(|index| self.new_broker(index, folder))
            .collect::<Result<Vec<_>>>()?;
        let (zookeeper, quorum) = if self.zookeeper {
            let (daemon, port) = self.start_zookeeper(folder)?;
            (Some(daemon), format!("127.0.0.1:{port}"))
        } else {
            let voter = |broker: &Broker| format!("{}@127.0.0.1:{}", broker.id, broker.controller);
            (None, join(brokers.iter().map(voter)))
        };
        for broker in &mut brokers {
            self.configure(broker, &quorum)?;
            self.launch(broker)?;
        }
        brokers.iter_mut().try_for_each(Broker::wait_until_up)?;
        Ok(Cluster {
            brokers,
            _zookeeper: zookeeper,
            description: self,
            _scratch: scratch,
        })
    }

    fn new_broker(&self, index: usize, folder: &Path) -> Result<Broker> {
        let plain = match self.port {
            Some(port) if index == 0 => port,
            _ => free_port()?,
        };
        let mut addresses = BTreeMap::from([("PLAINTEXT".into(), format!("127.0.0.1:{plain}"))]);
        for (name, _) in &self.listeners {
            addresses.insert(name.clone(), format!("localhost:{}", free_port()?));
        }
        let id = index + 1;
        Ok(Broker {
            id,
            addresses,
            controller: free_port()?,
            folder: folder.join(format!("broker-{id}")),
            daemon: None,
        })
    }

    fn configure(&self, broker: &Broker, quorum: &str) -> Result<()> {
        let addresses = broker.addresses.iter();
        let advertised = join(addresses.map(|(name, address)| format!("{name}://{address}")));
        let mut listeners = advertised.replace("localhost", "127.0.0.1");
        let mut protocols = String::from("PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT");
        for (name, protocol) in &self.listeners {
            protocols += &format!(",{name}:{protocol}");
        }
        let (id, replicas) = (broker.id.to_string(), self.brokers.to_string());
        let data = broker.folder.join("data");
        let data = data.to_string_lossy();

        let mut settings: BTreeMap<&str, &str> = SETTINGS.iter().copied().collect();
        if self.zookeeper {
            settings.extend([("broker.id", id.as_str()), ("zookeeper.connect", quorum)]);
        } else {
            listeners += &format!(",CONTROLLER://127.0.0.1:{}", broker.controller);
            settings.extend([
                ("node.id", id.as_str()),
                ("process.roles", "broker,controller"),
                ("controller.listener.names", "CONTROLLER"),
                ("controller.quorum.voters", quorum),
            ]);
        }
        settings.extend([
            ("listeners", listeners.as_str()),
            ("advertised.listeners", &advertised),
            ("listener.security.protocol.map", &protocols),
            ("log.dirs", &data),
            ("offsets.topic.replication.factor", &replicas),
            ("transaction.state.log.replication.factor", &replicas),
        ]);
        settings.extend(self.settings.iter().map(|(k, v)| (k.as_str(), v.as_str())));
        let lines = settings
            .iter()
            .map(|(key, value)| format!("{key}={value}\n"));
        fs::create_dir_all(&broker.folder)?;
        fs::write(broker.properties(), lines.collect::<String>())?;
        if self.zookeeper {
            return Ok(());
        }
        self.format(broker, quorum)
    }

    fn format(&self, broker: &Broker, quorum: &str) -> Result<()> {
        if broker.folder.join("data/meta.properties").exists() {
            return Ok(());
        }
        // 22 characters of base64. The controller's port makes it differ between clusters.
        let port = quorum.rsplit(':').next().unwrap_or_default();
        let cluster_id = format!("kakehi{port:0>15}A");
        let output = java(&self.jars)
            .args(QUICK_JVM)
            .args(["kafka.tools.StorageTool", "format", "-t", &cluster_id, "-c"])
            .arg(broker.properties())
            .output()
            .context("starting java")?;
        ensure!(
            output.status.success(),
            "formatting Kafka's storage failed:\n{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }

    fn launch(&self, broker: &mut Broker) -> Result<()> {
        let mut command = java(&self.jars);
        command
            .args(&self.jvm_options)
            .arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info")
            .arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaServer=info")
            .arg("kafka.Kafka")
            .arg(broker.properties());
        broker.daemon = Some(Daemon::start(&command, &broker.folder.join("log"))?);
        Ok(())
    }

    fn start_zookeeper(&self, folder: &Path) -> Result<(Daemon, u16)> {
        let port = free_port()?;
        let settings = folder.join("zookeeper.properties");
        let data = folder.join("zookeeper");
        fs::write(
            &settings,
            format!(
                "dataDir={}\nclientPort={port}\nclientPortAddress=127.0.0.1\n\
                 admin.enableServer=false\nforceSync=no\n",
                data.display()
            ),
        )?;
        let mut command = java(&self.jars);
        command
            .args(QUICK_JVM)
            .arg("org.apache.zookeeper.server.ZooKeeperServerMain")
            .arg(settings);
        let mut daemon = Daemon::start(&command, &folder.join("zookeeper.log"))?;
        daemon.wait_until("ZooKeeper", |_| {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        })?;
        Ok((daemon, port))
    }
}

struct Broker {
    id: usize,
    addresses: BTreeMap<String, String>,
    controller: u16,
    folder: PathBuf,
    daemon: Option<Daemon>,
}

impl Broker {
    fn properties(&self) -> PathBuf {
        self.folder.join("server.properties")
    }

    fn wait_until_up(&mut self) -> Result<()> {
        let daemon = self.daemon.as_mut().context("the broker is not running")?;
        daemon.wait_until("Kafka", |daemon| {
            let log = daemon.log();
            log.contains("] Kafka Server started") || log.contains("] started")
        })
    }
}

/// Running brokers, numbered from 1 as Kafka's metadata shows them. They are killed on drop.
pub struct Cluster {
    brokers: Vec<Broker>,
    _zookeeper: Option<Daemon>,
    description: ClusterBuilder,
    _scratch: TempDir,
}

impl Cluster {
    /// The plain listeners, as `bootstrap.servers`.
    pub fn brokers(&self) -> String {
        self.listener("PLAINTEXT")
    }

    /// The listeners of that name, as `bootstrap.servers`.
    pub fn listener(&self, name: &str) -> String {
        let named = |broker: &Broker| broker.addresses.get(name).cloned();
        join(self.brokers.iter().filter_map(named))
    }

    /// Ends a broker as a crash would.
    pub fn kill(&mut self, id: usize) -> Result<()> {
        self.end(id, Signal::KILL)
    }

    /// Shuts a broker down cleanly.
    pub fn stop(&mut self, id: usize) -> Result<()> {
        self.end(id, Signal::TERM)
    }

    /// Starts a killed or stopped broker again, with its data and on its ports.
    pub fn restart(&mut self, id: usize) -> Result<()> {
        let broker = find(&mut self.brokers, id)?;
        ensure!(broker.daemon.is_none(), "broker {id} is still running");
        self.description.launch(broker)?;
        broker.wait_until_up()
    }

    /// What the running brokers have logged.
    pub fn log(&self) -> String {
        let daemons = self.brokers.iter().flat_map(|broker| &broker.daemon);
        daemons.map(Daemon::log).collect()
    }

    fn end(&mut self, id: usize, signal: Signal) -> Result<()> {
        let daemon = find(&mut self.brokers, id)?.daemon.take();
        daemon.context("the broker is not running")?.stop(signal)
    }
}

fn find(brokers: &mut [Broker], id: usize) -> Result<&mut Broker> {
    let found = brokers.iter_mut().find(|broker| broker.id == id);
    found.with_context(|| format!("there is no broker {id}; they are numbered from 1"))
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(",")
}
