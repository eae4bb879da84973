//! The program's threads: how many there are, and how those that the agent sees are started and cancelled.

use crate::home::{self, Home, Start};
use crate::interpose::{real_pthread_cancel, real_pthread_create};
use crate::system::{self, bit};
use crate::{attached, memory, presence, sampler};
use std::ffi::c_void;
use std::sync::Once;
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
    crate::launch::team().without_helpers(links).filter(|_| !SHARES_MEMORY.load(Relaxed))
}

/// Whether the caller is the program's only thread. It costs one system call, and signals must be blocked.
pub fn is_alone() -> bool {
    count() == Some(1 + usize::from(attached::has_own_thread()))
}

pub fn were_any_started() -> bool {
    STARTED.load(Relaxed) > 0
}

/// Whether every thread but the first began in one of these ranges of code.
pub fn all_threads_started_in(ranges: &[(u64, u64)]) -> bool {
    let is_inside = |start: u64| start == 0 || ranges.iter().any(|range| (range.0..range.1).contains(&start));
    let is_first = system::thread_id() as u32 == std::process::id();
    let is_complete = !attached::is_attached() && STARTS[STARTS.len() - 1].load(Relaxed) == 0;
    is_first && is_complete && STARTS.iter().all(|start| is_inside(start.load(Relaxed) as u64)) && all_were_seen()
}

fn all_were_seen() -> bool {
    /// The last numbers of threads started and alive for which it held.
    static HELD_FOR: AtomicU64 = AtomicU64::new(0);
    let Some(count) = count() else { return false };
    let numbers = STARTED.load(SeqCst) << 32 | count as u64;
    let holds = HELD_FOR.load(Relaxed) == numbers || home::all().filter(|home| home.is_lived_in()).count() >= count;
    HELD_FOR.store(if holds { numbers } else { 0 }, Relaxed);
    holds
}

pub fn note_clone(flags: usize) {
    let shared = flags as i32 & (libc::CLONE_VM | libc::CLONE_THREAD | libc::CLONE_VFORK);
    SHARES_MEMORY.fetch_or(shared == libc::CLONE_VM, Relaxed);
    sampler::leave_first_signal();
}

pub fn forget_in_child() {
    SHARES_MEMORY.store(false, Relaxed);
}

/// Has `spawn` start a thread that runs `function`, with a home if it can have one. Zero means success.
pub fn create(function: usize, argument: usize, spawn: impl FnOnce(usize, usize) -> i32) -> i32 {
    let mut home = None;
    crate::keeping_errno(|| {
        // Another library's constructor may come before ours.
        crate::start();
        sampler::leave_first_signal();
        let is_noted = |slot: &AtomicUsize| {
            slot.compare_exchange(0, function, Relaxed, Relaxed).err().is_none_or(|known| known == function)
        };
        let _ = STARTS.iter().any(is_noted);
        STARTED.fetch_add(1, SeqCst);
        home = presence::acting(|| {
            let home = (!attached::is_attached()).then(Home::reserve)??;
            // Only the agent blocks this signal. Its threads use its allocator, where a tick must not come.
            let is_sampled = system::blocked_signals() & bit(sampler::SIGNAL) == 0;
            home.start.set(Start { function, argument, is_sampled });
            Some(home)
        })?;
        None
    });
    let Some(home) = home else { return spawn(function, argument) };
    let is_agents = !home.start.get().is_sampled;
    let error = spawn(thread_start as *const () as usize, home.address());
    if is_agents {
        block_ticks_again();
    }
    if error != 0 {
        home.vacate();
    }
    error
}

/// Starting the process's first thread unblocks the C library's signals in the caller.
fn block_ticks_again() {
    system::change_mask(libc::SIG_BLOCK, bit(sampler::SIGNAL));
}

/// Starts a helper of the team. Signals must be blocked.
///
/// # Safety
/// As for `pthread_create`.
pub unsafe extern "C" fn start_helper(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    start: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> i32 {
    // The C library calls `calloc` for a new thread, and the handler may have interrupted that.
    if crate::delivery::is_in_handler() {
        return libc::EAGAIN;
    }
    // SAFETY: the caller's promise.
    let error = unsafe { real_pthread_create()(thread, attributes, start, argument) };
    block_ticks_again();
    error
}

#[repr(C)]
struct Handover {
    function: usize,
    argument: usize,
}

extern "C" fn prepare_thread(home: &'static Home) -> Handover {
    let Start { function, argument, is_sampled } = home.start.get();
    presence::acting(|| sampler::start_thread(Some(home), is_sampled));
    Handover { function, argument }
}

/// Jumps to the program's function, so that `pthread_exit` and cancellation unwind through no frame of ours.
#[unsafe(naked)]
extern "C" fn thread_start(home: *mut c_void) -> *mut c_void {
    std::arch::naked_asm!("endbr64", "push rax", "call {}", "pop rcx", "mov rdi, rdx", "jmp rax", sym prepare_thread)
}

/// glibc sets its handler for cancelling at the first call, and would use it before the agent could wrap it. So a thread
/// of ours makes the first call, to no effect.
pub fn before_cancel() {
    extern "C" fn cancel_in_vain(_: *mut c_void) -> *mut c_void {
        const DISABLE: i32 = 1;
        unsafe extern "C" {
            fn pthread_setcancelstate(state: i32, before: *mut i32) -> i32;
        }
        // SAFETY: both concern this thread only, which cannot be cancelled.
        unsafe {
            pthread_setcancelstate(DISABLE, &mut 0);
            real_pthread_cancel()(libc::pthread_self());
        }
        std::ptr::null_mut()
    }
    // SAFETY: the function takes no argument, and the thread is joined once.
    let provoke = || unsafe {
        let mut thread = 0;
        if real_pthread_create()(&raw mut thread, std::ptr::null(), cancel_in_vain, std::ptr::null_mut()) == 0 {
            // Unlike `pthread_join`, this is no point at which the caller could be cancelled.
            while libc::pthread_tryjoin_np(thread, std::ptr::null_mut()) == libc::EBUSY {
                std::thread::yield_now();
            }
        }
    };
    static PROVOKED: Once = Once::new();
    if !PROVOKED.is_completed() && presence::is_active() {
        sampler::leave_first_signal();
        memory::without_signals(|| presence::acting(|| PROVOKED.call_once(|| sampler::while_handler_changes(provoke))));
    }
}
