//! Rewrites code that other threads may be running.

use outboard_agent_process::memory;
use outboard_os::{Mapping, PAGE};
use outboard_reason::AgentReason;

const JUMP_TO_SELF: [u8; 2] = [0xeb, 0xfe];
const MEMBARRIER_SYNC_CORE: i32 = 1 << 5;
const MEMBARRIER_REGISTER_SYNC_CORE: i32 = 1 << 6;
/// Leaves half of a jump's reach for the data that a displaced instruction refers to.
const REACH: usize = 1 << 30;
/// Jumps to the address that follows it.
pub const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
const STONE_TRIES: usize = 16;
/// No stepping stone is mapped this near above the heap or below the stack. Both are judgements of how far those grow.
const HEAP_ROOM: usize = 1 << 40;
const STACK_ROOM: usize = 1 << 32;

/// Two pages within a jump of `address`. They are sought below it first, where they cannot stop the heap from growing.
pub fn pages_near(address: usize) -> Option<Mapping> {
    let distances = std::iter::successors(Some(16 * PAGE), |distance| Some(distance + distance / 8 + 2 * PAGE));
    let distances = distances.take_while(|distance| *distance < REACH);
    let below = distances.clone().filter_map(|distance| address.checked_sub(distance));
    let above = distances.map(|distance| address + distance).filter(|hint| !is_room_to_grow(*hint));
    let hints = below.chain(above).map(|hint| hint / PAGE * PAGE);
    hints.filter_map(|hint| Mapping::near(hint, 2 * PAGE)).find(|pages| pages.address().abs_diff(address) < REACH)
}

/// Makes a way from a jump at `address` to `onward`, and gives its address. The jump's bytes past `first_len` are those
/// that are there already, so it changes one instruction only, and a thread may be at any of the others.
pub fn stepping_stone(address: usize, old: [u8; 5], first_len: usize, onward: usize) -> Option<usize> {
    let free_bits = 8 * (2..5).contains(&first_len).then(|| first_len - 1)?;
    let least = i32::from_le_bytes([old[1], old[2], old[3], old[4]]) >> free_bits << free_bits;
    let first = (address + 5).checked_add_signed(least as isize)?;
    let code = [&FAR_JUMP[..], &onward.to_le_bytes()].concat();
    let mut targets = (first..first + (1 << free_bits)).step_by((1 << free_bits) / STONE_TRIES + 1);
    targets.find_map(|target| {
        let page = Some(target / PAGE * PAGE).filter(|page| !is_room_to_grow(*page))?;
        let mut pages = Mapping::near(page, 2 * PAGE).filter(|pages| pages.address() == page)?;
        pages.bytes_mut()[target - page..][..code.len()].copy_from_slice(&code);
        let contents = pages.bytes_mut().to_vec();
        pages.seal_code(&contents)?;
        // A thread may be on it at any later time.
        std::mem::forget(pages);
        Some(target)
    })
}

/// Whether the heap or the first thread's stack may want this address.
fn is_room_to_grow(address: usize) -> bool {
    // SAFETY: both only ask. The random bytes are at the top of the stack.
    let (heap, stack) = unsafe { (libc::syscall(libc::SYS_brk, 0usize), libc::getauxval(libc::AT_RANDOM)) };
    address.wrapping_sub(heap as usize) < HEAP_ROOM || (stack as usize).wrapping_sub(address) < STACK_ROOM
}

fn membarrier(command: i32) -> bool {
    // SAFETY: the call has no pointer arguments.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// This takes no time while a process has one thread. Later it would stop the caller for ten milliseconds or more.
pub fn register_for_rewriting() {
    membarrier(MEMBARRIER_REGISTER_SYNC_CORE);
}

/// Replaces five bytes of code. A thread that arrives meanwhile spins on the first two until the rest are ready.
///
/// # Safety
/// No thread is or will be inside the bytes that change, the first two share a cache line, and the new code is
/// equivalent.
pub unsafe fn rewrite(address: usize, new: [u8; 5], has_threads: bool) -> Result<(), AgentReason> {
    if has_threads && !membarrier(MEMBARRIER_REGISTER_SYNC_CORE) {
        return Err(AgentReason::NoMembarrier);
    }
    let (start, len) = (address / PAGE * PAGE, address % PAGE + new.len());
    // SAFETY: the caller's promise. The pages hold code, and stay executable throughout.
    unsafe {
        let head = |bytes: [u8; 2]| std::arch::asm!("mov word ptr [{}], {:x}", in(reg) address, in(reg) u16::from_le_bytes(bytes));
        let publish = || has_threads && membarrier(MEMBARRIER_SYNC_CORE);
        // The program may have made its own code writable, and must find it so afterwards.
        let closed = (start..start + len).step_by(PAGE).map(|page| (!memory::is_writable(page)).then_some(page));
        let closed: Vec<usize> = closed.flatten().collect();
        if libc::mprotect(start as *mut _, len, libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) != 0 {
            return Err(AgentReason::CodeNotWritable);
        }
        head(JUMP_TO_SELF);
        publish();
        (2..new.len()).for_each(|at| ((address + at) as *mut u8).write_volatile(new[at]));
        publish();
        head([new[0], new[1]]);
        publish();
        for page in closed {
            libc::mprotect(page as *mut _, PAGE, libc::PROT_READ | libc::PROT_EXEC);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_reservations_leave_room_for_trampolines() {
        let reserved = [(); 2].map(|()| Mapping::sparse(2 * REACH).unwrap());
        let library = libc::mmap as *const () as usize;
        assert!(reserved.iter().all(|own| own.address().abs_diff(library) > 8 * REACH));

        // All that is within reach below this is taken.
        let crowded = reserved[1].address() + reserved[1].size() - PAGE;
        assert!((crowded..crowded + REACH).contains(&pages_near(crowded).unwrap().address()));
    }
}
