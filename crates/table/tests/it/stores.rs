//! Delta Lake in a folder, on S3 and on a stand-in for OSS, and stores that fail.

use std::sync::Arc;

use axum::http::StatusCode;
use kakehi_table::Action::{Append, Claim};
use kakehi_table::delta::{DeltaWarehouse, Keys, Location, S3Options};
use kakehi_table::{Outcome, Warehouse};
use kakehi_testkit::{S3, deadline, read_delta, s3};

use crate::gateway::{Gateway, Manner};
use crate::loading::*;

fn connect(store: &S3, url: &str, endpoint: &str) -> kakehi_table::Result<DeltaWarehouse> {
    let options = S3Options {
        endpoint: Some(endpoint.to_owned()),
        region: Some(store.region.to_owned()),
        keys: Some(Keys {
            id: store.access_key_id.into(),
            secret: store.secret_access_key.into(),
            token: None,
        }),
    };
    DeltaWarehouse::new(
        Location::Bucket(url.parse().unwrap(), options),
        Default::default(),
    )
}

pub fn on_s3() -> (S3, Arc<DeltaWarehouse>) {
    let store = s3();
    let warehouse = connect(&store, &store.url, &store.endpoint).unwrap();
    (store, Arc::new(warehouse))
}

fn behind(manner: Manner, scheme: &str) -> (Gateway, Arc<DeltaWarehouse>) {
    let store = s3();
    let gateway = Gateway::start(&store.endpoint, manner);
    let url = store.url.replacen("s3", scheme, 1);
    let warehouse = connect(&store, &url, &gateway.endpoint).unwrap();
    (gateway, Arc::new(warehouse))
}

fn on_oss() -> (Gateway, Arc<DeltaWarehouse>) {
    behind(Manner::Oss, "oss")
}

fn in_folder() -> (Local, Arc<DeltaWarehouse>) {
    let local = Local::new();
    let warehouse = Arc::new(local.warehouse.clone());
    (local, warehouse)
}

mod folder {
    contract_suite!(super::in_folder);
}

mod bucket {
    contract_suite!(super::on_s3);
}

mod oss {
    contract_suite!(super::on_oss);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_ignores_the_condition_is_refused_by_name() {
    let _deadline = deadline(120);
    let (_gateway, warehouse) = behind(Manner::Careless, "s3");
    let table = open(&*warehouse).await;
    let error = table.begin("run", &[]).await.unwrap_err().to_string();
    assert!(error.starts_with(&warehouse.location()), "{error}");
    assert!(error.contains("cannot commit safely"), "{error}");
    assert!(warehouse.tables().await.unwrap().is_empty());
}

#[test]
fn other_kinds_of_store_are_refused_by_name() {
    let store = s3();
    for scheme in ["gs", "abfss", "hdfs", "https"] {
        let url = format!("{scheme}://bucket/warehouse");
        let error = connect(&store, &url, &store.endpoint).unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("on {scheme}:// stores"))
        );
    }
    let error = connect(&store, "s3://me:hunter2@bucket/w", &store.endpoint).unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_reply_is_lost_lands_once() {
    let _deadline = deadline(240);
    let (gateway, warehouse) = behind(Manner::LosesOneReply, "s3");
    let first = load(&*warehouse, Claim, "09", 0..5).await;
    assert_eq!(gateway.faults(), 1);
    gateway.behave(Manner::LosesEveryReply);
    let second = load(&*warehouse, Append, "09", 5..8).await;
    assert!(gateway.faults() > 2);

    for run in [first.run, second.run] {
        open(&*warehouse).await.discard(&run).await.unwrap();
    }
    let table = read_delta(format!("{}/{TABLE}", warehouse.location()));
    assert_eq!(table.version, 1);
    assert_eq!(table.sorted("id"), all(0..8));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_arrives_after_the_writer_gave_up_lands_once() {
    let _deadline = deadline(240);
    let attempt = async |arrives_before_the_retry: bool| {
        let (gateway, warehouse) = behind(Manner::HoldsCommits, "s3");
        let table = open(&*warehouse).await;
        let staged = stage(&*table, Append, 1, vec![(pt("09"), rows(0..5))]).await;
        let error = table.commit(&staged.commits[0]).await.unwrap_err();
        assert!(error.to_string().contains("cannot commit"), "{error}");

        gateway.behave(Manner::Faithful);
        let next_run = open(&*warehouse).await;
        if arrives_before_the_retry {
            assert_eq!(gateway.release().await, StatusCode::OK);
        }
        assert_eq!(
            commit(&*next_run, &staged.commits).await,
            Outcome::Committed
        );
        if !arrives_before_the_retry {
            assert_eq!(gateway.release().await, StatusCode::PRECONDITION_FAILED);
        }
        assert_eq!(ids(&*warehouse, &pt("09")).await, all(0..5));
    };
    tokio::join!(attempt(true), attempt(false));
}
