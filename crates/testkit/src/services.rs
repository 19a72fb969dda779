//! Finds what `cargo xtask test` has set up.

use std::path::{Path, PathBuf};

use kakehi_testservers::{ClusterBuilder, s3};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::Program;

/// One of the `KAKEHI_TEST_*` variables. A test never skips for want of its server.
pub fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run the tests with `cargo xtask test`"))
}

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.unwrap().join(path)
}

/// `prefix_` and random hex digits: a fit name for a topic, a group, a table or a database.
pub fn unique(prefix: &str) -> String {
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!("{prefix}_{}", &random[..12])
}

/// A loopback port that nothing listens on, and that no other test is given.
pub fn free_port() -> u16 {
    kakehi_testservers::free_port().unwrap()
}

/// The shared broker. It creates no topic by itself, deletes nothing, and takes any timestamp.
pub fn brokers() -> String {
    variable("KAKEHI_TEST_KAFKA")
}

/// A cluster of the test's own. Each broker costs several seconds of CPU: for faults on the wire,
/// put a [`Proxy`](crate::Proxy) before the shared one.
pub fn cluster() -> ClusterBuilder {
    ClusterBuilder::new(variable("KAKEHI_TEST_KAFKA_JARS"))
}

/// Kafka 2.6.0, with its ZooKeeper.
pub fn old_cluster() -> ClusterBuilder {
    ClusterBuilder::new(variable("KAKEHI_TEST_OLD_KAFKA_JARS")).with_zookeeper()
}

/// Python, with the packages of `xtask/python/test.txt`. Give it a script, or `-c` and code.
pub fn python() -> Program {
    Program::new(variable("KAKEHI_TEST_PYTHON")).env("PYTHONUTF8", "1")
}

/// Java, with Kafka's jars. Give it a class, such as one of Kafka's tools, or a source file.
pub fn java() -> Program {
    let jars = PathBuf::from(variable("KAKEHI_TEST_KAFKA_JARS"));
    Program::from(kakehi_testservers::java(&jars))
        .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
}

/// The URL of a new, empty PostgreSQL database.
pub fn new_database() -> String {
    let server = variable("KAKEHI_TEST_POSTGRES");
    let name = unique("test");
    let create = async {
        let mut connection = PgConnection::connect(&server).await?;
        let statement = AssertSqlSafe(format!("CREATE DATABASE {name}"));
        sqlx::raw_sql(statement).execute(&mut connection).await?;
        connection.close().await
    };
    // On a thread of its own, because the caller may be inside a runtime.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime
                .enable_all()
                .build()
                .unwrap()
                .block_on(create)
                .unwrap();
        });
    });
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

/// A folder of the test's own in the S3 server's one bucket.
pub struct S3 {
    /// `s3://bucket/prefix`
    pub url: String,
    /// `http://127.0.0.1:port`
    pub endpoint: String,
    pub bucket: &'static str,
    pub prefix: String,
    pub region: &'static str,
    pub access_key_id: &'static str,
    pub secret_access_key: &'static str,
}

pub fn s3() -> S3 {
    let prefix = unique("test");
    S3 {
        url: format!("s3://{}/{prefix}", s3::BUCKET),
        endpoint: variable("KAKEHI_TEST_S3"),
        bucket: s3::BUCKET,
        prefix,
        region: s3::REGION,
        access_key_id: s3::ACCESS_KEY_ID,
        secret_access_key: s3::SECRET_ACCESS_KEY,
    }
}
