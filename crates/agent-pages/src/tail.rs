//! The end of the heap, from the break that the C library has asked for to the one that Linux has.

use crate::pages::{Appraiser, clear};
use outboard_agent_process::system;
use outboard_os::PAGE;
use std::ops::Range;

pub struct Tail {
    /// It is empty unless the two differ.
    bytes: Range<usize>,
    appraiser: Appraiser,
}

fn pages(bytes: Range<usize>) -> Range<usize> {
    bytes.start.next_multiple_of(PAGE)..bytes.end.next_multiple_of(PAGE)
}

/// Gives the break afterwards. With zero it only asks.
///
/// # Safety
/// Nothing uses the memory above it.
unsafe fn set_break(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { system::call(libc::SYS_brk, [address]) as usize }
}

impl Tail {
    pub const NONE: Tail = Tail { bytes: 0..0, appraiser: Appraiser::NEW };

    /// Any other break than the tail's end has been set behind the C library's back, and then nothing is kept.
    fn look(&mut self) {
        // SAFETY: it only asks.
        let real = unsafe { set_break(0) };
        if self.bytes.end != real {
            self.bytes = real..real;
        }
    }

    /// Up to so many bytes. Gives how many more were wanted.
    pub fn give_back(&mut self, bytes: usize) -> usize {
        let own = bytes.min(self.bytes.len());
        if own > 0 {
            self.look();
            // SAFETY: the C library has given up all above the tail's start.
            self.bytes.end = unsafe { set_break((self.bytes.end - own).max(self.bytes.start)) };
        }
        bytes - own
    }

    /// Gives what `brk` would. `make_room` is told how many fresh bytes will be mapped.
    pub fn move_break(&mut self, wanted: usize, most_bytes: usize, make_room: impl FnOnce(usize)) -> usize {
        self.look();
        let Range { start: old, end: real } = self.bytes;
        if wanted == 0 || wanted > isize::MAX as usize {
            return old;
        }
        if wanted < old {
            let freed = pages(wanted..old);
            let is_kept = real - wanted <= most_bytes && (freed.is_empty() || self.appraiser.wants(freed, || true));
            // SAFETY: the C library gives it up.
            let end = if is_kept { real } else { unsafe { set_break(wanted) } };
            self.bytes = if is_kept || end == wanted { wanted..end } else { old..real };
            return self.bytes.start;
        }
        if wanted > real {
            make_room(pages(real..wanted).len());
            // SAFETY: it only grows.
            if unsafe { set_break(wanted) } != wanted {
                return old;
            }
        }
        self.bytes = wanted..real.max(wanted);
        // SAFETY: they were the tail's.
        unsafe { clear(pages(old..real.min(wanted))) };
        wanted
    }
}
