//! Moves escapes to where they cost least: before the kernel, or into a statement that has their operands at hand.

use super::image::{Image, is_pure};
use outboard_ir::{Item, Kernel, Node, NodeId, Op, Statement, Type, Value};
use outboard_poly::flatten;
use outboard_reason::LiftReason;

/// A check that is no smaller than this part of its loops is cheaper inside them, where its operands are in registers.
/// The value is a judgement.
const LEAST_REUSE: f64 = 4.0;

/// Drops the statements that `keep` says no to, in their order, and the loops that become empty.
fn retain(items: &mut Vec<Item>, keep: &mut dyn FnMut() -> bool) {
    items.retain_mut(|item| match item {
        Item::Do(_) => keep(),
        Item::For(outboard_ir::Loop { body, .. }) | Item::If(_, body) => {
            retain(body, keep);
            !body.is_empty()
        }
    });
}

/// Takes out the checks of data that the kernel only reads, and gives them as nests of their own.
///
/// A gather may be at any address once the original has left the path, so with gathers every check must come first.
pub fn hoist(kernel: &mut Kernel, typical: &[i64], must: bool) -> Result<Vec<Item>, LiftReason> {
    let (placed, must) = (flatten(kernel), must || kernel.has(&Value::Gather));
    let deepest = placed.iter().map(|placed| placed.names.len()).max().unwrap_or(0);
    let images: Vec<Option<Image>> = placed
        .iter()
        .map(|placed| {
            let statement = placed.statement;
            let is_early = statement.is_check()
                && is_pure(kernel, statement, &vec![true; statement.nodes.len()])
                && statement.nodes.iter().all(|node| node.value != Value::Gather);
            let image = is_early.then(|| Image::of(kernel, placed, statement.value, typical))?;
            image.filter(|image| must || image.reuse >= LEAST_REUSE || placed.names.len() < deepest)
        })
        .collect();
    let stays = placed.iter().zip(&images).any(|(placed, image)| placed.statement.is_check() && image.is_none());
    if stays && must {
        return Err(LiftReason::RareBranchNotCheckable);
    }
    // Where some must stay, those that their loops have at hand might as well.
    let is_worth_it = |(placed, image): (&outboard_poly::Placed, Option<Image>)| {
        image.filter(|_| !stays || placed.names.len() < deepest)
    };
    let images: Vec<Option<Image>> = placed.iter().zip(images).map(is_worth_it).collect();
    let nests = images.iter().flatten().map(|image| image.nest(kernel, None)).collect();
    let mut images = images.iter();
    retain(&mut kernel.body, &mut || images.next().is_none_or(Option::is_none));
    Ok(nests)
}

/// Joins each check to the statement after it.
pub fn fuse(items: &mut Vec<Item>) {
    for at in (0..items.len()).rev() {
        match &mut items[at..] {
            [Item::Do(check), Item::Do(next), ..] if check.is_check() => {
                join(check, next);
                items.remove(at);
            }
            [Item::If(cond, first), Item::If(other, second), ..] if cond == other => {
                first.append(second);
                fuse(first);
                items.remove(at + 1);
            }
            [Item::For(outboard_ir::Loop { body, .. }) | Item::If(_, body), ..] => fuse(body),
            _ => {}
        }
    }
}

/// The node, or its twin if the statement has one.
pub fn add(statement: &mut Statement, node: Node) -> NodeId {
    statement.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
        statement.nodes.push(node);
        statement.nodes.len() - 1
    })
}

/// The value that `truth` asks of whether it is a NaN.
fn nan_test(statement: &Statement, truth: NodeId) -> Option<NodeId> {
    let args = |id: NodeId, op: Op| {
        Some(&statement.nodes[id])
            .filter(|node| node.value == Value::Op(op) && node.when.is_none())
            .map(|node| &node.args)
    };
    args(args(truth, Op::Not)?[0], Op::LeQuiet).filter(|args| args[0] == args[1]).map(|args| args[0])
}

fn join(check: &Statement, into: &mut Statement) {
    let mut joined = into.clone();
    let mut ids: Vec<NodeId> = Vec::new();
    for node in &check.nodes {
        let (args, when) = (node.args.iter().map(|arg| ids[*arg]).collect(), node.when.map(|when| ids[when]));
        ids.push(add(&mut joined, Node { args, when, ..node.clone() }));
    }
    // A NaN passes through arithmetic, so a check of the result covers the operands.
    let escapes = joined.nodes.iter().filter(|node| node.value == Value::Escape);
    let mut tested = escapes.filter_map(|node| nan_test(&joined, node.args[0])).map(|id| &joined.nodes[id]);
    let is_covered = nan_test(&joined, joined.nodes[ids[check.value]].args[0]).is_some_and(|operand| {
        tested.any(|result| {
            matches!(result.value, Value::Op(Op::Add | Op::Sub | Op::Mul | Op::Div))
                && result.when.is_none()
                && result.args.contains(&operand)
        })
    });
    if !is_covered {
        *into = joined;
    }
}

/// An operation on truth values.
pub fn logic(op: Op, args: &[NodeId]) -> Node {
    Node { ty: Type::Bool, value: Value::Op(op), args: args.to_vec(), when: None }
}
