//! Logs go to standard error. `KAKEHI_LOG` chooses them, such as `debug` or `kakehi_sync=debug`.

use tracing_subscriber::EnvFilter;

pub fn start(server: bool) {
    let usual = if server {
        "error,kakehi=info,rdkafka=off,librdkafka=off"
    } else {
        "error,kakehi=warn,rdkafka=off,librdkafka=off"
    };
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
