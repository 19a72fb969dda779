//! A broker may answer NOT_LEADER after it has appended the record. Apache Kafka does so only by
//! chance, while a leader hands over, so here librdkafka's mock broker gives that answer.

use kakehi_kafka::{Outcome, Producer, Properties, Record, SendError};
use kakehi_testkit::deadline;
use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

/// Sends one record to a broker that answers its first `refusals` tries with NOT_LEADER.
fn send(settings: &str, refusals: usize) -> Result<i64, SendError> {
    let _deadline = deadline(120);
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION;
    cluster.request_errors(RDKafkaApiKey::Produce, &vec![refusal; refusals]);
    let mut properties = Properties::default();
    properties.read_bytes("test", settings.as_bytes()).unwrap();
    properties.set("bootstrap.servers", &cluster.bootstrap_servers(), "test");
    let producer = Producer::new(&properties).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let ack = runtime.block_on(producer.send(Record::new("t", "v")));
    ack.map(|ack| ack.offset)
}

#[test]
fn only_at_least_once_resends_after_not_leader() {
    assert_eq!(send("", 1), Ok(0));
    assert_eq!(send("retries=0", 1).unwrap_err().outcome, Outcome::Unknown);
}

#[test]
fn a_record_that_times_out_after_not_leader_is_not_called_unwritten() {
    let error = send("request.timeout.ms=3000\ndelivery.timeout.ms=3000", 1000).unwrap_err();
    assert_eq!(error.outcome, Outcome::Unknown, "{error}");
}
