//! A query reads the tables and does nothing else, within limits when it is given some.

use std::time::Duration;

use kakehi_sql::{Error, Format, Limits};

use crate::shop::Shop;

#[tokio::test(flavor = "multi_thread")]
async fn a_query_cannot_write_or_open_other_files() {
    let shop = Shop::with_orders().await;
    let (private, copy) = (
        shop.folder.path().join("private.csv"),
        shop.folder.path().join("copy.csv"),
    );
    std::fs::write(&private, "a\n1\n").unwrap();
    let (private, target) = (private.display(), copy.display());
    for query in [
        format!("COPY orders TO '{target}'"),
        format!("EXPLAIN ANALYZE COPY orders TO '{target}'"),
        format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{private}'"),
        format!("SELECT * FROM '{private}'"),
        "SELECT * FROM \"../orders\"".to_owned(),
        "INSERT INTO orders SELECT * FROM orders".to_owned(),
        "EXPLAIN ANALYZE INSERT INTO orders SELECT * FROM orders".to_owned(),
        "WITH o AS (SELECT * FROM orders) INSERT INTO orders SELECT * FROM o".to_owned(),
        "SELECT * INTO t FROM orders".to_owned(),
        "DELETE FROM orders".to_owned(),
        "DROP TABLE orders".to_owned(),
        "SET datafusion.runtime.memory_limit = '1T'".to_owned(),
        "SELECT 1; DROP TABLE orders".to_owned(),
    ] {
        for limits in [None, Some(Limits::default())] {
            let error = shop.run(&query, Format::Csv, limits).await.unwrap_err();
            assert!(error.is_usage(), "{query}: {error}");
        }
    }
    assert!(!copy.exists());
    let count = shop.run(
        "SELECT count(*) n FROM orders",
        Format::Csv,
        Some(Limits::default()),
    );
    assert_eq!(count.await.unwrap(), "n\n4\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn limits_stop_a_query() {
    let shop = Shop::empty();
    let brief = Limits {
        time: Duration::from_millis(300),
        ..Limits::default()
    };
    let small = Limits {
        time: Duration::from_secs(200),
        memory: 1 << 20,
    };
    for (query, limits, expected) in [
        (
            "SELECT sum(value) FROM range(1000000000000000)",
            brief,
            "took more",
        ),
        ("SELECT * FROM range(1000000000000000)", brief, "took more"),
        (
            "SELECT * FROM range(100000000) ORDER BY -value % 7",
            small,
            "memory",
        ),
    ] {
        let error = shop
            .run(query, Format::Csv, Some(limits))
            .await
            .unwrap_err();
        assert!(matches!(error, Error::Limit(_)), "{query}: {error}");
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_that_is_too_large_is_refused_at_once() {
    let shop = Shop::empty();
    for query in [
        format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)),
        format!("SELECT 1{}", "+1".repeat(8000)),
        format!("SELECT 1{}", "+1".repeat(1 << 20)),
        format!("SELECT 1{}", " UNION SELECT 1".repeat(1000)),
        "SELECT repeat('x', 1000)".to_owned(),
        "SELECT list_repeat(1, 1000)".to_owned(),
    ] {
        let answer = shop.run(&query, Format::Csv, Some(Limits::default())).await;
        assert!(answer.unwrap_err().is_usage(), "{:.40}", query);
    }
    let longest = format!("SELECT 1{} AS n", "+1".repeat(199));
    let answer = shop
        .run(&longest, Format::Csv, Some(Limits::default()))
        .await;
    assert_eq!(answer.unwrap(), "n\n200\n");
}
