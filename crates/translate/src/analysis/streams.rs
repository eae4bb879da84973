//! Finds the accesses of an inner loop that step through memory. Their first and last addresses tell where all were.

use super::blocks::{BlockId, To};
use super::body::Body;
use crate::decode::{Decoded, RSP};
use crate::graph::NodeId;
use iced_x86::{Code, OpKind, Register};
use std::collections::BTreeMap;

const MAX_BLOCKS: usize = 32;
/// With fewer trips, two checks for each time round the outer loop are no better than one for each trip.
const LEAST_TRIPS: u64 = 3;

/// A register's value at the loop's header, plus a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Value {
    register: Register,
    offset: i64,
}

type Values = [Option<Value>; 16];

pub struct Stream {
    /// The anchor, in the registers that the header has.
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub step: i64,
    /// The loop's, with its header first, and how often it was seen to go round.
    pub blocks: Vec<BlockId>,
    pub trips: u64,
    pub is_on_every_trip: bool,
    /// Each, with its displacement from the anchor.
    pub accesses: Vec<(NodeId, i64)>,
    /// For each edge into the loop or out of it: what to add to the anchor there, and whether it leads out.
    pub edges: Vec<((BlockId, usize), i64, bool)>,
}

fn step(values: &mut Values, decoded: &Decoded) {
    let instruction = &decoded.instruction;
    let target = instruction.op0_register();
    let from = |register: Register, bytes: i64| {
        let value = values[register.is_gpr64().then(|| register.number())?]?;
        Some(Value { offset: value.offset + bytes, ..value })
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
        _ => [instruction.memory_base(), instruction.op1_register()]
            .into_iter()
            .find_map(|source| from(source, decoded.offset_from(source)?)),
    };
    let written = decoded.written_registers()
        | u32::from(decoded.instruction.is_stack_instruction() || decoded.writes_stack_pointer) << RSP;
    (0..16).filter(|number| written >> number & 1 == 1).for_each(|number| values[number] = None);
    if result.is_some() && target != Register::RSP {
        values[target.number()] = result;
    }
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
        body.blocks[*id]
            .nodes
            .iter()
            .map(|node| body.decoded(*node))
            .all(|own| !own.is_call() && !own.is_return() && !own.is_bulk())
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

fn streams_of(body: &Body, order: &[BlockId], is_wanted: &impl Fn(NodeId) -> bool) -> Vec<Stream> {
    let (header, trips) = (order[0], trips(body, order));
    let start: Values =
        std::array::from_fn(|number| Some(Value { register: Register::RAX + number as u32, offset: 0 }));
    let join = |a: Values, b: Values| -> Values { std::array::from_fn(|at| a[at].filter(|_| a[at] == b[at])) };
    let (mut leaving, mut loads) = (BTreeMap::<BlockId, Values>::new(), Vec::new());
    let joined = |leaving: &BTreeMap<BlockId, Values>, id: BlockId| {
        body.blocks[id].previous.iter().filter_map(|from| leaving.get(from).copied()).reduce(join)
    };
    for id in order {
        let mut values = joined(&leaving, *id).unwrap_or(start);
        for node in &body.blocks[*id].nodes {
            loads.extend(is_wanted(*node).then_some((*id, *node, values)));
            step(&mut values, body.decoded(*node));
        }
        leaving.insert(*id, values);
    }
    let Some(next) = joined(&leaving, header) else { return Vec::new() };
    let moved = |values: &Values, register: Register| match register {
        Register::None => Some(0),
        _ => values[register.number()].filter(|value| value.register == register).map(|value| value.offset),
    };
    let mut streams: Vec<(Stream, usize)> = Vec::new();
    for (id, node, values) in loads {
        let Some(operand) = body.decoded(node).operand.filter(|operand| !operand.is_thread_local) else { continue };
        let value = |register: Register| {
            if register == Register::None { Some(Value { register, offset: 0 }) } else { values[register.number()] }
        };
        let Some((base, index)) = value(operand.base).zip(value(operand.index)) else { continue };
        let scale = i64::from(operand.scale);
        let anchor_moved =
            |values: &Values| Some(moved(values, base.register)? + scale * moved(values, index.register)?);
        let is_known =
            order.iter().all(|id| exits(body, order, *id).next().is_none() || anchor_moved(&leaving[id]).is_some());
        let has_register = base.register != Register::None || index.register != Register::None;
        let Some(step) = anchor_moved(&next).filter(|_| is_known && has_register) else { continue };
        let load = (node, operand.displacement + base.offset + scale * index.offset);
        let key = (base.register, index.register, operand.scale);
        let position = order.iter().position(|own| *own == id).unwrap_or(0);
        match streams
            .iter_mut()
            .find(|(own, _)| (own.base, own.index, own.scale) == key && own.accesses[0].1.abs_diff(load.1) < 512)
        {
            Some((stream, _)) => stream.accesses.push(load),
            None => streams.push((
                Stream {
                    base: key.0,
                    index: key.1,
                    scale: key.2,
                    step,
                    blocks: order.into(),
                    accesses: vec![load],
                    trips,
                    is_on_every_trip: false,
                    edges: Vec::new(),
                },
                position,
            )),
        }
    }
    let finish = |(mut stream, first): (Stream, usize)| {
        let latches: Vec<&BlockId> = body.blocks[header].previous.iter().filter(|from| order.contains(from)).collect();
        let has_access = |id: BlockId| stream.accesses.iter().any(|(node, _)| body.blocks[id].nodes.contains(node));
        stream.is_on_every_trip = has_access(header) || latches.into_iter().all(|latch| has_access(*latch));
        for from in body.blocks[header].previous.iter().filter(|from| !order.contains(from)) {
            let edges = body.blocks[*from].edges.iter().enumerate().filter(|(_, to)| **to == To::Block(header));
            stream.edges.extend(edges.map(|(edge, _)| ((*from, edge), 0, false)));
        }
        for (position, id) in order.iter().enumerate() {
            let of = |register| moved(&leaving[id], register).unwrap_or(0);
            // An exit that comes before all the loads ends a trip that had none.
            let back = of(stream.base)
                + i64::from(stream.scale) * of(stream.index)
                + if position < first { stream.step } else { 0 };
            stream.edges.extend(exits(body, order, *id).map(|edge| ((*id, edge), -back, true)));
        }
        stream
    };
    streams.into_iter().map(finish).collect()
}

fn exits(body: &Body, order: &[BlockId], id: BlockId) -> impl Iterator<Item = usize> {
    let leads_out = |to: &To| to.is_onward() && to.block().is_none_or(|block| !order.contains(&block));
    body.blocks[id].edges.iter().enumerate().filter(move |(_, to)| leads_out(to)).map(|(edge, _)| edge)
}

fn trips(body: &Body, order: &[BlockId]) -> u64 {
    let count = |id: &BlockId| body.count(body.blocks[*id].nodes[0]);
    let outside = body.blocks[order[0]].previous.iter().filter(|from| !order.contains(from));
    count(&order[0]) / outside.map(count).sum::<u64>().max(1)
}

/// Those among the wanted accesses.
pub fn streams(body: &Body, is_wanted: impl Fn(NodeId) -> bool) -> Vec<Stream> {
    let loops = (1..body.blocks.len())
        .filter_map(|header| inner_loop(body, header))
        .filter(|order| trips(body, order) >= LEAST_TRIPS);
    loops.flat_map(|order| streams_of(body, &order, &is_wanted)).collect()
}
