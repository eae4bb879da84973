//! The process's one team of threads for kernels, and how many of them a launch should use.

use super::state;
use crate::interpose::real_pthread_create;
use crate::system::{self, keeping_errno};
use crate::timer;
use outboard_os::usable_cores;
use outboard_shared_memory::session::Header;
use outboard_team::{Team, threads_worth_waking};
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering::*};

static TEAM: AtomicPtr<Team> = AtomicPtr::new(std::ptr::null_mut());

fn existing_team() -> Option<&'static Team> {
    // SAFETY: the pointer is null or from `Team::new`, whose teams are never freed.
    unsafe { TEAM.load(Acquire).as_ref() }
}

pub fn team() -> &'static Team {
    existing_team().unwrap_or_else(|| {
        let team = Team::new(start_helper);
        let _ = TEAM.compare_exchange(std::ptr::null_mut(), std::ptr::from_ref(team).cast_mut(), AcqRel, Acquire);
        existing_team().unwrap_or(team)
    })
}

/// Counts the calling thread as busy, and gives how many threads of the run are.
pub fn busy_threads(settings: &Header) -> usize {
    // SAFETY: has no arguments and cannot fail.
    settings.launchers_with(unsafe { libc::gettid() } as u32)
}

/// The cores are shared with the run's other busy threads.
pub fn threads_for(settings: &Header, work: u64) -> usize {
    let threads = settings.threads.load(Relaxed);
    if settings.exact_threads.load(Relaxed) {
        return threads;
    }
    let threads = (threads / busy_threads(settings)).min(threads_worth_waking(work));
    if threads > 1 { threads.min(usable_cores()) } else { 1 }
}

/// In a forked child, whose helpers did not come along.
pub fn forget_team() {
    TEAM.store(std::ptr::null_mut(), Release);
}

pub fn dismiss_team() {
    keeping_errno(|| {
        system::without_signals(|| existing_team().map(Team::dismiss));
        None
    });
}

/// Starts a helper of the team. Signals must be blocked.
///
/// # Safety
/// As for `pthread_create`.
unsafe extern "C" fn start_helper(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    start: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> i32 {
    // The C library calls `calloc` for a new thread, and the handler may have interrupted that.
    if state::is_in_handler() {
        return libc::EAGAIN;
    }
    // SAFETY: the caller's promise.
    let error = unsafe { real_pthread_create()(thread, attributes, start, argument) };
    timer::block_ticks_again();
    error
}
