//! The inner loops at which a chunk stops for a proved kernel to run.
//!
//! The kernel does what the loop's instructions would, so all that is known of those still holds. But it also covers
//! paths that have not been seen, so it is held to the registers and cells that the known ones use.

use super::blocks::{BlockId, cycles_through};
use super::body::Body;
use super::carried::Carriage;
use super::frames::{Base, Place};
use super::needs::Needs;
use crate::graph::NodeId;
use crate::span::{Bytes, Span};

pub struct KernelSite {
    pub node: NodeId,
    pub address: u64,
    /// Whether the frame pointer is that of the loop's own function, which translated code may not keep.
    pub has_outer_frame_pointer: bool,
    readable: Bytes,
    writable: Bytes,
}

impl KernelSite {
    /// Whether the chunk has the true value there.
    pub fn may_read(&self, span: Span) -> bool {
        self.readable.has_all(span)
    }

    /// Whether a value that is put there reaches all that needs it.
    pub fn may_write(&self, span: Span) -> bool {
        self.writable.has_all(span)
    }
}

/// `conditional` are the bytes that count only if the block that writes them says so.
pub fn kernel_sites(body: &Body, needs: &Needs, carriage: &Carriage, conditional: &Bytes) -> Vec<KernelSite> {
    let site = |id: BlockId| {
        let node = Some(body.blocks[id].nodes[0]).filter(|node| body.graph.nodes[*node].profile.has_kernel)?;
        let frame = body.frame(node).filter(|frame| frame.stack.base != Base::Entering(id))?;
        let around = cycles_through(&body.blocks, id);
        let (mut readable, mut writable) = (needs.entering[id].used.clone(), body.no_bytes());
        for node in around.iter().flat_map(|id| &body.blocks[*id].nodes) {
            let is_put_off = carriage.deferral.as_ref().is_some_and(|deferral| deferral.steps.contains_key(node));
            (!is_put_off && !carriage.gates.contains(node)).then_some(())?;
            body.outputs(*node).for_each(|span| writable.add(span));
        }
        body.cells.list.iter().filter(|cell| !cell.is_written).for_each(|cell| readable.add(cell.span));
        let late = carriage.deferral.as_ref().map_or(body.no_bytes(), |deferral| deferral.entering[id].clone());
        Some(KernelSite {
            node,
            address: body.graph.address(node),
            has_outer_frame_pointer: frame.frame_pointer == Some(Place { base: Base::FramePointer, offset: 0 }),
            // What is in use here has been written before, which has said so.
            writable: writable.without(&late).without(&conditional.without(&readable)),
            readable: readable.without(&late),
        })
    };
    (1..body.blocks.len()).filter_map(site).collect()
}
