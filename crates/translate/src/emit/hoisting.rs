//! Takes checks out of the code that runs most: out of inner loops, and out of the iteration altogether.
//!
//! A stream's window is checked where its loop is entered and where it is left. One that stores may have run past its
//! window by then, and its chunk is given up. It cannot have left the chunk's memory, which has a guard page at each end.

use super::assembler::{address, general};
use super::checks::{anchor_of, bias_of, member_of};
use super::emitter::Emitter;
use super::holdings::{Holding, Value};
use super::instruction::{reserved_beside_address, reserved_by};
use super::operands::cell_memory;
use super::windows::{addend_bits, anchor_bits};
use crate::analysis::blocks::{BlockId, To};
use crate::analysis::body::Body;
use crate::analysis::cells::Access;
use crate::analysis::frames::Base;
use crate::analysis::inner_loops::{InnerLoop, inner_loops};
use crate::analysis::liveness::Liveness;
use crate::analysis::streams::{Stream, streams};
use crate::analysis::sums::{Bounds, Loaded, Sum};
use crate::decode::RSP;
use crate::graph::NodeId;
use crate::interface::{Anchor, Bias, Class, Member, Opening, SLACK_REACH, Timing, WindowId, WindowUse};
use crate::layout::MAX_HELD;
use iced_x86::{MemoryOperand, Register};
use std::collections::{BTreeMap, BTreeSet};

/// A stream that stores must not step over a guard page.
const MAX_STORING_STEP: u64 = 1024;
/// Fixed addresses this near each other share a window.
const MAX_FIXED_REACH: u64 = 1024;
/// A table is copied from its start, so it must be small.
const MAX_COPIED_TABLE_BYTES: u64 = 32 << 10;

pub type Edge = (BlockId, usize);

/// How an access is checked, if the chunk does that without waiting.
type KindOf<'a> = &'a dyn Fn(NodeId) -> Option<(Class, Timing)>;

/// A register that an inner loop does not use, and that holds a window's delta meanwhile.
#[derive(Clone, Copy)]
pub struct Held {
    pub holding: Holding,
    /// Where its own value waits, if that is live.
    pub slot: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct StreamEnd {
    pub window: WindowId,
    pub offset: i64,
    /// The second register is taken from the first for the check.
    pub step_back: Option<[Register; 2]>,
}

#[derive(Default)]
pub struct AtEdge {
    /// Of the loop that it leaves.
    pub leaving: Vec<StreamEnd>,
    pub released: Vec<Held>,
    /// Of the loop that it enters: the windows of streams and tables.
    pub entering: Vec<WindowId>,
    pub taken: Vec<Held>,
}

#[derive(Default)]
pub struct Hoisting {
    pub windows: BTreeMap<NodeId, WindowId>,
    pub edges: BTreeMap<Edge, AtEdge>,
    /// For each block of an inner loop: the registers that the checks at its exits need, and those that are held.
    pub pinned: BTreeMap<BlockId, u32>,
    pub held: BTreeMap<BlockId, Vec<Holding>>,
}

impl Hoisting {
    /// `stops` are the gates and the kernels' sites.
    pub fn new(
        emitter: &mut Emitter,
        body: &Body,
        liveness: &Liveness,
        stops: &BTreeSet<NodeId>,
        kind_of: KindOf,
    ) -> Hoisting {
        let mut hoisting = Hoisting::default();
        hoisting.add_fixed(emitter, body, kind_of);
        // At a gate, a stream has not told where it has been. A kernel moves it on.
        for inner in inner_loops(body).into_iter().filter(|inner| !inner.nodes().any(|node| stops.contains(&node))) {
            hoisting.add_streams(emitter, body, &inner, kind_of);
            hoisting.add_tables(emitter, body, &inner, kind_of);
            let windows: BTreeSet<WindowId> =
                inner.nodes().filter_map(|node| hoisting.windows.get(&node).copied()).collect();
            for window in
                windows.into_iter().rev().filter(|window| inner.is_innermost && emitter.is_redirected(*window))
            {
                hoisting.hold(body, liveness, &inner, window);
            }
        }
        hoisting
    }

    pub fn held_in(&self, block: Option<BlockId>) -> &[Holding] {
        block.and_then(|id| self.held.get(&id)).map_or(&[], Vec::as_slice)
    }

    fn open_kind(&self, body: &Body, node: NodeId, kind_of: KindOf) -> Option<(Class, Timing)> {
        let profile = &body.graph.nodes[node].profile;
        let is_alike = |class: Class| !class.is_copy() || !profile.on_stack && !profile.in_arena;
        kind_of(node)
            .filter(|(class, _)| is_alike(*class) && !profile.needs_own_check && !self.windows.contains_key(&node))
    }

    fn add_streams(&mut self, emitter: &mut Emitter, body: &Body, inner: &InnerLoop, kind_of: KindOf) {
        let kinds: BTreeSet<(Class, Timing)> =
            inner.nodes().filter_map(|node| self.open_kind(body, node, kind_of)).collect();
        for kind in kinds {
            let is_bounded = |stream: &Stream| match kind.0 {
                Class::Hull => true,
                Class::Strided => stream.is_exact() && stream.anchor.loads().next().is_none(),
                _ => {
                    stream.stride.is_none()
                        && stream.is_on_every_trip
                        && stream.largest_step().unsigned_abs() <= MAX_STORING_STEP
                }
            };
            // What a stream with a copy adds to its address must be as steady as a register, or it could store anywhere.
            let only_reads = |node| [Some(kind), kind_of(node)] == [Some((Class::Hull, Timing::InChunk)); 2];
            let streams = streams(inner, &|node| self.open_kind(body, node, kind_of) == Some(kind), &only_reads);
            streams
                .into_iter()
                .filter(is_bounded)
                .for_each(|stream| self.add_stream(emitter, body, inner, kind, &stream));
        }
    }

    fn add_tables(&mut self, emitter: &mut Emitter, body: &Body, inner: &InnerLoop, kind_of: KindOf) {
        let mut tables: Vec<WindowId> = Vec::new();
        for node in inner.nodes() {
            let profile = &body.graph.nodes[node].profile;
            let (Some(operand), Some((class, timing)), Some(bytes)) =
                (body.decoded(node).operand, self.open_kind(body, node, kind_of), profile.table_bytes())
            else {
                continue;
            };
            let is_plain =
                bias_of(&operand) == Bias::None && operand.base != Register::None && operand.index != Register::None;
            let is_affordable =
                matches!(class, Class::Hull | Class::Arena) || class.is_copy() && bytes <= MAX_COPIED_TABLE_BYTES;
            let skipped = bytes - profile.span().map_or(0, |span| span.end - span.start);
            let is_apart = match class {
                Class::Hull => body.has_room_around(node, [skipped, 0]) && !body.is_restless(node),
                _ => class != Class::Owned || skipped == 0,
            };
            if !is_plain || !is_affordable || !is_apart || !inner.is_steady(operand.base) || profile.needs_full_check {
                continue;
            }
            let (anchor, member) = (anchor_of(operand.base, operand.index, operand.scale), member_of(node, &operand));
            let is_same = |window: &WindowId| {
                let own = &emitter.windows[*window];
                (own.class, own.timing, own.anchor) == (class, timing, anchor)
                    && own.members[0].displacement.abs_diff(member.displacement) < 64
            };
            let window = tables.iter().copied().find(is_same).unwrap_or_else(|| {
                let usage = WindowUse::new(class, timing, anchor, Bias::None, Vec::new());
                tables.push(emitter.add_window(WindowUse { opening: Opening::ForTable, is_lean: true, ..usage }));
                tables[tables.len() - 1]
            });
            emitter.windows[window].members.push(member);
            self.windows.insert(node, window);
            inner.order.iter().for_each(|id| *self.pinned.entry(*id).or_default() |= 1 << operand.base.number());
        }
        for (edge, ..) in inner.crossings().into_iter().filter(|(.., leads_out)| !leads_out && !tables.is_empty()) {
            self.edges.entry(edge).or_default().entering.extend(&tables);
        }
    }

    /// Windows on variables that are no cells are opened before the chunk begins.
    fn add_fixed(&mut self, emitter: &mut Emitter, body: &Body, kind_of: KindOf) {
        let mut fixed = Vec::new();
        for node in body.nodes().filter(|node| {
            kind_of(*node).is_some_and(|(class, _)| class.is_copy())
                && body.count(*node) > 0
                && !body.graph.nodes[*node].profile.needs_own_check
        }) {
            let Some((operand, frame)) = body.decoded(node).operand.zip(body.frame(node)) else { continue };
            let key = match frame.place_of(body.decoded(node)) {
                Some(place) if place.base == Base::Site && operand.base == Register::RSP => {
                    (Register::RSP, place.offset)
                }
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
            self.windows.extend(rest[..count].iter().map(|(_, node)| (*node, window)));
            rest = &rest[count..];
        }
    }

    fn add_stream(
        &mut self,
        emitter: &mut Emitter,
        body: &Body,
        inner: &InnerLoop,
        (class, timing): (Class, Timing),
        stream: &Stream,
    ) {
        let member = |(node, displacement): &(NodeId, Bounds)| {
            let own = member_of(*node, &body.decoded(*node).operand?);
            Some(Member {
                displacement: displacement.least,
                len: own.len + displacement.most.abs_diff(displacement.least) as u32,
                ..own
            })
        };
        let Sum { base, index, scale, .. } = stream.anchor;
        let addend = |loaded| match loaded {
            Loaded::Cell(span) => cell_memory(body, inner.first(), span),
            Loaded::At(base, index, scale, displacement) => address(base, index, scale, displacement),
        };
        let addends: Vec<MemoryOperand> = stream.anchor.loads().map(addend).collect();
        let anchor = Anchor { is_computed: !addends.is_empty(), ..anchor_of(base, index, scale) };
        let bias = if base == Register::RSP { Bias::Stack } else { Bias::None };
        let members = stream.accesses.iter().filter_map(member).collect();
        let nodes = || stream.accesses.iter().map(|(node, _)| *node);
        let profiles = || nodes().map(|node| &body.graph.nodes[node].profile);
        let (step, is_in_chunk) = (stream.largest_step(), timing == Timing::InChunk);
        let ahead = if step < 0 { [SLACK_REACH, 0] } else { [0, SLACK_REACH] };
        let is_restless = is_in_chunk && nodes().any(|node| body.is_restless(node));
        let usage = WindowUse {
            opening: Opening::ForStream { step, trips: stream.trips },
            has_slack: step != 0
                && is_in_chunk
                && profiles().all(|own| !own.needs_tight_hull)
                && nodes().all(|node| body.has_room_around(node, ahead)),
            is_lean: step != 0
                && class == Class::Hull
                && is_in_chunk
                && !is_restless
                && profiles().all(|own| own.hulls.len() == 1 && !own.needs_full_check),
            ..WindowUse::new(class, timing, anchor, bias, members)
        };
        let window = emitter.add_window_with_spares(usage, is_restless);
        let needed = anchor_bits(anchor) | addend_bits(&addends);
        emitter.addends.insert(window, addends);
        self.windows.extend(stream.accesses.iter().map(|(node, _)| (*node, window)));
        let needed = stream.stride.iter().fold(needed, |bits, [_, stride]| bits | 1 << stride.number());
        inner.order.iter().for_each(|id| *self.pinned.entry(*id).or_default() |= needed);
        let is_still = stream.stride.is_none() && stream.step.is_exact() && step == 0;
        for &(edge, offset, leads_out) in stream.edges.iter().filter(|(.., leads_out)| !(*leads_out && is_still)) {
            let own = self.edges.entry(edge).or_default();
            match (leads_out, stream.stride) {
                (false, _) => own.entering.push(window),
                (true, None) => own.leaving.push(StreamEnd { window, offset, step_back: None }),
                (true, stride) => {
                    own.leaving.push(StreamEnd { window, offset: 0, step_back: stride.filter(|_| offset < 0) })
                }
            }
        }
    }

    fn hold(&mut self, body: &Body, liveness: &Liveness, inner: &InnerLoop, window: WindowId) {
        let header = inner.order[0];
        let (already, live) = (self.held.get(&header).map_or(&[][..], Vec::as_slice), liveness.at(To::Block(header)));
        let used = inner.nodes().fold(1 << RSP, |bits, node| match body.cells.accesses[node] {
            Access::Cell(_) | Access::Transient(_) => bits | reserved_beside_address(body.decoded(node)),
            _ => bits | reserved_by(body.decoded(node)),
        });
        let taken = already
            .iter()
            .fold(used | self.pinned.get(&header).unwrap_or(&0), |bits, holding| bits | holding.registers());
        let spare: Vec<u32> = (0..16).filter(|number| taken >> number & 1 == 0).collect();
        // Checks borrow what is free, so a live register is taken first.
        let best = spare.iter().max_by_key(|number| live.0 >> **number & 1);
        let Some(number) = best.filter(|_| spare.len() > 1 && already.len() < MAX_HELD) else { return };
        let operands = || {
            inner
                .nodes()
                .filter(|node| self.windows.get(node) == Some(&window))
                .filter_map(|node| body.decoded(node).operand)
        };
        let is_in_all = |register: &Register| {
            *register != Register::None
                && inner.is_steady(*register)
                && operands().all(|own| {
                    (own.base == *register || own.index == *register && own.scale == 1) && own.base != own.index
                })
        };
        let with = operands().take(1).flat_map(|own| [own.base, own.index]).find(is_in_all);
        if with.is_none() && operands().all(|own| own.base != Register::None && own.index != Register::None) {
            return;
        }
        let holding = Holding { register: general(*number), value: Value::Delta { window, with } };
        let held = Held { holding, slot: (live.0 >> number & 1 == 1).then_some(already.len()) };
        for id in &inner.order {
            self.held.entry(*id).or_default().push(holding);
            *self.pinned.entry(*id).or_default() |= with.map_or(0, |own| 1 << own.number());
        }
        for (edge, _, leads_out) in inner.crossings() {
            let own = self.edges.entry(edge).or_default();
            if leads_out { &mut own.released } else { &mut own.taken }.push(held);
        }
    }
}
