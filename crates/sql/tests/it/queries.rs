//! Names, pruning and mistakes.

use std::os::unix::fs::symlink;

use kakehi_sql::Format;
use kakehi_table::delta::{DeltaWarehouse, Location};
use serde_json::json;

use crate::shop::Shop;

#[tokio::test(flavor = "multi_thread")]
async fn a_condition_on_the_partition_opens_no_other_file() {
    let shop = Shop::with_orders().await;
    for id in [1, 3, 4] {
        std::fs::remove_dir_all(shop.folder_of(id)).unwrap();
    }
    for condition in [
        "pt='2027010209'",
        "pt=2027010209",
        "2027010209 = orders.pt",
        "pt IN (2027010209, 2027010211)",
        "pt > 2027010208 AND pt < 2027010210",
        "pt BETWEEN 2027010209 AND 2027010209",
        "pt LIKE '%09'",
        "substr(pt, 9) = '09'",
        "orderId = 2",
    ] {
        assert_eq!(shop.ids_where(condition).await, [2], "{condition}");
    }
    assert!(shop.ids_where("pt = 1").await.is_empty());
    let unpruned = shop.run("SELECT * FROM orders", Format::Json, None).await;
    assert!(unpruned.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unquoted_partition_value_is_compared_as_a_number() {
    let shop = Shop::empty();
    for hour in 0..40 {
        shop.load(hour, &format!("{hour:02}")).await;
    }
    shop.load(40, "").await;
    shop.load(41, "100").await;
    assert_eq!(shop.ids_where("pt = 9").await, [9]);
    assert_eq!(shop.ids_where("pt = 09").await, [9]);
    assert_eq!(shop.ids_where("pt < 35").await, (0..35).collect::<Vec<_>>());
    assert_eq!(shop.ids_where("pt > 38 OR pt IS NULL").await, [39, 40, 41]);
    assert_eq!(shop.ids_where("coalesce(pt, 'x') = 'x'").await, [40]);
    assert_eq!(shop.ids_where("pt = 1 OR orderId = 2").await, [1, 2]);
    let counted = shop
        .rows("SELECT count(*) AS n FROM orders WHERE pt >= 3")
        .await;
    assert_eq!(counted, json!([{ "n": 38 }]));
}

#[tokio::test(flavor = "multi_thread")]
async fn times_are_found_to_the_microsecond() {
    let shop = Shop::with_orders().await;
    let found = shop.ids_where("at = '2027-01-02T18:00:00.000002+09:00'");
    assert_eq!(found.await, [2]);
    let found = shop.ids_where("at > '2027-01-02 09:00:00.000003'");
    assert_eq!(found.await, [4]);
}

#[tokio::test(flavor = "multi_thread")]
async fn names_ignore_letter_case() {
    let shop = Shop::with_orders().await;
    let query = "\u{feff}select -P.ORDERID as Negated, O.Buyer.FIRSTNAME as Who\r\n\
                 from Orders o join `orders` p using (orderid) order by NEGATED limit 1;";
    let expected = json!([{ "negated": -4, "who": "花子" }]);
    assert_eq!(shop.rows(query).await, expected);
    let query = "WITH Few AS (SELECT * FROM ORDERS) SELECT COUNT(*) AS n FROM few";
    assert_eq!(shop.rows(query).await, json!([{ "n": 4 }]));
}

#[tokio::test(flavor = "multi_thread")]
async fn tables_and_columns_can_be_listed() {
    let shop = Shop::with_orders().await;
    let tables = shop.rows("show tables").await;
    assert_eq!(tables, json!([{ "table_name": "orders" }]));
    for query in ["DESCRIBE orders", "SHOW COLUMNS FROM orders"] {
        assert_eq!(shop.rows(query).await[0]["column_name"], "orderId");
    }
    let plan = shop
        .text("EXPLAIN SELECT * FROM orders", Format::Table)
        .await;
    assert!(plan.contains("physical_plan"), "{plan}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_warehouse_or_a_table_may_be_behind_a_link() {
    let (real, mut shop) = (Shop::with_orders().await, Shop::empty());
    let here = shop.folder.path();
    symlink(real.folder.path().join("orders"), here.join("orders")).unwrap();
    symlink(here, here.join("link")).unwrap();
    shop.warehouse =
        DeltaWarehouse::new(Location::Folder(here.join("link")), Default::default()).unwrap();
    shop.load(5, "2027010209").await;
    assert_eq!(shop.ids_where("pt = 2027010209").await, [2, 5]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mistake_is_named() {
    let shop = Shop::with_orders().await;
    for (query, expected) in [
        ("SELECT * FROM ordres", "did you mean `orders`"),
        ("SELECT nope FROM orders", "No field named nope"),
        ("SELECT * FROM orders\nWHERE pt = = 1", "Line: 2"),
        ("SELECT 'open", "Unterminated"),
        ("", "exactly one statement"),
    ] {
        let error = shop.run(query, Format::Json, None).await.unwrap_err();
        assert!(error.is_usage(), "{error}");
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_value_is_told_from_a_broken_store() {
    let shop = Shop::with_orders().await;
    for query in [
        "SELECT count(*) / (count(*) - count(*)) FROM orders",
        "SELECT CAST(concat('x', count(*)) AS int) FROM orders",
    ] {
        let error = shop.run(query, Format::Csv, None).await.unwrap_err();
        assert!(matches!(error, kakehi_sql::Error::Value(_)), "{error:?}");
    }
}
