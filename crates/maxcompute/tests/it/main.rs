//! The client against a server that is built on Alibaba's pyodps.
#![allow(clippy::unwrap_used)]

mod access;
mod faults;
mod sql;
mod types;

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use kakehi_maxcompute::{Block, Client, Credentials, PartitionSpec, Settings, Status, Upload};
use kakehi_testkit::maxcompute::{ACCESS_KEY_ID, ACCESS_KEY_SECRET, PROJECT, Server};

fn settings(server: &Server) -> Settings {
    let credentials = Credentials {
        access_key_id: ACCESS_KEY_ID.into(),
        access_key_secret: ACCESS_KEY_SECRET.into(),
        security_token: None,
    };
    Settings {
        timeout: Duration::from_secs(100),
        ..Settings::new(&server.endpoint, PROJECT, credentials)
    }
}

fn client(server: &Server) -> Client {
    Client::new(settings(server)).unwrap()
}

fn day(value: &str) -> PartitionSpec {
    PartitionSpec::new([("pt", value)]).unwrap()
}

fn create_ids(server: &Server) {
    server.sql("CREATE TABLE t (id bigint) PARTITIONED BY (pt string)");
}

fn ids(range: std::ops::Range<i64>) -> Block {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(range));
    Block::of(&[RecordBatch::try_from_iter([("id", column)]).unwrap()]).unwrap()
}

fn ids_in(server: &Server) -> Vec<i64> {
    let rows = server.rows("t");
    rows.iter().map(|row| row["id"].as_i64().unwrap()).collect()
}

async fn stage(client: &Client, partition: &PartitionSpec, block: &Block) -> Upload {
    let (upload, _) = client.begin_upload("t", partition, false).await.unwrap();
    client.put_block(&upload, 0, block).await.unwrap();
    upload
}

async fn append(client: &Client, partition: &PartitionSpec, block: &Block) {
    let upload = stage(client, partition, block).await;
    let session = client.commit_upload(&upload).await.unwrap();
    assert_eq!(session.status, Status::Committed);
}
