//! Key stores and trust stores, opened in memory.

use std::sync::LazyLock;

use jks::Entry;
use jks::decoder::Decoder;
use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::sha::Sha1;
use openssl::x509::{X509, X509VerifyResult};

use super::pem;

#[derive(Debug, thiserror::Error)]
pub(super) enum StoreError {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("is PEM text; set the store's type to PEM")]
    IsPem,
    #[error("is not a JKS or PKCS12 store")]
    NotAStore,
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("does not open: the store password is wrong, or the file is damaged")]
    WrongPassword,
    #[error("is protected by a password, and none is set")]
    NoPassword,
    #[error("holds a key that does not open: the key password (`ssl.key.password`) is wrong")]
    WrongKeyPassword,
    #[error("holds an encrypted key, and `ssl.key.password` is not set")]
    NoKeyPassword,
    #[error("holds no private key. Certificates alone make a trust store (`ssl.truststore.*`)")]
    NoKey,
    #[error("holds no certificate in the format that the store's type names")]
    NoCertificate,
    #[error("has no certificate that belongs to the private key")]
    Mismatch,
    #[error("holds a client certificate that expired on {0}; renew it")]
    Expired(String),
}

impl From<ErrorStack> for StoreError {
    fn from(stack: ErrorStack) -> Self {
        let reason = stack.errors().first().and_then(|error| error.reason());
        Self::Damaged(reason.unwrap_or("OpenSSL cannot read it").to_owned())
    }
}

impl From<jks::KeyStoreError> for StoreError {
    fn from(error: jks::KeyStoreError) -> Self {
        Self::Damaged(error.to_string())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// JKS or PKCS12. Java opens either under either type, and so do we.
    Binary,
    Pem,
}

/// A private key with its certificate first, then the issuers in order.
pub(super) struct Identity {
    pub key: PKey<Private>,
    pub chain: Vec<X509>,
}

impl Identity {
    pub fn new(key: PKey<Private>, mut certificates: Vec<X509>) -> Result<Self, StoreError> {
        let fits = |certificate: &X509| certificate.public_key().is_ok_and(|k| k.public_eq(&key));
        let leaf = certificates.iter().position(fits);
        let mut next = Some(leaf.ok_or(StoreError::Mismatch)?);
        let mut chain = Vec::new();
        while let Some(index) = next {
            let certificate = certificates.remove(index);
            next = certificates
                .iter()
                .position(|issuer| issuer.issued(&certificate) == X509VerifyResult::OK);
            chain.push(certificate);
        }
        Ok(Self { key, chain })
    }
}

pub(super) fn identity(
    bytes: &[u8],
    format: Format,
    store_password: Option<&str>,
    key_password: Option<&str>,
) -> Result<Identity, StoreError> {
    if format == Format::Pem {
        let text = String::from_utf8_lossy(bytes);
        let key = pem::private_key(&text, key_password)?;
        return Identity::new(key, pem::certificates(&text)?);
    }
    let Contents { key, certificates } = open(bytes, store_password)?;
    let key = match key.ok_or(StoreError::NoKey)? {
        StoredKey::Open(key) => key,
        StoredKey::Jks(sealed) => {
            let password = key_password.or(store_password);
            let password = utf16(password.ok_or(StoreError::NoPassword)?);
            let der = jks::keyprotector::decrypt(&sealed, &password, <[u8]>::to_vec)
                .map_err(|_| StoreError::WrongKeyPassword)?;
            PKey::private_key_from_der(&der)?
        }
    };
    Identity::new(key, certificates)
}

pub(super) fn trusted(
    bytes: &[u8],
    format: Format,
    password: Option<&str>,
) -> Result<Vec<X509>, StoreError> {
    let certificates = match format {
        Format::Pem => pem::certificates(&String::from_utf8_lossy(bytes))?,
        Format::Binary => open(bytes, password)?.certificates,
    };
    if certificates.is_empty() {
        return Err(StoreError::NoCertificate);
    }
    Ok(certificates)
}

/// A store's first key and all of its certificates.
#[derive(Default)]
struct Contents {
    key: Option<StoredKey>,
    certificates: Vec<X509>,
}

enum StoredKey {
    Open(PKey<Private>),
    /// A JKS key has a password of its own, which a trust store's user does not have.
    Jks(Vec<u8>),
}

fn open(bytes: &[u8], password: Option<&str>) -> Result<Contents, StoreError> {
    if bytes.starts_with(&jks::common::MAGIC.to_be_bytes()) {
        open_jks(bytes, password)
    } else if let Ok(archive) = Pkcs12::from_der(bytes) {
        open_pkcs12(&archive, password)
    } else if String::from_utf8_lossy(bytes).contains("-----BEGIN ") {
        Err(StoreError::IsPem)
    } else {
        Err(StoreError::NotAStore)
    }
}

/// `jks::KeyStore` is passed over: it demands a password, and mangles one outside ASCII.
fn open_jks(bytes: &[u8], password: Option<&str>) -> Result<Contents, StoreError> {
    let (mut body, digest) = bytes.split_last_chunk().ok_or(StoreError::NotAStore)?;
    if let Some(password) = password {
        let mut hash = Sha1::new();
        hash.update(&utf16(password));
        hash.update(jks::common::WHITENER_MESSAGE);
        hash.update(body);
        if hash.finish() != *digest {
            return Err(StoreError::WrongPassword);
        }
    }
    let mut decoder = Decoder::new(&mut body);
    let (_magic, version) = (decoder.read_u32()?, decoder.read_u32()?);
    let mut contents = Contents::default();
    for _ in 0..decoder.read_u32()? {
        let certificates = match decoder.read_entry(version)?.1 {
            Entry::TrustedCertificate(entry) => vec![entry.certificate],
            Entry::PrivateKey(entry) => {
                let key = StoredKey::Jks(entry.private_key);
                contents.key.get_or_insert(key);
                entry.certificate_chain
            }
        };
        for certificate in certificates {
            let certificate = X509::from_der(&certificate.content)?;
            contents.certificates.push(certificate);
        }
    }
    Ok(contents)
}

fn open_pkcs12(archive: &Pkcs12, password: Option<&str>) -> Result<Contents, StoreError> {
    // RC2, which Java 8 and OpenSSL 1 wrote by default, lives in the legacy provider. That is
    // compiled in, and adds no cipher suite to TLS.
    static LEGACY: LazyLock<Result<Provider, ErrorStack>> =
        LazyLock::new(|| Provider::try_load(None, "legacy", true));
    LEGACY.as_ref().map_err(ErrorStack::clone)?;

    let parsed = archive.parse2(password.unwrap_or_default());
    let parsed = parsed.map_err(|stack| {
        let mut reasons = stack.errors().iter().filter_map(|error| error.reason());
        match (password, reasons.any(|text| text == "mac verify failure")) {
            (None, _) => StoreError::NoPassword,
            (Some(_), true) => StoreError::WrongPassword,
            (Some(_), false) => stack.into(),
        }
    })?;
    let others = parsed.ca.into_iter().flatten();
    Ok(Contents {
        key: parsed.pkey.map(StoredKey::Open),
        certificates: parsed.cert.into_iter().chain(others).collect(),
    })
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}
