//! The entry for a loop that is short and called very often: its guard as machine code, and then its vectors.

mod entry;
mod ladder;

pub use entry::Entry;
pub use ladder::ladder;
