//! V2 and V4 request signatures.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use secrecy::ExposeSecret;
use sha1::Sha1;
use sha2::Sha256;

use crate::{Credentials, Error, Result};

pub(crate) fn http_date(now: Timestamp) -> String {
    now.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

/// `headers` have lower-case names. `path` leaves out the endpoint's own prefix, and neither it nor
/// `query` is percent-encoded.
pub(crate) fn string_to_sign(
    method: &str,
    headers: &BTreeMap<&str, String>,
    path: &str,
    query: &BTreeMap<&str, String>,
) -> String {
    let mut lines = vec![method.to_owned()];
    for name in ["content-md5", "content-type", "date"] {
        lines.push(headers.get(name).cloned().unwrap_or_default());
    }
    let ours = headers
        .iter()
        .filter(|(name, _)| name.starts_with("x-odps-"));
    lines.extend(ours.map(|(name, value)| format!("{name}:{value}")));
    lines.push(format!("{path}?{}", query_string(query, str::to_owned)));
    lines.join("\n")
}

/// An empty value is written as the bare key.
pub(crate) fn query_string(
    query: &BTreeMap<&str, String>,
    encode: impl Fn(&str) -> String,
) -> String {
    let pair = |(key, value): (&&str, &String)| match value.as_str() {
        "" => (*key).to_owned(),
        value => format!("{key}={}", encode(value)),
    };
    query.iter().map(pair).collect::<Vec<_>>().join("&")
}

/// V4 with a region, V2 without.
pub(crate) fn authorization(
    credentials: &Credentials,
    region: Option<&str>,
    now: Timestamp,
    text: &str,
) -> Result<String> {
    let secret = credentials.access_key_secret.expose_secret();
    let mut scope = credentials.access_key_id.clone();
    let mut key = secret.as_bytes().to_vec();
    if let Some(region) = region {
        let day = now.strftime("%Y%m%d").to_string();
        key = format!("aliyun_v4{secret}").into_bytes();
        for part in [day.as_str(), region, "odps", "aliyun_v4_request"] {
            key = mac::<Hmac<Sha256>>(&key, part)?;
            scope = format!("{scope}/{part}");
        }
    }
    // The last step is SHA-1 in V4 too.
    let signature = STANDARD.encode(mac::<Hmac<Sha1>>(&key, text)?);
    Ok(format!("ODPS {scope}:{signature}"))
}

fn mac<M: Mac + KeyInit>(key: &[u8], text: &str) -> Result<Vec<u8>> {
    let mac = M::new_from_slice(key).map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(mac.chain_update(text).finalize().into_bytes().to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are what pyodps 0.13.3 sent for these requests.
    #[test]
    fn signatures_are_those_of_pyodps() {
        let credentials = Credentials {
            access_key_id: "dummy-ak".into(),
            access_key_secret: "dummy-secret".into(),
            security_token: None,
        };
        let sign = |now: &str, region, path, query: &[(&'static str, &str)]| {
            let now = now.parse().unwrap();
            let agent = "pyodps/0.13.3 CPython/3.11.7 Linux/7.3.0-fc-v793".to_owned();
            let headers = [("date", http_date(now)), ("x-odps-user-agent", agent)].into();
            let query = query.iter().map(|&(key, value)| (key, value.to_owned()));
            let text = string_to_sign("GET", &headers, path, &query.collect());
            authorization(&credentials, region, now, &text).unwrap()
        };
        assert_eq!(
            sign(
                "2027-01-02T18:22:57Z",
                None,
                "/projects/p/tables/t",
                &[("curr_project", "p")]
            ),
            "ODPS dummy-ak:hfsiL9dMjNWole4l88udTps97OE="
        );
        assert_eq!(
            sign(
                "2027-01-02T18:22:56Z",
                Some("cn-hangzhou"),
                "/projects/p/tunnel",
                &[("service", ""), ("quotaName", "q1"), ("curr_project", "p")]
            ),
            "ODPS dummy-ak/20270102/cn-hangzhou/odps/aliyun_v4_request:8YMdViBBKpIpULE535HUi13T5yw="
        );
    }
}
