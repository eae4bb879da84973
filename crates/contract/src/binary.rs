//! A compiled kernel and how to call it.

use serde::{Deserialize, Serialize};

/// Position-independent code for `extern "C" fn(arguments: *const u64, member: *const u64)`.
///
/// The arguments are the kernel's sizes, scalars, array pointers and function pointers, in that order. Every
/// thread of a team calls the entry, each with its own `member` record, whose words are listed in [`Slot`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Binary {
    pub image: Vec<u8>,
    pub entry: usize,
    /// Offsets in the image that need the address of a C library function.
    pub imports: Vec<(usize, String)>,
    /// Private memory for each thread, aligned to 64 bytes.
    pub scratch_bytes: usize,
    /// Outer iterations that one thread takes at a time. A launch should give each thread a few of these.
    pub granule: u64,
    /// With fewer outer iterations, only the code for the edges runs.
    pub outer_block: u64,
    pub parallel: bool,
}

/// The words of a team member's record. Each function takes the record as its first argument.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Thread,
    Threads,
    Scratch,
    /// Points at this thread's `errno`.
    Errno,
    /// `() -> i64`: the next unclaimed task since the last barrier.
    Claim,
    /// `()`: waits for the whole team.
    Barrier,
    /// `(task, step)`: waits until `task` has posted `step` or a later one.
    Wait,
    /// `(task, step)`
    Post,
    /// `(time: *const i64, len)`: a call has set `errno`. The one that is latest in the original order wins.
    NoteErrno,
    /// Zero, until the thread has met an `escape` that holds.
    Escaped,
}
