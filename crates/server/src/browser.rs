//! Keeps web pages from using a visitor's browser to reach the server.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};

use crate::Refusal;

/// A page can point its own DNS name at 127.0.0.1, and is then of the same origin as we are.
/// It cannot do that with an address or with `localhost`.
pub(crate) fn check_host(headers: &HeaderMap, allowed: &[String]) -> Result<(), Refusal> {
    // Every browser sends the header.
    let Some(host) = headers.get(HOST) else {
        return Ok(());
    };
    let authority = Authority::try_from(host.as_bytes()).ok();
    let name = authority.as_ref().map_or("", Authority::host);
    if name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || name.eq_ignore_ascii_case("localhost")
        || is_listed(name, allowed)
    {
        return Ok(());
    }
    Err(Refusal::forbidden(
        "the Host header is not a name of this server; add it with --allow-host",
    ))
}

pub(crate) fn check_site(
    method: &Method,
    headers: &HeaderMap,
    allowed: &[String],
) -> Result<(), Refusal> {
    let text = |name| Some(headers.get(name)?.to_str().unwrap_or_default());
    let ours = match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some("same-origin" | "none"), _) | (None, None) => true,
        // Following a link here changes nothing, and the other site cannot read the page.
        (Some(_), _) => method == Method::GET && text("sec-fetch-dest") == Some("document"),
        // Browsers leave out the Sec-Fetch headers over plain HTTP, except to loopback.
        (None, Some(origin)) => {
            let authority = origin.split_once("://").map(|(_, rest)| rest);
            authority.is_some_and(|authority| {
                Some(authority) == text(HOST.as_str()) || is_listed(authority, allowed)
            })
        }
    };
    if ours {
        return Ok(());
    }
    Err(Refusal::forbidden(
        "a page of another site may not call this server",
    ))
}

fn is_listed(name: &str, allowed: &[String]) -> bool {
    allowed.iter().any(|host| host.eq_ignore_ascii_case(name))
}
