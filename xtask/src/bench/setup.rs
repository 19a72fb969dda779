//! What the parts of a run share: the broker, the binary and the folders.

use std::cell::{OnceCell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use kakehi_testservers::{Cluster, ClusterBuilder, Daemon, free_port};
use tempfile::TempDir;

use super::{Args, Measured, Peer};
use crate::cache::Cache;
use crate::services::S3;
use crate::shell::{JDK, MAVEN, PYTHON, Run, build_release, repository, require};

pub struct Bench {
    /// The `kakehi` binary.
    pub binary: PathBuf,
    pub brokers: String,
    pub bridge: Option<String>,
    pub scale: f64,
    pub seed: u32,
    pub cache: Cache,
    /// A folder on disk that goes when the run ends.
    pub scratch: PathBuf,
    pub(super) peers: Vec<Peer>,
    /// The URL of a schema registry in which the standard event's Avro schema has the id 1.
    pub(super) registry: String,
    /// The last topic filled, which the next may delete to save disk.
    pub(super) last_topic: RefCell<String>,
    /// The broker, unless the user brought one.
    pub(super) cluster: Option<Cluster>,
    runs: u32,
    builds: bool,
    s3: OnceCell<S3>,
    _registry: Daemon,
    _scratch: TempDir,
}

impl Bench {
    pub(super) fn start(args: &Args) -> Result<Self> {
        require(&[JDK, MAVEN, PYTHON])?;
        let cache = Cache::open()?;
        let python = cache.python("test")?;
        cache.python("bench")?;
        let binary = match &args.binary {
            Some(path) => std::path::absolute(path)?,
            None if args.prepare => PathBuf::new(),
            None => build_release(&["--package", "kakehi"])?.join("kakehi"),
        };
        let scratch = TempDir::with_prefix_in("bench-", cache.path(""))?;
        let (cluster, brokers) = match &args.brokers {
            Some(brokers) => (None, brokers.clone()),
            None => {
                let cluster = start_broker(&cache, scratch.path())?;
                let brokers = cluster.brokers();
                (Some(cluster), brokers)
            }
        };
        let (registry_server, registry) = start_registry(&python, scratch.path())?;
        let clock = SystemTime::now().duration_since(UNIX_EPOCH)?;
        Ok(Self {
            binary,
            brokers,
            bridge: args.bridge.clone(),
            scale: args.scale,
            seed: args.seed.unwrap_or(clock.subsec_micros()),
            cache,
            scratch: scratch.path().into(),
            peers: args.peers.clone(),
            registry,
            last_topic: RefCell::default(),
            cluster,
            runs: args.runs,
            builds: args.binary.is_none(),
            s3: OnceCell::new(),
            _registry: registry_server,
            _scratch: scratch,
        })
    }

    /// An example of a product crate, built for release. So xtask itself imports none.
    pub fn example(&self, package: &str, name: &str) -> Result<PathBuf> {
        if self.builds {
            // Together with the binary, so that their dependencies have the same features.
            let packages = ["--package", "kakehi", "--package", package];
            build_release(&[&packages[..], &["--quiet", "--example", name]].concat())?;
        }
        Ok(self.binary.with_file_name("examples").join(name))
    }

    /// The fastest of `--runs` runs. Each gets an empty folder.
    pub fn fastest(&self, mut run: impl FnMut(&Path) -> Result<Measured>) -> Result<Measured> {
        let mut fastest = self.in_turns(&[()], |(), folder| run(folder))?;
        fastest.pop().context("nothing ran")
    }

    /// The fastest run of each rival. They take turns, so that a slow spell of the machine does not
    /// fall on one of them alone.
    pub fn in_turns<T: Copy>(
        &self,
        rivals: &[T],
        mut run: impl FnMut(T, &Path) -> Result<Measured>,
    ) -> Result<Vec<Measured>> {
        let mut fastest: Vec<Measured> = Vec::new();
        for _ in 0..self.runs {
            for (place, &rival) in rivals.iter().enumerate() {
                let cost = run(rival, self.folder()?.path())?;
                match fastest.get_mut(place) {
                    Some(best) if cost.seconds < best.seconds => *best = cost,
                    Some(_) => {}
                    None => fastest.push(cost),
                }
            }
        }
        Ok(fastest)
    }

    pub fn folder(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.scratch)?)
    }

    /// A script of `xtask/python/bench`.
    pub fn python(&self, script: &str) -> Command {
        let mut command = Command::new(self.cache.path("python/bin/python"));
        command.arg(repository("xtask/python/bench").join(script));
        command
    }

    pub(super) fn s3(&self) -> Result<&S3> {
        if let Some(running) = self.s3.get() {
            return Ok(running);
        }
        let started = S3::start(&S3::fetch(&self.cache)?)?;
        Ok(self.s3.get_or_init(|| started))
    }

    /// The broker's TLS listener, and the certificate to trust.
    pub(super) fn tls(&self) -> Result<(String, PathBuf)> {
        let cluster = self
            .cluster
            .as_ref()
            .context("TLS needs the benchmark's own broker")?;
        Ok((
            cluster.listener("TLS"),
            self.scratch.join("certificate.pem"),
        ))
    }

    pub(super) fn describe(&self) -> String {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpus
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        format!(
            "Scale {}, seed {}, best of {}, on {cores} cores ({}) that the broker shares.",
            self.scale,
            self.seed,
            self.runs,
            model.map_or(std::env::consts::ARCH, |(_, name)| name)
        )
    }
}

fn start_broker(cache: &Cache, folder: &Path) -> Result<Cluster> {
    Command::new("openssl")
        .current_dir(folder)
        .args([
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            "/CN=localhost",
        ])
        .args(["-addext", "subjectAltName=DNS:localhost"])
        .args(["-keyout", "key.pem", "-out", "certificate.pem"])
        .read()?;
    let [key, certificate] = ["key.pem", "certificate.pem"].map(|name| fs::read(folder.join(name)));
    let key_store = folder.join("broker.pem");
    fs::write(&key_store, [key?, certificate?].concat())?;
    ClusterBuilder::new(cache.jars("kafka")?)
        .for_speed()
        .keep_in(folder)
        .listener("TLS", "SSL")
        .set("ssl.keystore.type", "PEM")
        .set("ssl.keystore.location", key_store.display())
        .set("log.segment.delete.delay.ms", 0)
        .start()
}

/// Loaders only ever ask a registry for a schema by its id, so a folder of files serves.
fn start_registry(python: &Path, scratch: &Path) -> Result<(Daemon, String)> {
    let folder = scratch.join("registry");
    fs::create_dir_all(folder.join("schemas/ids"))?;
    let schema = fs::read_to_string(repository("xtask/schemas/event.avsc"))?;
    let reply = serde_json::json!({ "schema": schema });
    fs::write(folder.join("schemas/ids/1"), reply.to_string())?;

    let port = free_port()?.to_string();
    let mut server = Command::new(python);
    server
        .current_dir(&folder)
        .args(["-u", "-m", "http.server", "--bind", "127.0.0.1", &port]);
    let mut daemon = Daemon::start(&server, &scratch.join("registry.log"))?;
    daemon.wait_for_log("the schema registry", "Serving HTTP")?;
    Ok((daemon, format!("http://127.0.0.1:{port}")))
}
