//! Finds a socket that a library has opened and does not hand out, among the process's descriptors.

use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, RawFd};

use socket2::{SockRef, Socket};

/// There is one for each open stream, so call it where it may block.
pub(crate) fn descriptors() -> Vec<RawFd> {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub(crate) fn peer_address(socket: &Socket) -> Option<SocketAddr> {
    socket.peer_addr().ok()?.as_socket()
}

pub(crate) fn local_address(socket: &Socket) -> Option<SocketAddr> {
    socket.local_addr().ok()?.as_socket()
}

pub(crate) fn local_port(number: RawFd) -> Option<u16> {
    local_address(&SockRef::from(&borrow(number))).map(|address| address.port())
}

/// A copy of the descriptor, if it is a socket that is `wanted`.
pub(crate) fn copy_if(number: RawFd, wanted: impl Fn(&Socket) -> bool) -> Option<Socket> {
    let descriptor = borrow(number);
    if !wanted(&SockRef::from(&descriptor)) {
        return None;
    }
    Some(Socket::from(descriptor.try_clone_to_owned().ok()?)).filter(wanted)
}

fn borrow(number: RawFd) -> BorrowedFd<'static> {
    // SAFETY: its owner may close the descriptor meanwhile, and its number may be used again. It is only asked
    // for its addresses and copied, which harms no file, and the copy, which is ours, is asked again.
    unsafe { BorrowedFd::borrow_raw(number) }
}
