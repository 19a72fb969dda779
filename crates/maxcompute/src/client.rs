//! The client and what it is made from.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reqwest::Method;
use secrecy::SecretString;
use tokio::sync::OnceCell;
use url::Url;

use crate::pace::Pace;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Credentials {
    pub access_key_id: String,
    pub access_key_secret: SecretString,
    /// For temporary (STS) keys.
    pub security_token: Option<SecretString>,
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// Such as `https://service.cn-hangzhou.maxcompute.aliyun.com/api`.
    pub endpoint: String,
    pub project: String,
    pub credentials: Credentials,
    /// For a project with three tiers.
    pub schema: Option<String>,
    /// Asked of `endpoint` when not given.
    pub tunnel_endpoint: Option<String>,
    /// An exclusive Tunnel quota.
    pub quota: Option<String>,
    /// Turns on V4 signatures. Taken from a `service.<region>.` host when not given.
    pub region: Option<String>,
    /// How long one request is retried.
    pub timeout: Duration,
}

impl Settings {
    pub fn new(endpoint: &str, project: &str, credentials: Credentials) -> Self {
        Self {
            endpoint: endpoint.to_owned(),
            project: project.to_owned(),
            credentials,
            schema: None,
            tunnel_endpoint: None,
            quota: None,
            region: None,
            // The service counts its rate limits over five minutes, and a request must outlast one.
            timeout: Duration::from_secs(600),
        }
    }
}

/// One project, or one schema of it. Clones share their connections and rate limits.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub http: reqwest::Client,
    pub rest: Endpoint,
    pub tunnel: OnceCell<Endpoint>,
    pub pace: Pace,
}

pub(crate) struct Endpoint {
    pub url: Url,
    /// Set once it has said that it does not take V4 signatures.
    pub wants_v2: AtomicBool,
    /// Set once it has replied. Until then, a failure to connect is more likely a wrong address.
    pub reached: AtomicBool,
}

impl Endpoint {
    fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                Error::Invalid(
                    "an endpoint is a URL, such as \
                     https://service.cn-hangzhou.maxcompute.aliyun.com/api"
                        .to_owned(),
                )
            })?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(Error::Invalid(
                "an endpoint holds no user name, password or query".to_owned(),
            ));
        }
        Ok(Self {
            url,
            wants_v2: AtomicBool::new(false),
            reached: AtomicBool::new(false),
        })
    }
}

impl Client {
    /// Sends nothing.
    pub fn new(mut settings: Settings) -> Result<Self> {
        check_name("project", &settings.project)?;
        if let Some(schema) = &settings.schema {
            check_name("schema", schema)?;
        }
        let rest = Endpoint::parse(&settings.endpoint)?;
        let tunnel = settings.tunnel_endpoint.as_deref().map(Endpoint::parse);
        let tunnel = OnceCell::new_with(tunnel.transpose()?);
        settings.region = settings.region.or_else(|| region_of(&rest.url));
        let http = reqwest::Client::builder()
            .user_agent(concat!("kakehi/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // Tunnel's 308 means "try again", and the security token must go to no other host.
            .redirect(reqwest::redirect::Policy::none())
            // Blocks that shared one HTTP/2 connection would not really go side by side.
            .http1_only()
            .http1_title_case_headers()
            .build()
            .map_err(|error| Error::network(&rest.url, error))?;
        Ok(Self(Arc::new(Shared {
            settings,
            http,
            rest,
            tunnel,
            pace: Pace::default(),
        })))
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// `project` or `project.schema`.
    pub fn namespace(&self) -> String {
        let settings = self.settings();
        match &settings.schema {
            Some(schema) => format!("{}.{schema}", settings.project),
            None => settings.project.clone(),
        }
    }

    pub async fn tunnel_endpoint(&self) -> Result<&Url> {
        Ok(&self.tunnel_host().await?.url)
    }

    pub(crate) async fn tunnel_host(&self) -> Result<&Endpoint> {
        let discover = || async {
            let reply = self
                .rest(Method::GET, &["tunnel"])
                .flag("service")
                .optional("quotaName", self.settings().quota.as_deref())
                .send()
                .await?;
            let host = String::from_utf8_lossy(&reply.body);
            Endpoint::parse(&format!("{}://{}", self.0.rest.url.scheme(), host.trim()))
                .map_err(|_| reply.unexpected("no Tunnel host"))
        };
        self.0.tunnel.get_or_try_init(discover).await
    }
}

fn region_of(endpoint: &Url) -> Option<String> {
    let (region, _) = endpoint
        .host_str()?
        .strip_prefix("service.")?
        .split_once('.')?;
    let region = region
        .trim_end_matches("-vpc")
        .trim_end_matches("-internal");
    // The old global host, service.odps.aliyun.com, names no region.
    region.contains('-').then(|| region.to_owned())
}

/// These names go into paths, so they are held to what MaxCompute itself allows.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if (1..=128).contains(&name.len()) && name.bytes().all(is_word) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} is not a MaxCompute {what} name, which is 1 to 128 letters, digits and underscores"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_comes_from_the_host() {
        let region = |host| region_of(&Url::parse(&format!("https://{host}/api")).unwrap());
        for host in [
            "service.cn-hangzhou.maxcompute.aliyun.com",
            "service.cn-hangzhou-vpc.maxcompute.aliyun-inc.com",
            "service.cn-hangzhou-internal.maxcompute.aliyun-inc.com",
        ] {
            assert_eq!(region(host).as_deref(), Some("cn-hangzhou"));
        }
        assert_eq!(region("service.odps.aliyun.com"), None);
        assert_eq!(region("127.0.0.1"), None);
    }

    #[test]
    fn an_endpoint_with_a_password_is_refused_without_showing_it() {
        for text in ["https://me:hunter2@127.0.0.1/api", "me:hunter2@127.0.0.1"] {
            let error = Endpoint::parse(text).err().unwrap().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
