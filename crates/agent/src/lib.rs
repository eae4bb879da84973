//! The library that is preloaded into the program. It samples, patches, guards and launches.
//!
//! Rules:
//! - It never writes to the program's streams, keeps no descriptor, and starts no thread before a kernel needs one.
//!   Only under `attach` does it keep one thread from the start.
//! - It never waits for the worker, except under `OUTBOARD_PATIENT` and at the start of a traced program, and then
//!   with a deadline.
//! - It waits for an engine outside the program only while that shows signs of life and no signal is kept waiting.
//!   The program's memory changes only once a whole result is here.
//! - It runs in the timer's signal handler, at a patched site or in a hook, always with every signal blocked. It has its
//!   own allocator, and only hooks use Rust's thread-local storage, so it cannot re-enter itself or the program's `malloc`.
//! - It leaves `errno`, the floating-point state and every register as the original code would.
//! - Its ticks and visits use none of the program's stacks: see `home`. The program's handlers never see it: see `delivery`.
//! - It makes only the system calls that `outboard_seccomp` lists, and none once a filter may forbid them.
//! - It passes no point of cancellation: see `uncancellable`.
//! - When anything fails, the original code runs.
//! - It has no destructor.

mod actions;
mod attached;
mod away;
mod calls;
mod cells;
mod children;
mod compiled;
mod context;
mod delivery;
mod endings;
mod entry;
mod escapes;
mod faults;
mod forks;
mod hazards;
mod heap;
mod home;
mod interpose;
mod launch;
mod mappings;
mod memory;
mod patch;
mod presence;
mod recording;
mod sampler;
mod sandbox;
mod service;
mod shadow;
mod short;
mod signal_frame;
mod signal_stack;
mod site;
mod stack;
mod stores;
mod strays;
mod suspension;
mod system;
mod threads;
mod trampoline;
mod trial;
mod uncancellable;
mod verify;

use outboard_shared_memory::session::{Header, Session};
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::*};

const SESSION_VARIABLE: &CStr = c"OUTBOARD_SESSION";
/// Looking through more code than this would slow the start of every process.
const CODE_TO_LOOK_THROUGH: usize = 512 << 10;

static SESSION: OnceLock<Session> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = start;

fn settings() -> Option<&'static Header> {
    SESSION.get().map(Session::header)
}

/// Runs `work`, and puts `errno` back as it was unless `work` gives another.
fn keeping_errno(work: impl FnOnce() -> Option<i32>) {
    // SAFETY: `errno` is the calling thread's own.
    unsafe {
        let errno = libc::__errno_location();
        let before = *errno;
        *errno = work().unwrap_or(before);
    }
}

/// For work that opens a file. Signals must be blocked.
fn with_own_descriptors<T>(work: impl FnOnce() -> T) -> T {
    if threads::is_alone() { work() } else { outboard_os::descriptors::apart(work) }
}

/// A wrapper calls it too, since another library's constructor may come first.
extern "C" fn start() {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" {
        static environ: *const *const std::ffi::c_char;
    }
    // SAFETY: only compared. The C library sets it before any constructor but the executable's earliest.
    if unsafe { environ }.is_null() && attached::address().is_none() || HAS_BEGUN.swap(true, SeqCst) {
        return;
    }
    keeping_errno(|| {
        interpose::find_originals();
        // SAFETY: the name is a C string. The environment does not change while libraries are being initialised.
        let variable = unsafe { libc::getenv(SESSION_VARIABLE.as_ptr()).as_ref().map(|value| CStr::from_ptr(value)) };
        let given = attached::address();
        let address = given.as_deref().or_else(|| variable?.to_str().ok()).filter(|_| !interpose::is_sanitised())?;
        sandbox::allows_start(Session::trusted_filters(address)?).then_some(())?;
        SESSION.set(Session::join(address)?).ok()?;
        if sandbox::may_set_filter_itself(CODE_TO_LOOK_THROUGH) {
            settings()?.sandboxed.store(true, Relaxed);
            return None;
        }
        presence::start()?;
        forks::register_first();
        if given.is_some() {
            attached::start();
        } else {
            memory::without_signals(actions::wrap_all);
            settings()?.eager.load(Relaxed).then(service::start_eagerly);
            sampler::start();
        }
        None
    });
    keeping_errno(|| {
        // It allocates, so no tick may come. An agent that is not active has none, and may be in a sandbox.
        if presence::is_active() {
            memory::without_signals(children::start)
        } else {
            children::start()
        }
        None
    });
}
