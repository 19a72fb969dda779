//! `kakehi adapter` as a process: its signals and its log.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use kakehi_testkit::{
    Home, PATIENCE, Proxy, Running, Signal, Topic, brokers, certificate, wait_until,
};
use reqwest::Certificate;
use reqwest::blocking::Client;
use serde_json::Value;

use super::{home_for, values};

/// The process and its URL.
fn start(home: &Home, arguments: &str) -> (Running, String) {
    let line = format!("adapter --properties client.properties --listen 127.0.0.1:0 {arguments}");
    let program = home.kakehi(line.split_whitespace());
    let mut running = program.env("KAKEHI_LOG", "kakehi=trace").spawn();
    let line: Value = serde_json::from_str(&running.wait_for_line("listening")).unwrap();
    (running, line["url"].as_str().unwrap().to_owned())
}

#[test]
fn sigterm_finishes_the_calls_in_flight() {
    let (topic, proxy) = (Topic::new(1), Proxy::kafka(&brokers()));
    let home = home_for(&proxy.address());
    let (mut running, url) = start(&home, "");
    let address = url.trim_start_matches("http://");
    proxy.stall();
    let mut call = TcpStream::connect(address).unwrap();
    call.set_read_timeout(Some(PATIENCE)).unwrap();
    let head = format!("POST /topics/{}/records HTTP/1.1\r\n", topic.name());
    write!(call, "{head}content-length: 4\r\n\r\nlast").unwrap();
    let client = Client::builder()
        .no_proxy()
        .timeout(PATIENCE)
        .build()
        .unwrap();
    // The other call in flight is the one that asks.
    wait_until("the call to be in flight", || {
        let metrics = client.get(format!("{url}/metrics")).send().unwrap();
        metrics
            .text()
            .unwrap()
            .contains("kakehi_http_calls_in_flight 2")
    });

    running.signal(Signal::TERM);
    running.wait_for_line("stopping");
    assert!(TcpStream::connect(address).is_err());
    proxy.heal();
    let mut reply = String::new();
    call.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    running.finish().success();
    assert_eq!(values(&topic), ["last"]);
}

#[test]
fn sighup_reloads_certificates_and_tokens_and_the_log_holds_no_secret() {
    let (topic, home) = (Topic::new(1), home_for(&brokers()));
    let read = |name: &str| fs::read(certificate(name)).unwrap();
    let install = |server: &str, token: &str| {
        home.write("chain.pem", read(&format!("{server}.crt")));
        home.write("key.pem", read(&format!("{server}.key")));
        let text = format!("[tokens.a]\ntoken = '{token}'\ntopics = ['*']");
        home.write("tokens.toml", text);
    };
    let (old, new) = ("old-secret-0123456789", "new-secret-0123456789");
    install("server", old);
    let arguments = "--tls-certificate chain.pem --tls-key key.pem --tokens tokens.toml";
    let (mut running, url) = start(&home, arguments);
    let post = |authority: &str, token: &str, path: &str| {
        let root = Certificate::from_pem(&read(authority)).unwrap();
        let client = Client::builder().no_proxy().timeout(PATIENCE);
        let client = client.tls_certs_only([root]).build().unwrap();
        let request = client.post(format!("{url}/topics/{}{path}", topic.name()));
        let request = request.header("content-type", "application/vnd.kafka.text.v2+json");
        let request = request.bearer_auth(token).body(r#"{"records":"secret"}"#);
        request.send().ok().map(|reply| reply.status().as_u16())
    };
    let plain = "/records?key=secret";
    assert_eq!(post("ca.crt", old, plain), Some(200));
    assert_eq!(post("ca.crt", old, ""), Some(422));

    home.write("key.pem", "half written");
    running.signal(Signal::HUP);
    running.wait_for_line("kept the old certificates");
    assert_eq!(post("ca.crt", old, plain), Some(200));

    install("other-server", new);
    running.signal(Signal::HUP);
    running.wait_for_line("reloaded");
    assert_eq!(post("ca.crt", new, plain), None);
    assert_eq!(post("other-ca.crt", old, plain), Some(401));
    assert_eq!(post("other-ca.crt", new, plain), Some(200));

    running.signal(Signal::TERM);
    for line in running.finish().success().stderr.lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok(), "{line}");
        assert!(!line.contains("secret"), "{line}");
    }
}

#[test]
fn an_open_address_with_no_tokens_is_a_wrong_call() {
    let home = home_for(&brokers());
    let output = home.run("adapter --properties client.properties --listen 0.0.0.0:0");
    output.exits_with(2).says("--tokens or --client-ca");
}
