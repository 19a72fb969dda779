//! Stores that speak S3's protocol, Alibaba OSS among them.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential, S3ConditionalPut};
use object_store::path::Path;
use object_store::{
    ClientOptions, HeaderMap, HeaderValue, ObjectStore, PutMode, RetryConfig,
    StaticCredentialProvider,
};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;
use url::Url;

use super::Storage;
use crate::{Error, Result};

/// What is not given comes from the `AWS_*` variables, and keys then from the machine's role.
#[derive(Debug, Clone, Default)]
pub struct S3Options {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub keys: Option<Keys>,
}

#[derive(Debug, Clone)]
pub struct Keys {
    pub id: SecretString,
    pub secret: SecretString,
    pub token: Option<SecretString>,
}

pub(super) fn connect(url: &Url, options: S3Options) -> Result<Storage> {
    let bucket = url.host_str().unwrap_or_default();
    // Built from its parts, so that a password in the URL stays out of messages.
    let prefix = url.path().trim_end_matches('/');
    let name = format!("{}://{bucket}{prefix}", url.scheme());
    let unusable = |cause: String| Error::failed(&name, "hold tables", cause);
    if !matches!(url.scheme(), "s3" | "s3a" | "oss") {
        return Err(unusable(format!(
            "kakehi has no safe way to commit on {}:// stores. Use a folder, s3:// or oss://.",
            url.scheme()
        )));
    }
    if bucket.is_empty() || url.authority() != bucket || url.query().or(url.fragment()).is_some() {
        return Err(unusable(
            "write the url as s3://bucket/prefix; `endpoint` and the keys are settings of their own"
                .to_owned(),
        ));
    }

    let mut builder = AmazonS3Builder::from_env();
    let endpoint = options
        .endpoint
        .or_else(|| builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint))
        .or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint));
    let mut endpoint = endpoint
        .map(|text| parse_endpoint(&text).map_err(unusable))
        .transpose()?;
    let domain = endpoint.as_ref().and_then(Url::domain).map(str::to_owned);
    let alibaba = domain.filter(|domain| domain.ends_with(".aliyuncs.com"));
    let is_oss = url.scheme() == "oss" || alibaba.is_some();
    if is_oss && (endpoint.is_none() || options.keys.is_none()) {
        return Err(unusable(
            "OSS needs `endpoint`, such as https://oss-cn-hangzhou.aliyuncs.com, with \
             `access_key_id` and `secret_access_key`"
                .to_owned(),
        ));
    }
    if let (Some(endpoint), Some(domain)) = (&mut endpoint, alibaba) {
        // OSS serves a bucket only under the bucket's own host name.
        let region = domain
            .strip_prefix(&format!("{bucket}."))
            .unwrap_or(&domain);
        endpoint
            .set_host(Some(&format!("{bucket}.{region}")))
            .map_err(|cause| unusable(cause.to_string()))?;
        builder = builder.with_virtual_hosted_style_request(true);
    }
    if let Some(endpoint) = &endpoint {
        let text = endpoint.as_str().trim_end_matches('/');
        builder = builder
            .with_config(AmazonS3ConfigKey::S3Endpoint, text)
            .with_allow_http(endpoint.scheme() == "http");
    }
    if let Some(region) = options.region {
        builder = builder.with_region(region);
    }
    if let Some(keys) = options.keys {
        let credential = AwsCredential {
            key_id: keys.id.expose_secret().to_owned(),
            secret_key: keys.secret.expose_secret().to_owned(),
            token: keys.token.map(|token| token.expose_secret().to_owned()),
        };
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(credential)));
    }
    let builder = builder
        .with_bucket_name(bucket)
        .with_conditional_put(S3ConditionalPut::ETagMatch)
        .with_retry(RetryConfig {
            max_retries: 6,
            retry_timeout: Duration::from_secs(60),
            ..RetryConfig::default()
        });
    let build = |builder: AmazonS3Builder| -> Result<Arc<dyn ObjectStore>> {
        let built = builder.build();
        Ok(Arc::new(built.map_err(|e| unusable(e.to_string()))?))
    };

    let (files, creator) = if is_oss {
        // OSS has a header of its own in place of If-None-Match.
        let plain_http = endpoint.is_some_and(|endpoint| endpoint.scheme() == "http");
        let creator = builder
            .clone()
            .with_client_options(forbid_overwrite(plain_http));
        (build(builder)?, (build(creator)?, PutMode::Overwrite))
    } else {
        let files = build(builder)?;
        (files.clone(), (files, PutMode::Create))
    };
    Ok(Storage {
        url: Url::parse(&format!("s3://{bucket}{prefix}/")).map_err(|e| unusable(e.to_string()))?,
        root: Path::from_url_path(prefix).map_err(|cause| unusable(cause.to_string()))?,
        files,
        folder: None,
        creator,
        proven: OnceCell::new(),
        name,
    })
}

fn parse_endpoint(text: &str) -> Result<Url, String> {
    let spelled_out = if text.contains("://") {
        Url::parse(text)
    } else {
        Url::parse(&format!("https://{text}"))
    };
    spelled_out
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@'))
        .ok_or_else(|| "write `endpoint` as https://host or http://host:port".to_owned())
}

/// OSS answers such a put with 409 when the object exists.
fn forbid_overwrite(plain_http: bool) -> ClientOptions {
    let mut headers = HeaderMap::new();
    headers.insert("x-oss-forbid-overwrite", HeaderValue::from_static("true"));
    ClientOptions::new()
        .with_allow_http(plain_http)
        .with_default_headers(headers)
}
