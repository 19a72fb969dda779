//! Stores as keytool and openssl write them, against brokers that check.

use std::fs;

use kakehi_adapter::{Outcome, Record, SendError, SendErrorKind};
use kakehi_testkit::{certificate, old_secure_cluster, secure_cluster, unique};

use crate::support::{adapter_at, assert_says, open_topic, record, send, try_adapter, values};

pub const TRUST: &str = "ssl.truststore.location=@trust.jks\n";
const JKS: &str = "ssl.keystore.location=@client.jks
    ssl.keystore.password=store-secret
    ssl.key.password=key-secret\n";

fn try_listener(name: &str, settings: &str) -> Result<(), SendError> {
    let cluster = secure_cluster();
    let topic = open_topic(&cluster.brokers());
    let settings = format!("security.protocol=SSL\n{settings}");
    send(
        &adapter_at(&cluster.listener(name), &settings),
        record(&topic, "v"),
    )?;
    assert_eq!(values(&topic), ["v"]);
    Ok(())
}

#[track_caller]
fn connects(listener: &str, settings: &str) {
    if let Err(error) = try_listener(listener, settings) {
        panic!("{listener} with {settings}: {error}");
    }
}

#[track_caller]
fn fails(listener: &str, settings: &str, reason: &str) {
    let error = try_listener(listener, settings).unwrap_err();
    assert_eq!(error.outcome, Outcome::NotWritten);
    assert_says(error, reason);
}

/// A PEM file as the value of a property, the way Kafka's manual shows it.
fn inline(name: &str) -> String {
    let text = fs::read_to_string(certificate(name)).unwrap();
    text.trim().replace('\n', " \\\n    ")
}

#[test]
fn each_key_store_format_passes_a_broker_that_demands_a_certificate() {
    let stored = |file: &str, kind: &str, password: &str| {
        format!("ssl.keystore.location=@{file}\nssl.keystore.type={kind}\n{password}")
    };
    let (store, key) = (
        "ssl.keystore.password=store-secret",
        "ssl.key.password=key-secret",
    );
    let text = |file: &str, password: &str| {
        let (key, chain) = (inline(file), inline("client-chain.pem"));
        format!(
            "ssl.keystore.type=PEM\nssl.keystore.key={key}\n\
             ssl.keystore.certificate.chain={chain}\n{password}"
        )
    };
    for settings in [
        JKS.to_owned(),
        stored(
            "client-kanji.jks",
            "jks",
            "ssl.keystore.password=合言葉は秘密です",
        ),
        stored("client.p12", "PKCS12", store),
        stored("client-keytool.p12", "PKCS12", store),
        stored("client-keytool.p12", "JKS", store),
        stored("client-rc2.p12", "PKCS12", store),
        stored("client.pem", "PEM", ""),
        stored("client.pem", "PEM", key),
        stored("client-bags.pem", "PEM", ""),
        stored("client-encrypted.pem", "PEM", key),
        stored("client-pkcs1.pem", "PEM", key),
        text("client.key", ""),
        text("client-encrypted.key", key),
    ] {
        connects("MUTUAL", &format!("{TRUST}{settings}"));
    }
}

#[test]
fn each_trust_store_format_is_read() {
    let password = "ssl.truststore.password=store-secret";
    for settings in [
        format!("{TRUST}{password}"),
        format!("ssl.truststore.location=@trust.p12\nssl.truststore.type=PKCS12\n{password}"),
        format!("ssl.truststore.location=@trust-openssl.p12\n{password}"),
        "ssl.truststore.location=@ca.crt\nssl.truststore.type=PEM".to_owned(),
        // As in Java, the broker's own certificate will do for an anchor.
        "ssl.truststore.location=@server.crt\nssl.truststore.type=PEM".to_owned(),
        format!(
            "ssl.truststore.type=PEM\nssl.truststore.certificates={} {}",
            inline("other-ca.crt"),
            inline("ca.crt")
        ),
    ] {
        connects("MUTUAL", &format!("{JKS}{settings}"));
    }
}

#[test]
fn a_store_that_does_not_open_stops_start_up_and_says_why() {
    let refusal = |settings: String| {
        let text = format!("bootstrap.servers=127.0.0.1:1\nsecurity.protocol=SSL\n{settings}");
        let error = try_adapter(&text).err().unwrap().to_string();
        assert!(
            !error.contains("secret") && !error.contains("MII"),
            "{error}"
        );
        error
    };
    let (right, wrong) = (
        "ssl.keystore.password=store-secret",
        "ssl.keystore.password=no-secret",
    );
    let pem = "ssl.keystore.type=PEM";
    for (file, more, reason) in [
        ("client.jks", wrong, "the store password is wrong"),
        ("client.p12", wrong, "the store password is wrong"),
        ("client-rc2.p12", wrong, "the store password is wrong"),
        ("client.p12", "", "protected by a password"),
        ("client.jks", right, "(`ssl.key.password`) is wrong"),
        ("client-encrypted.pem", pem, "`ssl.key.password` is not set"),
        (
            "client-encrypted.pem",
            "ssl.keystore.type=PEM\nssl.key.password=no-secret",
            "(`ssl.key.password`) is wrong",
        ),
        ("trust.p12", right, "Certificates alone make a trust store"),
        ("expired.p12", right, "client certificate that expired"),
        ("client.pem", "", "set the store's type to PEM"),
        (
            "client.key",
            pem,
            "no certificate that belongs to the private key",
        ),
        ("client.ext", right, "is not a JKS or PKCS12 store"),
        ("absent.jks", right, "cannot be read"),
    ] {
        let error = refusal(format!("ssl.keystore.location=@{file}\n{more}"));
        assert_says(&error, "test.properties:3: `ssl.keystore.location` names /");
        assert_says(&error, reason);
    }
    let error = refusal(format!("{TRUST}ssl.truststore.password=no-secret"));
    assert_says(error, "the store password is wrong");
    // A key that has lost its backslashes falls apart into lines, which must not be repeated.
    let broken = inline("client.key").replace('\\', "");
    assert_says(
        refusal(format!("{pem}\nssl.keystore.key={broken}")),
        "must end in a backslash",
    );
}

#[test]
fn a_broker_that_cannot_be_trusted_is_refused_for_its_own_reason() {
    fails("OTHERNAME", TRUST, "is for another host name");
    fails("EXPIRED", TRUST, "certificate has expired");
    let other = "ssl.truststore.location=@other-ca.crt\nssl.truststore.type=PEM";
    fails("TLS13", other, "unknown CA");
    // With no trust store, the system's roots are meant, and ours is not among them.
    fails("TLS13", "", "unknown CA");
}

#[test]
fn a_name_in_the_cn_alone_passes_and_the_name_check_can_be_turned_off() {
    connects("CNONLY", TRUST);
    let unchecked = format!("{TRUST}ssl.endpoint.identification.algorithm=");
    connects("OTHERNAME", &unchecked);
    fails("EXPIRED", &unchecked, "certificate has expired");
}

#[test]
fn a_missing_or_foreign_client_certificate_is_named() {
    let stranger = "ssl.keystore.location=@stranger.p12\nssl.keystore.password=store-secret";
    for settings in ["", "ssl.protocol=TLSv1.2", stranger] {
        fails(
            "MUTUAL",
            &format!("{TRUST}{settings}"),
            "client certificate",
        );
    }
}

#[test]
fn protocol_versions_are_enforced_on_the_wire() {
    let only = |setting: &str| format!("{TRUST}{setting}");
    for (listener, setting) in [
        ("TLS12", ""),
        ("TLS13", ""),
        ("TLS12", "ssl.enabled.protocols=TLSv1.2,TLSv1.1,TLSv1"),
        ("TLS12", "ssl.protocol=TLSv1.2\nssl.provider=SunJSSE"),
        ("TLS13", "ssl.enabled.protocols=TLSv1.3"),
    ] {
        connects(listener, &only(setting));
    }
    for (listener, setting) in [
        ("TLS12", "ssl.enabled.protocols=TLSv1.3"),
        ("TLS13", "ssl.enabled.protocols=TLSv1.2"),
        ("TLS13", "ssl.protocol=TLSv1.2"),
    ] {
        fails(listener, &only(setting), "TLS protocol mismatch");
    }
}

#[test]
fn tls_on_one_side_only_is_named_a_mismatch() {
    std::thread::scope(|scope| {
        let plain = "security.protocol=PLAINTEXT\nmax.block.ms=8000";
        scope.spawn(|| fails("TLS13", plain, "protocol mismatch"));
        fails("PLAINTEXT", "max.block.ms=8000", "protocol mismatch");
    });
}

#[test]
fn kafka_2_6_takes_default_sends_under_a_topic_acl_alone() {
    let cluster = old_secure_cluster();
    let topic = open_topic(&cluster.brokers());
    let with = |more: &str| {
        let settings = format!("security.protocol=SSL\n{TRUST}{JKS}{more}");
        adapter_at(&cluster.listener("MUTUAL"), &settings)
    };
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    for codec in codecs {
        let adapter = with(&format!("compression.type={codec}"));
        send(&adapter, record(&topic, &codec.repeat(100))).unwrap();
    }
    assert_eq!(values(&topic), codecs.map(|codec| codec.repeat(100)));

    let error = send(&with(""), Record::new(unique("closed"), "v")).unwrap_err();
    assert_eq!(
        (error.kind, error.outcome),
        (SendErrorKind::Forbidden, Outcome::NotWritten)
    );
    // This is why idempotence is not the default.
    let error = send(&with("enable.idempotence=true"), record(&topic, "v")).unwrap_err();
    assert_says(error, "authorization failed");
}
