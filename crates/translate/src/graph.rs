//! The instructions that a loop has been seen to run, with a copy of each function for each chain of calls to it.
//!
//! The copies let one instruction of a shared function be treated in several ways, and make a whole iteration one
//! graph. Only recursion needs real calls.

use crate::decode::{Decoded, Operation, Routine};
use crate::profile::{Coverage, Profile};
use iced_x86::InstructionInfoFactory;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Translating so many takes some tens of milliseconds.
pub const MAX_NODES: usize = 50_000;
/// A path that has not been seen to run is added if it comes back to known code within so many instructions.
const DETOUR_INSTRUCTIONS: usize = 48;
const DETOUR_ROUNDS: usize = 3;

pub type NodeId = usize;
pub type CallId = usize;
/// The function that holds the loop.
pub const ROOT: CallId = 0;

/// The running process's code.
pub trait CodeSource {
    /// Up to fifteen bytes, as they are without Outboard's jumps. None if code there must not be translated.
    fn instruction_at(&mut self, address: u64) -> Vec<u8>;
    fn routine_at(&mut self, address: u64) -> Option<Routine>;
}

/// Where a loop is.
#[derive(Clone, Debug)]
pub struct Scope {
    /// An iteration goes from here to here.
    pub site: u64,
    /// Its instructions, in order.
    pub code: Vec<Range<u64>>,
    /// If not, its function may keep values in the 128 bytes below the stack pointer.
    pub has_calls: bool,
}

pub struct Node {
    pub call: CallId,
    pub decoded: Arc<Decoded>,
    /// Where it has been seen to go, for a call or an indirect jump.
    pub targets: Vec<(u64, Target)>,
    pub profile: Profile,
}

/// A function, as reached by one chain of calls.
pub struct Call {
    pub parent: CallId,
    entry: u64,
    /// More than one if it calls itself.
    pub callers: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Node(NodeId),
    /// The iteration is over.
    Site,
    /// The loop is over.
    Exit,
    Unknown,
}

impl Target {
    pub fn node(self) -> Option<NodeId> {
        if let Target::Node(node) = self { Some(node) } else { None }
    }
}

pub struct Graph {
    pub scope: Scope,
    /// The first is the site's.
    pub nodes: Vec<Node>,
    pub calls: Vec<Call>,
    /// Whether a plan leaves out the instructions that have not been seen to run.
    pub shuns_detours: bool,
    index: BTreeMap<(CallId, u64), NodeId>,
    decoded: BTreeMap<u64, Arc<Decoded>>,
    factory: InstructionInfoFactory,
}

impl Graph {
    pub fn new(scope: Scope, source: &mut dyn CodeSource) -> Graph {
        let calls = vec![Call { parent: ROOT, entry: 0, callers: Vec::new() }];
        let (index, decoded, factory) = (BTreeMap::new(), BTreeMap::new(), InstructionInfoFactory::new());
        let mut graph = Graph { scope, nodes: Vec::new(), calls, shuns_detours: false, index, decoded, factory };
        graph.add(ROOT, graph.scope.site, source);
        graph
    }

    pub fn decode(&mut self, address: u64, source: &mut dyn CodeSource) -> Arc<Decoded> {
        let decode = || Arc::new(Decoded::new(&source.instruction_at(address), address, &mut self.factory));
        self.decoded.entry(address).or_insert_with(decode).clone()
    }

    fn add(&mut self, call: CallId, address: u64, source: &mut dyn CodeSource) -> NodeId {
        let decoded = match source.routine_at(address).filter(|_| call != ROOT) {
            Some(routine) => Arc::new(Decoded::pseudo(address, Operation::Routine(routine))),
            None => self.decode(address, source),
        };
        self.index.insert((call, address), self.nodes.len());
        self.nodes.push(Node { call, decoded, targets: Vec::new(), profile: Profile::default() });
        self.nodes.len() - 1
    }

    /// Has this call of an allocator's function run the function's own code from now on.
    pub fn use_real_routine(&mut self, node: NodeId, source: &mut dyn CodeSource) {
        self.nodes[node].decoded = self.decode(self.nodes[node].decoded.address(), source);
    }

    pub fn target(&self, call: CallId, address: u64) -> Target {
        let is_in_loop = || {
            let after = self.scope.code.partition_point(|range| range.end <= address);
            self.scope.code.get(after).is_some_and(|range| range.contains(&address))
        };
        match self.index.get(&(call, address)) {
            Some(0) => Target::Site,
            Some(node) => Target::Node(*node),
            None if call == ROOT && !is_in_loop() => Target::Exit,
            None => Target::Unknown,
        }
    }

    /// Adds the instruction if it is new. It stays unknown only if the graph is full.
    pub fn reach(&mut self, call: CallId, address: u64, source: &mut dyn CodeSource) -> Target {
        match self.target(call, address) {
            Target::Unknown if self.nodes.len() < MAX_NODES => Target::Node(self.add(call, address, source)),
            target => target,
        }
    }

    /// Notes that a call or an indirect jump has gone to this address.
    pub fn follow(&mut self, node: NodeId, address: u64, source: &mut dyn CodeSource) -> Target {
        if let Some((_, known)) = self.nodes[node].targets.iter().find(|(known, _)| *known == address) {
            return *known;
        }
        let mut call = self.nodes[node].call;
        if self.nodes[node].decoded.is_call() {
            let again = self.chain(call).find(|outer| self.calls[*outer].entry == address);
            call = again.unwrap_or_else(|| {
                self.calls.push(Call { parent: call, entry: address, callers: Vec::new() });
                self.calls.len() - 1
            });
            self.calls[call].callers.push(node);
        }
        let target = self.reach(call, address, source);
        self.nodes[node].targets.push((address, target));
        target
    }

    /// The call and those around it, without the root.
    pub fn chain(&self, call: CallId) -> impl Iterator<Item = CallId> {
        std::iter::successors(Some(call), |call| Some(self.calls[*call].parent)).take_while(|call| *call != ROOT)
    }

    pub fn is_recursive(&self, call: CallId) -> bool {
        self.calls[call].callers.len() > 1
    }

    /// The instruction after this one, where a call also returns to.
    pub fn after(&self, node: NodeId) -> Target {
        self.target(self.nodes[node].call, self.nodes[node].decoded.next_address())
    }

    pub fn address(&self, node: NodeId) -> u64 {
        self.nodes[node].decoded.address()
    }

    /// The instruction of the loop's own function in which the node runs.
    pub fn outermost(&self, node: NodeId) -> NodeId {
        self.chain(self.nodes[node].call).last().map_or(node, |call| self.calls[call].callers[0])
    }

    pub fn seen_nodes(&self) -> usize {
        self.nodes.iter().filter(|node| node.profile.count > 0).count()
    }

    /// The memory that the loop has been seen to write, apart from its callees' frames and its own blocks.
    pub fn written(&self) -> Coverage {
        let stores = self.nodes.iter().filter(|node| node.decoded.operand.is_some_and(|own| own.writes));
        Coverage::of(stores.map(|node| &node.profile).filter(|profile| profile.in_shared))
    }

    /// The bytes that translated code stands for, in pieces that are in order.
    pub fn code(&self) -> Vec<(u64, Vec<u8>)> {
        let all: BTreeMap<u64, &Decoded> =
            self.nodes.iter().map(|node| (node.decoded.address(), &*node.decoded)).collect();
        let mut pieces: Vec<(u64, Vec<u8>)> = Vec::new();
        for (address, decoded) in all {
            let bytes = &decoded.bytes[..decoded.instruction.len()];
            match pieces.last_mut() {
                Some((start, piece)) if *start + piece.len() as u64 == address => piece.extend(bytes),
                _ => pieces.extend((!bytes.is_empty()).then(|| (address, bytes.into()))),
            }
        }
        pieces
    }

    /// Adds the short paths that were not taken. Each would otherwise cost a translation when it first is.
    pub fn add_detours(&mut self, source: &mut dyn CodeSource) {
        let mut fresh: Vec<NodeId> = (0..self.nodes.len()).filter(|node| self.nodes[*node].profile.count > 0).collect();
        for _ in 0..DETOUR_ROUNDS {
            let known = self.nodes.len();
            for node in fresh {
                if let Operation::Branch(taken) = self.nodes[node].decoded.operation {
                    let (call, next) = (self.nodes[node].call, self.nodes[node].decoded.next_address());
                    [taken, next].into_iter().for_each(|start| self.add_detour(call, start, source));
                }
            }
            fresh = (known..self.nodes.len()).collect();
        }
    }

    fn add_detour(&mut self, call: CallId, mut address: u64, source: &mut dyn CodeSource) {
        let mut path = Vec::new();
        while self.target(call, address) == Target::Unknown {
            let decoded = self.decode(address, source);
            path.push(address);
            address = match decoded.operation {
                _ if path.len() > DETOUR_INSTRUCTIONS || decoded.is_bulk() || decoded.uses_float_flags => return,
                Operation::Return if call != ROOT => break,
                Operation::Jump(target) => target,
                Operation::Branch(_) => decoded.next_address(),
                _ if decoded.falls_through() => decoded.next_address(),
                _ => return,
            };
        }
        if self.target(call, address) != Target::Exit {
            path.into_iter().for_each(|address| _ = self.reach(call, address, source));
        }
    }
}
