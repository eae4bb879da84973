//! A chunk's memory, for what the runtime does on its behalf.

use crate::bulk::{Memory, Use};
use crate::runs::Run;
use crate::sandbox::{Sandbox, Zone};
use crate::setback::Setback;
use crate::traps;
use crate::windows::{Claim, Windows};
use outboard_translate::{NodeId, Plan};
use std::ops::Range;

/// Reads by `memcpy` that are this near each other share a claim.
const BULK_REACH: u64 = 256;

pub struct Reach<'a> {
    pub sandbox: &'a mut Sandbox,
    pub windows: &'a mut Windows,
    pub plan: &'a Plan,
    /// Whether reads are marked, and not claimed.
    pub is_exact: bool,
}

impl Memory for Reach<'_> {
    fn sandbox(&mut self) -> &mut Sandbox {
        self.sandbox
    }

    fn locate(&mut self, node: NodeId, bytes: &Range<u64>, usage: Use) -> Result<u64, Setback> {
        let Reach { sandbox, windows, .. } = self;
        let (zone, _, delta) = sandbox.zone_of(bytes)?;
        if zone != Zone::Shared {
            return Ok(bytes.start.wrapping_add_signed(delta));
        }
        sandbox.territory.around(bytes, false)?;
        if usage == Use::Read && !self.is_exact && sandbox.overlay.holding(bytes).is_empty() {
            windows.claim(Claim { node, run: Run::of(bytes.clone()), is_late: false, writes: false }, BULK_REACH);
            return traps::can_read(bytes).then_some(bytes.start).ok_or(Setback::Fault);
        }
        let (extent, has_moved) = sandbox
            .overlay
            .cover(bytes, bytes, matches!(usage, Use::Read | Use::Fill))
            .map(|(extent, has_moved)| (extent.clone(), has_moved))?;
        if has_moved {
            windows.follow(sandbox, &self.plan.windows, &extent.bytes, extent.delta, false);
        }
        match usage {
            Use::Prepare | Use::Fill => {}
            Use::Read => extent.mark_read(bytes),
            Use::Write => extent.mark_written(bytes),
        }
        Ok(bytes.start.wrapping_add_signed(extent.delta))
    }
}
