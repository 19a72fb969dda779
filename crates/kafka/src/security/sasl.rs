//! Java's `sasl.*` keys.

use rdkafka::ClientConfig;

use super::jaas;
use super::msk::Msk;
use super::oauth::{Issuer, Tokens};
use crate::properties::{ConfigError, Settings};

/// Returns where tokens come from, if the mechanism uses any.
pub(super) fn configure(
    settings: &Settings,
    config: &mut ClientConfig,
) -> Result<Option<Tokens>, ConfigError> {
    const MECHANISMS: [&str; 5] = [
        "PLAIN",
        "SCRAM-SHA-256",
        "SCRAM-SHA-512",
        "OAUTHBEARER",
        "AWS_MSK_IAM",
    ];
    let named = settings.require(
        "sasl.mechanism",
        "Java's default is GSSAPI (Kerberos), which kakehi does not speak",
    )?;
    let mechanism = settings.choice("sasl.mechanism", &MECHANISMS.map(|name| (name, name)))?;
    let mechanism = mechanism.unwrap_or_default();
    let line = settings.require("sasl.jaas.config", "SASL needs a login-module line")?;
    let login = jaas::parse(line.text()).map_err(|problem| line.error(problem))?;

    let modules: &[&str] = match mechanism {
        "OAUTHBEARER" => &["OAuthBearerLoginModule"],
        "AWS_MSK_IAM" => &["IAMLoginModule"],
        _ => &["PlainLoginModule", "ScramLoginModule"],
    };
    if !modules.contains(&login.module.as_str()) {
        let reason = format!("{mechanism} needs {}", modules.join(" or "));
        return Err(line.contradicts(named, reason));
    }
    if let "OAUTHBEARER" | "AWS_MSK_IAM" = mechanism {
        let names_iam = |key| settings.get(key).is_some_and(|s| s.text().contains(".IAM"));
        let iam = mechanism == "AWS_MSK_IAM"
            || names_iam("sasl.login.callback.handler.class")
            || names_iam("sasl.client.callback.handler.class");
        // MSK takes the same signature under either mechanism, and librdkafka has only this one.
        config.set("sasl.mechanism", "OAUTHBEARER");
        let issuer = if iam {
            Issuer::Msk(Msk::new(settings, line, &login)?)
        } else {
            Issuer::from_endpoint(settings, line, &login)?
        };
        return Ok(Some(Tokens::new(issuer, &login)));
    }

    if login.options.contains_key("tokenauth") {
        return Err(line.error("asks for a delegation token, which kakehi cannot log in with"));
    }
    config.set("sasl.mechanism", mechanism);
    for option in ["username", "password"] {
        let value = login.options.get(option).filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| line.error(format!("lacks `{option}=\"...\"`")))?;
        config.set(format!("sasl.{option}"), value);
    }
    Ok(None)
}
