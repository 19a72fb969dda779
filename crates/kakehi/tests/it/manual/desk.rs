//! Where a reader of the manual sits: a home, a topic, and a shell that has `kakehi` on its path.

use std::path::Path;

use kakehi_testkit::{Home, Output, Program, Record, Running, Topic, unique};
use serde_json::{Value, json};
use toml::Table;

use super::pages::block;

const KAKEHI: &str = env!("CARGO_BIN_EXE_kakehi");

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
/// 09:00 on 2027-01-02, the start of the manual's usual window, in UTC and in Shanghai.
pub const NINE_UTC: i64 = 1_798_880_400_000;
pub const NINE: i64 = NINE_UTC - 8 * HOUR;

pub fn order(id: i64, at: i64) -> Record {
    let value = json!({
        "order": { "id": id },
        "items": [{ "sku": format!("sku-{id}") }],
        "shop": { "region": "east" },
    });
    Record::json(&value).key(id.to_string()).at(at)
}

/// The commands of a block, without their comments.
#[track_caller]
pub fn commands<const N: usize>(block: &str) -> [String; N] {
    let joined = block.replace("\\\n", " ");
    let lines = joined.lines().filter(|line| !line.is_empty());
    let bare = lines.map(|line| line.split(" # ").next().unwrap().trim().to_owned());
    Vec::from_iter(bare).try_into().unwrap()
}

/// A summary without the time that its run took.
pub fn untimed(summary: &str) -> String {
    let (first, rest) = summary.split_once('\n').unwrap();
    format!("{}\n{rest}", first.rsplit_once(" in ").unwrap().0)
}

/// The broker is shared, so the word `orders` becomes the name of the desk's topic wherever it
/// stands, also in the names of files, jobs and tables. Output gets the word back.
pub struct Desk {
    pub home: Home,
    pub topic: Topic,
    swaps: Vec<(String, String)>,
    variables: Vec<(String, String)>,
}

impl Desk {
    pub fn new() -> Self {
        Self::on(Topic::builder().name(&unique("orders")).create())
    }

    pub fn on(topic: Topic) -> Self {
        Self {
            home: Home::new(KAKEHI),
            swaps: vec![
                ("orders".to_owned(), topic.name().to_owned()),
                ("localhost:9092".to_owned(), topic.brokers().to_owned()),
            ],
            variables: Vec::new(),
            topic,
        }
    }

    /// With the job reference's first job as `orders.toml`, and orders 1 to 3 in the usual window.
    pub fn with_orders() -> Self {
        let desk = Self::new();
        desk.write_job("");
        desk.send_orders(NINE);
        desk
    }

    pub fn send_orders(&self, hour: i64) {
        let orders = (1..=3).map(|id| order(id, hour + id * MINUTE));
        self.topic.send(orders);
    }

    /// Puts something of the test's own in place of what the manual names.
    pub fn swap(&mut self, shown: &str, real: &str) -> &mut Self {
        self.swaps.push((shown.to_owned(), real.to_owned()));
        self
    }

    pub fn export(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The text with its swaps made. It fails on an address that none of them has replaced.
    #[track_caller]
    pub fn real(&self, text: &str) -> String {
        let swap = |text: String, (shown, real): &(String, String)| text.replace(shown, real);
        let text = self.swaps.iter().fold(text.to_owned(), swap);
        let urls = ["http://", "https://"].map(|scheme| text.split(scheme).skip(1));
        for url in urls.into_iter().flatten() {
            assert!(url.starts_with("127.0.0.1:"), "swap the URL in {text}");
        }
        for address in [":9092", ":9093", ":8081", ":8082", ":8470", "0.0.0.0"] {
            assert!(!text.contains(address), "swap {address} in {text}");
        }
        text
    }

    /// The text as the manual would show it.
    pub fn shown(&self, text: &str) -> String {
        text.replace(self.topic.name(), "orders")
    }

    #[track_caller]
    pub fn write(&self, name: &str, text: &str) {
        self.home.write(&self.real(name), self.real(text));
    }

    /// Writes the job reference's first job as `orders.toml`. The sections of `part` replace its
    /// own, but for `[source]`, whose keys are added.
    #[track_caller]
    pub fn write_job(&self, part: &str) {
        let mut job: Table = block(("job", "[source]")).parse().unwrap();
        let mut part: Table = part.parse().unwrap();
        if let Some(toml::Value::Table(keys)) = part.remove("source") {
            job["source"].as_table_mut().unwrap().extend(keys);
        }
        job.extend(part);
        self.write("orders.toml", &job.to_string());
    }

    #[track_caller]
    fn shell(&self, script: &str) -> Program {
        let folder = Path::new(KAKEHI).parent().unwrap().display();
        let shell = Program::new("bash")
            .args(["-euo", "pipefail", "-c", &self.real(script)])
            .env(
                "PATH",
                format!("{folder}:{}", std::env::var("PATH").unwrap()),
            )
            .env("no_proxy", "127.0.0.1")
            .current_dir(self.home.path());
        let variables = self.variables.iter();
        variables.fold(shell, |shell, (name, value)| shell.env(name, value))
    }

    /// Runs shell commands, whatever the exit code.
    #[track_caller]
    pub fn attempt(&self, script: &str) -> Output {
        let mut output = self.shell(script).run();
        output.stdout = self.shown(&output.stdout);
        output
    }

    /// Runs shell commands that must all succeed, and gives what they print.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        self.attempt(script).success().stdout
    }

    /// Starts a server on a free loopback port, and gives its URL.
    #[track_caller]
    pub fn start(&self, command: &str) -> (Running, String) {
        let listen = match command.contains("--listen") {
            true => "",
            false => "--listen 127.0.0.1:0",
        };
        let mut server = self.shell(&format!("exec {command} {listen}")).spawn();
        let line: Value = serde_json::from_str(&server.wait_for_line("listening")).unwrap();
        (server, line["url"].as_str().unwrap().to_owned())
    }

    /// Loads the usual window, and gives the summary.
    #[track_caller]
    pub fn load(&self) -> Value {
        let sync = "kakehi sync orders.toml --at '2027-01-02 10:15' --json";
        self.attempt(sync).success().json()
    }

    /// Those columns of the table `orders`, as sorted lines of CSV.
    #[track_caller]
    pub fn rows(&self, columns: &str) -> Vec<String> {
        self.rows_in("local", columns)
    }

    #[track_caller]
    pub fn rows_in(&self, datasource: &str, columns: &str) -> Vec<String> {
        let csv = self.run(&format!(
            "kakehi sql 'SELECT {columns} FROM orders' --datasource {datasource} --format csv"
        ));
        let mut rows = Vec::from_iter(csv.lines().skip(1).map(str::to_owned));
        rows.sort();
        rows
    }

    #[track_caller]
    pub fn assert_orders_are_loaded(&self) {
        let loaded = ["1,2027010209", "2,2027010209", "3,2027010209"];
        assert_eq!(self.rows("order_id, pt"), loaded);
    }
}
