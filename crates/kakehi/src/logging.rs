//! Logs go to standard error. `KAKEHI_LOG` chooses them, such as `debug` or `kakehi_sync=debug`.

use tracing_subscriber::EnvFilter;

pub fn start(server: bool) {
    // Libraries log errors that we expect, or explain better ourselves.
    let usual = if server { "kakehi=info" } else { "kakehi=warn" };
    let filter = EnvFilter::try_from_env("KAKEHI_LOG").unwrap_or_else(|_| EnvFilter::new(usual));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false);
    if server {
        logs.json().flatten_event(true).init();
    } else {
        logs.init();
    }
}
