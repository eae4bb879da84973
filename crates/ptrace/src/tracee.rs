//! Stops a thread, calls functions on it, and lets it go on.

use crate::system_calls::{self, RESTART_UNLESS_HANDLED};
use crate::thread::{Registers, SYSCALL_STOP, Stop, Thread};
use std::io;
use std::time::{Duration, Instant};

/// A function may count on this flag being clear.
const DIRECTION_FLAG: u64 = 1 << 10;
const SYSCALL_INSTRUCTION_BYTES: u64 = 2;
/// A thread that waits for a disk does not stop until the wait is over. A judgement of how long a user will wait too.
const STOP_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("the call raised signal {0}")]
struct CallFaulted(i32);

/// A stopped thread. It goes on when this is dropped.
pub struct Tracee {
    thread: Thread,
    /// Those that it goes on with.
    registers: Registers,
    /// Taken before the first call.
    saved: Option<SavedState>,
}

/// What calls change besides the general registers.
struct SavedState {
    signal_mask: u64,
    vector_state: Vec<u8>,
}

impl Tracee {
    pub fn stop(thread_id: i32) -> io::Result<Tracee> {
        let thread = Thread::seize(thread_id)?;
        thread.interrupt()?;
        await_interrupt(&thread, Some(Instant::now() + STOP_TIME))?;
        let mut registers = thread.registers()?;
        // The program must not see such a failure.
        if system_calls::has_failed_by_stopping(&registers) {
            registers.rax = RESTART_UNLESS_HANDLED as u64;
            thread.set_registers(registers)?;
        }
        Ok(Tracee { thread, registers, saved: None })
    }

    pub fn registers(&self) -> &Registers {
        &self.registers
    }

    /// Whether it was stopped while it slept in a system call that holds none of the C library's own locks.
    pub fn was_idle(&self) -> bool {
        system_calls::was_idle(&self.registers)
    }

    /// Calls `function(arguments)`. `stack` must hold the address of a `syscall` instruction, `trap`. The return is
    /// caught there, so no signal is involved, and the program's handling of signals stays as it is.
    pub fn call(&mut self, function: u64, arguments: [u64; 2], stack: u64, trap: u64) -> io::Result<u64> {
        self.save_and_block_signals()?;
        self.thread.set_registers(Registers {
            rip: function,
            rsp: stack,
            rdi: arguments[0],
            rsi: arguments[1],
            rax: 0,
            // This says that the thread is in no system call, so the kernel restarts none.
            orig_rax: u64::MAX,
            eflags: self.registers.eflags & !DIRECTION_FLAG,
            ..self.registers
        })?;
        let returned = self.run_until_return(stack, trap)?;
        // The result was taken for the number of a system call, which must not be made.
        self.thread.set_registers(Registers { orig_rax: libc::SYS_getpid as u64, ..returned })?;
        self.thread.interrupt()?;
        self.thread.resume(0)?;
        await_interrupt(&self.thread, None)?;
        Ok(returned.orig_rax)
    }

    /// The program's handlers must not run in the middle of a call. Its signals wait until the thread goes on.
    fn save_and_block_signals(&mut self) -> io::Result<()> {
        if self.saved.is_none() {
            let signal_mask = self.thread.signal_mask()?;
            self.saved = Some(SavedState { signal_mask, vector_state: self.thread.vector_state()? });
            self.thread.set_signal_mask(u64::MAX)?;
        }
        Ok(())
    }

    /// Gives the registers at the trap. The function may pass the same instruction itself, but not with this stack.
    fn run_until_return(&self, stack: u64, trap: u64) -> io::Result<Registers> {
        loop {
            self.thread.resume_until_system_call()?;
            let Stop { signal, is_event } = self.thread.next_stop(None)?;
            let now = self.thread.registers()?;
            let has_returned =
                now.rip == trap + SYSCALL_INSTRUCTION_BYTES && now.rsp == stack + size_of::<u64>() as u64;
            match signal {
                SYSCALL_STOP if has_returned => return Ok(now),
                SYSCALL_STOP | libc::SIGSTOP => {}
                _ if is_event => {}
                _ => return Err(io::Error::other(CallFaulted(signal))),
            }
        }
    }
}

/// Signals that arrive first are passed on.
fn await_interrupt(thread: &Thread, deadline: Option<Instant>) -> io::Result<()> {
    while let Stop { signal, is_event: false } = thread.next_stop(deadline)? {
        thread.interrupt()?;
        thread.resume(signal)?;
    }
    Ok(())
}

impl Drop for Tracee {
    /// The thread is where the kernel delivers signals, so the kernel itself restarts an interrupted call.
    fn drop(&mut self) {
        if let Some(SavedState { signal_mask, vector_state }) = self.saved.take() {
            let _ = self.thread.set_registers(self.registers);
            let _ = self.thread.set_vector_state(vector_state);
            let _ = self.thread.set_signal_mask(signal_mask);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;
    use std::os::fd::AsRawFd;

    /// Enough for the functions below, and aligned as the ABI asks.
    #[repr(align(16))]
    struct Stack([u64; 512]);

    /// The instruction `syscall`. It is run only in the child, where the tracer catches it.
    #[unsafe(naked)]
    extern "C" fn trap() {
        std::arch::naked_asm!("syscall")
    }

    extern "C" fn subtract(left: u64, right: u64) -> u64 {
        left - right
    }

    #[unsafe(naked)]
    extern "C" fn fault(_: u64, _: u64) -> u64 {
        std::arch::naked_asm!("ud2")
    }

    /// Stops a copy of this process while it waits in `epoll_wait`, and calls the function there with 50 and 8. The copy
    /// must then go on waiting, as if nothing had happened.
    fn call_in_child(function: extern "C" fn(u64, u64) -> u64) -> io::Result<u64> {
        let trap = trap as *const () as u64;
        let stack = std::hint::black_box(Box::new(Stack([trap; 512])));
        let (reader, mut writer) = io::pipe().unwrap();
        // SAFETY: the child makes only system calls, on locals, and never returns.
        let child = unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: 0 };
                let epoll = libc::epoll_create1(0);
                libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, reader.as_raw_fd(), &raw mut event);
                libc::_exit(if libc::epoll_wait(epoll, &raw mut event, 1, -1) == 1 { 0 } else { 1 });
            }
            child
        };
        assert!(child > 0);
        let mut tracee = loop {
            std::thread::sleep(Duration::from_millis(1));
            let tracee = Tracee::stop(child).unwrap();
            if tracee.was_idle() {
                break tracee;
            }
        };
        let before = tracee.thread.signal_mask().unwrap();
        let result = tracee.call(function as *const () as u64, [50, 8], &raw const stack.0[511] as u64, trap);
        drop(tracee);
        assert_eq!(Tracee::stop(child).unwrap().thread.signal_mask().unwrap(), before);

        writer.write_all(b"!").unwrap();
        let mut status = -1;
        // SAFETY: waits for our own child, and writes to a local.
        unsafe { libc::waitpid(child, &raw mut status, 0) };
        assert_eq!(status, 0);
        result
    }

    #[test]
    fn a_call_gives_its_result_and_the_thread_goes_on_waiting() {
        assert_eq!(call_in_child(subtract).unwrap(), 42);
    }

    #[test]
    fn a_fault_in_the_call_is_an_error_that_the_thread_survives() {
        let error = call_in_child(fault).unwrap_err();
        assert!(matches!(error.downcast(), Ok(CallFaulted(libc::SIGILL))));
    }
}
