//! Why a chunk did not count. None of these has changed anything.

use crate::runs::Run;
use outboard_translate::interface::Stop;
use outboard_translate::{Home, Location, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    Stopped(Stop),
    Fault,
    /// It needed more memory than a chunk has.
    Full,
    /// It was given up, for a signal or because it took too long.
    Abandoned,
    /// It touched memory that another process may have, or that has a second address.
    SharedMemory,
    /// An access went to the stack, to the arena or elsewhere, and its check does not allow that.
    Misplaced(NodeId),
    /// A stream has run past its window, with this access if that is known.
    Overran(Option<NodeId>),
    /// The chunk has counted, but this access has kept leaving its owned window.
    Unowned(NodeId),
    /// The chunk has kept stopping at this site for a kernel that then did not run.
    IdleKernel(NodeId),
    /// The hull of a load has bytes that the chunk wrote, or with `is_own` false, that an earlier one did.
    Overlap {
        load: NodeId,
        claim: Run,
        written: Run,
        is_own: bool,
    },
    /// A pointer reached a cell.
    Aliased(Location),
    /// The chunk touched bytes that an access at the commit does too, with this load if that is known.
    OutOfOrder {
        late: NodeId,
        bytes: Run,
        load: Option<NodeId>,
    },
    /// This call of the allocator gave a block that outlives the chunk, or was given one from before it.
    LastingBlock(NodeId),
    /// The address of a block from the arena would have been committed.
    LeakedAddress,
    /// It read these bytes, which an earlier chunk changed.
    Conflict(Run),
    Mispredicted(Home),
    /// It may have left a register or a cell as it was, which the plan takes every chunk to write.
    Unwritten,
    /// The floating-point modes, flags or x87 registers were others than it started with.
    FloatState,
    ScoutStopped,
}
