//! Where a loop is patched.

use crate::Evidence;
use serde::{Deserialize, Serialize};

/// Code that runs once per outer iteration, and that the agent replaces with a jump.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// From the module's base.
    pub offset: u64,
    /// At least five bytes of whole instructions.
    pub bytes: Vec<u8>,
    /// The same instructions, with a short branch made long, as they would be at the site.
    pub moved: Vec<u8>,
    /// Where in `moved` there are 32-bit distances from the instruction pointer.
    pub relative: Vec<usize>,
    /// Set when the jump covers several instructions. A jump that changes more than the first is then written only
    /// while the process's one thread is elsewhere, and either in no signal handler or in this function, given as
    /// offsets.
    pub only_within: Option<(u64, u64)>,
    /// Whether other code may jump to one of the later instructions, so that they must always stay as they are.
    pub may_be_entered: bool,
    /// The length of the first instruction.
    pub first_len: usize,
    /// Set for an innermost loop that can be copied.
    pub body: Option<Body>,
}

/// A copy of a whole loop, with each instruction where the loop has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Body {
    /// The offset in the module that the first byte stands for.
    pub start: u64,
    pub bytes: Vec<u8>,
    /// Where in `bytes` there are 32-bit distances to data.
    pub relative: Vec<usize>,
    /// Where there is room for the 32-bit distance of a jump out of the loop, and the offset that it must lead to.
    pub exits: Vec<(usize, u64)>,
    /// The loop's instructions.
    pub original: Evidence,
}

impl Body {
    /// With these, the copy fits in one page with the rest of a trampoline.
    pub const MAX_BYTES: usize = 2048;
    pub const MAX_EXITS: usize = 6;
}
