//! Certificates in every format, and brokers that demand them. Each is made once for a process.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::{Cluster, ClusterBuilder, Program, cluster, old_cluster, python, repository};

/// The path of one of the files that `scripts/certificates.sh` writes.
pub fn certificate(name: &str) -> String {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = tempfile::TempDir::with_prefix("certificates-").unwrap();
        let script = Program::new("sh").arg(repository("crates/testkit/scripts/certificates.sh"));
        script.current_dir(&folder).run().success();
        folder.keep()
    });
    Path::display(&FOLDER.join(name)).to_string()
}

/// The newest Kafka, with a listener for each case. It creates missing topics.
///
/// `MUTUAL` demands a client certificate. `SASL` takes `alice` with `alice-secret` by PLAIN or
/// SCRAM, and unsigned OAuth tokens. Callers of those two may only write and read topics named
/// `open...`, and may use no consumer group.
pub fn secure_cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
        let oauth = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule \
                     required unsecuredLoginStringClaim_sub=\"broker\";";
        let mut builder = secured(cluster())
            .set("auto.create.topics.enable", true)
            .set(
                "authorizer.class.name",
                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            )
            .set(
                "listener.name.sasl.sasl.enabled.mechanisms",
                "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            )
            .set("listener.name.sasl.scram-sha-256.sasl.jaas.config", scram)
            .set("listener.name.sasl.scram-sha-512.sasl.jaas.config", scram)
            .set("listener.name.sasl.oauthbearer.sasl.jaas.config", oauth);
        let store = |name| certificate(name);
        for (name, key, value) in [
            ("tls12", "ssl.enabled.protocols", "TLSv1.2".into()),
            ("tls13", "ssl.enabled.protocols", "TLSv1.3".into()),
            (
                "othername",
                "ssl.keystore.location",
                store("other-name.p12"),
            ),
            ("cnonly", "ssl.keystore.location", store("cn-only.p12")),
            ("expired", "ssl.keystore.location", store("expired.p12")),
        ] {
            let listening = builder.listener(&name.to_uppercase(), "SSL");
            builder = listening.set(&format!("listener.name.{name}.{key}"), value);
        }
        start(builder, &["scram"])
    });
    &CLUSTER
}

/// Kafka 2.6.0 with `MUTUAL`, and `SASL` for PLAIN, under the same ACLs.
pub fn old_secure_cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let authorizer = "kafka.security.authorizer.AclAuthorizer";
        let builder = secured(old_cluster())
            .set("authorizer.class.name", authorizer)
            .set("sasl.enabled.mechanisms", "PLAIN");
        start(builder, &[])
    });
    &CLUSTER
}

fn secured(builder: ClusterBuilder) -> ClusterBuilder {
    let plain = "org.apache.kafka.common.security.plain.PlainLoginModule \
                 required user_alice=\"alice-secret\";";
    builder
        .set("super.users", "User:ANONYMOUS")
        .set("ssl.keystore.type", "PKCS12")
        .set("ssl.keystore.location", certificate("server.p12"))
        .set("ssl.keystore.password", "store-secret")
        .set("ssl.truststore.location", certificate("trust.jks"))
        .set("ssl.truststore.password", "store-secret")
        .listener("MUTUAL", "SSL")
        .set("listener.name.mutual.ssl.client.auth", "required")
        .listener("SASL", "SASL_SSL")
        .set("listener.name.sasl.plain.sasl.jaas.config", plain)
}

fn start(builder: ClusterBuilder, options: &[&str]) -> Cluster {
    let cluster = builder.start().unwrap();
    let script = python().arg(repository("crates/testkit/python/kafka_access.py"));
    script.arg(cluster.brokers()).args(options).run().success();
    cluster
}
