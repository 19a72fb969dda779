//! What every listener needs: TLS, tokens, Host and Origin checks, limits, metrics and shutdown.
//!
//! A request reaches a [`Site`]'s router only after every check has passed, with its body read.

mod browser;
mod gate;
mod listener;
mod metrics;
mod options;
mod refusal;
mod signals;
mod tls;
mod tokens;

pub use gate::{Admission, Site};
pub use listener::Server;
pub use metrics::Metrics;
pub use options::{Error, Limits, Options, Purpose, TlsFiles};
pub use refusal::Refusal;
pub use signals::stop_on_signal;
pub use tokens::Caller;
