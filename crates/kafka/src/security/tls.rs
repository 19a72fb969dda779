//! Java's `ssl.*` keys. Stores reach librdkafka as PEM text, never through a file.

use std::path::Path;

use openssl::asn1::Asn1Time;
use openssl::x509::X509;
use rdkafka::ClientConfig;

use super::pem;
use super::store::{self, Format, Identity, StoreError};
use crate::properties::{ConfigError, Setting, Settings, read_small_file};

pub(super) const STORE_KEYS: &[&str] = &[
    "ssl.keystore.location",
    "ssl.keystore.key",
    "ssl.truststore.location",
    "ssl.truststore.certificates",
];

/// The TLS versions that may be spoken, by their numbers on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Versions {
    pub lowest: i32,
    pub highest: i32,
}

const TLS_1_2: i32 = openssl_sys::TLS1_2_VERSION;
const TLS_1_3: i32 = openssl_sys::TLS1_3_VERSION;

pub(super) fn configure(
    settings: &Settings,
    config: &mut ClientConfig,
) -> Result<Versions, ConfigError> {
    if let Some(provider) = settings.get("ssl.provider")
        && !provider.text().eq_ignore_ascii_case("SunJSSE")
    {
        return Err(provider.refuse("SunJSSE or absent: kakehi cannot load a Java provider"));
    }
    const HOST_CHECK: &str = "ssl.endpoint.identification.algorithm";
    let host_check = match settings.get_even_if_empty(HOST_CHECK) {
        None => "https",
        Some(setting) if setting.text().eq_ignore_ascii_case("https") => "https",
        Some(setting) if setting.text().is_empty() => "none",
        Some(setting) => return Err(setting.refuse("https, or empty to check no host name")),
    };
    config.set(HOST_CHECK, host_check);

    match trust_store(settings)? {
        Some(certificates) => config.set("ssl.ca.pem", certificates),
        // The OpenSSL that is compiled in does not know where this system keeps its roots.
        None => config.set("ssl.ca.location", "probe"),
    };
    if let Some((key, chain)) = key_store(settings)? {
        config.set("ssl.key.pem", key);
        config.set("ssl.certificate.pem", chain);
    }
    versions(settings)
}

fn versions(settings: &Settings) -> Result<Versions, ConfigError> {
    let ceilings = [
        ("TLSv1.3", TLS_1_3),
        ("TLSv1.2", TLS_1_2),
        ("TLS", TLS_1_3),
        ("SSL", TLS_1_3),
    ];
    let ceiling = settings.choice("ssl.protocol", &ceilings)?;
    let ceiling = ceiling.unwrap_or(TLS_1_3);
    let Some(list) = settings.get("ssl.enabled.protocols") else {
        return Ok(Versions {
            lowest: TLS_1_2,
            highest: ceiling,
        });
    };
    let refuse = || list.refuse("TLSv1.2, TLSv1.3 or both, with a comma between");
    let mut enabled = Vec::new();
    for name in list.text().split(',') {
        match name.trim().to_ascii_lowercase().as_str() {
            "tlsv1.2" => enabled.push(TLS_1_2),
            "tlsv1.3" => enabled.push(TLS_1_3),
            // Old files list these. The JDK accepts the names and never speaks them.
            "tlsv1.1" | "tlsv1" | "sslv3" | "sslv2hello" | "" => {}
            _ => return Err(refuse()),
        }
    }
    enabled.sort_unstable();
    let (&lowest, &highest) = enabled.first().zip(enabled.last()).ok_or_else(refuse)?;
    if let Some(protocol) = settings.get("ssl.protocol")
        && ceiling < lowest
    {
        return Err(protocol.contradicts(list, "no enabled version is TLSv1.2 or below"));
    }
    Ok(Versions {
        lowest,
        highest: highest.min(ceiling),
    })
}

/// The keys that describe one store.
struct Store<'a> {
    format: Format,
    location: Option<&'a Setting>,
    text: Option<&'a Setting>,
    password: Option<&'a str>,
}

impl<'a> Store<'a> {
    /// Applies the rules of Java's `DefaultSslEngineFactory`.
    fn new(settings: &'a Settings, name: &str, text_key: &str) -> Result<Self, ConfigError> {
        let formats = [
            ("JKS", Format::Binary),
            ("PKCS12", Format::Binary),
            ("PEM", Format::Pem),
        ];
        let format = settings.choice(&format!("{name}.type"), &formats)?;
        let format = format.unwrap_or(Format::Binary);
        let location = settings.get(&format!("{name}.location"));
        let password = settings.get(&format!("{name}.password"));
        let text = settings.get(text_key);
        if let (Some(text), Some(location)) = (text, location) {
            return Err(text.contradicts(location, "give the store as text or as a file"));
        }
        if let Some(text) = text {
            if format != Format::Pem {
                return Err(text.error(format!("needs `{name}.type=PEM`")));
            }
            require_pem_text(text, name)?;
        }
        if let Some(password) = password {
            if format == Format::Pem {
                return Err(password.error(
                    "is set, but a PEM store has no password; \
                     that of an encrypted key is `ssl.key.password`",
                ));
            }
            if location.is_none() {
                return Err(password.error(format!("is set, but `{name}.location` is not")));
            }
        }
        Ok(Self {
            format,
            location,
            text,
            password: password.map(Setting::text),
        })
    }
}

fn require_pem_text(setting: &Setting, store: &str) -> Result<(), ConfigError> {
    if setting.text().contains("-----BEGIN ") {
        return Ok(());
    }
    Err(setting.error(format!(
        "must be the PEM text itself; the path of a file goes in `{store}.location`"
    )))
}

fn with_file<T>(
    location: &Setting,
    open: impl FnOnce(&[u8]) -> Result<T, StoreError>,
) -> Result<T, ConfigError> {
    if location.text().contains("-----BEGIN ") {
        return Err(location.error("must be a path, but is PEM text"));
    }
    let path = Path::new(location.text());
    let bytes = read_small_file(path).map_err(StoreError::from);
    bytes.and_then(|bytes| open(&bytes)).map_err(|error| {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        location.error(format!("names {}, which {error}", path.display()))
    })
}

/// The trusted certificates as PEM, unless the system's roots are meant.
pub(super) fn trust_store(settings: &Settings) -> Result<Option<String>, ConfigError> {
    let store = Store::new(settings, "ssl.truststore", "ssl.truststore.certificates")?;
    let open = |bytes: &[u8]| to_pem(&store::trusted(bytes, store.format, store.password)?);
    let certificates = match (store.location, store.text) {
        (Some(location), _) => with_file(location, open)?,
        (_, Some(text)) => open(text.text().as_bytes()).map_err(|error| text.error(error))?,
        (None, None) => return Ok(None),
    };
    Ok(Some(certificates))
}

/// The client's key and chain as PEM, if it has any.
fn key_store(settings: &Settings) -> Result<Option<(String, String)>, ConfigError> {
    let store = Store::new(settings, "ssl.keystore", "ssl.keystore.key")?;
    let key_password = settings.get("ssl.key.password").map(Setting::text);
    let chain = settings.get("ssl.keystore.certificate.chain");
    let pair = match (store.location, store.text, chain) {
        (_, Some(key), Some(chain)) => {
            require_pem_text(chain, "ssl.keystore")?;
            let key = pem::private_key(key.text(), key_password).map_err(|e| key.error(e))?;
            pem::certificates(chain.text())
                .and_then(|certificates| export(&Identity::new(key, certificates)?))
                .map_err(|error| chain.error(error))?
        }
        (_, Some(key), None) => return Err(key.error("needs `ssl.keystore.certificate.chain`")),
        (_, None, Some(chain)) => return Err(chain.error("needs `ssl.keystore.key`")),
        (Some(location), None, None) => with_file(location, |bytes| {
            let identity = store::identity(bytes, store.format, store.password, key_password)?;
            export(&identity)
        })?,
        (None, None, None) => return Ok(None),
    };
    Ok(Some(pair))
}

fn export(identity: &Identity) -> Result<(String, String), StoreError> {
    // A broker would answer an expired certificate with an alert that gives no reason.
    if let Some(leaf) = identity.chain.first()
        && leaf.not_after() < Asn1Time::days_from_now(0)?
    {
        return Err(StoreError::Expired(leaf.not_after().to_string()));
    }
    let key = identity.key.private_key_to_pem_pkcs8()?;
    let key = String::from_utf8_lossy(&key).into_owned();
    Ok((key, to_pem(&identity.chain)?))
}

fn to_pem(certificates: &[X509]) -> Result<String, StoreError> {
    let mut text = String::new();
    for certificate in certificates {
        text.push_str(&String::from_utf8_lossy(&certificate.to_pem()?));
    }
    Ok(text)
}
