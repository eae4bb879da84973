//! For `--verify`: takes a launch back, and later compares it with what the original has made of the same iterations.

use crate::overlay::shared;
use crate::runs::Run;
use crate::state::Thread;
use outboard_agent_process::memory;
use outboard_translate::Span;
use std::ops::Range;

/// A launch that is to be compared ends once it has changed so much.
const MAX_BYTES: usize = 16 << 20;

/// The old values of all that a launch has stored to, in order.
#[derive(Default)]
pub struct Undo {
    pieces: Vec<(u64, Vec<u8>)>,
    bytes: usize,
}

/// What the original should have done when it has run the launch's iterations.
pub struct Expectation {
    pub iterations: u64,
    memory: Vec<(u64, Vec<u8>)>,
    thread: Thread,
    registers: Vec<Span>,
    /// A stale pointer into one of these is as good as any other.
    arenas: Vec<Range<u64>>,
}

impl Undo {
    /// The runs must be writable, and about to be written.
    pub fn keep<'a>(&mut self, runs: impl Iterator<Item = &'a Run>) {
        for piece in runs.flat_map(|run| run.pieces()) {
            self.bytes += (piece.end - piece.start) as usize + 64;
            // SAFETY: they have been probed.
            self.pieces.push((piece.start, unsafe { shared(&piece) }.into()));
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// `thread` is as the launch has left it, and `registers` are those that the loop goes on with.
    ///
    /// # Safety
    /// The launch has just ended.
    pub unsafe fn take_back(
        self,
        iterations: u64,
        thread: Thread,
        registers: Vec<Span>,
        arenas: Vec<Range<u64>>,
    ) -> Expectation {
        // SAFETY: the caller's promise: the launch has stored there.
        unsafe {
            let memory = self
                .pieces
                .iter()
                .map(|(start, old)| (*start, shared(&(*start..*start + old.len() as u64)).into()))
                .collect();
            self.pieces
                .iter()
                .rev()
                .for_each(|(start, old)| std::ptr::copy_nonoverlapping(old.as_ptr(), *start as *mut u8, old.len()));
            Expectation { iterations, memory, thread, registers, arenas }
        }
    }
}

impl Expectation {
    fn is_alike(&self, start: u64, expected: &[u8], found: &[u8]) -> bool {
        let is_stale_pointer = |at: usize| {
            let word = at
                .checked_sub((start as usize + at) % 8)
                .and_then(|first| expected.get(first..first + 8)?.try_into().ok());
            word.is_some_and(|word| self.arenas.iter().any(|arena| arena.contains(&u64::from_le_bytes(word))))
        };
        expected == found
            || expected.len() == found.len()
                && (0..found.len()).all(|at| expected[at] == found[at] || is_stale_pointer(at))
    }

    pub fn is_met_by(&self, thread: &Thread) -> bool {
        // SAFETY: only asks where the thread's own variable is.
        let errno = unsafe { libc::__errno_location() } as u64;
        let is_same = |(start, expected): &(u64, Vec<u8>)| {
            *start == errno || self.is_alike(*start, expected, &memory::copy(*start as usize, expected.len()))
        };
        self.memory.iter().all(is_same)
            && self.registers.iter().all(|span| {
                self.is_alike(span.start.into(), &self.thread.registers[span.range()], &thread.registers[span.range()])
            })
            && self.thread.errno == thread.errno
            && self.thread.floats.flags() == thread.floats.flags()
            && self.thread.floats.computes_like(&thread.floats, 0)
    }
}
