//! Keeps a response's socket from waking the process. Whether or not anybody reads a stream, the kernel wakes a thread
//! for each packet of it, and that costs more than the token which it carries.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use hyper_util::client::legacy::connect::HttpInfo;
use nix::libc;
use parking_lot::Mutex;
use reqwest::{Response, Version};
use socket2::Socket;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::base::sockets;

/// A muted socket still wakes its reader for this much, and when it is closed.
const WAKE_AT_BYTES: libc::c_int = 16 << 10;
/// After a search, the next waits this many times as long as that took.
const REST_AFTER_SEARCH: u32 = 200;
const LONGEST_REST: Duration = Duration::from_secs(5);

/// Each takes a descriptor. With more streams than this, the threads seldom sleep anyway.
static COPIES: Semaphore = Semaphore::const_new(256);
static INDEX: LazyLock<Mutex<Index>> =
    LazyLock::new(|| Mutex::new(Index { by_port: HashMap::new(), next_search: Instant::now() }));
/// Other kernels may not wake a reader as its socket is unmuted, and its stream would stall.
static IS_LINUX_5_OR_LATER: LazyLock<bool> = LazyLock::new(|| {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    release.split_once('.').is_some_and(|(major, _)| major.parse().is_ok_and(|major: u32| major >= 5))
});

/// The descriptors of the last search. reqwest tells only a connection's addresses.
struct Index {
    by_port: HashMap<u16, RawFd>,
    next_search: Instant,
}

pub struct ResponseSocket {
    local: SocketAddr,
    peer: SocketAddr,
    copy: Option<(Socket, SemaphorePermit<'static>)>,
}

/// What has arrived meanwhile wakes the reader when this is dropped.
pub struct Muted<'a>(&'a Socket);

impl ResponseSocket {
    /// `None` if muting could hold up another response. Those of HTTP/2 share a socket, and one with a known length
    /// hands its socket on before its last bytes have been taken.
    pub fn of(response: &Response) -> Option<Self> {
        let can_be_muted =
            *IS_LINUX_5_OR_LATER && response.version() <= Version::HTTP_11 && response.content_length().is_none();
        let info = response.extensions().get::<HttpInfo>().filter(|_| can_be_muted)?;
        Some(Self { local: info.local_addr(), peer: info.remote_addr(), copy: None })
    }

    /// `None` until the socket has been found. Keep it muted only briefly: if the response has just ended, another
    /// request may have the connection.
    pub fn mute(&mut self) -> Option<Muted<'_>> {
        if self.copy.is_none() {
            let permit = COPIES.try_acquire().ok()?;
            self.copy = self.find().map(|socket| (socket, permit));
        }
        let (socket, _) = self.copy.as_ref()?;
        set_low_water_mark(socket, WAKE_AT_BYTES);
        Some(Muted(socket))
    }

    /// Gives back its descriptor until it is next muted, so that silent streams cannot keep them all.
    pub(crate) fn release(&mut self) {
        self.copy = None;
    }

    fn find(&self) -> Option<Socket> {
        let is_this = |socket: &Socket| {
            sockets::local_address(socket) == Some(self.local) && sockets::peer_address(socket) == Some(self.peer)
        };
        let number = INDEX.lock().by_port.get(&self.local.port()).copied();
        let found = number.and_then(|number| sockets::copy_if(number, is_this));
        if found.is_none() {
            start_search_if_due();
        }
        found
    }
}

impl Muted<'_> {
    pub fn has_unread_bytes(&self) -> bool {
        self.0.peek(&mut [MaybeUninit::uninit()]).is_ok()
    }
}

impl Drop for Muted<'_> {
    fn drop(&mut self) {
        set_low_water_mark(self.0, 1);
    }
}

fn start_search_if_due() {
    let mut index = INDEX.lock();
    if index.next_search <= Instant::now() {
        index.next_search = Instant::now() + LONGEST_REST;
        tokio::task::spawn_blocking(search);
    }
}

fn search() {
    let started = Instant::now();
    let ports = sockets::descriptors().into_iter().filter_map(|number| Some((sockets::local_port(number)?, number)));
    let by_port = ports.collect();
    let rest = (started.elapsed() * REST_AFTER_SEARCH).min(LONGEST_REST);
    *INDEX.lock() = Index { by_port, next_search: Instant::now() + rest };
}

/// It cannot fail on an open TCP socket.
fn set_low_water_mark(socket: &Socket, bytes: libc::c_int) {
    let size = size_of_val(&bytes) as libc::socklen_t;
    // SAFETY: the socket is open, and the option's value is an `int` that outlives the call.
    unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVLOWAT, (&raw const bytes).cast(), size)
    };
}
