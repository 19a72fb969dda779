//! How a listener is set up, and why it could not be.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Options {
    /// Any address but loopback needs `tokens` or a client CA.
    pub listen: SocketAddr,
    pub purpose: Purpose,
    pub tokens: Option<PathBuf>,
    pub tls: Option<TlsFiles>,
    /// Names besides `localhost` under which callers reach the server, as through a proxy.
    pub allowed_hosts: Vec<String>,
    pub limits: Limits,
}

/// What a token is good for. One that was made for sending must not open the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Each token lists the topics that it may write.
    Sending,
    /// No token lists topics.
    Operating,
}

/// PEM files.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If given, every caller needs a certificate from one of these authorities.
    pub client_ca: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Over this, 413.
    pub body_bytes: usize,
    /// How long a caller may take over its headers, and again over its body. Over this, 408.
    pub read_time: Duration,
    /// Calls in flight. Over this, 503.
    pub calls: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 8 << 20,
            read_time: Duration::from_secs(30),
            calls: 1024,
        }
    }
}

impl Options {
    pub fn new(listen: SocketAddr, purpose: Purpose) -> Self {
        Self {
            listen,
            purpose,
            tokens: None,
            tls: None,
            allowed_hosts: Vec::new(),
            limits: Limits::default(),
        }
    }

    pub(crate) fn checks_callers(&self) -> bool {
        self.tokens.is_some() || self.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} can be reached from other machines, so callers must prove who they are: \
         give --tokens or --client-ca, or listen on 127.0.0.1"
    )]
    Unprotected(SocketAddr),
    #[error("{path}: {problem}")]
    File { path: PathBuf, problem: String },
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot watch for signals: {0}")]
    Signals(io::Error),
}

impl Error {
    /// Whether the options are wrong, as opposed to the machine unwilling.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Unprotected(_) | Self::File { .. })
    }

    pub(crate) fn file(path: &Path, problem: impl Display) -> Self {
        Self::File {
            path: path.to_owned(),
            problem: problem.to_string(),
        }
    }
}
