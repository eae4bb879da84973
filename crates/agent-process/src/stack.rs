//! Stacks of the agent's own. The program's may be a coroutine's or a signal's, with little room.

use outboard_os::Mapping;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel};

/// A judgement, with room for the library functions that hooks call. Pages that are never touched cost nothing.
const BYTES: usize = 512 << 10;

/// Taking one needs no lock, which a fork could leave held. So each keeps its own `Mapping` in its lowest bytes, and
/// not on the heap.
static SPARE: [AtomicPtr<Mapping>; 64] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 64];

fn exchange(slot: &AtomicPtr<Mapping>, stack: Option<Mapping>) -> Option<Mapping> {
    let park = |stack: Mapping| {
        let place = stack.address() as *mut Mapping;
        // SAFETY: the stack is ours, and not in use.
        unsafe { place.write(stack) };
        place
    };
    let old = slot.swap(stack.map_or(std::ptr::null_mut(), park), AcqRel);
    // SAFETY: a slot is null or owns a stack, and the swap has passed that on to us.
    (!old.is_null()).then(|| unsafe { old.read() })
}

/// `None` if there is no memory for a stack. Signals must be blocked.
pub fn run_on_spare<T>(work: impl FnOnce() -> T) -> Option<T> {
    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }
    let stack = SPARE.iter().find_map(|slot| exchange(slot, None)).or_else(|| Mapping::private(BYTES))?;
    let (mut work, mut result) = (Some(work), None);
    let mut once: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    // SAFETY: nothing else uses the stack meanwhile. R12 is preserved by the callee, and holds the old stack pointer.
    unsafe {
        std::arch::asm!(
            "mov r12, rsp", "mov rsp, {top}", "call {call}", "mov rsp, r12",
            top = in(reg) stack.address() + BYTES, call = sym call, in("rdi") &raw mut once, out("r12") _, clobber_abi("C"),
        );
    }
    SPARE.iter().try_fold(stack, |stack, slot| exchange(slot, Some(stack)));
    result
}
