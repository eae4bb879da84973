//! How many threads the program has, and where they began.

use super::{helpers, state};
use crate::on_lookout;
use crate::{attachment, system};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

/// The functions that threads have started in. A last entry that is not zero means that there were more.
static STARTS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];
static STARTED: AtomicU64 = AtomicU64::new(0);
/// Whether `clone` has made another process with this one's memory.
static SHARES_MEMORY: AtomicBool = AtomicBool::new(false);

/// The threads that the kernel knows, less the team's helpers. It is never too low.
fn count() -> Option<usize> {
    let links = || {
        // SAFETY: the path is a C string, and the result goes to a local, for which zeros are valid.
        unsafe {
            let mut about: libc::stat = std::mem::zeroed();
            let arguments = [libc::AT_FDCWD as usize, c"/proc/self/task".as_ptr() as usize, &raw mut about as usize];
            // The folder has two links, and one for each thread.
            (system::call(libc::SYS_newfstatat, arguments) == 0).then(|| (about.st_nlink as usize).checked_sub(2))?
        }
    };
    helpers::team().without_helpers(links).filter(|_| !SHARES_MEMORY.load(Relaxed))
}

/// Whether the caller is the program's only thread. It costs one system call, and signals must be blocked.
pub fn is_alone() -> bool {
    others() == Some(0)
}

/// How many other threads the program has, or more.
pub fn others() -> Option<usize> {
    count()?.checked_sub(1 + usize::from(attachment::has_own_thread()))
}

pub fn were_any_started() -> bool {
    STARTED.load(Relaxed) > 0
}

/// Whether every thread but the first began in one of these ranges of code.
pub fn all_threads_started_in(ranges: &[(u64, u64)]) -> bool {
    let is_inside = |start: u64| start == 0 || ranges.iter().any(|&(first, end)| (first..end).contains(&start));
    let is_first = system::thread_id() as u32 == std::process::id();
    let is_complete = !attachment::is_attached() && STARTS[STARTS.len() - 1].load(Relaxed) == 0;
    is_first && is_complete && STARTS.iter().all(|start| is_inside(start.load(Relaxed) as u64)) && all_were_seen()
}

fn all_were_seen() -> bool {
    /// The last numbers of threads started and alive for which it held.
    static HELD_FOR: AtomicU64 = AtomicU64::new(0);
    let Some(count) = count() else { return false };
    let numbers = STARTED.load(SeqCst) << 32 | count as u64;
    let holds =
        HELD_FOR.load(Relaxed) == numbers || state::all().filter(|state| state.has_live_owner()).count() >= count;
    HELD_FOR.store(if holds { numbers } else { 0 }, Relaxed);
    holds
}

pub(crate) fn note_start(function: usize) {
    let is_noted = |slot: &AtomicUsize| {
        slot.compare_exchange(0, function, Relaxed, Relaxed).err().is_none_or(|known| known == function)
    };
    let _ = STARTS.iter().any(is_noted);
    STARTED.fetch_add(1, SeqCst);
}

pub(crate) fn note_clone(flags: usize) {
    let shared = flags as i32 & (libc::CLONE_VM | libc::CLONE_THREAD | libc::CLONE_VFORK);
    SHARES_MEMORY.fetch_or(shared == libc::CLONE_VM, Relaxed);
}

pub fn forget_in_child() {
    SHARES_MEMORY.store(false, Relaxed);
}

/// For work that opens a file, whose descriptor another thread could otherwise notice. Signals must be blocked.
pub fn with_own_descriptors<T>(work: impl FnOnce() -> T) -> T {
    if is_alone() && !on_lookout::is_this_thread() { work() } else { outboard_os::descriptors::apart(work) }
}
