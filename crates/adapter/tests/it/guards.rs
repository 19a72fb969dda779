//! Who may call, and how much.

use std::fs;
use std::io::Write;
use std::time::Duration;

use kakehi_server::{Options, Purpose, Server, TlsFiles};
use kakehi_testkit::{Proxy, Topic, brokers, certificate, wait_until};
use reqwest::blocking::Client;
use reqwest::{Certificate, Identity};
use tempfile::NamedTempFile;

use crate::support::{Served, adapter, adapter_at, assert_says, call, read_until, values, wait};

const TOKEN: &str = "orders-secret-0123456789";

fn file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

#[test]
fn a_browser_on_another_site_is_refused() {
    let topic = Topic::new(1);
    let served = Served::with(adapter(""), |o| o.allowed_hosts = vec!["kafka.test".into()]);
    for (name, value) in [
        ("origin", "https://shop.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("host", "rebound.test"),
        ("host", "localhost.rebound.test"),
    ] {
        for request in served.each_face(topic.name()) {
            call(request.header(name, value), 403).says("not_written");
        }
    }
    assert_eq!(topic.end_offsets(), [0]);
    for (name, value) in [
        ("origin", served.url.as_str()),
        ("sec-fetch-site", "same-origin"),
        ("host", "localhost:8082"),
        ("host", "[::1]:8082"),
        ("host", "Kafka.test:443"),
    ] {
        call(served.plain(topic.name(), "").header(name, value), 200);
    }
}

#[test]
fn an_address_beyond_loopback_is_refused_unless_callers_are_checked() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        let options = Options::new(address.parse().unwrap(), Purpose::Sending);
        let error = wait(Server::bind(options)).err().unwrap();
        assert!(error.is_usage());
        assert_says(error, "--tokens or --client-ca");
    }
}

#[test]
fn a_token_writes_only_its_own_topics() {
    let (own, other) = (Topic::new(1), Topic::new(1));
    let secret = file(&format!("{TOKEN}\r\n"));
    let tokens = file(&format!(
        "\u{feff}[tokens.orders]\r\ntoken = {{ file = {:?} }}\r\ntopics = [{:?}]\r\n\
         [tokens.all]\ntoken = 'all-secret-0123456789'\ntopics = ['{}*']",
        secret.path(),
        own.name(),
        &other.name()[..3],
    ));
    let served = Served::with(adapter(""), |o| o.tokens = Some(tokens.path().into()));
    let faces = |topic: &Topic| served.each_face(topic.name()).into_iter();
    for request in faces(&own) {
        call(request, 401).says("not_written");
    }
    for request in faces(&other) {
        call(request.bearer_auth(TOKEN), 403).says("token orders may not write");
    }
    let plain = || served.plain(own.name(), "");
    call(plain().bearer_auth(&TOKEN[1..]), 401);
    call(plain().basic_auth("all", Some(TOKEN)), 401);
    call(served.v2(own.name(), "json", "{}"), 401).says("40101");
    call(
        served.v2(other.name(), "json", "{}").bearer_auth(TOKEN),
        403,
    )
    .says("40301");
    let stream = served.v3(other.name(), "").bearer_auth(TOKEN);
    call(stream.body(reqwest::blocking::Body::new(&b"{}"[..])), 403);
    assert_eq!((own.end_offsets(), other.end_offsets()), (vec![0], vec![0]));

    faces(&own).for_each(|request| drop(call(request.bearer_auth(TOKEN), 200)));
    faces(&own).for_each(|request| drop(call(request.basic_auth("orders", Some(TOKEN)), 200)));
    call(
        served
            .plain(other.name(), "")
            .bearer_auth("all-secret-0123456789"),
        200,
    );
    let listed = call(served.get("/topics").bearer_auth(TOKEN), 200);
    assert_eq!(listed.json(), serde_json::json!([own.name()]));
    call(served.get("/metrics"), 401);
    call(served.get("/healthz"), 200);
    call(served.get("/readyz"), 200);
}

#[test]
fn a_wrong_tokens_file_stops_start_up_without_showing_a_token() {
    let entry = |more: &str| format!("[tokens.a]\ntoken = '{TOKEN}'\n{more}");
    for (text, purpose, reason) in [
        (String::new(), Purpose::Sending, "names no caller"),
        (
            format!("[tokens.a]\ntoken = {TOKEN}"),
            Purpose::Sending,
            "line 2 is wrong",
        ),
        (
            format!("[tokens]\na = '{TOKEN}'"),
            Purpose::Sending,
            "tokens.a: each caller",
        ),
        (
            "[tokens.a]\ntoken = 'secret'".into(),
            Purpose::Sending,
            "16 or more",
        ),
        (
            "[tokens.a]\ntoken.env = 'NOT_SET'".into(),
            Purpose::Sending,
            "NOT_SET is not set",
        ),
        (entry(""), Purpose::Sending, "list the `topics`"),
        (
            entry("topics = ['a*b']"),
            Purpose::Sending,
            "only at the end",
        ),
        (
            entry("topics = ['*']"),
            Purpose::Operating,
            "is for the adapter",
        ),
        (
            entry(&entry("").replace(".a", ".b")),
            Purpose::Operating,
            "the same token",
        ),
    ] {
        let tokens = file(&text);
        let mut options = Options::new("127.0.0.1:0".parse().unwrap(), purpose);
        options.tokens = Some(tokens.path().into());
        let error = wait(Server::bind(options)).err().unwrap().to_string();
        assert!(!error.contains("secret"), "{error}");
        assert_says(error, reason);
    }
}

#[test]
fn with_a_client_ca_only_its_certificates_get_through() {
    let topic = Topic::new(1);
    let served = Served::with(adapter(""), |options| {
        options.tls = Some(TlsFiles {
            certificate: certificate("server.crt").into(),
            key: certificate("server.key").into(),
            client_ca: Some(certificate("ca.crt").into()),
        });
    });
    let read = |name: &&str| fs::read(certificate(name)).unwrap();
    let post = |identity: &[&str]| {
        let root = Certificate::from_pem(&read(&"ca.crt")).unwrap();
        let mut client = Client::builder().no_proxy().tls_certs_only([root]);
        if !identity.is_empty() {
            let pem: Vec<u8> = identity.iter().flat_map(read).collect();
            client = client.identity(Identity::from_pem(&pem).unwrap());
        }
        let url = format!("{}/topics/{}/records", served.url, topic.name());
        client.build().unwrap().post(url).body("v").send()
    };
    assert!(post(&[]).is_err());
    assert!(post(&["stranger.key", "stranger.crt"]).is_err());
    assert_eq!(post(&["client.pem"]).unwrap().status(), 200);
    assert_eq!(values(&topic), ["v"]);
}

#[test]
fn a_large_body_gets_413_before_it_has_arrived() {
    let served = Served::with(adapter(""), |options| options.limits.body_bytes = 1000);
    let head = "POST /topics/t/records HTTP/1.1\r\n";
    let chunks = format!("320\r\n{}\r\n", "a".repeat(800)).repeat(2);
    for start in [
        format!("{head}content-length: 1000000000000\r\n\r\n"),
        format!("{head}content-length: 1001\r\nexpect: 100-continue\r\n\r\n"),
        format!("{head}transfer-encoding: chunked\r\n\r\n{chunks}"),
    ] {
        let reply = read_until(&mut served.raw(&start), "}");
        assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
        assert_says(reply, "--max-body is 1000");
    }
    // A caller that writes everything before it reads gets its answer too.
    let whole = format!(
        "{head}content-length: 8000000\r\n\r\n{}",
        "a".repeat(8_000_000)
    );
    assert_says(read_until(&mut served.raw(&whole), "}"), "HTTP/1.1 413");
}

#[test]
fn a_slow_body_gets_408_and_nothing_is_written() {
    let topic = Topic::new(1);
    let served = Served::with(adapter(""), |o| o.limits.read_time = Duration::from_secs(2));
    let name = topic.name();
    let start = format!("POST /topics/{name}/records HTTP/1.1\r\ncontent-length: 10\r\n\r\nhalf");
    assert_says(read_until(&mut served.raw(&start), "}"), "HTTP/1.1 408");
    assert_eq!(topic.end_offsets(), [0]);
}

#[test]
fn one_call_too_many_gets_503_while_the_others_wait() {
    let (topic, proxy) = (Topic::new(1), Proxy::kafka(&brokers()));
    let served = Served::with(adapter_at(&proxy.address(), ""), |o| o.limits.calls = 2);
    proxy.stall();
    let name = topic.name();
    let request = format!(
        "POST /topics/{name}/records HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 1\r\n\r\n"
    );
    let held = [(); 2].map(|()| {
        let mut stream = served.raw(&request);
        // This is sent once the call has been admitted.
        read_until(&mut stream, "100 Continue");
        stream.write_all(b"v").unwrap();
        stream
    });
    for request in served.each_face(name) {
        call(request, 503)
            .says("--max-calls (2)")
            .says("not_written");
    }
    call(served.get("/healthz"), 200);
    proxy.heal();
    for mut stream in held {
        assert_says(read_until(&mut stream, "}"), "200 OK");
    }
    wait_until("room", || {
        served.get("/metrics").send().unwrap().status() == 200
    });
    assert_eq!(values(&topic), ["v", "v"]);
}
