#![cfg(test)]

use kakehi_state::{Error, Store};
use tokio::task::JoinSet;

use crate::Database;

on_both!(first_opens_may_race, a_newer_store_is_refused_by_name);

async fn first_opens_may_race(database: Database) {
    let mut opens = JoinSet::new();
    for _ in 0..6 {
        let url = database.url.clone();
        opens.spawn(async move { Store::open(&url).await?.jobs().await });
    }
    for jobs in opens.join_all().await {
        assert!(jobs.unwrap().is_empty());
    }
}

async fn a_newer_store_is_refused_by_name(database: Database) {
    let location = database.open().await.location().to_owned();
    database
        .execute("INSERT INTO kakehi_layout VALUES (99)")
        .await;
    let error = Store::open(&database.url).await.unwrap_err();
    assert!(matches!(error, Error::Newer { found: 99, .. }), "{error}");
    assert!(error.to_string().contains(&location), "{error}");
}

#[tokio::test]
async fn no_message_holds_the_password() {
    let closed = format!("127.0.0.1:{}", kakehi_testkit::free_port());
    let server = url::Url::parse(&kakehi_testkit::new_database()).unwrap();
    let live = &server[url::Position::BeforeHost..url::Position::AfterPort];
    for url in [
        format!("postgres://u:hunter2@{closed}/db"),
        format!("postgres://u@{closed}/db?password=hunter2"),
        format!("postgres://nobody:hunter2@{live}/missing"),
        format!("postgres://u:hunter2@{closed}/db?sslmode=perhaps"),
        format!("postgres://{closed}/hunter2@{closed}/db"),
        format!("postgres://{closed}?hunter2@{closed}/db"),
        format!("postgres://{closed}?a=hunter2@{closed}/db"),
        format!("postgres://{closed}#hunter2@{closed}/db"),
        format!("postgres://u:hunter2/x@{closed}/db"),
        format!("postgres:u:hunter2@{closed}/db"),
        format!("mysql://u:hunter2@{closed}/db"),
        "host=localhost password=hunter2".to_owned(),
    ] {
        let error = Store::open(&url).await.unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_file_lands_where_its_path_says() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a b", "100%41", "what?#", "筧", "back\\slash"] {
        let path = folder.path().join(name).join("state.db");
        Store::sqlite(&path).await.unwrap();
        assert!(path.is_file(), "{name}");
    }
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    let text = "not a database\n".repeat(100);
    std::fs::write(&path, &text).unwrap();
    let error = Store::sqlite(&path).await.unwrap_err().to_string();
    assert!(
        error.contains("state.db") && error.contains("not a database"),
        "{error}"
    );
    assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
}

#[tokio::test]
async fn stores_in_memory_share_nothing() {
    let (one, other) = (
        Store::memory().await.unwrap(),
        Store::memory().await.unwrap(),
    );
    let lease = one.lock("job", std::time::Duration::ZERO).await.unwrap();
    assert!(one.holder("job").await.unwrap().is_some());
    assert!(other.holder("job").await.unwrap().is_none());
    lease.release().await;
}

#[tokio::test]
async fn a_dropped_lease_of_a_store_in_memory_is_free_at_once() {
    let store = Store::memory().await.unwrap();
    drop(store.lock("job", std::time::Duration::ZERO).await.unwrap());
    assert!(store.holder("job").await.unwrap().is_none());
}
