//! Serves the program's calls from frames that are ahead, and puts readers and writers in place.

use super::plans::{OVERLAPS, PIPELINES, concerns, count, is_planned};
use super::proxy::{self, Real};
use super::reader::Reader;
use super::writer;
use crate::hooks::Hooked;
use crate::invocation::Invocation;
use crate::opencv::mat::has_known_dispatch;
use crate::uninterrupted::uninterrupted;
use outboard_agent_process::attachment;
use outboard_agent_process::session::counters;
use outboard_agent_process::system::keeping_errno;
use outboard_contract::{Argument, Numbering, Role};
use outboard_os::now;
use outboard_team::FloatState;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// Signals are let in this often while the program waits for a result. A judgement of what nobody notices.
const WAIT_SLICE: Duration = Duration::from_millis(20);

thread_local! {
    static READERS: RefCell<Vec<Weak<Reader>>> = const { RefCell::new(Vec::new()) };
    /// When this thread began to wait for the result that it is about to ask for.
    static WAITING_SINCE: Cell<u64> = const { Cell::new(0) };
}

fn readers() -> Vec<Arc<Reader>> {
    READERS.try_with(|readers| readers.borrow().iter().filter_map(Weak::upgrade).collect()).unwrap_or_default()
}

/// A forked child must not find a decoder in the middle of a frame.
fn pause_at_forks() {
    extern "C" fn pause() {
        keeping_errno(|| {
            uninterrupted(|| readers().iter().for_each(|reader| reader.pause()));
            None
        });
    }
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Relaxed) {
        // SAFETY: the handler is a plain function.
        unsafe { libc::pthread_atfork(Some(pause), None, None) };
    }
}

/// Waits until the pipeline has done this call for the current frame.
pub fn await_result(hook: &Hooked, site: u64) {
    if hook.role == Role::Pure && is_planned(hook, site) {
        WAITING_SINCE.set(now());
        while !uninterrupted(|| readers().iter().all(|reader| reader.awaits(hook.function, site, WAIT_SLICE))) {}
    }
}

/// Hands over a result that was made ahead, or puts a proxy into the capture or writer that is being called.
///
/// # Safety
/// The program is making this call.
pub unsafe fn serve(invocation: &mut Invocation) -> Option<[u64; 2]> {
    let (hook, site) = (invocation.hook, invocation.call.site);
    (concerns(hook, site) && FloatState::current().is_default() && !attachment::is_leaving()).then_some(())?;
    if hook.role == Role::Pure {
        let mut frames = readers().into_iter().filter_map(|reader| reader.current()).filter(|_| has_known_dispatch());
        invocation.is_safe(&Numbering::default()).then_some(())?;
        // SAFETY: the caller's promise.
        let result = frames.find_map(|frame| unsafe { frame.hand_over(invocation) })?;
        count(counters(PIPELINES.iter().next()?.counters)?, WAITING_SINCE.get());
        return Some(result);
    }
    let Some(&Argument::Bits(owner)) = invocation.call.arguments.first() else { return None };
    let (real, counters) =
        (Real::of(owner as usize)?, counters(OVERLAPS.iter().find(|overlap| overlap.site == site)?.counters)?);
    let back_end = if hook.role == Role::ReadsVideo {
        let reader = Reader::adopt(real, counters)?;
        pause_at_forks();
        READERS.with_borrow_mut(|readers| {
            readers.retain(|reader| reader.strong_count() > 0);
            readers.push(Arc::downgrade(&reader));
        });
        reader
    } else {
        // Under `attach` nothing would tell of `_exit` or `exec`.
        writer::Writer::adopt(Some(real).filter(|_| !attachment::is_attached())?, counters)?
    };
    // SAFETY: the caller's promise, and the back end has taken over the owner's reference.
    unsafe { proxy::install(owner as usize, back_end) };
    None
}
