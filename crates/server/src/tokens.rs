//! Who may call, and which topics each may write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::{Error, Purpose, Refusal};

/// Nothing slows down guessing, so a token must be too long to guess.
const SHORTEST_TOKEN: usize = 16;

/// Who made a request. Every request that reaches a router has one among its extensions.
#[derive(Clone, Debug, Default)]
pub struct Caller(Option<Arc<Holder>>);

#[derive(Debug)]
struct Holder {
    name: String,
    topics: Vec<String>,
}

impl Caller {
    /// The name of the caller's token, if the server asks for tokens.
    pub fn name(&self) -> Option<&str> {
        self.0.as_ref().map(|holder| holder.name.as_str())
    }

    pub fn may_write(&self, topic: &str) -> bool {
        let covers = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => topic.starts_with(prefix),
            None => topic == pattern,
        };
        let holder = self.0.as_ref();
        holder.is_none_or(|holder| holder.topics.iter().any(covers))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    tokens: BTreeMap<String, toml::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    token: Source,
    topics: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    Text(String),
    Variable { env: String },
    File { file: PathBuf },
}

pub(crate) struct Tokens(Vec<(String, Arc<Holder>)>);

impl Tokens {
    /// No error repeats a value of the file, since any of them may be a token.
    pub fn read(path: &Path, purpose: Purpose) -> Result<Self, Error> {
        const SHAPE: &str = "each caller is a table `[tokens.NAME]` with `token` (a string, \
                             `{ env = \"NAME\" }` or `{ file = \"path\" }`) and a list of `topics`";
        let text = fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
        let file: File = toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(start).filter(|b| *b == b'\n').count() + 1;
            Error::file(path, format!("line {line} is wrong: {SHAPE}"))
        })?;
        let mut tokens: Vec<(String, Arc<Holder>)> = Vec::new();
        for (name, entry) in file.tokens {
            let wrong = |problem: &str| Error::file(path, format!("tokens.{name}: {problem}"));
            let entry: Entry = entry.try_into().map_err(|_| wrong(SHAPE))?;
            let token = entry.token.read(path).map_err(|problem| wrong(&problem))?;
            if let Some((_, other)) = tokens.iter().find(|(other, _)| *other == token) {
                return Err(wrong(&format!("{} has the same token", other.name)));
            }
            let topics = topics(entry.topics, purpose).map_err(wrong)?;
            tokens.push((token, Arc::new(Holder { name, topics })));
        }
        if tokens.is_empty() {
            return Err(Error::file(path, format!("it names no caller; {SHAPE}")));
        }
        Ok(Self(tokens))
    }

    pub fn identify(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let holder = credentials(headers).and_then(|(name, offered)| {
            let is_offered = |token: &str| token.as_bytes().ct_eq(offered.as_bytes()).into();
            let (_, holder) = self.0.iter().find(|(token, _)| is_offered(token))?;
            name.is_none_or(|name| name == holder.name)
                .then(|| holder.clone())
        });
        let refusal = || {
            let message = "give a valid token, as `Authorization: Bearer TOKEN`, \
                           or as the password of Basic under the token's name";
            Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        };
        holder
            .map(|holder| Caller(Some(holder)))
            .ok_or_else(refusal)
    }
}

impl Source {
    fn read(self, beside: &Path) -> Result<String, String> {
        let text = match self {
            Self::Text(text) => text,
            Self::Variable { env } => env::var(&env).map_err(|_| format!("{env} is not set"))?,
            Self::File { file } => {
                let path = beside.parent().unwrap_or(beside).join(file);
                fs::read_to_string(&path).map_err(|e| format!("{}: {e}", path.display()))?
            }
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "a token is {SHORTEST_TOKEN} or more ASCII characters with no space; \
                 `openssl rand -hex 24` makes one"
            ));
        }
        Ok(token.to_owned())
    }
}

fn topics(topics: Option<Vec<String>>, purpose: Purpose) -> Result<Vec<String>, &'static str> {
    let is_pattern = |topic: &String| !topic.strip_suffix('*').unwrap_or(topic).contains('*');
    match (purpose, topics) {
        (Purpose::Sending, Some(topics)) if topics.iter().all(is_pattern) => Ok(topics),
        (Purpose::Sending, Some(_)) => Err("`*` may stand only at the end of a topic"),
        (Purpose::Sending, None) => Err("list the `topics` that it may write; [\"*\"] is all"),
        (Purpose::Operating, None) => Ok(Vec::new()),
        (Purpose::Operating, Some(_)) => {
            Err("a token with `topics` is for the adapter; give this server a file of its own")
        }
    }
}

/// The user name, if the scheme has one, and the token.
fn credentials(headers: &HeaderMap) -> Option<(Option<String>, String)> {
    let (scheme, rest) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("Bearer") {
        return Some((None, rest.trim().to_owned()));
    }
    let pair = scheme
        .eq_ignore_ascii_case("Basic")
        .then_some(rest.trim())?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(pair).ok()?).ok()?;
    let (name, token) = pair.split_once(':')?;
    Some((Some(name.to_owned()), token.to_owned()))
}
