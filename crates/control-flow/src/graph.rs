//! Control flow between instructions, with calls inlined.

use crate::module::{MAX_INSTRUCTIONS, Module};
use crate::modules::Modules;
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, RflagsBits};
use outboard_reason::CodeReason;
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

// The limits on inlining are judgements. They admit the wrappers and accessors around a hot loop, and keep a graph
// small enough to be analysed in a fraction of a second.
const MAX_INLINED_INSTRUCTIONS: usize = 12_000;
const MAX_CALL_DEPTH: usize = 6;
const MAX_INLINED_BYTES: u64 = 16_384;

const STATUS_FLAGS: u32 =
    RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;

pub type NodeId = usize;

/// An instruction as it is reached through some inlined calls. Unlike a [`NodeId`], it means the same in every graph.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The return addresses of those calls, outermost first.
    pub callers: Vec<u64>,
    pub offset: u64,
}

/// Why a graph does not show where an instruction leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// The graph had no room for more, or its maker did not want this call inlined.
    NotExplored,
    Undecodable,
    Recursion,
    CallsTooDeep,
    CalleeTooLarge,
    /// The callee has neither a symbol nor unwind information.
    CalleeWithoutBounds,
    JumpToOtherFunction,
    SystemCall,
    Trap,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flow {
    Plain,
    /// Falls through to the first successor, or jumps to the second.
    Branch,
    Enter,
    Return,
    /// With `tail`, the import returns to this function's caller.
    Import {
        name: String,
        tail: bool,
        slot: u64,
    },
    /// A call or jump through its operand. Where it goes is not known yet, and its successors are a guess.
    Indirect,
    /// A call or jump that goes to `target`, through this slot or else through its operand.
    Through {
        slot: Option<u64>,
        target: u64,
    },
    /// Goes somewhere that cannot be followed.
    Opaque(Barrier),
}

pub struct Node {
    pub instruction: Instruction,
    pub flow: Flow,
    pub next: Vec<NodeId>,
    /// The return addresses of the inlined calls that lead here.
    pub callers: Vec<u64>,
}

impl Node {
    pub fn location(&self) -> Location {
        Location { callers: self.callers.clone(), offset: self.instruction.ip() }
    }
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    ids: HashMap<Location, NodeId>,
}

/// One pass through a loop body, in an order that follows every edge forwards.
pub enum Step {
    Instruction(NodeId),
    Cycle(BTreeSet<NodeId>),
}

fn flags_surely_set(instruction: &Instruction) -> u32 {
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd};
    let is_shift = matches!(instruction.mnemonic(), Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shld | Shr | Shrd);
    // With a count of zero, these leave the flags as they were.
    let is_counted = is_shift && instruction.op_kind(instruction.op_count() - 1) == OpKind::Register;
    if is_counted || instruction.is_string_instruction() { 0 } else { instruction.rflags_modified() }
}

fn never_returns(name: &str) -> bool {
    const NAMES: &str = "abort exit _exit _Exit __stack_chk_fail __assert_fail __cxa_throw __cxa_rethrow \
        _Unwind_Resume longjmp siglongjmp __longjmp_chk __cxa_throw_bad_array_new_length _gfortran_runtime_error \
        _gfortran_runtime_error_at _gfortran_os_error_at _gfortran_stop_string _gfortran_stop_numeric";
    NAMES.split(' ').any(|known| known == name) || name.starts_with("_ZSt") && name.contains("__throw_")
}

impl Graph {
    /// Everything reachable from `roots`. Calls are inlined where `inline` says so of their return address. `known`
    /// has the targets of calls and jumps through pointers. The roots become the first nodes.
    pub fn explore(
        module: &Modules,
        roots: &[u64],
        inline: &dyn Fn(u64) -> bool,
        known: &BTreeMap<Location, u64>,
    ) -> Graph {
        let mut graph = Graph::default();
        for root in roots {
            graph.intern(module, Location { callers: Vec::new(), offset: *root });
        }
        let mut done = 0;
        while done < graph.nodes.len() {
            if done > MAX_INSTRUCTIONS {
                // The first instructions are the nearest to the roots, and may be all that ever runs.
                graph.nodes[done..].iter_mut().for_each(|node| node.flow = Flow::Opaque(Barrier::NotExplored));
                break;
            }
            let inline = |offset: u64| inline(offset) && graph.nodes.len() < MAX_INLINED_INSTRUCTIONS;
            let (flow, targets) = successors(module, &graph.nodes[done], &inline, known);
            let next: Option<Vec<_>> = targets.into_iter().map(|to| graph.intern(module, to)).collect();
            let node = &mut graph.nodes[done];
            node.flow = if next.is_some() { flow } else { Flow::Opaque(Barrier::Undecodable) };
            node.next = next.unwrap_or_default();
            done += 1;
        }
        graph
    }

    pub fn of_function(module: &Module, function: &Range<u64>) -> Result<Graph, CodeReason> {
        // A sweep also finds the code that only jump tables reach.
        let roots: Vec<u64> = module
            .sweep(function)
            .into_iter()
            .filter(|i| i.mnemonic() != Mnemonic::Nop && i.code() != iced_x86::Code::Xchg_r16_AX)
            .map(|i| i.ip())
            .collect();
        let graph = Graph::explore(&Modules::of(module), &roots, &|_| false, &BTreeMap::new());
        let is_whole = graph.nodes.len() <= MAX_INSTRUCTIONS;
        is_whole.then_some(graph).ok_or(CodeReason::FunctionTooLong { limit: MAX_INSTRUCTIONS })
    }

    fn intern(&mut self, module: &Modules, location: Location) -> Option<NodeId> {
        if let Some(known) = self.ids.get(&location) {
            return Some(*known);
        }
        let instruction = module.decode(location.offset)?;
        self.nodes.push(Node { instruction, flow: Flow::Plain, next: Vec::new(), callers: location.callers.clone() });
        self.ids.insert(location, self.nodes.len() - 1);
        Some(self.nodes.len() - 1)
    }

    /// Where the call `id` returns to, if it is inlined.
    pub(crate) fn return_point(&self, id: NodeId) -> Option<NodeId> {
        let call = &self.nodes[id];
        call.next.first().filter(|callee| self.nodes[**callee].callers.len() > call.callers.len())?;
        self.ids.get(&Location { offset: call.instruction.next_ip(), ..call.location() }).copied()
    }

    /// Where control really goes from `id`.
    pub fn past_jumps(&self, id: NodeId) -> NodeId {
        let jump = |id: &NodeId| {
            Some(&self.nodes[*id]).filter(|node| node.flow == Flow::Plain && node.instruction.is_jmp_short_or_near())
        };
        std::iter::successors(Some(id), |id| jump(id)?.next.first().copied()).take(4).last().unwrap_or(id)
    }

    /// Whether some path from `start` may read an arithmetic flag before it sets that. A site's stub changes them all.
    pub fn flags_live(&self, start: NodeId) -> bool {
        let mut work = vec![(start, STATUS_FLAGS)];
        let mut seen = HashSet::new();
        while let Some((id, unset)) = work.pop() {
            let Node { instruction, next, .. } = &self.nodes[id];
            if instruction.rflags_read() & unset != 0 {
                return true;
            }
            let unset = unset & !flags_surely_set(instruction);
            // The ABI passes no flag to a function, or back from one.
            let is_end = matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Ret | Mnemonic::Ud2);
            if unset == 0 || is_end || !seen.insert((id, unset)) {
                continue;
            }
            if next.is_empty() && !matches!(self.nodes[id].flow, Flow::Import { .. }) && unset != RflagsBits::AF {
                return true;
            }
            work.extend(next.iter().map(|next| (*next, unset)));
        }
        false
    }

    /// Orders `nodes`, ignoring the edges into `header`.
    pub fn steps(&self, nodes: &BTreeSet<NodeId>, header: Option<NodeId>) -> Vec<Step> {
        let (mut edges, mut places) = (DiGraph::<NodeId, ()>::new(), vec![None; self.nodes.len()]);
        for id in header.iter().chain(nodes) {
            places[*id].get_or_insert_with(|| edges.add_node(*id));
        }
        // The search takes the edge that was added last first.
        for id in nodes.iter().rev() {
            let all = &self.nodes[*id].next;
            for (at, next) in all.iter().enumerate().rev().filter(|(_, next)| Some(**next) != header) {
                if let Some((from, to)) = places[*id].zip(places[*next]).filter(|_| !all[..at].contains(next)) {
                    edges.add_edge(from, to, ());
                }
            }
        }
        let step = |group: Vec<NodeIndex>| match group[..] {
            [only] if !edges.contains_edge(only, only) => Step::Instruction(edges[only]),
            _ => Step::Cycle(group.into_iter().map(|place| edges[place]).collect()),
        };
        petgraph::algo::kosaraju_scc(&edges).into_iter().rev().map(step).collect()
    }

    /// The cycle among `nodes` that holds `member`.
    pub fn cycle_of(
        &self,
        nodes: &BTreeSet<NodeId>,
        header: Option<NodeId>,
        member: NodeId,
    ) -> Option<BTreeSet<NodeId>> {
        self.steps(nodes, header).into_iter().find_map(|step| match step {
            Step::Cycle(cycle) if cycle.contains(&member) => Some(cycle),
            _ => None,
        })
    }

    /// The innermost loop that holds `member`, in the loop `nodes` that is entered at `header`.
    pub fn innermost_loop(&self, nodes: &BTreeSet<NodeId>, header: NodeId, member: NodeId) -> BTreeSet<NodeId> {
        let Some(inner) = self.cycle_of(nodes, Some(header), member) else { return nodes.clone() };
        let mut entries = nodes.difference(&inner).flat_map(|outside| &self.nodes[*outside].next);
        match entries.find(|entry| inner.contains(entry)) {
            Some(entry) => self.innermost_loop(&inner, *entry, member),
            None => inner,
        }
    }
}

fn successors(
    module: &Modules,
    node: &Node,
    inline: &dyn Fn(u64) -> bool,
    known: &BTreeMap<Location, u64>,
) -> (Flow, Vec<Location>) {
    let (instruction, callers) = (&node.instruction, &node.callers);
    let (after, target) = (instruction.next_ip(), instruction.near_branch_target());
    let here = |offset: u64| Location { callers: callers.clone(), offset };
    let back: Vec<_> =
        callers.split_last().map(|(to, outer)| Location { callers: outer.to_vec(), offset: *to }).into_iter().collect();
    let kind = instruction.flow_control();
    let is_call = instruction.mnemonic() == Mnemonic::Call;
    let enter = |flow: Flow, target: u64| {
        let barrier = match module.function_at(target) {
            _ if !inline(callers.first().copied().unwrap_or(after)) => Barrier::NotExplored,
            _ if callers.contains(&after) => Barrier::Recursion,
            _ if callers.len() >= MAX_CALL_DEPTH => Barrier::CallsTooDeep,
            None => Barrier::CalleeWithoutBounds,
            Some(callee) if callee.end - callee.start > MAX_INLINED_BYTES => Barrier::CalleeTooLarge,
            Some(_) => return (flow, vec![Location { callers: [&callers[..], &[after]].concat(), offset: target }]),
        };
        (Flow::Opaque(barrier), vec![here(after)])
    };
    let is_transfer = is_call || instruction.mnemonic() == Mnemonic::Jmp;
    let import = is_transfer.then(|| module.import_of(instruction)).flatten();
    if let Some(&target) = is_transfer.then(|| known.get(&node.location())).flatten() {
        let flow = Flow::Through { slot: import.map(|(slot, _)| slot), target };
        return if is_call { enter(flow, target) } else { (flow, vec![here(target)]) };
    }
    if let Some((slot, name)) = import {
        let next = if is_call { vec![here(after)] } else { back };
        return (
            Flow::Import { name: name.into(), tail: !is_call, slot },
            if never_returns(name) { Vec::new() } else { next },
        );
    }
    match kind {
        FlowControl::Next => (Flow::Plain, vec![here(after)]),
        FlowControl::ConditionalBranch => (Flow::Branch, vec![here(after), here(target)]),
        FlowControl::UnconditionalBranch => {
            let leaves = callers.is_empty() && module.function_at(target).is_some_and(|f| f.start == target);
            let own = module.function_at(instruction.ip()).is_some_and(|f| f.start == target);
            if leaves && !own {
                (Flow::Opaque(Barrier::JumpToOtherFunction), Vec::new())
            } else {
                (Flow::Plain, vec![here(target)])
            }
        }
        FlowControl::Return => (Flow::Return, back),
        FlowControl::Call if instruction.is_call_near() => enter(Flow::Enter, target),
        FlowControl::Call => (Flow::Opaque(Barrier::SystemCall), vec![here(after)]),
        FlowControl::IndirectCall if instruction.is_call_near_indirect() => (Flow::Indirect, vec![here(after)]),
        FlowControl::IndirectBranch if instruction.is_jmp_near_indirect() => {
            let cases: Vec<Location> = module.cases_of(instruction).into_iter().map(here).collect();
            (Flow::Indirect, if cases.is_empty() { back } else { cases })
        }
        _ => (Flow::Opaque(Barrier::Trap), Vec::new()),
    }
}
