//! The requests of `ptrace` for one thread, each with the types that it takes.

use std::io;
use std::time::{Duration, Instant};

// The crate `libc` lacks these three of the kernel's constants.
const NT_X86_XSTATE: usize = 0x202;
const PTRACE_GETSIGMASK: u32 = 0x420a;
const PTRACE_SETSIGMASK: u32 = 0x420b;
/// Far more than the largest `XSAVE` area, which with AMX has about 11 KiB.
const MAX_VECTOR_STATE_BYTES: usize = 1 << 16;
/// `waitpid` takes no deadline, so a stop is polled for. A judgement: short, since the thread stands still meanwhile.
const POLL_INTERVAL: Duration = Duration::from_micros(50);

/// The signal of a stop at a system call, under `PTRACE_O_TRACESYSGOOD`.
pub const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;

pub type Registers = libc::user_regs_struct;

pub struct Stop {
    pub signal: i32,
    /// Whether it is an event of `ptrace`, and not the delivery of that signal.
    pub is_event: bool,
}

/// A thread that is being traced. Dropping this detaches from it.
pub struct Thread {
    id: i32,
}

fn request<T>(request: u32, thread: i32, address: usize, data: *mut T) -> io::Result<()> {
    // SAFETY: each caller in this file passes the buffer that its request reads or fills, or a plain number.
    match unsafe { libc::ptrace(request, thread, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn number(value: i32) -> *mut u8 {
    std::ptr::without_provenance_mut(value as usize)
}

impl Thread {
    /// The thread keeps running.
    pub fn seize(id: i32) -> io::Result<Thread> {
        request(libc::PTRACE_SEIZE, id, 0, number(libc::PTRACE_O_TRACESYSGOOD))?;
        Ok(Thread { id })
    }

    /// Asks for a stop, which comes as an event once the thread runs.
    pub fn interrupt(&self) -> io::Result<()> {
        request(libc::PTRACE_INTERRUPT, self.id, 0, number(0))
    }

    /// The thread gets the signal, unless that is zero.
    pub fn resume(&self, signal: i32) -> io::Result<()> {
        request(libc::PTRACE_CONT, self.id, 0, number(signal))
    }

    /// The thread stops again when it enters or leaves a system call.
    pub fn resume_until_system_call(&self) -> io::Result<()> {
        request(libc::PTRACE_SYSCALL, self.id, 0, number(0))
    }

    /// Fails with `ESRCH` if the thread has ended.
    pub fn next_stop(&self, deadline: Option<Instant>) -> io::Result<Stop> {
        let flags = libc::__WALL | deadline.map_or(0, |_| libc::WNOHANG);
        let mut status = 0;
        loop {
            // SAFETY: writes to a local.
            match unsafe { libc::waitpid(self.id, &raw mut status, flags) } {
                0 if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                0 => std::thread::sleep(POLL_INTERVAL),
                1.. if libc::WIFSTOPPED(status) => {
                    return Ok(Stop { signal: libc::WSTOPSIG(status), is_event: status >> 16 != 0 });
                }
                _ => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
            }
        }
    }

    pub fn registers(&self) -> io::Result<Registers> {
        // SAFETY: the registers are plain numbers.
        let mut registers: Registers = unsafe { std::mem::zeroed() };
        request(libc::PTRACE_GETREGS, self.id, 0, &raw mut registers)?;
        Ok(registers)
    }

    pub fn set_registers(&self, mut registers: Registers) -> io::Result<()> {
        request(libc::PTRACE_SETREGS, self.id, 0, &raw mut registers)
    }

    pub fn signal_mask(&self) -> io::Result<u64> {
        let mut mask = 0u64;
        request(PTRACE_GETSIGMASK, self.id, size_of::<u64>(), &raw mut mask)?;
        Ok(mask)
    }

    pub fn set_signal_mask(&self, mut mask: u64) -> io::Result<()> {
        request(PTRACE_SETSIGMASK, self.id, size_of::<u64>(), &raw mut mask)
    }

    /// The floating-point and vector registers, as `XSAVE` stores them.
    pub fn vector_state(&self) -> io::Result<Vec<u8>> {
        let mut state = vec![0; MAX_VECTOR_STATE_BYTES];
        let len = self.copy_vector_state(libc::PTRACE_GETREGSET, &mut state)?;
        state.truncate(len);
        Ok(state)
    }

    pub fn set_vector_state(&self, mut state: Vec<u8>) -> io::Result<()> {
        self.copy_vector_state(libc::PTRACE_SETREGSET, &mut state).map(drop)
    }

    /// Gives the number of bytes that were copied.
    fn copy_vector_state(&self, direction: u32, state: &mut [u8]) -> io::Result<usize> {
        let mut buffer = libc::iovec { iov_base: state.as_mut_ptr().cast(), iov_len: state.len() };
        request(direction, self.id, NT_X86_XSTATE, &raw mut buffer)?;
        Ok(buffer.iov_len)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        let _ = request(libc::PTRACE_DETACH, self.id, 0, number(0));
    }
}
