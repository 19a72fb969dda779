use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ephemeral range, where an outgoing connection could take the port before its server
/// binds it, or while that server restarts.
const PORTS: Range<u16> = 20_000..32_000;

/// A loopback TCP port that nothing listens on, and that no other call hands out while this
/// process lives.
pub fn free_port() -> Result<u16> {
    let first = std::process::id() as usize * 97 % PORTS.len();
    PORTS
        .cycle()
        .skip(first)
        .take(PORTS.len())
        .find(|&port| reserve(port).is_ok())
        .with_context(|| format!("no port in {PORTS:?} is free"))
}

/// Holding the UDP port of the same number is a lock that other test processes see.
fn reserve(port: u16) -> std::io::Result<()> {
    let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, port))?;
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    std::mem::forget(lock);
    Ok(())
}
