//! One properties file serves a send and a sync, for a user who has no consumer-group ACL.

use kakehi_testkit::{
    Cluster, Home, Output, Topic, certificate, old_secure_cluster, secure_cluster, unique,
};
use serde_json::json;

const PLAIN: &str = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n\
    sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
    required username=\"alice\" password=\"alice-secret\";";

fn mutual() -> String {
    format!(
        "producer.security.protocol=SSL\nproducer.ssl.keystore.location={}\n\
         producer.ssl.keystore.password=store-secret\nproducer.ssl.key.password=key-secret",
        certificate("client.jks")
    )
}

/// A home with `client.properties` and `job.toml`, for a new topic.
fn prepare(cluster: &Cluster, listener: &str, security: &str) -> (Home, Topic) {
    let topic = Topic::builder().on(&cluster.brokers()).partitions(2);
    let topic = topic.name(&unique("open")).create();
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    let (brokers, trust) = (cluster.listener(listener), certificate("trust.jks"));
    home.write(
        "client.properties",
        format!("bootstrap.servers={brokers}\nssl.truststore.location={trust}\n{security}"),
    );
    let job = format!(
        "name = 'secure'
         [source]
         brokers = '{brokers}'
         properties = 'client.properties'
         topic = '{}'
         start = '2024-01-01T00:00:00'
         end = '2024-01-02T00:00:00'
         [destination]
         table = 'secure'
         partition = 'pt=1'
         [columns]
         n = {{ from = 'n', type = 'bigint' }}",
        topic.name()
    );
    home.write("job.toml", job);
    (home, topic)
}

fn send_and_sync(cluster: &Cluster, listener: &str, security: &str) {
    let (home, topic) = prepare(cluster, listener, security);
    let send = home.kakehi(["send", "--properties", "client.properties"]);
    let send = send.args(["--topic", topic.name(), "--timestamp", "1704100000000"]);
    send.stdin("{\"n\":1}\n{\"n\":2}\n").run().success();
    let sync = home.run("sync job.toml --json").success();
    assert_eq!(sync.json()["rows"], json!(2));
    assert_shows_no_secret(&sync);
}

fn assert_shows_no_secret(output: &Output) {
    let text = format!("{}{}", output.stdout, output.stderr);
    assert!(!text.contains("-secret"), "{text}");
}

#[test]
fn the_newest_kafka_serves_a_send_and_a_sync_over_mutual_tls_and_sasl() {
    let scram = PLAIN.replace("=PLAIN", "=SCRAM-SHA-512");
    let scram = scram.replace("plain.Plain", "scram.Scram");
    send_and_sync(secure_cluster(), "MUTUAL", &mutual());
    send_and_sync(secure_cluster(), "SASL", &scram);
}

#[test]
fn kafka_2_6_serves_a_send_and_a_sync_over_mutual_tls_and_sasl() {
    send_and_sync(old_secure_cluster(), "MUTUAL", &mutual());
    send_and_sync(old_secure_cluster(), "SASL", PLAIN);
}

/// The test broker cannot check Amazon's signature. That it is shown a token, and refuses it as
/// no JWT, is as far as this can be tried.
#[test]
fn the_file_that_msk_hands_out_gets_as_far_as_the_login() {
    let iam = "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM\n\
        sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;\n\
        sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler";
    let (home, _topic) = prepare(secure_cluster(), "SASL", iam);
    // The test kit gives every program dummy AWS keys, so no metadata service is asked.
    let sync = home
        .kakehi(["sync", "job.toml"])
        .env("AWS_REGION", "eu-west-1");
    sync.run()
        .exits_with(1)
        .says("the broker refused the login");
}

#[test]
fn a_sync_names_the_reason_why_it_cannot_connect() {
    let tls = "security.protocol=SSL";
    for (listener, security, reason) in [
        ("OTHERNAME", tls, "for another host name"),
        (
            "TLS13",
            "security.protocol=SSL\nssl.protocol=TLSv1.2",
            "protocol mismatch",
        ),
        (
            "SASL",
            &PLAIN.replace("alice-", "no-"),
            "wrong user name, password",
        ),
    ] {
        let (home, _topic) = prepare(secure_cluster(), listener, security);
        assert_shows_no_secret(&home.run("sync job.toml").exits_with(1).says(reason));
    }
}
