//! Query strings, and what else every face refuses alike.

use std::borrow::Cow;

use axum::http::header::CONTENT_ENCODING;
use axum::http::request::Parts;
use percent_encoding::percent_decode_str;

use super::Fault;

/// A name and its value.
type Parameter<'a> = (Cow<'a, str>, Cow<'a, str>);

/// The parameters of a send. Bytes that are not UTF-8 are refused, where the usual decoders would
/// replace them and so change a key.
pub(super) fn parameters(request: &Parts) -> Result<Vec<Parameter<'_>>, Fault> {
    let coding = request.headers.get(CONTENT_ENCODING);
    if coding.is_some_and(|coding| coding != "identity") {
        return Err(Fault::unsupported(
            "a compressed body is not accepted; compression.type compresses on the way to Kafka",
        ));
    }
    let query = request.uri.query().unwrap_or_default();
    let mut parameters = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let (name, value) = (decode(name)?, decode(value)?);
        if name != "async" {
            parameters.push((name, value));
        } else if !value.eq_ignore_ascii_case("false") {
            return Err(Fault::invalid(
                "an asynchronous call is not possible: every call returns after the broker's ack",
            ));
        }
    }
    Ok(parameters)
}

/// For the faces that take no parameter. A `key` that was ignored would misplace the record.
pub(super) fn none(request: &Parts) -> Result<(), Fault> {
    match parameters(request)?.first() {
        Some((name, _)) => Err(Fault::invalid(format!(
            "this path takes no parameter `{name}`"
        ))),
        None => Ok(()),
    }
}

fn decode(text: &str) -> Result<Cow<'_, str>, Fault> {
    let decoded = match text.contains('+') {
        true => percent_decode_str(&text.replace('+', " "))
            .decode_utf8()
            .map(|text| Cow::Owned(text.into_owned())),
        false => percent_decode_str(text).decode_utf8(),
    };
    decoded.map_err(|_| Fault::invalid("the query is not UTF-8"))
}
