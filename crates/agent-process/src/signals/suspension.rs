//! Calls that wait under a signal mask of their own. A handler that ends one runs under that mask, which the kernel
//! does not record in the signal's frame.

use crate::signal_frame::Interrupted;
use crate::system;
use crate::thread::state::{self, Suspension};
use libc::{REG_RAX, REG_RIP, REG_RSP};

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// The C library's function needs less stack than this.
const DEPTH: usize = 1024;

pub fn begin_suspension(suspension: Suspension) {
    state::own().iter().for_each(|state| state.suspension.set(suspension));
}

/// The call that a signal has just ended, and its mask.
fn ended(context: &Interrupted) -> Option<(Suspension, u64)> {
    let call = state::own()?.suspension.get();
    let is_below = call.return_slot.wrapping_sub(context.get(REG_RSP)) < DEPTH;
    // SAFETY: the slot is on the stack in use, and the code is the C library's. The kernel has just read the mask.
    unsafe {
        let is_ended = call.mask != 0
            && is_below
            && context.get(REG_RAX) as i64 == -i64::from(libc::EINTR)
            && *(call.return_slot as *const usize) == call.return_address
            && *((context.get(REG_RIP) - SYSCALL.len()) as *const [u8; 2]) == SYSCALL;
        is_ended.then(|| (call, (call.mask as *const u64).read_unaligned()))
    }
}

pub fn mask_in_force(context: &Interrupted) -> u64 {
    let Some((_, mask)) = ended(context) else { return context.mask };
    begin_suspension(Suspension::default());
    mask
}

/// A tick can overtake the signal that has ended the call. Returning from the tick would block that signal again.
pub fn repeat_if_overtaken(context: &mut Interrupted) {
    if let Some((call, _)) = ended(context).filter(|(_, mask)| system::pending_signals() & !mask != 0) {
        context.set(REG_RAX, call.number as usize);
        context.set(REG_RIP, context.get(REG_RIP) - SYSCALL.len());
    }
}
