//! Finds the accesses of an inner loop that go one way through memory. Their first and last addresses bound them all.

use super::blocks::BlockId;
use super::inner_loops::{Crossing, InnerLoop};
use super::sums::{self, Bounds, Loaded, Sum, Values, join};
use crate::graph::NodeId;
use iced_x86::{Code, Register};
use std::collections::BTreeMap;

/// Accesses from one anchor are one stream if they lie within so many bytes.
const MAX_REACH: u64 = 512;

pub struct Stream {
    pub anchor: Sum,
    /// What a trip adds to it. It never has both signs.
    pub step: Bounds,
    /// Instead of that: the anchor's one register that moves, and the register that each trip adds to it once.
    pub stride: Option<[Register; 2]>,
    /// How often the loop was seen to go round.
    pub trips: u64,
    pub is_on_every_trip: bool,
    /// Each, with its displacement from the anchor.
    pub accesses: Vec<(NodeId, Bounds)>,
    /// For each edge into the loop or out of it: what to add to the anchor there, in strides if it has one, and whether
    /// it leads out.
    pub edges: Vec<Crossing>,
}

impl Stream {
    pub fn largest_step(&self) -> i64 {
        if self.step.least < 0 { self.step.least } else { self.step.most }
    }

    pub fn is_exact(&self) -> bool {
        self.stride.is_none()
            && self.step.is_exact()
            && self.accesses.iter().all(|(_, displacement)| displacement.is_exact())
    }
}

struct Motion<'a> {
    inner: &'a InnerLoop<'a>,
    /// At the end of each block, and of a trip.
    leaving: BTreeMap<BlockId, Values>,
    /// Before each instruction that has an operand in memory, with its block's position.
    before: Vec<(NodeId, usize, Values)>,
}

/// How far an anchor has moved since the header.
fn moved(values: &Values, anchor: Sum) -> Option<Bounds> {
    let of = |register: Register| match register {
        Register::None | Register::RSP => Some(Bounds::exactly(0)),
        _ => values[register.number()].filter(|value| value.sum == Sum::of(register)).map(|value| value.offset),
    };
    Some(of(anchor.base)?.plus(of(anchor.index)?, anchor.scale))
}

/// The instruction's operand, if the loop cannot change it, and a check may load it before the loop.
fn steady_operand(inner: &InnerLoop, node: NodeId, may_load_early: bool) -> Option<Loaded> {
    let own = inner.body.decoded(node).operand.filter(|own| own.len == 8 && !own.is_thread_local)?;
    if let Some(span) = inner.body.cells.cell_of(node) {
        return inner.has_steady_cell(span).then_some(Loaded::Cell(span));
    }
    let is_steady = inner.is_steady(own.base) && inner.is_steady(own.index);
    (may_load_early && is_steady && ![Register::None, Register::RSP].contains(&own.base)).then_some(Loaded::At(
        own.base,
        own.index,
        own.scale,
        own.displacement,
    ))
}

impl<'a> Motion<'a> {
    fn new(inner: &'a InnerLoop<'a>, only_reads: &dyn Fn(NodeId) -> bool) -> Motion<'a> {
        let (body, start) = (inner.body, sums::at_header());
        let mut own = Motion { inner, leaving: BTreeMap::new(), before: Vec::new() };
        for (position, id) in inner.order.iter().copied().enumerate() {
            let mut values = own.entering(id).unwrap_or(start);
            for node in &body.blocks[id].nodes {
                own.before.extend(body.decoded(*node).operand.map(|_| (*node, position, values)));
                // What the header loads, each trip does.
                sums::step(&mut values, body, *node, steady_operand(inner, *node, position == 0 && only_reads(*node)));
            }
            own.leaving.insert(id, values);
        }
        own
    }

    /// From inside the loop.
    fn entering(&self, id: BlockId) -> Option<Values> {
        self.inner.body.blocks[id].previous.iter().filter_map(|from| self.leaving.get(from).copied()).reduce(join)
    }

    /// A stream with only this access, whose step is in a register. It moves one way, even if not on every trip.
    fn strided_stream_of(&self, node: NodeId) -> Option<Stream> {
        let operand =
            self.inner.body.decoded(node).operand.filter(|own| !own.is_thread_local && own.base != own.index)?;
        let [moving, other] = if self.inner.is_steady(operand.base) {
            [operand.index, operand.base]
        } else {
            [operand.base, operand.index]
        };
        let stride_of = |writer: NodeId| {
            let (decoded, instruction) =
                (self.inner.body.decoded(writer), &self.inner.body.decoded(writer).instruction);
            let is_sum =
                matches!(instruction.code(), Code::Add_r64_rm64 | Code::Add_rm64_r64) && decoded.operand.is_none();
            Some(instruction.op1_register())
                .filter(|stride| is_sum && *stride != Register::RSP && self.inner.is_steady(*stride))
        };
        let stride = stride_of(self.inner.writers(moving).next().filter(|_| self.inner.is_steady(other))?.0)?;
        self.inner.writers(moving).all(|(writer, _)| stride_of(writer) == Some(stride)).then_some(())?;
        // Only where the access is always followed by a step may the last be taken back.
        let follows = |id: BlockId| {
            let rest = self.inner.body.blocks[id].nodes.iter().skip_while(|own| **own != node);
            self.inner.writers(moving).any(|(writer, _)| rest.clone().skip(1).any(|own| *own == writer))
        };
        let is_followed = self.inner.order.iter().copied().any(follows);
        Some(Stream {
            anchor: Sum { index: operand.index, scale: operand.scale, ..Sum::of(operand.base) },
            step: Bounds::exactly(0),
            stride: Some([moving, stride]),
            trips: self.inner.trips(),
            is_on_every_trip: false,
            accesses: vec![(node, Bounds::exactly(operand.displacement))],
            edges: self.inner.edges(|_, _| Some(-i64::from(is_followed)))?,
        })
    }

    /// A stream with only this access. `position` is that of its block.
    fn stream_of(&self, node: NodeId, position: usize, values: &Values) -> Option<Stream> {
        let (body, header) = (self.inner.body, self.inner.order[0]);
        let operand = body
            .decoded(node)
            .operand
            .filter(|own| !own.is_thread_local && (own.base, own.index) != (Register::None, Register::None))?;
        let address = sums::address(values, operand.base, operand.index, operand.scale, operand.displacement)?;
        let moved = |values: &Values| moved(values, address.sum);
        let step = moved(&self.entering(header)?).filter(|step| step.least >= 0 || step.most <= 0)?;
        // An exit that comes before all the accesses ends a trip that had none.
        let edges = self.inner.edges(|at, id| {
            let back = moved(&self.leaving[&id])?.plus(step, u32::from(at < position));
            Some(if step.least < 0 { -back.most } else { -back.least })
        })?;
        let (accesses, trips) = (vec![(node, address.offset)], self.inner.trips());
        Some(Stream { anchor: address.sum, step, stride: None, trips, is_on_every_trip: false, accesses, edges })
    }

    fn streams(&self, is_wanted: &impl Fn(NodeId) -> bool) -> Vec<Stream> {
        let mut streams: Vec<Stream> = Vec::new();
        for stream in self.before.iter().filter(|(node, ..)| is_wanted(*node)).filter_map(|(node, position, values)| {
            self.stream_of(*node, *position, values).or_else(|| self.strided_stream_of(*node))
        }) {
            let is_same = |own: &&mut Stream| {
                own.anchor == stream.anchor
                    && (own.stride.is_none() && stream.stride.is_none()
                        || own.stride == stream.stride && own.edges == stream.edges)
                    && own.accesses[0].1.least.abs_diff(stream.accesses[0].1.least) < MAX_REACH
            };
            match streams.iter_mut().find(is_same) {
                Some(earlier) => earlier.accesses.extend(stream.accesses),
                None => streams.push(stream),
            }
        }
        let header = &self.inner.body.blocks[self.inner.order[0]];
        for stream in &mut streams {
            let has_access =
                |id: &BlockId| stream.accesses.iter().any(|(node, _)| self.inner.body.blocks[*id].nodes.contains(node));
            stream.is_on_every_trip = has_access(&self.inner.order[0])
                || header.previous.iter().filter(|from| self.inner.order.contains(from)).all(has_access);
        }
        streams
    }
}

/// Only an innermost loop has any. `only_reads` tells the loads whose chunk is discarded if their bytes change.
pub fn streams(
    inner: &InnerLoop,
    is_wanted: &impl Fn(NodeId) -> bool,
    only_reads: &dyn Fn(NodeId) -> bool,
) -> Vec<Stream> {
    if inner.is_innermost { Motion::new(inner, only_reads).streams(is_wanted) } else { Vec::new() }
}
