//! Takes over the C library's calls for memory.

use crate::mapped::Mapped;
use crate::pages;
use crate::tail::Tail;
use outboard_agent_mailbox::Connection;
use outboard_agent_patch::{Diversion, Handler, SystemCall};
use outboard_agent_process::mappings::Mappings;
use outboard_agent_process::system::{keeping_errno, without_signals};
use outboard_agent_process::{memory, presence};
use outboard_os::{PAGE, now};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

/// Users are promised this, for the heap and for mapped blocks each.
const MAX_KEPT_BYTES: usize = 256 << 20;
/// They are also promised that all is given back once nothing has been asked for in half a second.
const MAX_IDLE_TICKS: u32 = 125;
/// By default `malloc` maps nothing smaller by itself.
const LEAST_BLOCK_BYTES: usize = 128 << 10;

/// Both are held with signals blocked. Only `brk` waits, since Linux would not clear the tail. A fork finds that lock
/// free, because it first takes the allocator's and the connection's.
static TAIL: Mutex<Tail> = Mutex::new(Tail::NONE);
static MAPPED: Mutex<Mapped> = Mutex::new(Mapped::NONE);
static MOST_BYTES: AtomicUsize = AtomicUsize::new(MAX_KEPT_BYTES);
static IDLE_TICKS: AtomicU32 = AtomicU32::new(0);
static C_LIBRARY: OnceLock<Range<u64>> = OnceLock::new();

fn shorten_tail(bytes: usize) {
    _ = TAIL.try_lock().map(|mut tail| tail.give_back(bytes));
}

fn unmap_blocks(bytes: usize) {
    _ = MAPPED.try_lock().map(|mut mapped| mapped.give_back(bytes));
}

/// It must be asked with the lock held, so that nothing is kept after [`stop_keeping`].
fn most_bytes() -> usize {
    if presence::is_active() { MOST_BYTES.load(Relaxed) } else { 0 }
}

fn serve(call: &mut SystemCall, work: impl FnOnce() -> Option<usize>) {
    IDLE_TICKS.store(0, Relaxed);
    keeping_errno(|| {
        let started = now();
        without_signals(work).into_iter().for_each(|result| call.answer(result));
        pages::count_saving(started as i64 - now() as i64);
        None
    });
}

extern "C" fn on_brk(call: &mut SystemCall) {
    let wanted = call.arguments[0];
    serve(call, || Some(TAIL.lock().ok()?.move_break(wanted, most_bytes(), unmap_blocks)));
}

fn is_allocators(call: &SystemCall) -> bool {
    let [start, len, ..] = call.arguments;
    len >= LEAST_BLOCK_BYTES
        && (start | len) % PAGE == 0
        && C_LIBRARY.get().is_some_and(|code| code.contains(&(call.caller as u64)))
}

extern "C" fn on_munmap(call: &mut SystemCall) {
    let [start, len, ..] = call.arguments;
    if is_allocators(call) {
        serve(call, || MAPPED.try_lock().ok()?.keep(start..start.checked_add(len)?, most_bytes()).then_some(0));
    }
}

extern "C" fn on_mmap(call: &mut SystemCall) {
    let [hint, len, rights, flags, ..] = call.arguments;
    let plain = (0, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    if (hint, rights as i32, flags as i32) == plain && is_allocators(call) {
        serve(call, || MAPPED.try_lock().ok()?.hand_out(len, shorten_tail));
    }
}

/// Its blocks come back larger than they were handed out.
extern "C" fn on_mremap(call: &mut SystemCall) {
    let [_, old_len, new_len, ..] = call.arguments;
    if new_len > old_len {
        serve(call, || {
            shorten_tail(MAPPED.try_lock().ok()?.give_back((new_len - old_len) / PAGE * PAGE));
            None
        });
    }
}

/// Gives the diversions that are in place.
pub fn divert(connection: &Connection) -> Option<Vec<Diversion>> {
    let code = Mappings::read()?.code_around(libc::gnu_get_libc_version as *const () as u64)?;
    let code = C_LIBRARY.get_or_init(|| code);
    memory::growth_errors_tell().then(pages::time_faults)?;
    let divert = |function: *const (), number: i64, handler: Handler| {
        let diversion =
            Diversion::new(code.contains(&(function as u64)).then_some(function as usize)?, number, handler);
        diversion.filter(|own| own.set(connection, true))
    };
    let heap = divert(libc::brk as _, libc::SYS_brk, on_brk);
    // No block is kept unless it can be handed out, and makes way for one that grows.
    let mapping = divert(libc::mmap as _, libc::SYS_mmap, on_mmap);
    let growing = mapping.as_ref().and_then(|_| divert(libc::mremap as _, libc::SYS_mremap, on_mremap));
    let unmapping = growing.as_ref().and_then(|_| divert(libc::munmap as _, libc::SYS_munmap, on_munmap));
    Some([heap, mapping, growing, unmapping].into_iter().flatten().collect())
}

/// At a tick.
pub fn age() {
    if IDLE_TICKS.fetch_add(1, Relaxed) == MAX_IDLE_TICKS {
        shorten_tail(usize::MAX);
        unmap_blocks(usize::MAX);
    }
}

/// Signals must be blocked.
pub fn stop_keeping() {
    MOST_BYTES.store(0, Relaxed);
    TAIL.lock().unwrap_or_else(PoisonError::into_inner).give_back(usize::MAX);
    unmap_blocks(usize::MAX);
}
