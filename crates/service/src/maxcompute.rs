//! Reaching a MaxCompute data source.

use kakehi_job::{MaxComputeSource, Secret};
use kakehi_maxcompute::{Client, Credentials, Settings};
use secrecy::{ExposeSecret, SecretString};

use crate::{Error, Home, Result};

const ACCESS_KEY_ID: &str = "ALIBABA_CLOUD_ACCESS_KEY_ID";
const ACCESS_KEY_SECRET: &str = "ALIBABA_CLOUD_ACCESS_KEY_SECRET";
const SECURITY_TOKEN: &str = "ALIBABA_CLOUD_SECURITY_TOKEN";

impl Home {
    pub(crate) fn maxcompute(&self, source: &MaxComputeSource) -> Result<Client> {
        let usual = Settings::new(&source.endpoint, &source.project, self.credentials(source)?);
        let settings = Settings {
            schema: source.schema.clone(),
            tunnel_endpoint: source.tunnel_endpoint.clone(),
            quota: source.quota.clone(),
            region: source.region.clone(),
            timeout: source.timeout.unwrap_or(usual.timeout),
            ..usual
        };
        Client::new(settings).map_err(Error::usage)
    }

    fn credentials(&self, source: &MaxComputeSource) -> Result<Credentials> {
        let read = |given: &Option<Secret>, variable: &str| -> Result<SecretString> {
            let secret = self.secret(given.as_ref().unwrap_or(&Secret::Env(variable.into())))?;
            // No key holds a space, and one that was pasted often ends in one.
            Ok(secret.expose_secret().trim().into())
        };
        let token = read(&source.security_token, SECURITY_TOKEN);
        let token = match (&source.security_token, &source.access_key_id) {
            (Some(_), _) => Some(token?),
            // The environment's token belongs to the environment's keys.
            (None, None) => token.ok(),
            (None, Some(_)) => None,
        };
        let id = read(&source.access_key_id, ACCESS_KEY_ID)?;
        Ok(Credentials {
            access_key_id: id.expose_secret().to_owned(),
            access_key_secret: read(&source.access_key_secret, ACCESS_KEY_SECRET)?,
            security_token: token.filter(|token| !token.expose_secret().is_empty()),
        })
    }
}
