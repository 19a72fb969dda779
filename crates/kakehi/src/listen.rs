//! The arguments of every command that listens.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use kakehi_server::{Limits, Options, Purpose, Server, TlsFiles};
use kakehi_service::{Error, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Listening")]
pub struct ListenArgs {
    /// Address and port. Any address but loopback needs --tokens or --client-ca
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,

    /// A TOML file of the tokens that callers must give. SIGHUP reads it again
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,

    /// Serve HTTPS with this PEM chain. SIGHUP reads it again
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,

    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,

    /// Demand a client certificate from one of the authorities in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    client_ca: Option<PathBuf>,

    /// A host name under which callers reach this server, as through a proxy
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,

    /// The largest body; a larger one gets 413
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().body_bytes)]
    max_body: usize,

    /// How long a caller may take to send its body before it gets 408 [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = kakehi_job::duration::parse)]
    read_timeout: Option<Duration>,

    /// How many calls may be in flight; one more gets 503
    #[arg(long, value_name = "N", default_value_t = Limits::default().calls)]
    max_calls: usize,
}

impl ListenArgs {
    /// Listens on loopback at `usual_port`, unless told otherwise.
    pub async fn bind(self, usual_port: u16, purpose: Purpose) -> Result<Server> {
        let tls = self.tls_certificate.zip(self.tls_key);
        let options = Options {
            listen: self
                .listen
                .unwrap_or((Ipv4Addr::LOCALHOST, usual_port).into()),
            purpose,
            tokens: self.tokens,
            tls: tls.map(|(certificate, key)| TlsFiles {
                certificate,
                key,
                client_ca: self.client_ca,
            }),
            allowed_hosts: self.allow_host,
            limits: Limits {
                body_bytes: self.max_body,
                read_time: self.read_timeout.unwrap_or(Limits::default().read_time),
                calls: self.max_calls,
            },
        };
        let server = Server::bind(options).await.map_err(|error| match error {
            _ if error.is_usage() => Error::usage(error),
            _ => Error::failed(error),
        })?;
        tracing::info!(url = server.url(), "listening");
        Ok(server)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "give an IP address and a port, such as 127.0.0.1:8080 or [::]:8080")
}
