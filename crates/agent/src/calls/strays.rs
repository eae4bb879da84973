//! Brings a signal for the process back to its first thread.
//!
//! The kernel prefers that thread. While a hook holds signals back there, it picks one of a library's threads, where a
//! handler would see calls that are put off, and could not jump back into the program.

use super::mat::opencv;
use crate::actions::{self, Action};
use crate::signal_frame::Frame;
use crate::system::{self, bit};
use crate::{home, presence};
use outboard_runtime::now;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// The other thread may get to run only after the hook has ended.
const LATENESS_NANOS: u64 = 1_000_000_000;
/// The kernel lets a thread repeat only a negative code. Others travel as this number less the code.
const DISGUISE: i32 = -0x6f00;

/// The signals that the program itself had not blocked at the first thread's latest hook.
static WANTED: AtomicU64 = AtomicU64::new(0);
static STRAY_UNTIL: AtomicU64 = AtomicU64::new(0);

fn is_first_thread() -> bool {
    thread_local! {
        static IS_FIRST: Cell<Option<bool>> = const { Cell::new(None) };
    }
    let is_first = IS_FIRST.get().unwrap_or_else(|| system::thread_id() as u32 == std::process::id());
    IS_FIRST.set(Some(is_first));
    is_first
}

/// The calling thread has begun to hold back the signals that `mask` leaves open.
pub fn begin_holding(mask: u64) {
    if is_first_thread() {
        WANTED.store(!mask, SeqCst);
        STRAY_UNTIL.store(u64::MAX, SeqCst);
    }
}

pub fn end_holding() {
    if is_first_thread() {
        STRAY_UNTIL.store(now() + LATENESS_NANOS, SeqCst);
    }
}

/// Says whether the signal has been passed on, so that its handler must not run here.
pub fn pass_on(signal: i32, frame: &mut Frame, action: Action) -> bool {
    let code = frame.info.si_code;
    if (DISGUISE - libc::SI_KERNEL..=DISGUISE).contains(&code) {
        frame.info.si_code = DISGUISE - code;
        return false;
    }
    let is_librarys = || {
        let start = home::own().map_or(0, |home| home.start.get().function as u64);
        opencv().is_some_and(|opencv| opencv.pools.iter().any(|pool| (pool.0..pool.1).contains(&start)))
    };
    let is_stray = WANTED.load(SeqCst) & bit(signal) != 0
        && code != libc::SI_TKILL
        && !frame.is_fault(signal)
        && is_librarys()
        && presence::is_active()
        && now() < STRAY_UNTIL.load(SeqCst)
        && system::thread_id() as u32 != std::process::id();
    if !is_stray {
        return false;
    }
    if action.has(libc::SA_RESETHAND) {
        let again = Action { restorer: actions::in_kernel(signal).restorer, ..action };
        actions::exchange(signal, Some(actions::for_kernel(signal, again)));
    }
    let (mut info, process) = (frame.info, std::process::id() as usize);
    info.si_code = if code >= 0 { DISGUISE - code } else { code };
    // SAFETY: the kernel only reads the local.
    unsafe {
        system::call(libc::SYS_rt_tgsigqueueinfo, [process, process, signal as usize, &raw const info as usize]) == 0
    }
}
