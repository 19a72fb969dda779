use kakehi_job::{Config, Connect, DataSource, Error, Event, JobFile, Seek};

use crate::{JOB, assert_refused, hour_nine};

const SETTINGS: &str = r#"timezone = "Asia/Tokyo"
[datasources.events]
type = "Kafka"
brokers = ["k1:9093", "k2:9093"]
properties = "client.properties"
[datasources.odps]
type = "maxcompute"
endpoint = "http://localhost/api"
project = "shop"
[[webhooks]]
url = { env = "HOOK" }
on = "failure"
"#;

fn parse(text: &str) -> Result<Config, Error> {
    Config::parse("kakehi.toml", text.as_bytes())
}

#[test]
fn a_job_takes_its_zone_and_data_sources_from_the_settings() {
    let config = parse(&SETTINGS.replace("properties =", "seek = 'scan'\nproperties =")).unwrap();
    assert_eq!(config.webhooks[0].on, [Event::Failure]);
    let text = JOB
        .replace("timezone = \"Asia/Shanghai\"", "")
        .replace(
            "brokers = \"localhost:9092\"",
            "datasource = 'events'\nsettings = { 'fetch.min.bytes' = 9 }",
        )
        .replace("table =", "datasource = 'odps'\nschema = 'raw'\ntable =");
    let file = JobFile::parse("job.toml", text.as_bytes(), &config).unwrap();
    let job = file.resolve(&hour_nine(), None).unwrap();
    assert_eq!(job.timezone.iana_name(), Some("Asia/Tokyo"));
    assert_eq!(job.source.seek, Seek::Scan);
    let (Connect::Inline(kafka), Connect::Inline(DataSource::MaxCompute(odps))) =
        (job.source.cluster, job.destination.datasource)
    else {
        panic!("the job's own keys were not laid over the data sources");
    };
    assert_eq!(kafka.brokers.as_deref(), Some("k1:9093,k2:9093"));
    assert!(kafka.settings.contains_key("fetch.min.bytes"));
    assert_eq!(
        (odps.project.as_str(), odps.schema.as_deref()),
        ("shop", Some("raw"))
    );
}

#[test]
fn wrong_settings_are_refused_at_their_line() {
    for (from, to, line, cause) in [
        ("brokers", "broker", 4, "did you mean `brokers`?"),
        ("Kafka", "kafak", 3, "did you mean `kafka`?"),
        ("project = \"shop\"", "", 6, "`project` is missing"),
        ("env =", "environment =", 11, "expected { env"),
        ("\"failure\"", "['failed']", 12, "did you mean `failure`?"),
    ] {
        let error = assert_refused(parse(&SETTINGS.replace(from, to)), cause);
        assert_eq!(error.line(), Some(line), "{error}");
    }
}
