//! Small blocks that have been freed. The heap has one lock, at which a launch's threads would queue.
//!
//! The agent can use no thread-local storage, so threads are spread over some shelves by their addresses.

use std::alloc::Layout;
use std::sync::Mutex;

const SHELVES: usize = 256;
const STEP: usize = 32;
const SIZES: usize = 16;
const MOST_OF_A_SIZE: u8 = 24;
const ALIGNMENT: usize = 16;

/// For each size, a list that goes through the blocks' first words, and its length.
#[repr(align(64))]
struct Shelf(Mutex<[(usize, u8); SIZES]>);

static ALL: [Shelf; SHELVES] = [const { Shelf(Mutex::new([(0, 0); SIZES])) }; SHELVES];

/// What to ask the heap for, so that the block can serve any request of its kind.
pub fn rounded(layout: Layout) -> Layout {
    let small = Layout::from_size_align(layout.size().next_multiple_of(STEP), ALIGNMENT).ok();
    small.filter(|_| is_small(layout)).unwrap_or(layout)
}

fn is_small(layout: Layout) -> bool {
    layout.size() <= STEP * SIZES && layout.align() <= ALIGNMENT
}

/// `None` also if another thread is at the shelf, or was when the process forked.
fn with_list<T>(layout: Layout, work: impl FnOnce(&mut (usize, u8)) -> Option<T>) -> Option<T> {
    is_small(layout).then_some(())?;
    // SAFETY: has no arguments and cannot fail.
    let hash = unsafe { libc::pthread_self() }.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    work(&mut ALL[hash as usize % SHELVES].0.try_lock().ok()?[(layout.size() - 1) / STEP])
}

pub fn take(layout: Layout) -> Option<*mut u8> {
    with_list(layout, |(first, count)| {
        *count = count.checked_sub(1)?;
        // SAFETY: `keep` has put the next one's address there.
        Some(std::mem::replace(first, unsafe { (*first as *const usize).read() }) as *mut u8)
    })
}

/// False if there is no room for it.
///
/// # Safety
/// The block is no longer used, and was allocated with the [`rounded`] layout.
pub unsafe fn keep(block: *mut u8, layout: Layout) -> bool {
    let add = |(first, count): &mut (usize, u8)| {
        (*count < MOST_OF_A_SIZE).then(|| {
            // SAFETY: the caller's promise.
            unsafe { block.cast::<usize>().write(*first) };
            (*first, *count) = (block as usize, *count + 1);
        })
    };
    with_list(layout, add).is_some()
}
