//! The process's one team of threads for kernels, and how many of them a launch should use.

use super::state::{self, ThreadState};
use crate::interpose::real_pthread_create;
use crate::on_lookout;
use crate::system::{self, keeping_errno};
use crate::timer;
use outboard_os::{now, usable_cores};
use outboard_shared_memory::session::Header;
use outboard_team::{Team, Threads, threads_worth_waking, time_to_move};
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};

/// For a kernel that has not been timed. It only decides how long a launch waits for a helper to wake.
const ASSUMED_WORK_PER_NANOSECOND: u64 = 3;
/// A launch of this much work takes many time slices. It can bear to lose some to the worker, and may well outlast that.
const LONG_WORK: u64 = 1 << 27;
/// Linux may move a helper to a core that is nearer or further, so the distance is measured again: soon at first, and
/// then four times a second. The first result is held to a judgement of the most that is plausible.
const FIRST_REMEASURING_NANOS: u64 = 8_000_000;
const MAX_DOUBLINGS: u64 = 5;
const MAX_FIRST_NANOS: u64 = 200_000;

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
    settings.launchers_with(state::own().map_or_else(system::thread_id, ThreadState::owner) as u32)
}

/// The cores are shared with the run's other busy threads, with the worker, and with whatever else the machine runs.
pub fn threads_for(settings: &Header, work: u64) -> Threads {
    let threads = settings.threads.load(Relaxed);
    if settings.exact_threads.load(Relaxed) {
        return Threads::Exactly(threads);
    }
    let spare = if work < LONG_WORK { cores_beside_worker(settings) } else { threads };
    let most = (spare / busy_threads(settings)).min(threads_worth_waking(work));
    let most = if most > 1 { most.min(usable_cores()) } else { 1 };
    if settings.patient.load(Relaxed) {
        return Threads::Exactly(most);
    }
    let nanos_alone = work / ASSUMED_WORK_PER_NANOSECOND;
    Threads::UpTo { most: if most > 1 { team().threads_with_cores(most, nanos_alone) } else { 1 }, nanos_alone }
}

fn cores_beside_worker(settings: &Header) -> usize {
    settings.threads.load(Relaxed).saturating_sub(settings.compiling.load(Relaxed))
}

/// Whether the worker and a lookout take all the others just now.
pub fn leaves_one_core(settings: &Header) -> bool {
    let taken = settings.compiling.load(Relaxed) + usize::from(on_lookout::is_under_way());
    taken > 0 && settings.threads.load(Relaxed) < taken + 2 && !settings.exact_threads.load(Relaxed)
}

/// What it takes to bring so many bytes back from the helpers' caches. The caller has just had a launch with them.
pub fn nanos_to_fetch(bytes: u64) -> u64 {
    static NANOS_PER_MEBIBYTE: AtomicU64 = AtomicU64::new(0);
    static MEASURED_AT: AtomicU64 = AtomicU64::new(0);
    static MEASUREMENTS: AtomicU64 = AtomicU64::new(0);
    let (time, count) = (now(), MEASUREMENTS.load(Relaxed));
    if time > MEASURED_AT.load(Relaxed) + (FIRST_REMEASURING_NANOS << count.min(MAX_DOUBLINGS)) {
        MEASURED_AT.store(time, Relaxed);
        if let Some(nanos) = time_to_move(team()) {
            let before = NANOS_PER_MEBIBYTE.load(Relaxed);
            // One that was interrupted must not count for much.
            let after =
                if count == 0 { nanos.min(MAX_FIRST_NANOS) } else { before.midpoint(nanos.min(2 * before + 1000)) };
            NANOS_PER_MEBIBYTE.store(after, Relaxed);
            MEASUREMENTS.store(count + 1, Relaxed);
        }
    }
    bytes.saturating_mul(NANOS_PER_MEBIBYTE.load(Relaxed)) >> 20
}

/// In a forked child, whose helpers did not come along.
pub fn forget_team() {
    TEAM.store(std::ptr::null_mut(), Release);
}

pub fn dismiss_team() {
    on_lookout::call_off();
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
