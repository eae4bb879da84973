//! The memory through which translated code and its runtime talk. The code finds it at the base of `gs`.

use std::sync::atomic::AtomicU64;

/// Registers and cells, in the numbering of [`crate::Span`].
pub const STATE_BYTES: usize = 64 << 10;
pub const MAX_WINDOWS: usize = 32 << 10;
pub const MAX_COUNTERS: usize = 32 << 10;
pub const SPILL_SLOTS: usize = 10;
pub const MAX_HELD: usize = 5;
pub const MAX_STASHES: usize = 256;
pub const X87_SLOT_BYTES: usize = 16;

/// Each byte that a chunk keeps aside has a mark at this distance, which is [`WRITTEN`] once the chunk has written it.
pub const WRITE_MARKS: i64 = (16 << 20) + 1024;
/// And one here, which is not zero if the chunk has read the byte before it wrote it.
pub const READ_MARKS: i64 = 2 * WRITE_MARKS;
/// Here a copy has the value that it began with, and the stack has room for spilled registers.
pub const FIRST_VALUES: i64 = 3 * WRITE_MARKS;
pub const WRITTEN: u8 = 0xff;
/// While a loop is observed: written by an earlier iteration, and not yet by this one.
pub const WRITTEN_EARLIER: u8 = 0x01;

/// A recursive call keeps its real return address this far below the stack pointer, where no store can reach it.
pub const RETURN_STACK: i32 = 4 << 20;
/// A chunk that has gone wrong may take its stack pointer above the site's. A guard page comes after so many bytes.
pub const STACK_HEADROOM: i64 = 8192;
/// So far above the site's stack pointer are the code's [`Progress`], and then the cells of the loop's own frame.
pub const PROGRESS: i64 = STACK_HEADROOM + 8192;
pub const FRAME_CELLS: i64 = PROGRESS + 128;
pub const ARENA_BYTES: u64 = 4 << 20;
/// No function's fixed frame may be deeper than this.
pub const MAX_FRAME_BYTES: i64 = 1 << 20;

/// The addresses that some accesses may use without leaving translated code.
///
/// All are signed, and are those of an *anchor*: the accesses' base and scaled index, without their displacements.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Window {
    pub low: i64,
    pub high: i64,
    /// What to add to an address to find its bytes.
    pub delta: i64,
    /// A hull grows up to these by itself. A stream that starts between the first two may end between these.
    pub floor: i64,
    pub ceiling: i64,
    /// An anchor's distance from `origin` is a multiple of the stride if, times `reciprocal`, it is less than that.
    pub origin: i64,
    pub reciprocal: u64,
    /// Whether the bytes are in a copy, with marks.
    pub is_marked: u8,
    /// While a loop is observed: whether a load has found them written.
    pub saw_written: u8,
    /// Whether an access has found bytes that its own iteration had not written.
    pub saw_unwritten: u8,
}

/// A table's window has other uses for these fields: its base, how many entries are open, and how many may become so.
pub const TABLE_BASE: usize = std::mem::offset_of!(Window, low);
pub const TABLE_COUNT: usize = std::mem::offset_of!(Window, reciprocal);
pub const TABLE_LIMIT: usize = std::mem::offset_of!(Window, origin);

impl Window {
    pub fn on_table(base: u64, count: u64, limit: u64, delta: i64) -> Window {
        Window { low: base as i64, reciprocal: count, origin: limit as i64, delta, ..Window::CLOSED }
    }

    /// Gives its base and its count, and leaves none of its entries open.
    pub fn take_table(&mut self) -> (u64, u64) {
        (self.low as u64, std::mem::take(&mut self.reciprocal))
    }

    pub const CLOSED: Window = Window {
        low: i64::MAX,
        high: i64::MIN,
        delta: 0,
        floor: i64::MAX,
        ceiling: i64::MIN,
        origin: 0,
        reciprocal: 0,
        is_marked: 0,
        saw_written: 0,
        saw_unwritten: 0,
    };
}

/// What changes all the time. Processors pass a stored value to a later load at once, but not if `gs` is in its address.
#[repr(C)]
pub struct Progress {
    pub iterations: u64,
    /// The end of the log of operations that are put off.
    pub log: u64,
}

#[repr(C, align(64))]
pub struct Context {
    /// The number of the exit by which the code has left.
    pub exit: u64,
    pub host_stack_pointer: u64,
    pub host_address: u64,
    /// Where the code is to go on.
    pub address: u64,
    /// Another thread may lower it.
    pub limit: AtomicU64,
    /// Registers hold the original's addresses, but for the stack pointer. These convert that.
    pub to_private: i64,
    pub to_original: i64,
    /// The private stack pointer at the site, and the least that it may be without an exit.
    pub site_stack_pointer: u64,
    pub least_stack_pointer: u64,
    pub thread_pointer: u64,
    /// A jump's target.
    pub target: u64,
    /// While a loop is observed: the code for a link, and the addresses that arithmetic should not meet.
    pub onward: u64,
    pub watched_start: u64,
    pub watched_len: u64,
    pub spills: [u64; SPILL_SLOTS],
    /// A logged memory operand.
    pub operand: [u8; 64],
    pub state: [u8; STATE_BYTES],
    /// The callee-saved registers of a slice, over a call.
    pub stashes: [[u64; 6]; MAX_STASHES],
    /// The general registers that a scout has begun with.
    pub first_registers: [u64; 16],
    /// The x87 registers that only a replay has, from the bottom of the stack.
    pub late_x87: [[u8; X87_SLOT_BYTES]; 8],
    /// For the blocks that a plan asks about.
    pub has_run: [u8; MAX_COUNTERS],
    pub counters: [u64; MAX_COUNTERS],
    pub windows: [Window; MAX_WINDOWS],
}

const _: () =
    assert!(std::mem::offset_of!(Context, operand) % 64 == 0 && std::mem::offset_of!(Context, state) % 64 == 0);
