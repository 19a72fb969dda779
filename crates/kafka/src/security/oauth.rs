//! OAUTHBEARER tokens: where they come from, and when they are due again.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use serde_json::Value;

use super::jaas::Login;
use super::msk::Msk;
use crate::Trouble;
use crate::properties::{ConfigError, Properties, Role, Setting, Settings, read_small_file};

const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Token {
    pub value: String,
    pub expires: Timestamp,
    pub refresh: Timestamp,
}

impl Token {
    /// It is due after four fifths of its life, as in Java.
    pub(super) fn new(value: String, expires: Timestamp) -> Self {
        let now = Timestamp::now();
        let refresh = now.checked_add(expires.duration_since(now) / 5 * 4);
        Self {
            value,
            expires,
            refresh: refresh.unwrap_or(now),
        }
    }

    /// The token's own `exp` claim counts; one that is no JWT lives as long as its issuer said.
    fn issued(value: &str, seconds: Option<i64>) -> Result<Self, Trouble> {
        let claimed = || {
            let claims = value.split('.').nth(1)?.trim_end_matches('=');
            let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
            let expiry = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
            Timestamp::from_second(expiry as i64).ok()
        };
        let now = Timestamp::now();
        let stated = || now.checked_add(SignedDuration::from_secs(seconds?)).ok();
        match claimed().or_else(stated) {
            Some(expires) if expires > now => Ok(Self::new(value.to_owned(), expires)),
            Some(expires) => Err(Trouble::lasting(format!(
                "the OAuth token expired at {expires}"
            ))),
            None => Err(Trouble::lasting("the OAuth token has no expiry time")),
        }
    }
}

pub(super) enum Issuer {
    Oidc(Oidc),
    /// A file that something else keeps fresh, such as Kubernetes.
    File(PathBuf),
    Msk(Msk),
}

impl Issuer {
    pub fn from_endpoint(
        settings: &Settings,
        line: &Setting,
        login: &Login,
    ) -> Result<Self, ConfigError> {
        let endpoint = settings.require(
            "sasl.oauthbearer.token.endpoint.url",
            "OAUTHBEARER needs somewhere to get its tokens",
        )?;
        let not_a_url = || endpoint.error("must be an https:, http: or file: URL");
        let url = Url::parse(endpoint.text()).map_err(|_| not_a_url())?;
        match url.scheme() {
            "https" | "http" => Ok(Self::Oidc(Oidc::new(url, settings, line, login)?)),
            "file" => Ok(Self::File(url.to_file_path().map_err(|()| not_a_url())?)),
            _ => Err(not_a_url()),
        }
    }

    async fn fetch(&self) -> Result<Token, Trouble> {
        match self {
            Self::Oidc(oidc) => oidc.fetch().await,
            Self::Msk(msk) => msk.fetch().await,
            Self::File(path) => {
                let bytes = read_small_file(path).map_err(|error| {
                    let path = path.display();
                    Trouble::lasting(format!("cannot read the OAuth token in {path}: {error}"))
                })?;
                Token::issued(String::from_utf8_lossy(&bytes).trim(), None)
            }
        }
    }
}

/// The client credentials grant (RFC 6749, section 4.4).
pub(super) struct Oidc {
    url: Url,
    id: String,
    secret: String,
    scope: Option<String>,
    /// PEM, from the login line's own `ssl.truststore.*` options.
    roots: Option<String>,
}

impl Oidc {
    fn new(
        url: Url,
        settings: &Settings,
        line: &Setting,
        login: &Login,
    ) -> Result<Self, ConfigError> {
        let option = |key: &str, name: &str| {
            let setting = settings.get(&format!("sasl.oauthbearer.{key}"));
            let option = login.options.get(name).map(String::as_str);
            setting.map(Setting::text).or(option)
        };
        let encode = settings.flag("sasl.oauthbearer.header.urlencode")? == Some(true);
        let credential = |key, name| match option(key, name) {
            Some(text) if encode => Ok(utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()),
            Some(text) => Ok(text.to_owned()),
            None => Err(line.error(format!("lacks `{name}=\"...\"`"))),
        };
        let mut trust = Properties::default();
        for (key, value) in &login.options {
            if key.starts_with("ssl.truststore.") {
                trust.set(key, value, "sasl.jaas.config");
            }
        }
        Ok(Self {
            url,
            id: credential("client.credentials.client.id", "clientId")?,
            secret: credential("client.credentials.client.secret", "clientSecret")?,
            scope: option("scope", "scope").map(str::to_owned),
            roots: super::tls::trust_store(&trust.settings(Role::Producer)?)?,
        })
    }

    async fn fetch(&self) -> Result<Token, Trouble> {
        let endpoint = self.url.origin().ascii_serialization() + self.url.path();
        let (status, answer) = self.ask().await.map_err(|error| {
            let error = error.without_url();
            let mut cause: &dyn std::error::Error = &error;
            while let Some(deeper) = cause.source() {
                cause = deeper;
            }
            Trouble::passing(format!("no OAuth token from {endpoint}: {cause}"))
        })?;
        if let Some(token) = answer["access_token"].as_str() {
            return Token::issued(token, answer["expires_in"].as_i64());
        }
        let code = answer["error"].as_str().unwrap_or("no access_token");
        let message = format!("no OAuth token from {endpoint}: it answered {status} ({code})");
        Err(match status.as_u16() {
            429 | 500.. => Trouble::passing(message),
            _ => Trouble::lasting(message + "; check clientId, clientSecret and scope"),
        })
    }

    async fn ask(&self) -> reqwest::Result<(reqwest::StatusCode, Value)> {
        let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if let Some(roots) = &self.roots {
            client =
                client.tls_certs_only(reqwest::Certificate::from_pem_bundle(roots.as_bytes())?);
        }
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        let request = client.build()?.post(self.url.clone()).form(&form);
        let request = request.basic_auth(&self.id, Some(&self.secret));
        let response = request.send().await?;
        Ok((response.status(), response.json().await.unwrap_or_default()))
    }
}

/// The tokens of one connection. Its clients share them, so the issuer is asked once for all.
pub(crate) struct Tokens {
    issuer: Issuer,
    /// SASL extensions (KIP-342), from the login line's `extension_*` options.
    pub extensions: Vec<(String, String)>,
    latest: Mutex<Option<Token>>,
}

impl Tokens {
    pub(super) fn new(issuer: Issuer, login: &Login) -> Self {
        let extension = |(name, value): (&String, &String)| {
            Some((name.strip_prefix("extension_")?.to_owned(), value.clone()))
        };
        Self {
            issuer,
            extensions: login.options.iter().filter_map(extension).collect(),
            latest: Mutex::default(),
        }
    }

    /// A token that is not yet due. Blocks while a new one is fetched.
    pub fn current(&self) -> Result<Token, Trouble> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(token) = latest.as_ref().filter(|t| t.refresh > Timestamp::now()) {
            return Ok(token.clone());
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| Trouble::passing(format!("cannot fetch a token: {error}")))?;
        let token = runtime
            .block_on(async { tokio::time::timeout(FETCH_TIMEOUT, self.issuer.fetch()).await })
            .map_err(|_| Trouble::passing("the issuer of tokens did not answer in time"))??;
        Ok(latest.insert(token).clone())
    }
}
