//! The process's seats. All loops share them, and one launch at a time has them.

use crate::machine::MAPPED_BYTES;
use crate::seat::{Phase, Seat};
use crate::traps::lock;
use outboard_agent_process::memory;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// Under a limit on its memory, a process spares at most one part in this many for seats.
const LIMIT_ONE_IN: u64 = 8;

static PROCESS: AtomicU32 = AtomicU32::new(0);
static SEATS: Mutex<Vec<&'static Seat>> = Mutex::new(Vec::new());

pub fn has_room_for(sandboxes: usize) -> bool {
    sandboxes as u64 * MAPPED_BYTES <= memory::limit() / LIMIT_ONE_IN
}

/// At least so many, all free. `None` if there is no memory for them, or another thread has them.
pub fn take(count: usize) -> Option<MutexGuard<'static, Vec<&'static Seat>>> {
    let mut seats = SEATS.try_lock().ok()?;
    (seats.len() >= count || has_room_for(count)).then_some(())?;
    while seats.len() < count {
        seats.push(Box::leak(Box::new(Seat::new()?)));
    }
    // A forked child's have lost their contents.
    if PROCESS.swap(std::process::id(), Relaxed) != std::process::id() {
        seats.iter().for_each(|seat| lock(&seat.work).chunk.prepared_for = (0, 0));
    }
    seats.iter().take(count).for_each(|seat| seat.set(Phase::Free));
    Some(seats)
}
