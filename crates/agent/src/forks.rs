//! Holds the agent's locks over a fork, so that the child finds them free, and starts the agent afresh there.

use outboard_agent_calls::endings;
use outboard_agent_mailbox::{self as mailbox, Connection};
use outboard_agent_process::signals::lookout;
use outboard_agent_process::system::{self, keeping_errno};
use outboard_agent_process::thread::{census, helpers, state};
use outboard_agent_process::{attachment, presence, sampler};
use std::cell::UnsafeCell;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

struct Held {
    connection: Option<MutexGuard<'static, Connection>>,
    /// The thread's state is closed meanwhile, since a visit would need the allocator that the fork holds.
    was_free: u32,
    /// Its signals are blocked too: a tick would need the allocator, and a handler may fork again.
    mask: u64,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.connection = None;
        state::local().iter().for_each(|local| local.is_free.store(self.was_free, Release));
        system::change_mask(libc::SIG_SETMASK, self.mask);
    }
}

struct HeldOverFork(UnsafeCell<Option<Held>>);

// SAFETY: only the thread that holds the connection's lock touches it.
unsafe impl Sync for HeldOverFork {}

static HELD: HeldOverFork = HeldOverFork(UnsafeCell::new(None));
/// The thread that has filled `HELD`. Another may fork without doing so, once the agent has left.
static HOLDER: AtomicUsize = AtomicUsize::new(0);

fn this_thread() -> usize {
    // SAFETY: has no arguments and cannot fail.
    unsafe { libc::pthread_self() as usize }
}

fn take_held() -> Option<Held> {
    HOLDER.compare_exchange(this_thread(), 0, SeqCst, SeqCst).ok()?;
    // SAFETY: this thread holds the lock.
    unsafe { (*HELD.0.get()).take() }
}

extern "C" fn before_fork() {
    endings::finish_writing();
    if !presence::is_active() {
        return;
    }
    let mask = system::change_mask(libc::SIG_BLOCK, system::HELD_SIGNALS);
    lookout::call_off();
    let (connection, was_free) =
        (Some(mailbox::lock()), state::local().map_or(0, |local| local.is_free.swap(0, Acquire)));
    // SAFETY: this thread holds the lock.
    unsafe { *HELD.0.get() = Some(Held { connection, was_free, mask }) };
    HOLDER.store(this_thread(), SeqCst);
}

extern "C" fn in_parent() {
    drop(take_held());
}

extern "C" fn in_child() {
    keeping_errno(|| {
        let mut held = take_held()?;
        held.connection.take()?.forget_parent();
        helpers::forget_team();
        census::forget_in_child();
        outboard_team::landing::forget_landings();
        presence::resume_in_child();
        if !attachment::is_leaving() {
            sampler::start_in_child();
        }
        None
    });
}

/// Handlers that are registered first prepare last. Another library's may wait for a thread that is in a visit, so it
/// must not run while the agent's locks are held.
pub fn register_first() {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if IS_REGISTERED.swap(true, SeqCst) {
        return;
    }
    // SAFETY: the handlers are plain functions. Ours prepares before the allocator's, and resumes after it.
    unsafe {
        crate::segments::lock_for_forks();
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    }
}
