//! The stand-in for a schema registry, with records from Confluent's serializers.

use kakehi_testkit::{Record, Running, python, repository};
use serde_json::Value;

use super::desk::Desk;

pub const PASSWORD: &str = "s3cret-word";

pub struct Registry {
    _server: Running,
    described: Value,
}

impl Registry {
    /// Takes the place of the manual's registry and user, and has the desk trust it.
    pub fn start(desk: &mut Desk, url: &str, user: &str) -> Self {
        let roots = desk.home.path().join("registry.pem");
        let script = repository("crates/kakehi/tests/it/formats/confluent.py");
        let mut server = python().arg(script).arg(&roots).spawn();
        let described: Value = serde_json::from_str(&server.wait_for_line("tls_url")).unwrap();
        desk.swap(url, described["tls_url"].as_str().unwrap())
            .swap(&format!("username = {user:?}"), "username = 'reader'")
            .export("SSL_CERT_FILE", roots.to_str().unwrap());
        Self {
            _server: server,
            described,
        }
    }

    pub fn avro_records(&self) -> Vec<Record> {
        let bytes = |hex: &Value| hex::decode(hex.as_str().unwrap()).unwrap();
        let pairs = self.described["avro"].as_array().unwrap().iter();
        pairs
            .map(|pair| Record::new(bytes(&pair[1])).key(bytes(&pair[0])))
            .collect()
    }
}
