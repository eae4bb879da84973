//! Borrows a thread of another process through `ptrace`, calls functions on it, and gives it back as it was.

use std::io;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

const NT_X86_XSTATE: usize = 0x202;
const PTRACE_GETSIGMASK: u32 = 0x420a;
const PTRACE_SETSIGMASK: u32 = 0x420b;
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
const DIRECTION_FLAG: u64 = 1 << 10;
/// The kernel's code for a call that starts again unless a handler runs. The other restart codes are next to it.
const RESTART_UNLESS_HANDLED: i64 = -514;
const RESTART_CODES: std::ops::RangeInclusive<i64> = -516..=-512;
/// A thread that waits for a disk does not stop until the wait is over.
const STOP_TIME: Duration = Duration::from_secs(2);

pub type Registers = libc::user_regs_struct;

/// A stopped thread. It goes on when this is dropped.
pub struct Tracee {
    tid: i32,
    registers: Registers,
    /// The signal mask and the vector registers, once a call has changed them.
    saved: Option<(u64, Vec<u8>)>,
}

fn request<T>(request: u32, tid: i32, address: usize, data: *mut T) -> io::Result<()> {
    // SAFETY: each caller in this file passes the buffer that its request reads or fills, or a plain number.
    match unsafe { libc::ptrace(request, tid, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn number(value: i32) -> *mut u8 {
    std::ptr::without_provenance_mut(value as usize)
}

impl Tracee {
    pub fn stop(tid: i32) -> io::Result<Tracee> {
        request(libc::PTRACE_SEIZE, tid, 0, number(libc::PTRACE_O_TRACESYSGOOD))?;
        // SAFETY: the registers are plain numbers.
        let mut tracee = Tracee { tid, registers: unsafe { std::mem::zeroed() }, saved: None };
        request(libc::PTRACE_INTERRUPT, tid, 0, null_mut::<u8>())?;
        tracee.await_interrupt(Some(Instant::now() + STOP_TIME))?;
        tracee.registers = tracee.current()?;
        // Some calls, such as `epoll_wait`, fail when they are merely stopped. The program must not see that.
        if tracee.registers.orig_rax as i64 >= 0 && tracee.registers.rax as i64 == -i64::from(libc::EINTR) {
            let waits =
                [libc::SYS_epoll_wait, libc::SYS_epoll_pwait, libc::SYS_epoll_pwait2, libc::SYS_rt_sigtimedwait];
            let others =
                [libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_io_getevents, libc::SYS_read, libc::SYS_write];
            let sockets =
                [libc::SYS_accept, libc::SYS_accept4, libc::SYS_recvfrom, libc::SYS_recvmsg, libc::SYS_sendto];
            if [&waits[..], &others, &sockets].concat().contains(&(tracee.registers.orig_rax as i64)) {
                tracee.registers.rax = RESTART_UNLESS_HANDLED as u64;
                tracee.set(tracee.registers)?;
            }
        }
        Ok(tracee)
    }

    pub fn registers(&self) -> &Registers {
        &self.registers
    }

    /// Whether it was stopped while it slept in a system call that holds none of the C library's own locks.
    pub fn was_idle(&self) -> bool {
        let (call, operation) = (self.registers.orig_rax as i64, self.registers.rsi as i32 & libc::FUTEX_CMD_MASK);
        let awaits_lock = call == libc::SYS_futex && operation != libc::FUTEX_WAIT_BITSET;
        let forks = [libc::SYS_clone, libc::SYS_clone3, libc::SYS_fork, libc::SYS_vfork].contains(&call);
        call >= 0 && RESTART_CODES.contains(&(self.registers.rax as i64)) && !awaits_lock && !forks
    }

    /// Calls `function(arguments)`. `stack` must hold the address of a `syscall` instruction, `trap`. The return is
    /// caught there, so no signal is involved, and the program's handling of signals stays as it is.
    pub fn call(&mut self, function: u64, arguments: [u64; 2], stack: u64, trap: u64) -> io::Result<u64> {
        if self.saved.is_none() {
            let (mut mask, mut all, mut state) = (0u64, u64::MAX, vec![0u8; 1 << 16]);
            request(PTRACE_GETSIGMASK, self.tid, 8, &raw mut mask)?;
            let len = self.vector_state(libc::PTRACE_GETREGSET, &mut state)?;
            state.truncate(len);
            self.saved = Some((mask, state));
            request(PTRACE_SETSIGMASK, self.tid, 8, &raw mut all)?;
        }
        let ([rdi, rsi], eflags) = (arguments, self.registers.eflags & !DIRECTION_FLAG);
        self.set(Registers {
            rip: function,
            rsp: stack,
            rdi,
            rsi,
            rax: 0,
            orig_rax: u64::MAX,
            eflags,
            ..self.registers
        })?;
        let returned = loop {
            request(libc::PTRACE_SYSCALL, self.tid, 0, null_mut::<u8>())?;
            let (signal, is_event) = self.next_stop(None)?;
            let now = self.current()?;
            match signal {
                SYSCALL_STOP if now.rip == trap + 2 && now.rsp == stack + 8 => break now,
                _ if is_event || [SYSCALL_STOP, libc::SIGSTOP].contains(&signal) => {}
                _ => return Err(io::Error::other(format!("the call raised signal {signal}"))),
            }
        };
        // The result was taken for the number of a system call, which must not be made.
        self.set(Registers { orig_rax: libc::SYS_getpid as u64, ..returned })?;
        request(libc::PTRACE_INTERRUPT, self.tid, 0, null_mut::<u8>())?;
        request(libc::PTRACE_CONT, self.tid, 0, null_mut::<u8>())?;
        self.await_interrupt(None)?;
        Ok(returned.orig_rax)
    }

    /// Signals that arrive first are passed on.
    fn await_interrupt(&self, deadline: Option<Instant>) -> io::Result<()> {
        while let (signal, false) = self.next_stop(deadline)? {
            request(libc::PTRACE_INTERRUPT, self.tid, 0, null_mut::<u8>())?;
            request(libc::PTRACE_CONT, self.tid, 0, number(signal))?;
        }
        Ok(())
    }

    /// The signal of the stop, and whether the stop is an event and not that signal's delivery.
    fn next_stop(&self, deadline: Option<Instant>) -> io::Result<(i32, bool)> {
        let (mut status, flags) = (0, libc::__WALL | deadline.map_or(0, |_| libc::WNOHANG));
        loop {
            // SAFETY: writes to a local.
            match unsafe { libc::waitpid(self.tid, &raw mut status, flags) } {
                0 if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                0 => std::thread::sleep(Duration::from_micros(50)),
                1.. if libc::WIFSTOPPED(status) => return Ok((libc::WSTOPSIG(status), status >> 16 != 0)),
                _ => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
            }
        }
    }

    fn current(&self) -> io::Result<Registers> {
        let mut registers = self.registers;
        request(libc::PTRACE_GETREGS, self.tid, 0, &raw mut registers).map(|()| registers)
    }

    fn set(&self, mut registers: Registers) -> io::Result<()> {
        request(libc::PTRACE_SETREGS, self.tid, 0, &raw mut registers)
    }

    fn vector_state(&self, direction: u32, state: &mut [u8]) -> io::Result<usize> {
        let mut buffer = libc::iovec { iov_base: state.as_mut_ptr().cast(), iov_len: state.len() };
        request(direction, self.tid, NT_X86_XSTATE, &raw mut buffer).map(|()| buffer.iov_len)
    }
}

impl Drop for Tracee {
    /// The thread is where the kernel delivers signals, so the kernel itself restarts an interrupted call.
    fn drop(&mut self) {
        if let Some((mut mask, mut state)) = self.saved.take() {
            let _ = self.set(self.registers);
            let _ = self.vector_state(libc::PTRACE_SETREGSET, &mut state);
            let _ = request(PTRACE_SETSIGMASK, self.tid, 8, &raw mut mask);
        }
        let _ = request(libc::PTRACE_DETACH, self.tid, 0, null_mut::<u8>());
    }
}
