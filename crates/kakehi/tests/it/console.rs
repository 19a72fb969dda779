//! The console, in headless Chromium and through its API, against Apache Kafka.

use std::time::Duration;

use jiff::Timestamp;
use kakehi_testkit::{
    Home, Record, Running, Topic, brokers, free_port, python, repository, wait_for,
};
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

const HOUR: i64 = 3_600_000;

/// The browser script looks for the same text.
const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const FORMULA: &str = "=SUM(1,2)";

struct Console {
    home: Home,
    topic: Topic,
    url: String,
    _server: Running,
}

impl Console {
    /// Each record is stamped in the middle of the hour that began so many hours ago.
    fn over(records: impl IntoIterator<Item = (i64, Record)>) -> Self {
        let this_hour = Timestamp::now().as_millisecond() / HOUR * HOUR;
        let topic = Topic::new(2);
        let stamp = |(ago, record): (i64, Record)| record.at(this_hour - ago * HOUR + HOUR / 2);
        topic.send(records.into_iter().map(stamp));
        let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
        let settings = format!(
            "[datasources.events]\ntype = 'kafka'\nbrokers = '{}'",
            brokers()
        );
        home.write("kakehi.toml", settings);
        let address = format!("127.0.0.1:{}", free_port());
        let serve = home.kakehi(["serve", "--listen", &address]);
        let mut server = serve.limit(Duration::from_secs(600)).spawn();
        server.wait_for_line("listening");
        let url = format!("http://{address}/");
        Self {
            home,
            topic,
            url,
            _server: server,
        }
    }

    fn browse(&self, scenario: &str) {
        let script = python().arg(repository("crates/kakehi/tests/browser/console.py"));
        let script = script.args([scenario, &self.url, self.topic.name()]);
        script.limit(Duration::from_secs(500)).run().success();
    }

    fn call(&self, method: Method, path: &str) -> RequestBuilder {
        let client = Client::builder().no_proxy().build().unwrap();
        client.request(method, format!("{}api/{path}", self.url))
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.call(Method::GET, path)
    }

    fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.call(Method::POST, path).json(body)
    }

    fn job(&self, source_keys: &str) -> String {
        format!(
            "name = 'orders'\n[source]\ndatasource = 'events'\ntopic = '{}'\n{source_keys}\n\
             start = '${{startTime}}'\nend = '${{endTime}}'\n[destination]\ntable = 'orders'\n\
             [columns]\nid = 'id'\n[schedule]\nevery = '1h'\n",
            self.topic.name()
        )
    }
}

fn order(id: i64, quantity: Value) -> Record {
    let order = json!({ "id": 9_007_199_254_740_000 + id, "quantity": quantity });
    Record::json(&json!({ "order": order, "items": [{ "sku": format!("sku-{id}") }] }))
}

#[test]
fn a_job_is_built_tried_published_and_operated_in_the_browser() {
    let older = (0..10).map(|id| (4, order(id, json!(1))));
    let newer = (10..30).map(|id| (3, order(id, json!(2))));
    let console = Console::over(older.chain([(4, order(993, json!("many")))]).chain(newer));
    console.browse("six_steps");

    let totals =
        "SELECT count(*) AS n, max(order_id) AS last, count(DISTINCT pt) AS hours FROM orders";
    let expected = json!({ "n": 31, "last": 9_007_199_254_740_993_i64, "hours": 2 });
    assert_eq!(console.home.sql(totals), [expected]);
}

#[test]
fn a_job_built_in_the_browser_splits_at_the_delimiter_of_its_sample() {
    let lines = ["1|tea|3", "2|rice|5"].map(|line| (3, Record::new(line)));
    Console::over(lines).browse("delimited");
}

#[test]
fn markup_and_formulas_stay_text() {
    let hostile = |quantity| {
        let value = json!({ MARKUP: MARKUP, "formula": FORMULA, "quantity": quantity });
        (
            3,
            Record::json(&value)
                .key(MARKUP)
                .header(MARKUP, Some(MARKUP.as_bytes())),
        )
    };
    Console::over([hostile(json!(1)), hostile(json!(MARKUP))]).browse("markup");
}

#[test]
fn the_api_reaches_no_file_of_the_server_and_serves_no_other_site() {
    let console = Console::over([]);
    let refusal = |path: &str, body: Value| {
        let response = console.post(path, &body).send().unwrap();
        assert!(response.status().is_client_error(), "{path}: {body}");
        response.text().unwrap()
    };
    let reads_a_file = console.job("settings = { 'client.id' = { file = 'kakehi.toml' } }");
    for path in ["draft/preview", "draft/trial", "draft/publish"] {
        assert!(refusal(path, json!({ "text": reads_a_file })).contains("not allowed"));
    }
    let leaves_the_warehouse = console
        .job("")
        .replace("table = 'orders'", "table = '../outside'");
    let message = refusal("draft/publish", json!({ "text": leaves_the_warehouse }));
    assert!(message.contains("does not begin with a dot"), "{message}");

    let file = console.home.write("private.csv", "a\n1\n");
    let copy = console.home.path().join("copy.csv");
    for query in [
        format!("SELECT * FROM '{}'", file.display()),
        format!("COPY (SELECT 1) TO '{}'", copy.display()),
    ] {
        refusal("sql", json!({ "query": query }));
        refusal("sql/csv", json!({ "query": query }));
    }
    assert!(!copy.exists());

    let publish = || console.post("draft/publish", &json!({ "text": console.job("") }));
    for (header, value) in [
        ("origin", "http://other.example"),
        ("host", "other.example"),
    ] {
        assert_eq!(
            publish().header(header, value).send().unwrap().status(),
            403
        );
    }
    assert_eq!(publish().send().unwrap().status(), 200);
}

#[test]
fn a_users_mistake_is_answered_with_its_cause_and_not_as_a_server_error() {
    let console = Console::over([]);
    let topic = console.topic.name();
    let draft = |path, from: &str, to| {
        console.post(path, &json!({ "text": console.job("").replace(from, to) }))
    };
    let order = |path| console.post(path, &json!({}));

    let job = json!({ "text": console.job("") });
    for path in ["draft/publish", "draft/trial"] {
        assert_eq!(console.post(path, &job).send().unwrap().status(), 200);
    }
    wait_for("the trial's end", || {
        let run: Value = console.get("runs/1").send().unwrap().json().unwrap();
        run["finished_at"].as_i64()
    });

    let bad_name = "table = 'a b'";
    for (request, cause) in [
        (console.get("sources/local/tables/a%20b"), "a name is"),
        (
            draft("draft/preview", "table = 'orders'", bad_name),
            "a name is",
        ),
        (
            draft("draft/publish", "table = 'orders'", bad_name),
            "a name is",
        ),
        (
            draft("draft/publish", topic, "no-such-topic"),
            "does not exist",
        ),
        (
            console.get("sources/events/topics/a%20b"),
            "not a topic name",
        ),
        (
            console.get(&format!("sources/events/topics/{topic}")),
            "no records",
        ),
        (order("runs/1/stop"), "already ended"),
        (order("runs/1/dismiss"), "nothing missing"),
    ] {
        let response = request.send().unwrap();
        let (status, message) = (response.status(), response.text().unwrap());
        assert!(
            status == 422 && message.contains(cause),
            "{cause}: {status} {message}"
        );
    }

    // On the command line a refusal is still exit code 1.
    console.home.run("runs stop 1").exits_with(1);
}
