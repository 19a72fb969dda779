//! Results as text.

use kakehi_sql::Format;

use crate::shop::Shop;

#[tokio::test(flavor = "multi_thread")]
async fn json_loses_nothing() {
    let query =
        "SELECT 9007199254740993 AS big, CAST('169299987.35345112' AS decimal(20,8)) AS money,
                        [CAST('NaN' AS double), 1.5, CAST('-inf' AS double), NULL] AS floats,
                        MAP {1: 'a', 2: NULL} AS numbered, X'0083ff' AS bytes, NULL AS nothing";
    let expected = r#"{"big":9007199254740993,"money":169299987.35345112,"floats":["NaN",1.5,"-Infinity",null],"numbered":{"1":"a","2":null},"bytes":"0083ff","nothing":null}"#;
    assert_eq!(
        Shop::empty().text(query, Format::Json).await.trim(),
        expected
    );

    let joined = "SELECT * FROM (SELECT 1 AS id) a, (SELECT 2 AS id) b";
    let text = Shop::empty().text(joined, Format::Json).await;
    assert_eq!(text, "{\"id\":1,\"id_\":2}\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn csv_tells_null_from_empty_and_leaves_text_as_it_is() {
    let query = "SELECT NULL AS a, '' AS b, 'x,\"y\"\n' AS c, [1, 2] AS d, '=1+1' AS e";
    let expected = "a,b,c,d,e\n,\"\",\"x,\"\"y\"\"\n\",\"[1,2]\",=1+1\n";
    assert_eq!(Shop::empty().text(query, Format::Csv).await, expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn formulas_stay_text_for_a_spreadsheet() {
    let query = "SELECT '=1+1' AS \"@a\", ' +1' AS b, '-x' AS c, -5 AS d, 'a;=1' AS e";
    let expected = "\u{feff}\"'@a\",b,c,d,e\n\"'=1+1\",\"' +1\",\"'-x\",-5,\"a;=1\"\n";
    assert_eq!(
        Shop::empty().text(query, Format::Spreadsheet).await,
        expected
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_shows_control_characters_and_has_a_header_without_rows() {
    let shop = Shop::empty();
    let text = shop.text("SELECT chr(27) || '[2J' AS 名, NULL AS b", Format::Table);
    let expected = "\
+-----------+------+
| 名        | b    |
+-----------+------+
| \\u{1b}[2J | NULL |
+-----------+------+
";
    assert_eq!(text.await, expected);
    let text = shop.text("SELECT 1 AS n WHERE false", Format::Table).await;
    assert!(text.contains("| n |"), "{text}");
    let text = shop.text("SELECT * FROM range(2500)", Format::Table).await;
    assert_eq!(text.lines().count(), 2500 + 3 * 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_takes_only_the_first_rows_of_an_endless_result() {
    let shop = Shop::empty();
    for (count, truncated) in [(3_i64, false), (1 << 60, true)] {
        let query = format!("SELECT * FROM range({count})");
        let rows = kakehi_sql::query(&shop.warehouse, &query, None).await;
        let page = rows.unwrap().page(3).await.unwrap();
        assert_eq!((page.rows.len(), page.truncated), (3, truncated));
        assert_eq!(page.rows[2], [Some("2".to_owned())]);
    }
}
