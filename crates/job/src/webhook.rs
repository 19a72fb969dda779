//! `[[webhooks]]`: whom the scheduler tells, and of what.

use std::collections::BTreeMap;
use std::fmt;

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use crate::{Secret, is_sensitive};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: Secret,
    #[serde(default = "all_but_success")]
    pub on: Vec<Event>,
    /// JSON with `{{job}}` placeholders. Parameters are not filled in it.
    pub body: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Success,
    Failure,
    /// Late records were added to a window that was loaded before.
    Late,
    Overdue,
    Empty,
    /// The topic's retention nears a window that is not loaded.
    Retention,
}

fn all_but_success() -> Vec<Event> {
    use Event::{Empty, Failure, Late, Overdue, Retention};
    vec![Failure, Late, Overdue, Empty, Retention]
}

impl Webhook {
    /// Slack, DingTalk and their like put the token in the URL's path or query.
    pub fn has_inline_secrets(&self) -> bool {
        const SHORTEST_TOKEN: usize = 20;
        let carries_token = |url: &str| {
            let mut path = url.split('/').skip(3);
            url.contains(['?', '@']) || path.any(|part| part.len() >= SHORTEST_TOKEN)
        };
        let authorizes = |name: &str| {
            let name = name.to_ascii_lowercase();
            is_sensitive(&name) || name.contains("auth") || name.contains("key")
        };
        matches!(&self.url, Secret::Inline(url) if carries_token(url.expose_secret()))
            || (self.headers.iter()).any(|(name, value)| value.is_inline() && authorizes(name))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
