//! Amazon MSK's IAM tokens: a presigned `kafka-cluster:Connect` URL, in base64.
//! The format is that of github.com/aws/aws-msk-iam-sasl-signer-python.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use object_store::aws::{AmazonS3Builder, AwsCredential};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha256;
use openssl::sign::Signer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::jaas::Login;
use super::oauth::Token;
use crate::Trouble;
use crate::properties::{ConfigError, Setting, Settings};

const LIFE_SECONDS: i64 = 900;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub(super) struct Msk {
    region: String,
}

impl Msk {
    pub fn new(settings: &Settings, line: &Setting, login: &Login) -> Result<Self, ConfigError> {
        for option in ["awsProfileName", "awsRoleArn"] {
            if login.options.contains_key(option) {
                return Err(line.error(format!(
                    "sets `{option}`, which kakehi cannot follow; give it that identity through \
                     AWS_* variables, a web identity, or the container's or instance's role"
                )));
            }
        }
        let brokers = settings.require("bootstrap.servers", "MSK's region is read from it")?;
        let region = region_of(brokers.text())
            .map(str::to_owned)
            .or_else(|| std::env::var("AWS_REGION").ok())
            .ok_or_else(|| brokers.error("does not show MSK's region; set AWS_REGION"))?;
        Ok(Self { region })
    }

    pub async fn fetch(&self) -> Result<Token, Trouble> {
        let failed = |error: &dyn std::fmt::Display| {
            Trouble::lasting(format!("no AWS credentials for MSK IAM: {error}"))
        };
        // The S3 client is built only for its chain of credential sources.
        let client = AmazonS3Builder::from_env()
            .with_region(&self.region)
            .with_bucket_name("unused")
            .build()
            .map_err(|error| failed(&error))?;
        let credential = client.credentials().get_credential().await;
        let credential = credential.map_err(|error| failed(&error))?;
        let now = Timestamp::now();
        let url = presign(&self.region, &credential, now).map_err(|error| failed(&error))?;
        // A role's keys are renewed five minutes before they lapse, and take the token with them.
        let life = SignedDuration::from_secs(LIFE_SECONDS / 3);
        let expires = now.checked_add(life).map_err(|error| failed(&error))?;
        Ok(Token::new(BASE64_URL_SAFE_NO_PAD.encode(url), expires))
    }
}

/// From `b-1.name.abc.c2.kafka.eu-west-1.amazonaws.com:9098`.
fn region_of(brokers: &str) -> Option<&str> {
    brokers.split_once(".amazonaws.com")?.0.rsplit('.').next()
}

/// AWS Signature Version 4, in the query string.
fn presign(region: &str, credential: &AwsCredential, now: Timestamp) -> Result<String, ErrorStack> {
    let host = format!("kafka.{region}.amazonaws.com");
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let day = now.strftime("%Y%m%d");
    let scope = format!("{day}/{region}/kafka-cluster/aws4_request");
    let parameters = [
        ("Action", Some("kafka-cluster:Connect".to_owned())),
        ("X-Amz-Algorithm", Some("AWS4-HMAC-SHA256".to_owned())),
        (
            "X-Amz-Credential",
            Some(format!("{}/{scope}", credential.key_id)),
        ),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some(LIFE_SECONDS.to_string())),
        ("X-Amz-Security-Token", credential.token.clone()),
        ("X-Amz-SignedHeaders", Some("host".to_owned())),
    ];
    let pair = |(name, value): (&str, Option<String>)| {
        Some(format!("{name}={}", utf8_percent_encode(&value?, RESERVED)))
    };
    let query: Vec<_> = parameters.into_iter().filter_map(pair).collect();
    let query = query.join("&");

    let no_body = hex::encode(sha256(b""));
    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{no_body}");
    let digest = hex::encode(sha256(request.as_bytes()));
    let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{digest}");
    let mut mac = format!("AWS4{}", credential.secret_key).into_bytes();
    for part in scope.split('/').chain([statement.as_str()]) {
        let key = PKey::hmac(&mac)?;
        mac = Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(part.as_bytes())?;
    }
    let signature = hex::encode(mac);
    Ok(format!(
        "https://{host}/?{query}&X-Amz-Signature={signature}&User-Agent=kakehi"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_the_one_that_amazons_signer_makes() {
        let credential = AwsCredential {
            key_id: "dummy-key".into(),
            secret_key: "dummy/secret".into(),
            token: Some("dummy+token/=".into()),
        };
        let region = region_of("b-1.a.b.c2.kafka.eu-west-1.amazonaws.com:9098,b-2").unwrap();
        let url = presign(region, &credential, "2027-01-04T11:48:56Z".parse().unwrap());
        // From aws-msk-iam-sasl-signer-python 1.0.2, with these keys at this time.
        let signature = "ef4b15550182273e43d56b8e5269f37ad39b4c7ce0934dbfbae05e8e35d14b85";
        assert!(
            url.unwrap()
                .contains(&format!("X-Amz-Signature={signature}&"))
        );
    }
}
