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
//!   own allocator, and only hooks use thread-local storage, so it cannot re-enter itself or the program's `malloc`.
//! - It leaves `errno`, the floating-point state and every register as the original code would.
//! - When anything fails, the original code runs.
//! - It has no destructor.

mod attached;
mod away;
mod calls;
mod context;
mod endings;
mod entry;
mod escapes;
mod faults;
mod interpose;
mod launch;
mod memory;
mod patch;
mod sampler;
mod service;
mod short;
mod site;
mod stack;
mod trial;
mod verify;

use outboard_runtime::session::{Header, Session};
use std::ffi::CStr;
use std::sync::OnceLock;

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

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

extern "C" fn start() {
    keeping_errno(|| {
        interpose::find_originals();
        endings::find_originals();
        // SAFETY: the name is a C string. The environment does not change while libraries are being initialised.
        let address = unsafe { libc::getenv(c"OUTBOARD_SESSION".as_ptr()).as_ref().map(|value| CStr::from_ptr(value)) };
        let given = attached::address();
        let session =
            Session::join(given.as_deref().or_else(|| address?.to_str().ok()).filter(|_| !interpose::is_sanitised())?)?;
        SESSION.set(session).ok()?;
        service::start();
        if given.is_some() {
            attached::start();
        } else if sampler::install_handler() {
            sampler::start_thread();
            settings()?.eager.load(std::sync::atomic::Ordering::Relaxed).then(service::start_eagerly);
        }
        None
    });
}
