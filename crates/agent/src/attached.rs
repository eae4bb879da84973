//! The agent as `outboard attach` loads it. It then wraps no function, so a thread of its own finds the program's
//! threads, and restores everything when the launcher asks or is gone.

use crate::{SESSION, interpose, memory, sampler, service};
use outboard_runtime::session::{ADDRESS_BYTES, ADDRESS_TAG};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::time::Duration;

const ROUND: Duration = Duration::from_millis(50);

#[repr(C)]
struct Address([u8; 16], [u8; ADDRESS_BYTES]);

static ADDRESS: Address = Address(*ADDRESS_TAG, [0; ADDRESS_BYTES]);
/// The process that was attached to. Its forked children have the agent, but not its thread.
static ATTACHED: AtomicU32 = AtomicU32::new(0);
static LEAVING: AtomicBool = AtomicBool::new(false);

/// The session's address, if the launcher has written one into this library.
pub fn address() -> Option<String> {
    // SAFETY: reads a static. The compiler must not take its value from the source.
    let Address(_, bytes) = unsafe { (&raw const ADDRESS).read_volatile() };
    Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?.to_owned()).filter(|address| !address.is_empty())
}

pub fn is_attached() -> bool {
    ATTACHED.load(Relaxed) != 0
}

/// Whether all other threads are the agent's own. Unlike [`threads`], this does not call `malloc`.
pub fn is_alone() -> bool {
    let count = || {
        let status = std::fs::read("/proc/self/status").ok()?;
        String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("Threads:")?.trim().parse().ok())
    };
    crate::launch::team().without_helpers(count) == Some(1 + usize::from(ATTACHED.load(Relaxed) == std::process::id()))
}

/// Whether the original code is wanted back.
pub fn is_leaving() -> bool {
    LEAVING.load(SeqCst) || crate::settings().is_some_and(|settings| settings.detach.load(SeqCst))
}

pub fn start() {
    extern "C" fn main(_: *mut c_void) -> *mut c_void {
        watch();
        std::ptr::null_mut()
    }
    ATTACHED.store(std::process::id(), Relaxed);
    interpose::note_existing_handlers();
    let Some(settings) = crate::settings().filter(|_| sampler::install_handler()) else { return };
    let mut thread = 0;
    settings.attached.store(true, Relaxed);
    // SAFETY: the function takes no argument. The thread inherits a full mask, so it takes none of the program's signals.
    unsafe {
        match memory::without_signals(|| {
            interpose::real_pthread_create()(&raw mut thread, std::ptr::null(), main, std::ptr::null_mut())
        }) {
            0 => drop((libc::pthread_setname_np(thread, c"outboard".as_ptr()), libc::pthread_detach(thread))),
            _ => leave(),
        }
    }
}

/// The program's live threads, and whether each blocks the sampling signal.
fn threads() -> BTreeMap<i32, bool> {
    let about = |entry: std::fs::DirEntry| {
        let status = std::fs::read(entry.path().join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let blocked = u64::from_str_radix(field("SigBlk:")?, 16).ok()? >> (sampler::SIGNAL - 1) & 1 == 1;
        let is_ours = field("Name:")? == "outboard" && blocked;
        (!is_ours && !field("State:")?.starts_with('Z')).then_some((field("Pid:")?.parse().ok()?, blocked))
    };
    std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(about).collect()
}

fn watch() {
    let mut timers: BTreeMap<i32, i32> = BTreeMap::new();
    while !is_leaving() && SESSION.get().is_some_and(|session| session.is_open()) && sampler::has_handler() {
        let threads = threads();
        if threads.is_empty() && std::fs::read_dir("/proc/self/task").is_ok() {
            break;
        }
        timers
            .extract_if(.., |thread, _| !threads.contains_key(thread))
            .for_each(|(_, timer)| sampler::stop_timer(timer));
        // A tick that is left pending would end the thread's next `sigwait`.
        for (thread, _) in threads.into_iter().filter(|(_, blocked)| !blocked) {
            timers.entry(thread).or_insert_with(|| sampler::start_timer(thread));
        }
        std::thread::sleep(ROUND);
    }
    timers.into_values().for_each(sampler::stop_timer);
    leave();
}

fn leave() {
    LEAVING.store(true, SeqCst);
    while service::try_with(service::Service::restore_code) != Some(true) {
        std::thread::sleep(Duration::from_millis(1));
    }
    crate::launch::dismiss_team();
    if sampler::has_handler() {
        interpose::give_back_signal();
    }
    crate::settings().into_iter().for_each(|settings| settings.attached.store(false, Relaxed));
}
