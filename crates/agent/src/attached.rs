//! The agent as `outboard attach` loads it. It then wraps no function, so a thread of its own finds the program's
//! threads, and restores everything when the launcher asks or is gone.

use crate::leaving;
use outboard_agent_process::signals::actions;
use outboard_agent_process::system::{self, bit};
use outboard_agent_process::{attachment, interpose, presence, session, timer};
use outboard_os::descriptors;
use outboard_shared_memory::session::{ADDRESS_BYTES, ADDRESS_TAG};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How often new threads are looked for. A judgement: a thread that lives for less has little to gain.
const ROUND: Duration = Duration::from_millis(50);

#[repr(C)]
struct Address([u8; 16], [u8; ADDRESS_BYTES]);

static ADDRESS: Address = Address(*ADDRESS_TAG, [0; ADDRESS_BYTES]);

/// The session's address, if the launcher has written one into this library.
pub fn address() -> Option<String> {
    // SAFETY: reads a static. The compiler must not take its value from the source.
    let Address(_, bytes) = unsafe { (&raw const ADDRESS).read_volatile() };
    Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?.to_owned()).filter(|address| !address.is_empty())
}

pub fn start() {
    extern "C" fn main(_: *mut c_void) -> *mut c_void {
        system::change_mask(libc::SIG_SETMASK, system::HELD_SIGNALS);
        watch();
        std::ptr::null_mut()
    }
    attachment::begin();
    attachment::note_bare_handlers(actions::survey());
    actions::choose_stack_for_ticks();
    let Some(settings) = session::settings().filter(|_| actions::adopt(timer::SIGNAL).is_wrapped()) else { return };
    let mut thread = 0;
    settings.attached.store(true, Relaxed);
    // SAFETY: the function takes no argument. The thread inherits a full mask, so it takes none of the program's
    // signals.
    unsafe {
        match system::without_signals(|| {
            interpose::real_pthread_create()(&raw mut thread, std::ptr::null(), main, std::ptr::null_mut())
        }) {
            0 => drop((
                libc::pthread_setname_np(thread, outboard_os::THREAD_NAME.as_ptr()),
                libc::pthread_detach(thread),
            )),
            _ => leave(),
        }
    }
}

/// The program's live threads, and whether each blocks the sampling signal.
fn threads() -> Option<BTreeMap<i32, bool>> {
    let about = |entry: std::fs::DirEntry| {
        let status = std::fs::read(entry.path().join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let blocked = u64::from_str_radix(field("SigBlk:")?, 16).ok()? & bit(timer::SIGNAL) != 0;
        let is_ours = field("Name:")? == "outboard" && blocked;
        (!is_ours && !field("State:")?.starts_with('Z')).then_some((field("Pid:")?.parse().ok()?, blocked))
    };
    descriptors::apart(|| Some(std::fs::read_dir("/proc/self/task").ok()?.flatten().filter_map(about).collect()))
}

fn watch() {
    let mut timers: BTreeMap<i32, Option<i32>> = BTreeMap::new();
    while !attachment::is_leaving() && session::get().is_some_and(|session| session.is_open()) {
        // The C library takes the signal when a thread is first cancelled.
        actions::adopt(timer::SIGNAL);
        attachment::note_bare_handlers(actions::survey());
        let threads = threads();
        if threads.as_ref().is_some_and(BTreeMap::is_empty) {
            break;
        }
        if let Some(threads) = threads {
            let ended = timers.extract_if(.., |thread, _| !threads.contains_key(thread));
            ended.filter_map(|(_, timer)| timer).for_each(timer::delete);
            // A tick that is left pending would end the thread's next `sigwait`.
            for (thread, _) in threads.into_iter().filter(|(_, blocked)| !blocked) {
                timers.entry(thread).or_insert_with(|| timer::start(thread));
            }
        }
        std::thread::sleep(ROUND);
    }
    if presence::is_active() {
        timers.into_values().flatten().for_each(timer::delete);
        leave();
    }
    session::settings().into_iter().for_each(|settings| settings.attached.store(false, Relaxed));
}

fn leave() {
    leaving::detach();
    session::settings().into_iter().for_each(|settings| settings.attached.store(false, Relaxed));
}
