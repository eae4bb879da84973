//! Turns a chain of sums inside out: each finished cell is added to all the sums that need it, as in a triangular solve.

use crate::analysis::{Dependence, Group, Hazard, OWN, Piece, Row};
use outboard_ir::{Index, NodeId, Op, Value};

/// The operation, and the node that loads the cell, if the piece folds a value into an integer cell.
fn integer_update(piece: &Piece) -> Option<(Op, NodeId)> {
    let statement = &piece.statement;
    let (node, cell) = (&statement.nodes[statement.value], Value::Load(statement.target.clone()?));
    let Value::Op(op @ (Op::Add | Op::Min | Op::Max | Op::MinUnsigned | Op::MaxUnsigned | Op::And | Op::Or | Op::Xor)) =
        node.value
    else {
        return None;
    };
    let own = *node.args.iter().find(|arg| statement.nodes[**arg].value == cell)?;
    let uses =
        statement.nodes.iter().flat_map(|user| user.inputs()).filter(|input| statement.nodes[*input].value == cell);
    (node.ty.is_integer() && node.when.is_none() && uses.count() == 1).then_some((op, own))
}

/// Whether the dependence only orders two updates that give the same result either way.
fn commutes(group: &Group, dependence: &Dependence) -> bool {
    let update = |id: usize| integer_update(group.piece(id));
    match (update(dependence.from), update(dependence.to)) {
        (Some((first, _)), Some((second, own))) if dependence.from != dependence.to && first == second => {
            [Hazard::Overwrite, Hazard::Flow(own)].contains(&dependence.hazard)
        }
        _ => false,
    }
}

/// The group inside a loop `var` over the terms of its sum. Only one thread may run the group, because updates that
/// commute are no longer ordered.
pub fn term_by_term(group: &Group, var: usize) -> Option<Group> {
    let mut group = group.clone();
    group.dependences = group.dependences.iter().filter(|dependence| !commutes(&group, dependence)).cloned().collect();
    let sum = group.pieces.iter().find(|piece| piece.free.len() == 2)?;
    let (target, term) = (sum.statement.target.as_ref()?, sum.free[1]);
    if target.uses(term) || group.pieces.iter().any(|piece| piece.free.len() > 2) {
        return None;
    }
    // The term's number is the subscript of the finished cell that it reads, and a finishing piece runs at its own cell's.
    let finishes = |array: usize| {
        group.pieces.iter().any(|piece| piece.statement.target.as_ref().is_some_and(|cell| cell.array == array))
    };
    let reads = sum.statement.loads().filter(|load| finishes(load.array) && load.uses(term) && !load.uses(sum.free[0]));
    let rows = reads.flat_map(|load| {
        let dim = load.subscripts.iter().position(|subscript| subscript.uses(term)).unwrap_or(0);
        let sign = load.subscripts[dim].factor(term).signum();
        let finisher = group.pieces.iter().find(|piece| {
            piece.free.len() == 1 && piece.statement.target.as_ref().is_some_and(|cell| cell.array == load.array)
        });
        let (group, time) = (&group, load.subscripts[dim].clone() * sign);
        [0, -1].into_iter().filter_map(move |shift| {
            let place = |piece: &Piece| -> Option<Index> {
                let own = piece.statement.target.as_ref().filter(|cell| cell.array == load.array);
                if piece.id == sum.id {
                    return Some(time.clone());
                }
                let index = own.or(finisher?.statement.target.as_ref())?.subscripts[dim].clone() * sign + shift;
                (!index.any_var(&|var| var >= OWN && !piece.free.contains(&var))).then_some(index)
            };
            group.pieces.iter().map(place).collect::<Option<Row>>()
        })
    });
    let row = rows.into_iter().find(|row| group.runs_forwards(row))?;
    group.bound(&row, var)
}
