//! Rewrites code that other threads may be running.

use outboard_runtime::{Mapping, PAGE};

const JUMP_TO_SELF: [u8; 2] = [0xeb, 0xfe];
const MEMBARRIER_SYNC_CORE: i32 = 1 << 5;
const MEMBARRIER_REGISTER_SYNC_CORE: i32 = 1 << 6;
/// Leaves half of a jump's reach for the data that a displaced instruction refers to.
const REACH: usize = 1 << 30;

/// Two pages within a jump of `address`. They are sought below it, where they cannot stop the heap from growing.
pub fn pages_near(address: usize) -> Option<Mapping> {
    let distances = std::iter::successors(Some(16 * PAGE), |distance| Some(distance + distance / 8 + 2 * PAGE));
    let hints = distances
        .take_while(|distance| *distance < REACH.min(address))
        .map(|distance| (address - distance) / PAGE * PAGE);
    hints.filter_map(|hint| Mapping::near(hint, 2 * PAGE)).find(|pages| pages.address().abs_diff(address) < REACH)
}

fn membarrier(command: i32) -> bool {
    // SAFETY: the call has no pointer arguments.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Replaces five bytes of code. A thread that arrives meanwhile spins on the first two until the rest are ready.
///
/// # Safety
/// No thread is or will be inside those bytes, the first two share a cache line, and the new code is equivalent.
pub unsafe fn rewrite(address: usize, new: [u8; 5], has_threads: bool) -> Result<(), &'static str> {
    if has_threads && !membarrier(MEMBARRIER_REGISTER_SYNC_CORE) {
        return Err(
            "changing the code of a program with threads needs `membarrier`, which this Linux or its sandbox lacks",
        );
    }
    let (start, len) = (address / PAGE * PAGE, address % PAGE + new.len());
    // SAFETY: the caller's promise. The pages hold code, and stay executable throughout.
    unsafe {
        let head = |bytes: [u8; 2]| std::arch::asm!("mov word ptr [{}], {:x}", in(reg) address, in(reg) u16::from_le_bytes(bytes));
        let publish = || has_threads && membarrier(MEMBARRIER_SYNC_CORE);
        if libc::mprotect(start as *mut _, len, libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) != 0 {
            return Err("the process may not change its own code; a sandbox or SELinux forbids it");
        }
        head(JUMP_TO_SELF);
        publish();
        (2..new.len()).for_each(|at| ((address + at) as *mut u8).write_volatile(new[at]));
        publish();
        head([new[0], new[1]]);
        publish();
        libc::mprotect(start as *mut _, len, libc::PROT_READ | libc::PROT_EXEC);
    }
    Ok(())
}
