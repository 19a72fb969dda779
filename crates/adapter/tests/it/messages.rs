//! Request messages to records.

use bytes::Bytes;
use encoding_rs::SHIFT_JIS;
use kakehi_adapter::{Part, Record, SendError};

use crate::support::{adapter_at, assert_says, header};

const NAMESPACE: &str =
    "http://www.hitachi.co.jp/soft/xml/cosminexus/csc/adapter/kafka/header_send_request";

fn convert(settings: &str, header: &[u8], body: &[u8]) -> Result<Record, SendError> {
    let body = Part::new("body.xml", body.to_vec());
    let header = Part::new("header.xml", header.to_vec());
    adapter_at("127.0.0.1:1", settings).record_of(&header, Some(&body))
}

fn key(settings: &str, element: &str) -> Result<Option<Bytes>, SendError> {
    Ok(convert(settings, header("t", element).as_bytes(), b"")?.key)
}

fn value(settings: &str, body: impl AsRef<[u8]>) -> Result<Bytes, SendError> {
    let record = convert(settings, header("t", "").as_bytes(), body.as_ref())?;
    Ok(record.value.unwrap())
}

#[test]
fn a_header_reads_alike_under_any_prefix_and_encoding() {
    let xml = format!(
        "<k:kafka-header-send-request xmlns:k='{NAMESPACE}'><!-- note -->\r\n<k:record>\
         <k:topic> orders </k:topic><k:partition>3</k:partition>\
         <k:key> 顧客&amp;&#x31;<![CDATA[<7>]]></k:key><k:headers>\
         <k:header><k:key>a</k:key><k:value>表</k:value></k:header>\
         <k:header><k:key>a</k:key><k:value/></k:header><k:header><k:key>b</k:key></k:header>\
         </k:headers></k:record></k:kafka-header-send-request>\n"
    );
    let expected = Record {
        partition: Some(3),
        key: Some(" 顧客&1<7>".into()),
        headers: vec![
            ("a".into(), Some("表".into())),
            ("a".into(), Some("".into())),
            ("b".into(), None),
        ],
        ..Record::new("orders", "v")
    };
    let declared = |name: &str| format!("<?xml version='1.0' encoding=\"{name}\"?>{xml}");
    let wide = format!("\u{feff}{}", declared("UTF-16"));
    for bytes in [
        xml.clone().into_bytes(),
        xml.replace("k:", "").replace(":k=", "=").into_bytes(),
        format!("\u{feff}{}", declared("utf-8")).into_bytes(),
        SHIFT_JIS.encode(&declared("Shift_JIS")).0.into_owned(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(convert("", &bytes, b"v").unwrap(), expected);
    }
}

#[test]
fn a_wrong_header_is_refused_with_its_line() {
    let dtd = format!("<!DOCTYPE a [<!ENTITY e 'x'>]>{}", header("&e;", ""));
    for (xml, reason) in [
        (dtd, "line 1: a DTD is not accepted"),
        (header("&e;", ""), "unknown entity"),
        (
            header("t", "\n\n<Key>k</Key>"),
            "line 3: <Key> does not belong in <record>",
        ),
        (header("t", "<topic>u</topic>"), "<topic> stands twice"),
        (
            header("t", "<partition>x</partition>"),
            "must be a whole number",
        ),
        (header("t", "<key><a/></key>"), "must hold text"),
        (
            header("t", "").replace("<topic>t</topic>", ""),
            "has no <topic>",
        ),
        (
            header("t", "").replacen('>', " xmlns='urn:x'>", 1),
            "must be in no namespace",
        ),
        (header("t", "") + "<a/>", "second root"),
        ("<record/>".into(), "must be <kafka-header-send-request>"),
        ("<a><b>".into(), "never closed"),
        ("<a>".repeat(100_000), "may nest 100 deep"),
        ("{}".into(), "this is not XML"),
        (String::new(), "no XML element"),
    ] {
        let error = convert("", xml.as_bytes(), b"").unwrap_err();
        assert_says(&error, "header.xml, line ");
        assert_says(&error, reason);
    }
    let undeclared = header("t", "<key>顧客</key>");
    let error = convert("", &SHIFT_JIS.encode(&undeclared).0, b"").unwrap_err();
    assert_says(error, "header.xml: it is not UTF-8 text");
}

#[test]
fn keys_follow_their_serializer() {
    let hex = "key.serializer=org.apache.kafka.common.serialization.ByteArraySerializer";
    let base64 = format!("{hex}\nadpkafka.request.record.binary.decoding=base64Binary");
    let sjis = "serializer.encoding=UTF-16\nkey.serializer.encoding=Shift_JIS";
    assert_eq!(
        key(hex, "<key> 00fF\n</key>").unwrap().unwrap(),
        [0, 255][..]
    );
    assert_eq!(
        key(&base64, "<key>AP8=</key>").unwrap().unwrap(),
        [0, 255][..]
    );
    assert_eq!(
        key(sjis, "<key>あ</key>").unwrap().unwrap(),
        [0x82, 0xa0][..]
    );
    assert_eq!(key("", "<key/>").unwrap().unwrap(), "");
    assert_eq!(key("", "<key xsi:nil='true'/>").unwrap(), None);
    assert_says(key(hex, "<key>xyz</key>").unwrap_err(), "not hexBinary");
    assert_says(
        key(sjis, "<key>😀</key>").unwrap_err(),
        "Shift_JIS (serializer.encoding) lacks",
    );
}

#[test]
fn a_body_is_bytes_or_text_by_its_serializer() {
    let sjis = SHIFT_JIS
        .encode("<?xml version='1.0' encoding='Shift_JIS'?><a>表</a>")
        .0;
    assert_eq!(
        value("value.serializer=ByteArraySerializer", &sjis).unwrap(),
        *sjis
    );
    assert_eq!(value("serializer.encoding=SJIS", &sjis).unwrap(), *sjis);
    let utf8 = "<?xml version='1.0' encoding='UTF-8'?><a>表</a>";
    assert_eq!(value("", &sjis).unwrap(), utf8);
    assert_eq!(value("", "\u{feff}a\r\n").unwrap(), "a\r\n");
    assert_says(value("", b"\x80").unwrap_err(), "ByteArraySerializer");
}

#[test]
fn an_xml_body_becomes_json() {
    for (xml, json) in [
        (
            "<csc-object><s> a\"&lt; </s><n type='number'> 1.10 </n><b type='boolean'>true</b>\
             <z null='true'/><e/><o><名前>値</名前></o></csc-object>",
            r#"{"s":" a\"< ","n":1.10,"b":true,"z":null,"e":"","o":{"名前":"値"}}"#,
        ),
        (
            "<csc-array><csc-element><csc-simple type='number'>1</csc-simple></csc-element>\
             <csc-element><a>x</a></csc-element></csc-array>",
            r#"[1,{"a":"x"}]"#,
        ),
        (
            "<csc-object><t><csc-element_t><csc-simple>x</csc-simple></csc-element_t></t>\
             <u class='array'/><v class='object'/><w class='array'><i>1</i></w></csc-object>",
            r#"{"t":["x"],"u":[],"v":{},"w":["1"]}"#,
        ),
        (
            "<p:order xmlns:p='urn:p'>\n <i>1</i><j>2</j><i>3</i></p:order>",
            r#"{"order":{"i":["1","3"],"j":"2"}}"#,
        ),
        ("<csc-array/>", "[]"),
    ] {
        assert_eq!(value("adpkafka.xml2json=true", xml).unwrap(), json);
    }
}

#[test]
fn xml_that_json_cannot_carry_is_refused() {
    for (xml, reason) in [
        ("<a id='7'>x</a>", "the attribute `id`"),
        ("<a>x<b/></a>", "mixes text and elements"),
        ("<a type='number'>007</a>", "does not hold a JSON number"),
        (
            "<a type='number'>1,\"admin\":true</a>",
            "does not hold a JSON number",
        ),
        ("<a type='boolean'>yes</a>", "does not hold a JSON boolean"),
        ("<a type='date'>x</a>", "a type other than"),
        ("<a null='true'>x</a>", "yet has content"),
        ("<!DOCTYPE a><a/>", "a DTD"),
    ] {
        assert_says(value("adpkafka.xml2json=true", xml).unwrap_err(), reason);
    }
}

#[test]
fn the_manuals_header_is_read() {
    let manual = include_str!("../../../../docs/adapter.md");
    let example = manual.split("```").find_map(|b| b.strip_prefix("xml\n"));
    let record = convert("", example.unwrap().as_bytes(), b"v").unwrap();
    assert_eq!((record.partition, record.headers.len()), (Some(3), 1));
}
