//! What it takes to keep a kernel's stores from the program until they are known to be the original's.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stores {
    /// Whether the kernel may escape, after it has stored to cells that the original will never touch.
    pub may_escape: bool,
    /// Arrays whose cells may tell another thread that the others are ready, in the order in which they may be shown.
    /// On x86 such a store is an ordinary move.
    pub possible_flags: Vec<usize>,
    /// Whether such cells may lie among their data, so that only the original shows them in order.
    pub has_flag_field: bool,
}
