//! A client of a schema registry that speaks Confluent's API. It blocks.

use std::path::Path;
use std::time::Duration;

use kakehi_extract::{Error as SchemaError, RegisteredSchema};
use kakehi_job::{Format, Registry};
use reqwest::blocking::Client;
use reqwest::{Certificate, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::error::root_cause;
use crate::{Error, Home, Result};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The pauses before each try: enough to ride out a registry's change of leader.
const PAUSES_MS: [u64; 3] = [0, 300, 1500];
/// The registry's own code for "no schema has this id". A bare 404 may be a wrong URL.
const SCHEMA_NOT_FOUND: u32 = 40403;
const MOST_REFERENCES: usize = 1000;

pub(crate) struct RegistryClient {
    http: Client,
    /// Tried in turn.
    urls: Vec<Url>,
    login: Login,
}

enum Login {
    None,
    Basic(String, Option<SecretString>),
    Bearer(SecretString),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaReply {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct ErrorReply {
    error_code: u32,
}

/// What went wrong with one request; it follows "the schema registry".
struct Trouble {
    message: String,
    may_pass: bool,
}

impl RegistryClient {
    pub(crate) fn new(home: &Home, registry: Option<&Registry>) -> Result<Self> {
        let registry = registry.ok_or_else(|| {
            Error::usage(
                "the records name their schema by an id: add registry = { url = \"...\" } beside \
                 `brokers`, or give a `schema` file if they are not in a registry's framing",
            )
        })?;
        let secret = |secret: &Option<_>| secret.as_ref().map(|it| home.secret(it)).transpose();
        let login = match (&registry.username, secret(&registry.token)?) {
            (None, None) if registry.password.is_none() => Login::None,
            (None, Some(token)) => Login::Bearer(token),
            (Some(name), None) => Login::Basic(name.clone(), secret(&registry.password)?),
            _ => {
                let problem = "a registry takes `username` with `password`, or else `token`";
                return Err(Error::usage(problem));
            }
        };
        let mut http = Client::builder().timeout(REQUEST_TIMEOUT);
        if let Some(file) = &registry.ca_file {
            http = http.tls_certs_only(certificates(&home.path().join(file))?);
        }
        Ok(Self {
            http: http
                .build()
                .map_err(|error| Error::usage(root_cause(&error)))?,
            urls: registry
                .url
                .split(',')
                .map(base_url)
                .collect::<Result<_>>()?,
            login,
        })
    }

    pub(crate) fn schema(&self, id: u32) -> Result<Option<RegisteredSchema>, SchemaError> {
        let Some(reply) = self.get(&["schemas", "ids", &id.to_string()])? else {
            return Ok(None);
        };
        let format = match reply.schema_type.as_deref() {
            None | Some("AVRO") => Format::Avro,
            Some("PROTOBUF") => Format::Protobuf,
            Some("JSON") => Format::JsonSchema,
            Some(other) => return Err(self.failure(format!("gives schema {id} the type {other}"))),
        };
        let mut references: Vec<(String, String)> = Vec::new();
        let mut pending = reply.references.unwrap_or_default();
        while let Some(reference) = pending.pop() {
            if references.iter().any(|(name, _)| *name == reference.name) {
                continue;
            }
            let (subject, version) = (&reference.subject, reference.version.to_string());
            let found = self.get(&["subjects", subject, "versions", &version])?;
            let found = found.filter(|_| references.len() < MOST_REFERENCES);
            let found = found.ok_or_else(|| {
                self.failure(format!(
                    "cannot complete schema {id}, which needs version {version} of `{subject}`"
                ))
            })?;
            // Nearer references are taken first, so they win a name that two versions share.
            pending.splice(0..0, found.references.unwrap_or_default());
            references.push((reference.name, found.schema));
        }
        Ok(Some(RegisteredSchema {
            format,
            text: reply.schema,
            references,
        }))
    }

    fn get(&self, path: &[&str]) -> Result<Option<SchemaReply>, SchemaError> {
        let mut last = String::new();
        for pause in PAUSES_MS {
            std::thread::sleep(Duration::from_millis(pause));
            for url in &self.urls {
                match self.request(url.clone(), path) {
                    Ok(reply) => return Ok(reply),
                    Err(trouble) if trouble.may_pass => last = trouble.message,
                    Err(trouble) => return Err(self.failure(trouble.message)),
                }
            }
        }
        Err(self.failure(last))
    }

    fn request(&self, mut url: Url, path: &[&str]) -> Result<Option<SchemaReply>, Trouble> {
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        // Old records may need a version that has since been soft-deleted.
        if path.contains(&"versions") {
            url.set_query(Some("deleted=true"));
        }
        let asked = url.path().to_owned();
        let request = self.http.get(url);
        let request = match &self.login {
            Login::None => request,
            Login::Basic(name, password) => {
                request.basic_auth(name, password.as_ref().map(ExposeSecret::expose_secret))
            }
            Login::Bearer(token) => request.bearer_auth(token.expose_secret()),
        };
        let (status, body) = request
            .send()
            .and_then(|response| Ok((response.status(), response.bytes()?)))
            .map_err(|error| Trouble {
                message: format!("cannot be reached: {}", root_cause(&error.without_url())),
                may_pass: true,
            })?;
        let code = serde_json::from_slice(&body).map(|reply: ErrorReply| reply.error_code);
        let advice = match (status, serde_json::from_slice(&body)) {
            (StatusCode::OK, Ok(reply)) => return Ok(Some(reply)),
            (StatusCode::NOT_FOUND, _) if matches!(code, Ok(SCHEMA_NOT_FOUND)) => return Ok(None),
            (StatusCode::OK, _) => " and no schema; check its `url`",
            (StatusCode::NOT_FOUND, _) => "; check its `url`",
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                "; check its `username` and `password`, or its `token`"
            }
            _ => "",
        };
        Err(Trouble {
            message: format!("answers {asked} with {status}{advice}"),
            may_pass: status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        })
    }

    pub(crate) fn failure(&self, what: String) -> SchemaError {
        let origins = self
            .urls
            .iter()
            .map(|url| url.origin().ascii_serialization());
        let origins: Vec<String> = origins.collect();
        SchemaError::Registry(format!(
            "the schema registry at {} {what}",
            origins.join(", ")
        ))
    }
}

/// A password in the URL would be saved with every plan and published version of the job.
fn base_url(text: &str) -> Result<Url> {
    let is_plain =
        |url: &Url| matches!(url.scheme(), "http" | "https") && url.username().is_empty();
    Url::parse(text.trim())
        .ok()
        .filter(is_plain)
        .ok_or_else(|| {
            Error::usage(
                "a registry's `url` is like https://registry.example:8081; a login goes in \
             `username` and `password`",
            )
        })
}

fn certificates(file: &Path) -> Result<Vec<Certificate>> {
    let pem = std::fs::read(file).map_err(|cause| Error::unreadable(file, &cause))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let found = Certificate::from_pem_bundle(pem).ok();
    found
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| Error::usage(format!("{} holds no PEM certificate", file.display())))
}
