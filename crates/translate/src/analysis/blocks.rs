//! The graph's basic blocks, with edges into calls and back from them.

use crate::decode::Operation;
use crate::graph::{Graph, NodeId, Target};
use std::collections::BTreeSet;

pub type BlockId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum To {
    Block(BlockId),
    Site,
    Exit,
    Unknown,
}

impl To {
    pub fn block(self) -> Option<BlockId> {
        if let To::Block(block) = self { Some(block) } else { None }
    }

    /// Whether a chunk goes on there.
    pub fn is_onward(self) -> bool {
        matches!(self, To::Block(_) | To::Site)
    }
}

pub struct Block {
    pub nodes: Vec<NodeId>,
    /// A branch has its taken edge first. Those of a call or an indirect jump are in the order of the node's targets,
    /// and those of a return in the order of the callers.
    pub edges: Vec<To>,
    /// Where its call returns to.
    pub after_call: Option<To>,
    pub previous: Vec<BlockId>,
}

impl Block {
    pub fn last(&self) -> NodeId {
        self.nodes[self.nodes.len() - 1]
    }

    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        self.edges.iter().filter_map(|to| to.block())
    }
}

fn targets(graph: &Graph, id: NodeId) -> Vec<Target> {
    let node = &graph.nodes[id];
    match node.decoded.operation {
        Operation::Barrier(_) => Vec::new(),
        Operation::Jump(target) => vec![graph.target(node.call, target)],
        Operation::Branch(target) => vec![graph.target(node.call, target), graph.after(id)],
        Operation::Call(_) | Operation::IndirectCall | Operation::IndirectJump => {
            node.targets.iter().map(|(_, target)| *target).collect()
        }
        Operation::Return | Operation::Routine(_) => {
            graph.calls[node.call].callers.iter().map(|caller| graph.after(*caller)).collect()
        }
        _ => vec![graph.after(id)],
    }
}

/// The site's is the first. The others follow so that the likelier edge falls through.
pub fn blocks_of(graph: &Graph) -> Vec<Block> {
    let (mut all_targets, mut entries) = (vec![None; graph.nodes.len()], vec![0; graph.nodes.len()]);
    let mut pending = vec![0];
    let mut order = Vec::new();
    while let Some(id) = pending.pop() {
        if all_targets[id].is_some() {
            continue;
        }
        let (mut own, decoded) = (targets(graph, id), &graph.nodes[id].decoded);
        let is_unseen = |target: &&mut Target| target.node().is_some_and(|node| graph.nodes[node].profile.count == 0);
        if graph.shuns_detours && matches!(decoded.operation, Operation::Branch(_)) {
            own.iter_mut().filter(is_unseen).for_each(|target| *target = Target::Unknown);
        }
        let mut next: Vec<NodeId> = own.iter().filter_map(|target| target.node()).collect();
        next.iter().for_each(|node| entries[*node] += if decoded.falls_through() { 1 } else { 2 });
        next.sort_by_key(|node| graph.nodes[*node].profile.count > 0);
        pending.extend(next);
        all_targets[id] = Some(own);
        order.push(id);
    }
    let heads: Vec<NodeId> =
        order.into_iter().filter(|id| entries[*id] != 1 || graph.nodes[*id].profile.has_kernel).collect();
    let mut block_at = vec![None; graph.nodes.len()];
    heads.iter().enumerate().for_each(|(block, head)| block_at[*head] = Some(block));
    let to = |target: Target| match target {
        Target::Node(node) => block_at[node].map_or(To::Unknown, To::Block),
        Target::Site => To::Site,
        Target::Exit => To::Exit,
        Target::Unknown => To::Unknown,
    };
    let block = |head: NodeId| {
        let own = |id: NodeId| all_targets[id].as_deref().unwrap_or_default();
        let next = |id: &NodeId| match own(*id) {
            [Target::Node(next)] if block_at[*next].is_none() => Some(*next),
            _ => None,
        };
        let nodes: Vec<NodeId> = std::iter::successors(Some(head), next).collect();
        let last = nodes[nodes.len() - 1];
        let after_call = graph.nodes[last].decoded.is_call().then(|| to(graph.after(last)));
        Block { edges: own(last).iter().copied().map(to).collect(), after_call, nodes, previous: Vec::new() }
    };
    let mut blocks: Vec<Block> = heads.into_iter().map(block).collect();
    for id in 0..blocks.len() {
        blocks[id].successors().collect::<Vec<_>>().into_iter().for_each(|next| blocks[next].previous.push(id));
    }
    blocks
}

fn reached(start: BlockId, next: impl Fn(BlockId) -> Vec<BlockId>) -> BTreeSet<BlockId> {
    let (mut found, mut pending) = (BTreeSet::new(), next(start));
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(next(id));
        }
    }
    found
}

/// The blocks that lie on a way from this one back to it, within one iteration.
pub fn cycles_through(blocks: &[Block], id: BlockId) -> BTreeSet<BlockId> {
    &reached(id, |id| blocks[id].successors().collect()) & &reached(id, |id| blocks[id].previous.clone())
}

/// Visits each block, and visits all again for as long as that changes anything.
pub fn until_settled(order: impl Iterator<Item = BlockId> + Clone, mut visit: impl FnMut(BlockId) -> bool) {
    while order.clone().fold(false, |has_changed, block| visit(block) | has_changed) {}
}
