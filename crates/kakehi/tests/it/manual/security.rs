//! `docs/security.md`, and the job reference's `kakehi.toml`, which needs a login too.

use std::fs;

use kakehi_testkit::maxcompute::{ACCESS_KEY_ID, ACCESS_KEY_SECRET};
use kakehi_testkit::{Topic, certificate, new_database, s3, secure_cluster, unique};

use super::desk::{Desk, commands};
use super::maxcompute::stand_in;
use super::registry::{self, Registry};

fn secure_desk() -> Desk {
    let topic = Topic::builder().on(&secure_cluster().brokers());
    Desk::on(topic.name(&unique("open")).create())
}

pub fn java_stores_open_mutual_tls(properties: &str) {
    let mut desk = secure_desk();
    desk.swap("k1.example.com:9093", &secure_cluster().listener("MUTUAL"))
        .swap("/etc/kafka/truststore.jks", &certificate("trust.jks"))
        .swap("/etc/kafka/client.jks", &certificate("client-kanji.jks"))
        .swap("changeit", "合言葉は秘密です")
        .write("client.properties", properties);
    desk.run("kakehi send --properties client.properties --topic orders --value hello");
    assert_eq!(desk.topic.end_offsets(), [1]);
}

pub fn https_takes_a_token_for_its_topics(block: &str, tokens: &str) {
    const TOKEN: &str = "0123456789abcdef";
    let mut desk = Desk::new();
    desk.swap("0.0.0.0:8443", "127.0.0.1:0")
        .export("SHOP_TOKEN", TOKEN);
    desk.write("client.properties", "bootstrap.servers=localhost:9092");
    desk.write("tokens.toml", tokens);
    for (name, from) in [
        ("chain.pem", "server.crt"),
        ("key.pem", "server.key"),
        ("ca.pem", "ca.crt"),
    ] {
        desk.home.write(name, fs::read(certificate(from)).unwrap());
    }
    let [serve] = commands(block);
    let (_server, url) = desk.start(&serve);
    let status = |topic: &str, token: &str| {
        desk.run(&format!(
            "curl --cacert ca.pem -o /dev/null -w '%{{http_code}}' -d hello \
             -H 'Authorization: Bearer {token}' {url}/topics/{topic}/records"
        ))
    };
    assert_eq!(status("orders", TOKEN), "200");
    assert_eq!(status("orders", "another"), "401");
    assert_eq!(status("payments", TOKEN), "403");
    assert_eq!(desk.topic.end_offsets(), [1]);
}

pub fn every_shared_data_source_answers(settings: &str) {
    let mut desk = secure_desk();
    let _registry = Registry::start(&mut desk, "https://registry:8081", "etl");
    let _maxcompute = stand_in(&mut desk);
    let login = "org.apache.kafka.common.security.plain.PlainLoginModule \
                 required username=\"alice\" password=\"alice-secret\";";
    desk.swap("k1:9093,k2:9093", &secure_cluster().listener("SASL"))
        .swap("s3://bucket/warehouse", &s3().url)
        .export("KAKEHI_STATE_URL", &new_database())
        .export("KAFKA_JAAS", login)
        .export("ALIBABA_CLOUD_ACCESS_KEY_ID", ACCESS_KEY_ID)
        .export("ALIBABA_CLOUD_ACCESS_KEY_SECRET", ACCESS_KEY_SECRET);
    let client = format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.truststore.location={}",
        certificate("trust.jks")
    );
    desk.write("client.properties", &client);
    desk.write("registry.pw", registry::PASSWORD);
    desk.write("kakehi.toml", settings);

    for (datasource, last_step) in [
        ("events", "registry"),
        ("odps_first", "sql"),
        ("lake", "write"),
    ] {
        let check = desk.attempt(&format!("kakehi check {datasource} --json"));
        let checkup = check.success().json();
        let steps = checkup["steps"].as_array().unwrap();
        assert_eq!(steps.last().unwrap()["name"], last_step);
    }
    desk.run("kakehi jobs");
    assert!(!desk.home.path().join(".kakehi/state.db").exists());
}
