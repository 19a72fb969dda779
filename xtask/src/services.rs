//! The servers, other than Kafka, that tests share.

use std::fs;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use kakehi_testservers::{Daemon, Signal, free_port, s3};
use tempfile::TempDir;

use crate::cache::Cache;
use crate::shell::{CURL, Run, find};

const NOBODY: u32 = 65534;

pub struct Postgres {
    pub url: String,
    daemon: Option<Daemon>,
    _folder: TempDir,
}

impl Postgres {
    /// The folder of Debian's programs, or else of conda-forge's.
    pub fn fetch(cache: &Cache) -> Result<PathBuf> {
        let versions = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten();
        let folders = versions.map(|version| version.path().join("bin"));
        if let Some(debian) = folders.filter(|bin| bin.join("initdb").exists()).max() {
            return Ok(debian);
        }
        ensure!(
            !is_root(),
            "PostgreSQL is missing. It will not run as root, and no other user can read root's \
             cache. To install it: apt-get install postgresql"
        );
        cache.conda("postgresql", "17")
    }

    pub fn start(bin: &Path) -> Result<Self> {
        // Not under TMPDIR, which the other user may be unable to enter.
        let folder = TempDir::with_prefix_in("kakehi-postgres-", "/tmp")?;
        if is_root() {
            chown(folder.path(), Some(NOBODY), Some(NOBODY))?;
        }
        let program = |name: &str| {
            let mut command = unprivileged(&bin.join(name));
            command.current_dir(folder.path()).args(["-D", "data"]);
            command
        };
        program("initdb")
            .args(["--auth=trust", "--username=kakehi", "--encoding=UTF8"])
            .args(["--no-locale", "--no-sync"])
            .read()?;
        let port = free_port()?;
        let mut server = program("postgres");
        server
            .args(["-h", "127.0.0.1", "-p", &port.to_string()])
            .args([
                "--unix_socket_directories=",
                "--fsync=off",
                "--max_connections=300",
            ]);
        let mut daemon = Daemon::start(&server, &folder.path().join("log"))?;
        daemon.wait_for_log("PostgreSQL", "ready to accept connections")?;
        Ok(Self {
            url: format!("postgres://kakehi@127.0.0.1:{port}/postgres"),
            daemon: Some(daemon),
            _folder: folder,
        })
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Killed, it would leave its shared memory behind.
        let _ = self.daemon.take().map(|daemon| daemon.stop(Signal::INT));
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn unprivileged(program: &Path) -> Command {
    if !is_root() {
        return Command::new(program);
    }
    let mut command = Command::new("setpriv");
    command
        .args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")])
        .arg("--clear-groups")
        .arg(program);
    command
}

/// SeaweedFS, as an S3 server with one bucket.
pub struct S3 {
    pub endpoint: String,
    _daemon: Daemon,
    _folder: TempDir,
}

impl S3 {
    /// The `weed` on the `PATH`, or else conda-forge's.
    pub fn fetch(cache: &Cache) -> Result<PathBuf> {
        match find(&["weed"]) {
            Some(installed) => Ok(installed),
            None => Ok(cache.conda("seaweedfs", "4.18")?.join("weed")),
        }
    }

    pub fn start(weed: &Path) -> Result<Self> {
        let folder = TempDir::with_prefix("kakehi-s3-")?;
        let port = free_port()?;
        let mut server = Command::new(weed);
        server
            .current_dir(folder.path())
            .env("AWS_ACCESS_KEY_ID", s3::ACCESS_KEY_ID)
            .env("AWS_SECRET_ACCESS_KEY", s3::SECRET_ACCESS_KEY)
            .args([
                "server",
                "-dir=.",
                "-ip=127.0.0.1",
                "-s3",
                "-s3.port.iceberg=0",
            ])
            .args(["-master.peers=none", "-master.telemetry=false"])
            .args([
                "-master.volumeSizeLimitMB=1024",
                "-volume.max=100",
                "-volume.minFreeSpace=0",
            ])
            .args([
                "-filer.localSocket=filer.socket",
                "-s3.localSocket=s3.socket",
            ])
            .arg(format!("-s3.port={port}"))
            .arg(format!("-s3.port.grpc={}", free_port()?));
        for part in ["master", "volume", "filer"] {
            server.arg(format!("-{part}.port={}", free_port()?));
            server.arg(format!("-{part}.port.grpc={}", free_port()?));
        }
        let mut daemon = Daemon::start(&server, &folder.path().join("log"))?;

        let endpoint = format!("http://127.0.0.1:{port}");
        let bucket = format!("{endpoint}/{}", s3::BUCKET);
        // It answers before it can store anything, and after its first object it stalls for some
        // 15 seconds. So the proof that it is up is a second stored object.
        daemon.wait_until("SeaweedFS", |_| {
            let _ = put(&bucket, "");
            ["first", "second"]
                .iter()
                .all(|key| put(&format!("{bucket}/{key}"), key).is_ok())
        })?;
        Ok(Self {
            endpoint,
            _daemon: daemon,
            _folder: folder,
        })
    }
}

fn put(url: &str, body: &str) -> Result<String> {
    CURL.command()?
        .args(["--silent", "--fail", "--noproxy", "*", "--max-time", "20"])
        .args(["--aws-sigv4", &format!("aws:amz:{}:s3", s3::REGION)])
        .args([
            "--user",
            &format!("{}:{}", s3::ACCESS_KEY_ID, s3::SECRET_ACCESS_KEY),
        ])
        .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
        .args(["--request", "PUT", "--data-binary", body, url])
        .read()
}
