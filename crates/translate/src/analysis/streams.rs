//! Finds the accesses of an inner loop that go one way through memory. Their first and last addresses bound them all.

use super::blocks::BlockId;
use super::inner_loops::{Crossing, InnerLoop};
use crate::decode::Decoded;
use crate::graph::NodeId;
use iced_x86::{Code, OpKind, Register};
use std::collections::BTreeMap;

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

struct Motion<'a> {
    inner: &'a InnerLoop<'a>,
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

impl<'a> Motion<'a> {
    fn new(inner: &'a InnerLoop<'a>) -> Motion<'a> {
        let body = inner.body;
        let start: Values = std::array::from_fn(|number| {
            Some(Value { register: Register::RAX + number as u32, offset: Bounds::exactly(0) })
        });
        let mut own = Motion { inner, leaving: BTreeMap::new(), before: Vec::new() };
        for (position, id) in inner.order.iter().copied().enumerate() {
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
            base: operand.base,
            index: operand.index,
            scale: operand.scale,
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
        let value = |register: Register| {
            if register == Register::None {
                Some(Value { register, offset: Bounds::exactly(0) })
            } else {
                values[register.number()]
            }
        };
        let (base, index, scale) = (value(operand.base)?, value(operand.index)?, operand.scale);
        // A copy of the stack pointer has the original's address, and the stack pointer itself has not.
        (base.register != Register::RSP || operand.base == Register::RSP).then_some(())?;
        let moved = |values: &Values| moved(values, base.register, index.register, scale);
        let step = moved(&self.entering(header)?)
            .filter(|step| (step.least >= 0 || step.most <= 0) && index.register != Register::RSP)?;
        // An exit that comes before all the accesses ends a trip that had none.
        let edges = self.inner.edges(|at, id| {
            let back = moved(&self.leaving[&id])?.plus(step, u32::from(at < position));
            Some(if step.least < 0 { -back.most } else { -back.least })
        })?;
        let accesses =
            vec![(node, Bounds::exactly(operand.displacement).plus(base.offset, 1).plus(index.offset, scale))];
        let trips = self.inner.trips();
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

    fn streams(&self, is_wanted: &impl Fn(NodeId) -> bool) -> Vec<Stream> {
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

/// Only an innermost loop has any.
pub fn streams(inner: &InnerLoop, is_wanted: &impl Fn(NodeId) -> bool) -> Vec<Stream> {
    if inner.is_innermost { Motion::new(inner).streams(is_wanted) } else { Vec::new() }
}
