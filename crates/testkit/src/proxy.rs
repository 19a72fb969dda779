//! A TCP proxy that fails on command.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

const CHUNK: usize = 16 * 1024;

#[derive(Default)]
struct State {
    /// Replies stop flowing once this many bytes of them have passed.
    stall_at: Option<u64>,
    hold_requests: bool,
    swallow_replies: bool,
    refuse: bool,
    lose_reply_to: Option<Vec<u8>>,
    lost_replies: usize,
    closed: bool,
    replied: u64,
    accepted: usize,
    /// Both ends of each open connection, by its number.
    open: BTreeMap<usize, [TcpStream; 2]>,
    kafka_requests: BTreeMap<i16, usize>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    address: SocketAddr,
    server: SocketAddr,
    kafka: bool,
}

/// Stands before a server on a loopback port of its own, and passes everything on until told otherwise.
pub struct Proxy(Arc<Shared>);

impl Proxy {
    /// Before any server, given as `host:port` or `http://host:port`.
    pub fn tcp(server: &str) -> Self {
        Self::start(server.trim_start_matches("http://"), false)
    }

    /// Before one broker's plain listener. It rewrites the address that the broker advertises, so
    /// that clients stay behind it, and other tests can go on using that broker.
    pub fn kafka(broker: &str) -> Self {
        Self::start(broker, true)
    }

    /// `127.0.0.1:port`
    pub fn address(&self) -> String {
        self.0.address.to_string()
    }

    /// Holds all traffic, in both directions, with the connections open.
    pub fn stall(&self) {
        self.change(|state| (state.stall_at, state.hold_requests) = (Some(0), true));
    }

    /// Holds replies once about `bytes` more of them have passed. Requests still arrive.
    pub fn stall_replies_after(&self, bytes: u64) {
        self.change(|state| state.stall_at = Some(state.replied + bytes));
    }

    /// Whether replies are being held now.
    pub fn is_stalled(&self) -> bool {
        self.0.state().is_stalled()
    }

    /// Lets requests arrive, and throws their replies away. [`cut`](Self::cut) before healing.
    pub fn swallow_replies(&self) {
        self.change(|state| state.swallow_replies = true);
    }

    /// Lets the next request that holds these bytes arrive, and closes its connection in place of
    /// the reply. Once only.
    pub fn lose_reply_to(&self, bytes: impl Into<Vec<u8>>) {
        self.change(|state| state.lose_reply_to = Some(bytes.into()));
    }

    /// How often [`lose_reply_to`](Self::lose_reply_to) has struck.
    pub fn lost_replies(&self) -> usize {
        self.0.state().lost_replies
    }

    /// Closes the open connections. New ones are served.
    pub fn cut(&self) {
        self.change(|state| state.open.values().for_each(close));
    }

    /// Closes the open connections, and every new one.
    pub fn refuse(&self) {
        self.change(|state| state.refuse = true);
        self.cut();
    }

    /// Ends every fault. What was held flows on.
    pub fn heal(&self) {
        self.change(|state| {
            (state.stall_at, state.lose_reply_to) = (None, None);
            (state.hold_requests, state.swallow_replies, state.refuse) = (false, false, false);
        });
    }

    /// Connections accepted so far.
    pub fn connections(&self) -> usize {
        self.0.state().accepted
    }

    /// Bytes of replies passed on so far.
    pub fn replied_bytes(&self) -> u64 {
        self.0.state().replied
    }

    /// Kafka requests of one API key so far: 0 is Produce, 1 Fetch, 2 ListOffsets, 3 Metadata.
    pub fn kafka_requests(&self, api_key: i16) -> usize {
        let state = self.0.state();
        state.kafka_requests.get(&api_key).copied().unwrap_or(0)
    }

    fn start(server: &str, kafka: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            changed: Condvar::new(),
            address: listener.local_addr().unwrap(),
            server: server
                .to_socket_addrs()
                .unwrap()
                .find(SocketAddr::is_ipv4)
                .unwrap(),
            kafka,
        });
        let proxy = Self(shared.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.state().closed {
                    break;
                }
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&client));
            }
        });
        proxy
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.state());
        self.0.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.change(|state| state.closed = true);
        self.cut();
        // Wakes the accepting thread.
        let _ = TcpStream::connect(self.0.address);
    }
}

impl State {
    fn is_stalled(&self) -> bool {
        self.stall_at.is_some_and(|limit| self.replied >= limit)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn state_once_not(&self, held: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waiting = |state: &mut State| held(state) && !state.closed;
        self.changed.wait_while(self.state(), waiting).unwrap()
    }

    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        let ends = [client.try_clone()?, TcpStream::connect(self.server)?];
        let server = &ends[1];
        ends.iter().try_for_each(|end| end.set_nodelay(true))?;
        let number = {
            let mut state = self.state();
            if state.refuse || state.closed {
                return Ok(());
            }
            state.accepted += 1;
            let number = state.accepted;
            state
                .open
                .insert(number, [client.try_clone()?, server.try_clone()?]);
            number
        };
        let doomed = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = self.pass_requests(client, server, &doomed);
                close(&ends);
            });
            let _ = self.pass_replies(server, client, &doomed);
            close(&ends);
        });
        self.state().open.remove(&number);
        Ok(())
    }

    fn pass_requests(
        &self,
        client: &TcpStream,
        mut server: &TcpStream,
        doomed: &AtomicBool,
    ) -> io::Result<()> {
        loop {
            let request = self.read(client)?;
            let mut state = self.state_once_not(|state| state.hold_requests);
            if let (true, [_, _, _, _, high, low, ..]) = (self.kafka, &request[..]) {
                *state
                    .kafka_requests
                    .entry(i16::from_be_bytes([*high, *low]))
                    .or_default() += 1;
            }
            if state
                .lose_reply_to
                .take_if(|bytes| find(&request, bytes).is_some())
                .is_some()
            {
                doomed.store(true, Ordering::SeqCst);
            }
            drop(state);
            server.write_all(&request)?;
        }
    }

    fn pass_replies(
        &self,
        server: &TcpStream,
        mut client: &TcpStream,
        doomed: &AtomicBool,
    ) -> io::Result<()> {
        loop {
            let mut reply = self.read(server)?;
            if doomed.load(Ordering::SeqCst) {
                self.state().lost_replies += 1;
                return Ok(());
            }
            if self.kafka {
                self.advertise_proxy(&mut reply);
            }
            for chunk in reply.chunks(CHUNK) {
                let mut state = self.state_once_not(State::is_stalled);
                if !state.swallow_replies {
                    state.replied += chunk.len() as u64;
                    drop(state);
                    client.write_all(chunk)?;
                }
            }
        }
    }

    /// One Kafka frame with its length, or else whatever has arrived.
    fn read(&self, mut from: &TcpStream) -> io::Result<Vec<u8>> {
        if self.kafka {
            let mut length = [0; 4];
            from.read_exact(&mut length)?;
            let mut frame = length.to_vec();
            from.take(u32::from_be_bytes(length).into())
                .read_to_end(&mut frame)?;
            return Ok(frame);
        }
        let mut bytes = vec![0; CHUNK];
        match from.read(&mut bytes)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            length => Ok(bytes[..length].to_vec()),
        }
    }

    /// Every version of every reply that names a broker has its host, and then its port in four bytes.
    fn advertise_proxy(&self, reply: &mut [u8]) {
        let spell =
            |address: SocketAddr| [&b"127.0.0.1\0\0"[..], &address.port().to_be_bytes()].concat();
        let (broker, proxy) = (spell(self.server), spell(self.address));
        // Brokers come first in a reply. Searching megabytes of records would be slow.
        let head = reply.len().min(CHUNK);
        while let Some(at) = find(&reply[..head], &broker) {
            reply[at..at + proxy.len()].copy_from_slice(&proxy);
        }
    }
}

fn close(ends: &[TcpStream; 2]) {
    for end in ends {
        let _ = end.shutdown(Shutdown::Both);
    }
}

fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes
        .windows(wanted.len())
        .position(|window| window == wanted)
}
