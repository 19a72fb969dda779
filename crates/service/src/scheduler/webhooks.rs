//! Delivering announcements. A webhook's address is a secret, so a notice in the state names its
//! webhook only by position, and no log line holds the address.

use std::sync::Arc;
use std::time::Duration;

use kakehi_job::{Event, Webhook};
use kakehi_state::Notice;
use reqwest::Client;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::JoinSet;

use super::events::Announcement;
use super::{PAUSE_AFTER_ERROR, Worker, template};
use crate::error::root_cause;
use crate::published::{millis, now};
use crate::{Error, JobVersion, Result};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 32;

/// The pause doubles from a second to an hour, so that these take about 13 hours.
const MOST_ATTEMPTS: i64 = 25;

#[derive(Serialize, Deserialize)]
struct Letter {
    job: String,
    version: i64,
    /// Among [`Worker::webhooks`].
    webhook: usize,
    values: Value,
}

pub(super) fn client() -> Result<Client> {
    // A redirect would carry the headers, and the secrets in them, to another host.
    let builder = Client::builder().redirect(reqwest::redirect::Policy::none());
    builder.timeout(TIMEOUT).build().map_err(Error::failed)
}

impl Worker {
    /// The job's own, then those of `kakehi.toml`.
    fn webhooks<'a>(&'a self, job: &'a JobVersion) -> impl Iterator<Item = &'a Webhook> {
        job.file
            .webhooks()
            .iter()
            .chain(&self.home.config().webhooks)
    }

    pub(super) fn is_heard(&self, job: &JobVersion, event: Event) -> bool {
        self.webhooks(job)
            .any(|webhook| webhook.on.contains(&event))
    }

    /// One for each announcement and each webhook that wants it. An unpublished text has none.
    pub(super) fn notices(&self, job: &JobVersion, all: &[Announcement]) -> Result<Vec<Notice>> {
        let mut notices = Vec::new();
        let Some(version) = job.version else {
            return Ok(notices);
        };
        for announcement in all {
            for (index, webhook) in self.webhooks(job).enumerate() {
                if webhook.on.contains(&announcement.event) {
                    notices.push(Notice::new(&Letter {
                        job: job.name().to_owned(),
                        version,
                        webhook: index,
                        values: serde_json::to_value(announcement).map_err(Error::failed)?,
                    })?);
                }
            }
        }
        Ok(notices)
    }

    pub(super) async fn deliver(self: Arc<Self>, client: Client) {
        let mut deliveries = JoinSet::new();
        loop {
            while deliveries.try_join_next().is_some() {}
            let (now, room) = (now(), (AT_ONCE - deliveries.len()) as i64);
            match self
                .store
                .take_notices(now, now + 3 * millis(TIMEOUT), room)
                .await
            {
                Ok(notices) => {
                    for notice in notices {
                        deliveries.spawn(Arc::clone(&self).deliver_one(client.clone(), notice));
                    }
                }
                Err(_reported_by_the_dispatcher) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn deliver_one(self: Arc<Self>, client: Client, notice: Notice) {
        let mut retry_at = None;
        if let Err(error) = self.post(&client, &notice).await {
            if notice.attempts < MOST_ATTEMPTS {
                retry_at = Some(now() + 1000 * (1 << (notice.attempts - 1)).min(60 * 60));
                tracing::warn!(
                    attempt = notice.attempts,
                    "a webhook will be tried again: {error}"
                );
            } else {
                tracing::error!("a webhook was given up: {error}");
            }
        }
        if let Err(error) = self.store.settle_notice(&notice.id, retry_at).await {
            tracing::warn!("a webhook may be called twice: {error}");
        }
    }

    async fn post(&self, client: &Client, notice: &Notice) -> Result<()> {
        let letter: Letter = notice.body()?;
        let job = self.catalog.version(&letter.job, letter.version).await?;
        let Some(webhook) = self.webhooks(&job).nth(letter.webhook) else {
            // It has since been taken out of kakehi.toml.
            return Ok(());
        };
        self.call(client, webhook, &notice.id, &letter.values)
            .await
            .map_err(|error| {
                error.context(format!("webhook {} of {}", letter.webhook + 1, letter.job))
            })
    }

    async fn call(
        &self,
        client: &Client,
        webhook: &Webhook,
        id: &str,
        values: &Value,
    ) -> Result<()> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert("idempotency-key", id.parse().map_err(Error::failed)?);
        for (name, secret) in &webhook.headers {
            let name: HeaderName = name.parse().map_err(Error::usage)?;
            let value = self.home.secret(secret)?.expose_secret().parse();
            let mut value: HeaderValue = value.map_err(Error::usage)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let request = client.post(self.home.secret(&webhook.url)?.expose_secret());
        let sent = request
            .headers(headers)
            .body(template::render(webhook, values)?)
            .send()
            .await;
        let mut response = sent.map_err(explain)?;
        if !response.status().is_success() {
            return Err(Error::failed(format!("it answered {}", response.status())));
        }
        // DingTalk and WeCom refuse a message with status 200 and a code in the body.
        let start = response.chunk().await.ok().flatten().unwrap_or_default();
        let body: Value = serde_json::from_slice(&start).unwrap_or_default();
        match body["errcode"].as_i64() {
            None | Some(0) => Ok(()),
            Some(code) => Err(Error::failed(format!("it answered with errcode {code}"))),
        }
    }
}

/// reqwest's own message is the address and little else; the cause lies at the end of the chain.
fn explain(error: reqwest::Error) -> Error {
    Error::failed(root_cause(&error.without_url()))
}
