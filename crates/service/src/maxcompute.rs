//! Reaching a MaxCompute data source, and querying it.

use futures::{StreamExt, TryStreamExt};
use kakehi_job::{MaxComputeSource, Secret};
use kakehi_maxcompute::{Client, Credentials, Settings};
use kakehi_sql::{Limits, Rows};
use secrecy::{ExposeSecret, SecretString};

use crate::{Error, Home, Result};

pub(crate) const ACCESS_KEY_ID: &str = "ALIBABA_CLOUD_ACCESS_KEY_ID";
pub(crate) const ACCESS_KEY_SECRET: &str = "ALIBABA_CLOUD_ACCESS_KEY_SECRET";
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

    /// A data source's own STS token. The environment's goes only with the environment's keys.
    pub(crate) fn token_for(
        &self,
        own_token: &Option<Secret>,
        own_key: &Option<Secret>,
    ) -> Result<Option<SecretString>> {
        let token = match (own_token, own_key) {
            (Some(token), _) => Some(self.secret(token)?),
            (None, None) => self.secret(&Secret::Env(SECURITY_TOKEN.into())).ok(),
            (None, Some(_)) => None,
        };
        let token = token.as_ref().map(|token| token.expose_secret().trim());
        Ok(token.filter(|token| !token.is_empty()).map(Into::into))
    }

    fn credentials(&self, source: &MaxComputeSource) -> Result<Credentials> {
        let read = |given: &Option<Secret>, variable: &str| -> Result<SecretString> {
            let secret = self.secret(given.as_ref().unwrap_or(&Secret::Env(variable.into())))?;
            // No key holds a space, and one that was pasted often ends in one.
            Ok(secret.expose_secret().trim().into())
        };

        let security_token = self.token_for(&source.security_token, &source.access_key_id)?;
        let id = read(&source.access_key_id, ACCESS_KEY_ID)?;
        Ok(Credentials {
            access_key_id: id.expose_secret().to_owned(),
            access_key_secret: read(&source.access_key_secret, ACCESS_KEY_SECRET)?,
            security_token,
        })
    }
}

pub(crate) async fn query(
    client: &Client,
    query: &str,
    limits: Option<Limits>,
) -> kakehi_sql::Result<Rows> {
    let failed = |error: kakehi_maxcompute::Error| kakehi_sql::Error::Failed(error.into());
    let run = async {
        let rows = client.query(query).await.map_err(failed)?;
        Ok(Rows {
            schema: rows.schema,
            batches: rows.batches.map_err(failed).boxed(),
        })
    };
    let Some(limits) = limits else {
        return run.await;
    };
    check_restricted(query)?;
    limits.enforce(run).await
}

/// Our parser vouches that the query only reads. That holds in MaxCompute only if the two agree on
/// where its strings and comments end, so whatever they might read differently is refused.
fn check_restricted(query: &str) -> kakehi_sql::Result<()> {
    const UNSURE: [&str; 8] = ["\\'", "\\\"", "/*", "$", "\r", ";", "'''", "\"\"\""];
    kakehi_sql::check_restricted(query)?;
    let text = query.trim_end().trim_end_matches(';').replace("\r\n", "\n");
    // A JSON path is the one common use of a dollar sign, and opens no string.
    let text = text.replace("'$.", "'").replace("'$[", "'");
    match UNSURE.iter().find(|unsure| text.contains(**unsure)) {
        Some(unsure) => Err(kakehi_sql::Error::Query(format!(
            "a query for MaxCompute cannot hold `{}` here; run it with `kakehi sql`",
            unsure.replace('\r', "\\r")
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::check_restricted;

    #[test]
    fn a_restricted_query_must_read_the_same_in_both_dialects() {
        for query in [
            "DROP TABLE t",
            r"SELECT 'a\''; DROP TABLE t; --'",
            "/* /* */ DROP TABLE t -- */ SELECT 1",
        ] {
            assert!(check_restricted(query).is_err(), "{query}");
        }
        check_restricted("SELECT get_json_object(v, '$.a')\r\nFROM t -- all\r\n;").unwrap();
    }
}
