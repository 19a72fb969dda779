//! What stops start-up, what only warns, and which of two settings wins.

use kakehi_adapter::{Adapter, Properties};
use kakehi_kafka::{Connection, Role};

use crate::support::{assert_says, try_adapter};

fn files(texts: &[&str]) -> Properties {
    let mut properties = Properties::default();
    for (index, text) in texts.iter().enumerate() {
        let name = format!("file{index}");
        properties.read_bytes(&name, text.as_bytes()).unwrap();
    }
    properties
}

#[test]
fn a_wrong_setting_stops_start_up_naming_file_line_and_key() {
    const SSL: &str = "\nsecurity.protocol=SSL";
    const SASL: &str = "\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN";
    const PLAIN: &str = "sasl.jaas.config=PlainLoginModule required username='u'";
    for (line, more, reason) in [
        ("producer.ack=all", "", "did you mean `producer.acks`?"),
        ("prodcuer.linger.ms=1", "", "did you mean `linger.ms`?"),
        (
            "Compression.Type=lz4",
            "",
            "did you mean `compression.type`?",
        ),
        (
            "ssl.trustore.location=x",
            "",
            "did you mean `ssl.truststore.location`?",
        ),
        (
            "sasl.password=secret",
            "",
            "did you mean `sasl.jaas.config`?",
        ),
        ("my-secret-word", "", "must end in a backslash"),
        (
            "acks=2",
            "",
            "`acks` is \"2\", but must be one of all, -1, 1, 0",
        ),
        ("linger.ms=5s", "", "must be a whole number"),
        ("retries=-1", "", "must be a whole number from 0"),
        ("compression.type=zip", "", "none, gzip, snappy, lz4, zstd"),
        ("bootstrap.servers=kafka", "", "must be host:port"),
        (
            "value.serializer=LongSerializer",
            "",
            "StringSerializer or ByteArraySerializer",
        ),
        ("serializer.encoding=Klingon", "", "a character set"),
        ("adpkafka.xml2json=yes", "", "true, false"),
        (
            "delivery.timeout.ms=29999",
            "",
            "`linger.ms` (0) plus `request.timeout.ms` (30000)",
        ),
        (
            "enable.idempotence=true",
            "\nacks=1",
            "contradicts `acks` (test.properties:3)",
        ),
        (
            "enable.idempotence=true",
            "\nretries=0",
            "contradicts `retries`",
        ),
        (
            "ssl.truststore.location=x",
            "",
            "only when `security.protocol` is SSL or SASL_SSL",
        ),
        (
            "ssl.keystore.location=x",
            "\nsecurity.protocol=PLAINTEXT",
            "contradicts",
        ),
        ("ssl.provider=BCJSSE", SSL, "is \"BCJSSE\""),
        (
            "ssl.enabled.protocols=TLSv1.1",
            SSL,
            "TLSv1.2, TLSv1.3 or both",
        ),
        (
            "ssl.protocol=TLSv1.2",
            "\nssl.enabled.protocols=TLSv1.3\nsecurity.protocol=SSL",
            "contradicts `ssl.enabled.protocols`",
        ),
        (
            "ssl.endpoint.identification.algorithm=none",
            SSL,
            "https, or empty",
        ),
        (
            "ssl.keystore.key=secret",
            SSL,
            "needs `ssl.keystore.type=PEM`",
        ),
        (
            "ssl.keystore.password=secret",
            SSL,
            "`ssl.keystore.location` is not",
        ),
        (
            "sasl.mechanism=GSSAPI",
            "\nsecurity.protocol=SASL_SSL",
            "must be one of PLAIN",
        ),
        (
            &format!("{PLAIN} password='secret';"),
            "",
            "only when `security.protocol` is SASL",
        ),
        (
            &format!("{PLAIN} password='secret'"),
            SASL,
            "must end in a semicolon",
        ),
        (
            &format!("{PLAIN} passwd='secret';"),
            SASL,
            "lacks `password=",
        ),
        (
            "sasl.jaas.config=Krb5LoginModule required;",
            SASL,
            "PLAIN needs PlainLoginModule",
        ),
    ] {
        let text = format!("bootstrap.servers=127.0.0.1:1\n{line}{more}");
        let error = try_adapter(&text).err().expect(line).to_string();
        assert!(error.starts_with("test.properties:2: "), "{error}");
        assert!(!error.contains("secret"), "{error}");
        assert_says(error, reason);
    }
    let error = try_adapter("acks=all").err().unwrap();
    assert_says(error, "test.properties: `bootstrap.servers` is missing");
}

#[test]
fn extreme_values_that_java_takes_are_taken() {
    for settings in [
        "linger.ms=0\nrequest.timeout.ms=0\ndelivery.timeout.ms=0\nbatch.size=0",
        "request.timeout.ms=2147483647\nmax.block.ms=9223372036854775807",
        "max.request.size=2147483647\nbuffer.memory=9223372036854775807",
        "connections.max.idle.ms=-1\nretry.backoff.ms=5000\nreconnect.backoff.ms=5000",
        "acks=ALL\ncompression.type=ZSTD\ncompression.zstd.level=22\nclient.id=",
        "bootstrap.servers=PLAINTEXT://127.0.0.1:1, [::1]:1,",
    ] {
        try_adapter(&format!("bootstrap.servers=127.0.0.1:1\n{settings}")).expect(settings);
    }
}

#[test]
fn the_file_that_confluent_cloud_hands_out_works_unchanged_on_both_sides() {
    let properties = files(&["
        # Required connection configs for Kafka producer, consumer, and admin
        bootstrap.servers=127.0.0.1:1
        security.protocol=SASL_SSL
        sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username='K' password='a+b/c=';
        sasl.mechanism=PLAIN
        client.dns.lookup=use_all_dns_ips
        session.timeout.ms=45000
        acks=all
        client.id=ccloud-java-client
        schema.registry.url=https://127.0.0.1:1
        basic.auth.credentials.source=USER_INFO
        basic.auth.user.info=key:secret
        adpkafka.something.new=1
    "]);
    Adapter::new(&properties).unwrap();
    Connection::for_reading(&properties).unwrap();
    let settings = properties.settings(Role::Producer).unwrap();
    assert_eq!(settings.warnings().len(), 5);
    assert_eq!(
        settings.warnings()[0],
        "file0:8: `session.timeout.ms` has no effect in kakehi"
    );
    assert!(!settings.warnings().concat().contains("secret"));
}

#[test]
fn a_later_file_wins_and_within_one_file_the_fitting_prefix_does() {
    let chosen = |texts: &[&str], role| {
        let settings = files(texts).settings(role).unwrap();
        settings.get("client.id").map(|id| id.text().to_owned())
    };
    let all = "producer.client.id=p\nconsumer.client.id=c\nclient.id=plain";
    assert_eq!(chosen(&[all], Role::Producer).unwrap(), "p");
    assert_eq!(chosen(&[all], Role::Consumer).unwrap(), "c");
    assert_eq!(
        chosen(&[all, "client.id = later  "], Role::Producer).unwrap(),
        "later"
    );
    assert_eq!(
        chosen(&["producer.client.id=p"], Role::Consumer).unwrap(),
        "p"
    );
    assert_eq!(chosen(&["consumer.client.id=c"], Role::Producer), None);

    let common = "bootstrap.servers=127.0.0.1:1\nsecurity.protocol=SSL\nssl.keystore.location=x";
    Adapter::new(&files(&[common, "security.protocol=PLAINTEXT"])).unwrap();
}
