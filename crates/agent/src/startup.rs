//! Joins the run and starts sampling, unless the process is one that the agent must leave alone.

use crate::{attached, forks, upcalls};
use outboard_agent_process::signals::actions;
use outboard_agent_process::system::{self, keeping_errno};
use outboard_agent_process::{children, presence, sampler, sandbox, session};
use outboard_os::Mapping;
use outboard_shared_memory::session::Session;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::*};

/// Looking through more code than this would slow the start of every process. A judgement.
const CODE_TO_LOOK_THROUGH: usize = 512 << 10;
/// A kernel's box around a triangle may reach a row past its array, and all of it must be writable. The program's first
/// large block lies just below this margin, and not below a library's read-only pages.
const MARGIN_BYTES: usize = 256 << 10;

/// Only the first call does anything, once the C library is ready. It begins with `find_originals`.
pub fn start_once(find_originals: fn()) {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" {
        static environ: *const *const std::ffi::c_char;
    }
    // SAFETY: only compared. The C library sets it before any constructor but the executable's earliest.
    if unsafe { environ }.is_null() && attached::address().is_none() || HAS_BEGUN.swap(true, SeqCst) {
        return;
    }
    keeping_errno(|| {
        find_originals();
        join_run();
        // It allocates, so no tick may come. An agent that is not active has none, and may be in a sandbox.
        if presence::is_active() {
            system::without_signals(children::start)
        } else {
            children::start()
        }
        None
    });
}

/// `None` if the agent stays out of this process.
fn join_run() -> Option<()> {
    // SAFETY: the name is a C string. The environment does not change while libraries are being initialised.
    let variable = unsafe { libc::getenv(session::VARIABLE.as_ptr()).as_ref().map(|value| CStr::from_ptr(value)) };
    let given = attached::address();
    let address = given.as_deref().or_else(|| variable?.to_str().ok()).filter(|_| !is_sanitised())?;
    sandbox::allows_start(Session::trusted_filters(address)?).then_some(())?;
    session::join(address)?;
    if sandbox::may_set_filter_itself(CODE_TO_LOOK_THROUGH) {
        sandbox::note_sandboxed();
        return None;
    }
    upcalls::install();
    presence::start()?;
    forks::register_first();
    if given.is_some() {
        attached::start();
    } else {
        std::mem::forget(Mapping::below_libraries(MARGIN_BYTES));
        outboard_agent_patch::register_for_rewriting();
        system::without_signals(actions::wrap_all);
        session::settings()?.eager.load(Relaxed).then(outboard_agent_mailbox::start_eagerly);
        sampler::start();
    }
    Some(())
}

/// Sanitisers keep their own account of signals, threads and memory.
fn is_sanitised() -> bool {
    // SAFETY: weak references, which are null where no library defines them. They are only compared.
    let addresses: [usize; 3] = unsafe {
        let (asan, tsan, msan);
        std::arch::asm!(
            ".weak __asan_init", ".weak __tsan_init", ".weak __msan_init",
            "mov {}, [rip + __asan_init@GOTPCREL]", "mov {}, [rip + __tsan_init@GOTPCREL]", "mov {}, [rip + __msan_init@GOTPCREL]",
            out(reg) asan, out(reg) tsan, out(reg) msan,
        );
        [asan, tsan, msan]
    };
    addresses != [0; 3]
}
