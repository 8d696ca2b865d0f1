//! This process's TCP connections to Postgres. sqlx sets no keepalive and no deadline on them, and does not hand
//! them out, so a statement on one that has gone silent would keep its slot in the pool for ever. They are found
//! among the open descriptors, by their peer.

use std::collections::HashSet;
use std::net::{IpAddr, Shutdown, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use socket2::{Socket, TcpKeepalive};
use sqlx::postgres::PgConnectOptions;

use crate::base::sockets;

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
        let open = connected_to(|peer| peer.port() == port);
        let addresses = open.iter().filter_map(sockets::peer_address).map(|peer| peer.ip()).collect();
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
        let search = move || connected_to(|peer| peer.port() == port && addresses.contains(&peer.ip()));
        tokio::task::spawn_blocking(search).await.unwrap_or_default()
    }
}

/// Copies of the sockets whose peer is `wanted`.
fn connected_to(wanted: impl Fn(SocketAddr) -> bool) -> Vec<Socket> {
    let has_wanted_peer = |socket: &Socket| sockets::peer_address(socket).is_some_and(&wanted);
    sockets::descriptors().into_iter().filter_map(|number| sockets::copy_if(number, has_wanted_peer)).collect()
}
