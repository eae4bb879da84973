//! Lets one helper survive its faults while the program runs on.
//!
//! The signals' default actions are wrapped meanwhile, as handlers always are. Whatever could take that away, or copy
//! the process amid the helper's work, first has the helper stop.

use super::actions;
use crate::attachment;
use crate::on_lookout::{IS_CALLED_OFF, PROCESS, THREAD};
use crate::system::{self, bit};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;

pub use crate::on_lookout::{call_off, is_called_off, is_this_thread, is_under_way};

pub const SIGNALS: [i32; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
pub const MASK: u64 = bit(SIGNALS[0]) | bit(SIGNALS[1]) | bit(SIGNALS[2]) | bit(SIGNALS[3]);

/// Says whether the fault was one that is expected, and then has the thread go on elsewhere.
pub type Rescue = fn(&mut libc::mcontext_t) -> bool;

static RESCUE: OnceLock<Rescue> = OnceLock::new();

pub struct Lookout(());

/// Whether faults can be caught like this in this process. Under `attach`, and in Go, actions change behind our back.
/// If the program's thread blocks one of the signals and that is sent, the helper would take it.
pub fn is_possible(blocked_signals: u64) -> bool {
    blocked_signals & MASK == 0 && !attachment::is_attached() && !actions::has_go()
}

impl Lookout {
    /// In a visit, while the program's other threads are asleep. `None` if there is one, or an action does not allow it.
    pub fn begin(rescue: Rescue) -> Option<Lookout> {
        PROCESS.compare_exchange(0, std::process::id(), SeqCst, SeqCst).ok()?;
        let lookout = Lookout(());
        IS_CALLED_OFF.store(false, SeqCst);
        RESCUE.get_or_init(|| rescue);
        SIGNALS.into_iter().all(actions::guard).then_some(lookout)
    }

    /// On the helper.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        THREAD.store(system::thread_id(), SeqCst);
        let before = system::change_mask(libc::SIG_UNBLOCK, MASK);
        let result = work();
        system::change_mask(libc::SIG_SETMASK, before);
        result
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        THREAD.store(0, SeqCst);
        PROCESS.store(0, SeqCst);
    }
}

/// Gives the kernel the default actions back, unless they are needed. Only for where a lookout could begin.
pub fn stand_down() {
    SIGNALS.into_iter().filter(|_| !is_under_way()).for_each(actions::unguard);
}

/// On the lookout's thread, for a fault or for a signal that was sent. It must not run the code again after the latter.
pub(super) fn rescue(context: &mut libc::mcontext_t, was_sent: bool) -> bool {
    IS_CALLED_OFF.fetch_or(was_sent, SeqCst);
    RESCUE.get().is_some_and(|rescue| rescue(context))
}
