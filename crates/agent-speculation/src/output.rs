//! What a chunk prints. It is told that its `write` has succeeded, and the real one is made at its commit.
//!
//! That must then happen in full and at once, or not at all, so that the original can meet any error itself.

use outboard_agent_process::system::{self, bit};
use outboard_translate::NodeId;

/// A pipe takes so many bytes whole or not at all.
const MAX_PIPED_BYTES: usize = libc::PIPE_BUF;
const MAX_BYTES: usize = 256 << 10;
const NULL_DEVICE: u64 = libc::makedev(1, 3);

#[derive(Default)]
pub struct Output {
    /// The first call, and the descriptor that all have had.
    pub origin: Option<(NodeId, i32)>,
    bytes: Vec<u8>,
}

#[derive(PartialEq, Eq)]
enum Sink {
    File,
    Stream,
}

fn sink_of(descriptor: i32, len: usize) -> Option<Sink> {
    let (file, mut group, mut limits) = (descriptor as usize, 0i32, [0u64; 2]);
    let mut ready = libc::pollfd { fd: descriptor, events: libc::POLLOUT, revents: 0 };
    // SAFETY: any bytes are a valid `stat`, and the kernel writes only to the locals.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (system::call(libc::SYS_fstat, [file, &raw mut status as usize]) == 0).then_some(())?;
        let flags = system::call(libc::SYS_fcntl, [file, libc::F_GETFL as usize]) as i32;
        let mut has_room = || {
            len <= MAX_PIPED_BYTES
                && system::call(libc::SYS_poll, [&raw mut ready as usize, 1, 0]) == 1
                && ready.revents == libc::POLLOUT
        };
        (flags >= 0 && flags & libc::O_DIRECT == 0).then_some(())?;
        match status.st_mode & libc::S_IFMT {
            // Files of `/proc` and `/sys` take each write as a command, and have no blocks.
            libc::S_IFREG if flags & libc::O_APPEND == 0 && status.st_blocks > 0 => {
                system::call(libc::SYS_prlimit64, [0, libc::RLIMIT_FSIZE as usize, 0, &raw mut limits as usize]);
                (limits[0] == libc::RLIM_INFINITY).then_some(Sink::File)
            }
            libc::S_IFIFO => has_room().then_some(Sink::Stream),
            libc::S_IFCHR if status.st_rdev == NULL_DEVICE => Some(Sink::Stream),
            // A job in the background may be stopped for writing to its terminal.
            libc::S_IFCHR if flags & libc::O_NONBLOCK == 0 => {
                system::call(libc::SYS_ioctl, [file, libc::TIOCGPGRP as usize, &raw mut group as usize]);
                (i64::from(group) == system::call(libc::SYS_getpgid, [0]) && has_room()).then_some(Sink::Stream)
            }
            _ => None,
        }
    }
}

/// The original will raise it again.
fn drop_broken_pipe_signal() {
    let (set, no_wait) = (bit(libc::SIGPIPE), [0u64; 2]);
    // SAFETY: the kernel only reads the locals.
    unsafe { system::call(libc::SYS_rt_sigtimedwait, [&raw const set as usize, 0, &raw const no_wait as usize, 8]) };
}

impl Output {
    pub fn clear(&mut self) {
        self.origin = None;
        self.bytes.clear();
    }

    pub fn is_crowded(&self) -> bool {
        self.bytes.len() > MAX_PIPED_BYTES / 2
    }

    /// False if the write cannot be joined with the chunk's earlier ones.
    pub fn add(&mut self, node: NodeId, descriptor: i32, bytes: &[u8]) -> bool {
        let fits = self.origin.get_or_insert((node, descriptor)).1 == descriptor
            && (1..=MAX_BYTES - self.bytes.len()).contains(&bytes.len());
        self.bytes.extend(if fits { bytes } else { &[] });
        fits
    }

    /// False if nothing has been written, or only what the original will write again in the same place.
    pub fn send(&self) -> bool {
        let Some((_, descriptor)) = self.origin else { return true };
        let Some(sink) = sink_of(descriptor, self.bytes.len()) else { return false };
        let mut rest = &self.bytes[..];
        while !rest.is_empty() {
            // SAFETY: the kernel only reads the slice.
            match unsafe { system::call(libc::SYS_write, [descriptor as usize, rest.as_ptr() as usize, rest.len()]) } {
                count @ 1.. => rest = &rest[count as usize..],
                error => {
                    (error == -i64::from(libc::EPIPE)).then(drop_broken_pipe_signal);
                    break;
                }
            }
        }
        let sent = self.bytes.len() - rest.len();
        if sink == Sink::File && !rest.is_empty() {
            // SAFETY: has no pointer arguments.
            unsafe {
                system::call(libc::SYS_lseek, [descriptor as usize, sent.wrapping_neg(), libc::SEEK_CUR as usize])
            };
        }
        // Only a terminal that has hung up takes a part.
        rest.is_empty() || sink == Sink::Stream && sent > 0
    }
}
