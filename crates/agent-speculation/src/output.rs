//! What a chunk prints. It is told that its `write` has succeeded, and the real one is made at its commit.
//!
//! That must then happen in full and at once, or not at all, so that the original can meet any error itself.

use outboard_agent_process::mappings::Mappings;
use outboard_agent_process::signals::actions;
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
    calls: usize,
}

#[derive(PartialEq, Eq)]
enum Sink {
    /// With its inode.
    File(u64),
    Stream,
    Nowhere,
}

/// Why a chunk's output was not sent.
#[derive(PartialEq, Eq)]
pub enum Unsent {
    Refused,
    /// It is for a file, which the loop may be reading through a mapping.
    NeedsMappings,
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
        let is_plain = flags & (libc::O_DIRECT | libc::O_NONBLOCK | libc::O_ASYNC) == 0;
        (flags >= 0 && is_plain && flags & libc::O_ACCMODE != libc::O_RDONLY).then_some(())?;
        match status.st_mode & libc::S_IFMT {
            // Files of `/proc` and `/sys` take each write as a command, and have no blocks.
            libc::S_IFREG if flags & libc::O_APPEND == 0 && status.st_blocks > 0 => {
                system::call(libc::SYS_prlimit64, [0, libc::RLIMIT_FSIZE as usize, 0, &raw mut limits as usize]);
                (limits[0] == libc::RLIM_INFINITY).then_some(Sink::File(status.st_ino))
            }
            // The program may be reading it too, and want a signal for each write.
            libc::S_IFIFO => {
                (actions::exchange(libc::SIGIO, None).handler <= libc::SIG_IGN && has_room()).then_some(Sink::Stream)
            }
            libc::S_IFCHR if status.st_rdev == NULL_DEVICE => Some(Sink::Nowhere),
            // A job in the background may be stopped for writing to its terminal.
            libc::S_IFCHR => {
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
        (self.origin, self.calls) = (None, 0);
        self.bytes.clear();
    }

    /// False if the write cannot be joined with the chunk's earlier ones.
    pub fn add(&mut self, node: NodeId, descriptor: i32, bytes: &[u8]) -> bool {
        let fits = self.origin.get_or_insert((node, descriptor)).1 == descriptor
            && (1..=MAX_BYTES - self.bytes.len()).contains(&bytes.len());
        self.calls += 1;
        self.bytes.extend(if fits { bytes } else { &[] });
        fits
    }

    /// After an error nothing has been written, or only what the original will write again in the same place. With
    /// `is_rehearsal`, nothing is in any case.
    pub fn send(&self, mappings: Option<&Mappings>, is_rehearsal: bool) -> Result<(), Unsent> {
        let Some((_, descriptor)) = self.origin else { return Ok(()) };
        let sink = sink_of(descriptor, self.bytes.len()).ok_or(Unsent::Refused)?;
        let is_safe = match sink {
            Sink::File(inode) => !mappings.ok_or(Unsent::NeedsMappings)?.has_inode(inode),
            // Joined writes would fill a pipe's pages in another way.
            Sink::Stream => self.calls == 1,
            Sink::Nowhere => true,
        };
        (is_safe && (is_rehearsal || self.write(descriptor, &sink))).then_some(()).ok_or(Unsent::Refused)
    }

    fn write(&self, descriptor: i32, sink: &Sink) -> bool {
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
        if matches!(sink, Sink::File(..)) && !rest.is_empty() {
            // SAFETY: has no pointer arguments.
            unsafe {
                system::call(libc::SYS_lseek, [descriptor as usize, sent.wrapping_neg(), libc::SEEK_CUR as usize])
            };
        }
        // Only a terminal that has hung up takes a part.
        rest.is_empty() || *sink == Sink::Stream && sent > 0
    }
}
