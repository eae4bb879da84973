//! Finds the accesses of an inner loop that go one way through memory. Their first and last addresses bound them all.

use super::blocks::{BlockId, To};
use super::body::Body;
use crate::decode::Decoded;
use crate::graph::NodeId;
use iced_x86::{Code, OpKind, Register};
use std::collections::BTreeMap;

const MAX_BLOCKS: usize = 32;
/// With fewer trips, two checks for each time round the outer loop are no better than one for each trip.
const LEAST_TRIPS: u64 = 3;
/// Accesses from one anchor are one stream if they lie within so many bytes.
const MAX_REACH: u64 = 512;

/// A number that is known to be between these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    pub least: i64,
    pub most: i64,
}

impl Bounds {
    fn exactly(value: i64) -> Bounds {
        Bounds { least: value, most: value }
    }

    fn plus(self, other: Bounds, scale: u32) -> Bounds {
        Bounds { least: self.least + i64::from(scale) * other.least, most: self.most + i64::from(scale) * other.most }
    }

    pub fn is_exact(self) -> bool {
        self.least == self.most
    }
}

/// A register's value at the loop's header, plus something.
#[derive(Clone, Copy)]
struct Value {
    register: Register,
    offset: Bounds,
}

type Values = [Option<Value>; 16];

pub type Crossing = ((BlockId, usize), i64, bool);

pub struct Stream {
    /// The anchor, in the registers that the header has.
    pub base: Register,
    pub index: Register,
    pub scale: u32,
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

fn step(values: &mut Values, decoded: &Decoded) {
    let instruction = &decoded.instruction;
    let target = instruction.op0_register();
    let from = |register: Register, bytes: i64| {
        let value = values[register.is_gpr64().then(|| register.number())?]?;
        Some(Value { offset: value.offset.plus(Bounds::exactly(bytes), 1), ..value })
    };
    let result = match instruction.code() {
        _ if instruction.op_count() == 0 || instruction.op0_kind() != OpKind::Register => None,
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 | Code::Add_RAX_imm32 => {
            from(target, instruction.immediate(1) as i64)
        }
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 | Code::Sub_RAX_imm32 => {
            from(target, -(instruction.immediate(1) as i64))
        }
        Code::Inc_rm64 => from(target, 1),
        Code::Dec_rm64 => from(target, -1),
        _ => [instruction.memory_base(), instruction.op1_register()].into_iter().find_map(|source| {
            from(source, decoded.offset_from(source).filter(|bytes| i32::try_from(*bytes).is_ok())?)
        }),
    };
    (0..16).filter(|number| decoded.written_registers() >> number & 1 == 1).for_each(|number| values[number] = None);
    if result.is_some() {
        values[target.number()] = result;
    }
}

fn join(a: Values, b: Values) -> Values {
    let both = |(a, b): (Value, Value)| {
        let offset = Bounds { least: a.offset.least.min(b.offset.least), most: a.offset.most.max(b.offset.most) };
        (a.register == b.register).then_some(Value { offset, ..a })
    };
    std::array::from_fn(|at| a[at].zip(b[at]).and_then(both))
}

/// The blocks of the innermost loop with this header, each after those that lead to it.
fn inner_loop(body: &Body, header: BlockId) -> Option<Vec<BlockId>> {
    let mut members = vec![header];
    let mut pending: Vec<BlockId> =
        body.blocks[header].previous.iter().copied().filter(|from| *from >= header).collect();
    (!pending.is_empty()).then_some(())?;
    while let Some(id) = pending.pop() {
        if !members.contains(&id) {
            (id != 0 && members.len() < MAX_BLOCKS).then_some(())?;
            members.push(id);
            pending.extend(&body.blocks[id].previous);
        }
    }
    let is_simple = |id: &BlockId| {
        body.blocks[*id].nodes.iter().map(|node| body.decoded(*node)).all(|own| !own.moves_stack() && !own.is_bulk())
    };
    // A real call or return has no edge on which to check.
    let is_jump = |id: &BlockId| {
        let last = &body.graph.nodes[body.blocks[*id].last()];
        !last.decoded.is_call() && !(last.decoded.is_return() && body.graph.is_recursive(last.call))
    };
    (members.iter().all(is_simple) && body.blocks[header].previous.iter().all(is_jump)).then_some(())?;
    let mut order = vec![header];
    while order.len() < members.len() {
        let is_ready =
            |id: &&BlockId| !order.contains(id) && body.blocks[**id].previous.iter().all(|from| order.contains(from));
        order.push(*members.iter().find(is_ready)?);
    }
    Some(order)
}

pub struct InnerLoop<'a> {
    body: &'a Body<'a>,
    /// With its header first.
    pub order: Vec<BlockId>,
    /// At the end of each block, and of a trip.
    leaving: BTreeMap<BlockId, Values>,
    /// Before each instruction that has an operand in memory, with its block's position.
    before: Vec<(NodeId, usize, Values)>,
}

/// How far an anchor has moved since the header.
fn moved(values: &Values, base: Register, index: Register, scale: u32) -> Option<Bounds> {
    let of = |register: Register| match register {
        Register::None => Some(Bounds::exactly(0)),
        _ => values[register.number()].filter(|value| value.register == register).map(|value| value.offset),
    };
    Some(of(base)?.plus(of(index)?, scale))
}

impl<'a> InnerLoop<'a> {
    fn new(body: &'a Body<'a>, order: Vec<BlockId>) -> InnerLoop<'a> {
        let start: Values = std::array::from_fn(|number| {
            Some(Value { register: Register::RAX + number as u32, offset: Bounds::exactly(0) })
        });
        let mut own = InnerLoop { body, order: order.clone(), leaving: BTreeMap::new(), before: Vec::new() };
        for (position, id) in order.into_iter().enumerate() {
            let mut values = own.entering(id).unwrap_or(start);
            for node in &body.blocks[id].nodes {
                own.before.extend(body.decoded(*node).operand.map(|_| (*node, position, values)));
                step(&mut values, body.decoded(*node));
            }
            own.leaving.insert(id, values);
        }
        own
    }

    /// From inside the loop.
    fn entering(&self, id: BlockId) -> Option<Values> {
        self.body.blocks[id].previous.iter().filter_map(|from| self.leaving.get(from).copied()).reduce(join)
    }

    /// `offset` is asked about each block that leads out, with its position.
    fn edges(&self, offset: impl Fn(usize, BlockId) -> Option<i64>) -> Option<Vec<Crossing>> {
        let (body, header, mut edges) = (self.body, self.order[0], Vec::new());
        for from in body.blocks[header].previous.iter().filter(|from| !self.order.contains(from)) {
            let entries = body.blocks[*from].edges.iter().enumerate().filter(|(_, to)| **to == To::Block(header));
            edges.extend(entries.map(|(edge, _)| ((*from, edge), 0, false)));
        }
        for (at, id) in self.order.iter().enumerate() {
            let leads_out = |to: &To| to.is_onward() && to.block().is_none_or(|block| !self.order.contains(&block));
            for (edge, _) in body.blocks[*id].edges.iter().enumerate().filter(|(_, to)| leads_out(to)) {
                edges.push(((*id, edge), offset(at, *id)?, true));
            }
        }
        edges.sort_unstable();
        edges.dedup();
        Some(edges)
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.order.iter().flat_map(|id| &self.body.blocks[*id].nodes).copied()
    }

    /// Each with its block's position.
    fn writers(&self, register: Register) -> impl Iterator<Item = (NodeId, usize)> {
        let nodes = self
            .order
            .iter()
            .enumerate()
            .flat_map(|(at, id)| self.body.blocks[*id].nodes.iter().map(move |node| (*node, at)));
        nodes.filter(move |(node, _)| {
            register != Register::None && self.body.decoded(*node).written_registers() >> register.number() & 1 == 1
        })
    }

    pub fn is_steady(&self, register: Register) -> bool {
        self.writers(register).next().is_none()
    }

    /// A stream with only this access, whose step is in a register. It moves one way, even if not on every trip.
    fn strided_stream_of(&self, node: NodeId) -> Option<Stream> {
        let operand = self.body.decoded(node).operand.filter(|own| !own.is_thread_local && own.base != own.index)?;
        let [moving, other] =
            if self.is_steady(operand.base) { [operand.index, operand.base] } else { [operand.base, operand.index] };
        let stride_of = |writer: NodeId| {
            let (decoded, instruction) = (self.body.decoded(writer), &self.body.decoded(writer).instruction);
            let is_sum =
                matches!(instruction.code(), Code::Add_r64_rm64 | Code::Add_rm64_r64) && decoded.operand.is_none();
            Some(instruction.op1_register())
                .filter(|stride| is_sum && *stride != Register::RSP && self.is_steady(*stride))
        };
        let stride = stride_of(self.writers(moving).next().filter(|_| self.is_steady(other))?.0)?;
        self.writers(moving).all(|(writer, _)| stride_of(writer) == Some(stride)).then_some(())?;
        // Only where the access is always followed by a step may the last be taken back.
        let follows = |id: BlockId| {
            let rest = self.body.blocks[id].nodes.iter().skip_while(|own| **own != node);
            self.writers(moving).any(|(writer, _)| rest.clone().skip(1).any(|own| *own == writer))
        };
        let is_followed = self.order.iter().copied().any(follows);
        Some(Stream {
            base: operand.base,
            index: operand.index,
            scale: operand.scale,
            step: Bounds::exactly(0),
            stride: Some([moving, stride]),
            trips: trips(self.body, &self.order),
            is_on_every_trip: false,
            accesses: vec![(node, Bounds::exactly(operand.displacement))],
            edges: self.edges(|_, _| Some(-i64::from(is_followed)))?,
        })
    }

    pub fn crossings(&self) -> Vec<Crossing> {
        self.edges(|_, _| Some(0)).unwrap_or_default()
    }

    /// A stream with only this access. `position` is that of its block.
    fn stream_of(&self, node: NodeId, position: usize, values: &Values) -> Option<Stream> {
        let (body, header) = (self.body, self.order[0]);
        let operand = body
            .decoded(node)
            .operand
            .filter(|own| !own.is_thread_local && (own.base, own.index) != (Register::None, Register::None))?;
        let value = |register: Register| {
            if register == Register::None {
                Some(Value { register, offset: Bounds::exactly(0) })
            } else {
                values[register.number()]
            }
        };
        let (base, index, scale) = (value(operand.base)?, value(operand.index)?, operand.scale);
        let moved = |values: &Values| moved(values, base.register, index.register, scale);
        let step = moved(&self.entering(header)?)
            .filter(|step| (step.least >= 0 || step.most <= 0) && index.register != Register::RSP)?;
        // An exit that comes before all the accesses ends a trip that had none.
        let edges = self.edges(|at, id| {
            let back = moved(&self.leaving[&id])?.plus(step, u32::from(at < position));
            Some(if step.least < 0 { -back.most } else { -back.least })
        })?;
        let accesses =
            vec![(node, Bounds::exactly(operand.displacement).plus(base.offset, 1).plus(index.offset, scale))];
        let trips = trips(body, &self.order);
        Some(Stream {
            base: base.register,
            index: index.register,
            scale,
            step,
            stride: None,
            trips,
            is_on_every_trip: false,
            accesses,
            edges,
        })
    }

    pub fn streams(&self, is_wanted: &impl Fn(NodeId) -> bool) -> Vec<Stream> {
        let mut streams: Vec<Stream> = Vec::new();
        for stream in self.before.iter().filter(|(node, ..)| is_wanted(*node)).filter_map(|(node, position, values)| {
            self.stream_of(*node, *position, values).or_else(|| self.strided_stream_of(*node))
        }) {
            let is_same = |own: &&mut Stream| {
                (own.base, own.index, own.scale) == (stream.base, stream.index, stream.scale)
                    && (own.stride.is_none() && stream.stride.is_none()
                        || own.stride == stream.stride && own.edges == stream.edges)
                    && own.accesses[0].1.least.abs_diff(stream.accesses[0].1.least) < MAX_REACH
            };
            match streams.iter_mut().find(is_same) {
                Some(earlier) => earlier.accesses.extend(stream.accesses),
                None => streams.push(stream),
            }
        }
        let header = &self.body.blocks[self.order[0]];
        for stream in &mut streams {
            let has_access =
                |id: &BlockId| stream.accesses.iter().any(|(node, _)| self.body.blocks[*id].nodes.contains(node));
            stream.is_on_every_trip = has_access(&self.order[0])
                || header.previous.iter().filter(|from| self.order.contains(from)).all(has_access);
        }
        streams
    }
}

fn trips(body: &Body, order: &[BlockId]) -> u64 {
    let count = |id: &BlockId| body.count(body.blocks[*id].nodes[0]);
    let outside = body.blocks[order[0]].previous.iter().filter(|from| !order.contains(from));
    count(&order[0]) / outside.map(count).sum::<u64>().max(1)
}

/// Those that go round often enough.
pub fn inner_loops<'a>(body: &'a Body<'a>) -> impl Iterator<Item = InnerLoop<'a>> {
    let orders = (1..body.blocks.len()).filter_map(|header| inner_loop(body, header));
    orders.filter(|order| trips(body, order) >= LEAST_TRIPS).map(|order| InnerLoop::new(body, order))
}
