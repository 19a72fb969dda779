//! `kakehi adapter`

use kakehi_adapter::Adapter;
use kakehi_server::Purpose;
use kakehi_service::{Error, Result};

use super::send::PropertiesArgs;
use crate::context::Context;
use crate::listen::ListenArgs;

const USUAL_PORT: u16 = 8082;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi adapter --properties client.properties
  curl -d 'hello' 'http://127.0.0.1:8082/topics/orders/records?key=17'

  kakehi adapter --properties common.properties orders.properties --listen 0.0.0.0:8443 \\
      --tokens tokens.toml --tls-certificate chain.pem --tls-key key.pem

It listens on 127.0.0.1:8082 unless told otherwise, and describes itself at /openapi.json.
SIGTERM stops it once the calls in flight have finished.")]
pub struct Args {
    #[command(flatten)]
    properties: PropertiesArgs,

    #[command(flatten)]
    listen: ListenArgs,
}

pub async fn run(args: Args, _: &Context) -> Result<()> {
    let adapter = Adapter::new(&args.properties.read()?)?;
    let stop = kakehi_server::stop_on_signal().map_err(Error::failed)?;
    let server = args.listen.bind(USUAL_PORT, Purpose::Sending).await?;
    let site = kakehi_adapter::http::site(adapter, &server, stop.clone());
    server.serve(site, stop).await;
    Ok(())
}
