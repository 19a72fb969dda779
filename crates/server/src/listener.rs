//! Accepts connections until told to stop, then lets the calls in flight finish.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::gate::Gate;
use crate::metrics::Counted;
use crate::tokens::Tokens;
use crate::{Error, Limits, Metrics, Options, Site, tls};

/// Connections that may be open beyond the calls in flight. Further ones wait to be accepted.
const SPARE_CONNECTIONS: usize = 4096;
/// Also the most that a request's headers may take.
const BUFFER_BYTES: usize = 64 << 10;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    options: Options,
    credentials: Credentials,
    metrics: Metrics,
    hangup: Signal,
}

/// What SIGHUP reads again.
struct Credentials {
    tls: Option<TlsAcceptor>,
    tokens: Option<Tokens>,
}

impl Credentials {
    fn read(options: &Options) -> Result<Self, Error> {
        let tokens = options.tokens.as_ref();
        let tokens = tokens.map(|path| Tokens::read(path, options.purpose));
        Ok(Self {
            tls: options.tls.as_ref().map(tls::acceptor).transpose()?,
            tokens: tokens.transpose()?,
        })
    }
}

impl Server {
    pub async fn bind(options: Options) -> Result<Self, Error> {
        if !options.listen.ip().to_canonical().is_loopback() {
            if !options.checks_callers() {
                return Err(Error::Unprotected(options.listen));
            }
            if options.tls.is_none() {
                tracing::warn!("tokens cross the network in the clear, unless a proxy adds TLS");
            }
        }
        let credentials = Credentials::read(&options)?;
        let hangup = signal(SignalKind::hangup()).map_err(Error::Signals)?;
        let (listener, address) =
            listen(options.listen).map_err(|error| Error::Listen(options.listen, error))?;
        Ok(Self {
            listener,
            address,
            options,
            credentials,
            metrics: Metrics::new(),
            hangup,
        })
    }

    /// With the port that was chosen, if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        let scheme = self.options.tls.as_ref().map_or("http", |_| "https");
        format!("{scheme}://{}", self.address)
    }

    pub fn metrics(&self) -> Metrics {
        self.metrics.clone()
    }

    pub fn limits(&self) -> Limits {
        self.options.limits
    }

    pub async fn serve(mut self, site: Site, stop: CancellationToken) {
        let Credentials { mut tls, tokens } = self.credentials;
        let places = self.options.limits.calls.saturating_add(SPARE_CONNECTIONS);
        let places = Arc::new(Semaphore::new(places.min(Semaphore::MAX_PERMITS)));
        let gate = Arc::new(Gate::new(site, self.options, self.metrics, tokens));
        let connections = GracefulShutdown::new();
        loop {
            let next = async {
                let place = places.clone().acquire_owned().await;
                (place, self.listener.accept().await)
            };
            tokio::select! {
                () = stop.cancelled() => break,
                _ = self.hangup.recv() => reload(&gate, &mut tls),
                (place, accepted) = next => match accepted {
                    Ok((stream, _)) => {
                        let served = serve(stream, tls.clone(), gate.clone(), connections.watcher());
                        tokio::spawn(async move { (served.await, place) });
                    }
                    Err(error) => {
                        // Out of file descriptors, most likely, and trying again at once would spin.
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop(self.listener);
        let calls = gate.metrics.calls.get();
        tracing::info!(calls, "stopping once the calls in flight have finished");
        let drained = tokio::time::timeout(gate.site.drain_time, connections.shutdown());
        if drained.await.is_err() {
            tracing::warn!("stopped with connections still open");
        }
    }
}

fn listen(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // The usual backlog of 128 makes a burst of callers wait a second for their SYN to be resent.
    let listener = socket.listen(4096)?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

/// Open connections keep their certificates, but lose a token that is gone.
fn reload(gate: &Gate, tls: &mut Option<TlsAcceptor>) {
    match Credentials::read(&gate.options) {
        Ok(credentials) => {
            *tls = credentials.tls;
            *gate.tokens.write().unwrap_or_else(PoisonError::into_inner) = credentials.tokens;
            tracing::info!("reloaded certificates and tokens");
        }
        Err(error) => tracing::error!("kept the old certificates and tokens: {error}"),
    }
}

async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, gate: Arc<Gate>, watcher: Watcher) {
    let _counted = Counted::new(&gate.metrics.connections);
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else {
        return speak_http(stream, gate, watcher).await;
    };
    match tokio::time::timeout(gate.options.limits.read_time, tls.accept(stream)).await {
        Ok(Ok(stream)) => Box::pin(speak_http(stream, gate, watcher)).await,
        Ok(Err(error)) => tracing::info!("a TLS handshake failed: {error}"),
        Err(_) => tracing::info!("a TLS handshake took too long"),
    }
}

async fn speak_http<S>(stream: S, gate: Arc<Gate>, watcher: Watcher)
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let read_time = gate.options.limits.read_time;
    let service = service_fn(move |request: hyper::Request<_>| {
        let gate = gate.clone();
        async move { Ok::<_, Infallible>(gate.answer(request.map(Body::new)).await) }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(read_time)
        .max_buf_size(BUFFER_BYTES)
        // A call that has begun runs to its end, and is counted, even if its caller has left.
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = watcher.watch(connection).await {
        tracing::debug!("a connection ended badly: {error}");
    }
}
