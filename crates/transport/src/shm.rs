//! The link through shared memory. The server hands it over on a socket, which then only shows that both sides live.

use outboard_os::process::user_id;
use outboard_protocol::Stream;
use outboard_shared_memory::pipe::{Duplex, End, Mapped, Side};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

const BYTES: u64 = size_of::<Duplex>() as u64;

#[derive(Debug, thiserror::Error)]
enum PeerError {
    #[error("the other side belongs to another user; use TCP between users")]
    OtherUser,
    #[error("the server's shared memory has another layout; use the same Outboard on both sides")]
    OtherLayout,
}

/// The name leaves no file behind.
fn socket_address(name: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("outboard/{}/{name}", user_id()))
}

pub fn listen(name: &str) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&socket_address(name)?)
}

pub fn reach(name: &str) -> io::Result<UnixStream> {
    UnixStream::connect_addr(&socket_address(name)?)
}

fn check_peer(socket: &UnixStream) -> io::Result<()> {
    let is_own = rustix::net::sockopt::socket_peercred(socket)?.uid.as_raw() == user_id();
    if is_own { Ok(()) } else { Err(io::Error::new(ErrorKind::PermissionDenied, PeerError::OtherUser)) }
}

pub fn accept(socket: UnixStream, timeout: Duration) -> io::Result<Box<dyn Stream>> {
    check_peer(&socket)?;
    let memory = rustix::fs::memfd_create("outboard-link", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    rustix::fs::ftruncate(&memory, BYTES)?;
    rustix::fs::fcntl_add_seals(&memory, SealFlags::SHRINK)?;
    let (mut space, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [memory.as_fd()]);
    let mut extra = SendAncillaryBuffer::new(&mut space);
    extra.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(&socket, &[IoSlice::new(&[0])], &mut extra, SendFlags::NOSIGNAL)?;
    start(socket, &memory, Side::Server, timeout)
}

pub fn connect(socket: UnixStream, timeout: Duration) -> io::Result<Box<dyn Stream>> {
    check_peer(&socket)?;
    socket.set_read_timeout(Some(timeout))?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extra = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut extra, RecvFlags::CMSG_CLOEXEC)?;
    let file = |message| if let RecvAncillaryMessage::ScmRights(mut files) = message { files.next() } else { None };
    let memory = extra.drain().find_map(file).ok_or(ErrorKind::UnexpectedEof)?;
    if !rustix::fs::fcntl_get_seals(&memory)?.contains(SealFlags::SHRINK)
        || rustix::fs::fstat(&memory)?.st_size < BYTES as i64
    {
        return Err(io::Error::new(ErrorKind::InvalidData, PeerError::OtherLayout));
    }
    start(socket, &memory, Side::Client, timeout)
}

fn start(mut socket: UnixStream, memory: &OwnedFd, side: Side, timeout: Duration) -> io::Result<Box<dyn Stream>> {
    socket.set_nonblocking(true)?;
    let go_on = move |waited: Duration| match socket.read(&mut [0]) {
        Err(why) if why.kind() == ErrorKind::WouldBlock && waited < timeout => Ok(()),
        Err(why) => Err(why),
        Ok(_) => Err(ErrorKind::UnexpectedEof.into()),
    };
    Ok(Box::new(End::new(Mapped::new(memory.as_fd()).ok_or(ErrorKind::OutOfMemory)?, side, go_on)))
}
