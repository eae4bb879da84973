//! The general heap behind the agent's allocator. Its segments stay out of the way of the program's mappings.

use dlmalloc::{Allocator, Dlmalloc};
use outboard_os::{Mapping, PAGE};
use std::cell::UnsafeCell;

/// They are not adjacent, and the heap keeps them in a list.
const LEAST_SEGMENT_BYTES: usize = 256 << 10;

pub struct Segments;

// SAFETY: a segment is fresh private memory of the size that is given back, and only the heap unmaps it.
unsafe impl Allocator for Segments {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let mapping = Mapping::near(0, size.max(LEAST_SEGMENT_BYTES)).map(std::mem::ManuallyDrop::new);
        mapping.map_or((std::ptr::null_mut(), 0, 0), |mapping| (mapping.address() as *mut u8, mapping.size(), 0))
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn free_part(&self, start: *mut u8, size: usize, kept: usize) -> bool {
        self.free(start.wrapping_add(kept), size - kept)
    }

    fn free(&self, start: *mut u8, size: usize) -> bool {
        // SAFETY: the heap has had these pages from `alloc`, and has finished with them.
        unsafe { libc::munmap(start.cast(), size) == 0 }
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

struct Locked {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    heap: UnsafeCell<Dlmalloc<Segments>>,
}

// SAFETY: the heap is used only under the mutex.
unsafe impl Sync for Locked {}

static LOCKED: Locked = Locked {
    mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
    heap: UnsafeCell::new(Dlmalloc::new_with_allocator(Segments)),
};

unsafe extern "C" fn lock() {
    // SAFETY: the mutex is initialised, and never moves.
    unsafe { libc::pthread_mutex_lock(LOCKED.mutex.get()) };
}

unsafe extern "C" fn unlock() {
    // SAFETY: as above, and each call follows this thread's own of `lock`.
    unsafe { libc::pthread_mutex_unlock(LOCKED.mutex.get()) };
}

pub fn with_heap<T>(work: impl FnOnce(&mut Dlmalloc<Segments>) -> T) -> T {
    // SAFETY: the mutex is held meanwhile.
    unsafe {
        lock();
        let result = work(&mut *LOCKED.heap.get());
        unlock();
        result
    }
}

/// Lets a forked child allocate.
///
/// # Safety
/// It is called once.
pub unsafe fn lock_for_forks() {
    // SAFETY: the caller's promise, so that a fork takes the mutex once.
    unsafe { libc::pthread_atfork(Some(lock), Some(unlock), Some(unlock)) };
}
