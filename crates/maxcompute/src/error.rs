//! What can go wrong, and what the service's error replies mean.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller asked for something that MaxCompute cannot do. Nothing was sent.
    #[error("{0}")]
    Invalid(String),

    #[error("{0}")]
    Refused(Box<Refusal>),

    #[error("no reply from {endpoint}: {reason}")]
    Network {
        endpoint: String,
        reason: String,
        /// False when no connection was made, so the request cannot have had an effect.
        sent: bool,
    },

    #[error("{last}; gave up after {attempts} attempts in {seconds} s")]
    GaveUp {
        attempts: u32,
        seconds: u64,
        last: Box<Error>,
    },

    #[error("the statement failed: {message} (instance {instance}, request id {request_id})")]
    Sql {
        instance: String,
        message: String,
        request_id: String,
    },

    #[error("{0}")]
    Unfinished(String),

    #[error("the reply is not what MaxCompute sends: {0}. Check the endpoint.")]
    Reply(String),

    #[error("the downloaded rows are damaged: {0}")]
    Damaged(String),

    #[error("cannot keep a block in the temporary folder (TMPDIR): {0}")]
    Spool(#[from] std::io::Error),

    #[error("cannot arrange the rows: {0}")]
    Arrow(#[from] arrow::error::ArrowError),
}

impl Error {
    /// The service's own last word, when it gave one.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            Self::GaveUp { last, .. } => last.refusal(),
            _ => None,
        }
    }

    pub fn has_code(&self, codes: &[&str]) -> bool {
        self.refusal()
            .is_some_and(|refusal| codes.contains(&refusal.code.as_str()))
    }

    /// Whether the table, partition or session that was named does not exist.
    pub fn is_missing(&self) -> bool {
        self.refusal().is_some_and(|refusal| {
            refusal.code.starts_with("NoSuch") && !refusal.is_about_the_project()
        })
    }

    pub(crate) fn network(endpoint: &url::Url, error: reqwest::Error) -> Self {
        // The outer errors say only "error sending request".
        let mut cause: &dyn std::error::Error = &error;
        while let Some(inner) = cause.source() {
            cause = inner;
        }
        Self::Network {
            endpoint: endpoint.origin().ascii_serialization(),
            reason: cause.to_string(),
            sent: !error.is_connect(),
        }
    }
}

/// An error reply.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Refusal {
    #[serde(skip)]
    pub status: u16,
    /// Empty when a gateway answered in the service's place.
    pub code: String,
    pub message: String,
    pub request_id: String,
    #[serde(skip)]
    pub(crate) retry_after: Option<Duration>,
    /// Seconds by which this machine's clock is ahead of the reply's `Date`.
    #[serde(skip)]
    pub(crate) clock_ahead: Option<i64>,
}

impl Refusal {
    /// REST answers in XML, Tunnel in JSON, and a gateway in anything.
    pub(crate) fn parse(body: &[u8]) -> Self {
        let text = String::from_utf8_lossy(body);
        serde_json::from_str::<Self>(&text)
            .ok()
            .or_else(|| quick_xml::de::from_str(&text).ok())
            .filter(|refusal| !refusal.message.is_empty() || !refusal.code.is_empty())
            .unwrap_or_else(|| Self {
                message: text.trim().chars().take(200).collect(),
                ..Self::default()
            })
    }

    fn is_about_the_project(&self) -> bool {
        self.code == "NoSuchProject" || self.message.contains("Project not found")
    }

    fn advice(&self) -> Option<String> {
        // The service spells this code in two ways.
        if self.code.starts_with("RequestTimeTooSkew") || self.message.contains("ODPS-0410031") {
            let by = match self.clock_ahead {
                Some(ahead) if ahead > 0 => format!("{} minutes ahead of", (ahead + 30) / 60),
                Some(ahead) => format!("{} minutes behind", (30 - ahead) / 60),
                None => "more than 15 minutes away from".to_owned(),
            };
            return Some(format!(
                "This machine's clock is {by} MaxCompute's: set it right."
            ));
        }
        let advice = match self.code.as_str() {
            "SignatureNotMatch" => "The access key secret is wrong for this access key id.",
            "Unauthorized" | "InvalidAccessKeyId" => {
                "The access key id or the security token is wrong or has expired."
            }
            "AccessDenied" | "NoPermission" => "Grant that permission to the access key's user.",
            _ if self.is_about_the_project() => {
                "Check the project's name, and that the endpoint is in its region."
            }
            "" if self.status == 404 => "Check the endpoint, which usually ends in /api.",
            _ => return None,
        };
        Some(advice.to_owned())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.code.is_empty() {
            write!(f, "{}: ", self.code)?;
        }
        write!(f, "{} (HTTP {}", self.message, self.status)?;
        if !self.request_id.is_empty() {
            write!(f, ", request id {}", self.request_id)?;
        }
        f.write_str(")")?;
        self.advice()
            .map_or(Ok(()), |advice| write!(f, ". {advice}"))
    }
}
