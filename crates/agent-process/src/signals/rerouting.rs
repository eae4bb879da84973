//! Brings a signal for the process back to its first thread.
//!
//! The kernel prefers that thread. While a visit or a hook holds signals back there, it picks another, where a handler
//! would see work half done, and could not jump back into the program.

use super::actions::{self, Action};
use crate::presence;
use crate::signal_frame::Frame;
use crate::system::{self, bit};
use crate::thread::census;
use outboard_os::now;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// The other thread may get to run only after the holding has ended. A judgement of how late that can be.
const LATENESS_NANOS: u64 = 1_000_000_000;
/// The kernel lets a thread repeat only a negative code. Others travel as this number less the code.
const DISGUISE: i32 = -0x6f00;
/// The kernel sends these to the thread that they concern.
const FOR_A_THREAD: [i32; 8] = [
    libc::SIGPIPE,
    libc::SIGXFSZ,
    libc::SIGXCPU,
    libc::SIGPROF,
    libc::SIGVTALRM,
    libc::SIGSYS,
    libc::SIGTRAP,
    libc::SIGIO,
];

/// The signals that the program itself had not blocked when the first thread last held them back.
static WANTED: AtomicU64 = AtomicU64::new(0);
static REROUTE_UNTIL: AtomicU64 = AtomicU64::new(0);

fn is_first_thread() -> bool {
    system::thread_id() as u32 == std::process::id()
}

/// The calling thread has begun to hold back the signals that `mask` leaves open. True if it must call [`end_holding`].
pub fn begin_holding(mask: u64) -> bool {
    let may_be_misrouted = census::were_any_started() && is_first_thread();
    if may_be_misrouted {
        WANTED.store(!mask, SeqCst);
        REROUTE_UNTIL.store(u64::MAX, SeqCst);
    }
    may_be_misrouted
}

pub fn end_holding() {
    REROUTE_UNTIL.store(now() + LATENESS_NANOS, SeqCst);
}

/// The program may be blocking a signal on the calling thread, so that another thread gets it.
pub fn note_new_mask() {
    if WANTED.load(SeqCst) != 0 && presence::is_active() && is_first_thread() {
        WANTED.store(0, SeqCst);
    }
}

fn is_for_process(signal: i32, frame: &Frame) -> bool {
    let is_sent_so = match frame.info.si_code {
        libc::SI_USER | libc::SI_KERNEL | libc::SI_TIMER => true,
        // SAFETY: a queued signal has a sender.
        libc::SI_QUEUE => unsafe { frame.info.si_pid() as u32 != std::process::id() },
        code => signal == libc::SIGCHLD && code > 0,
    };
    is_sent_so && !FOR_A_THREAD.contains(&signal) && !frame.is_fault(signal)
}

/// Says whether the signal has been passed on, so that its handler must not run here.
pub fn pass_on(signal: i32, frame: &mut Frame, action: Action) -> bool {
    let code = frame.info.si_code;
    if (DISGUISE - libc::SI_KERNEL..=DISGUISE).contains(&code) {
        frame.info.si_code = DISGUISE - code;
        return false;
    }
    let is_misrouted = WANTED.load(SeqCst) & bit(signal) != 0
        && presence::is_active()
        && is_for_process(signal, frame)
        && now() < REROUTE_UNTIL.load(SeqCst)
        && !is_first_thread();
    if !is_misrouted {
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
