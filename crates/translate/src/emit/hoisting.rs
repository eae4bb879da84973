//! Takes checks out of the code that runs most: out of inner loops, and out of the iteration altogether.
//!
//! A stream's window is checked where its loop is entered and where it is left. One that stores may have run past its
//! window by then, and its chunk is given up. It cannot have left the chunk's memory, which has a guard page at each end.

use super::checks::{Held, anchor_bits, anchor_of, bias_of, member_of};
use super::emitter::Emitter;
use super::instruction::reserved_by;
use crate::analysis::blocks::BlockId;
use crate::analysis::body::Body;
use crate::analysis::frames::Base;
use crate::analysis::liveness::Liveness;
use crate::analysis::streams::{Bounds, Stream, streams};
use crate::decode::RSP;
use crate::graph::NodeId;
use crate::interface::{Anchor, Bias, Class, Member, Opening, Timing, WindowId, WindowUse};
use crate::layout::MAX_HELD;
use iced_x86::Register;
use std::collections::{BTreeMap, BTreeSet};

/// A stream that stores must not step over a guard page.
const MAX_STORING_STEP: u64 = 1024;
/// Fixed addresses this near each other share a window.
const MAX_FIXED_REACH: u64 = 1024;

pub type Edge = (BlockId, usize);

#[derive(Default)]
pub struct AtEdge {
    /// Of the loop that it leaves and of the one that it enters: the windows with their offsets, and the registers.
    pub leaving: Vec<(WindowId, i64)>,
    pub released: Vec<Held>,
    pub entering: Vec<(WindowId, i64)>,
    pub taken: Vec<Held>,
}

#[derive(Default)]
pub struct Hoisting {
    pub windows: BTreeMap<NodeId, (WindowId, Option<Held>)>,
    pub edges: BTreeMap<Edge, AtEdge>,
    /// For each block of a loop with streams: the registers that the checks at its exits need, and those that are held.
    pub pinned: BTreeMap<BlockId, u32>,
    pub held: BTreeMap<BlockId, u32>,
}

impl Hoisting {
    /// `class_of` gives the class of each access that the chunk makes and checks without waiting. `stops` are the
    /// gates and the kernels' sites.
    pub fn new(
        emitter: &mut Emitter,
        body: &Body,
        liveness: &Liveness,
        stops: &BTreeSet<NodeId>,
        class_of: &dyn Fn(NodeId) -> Option<Class>,
    ) -> Hoisting {
        let mut hoisting = Hoisting::default();
        hoisting.add_fixed(emitter, body, class_of);
        let stream_class = |node: NodeId| {
            let profile = &body.graph.nodes[node].profile;
            let is_alike = |class: &Class| !class.is_copy() || !profile.on_stack && !profile.in_arena;
            class_of(node)
                .filter(|class| is_alike(class) && !profile.needs_own_check && !hoisting.windows.contains_key(&node))
        };
        let mut all = streams(
            body,
            &[Class::Hull, Class::Strided, Class::Marked, Class::Owned, Class::Stack, Class::Arena],
            stream_class,
        );
        all.retain(|(class, stream)| match class {
            Class::Hull => true,
            Class::Strided => stream.is_exact(),
            _ => stream.is_on_every_trip && stream.largest_step().unsigned_abs() <= MAX_STORING_STEP,
        });
        // At a gate, such a stream has not told where it has been. A kernel moves it on.
        all.retain(|(_, stream)| {
            !stream.blocks.iter().flat_map(|id| &body.blocks[*id].nodes).any(|node| stops.contains(node))
        });
        let windows: Vec<WindowId> =
            all.iter().map(|(class, stream)| hoisting.add_stream(emitter, body, *class, stream)).collect();
        for ((_, stream), window) in all.iter().zip(windows) {
            let mut nodes = stream.blocks.iter().flat_map(|id| &body.blocks[*id].nodes);
            // A miss inside the loop may move the copies.
            let may_move = nodes.any(|node| {
                body.cells.accesses[*node] == crate::analysis::cells::Access::Checked
                    && !hoisting.windows.contains_key(node)
                    && class_of(*node).is_none_or(Class::is_copy)
            });
            if emitter.is_redirected(window) && !(may_move && emitter.windows[window].class.is_copy()) {
                hoisting.hold(body, liveness, stream, window);
            }
        }
        hoisting
    }

    /// Windows on variables that are no cells are opened before the chunk begins.
    fn add_fixed(&mut self, emitter: &mut Emitter, body: &Body, class_of: &dyn Fn(NodeId) -> Option<Class>) {
        let mut fixed = Vec::new();
        for node in body.nodes().filter(|node| {
            class_of(*node).is_some_and(Class::is_copy)
                && body.count(*node) > 0
                && !body.graph.nodes[*node].profile.needs_own_check
        }) {
            let Some((operand, frame)) = body.decoded(node).operand.zip(body.frame(node)) else { continue };
            let key = match frame.place_of(body.decoded(node)) {
                Some(place) if place.base == Base::Site => (Register::RSP, place.offset),
                Some(place) if place.base == Base::FramePointer => (Register::RBP, place.offset),
                None if matches!(bias_of(&operand), Bias::Absolute(_)) => (Register::None, operand.displacement),
                _ => continue,
            };
            fixed.extend((!body.graph.nodes[node].profile.on_stack).then_some((key, node)));
        }
        fixed.sort_unstable();
        let mut rest = &fixed[..];
        while let [((register, first), _), ..] = rest {
            let count =
                rest.partition_point(|((own, offset), _)| own == register && offset.abs_diff(*first) < MAX_FIXED_REACH);
            let (bias, origin) = match register {
                Register::None => (Bias::Absolute(*first as u64), *first),
                Register::RSP => (Bias::Stack, 0),
                _ => (Bias::None, 0),
            };
            let member = |((_, offset), node): &((Register, i64), NodeId)| {
                Some(Member { displacement: offset - origin, ..member_of(*node, &body.decoded(*node).operand?) })
            };
            let (anchor, members) =
                (anchor_of(*register, Register::None, 1), rest[..count].iter().filter_map(member).collect());
            let window = emitter.add_window(WindowUse {
                opening: Opening::AtStart,
                ..WindowUse::new(Class::Marked, Timing::InChunk, anchor, bias, members)
            });
            self.windows.extend(rest[..count].iter().map(|(_, node)| (*node, (window, None))));
            rest = &rest[count..];
        }
    }

    fn add_stream(&mut self, emitter: &mut Emitter, body: &Body, class: Class, stream: &Stream) -> WindowId {
        let member = |(node, displacement): &(NodeId, Bounds)| {
            let own = member_of(*node, &body.decoded(*node).operand?);
            Some(Member {
                displacement: displacement.least,
                len: own.len + displacement.most.abs_diff(displacement.least) as u32,
                ..own
            })
        };
        let anchor: Anchor = anchor_of(stream.base, stream.index, stream.scale);
        let (bias, members) = (
            if stream.base == Register::RSP { Bias::Stack } else { Bias::None },
            stream.accesses.iter().filter_map(member).collect(),
        );
        let is_tight = stream.accesses.iter().any(|(node, _)| body.graph.nodes[*node].profile.needs_tight_hull);
        let opening = Opening::ForStream { step: stream.largest_step(), trips: stream.trips };
        let window = emitter.add_window(WindowUse {
            opening,
            has_slack: !is_tight && stream.largest_step() != 0,
            ..WindowUse::new(class, Timing::InChunk, anchor, bias, members)
        });
        self.windows.extend(stream.accesses.iter().map(|(node, _)| (*node, (window, None))));
        stream.blocks.iter().for_each(|id| *self.pinned.entry(*id).or_default() |= anchor_bits(anchor));
        for (edge, offset, leads_out) in &stream.edges {
            let own = self.edges.entry(*edge).or_default();
            if *leads_out { &mut own.leaving } else { &mut own.entering }.push((window, *offset));
        }
        window
    }

    fn hold(&mut self, body: &Body, liveness: &Liveness, stream: &Stream, window: WindowId) {
        let (header, nodes) = (stream.blocks[0], || {
            stream.blocks.iter().flat_map(|id| &body.blocks[*id].nodes).map(|node| body.decoded(*node))
        });
        let (already, live) =
            (self.held.get(&header).copied().unwrap_or(0), liveness.at(crate::analysis::blocks::To::Block(header)));
        let taken =
            nodes().fold(already | self.pinned[&header] | 1 << RSP, |bits, decoded| bits | reserved_by(decoded));
        let spare: Vec<u32> = (0..16).filter(|number| taken >> number & 1 == 0).collect();
        // Checks borrow what is free, so a live register is taken first.
        let Some(number) = spare
            .iter()
            .max_by_key(|number| live.0 >> **number & 1)
            .filter(|_| spare.len() > 2 && (already.count_ones() as usize) < MAX_HELD)
        else {
            return;
        };
        let operands = || stream.accesses.iter().filter_map(|(node, _)| body.decoded(*node).operand);
        let is_steady = |register: &Register| {
            *register != Register::None
                && (*register == Register::RSP
                    || nodes().all(|decoded| decoded.written_registers() >> register.number() & 1 == 0))
        };
        let is_in_all = |register: &Register| {
            operands().all(|own| own.base == *register || own.index == *register && own.scale == 1)
                && operands().all(|own| own.base != own.index)
        };
        let with = [stream.base, stream.index].into_iter().filter(is_steady).find(is_in_all);
        let slot = (live.0 >> number & 1 == 1).then_some(already.count_ones() as usize);
        let held = Held { window, register: super::assembler::general(*number), with, slot };
        stream.blocks.iter().for_each(|id| *self.held.entry(*id).or_default() |= 1 << number);
        stream.accesses.iter().for_each(|(node, _)| _ = self.windows.insert(*node, (window, Some(held))));
        for (edge, _, leads_out) in &stream.edges {
            let own = self.edges.entry(*edge).or_default();
            if *leads_out { &mut own.released } else { &mut own.taken }.push(held);
        }
    }
}
