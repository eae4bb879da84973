//! A process that lets all calls go on, once the watch has ended or its process has been killed.
//!
//! A filter cannot be removed, and without a listener its calls fail. A daemon that the program has started could then
//! never write a file again.

use crate::change::Permission;
use crate::listener::{Arrival, Listener};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

pub struct Standby {
    pid: i32,
    /// The process takes over when this is closed.
    life_line: PipeWriter,
    /// A file in memory, with the id of the latest call that has arrived.
    latest: std::fs::File,
}

/// It is a copy of a process with threads, so it neither allocates nor takes a lock. All signals are blocked.
fn stand_by(listener: &Listener, mut life_line: &PipeReader, latest: &std::fs::File) -> ! {
    // SAFETY: these concern this process only, which uses no other descriptor and never returns. The names are C strings.
    unsafe {
        // Whoever reads the parent's output waits until every copy of the pipe is closed.
        outboard_os::process::close_all_but([listener.0.as_raw_fd(), life_line.as_raw_fd(), latest.as_raw_fd()]);
        libc::setsid();
        libc::chdir(c"/".as_ptr());
        libc::prctl(libc::PR_SET_NAME, c"write-standby".as_ptr());
    }
    _ = life_line.read(&mut [0]);
    // The watch may have been killed with a call in hand, even before it had noted that. Ids count up.
    let mut id = [0; 8];
    _ = latest.read_at(&mut id, 0);
    for step in [0, 1] {
        listener.answer(u64::from_ne_bytes(id).wrapping_add(step), Permission::Granted);
    }
    loop {
        match listener.next(None) {
            Arrival::Call(call) => listener.answer(call.id, Permission::Granted),
            Arrival::Nothing => {}
            Arrival::End => outboard_os::process::exit_at_once(0),
        }
    }
}

impl Standby {
    pub fn start(listener: &Listener) -> io::Result<Standby> {
        let (other_end, life_line) = io::pipe()?;
        let latest = rustix::fs::memfd_create("outboard-latest-call", rustix::fs::MemfdFlags::CLOEXEC)?.into();
        // SAFETY: the child makes only system calls, and never returns.
        match unsafe { libc::fork() } {
            0 => stand_by(listener, &other_end, &latest),
            -1 => Err(io::Error::last_os_error()),
            pid => Ok(Standby { pid, life_line, latest }),
        }
    }

    pub fn note_arrival(&self, id: u64) {
        _ = self.latest.write_at(&id.to_ne_bytes(), 0);
    }

    /// For when no watched process is left.
    pub fn dismiss(mut self) {
        _ = self.life_line.write(&[0]);
        // SAFETY: takes plain numbers. The process is our child, and ends as soon as it wakes.
        unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), 0) };
    }
}
