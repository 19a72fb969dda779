//! PEM as it stands in a file, or in a property, where continuation lines have lost their breaks.

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::pkey::{PKey, Private};
use openssl::x509::X509;

use super::store::StoreError;

/// The label and the body of each block. Text between blocks is skipped.
fn blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        Some((label, rest.split("-----END ").next()?))
    })
}

fn decode(body: &str) -> Result<Vec<u8>, StoreError> {
    BASE64_STANDARD
        .decode(body.split_whitespace().collect::<String>())
        .map_err(|_| StoreError::Damaged("a PEM block is not base64".to_owned()))
}

pub(super) fn certificates(text: &str) -> Result<Vec<X509>, StoreError> {
    blocks(text)
        .filter(|(label, _)| label.ends_with("CERTIFICATE"))
        .map(|(_, body)| Ok(X509::from_der(&decode(body)?)?))
        .collect()
}

/// A plain key loads whether or not a password is given.
pub(super) fn private_key(text: &str, password: Option<&str>) -> Result<PKey<Private>, StoreError> {
    let (label, body) = blocks(text)
        .find(|(label, _)| label.ends_with("PRIVATE KEY"))
        .ok_or(StoreError::NoKey)?;
    // OpenSSL's traditional encryption is announced by header lines inside the block.
    let traditional = body.contains("ENCRYPTED");
    if !traditional && !label.starts_with("ENCRYPTED") {
        return Ok(PKey::private_key_from_der(&decode(body)?)?);
    }
    let password = password.ok_or(StoreError::NoKeyPassword)?.as_bytes();
    let key = if traditional {
        let block = format!("-----BEGIN {label}-----{body}-----END {label}-----\n");
        PKey::private_key_from_pem_passphrase(block.as_bytes(), password)
    } else {
        PKey::private_key_from_pkcs8_passphrase(&decode(body)?, password)
    };
    key.map_err(|_| StoreError::WrongKeyPassword)
}
