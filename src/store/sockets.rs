//! This process's TCP connections to Postgres. sqlx sets no keepalive and no deadline on them, and does not hand
//! them out, so a statement on one that has gone silent would keep its slot in the pool for ever. They are found
//! among the open descriptors, by their peer.

use std::collections::HashSet;
use std::net::{IpAddr, Shutdown, SocketAddr};
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use socket2::{SockRef, Socket, TcpKeepalive};
use sqlx::postgres::PgConnectOptions;

const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(10)).with_interval(Duration::from_secs(5)).with_retries(3);

pub(super) struct Sockets {
    host: String,
    port: u16,
    /// Every address that the host has had, since a failover moves the name and leaves the connections.
    addresses: Mutex<HashSet<IpAddr>>,
    any_new: AtomicBool,
    cut_at: Mutex<Option<Instant>>,
}

impl Sockets {
    /// Call it at the start, while the process's only connection is one to Postgres. That connection's peer gives the
    /// address even if the URL sets it apart from the host's name, as `hostaddr` does.
    pub(super) fn find(options: &PgConnectOptions) -> Self {
        let port = options.get_port();
        let addresses = connected_to(|peer| peer.port() == port).into_iter().map(|(peer, _)| peer.ip()).collect();
        Self {
            host: options.get_host().trim_matches(['[', ']']).to_owned(),
            port,
            addresses: Mutex::new(addresses),
            any_new: AtomicBool::new(false),
            cut_at: Mutex::default(),
        }
    }

    pub(super) fn note_new(&self) {
        self.any_new.store(true, Ordering::Relaxed);
    }

    /// Has the kernel end any new connection whose packets are lost for 25 s.
    pub(crate) async fn keep_alive(&self) {
        let is_tcp = !self.addresses.lock().is_empty();
        if !is_tcp || !self.any_new.swap(false, Ordering::Relaxed) {
            return;
        }
        if let Ok(found) = tokio::net::lookup_host((self.host.as_str(), self.port)).await {
            self.addresses.lock().extend(found.map(|address| address.ip()));
        }
        for socket in self.open().await {
            socket.set_tcp_keepalive(&KEEPALIVE).ok();
            #[cfg(target_os = "linux")]
            socket.set_tcp_user_timeout(Some(Duration::from_secs(25))).ok();
        }
    }

    /// Ends them all. Each statement in flight fails as it would if the server had hung up.
    pub(super) async fn cut(&self) {
        for socket in self.open().await {
            socket.shutdown(Shutdown::Both).ok();
        }
        *self.cut_at.lock() = Some(Instant::now());
    }

    pub(super) fn were_cut_within(&self, period: Duration) -> bool {
        self.cut_at.lock().is_some_and(|cut_at| cut_at.elapsed() < period)
    }

    async fn open(&self) -> Vec<Socket> {
        let port = self.port;
        let addresses = self.addresses.lock().clone();
        // There is a descriptor for each open stream, so the search can be long.
        let search = move || connected_to(|peer| peer.port() == port && addresses.contains(&peer.ip()));
        tokio::task::spawn_blocking(search).await.into_iter().flatten().map(|(_, socket)| socket).collect()
    }
}

/// Copies of the sockets whose peer is `wanted`.
fn connected_to(wanted: impl Fn(SocketAddr) -> bool) -> Vec<(SocketAddr, Socket)> {
    let wanted_peer = |socket: &Socket| socket.peer_addr().ok()?.as_socket().filter(|peer| wanted(*peer));
    let copy = |number: RawFd| {
        // SAFETY: its owner may close the descriptor meanwhile, and its number may be used again. It is only asked
        // for its peer and copied, which harms no file, and the copy, which is ours, is asked again.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        wanted_peer(&SockRef::from(&descriptor))?;
        let socket = Socket::from(descriptor.try_clone_to_owned().ok()?);
        Some((wanted_peer(&socket)?, socket))
    };
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.into_iter().filter_map(copy).collect()
}
