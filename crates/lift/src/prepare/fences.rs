//! Keeps gathers away from the memory that the nest writes.
//!
//! A gather reads only where the original would, provided that its address comes from memory that does not change. So
//! each one escapes if its address is in what the nest writes, and the gathers that rely on it then read nothing.

use super::checks::{add, logic};
use super::image::is_pure;
use crate::extent::byte_span;
use outboard_contract::vars::INPUTS;
use outboard_contract::{Binding, Cell, ERRNO_BYTES, Guard, Input, Source, registers};
use outboard_ir::{Index, Item, Kernel, Node, NodeId, Op, Scalar, Statement, Type, Value};
use outboard_reason::LiftReason;

/// An element has eight bytes at most, so one that starts this far below a fence may still reach into it.
const WIDEST: i64 = 7;

/// Memory that the nest writes: `base` is over the guard's inputs, and the offsets from it over the kernel's sizes.
struct Written {
    base: Index,
    start: Index,
    end: Index,
}

/// Bytes from a scalar's value plus `start`.
struct Fence {
    scalar: usize,
    start: Index,
    len: Index,
}

pub fn check_addresses(kernel: &Kernel) -> Result<(), LiftReason> {
    let is_safe = |statement: &Statement| {
        let gathers = (0..statement.nodes.len()).filter(|id| statement.nodes[*id].value == Value::Gather);
        is_pure(kernel, statement, &statement.cone(gathers))
    };
    kernel
        .body
        .iter()
        .flat_map(Item::statements)
        .all(is_safe)
        .then_some(())
        .ok_or(LiftReason::AddressDependsOnOwnResults)
}

pub fn fence(kernel: &mut Kernel, guard: &mut Guard) {
    if !kernel.has(&Value::Gather) {
        return;
    }
    let mut spans: Vec<Written> = Vec::new();
    for (array, binding) in guard.arrays.iter().filter(|(array, _)| array.writable) {
        let (Binding::Address(base), Some((first, end))) = (binding, byte_span(array)) else { continue };
        spans.push(Written { base: base.clone(), start: first, end });
    }
    if let (Some(&(first, _)), Some(&(last, len))) = (guard.frame_writes.first(), guard.frame_writes.last()) {
        spans.push(Written {
            base: Index::var(INPUTS + guard.inputs.len()),
            start: first.into(),
            end: (last + len).into(),
        });
        guard.inputs.push(Input { source: Source::Cell(Cell::Register(registers::RSP)), ty: Type::I64, snapshot: 0 });
    }
    // A launch borrows `errno`, whether or not it calls libm.
    spans.push(Written { base: Index::var(INPUTS + guard.inputs.len()), start: 0.into(), end: ERRNO_BYTES.into() });
    guard.inputs.push(Input { source: Source::Cell(Cell::Register(registers::ERRNO)), ty: Type::I64, snapshot: 0 });
    let fence = |Written { base, start, end }| {
        guard.scalars.push(base);
        kernel.scalars.push(Scalar { name: format!("s{}", kernel.scalars.len()), ty: Type::I64 });
        let len = Index::greatest([end - start.clone() + WIDEST, 0.into()]);
        Fence { scalar: kernel.scalars.len() - 1, start: start - WIDEST, len }
    };
    let fences: Vec<Fence> = spans.into_iter().map(fence).collect();
    for statement in kernel.body.iter_mut().flat_map(Item::statements_mut) {
        *statement = fenced(statement, &fences);
    }
}

fn either(statement: &mut Statement, a: Option<NodeId>, b: Option<NodeId>) -> Option<NodeId> {
    a.zip(b).filter(|(a, b)| a != b).map(|(a, b)| add(statement, logic(Op::Or, &[a, b]))).or(a).or(b)
}

fn both(statement: &mut Statement, a: Option<NodeId>, b: NodeId) -> NodeId {
    a.map_or(b, |a| add(statement, logic(Op::And, &[a, b])))
}

fn is_inside(statement: &mut Statement, address: NodeId, fence: &Fence) -> NodeId {
    let leaves = [Value::Scalar(fence.scalar), Value::Index(fence.start.clone()), Value::Index(fence.len.clone())];
    let [base, start, len] = leaves.map(|leaf| add(statement, Node::leaf(Type::I64, leaf)));
    let start = add(statement, Node { ty: Type::I64, ..logic(Op::Add, &[base, start]) });
    let offset = add(statement, Node { ty: Type::I64, ..logic(Op::Sub, &[address, start]) });
    add(statement, logic(Op::LtUnsigned, &[offset, len]))
}

fn fenced(old: &Statement, fences: &[Fence]) -> Statement {
    let mut new = Statement { nodes: Vec::new(), ..old.clone() };
    let (mut ids, mut strays): (Vec<NodeId>, Vec<(NodeId, NodeId)>) = (Vec::new(), Vec::new());
    for (id, node) in old.nodes.iter().enumerate() {
        let (args, mut when): (Vec<NodeId>, _) =
            (node.args.iter().map(|arg| ids[*arg]).collect(), node.when.map(|when| ids[when]));
        if node.value == Value::Gather {
            let cone = old.cone([id]);
            let before = strays
                .iter()
                .filter(|(gather, _)| cone[*gather])
                .fold(None, |any, (_, strays)| either(&mut new, any, Some(*strays)));
            let inside = fences.iter().fold(None, |any, fence| {
                let inside = is_inside(&mut new, args[0], fence);
                either(&mut new, any, Some(inside))
            });
            strays.extend(inside.map(|inside| (id, both(&mut new, when, inside))));
            if let Some(before) = before {
                let clear = add(&mut new, logic(Op::Not, &[before]));
                when = Some(both(&mut new, when, clear));
            }
        }
        ids.push(add(&mut new, Node { args, when, ..node.clone() }));
    }
    if let Some(any) = strays.iter().fold(None, |any, (_, strays)| either(&mut new, any, Some(*strays))) {
        add(&mut new, Node { value: Value::Escape, ..logic(Op::Or, &[any]) });
    }
    Statement { value: ids[old.value], when: old.when.map(|when| ids[when]), ..new }
}
