//! What the registers of a stopped thread say about the system call that it was in.

use crate::thread::Registers;
use libc::*;

/// The kernel's `ERESTARTNOHAND`: the call starts again unless a handler runs. Its other restart codes are next to it.
pub const RESTART_UNLESS_HANDLED: i64 = -514;
const RESTART_CODES: std::ops::RangeInclusive<i64> = -516..=-512;

/// These can fail with `EINTR` when their thread is merely stopped.
const FAIL_WHEN_STOPPED: [i64; 14] = [
    SYS_epoll_wait,
    SYS_epoll_pwait,
    SYS_epoll_pwait2,
    SYS_rt_sigtimedwait,
    SYS_semop,
    SYS_semtimedop,
    SYS_io_getevents,
    SYS_read,
    SYS_write,
    SYS_accept,
    SYS_accept4,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_sendto,
];
/// The C library may hold its locks around these.
const FORKS: [i64; 4] = [SYS_clone, SYS_clone3, SYS_fork, SYS_vfork];

/// Whether the stop itself has made a system call fail.
pub fn has_failed_by_stopping(registers: &Registers) -> bool {
    registers.rax as i64 == -i64::from(EINTR) && FAIL_WHEN_STOPPED.contains(&(registers.orig_rax as i64))
}

/// Whether the thread slept in a system call that holds none of the C library's own locks.
pub fn was_idle(registers: &Registers) -> bool {
    let call = registers.orig_rax as i64;
    let was_asleep = call >= 0 && RESTART_CODES.contains(&(registers.rax as i64));
    // Condition variables, semaphores and joins wait with `FUTEX_WAIT_BITSET`. Any other wait may be for a lock.
    let awaits_lock = call == SYS_futex && registers.rsi as i32 & FUTEX_CMD_MASK != FUTEX_WAIT_BITSET;
    was_asleep && !awaits_lock && !FORKS.contains(&call)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stopped_in(call: i64, second_argument: i32, result: i64) -> Registers {
        // SAFETY: the registers are plain numbers.
        let zeros = unsafe { std::mem::zeroed() };
        Registers { orig_rax: call as u64, rsi: second_argument as u64, rax: result as u64, ..zeros }
    }

    #[test]
    fn a_sleeping_thread_is_idle_unless_it_forks_or_awaits_a_lock() {
        let is_idle = |call, operation| was_idle(&stopped_in(call, operation, RESTART_UNLESS_HANDLED));
        assert!(is_idle(SYS_read, 0) && is_idle(SYS_futex, FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG));
        assert!(!is_idle(SYS_futex, FUTEX_WAIT | FUTEX_PRIVATE_FLAG) && !is_idle(SYS_clone, 0) && !is_idle(-1, 0));
        assert!(!was_idle(&stopped_in(SYS_read, 0, 1)));
    }
}
