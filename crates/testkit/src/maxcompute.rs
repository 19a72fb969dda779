//! A loopback MaxCompute, which judges what it is sent with Alibaba's pyodps. The server itself is in
//! `crates/maxcompute/tests/server`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{PATIENCE, Running, python, repository};

pub const PROJECT: &str = "p";
pub const ACCESS_KEY_ID: &str = "dummy-ak";
pub const ACCESS_KEY_SECRET: &str = "dummy-secret";

/// One process serves all the tests of a program, and ends with it.
static PROCESS: LazyLock<(Running, String)> = LazyLock::new(|| {
    let server = repository("crates/maxcompute/tests/server");
    let mut process = python().env("TZ", "UTC").arg("-B").arg(server).spawn();
    let control = process.wait_for_line("control ").replace("control ", "");
    (process, control)
});

/// A service of the test's own, with one empty project.
#[derive(Deserialize)]
pub struct Server {
    port: u16,
    /// `http://127.0.0.1:port/api`
    pub endpoint: String,
    /// In PEM, with the setting `tls`.
    pub certificate: Option<String>,
}

/// What goes wrong with a call.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// The rate limit is said to be exceeded.
    Throttle,
    /// A status and a code. With an empty code, the reply is a gateway's page.
    Refuse(u16, &'static str),
    /// The connection is closed before the body is read.
    Cut,
    /// The call takes effect, and the connection is closed.
    LoseReply,
    /// The call takes effect, and a gateway answers 504.
    TimeOut,
    /// A gateway answers 504, and the call takes effect after the next one.
    TimeOutAndRunLater,
    /// The call has no effect, and is answered with 200.
    Swallow,
    /// A day passes first.
    Expire,
    /// The call waits until so many others of its kind are under way too.
    Meet(u32),
}

/// What a service has seen. The kinds of call are those of [`Server::fail`], and `throttled`.
#[derive(Debug, Deserialize)]
pub struct Report {
    calls: BTreeMap<String, u64>,
    pub most_at_once: BTreeMap<String, u64>,
    pub statements: Vec<String>,
    pub tables: Vec<String>,
    /// The injected faults that no call has met yet.
    pub faults_due: u64,
}

impl Report {
    pub fn calls(&self, kind: &str) -> u64 {
        self.calls.get(kind).copied().unwrap_or(0)
    }
}

impl Server {
    pub fn start() -> Self {
        Self::with(json!({}))
    }

    /// Gives the other answer to each question about the real service that no source settles.
    pub fn contrary() -> Self {
        Self::with(json!({ "contrary": true }))
    }

    pub fn both_ways() -> [Self; 2] {
        [Self::start(), Self::contrary()]
    }

    /// `settings` are those of `Settings` in `model.py`.
    pub fn with(settings: Value) -> Self {
        control("/services", settings).unwrap()
    }

    pub fn set(&self, settings: Value) {
        self.ask("settings", settings)
    }

    /// A section for `kakehi.toml`, with the keys in it.
    pub fn datasource(&self, name: &str) -> String {
        format!(
            "[datasources.{name}]\ntype = \"maxcompute\"\nendpoint = \"{}\"\n\
             project = \"{PROJECT}\"\naccess_key_id = \"{ACCESS_KEY_ID}\"\n\
             access_key_secret = \"{ACCESS_KEY_SECRET}\"\n",
            self.endpoint
        )
    }

    /// Fails the next call of a kind: `project`, `discover`, `tables`, `table`, `partitions`, `sql`,
    /// `instance`, `create`, `block`, `status`, `commit`, `download` or `data`.
    pub fn fail(&self, call: &str, fault: Fault) {
        self.fail_some(call, None, 0..1, fault);
    }

    /// Fails those of the coming calls, counted from 0, that are of a kind and perhaps about one table.
    pub fn fail_some(
        &self,
        call: &str,
        table: Option<&str>,
        which: std::ops::Range<u32>,
        fault: Fault,
    ) {
        let mut body = match fault {
            Fault::Throttle => json!({ "does": "throttle" }),
            Fault::Refuse(status, code) => {
                json!({ "does": "refuse", "status": status, "code": code })
            }
            Fault::Cut => json!({ "does": "cut" }),
            Fault::LoseReply => json!({ "does": "lose_reply" }),
            Fault::TimeOut => json!({ "does": "time_out" }),
            Fault::TimeOutAndRunLater => json!({ "does": "time_out_and_run_later" }),
            Fault::Swallow => json!({ "does": "swallow" }),
            Fault::Expire => json!({ "does": "expire" }),
            Fault::Meet(others) => json!({ "does": "meet", "others": others }),
        };
        body["call"] = call.into();
        body["table"] = table.into();
        body["skip"] = which.start.into();
        body["times"] = which.len().into();
        self.ask("fault", body)
    }

    /// Drops the faults that are still due.
    pub fn heal(&self) {
        self.ask("heal", Value::Null)
    }

    /// Lets a day pass, which ends every session.
    pub fn expire_sessions(&self) {
        self.ask("advance", json!(24 * 3600 + 1))
    }

    /// Runs a statement as somebody else; `sql.py` has those that it knows.
    #[track_caller]
    pub fn sql(&self, statement: &str) {
        self.ask("sql", statement.into())
    }

    /// The rows of a table with their partition columns, as pyodps downloads them. Bytes are in hex,
    /// decimals and times are text, and a map is a list of pairs.
    #[track_caller]
    pub fn rows(&self, table: &str) -> Vec<Value> {
        self.ask("read", table.into())
    }

    /// Each as `k=v,k2=v2`, in order.
    #[track_caller]
    pub fn partitions(&self, table: &str) -> Vec<String> {
        self.ask("partitions", table.into())
    }

    pub fn report(&self) -> Report {
        self.ask("report", Value::Null)
    }

    #[track_caller]
    fn ask<T: DeserializeOwned + Send>(&self, action: &str, body: Value) -> T {
        match control(&format!("/services/{}/{action}", self.port), body) {
            Ok(reply) => reply,
            Err(error) => panic!("the MaxCompute test server cannot {action}: {error}"),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = control::<()>(&format!("/services/{}/stop", self.port), Value::Null);
    }
}

fn control<T: DeserializeOwned + Send>(path: &str, body: Value) -> Result<T, String> {
    static CLIENT: LazyLock<reqwest::blocking::Client> = LazyLock::new(|| {
        let client = reqwest::blocking::Client::builder().timeout(PATIENCE);
        client.no_proxy().build().unwrap()
    });
    let url = format!("{}{path}", PROCESS.1);
    let ask = || {
        let reply = CLIENT.post(url).json(&body).send();
        let text = reply.and_then(|reply| reply.text());
        let text = text.map_err(|error| error.to_string())?;
        serde_json::from_str(&text).map_err(|_| text)
    };
    // On a thread of its own, because the caller may be inside a runtime.
    std::thread::scope(|scope| scope.spawn(ask).join().unwrap())
}
