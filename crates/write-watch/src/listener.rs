//! The descriptor on which held calls arrive. Nothing here allocates, so a forked child may use it.

use crate::change::Permission;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// `SECCOMP_IOCTL_NOTIF_SET_FLAGS` and `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, from Linux 6.6.
const SET_FLAGS: libc::Ioctl = 0x4008_2104;
const WAKE_ON_SAME_CORE: u64 = 1;

pub struct Listener(pub OwnedFd);

pub enum Arrival {
    Call(libc::seccomp_notif),
    Nothing,
    /// No process is under the filter any more.
    End,
}

impl Listener {
    pub fn send(self, socket: &UnixStream) -> io::Result<()> {
        let (descriptors, mut space) = ([self.0.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, net::SendFlags::empty())?;
        Ok(())
    }

    /// It is `None` if the other end closes first.
    pub fn receive(socket: &UnixStream) -> Option<Listener> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, net::RecvFlags::CMSG_CLOEXEC).ok()?;
        let RecvAncillaryMessage::ScmRights(mut descriptors) = control.drain().next()? else { return None };
        let listener = descriptors.next()?;
        // SAFETY: takes plain numbers. It only shortens the wait, so it may fail.
        unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS, WAKE_ON_SAME_CORE) };
        Some(Listener(listener))
    }

    pub fn next(&self, limit: Option<Duration>) -> Arrival {
        let mut asked = [PollFd::new(&self.0, PollFlags::IN)];
        _ = poll(&mut asked, limit.and_then(|limit| Timespec::try_from(limit).ok()).as_ref());
        let events = asked[0].revents();
        if !events.contains(PollFlags::IN) {
            return if events.intersects(PollFlags::HUP | PollFlags::NVAL) { Arrival::End } else { Arrival::Nothing };
        }
        // SAFETY: the kernel writes within a local, for which any bytes are valid.
        unsafe {
            let mut call: libc::seccomp_notif = std::mem::zeroed();
            // It fails if a signal has interrupted the call meanwhile.
            match libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) {
                0 => Arrival::Call(call),
                _ => Arrival::Nothing,
            }
        }
    }

    /// It does nothing unless that call has arrived and is still held.
    pub fn answer(&self, id: u64, permission: Permission) {
        let (error, flags) = match permission {
            Permission::Granted => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Permission::Denied => (-libc::EACCES, 0),
        };
        let answer = libc::seccomp_notif_resp { id, val: 0, error, flags };
        // SAFETY: the kernel only reads a local.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
    }
}
