//! Values that must not reach logs, state, plans or pages.

use std::path::PathBuf;

use secrecy::SecretString;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What stands for an inline secret wherever one would be written out.
const WITHHELD: &str = "<withheld>";

/// Written `{ env = "NAME" }`, `{ file = "path" }` or, where it cannot be helped, as the text.
/// An inline secret serializes as a placeholder.
#[derive(Clone, Debug)]
pub enum Secret {
    Env(String),
    /// Relative to the home folder.
    File(PathBuf),
    Inline(SecretString),
}

impl Secret {
    pub fn inline(text: impl Into<String>) -> Self {
        Self::Inline(text.into().into())
    }

    pub fn is_inline(&self) -> bool {
        matches!(self, Self::Inline(_))
    }
}

/// Whether a setting of this name, or a line that holds this text, may carry a credential.
pub fn is_sensitive(name: &str) -> bool {
    const MARKS: &[&str] = &[
        "password",
        "passwd",
        "secret",
        "token",
        "jaas",
        "accesskey",
        "access_key",
        "accessid",
        "keystore.key",
        "key.pem",
        "private key",
        "user.info",
        "credential",
        "oauthbearer.config",
    ];
    let name = name.to_ascii_lowercase();
    MARKS.iter().any(|mark| name.contains(mark))
}

/// Whether a URL, or one of several, has a user name or a password before its host.
pub(crate) fn has_login(urls: &str) -> bool {
    let mut authorities = urls
        .split("://")
        .skip(1)
        .filter_map(|rest| rest.split('/').next());
    authorities.any(|authority| authority.contains('@'))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reference {
    Env(String),
    File(PathBuf),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Number(i64),
    Switch(bool),
    Reference(Reference),
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Env(name) => Reference::Env(name.clone()).serialize(serializer),
            Self::File(path) => Reference::File(path.clone()).serialize(serializer),
            Self::Inline(_) => serializer.serialize_str(WITHHELD),
        }
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The message is our own, because serde's would quote the value.
        let spelling = Spelling::deserialize(deserializer).map_err(|_| {
            D::Error::custom(r#"expected { env = "NAME" }, { file = "path" } or a string"#)
        })?;
        Ok(match spelling {
            Spelling::Text(text) => Self::inline(text),
            Spelling::Number(number) => Self::inline(number.to_string()),
            Spelling::Switch(switch) => Self::inline(switch.to_string()),
            Spelling::Reference(Reference::Env(name)) => Self::Env(name),
            Spelling::Reference(Reference::File(path)) => Self::File(path),
        })
    }
}
