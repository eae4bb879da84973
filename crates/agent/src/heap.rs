//! The agent's allocator. Rust ends the process when that fails, and a program may well have used up its memory limit.
//! So a reserve sees the work in hand through, and the agent starts no more.

use crate::segments::with_heap;
use crate::spares;
use outboard_agent_process::presence;
use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A judgement of the most that one tick or visit allocates: twice a full mailbox.
const RESERVE_BYTES: usize = 2 << 20;

struct Heap {
    /// It is never given back, and costs no memory until it is used.
    reserve: UnsafeCell<[u8; RESERVE_BYTES]>,
    used: AtomicUsize,
}

// SAFETY: each part of the reserve is handed out once.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap { reserve: UnsafeCell::new([0; RESERVE_BYTES]), used: AtomicUsize::new(0) };

impl Heap {
    fn take_from_reserve(&self, layout: Layout) -> *mut u8 {
        let more = |used: usize| used.checked_add(layout.size() + layout.align()).filter(|end| *end <= RESERVE_BYTES);
        let Ok(used) = self.used.fetch_update(Relaxed, Relaxed, more) else { return std::ptr::null_mut() };
        presence::fall_silent();
        let start = self.reserve.get().cast::<u8>().wrapping_add(used);
        start.wrapping_add(start.align_offset(layout.align()))
    }
}

// SAFETY: a block is dlmalloc's, or a part of the reserve that is long enough, aligned and handed out once.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let rounded = spares::rounded(layout);
        // SAFETY: the caller's promise.
        let from_heap = || with_heap(|heap| unsafe { heap.malloc(rounded.size(), rounded.align()) });
        let block = spares::take(layout).unwrap_or_else(from_heap);
        if block.is_null() { self.take_from_reserve(layout) } else { block }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if block.addr().wrapping_sub(self.reserve.get().addr()) >= RESERVE_BYTES {
            // SAFETY: the caller's promise, and the block is not from the reserve.
            unsafe {
                if !spares::keep(block, layout) {
                    let rounded = spares::rounded(layout);
                    with_heap(|heap| heap.free(block, rounded.size(), rounded.align()));
                }
            }
        }
    }
}
