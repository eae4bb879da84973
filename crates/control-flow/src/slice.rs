//! Where the operands of an instruction come from, going by the machine code alone.
//!
//! A slice follows registers, flags and stack slots. It follows no other memory and no branch's influence, so it can
//! miss a dependence. It explains a loop or suggests what to try, and must not be relied on for results.

use crate::graph::{Flow, Graph, NodeId};
use crate::liveness::{CALLEE_SAVED, is_read};
use crate::modules::Modules;
use iced_x86::{InstructionInfoFactory, Mnemonic, OpAccess, Register};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Dfs;
use std::collections::{BTreeSet, HashMap, HashSet};

/// The most instructions in a slice. A judgement: an address or a loop's test comes from far fewer, and each costs a
/// walk over the loop.
const MAX_MEMBERS: usize = 400;

/// Which operands of the first instruction a slice follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// Only the registers that make up the address of its memory operand.
    Address,
    All,
}

/// What was found among the instructions that some operands are computed by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    /// A load whose address comes from its own earlier result, as in `p = p->next`. A result that only decides a
    /// comparison, as in a search for the position of a minimum, does not count.
    pub pointer_chase: Option<NodeId>,
    /// Whether there is a load whose address changes from one iteration to the next.
    pub reads_array: bool,
    /// Whether there is a variable that is only added to.
    pub has_counter: bool,
    /// Whether there is a variable that is computed from its earlier value in another way.
    pub has_recurrence: bool,
}

impl Slice {
    /// The backward slice of the instruction `start`. Values that come from outside `within` count as constants.
    pub fn of(modules: &Modules, graph: &Graph, within: &BTreeSet<NodeId>, start: NodeId, operands: Operands) -> Slice {
        let mut slicer = Slicer::new(modules, graph, within);
        let dependences = slicer.dependences(start, operands);
        let (mut slice, mut carried) = (Slice::default(), HashSet::<NodeId>::new());
        for cycle in cycles(&dependences) {
            let is_counter = cycle.iter().all(|id| adds_or_copies(graph.nodes[*id].instruction.mnemonic()));
            slice.has_counter |= is_counter;
            slice.has_recurrence |= !is_counter;
            carried.extend(cycle);
        }
        let through_values: Dependences = dependences.all_edges().filter(|(_, _, used)| **used != Use::Flags).collect();
        let chase_in = |cycle: Vec<NodeId>| {
            let chases = |load: &NodeId| address_sources(&through_values, *load).any(|source| cycle.contains(&source));
            cycle.iter().copied().filter(chases).min()
        };
        slice.pointer_chase = cycles(&through_values).find_map(chase_in);
        let varies = |source: NodeId| {
            let mut search = Dfs::new(&dependences, source);
            std::iter::from_fn(|| search.next(&dependences)).any(|id| carried.contains(&id))
        };
        slice.reads_array = dependences.nodes().any(|load| address_sources(&dependences, load).any(varies));
        slice
    }
}

fn adds_or_copies(mnemonic: Mnemonic) -> bool {
    use Mnemonic::{Add, Cdqe, Dec, Inc, Lea, Mov, Movsx, Movsxd, Movzx, Sub};
    matches!(mnemonic, Add | Sub | Inc | Dec | Lea | Mov | Movsx | Movsxd | Movzx | Cdqe)
}

/// What an instruction uses an operand for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Flags,
    Value,
    LoadAddress,
}

/// An edge leads from an instruction to one that may have computed an operand of it.
type Dependences = DiGraphMap<NodeId, Use>;

fn cycles(dependences: &Dependences) -> impl Iterator<Item = Vec<NodeId>> {
    let groups = petgraph::algo::kosaraju_scc(dependences).into_iter();
    groups.filter(|group| group.len() > 1 || dependences.contains_edge(group[0], group[0]))
}

fn address_sources(dependences: &Dependences, load: NodeId) -> impl Iterator<Item = NodeId> {
    dependences.edges(load).filter(|(_, _, used)| **used == Use::LoadAddress).map(|(_, source, _)| source)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Variable {
    Register(Register),
    Flags,
    /// A slot in the frame of the function that the instruction is in.
    Slot {
        base: Register,
        displacement: u64,
    },
}

impl Variable {
    fn survives_calls(self) -> bool {
        match self {
            Variable::Register(register) => CALLEE_SAVED.contains(&register),
            Variable::Flags => false,
            Variable::Slot { .. } => true,
        }
    }
}

#[derive(Default)]
struct Accesses {
    reads: Vec<Variable>,
    writes: Vec<Variable>,
    /// The registers in the address of a memory operand that is no stack slot.
    address: Vec<Variable>,
    loads: bool,
}

struct Slicer<'a> {
    modules: &'a Modules<'a>,
    graph: &'a Graph,
    predecessors: HashMap<NodeId, Vec<NodeId>>,
    /// The inlined call that returns to each instruction, where there is one.
    call_before: HashMap<NodeId, NodeId>,
    accesses: HashMap<NodeId, Accesses>,
    factory: InstructionInfoFactory,
}

impl<'a> Slicer<'a> {
    fn new(modules: &'a Modules<'a>, graph: &'a Graph, within: &BTreeSet<NodeId>) -> Self {
        let mut predecessors: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        let mut call_before = HashMap::new();
        for &id in within {
            graph.nodes[id].next.iter().for_each(|next| predecessors.entry(*next).or_default().push(id));
            call_before.extend(graph.return_point(id).map(|after| (after, id)));
        }
        let (accesses, factory) = (HashMap::new(), InstructionInfoFactory::new());
        Slicer { modules, graph, predecessors, call_before, accesses, factory }
    }

    fn dependences(&mut self, start: NodeId, operands: Operands) -> Dependences {
        let mut work = match operands {
            Operands::All => vec![start],
            Operands::Address => {
                let registers = self.accesses(start).address.clone();
                registers.into_iter().flat_map(|register| self.definitions(start, register)).collect()
            }
        };
        let (mut dependences, mut done) = (Dependences::new(), HashSet::new());
        while let Some(id) = work.pop().filter(|_| done.len() < MAX_MEMBERS) {
            if !done.insert(id) {
                continue;
            }
            let accesses = self.accesses(id);
            let address = accesses.address.iter().filter(|_| accesses.loads);
            // Flags come first and addresses last, because a later edge replaces an earlier one between the same
            // instructions.
            let values = accesses
                .reads
                .iter()
                .map(|&variable| (variable, if variable == Variable::Flags { Use::Flags } else { Use::Value }));
            let uses: Vec<_> = values.chain(address.map(|variable| (*variable, Use::LoadAddress))).collect();
            for (variable, used) in uses {
                for source in self.definitions(id, variable) {
                    dependences.add_edge(id, source, used);
                    work.push(source);
                }
            }
        }
        dependences
    }

    /// The instructions that may have been the last to write `variable` before `user` runs.
    fn definitions(&mut self, user: NodeId, variable: Variable) -> Vec<NodeId> {
        let (mut work, mut seen, mut found) = (self.before(user, variable), HashSet::new(), Vec::new());
        while let Some(id) = work.pop() {
            if !seen.insert(id) {
                continue;
            }
            if self.accesses(id).writes.contains(&variable) {
                found.push(id);
            } else {
                work.extend(self.before(id, variable));
            }
        }
        found
    }

    /// The instructions that may run just before `id`, as far as `variable` can tell.
    fn before(&self, id: NodeId, variable: Variable) -> Vec<NodeId> {
        let depth = |id: NodeId| self.graph.nodes[id].callers.len();
        let previous = self.predecessors.get(&id).into_iter().flatten().copied();
        let reaches = |from: NodeId| match depth(from).cmp(&depth(id)) {
            std::cmp::Ordering::Greater if variable.survives_calls() => self.call_before.get(&id).copied(),
            // The caller's frame is another one.
            std::cmp::Ordering::Less if matches!(variable, Variable::Slot { .. }) => None,
            _ => Some(from),
        };
        previous.filter_map(reaches).collect()
    }

    fn accesses(&mut self, id: NodeId) -> &Accesses {
        let Slicer { modules, graph, factory, accesses, .. } = self;
        accesses.entry(id).or_insert_with(|| accesses_of(modules, graph, id, factory))
    }
}

fn accesses_of(modules: &Modules, graph: &Graph, id: NodeId, factory: &mut InstructionInfoFactory) -> Accesses {
    let node = &graph.nodes[id];
    let (instruction, mut accesses) = (&node.instruction, Accesses::default());
    let is_call = instruction.mnemonic() == Mnemonic::Call || matches!(node.flow, Flow::Import { .. });
    if is_call && graph.return_point(id).is_none() {
        // Of the functions that are not inlined, only those of libm return something that a loop goes on from.
        accesses.reads.push(Variable::Register(Register::ZMM0));
        accesses.writes.extend([Register::RAX, Register::RDX, Register::ZMM0].map(Variable::Register));
        return accesses;
    }
    let is_written = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
    accesses.reads.extend((instruction.rflags_read() != 0).then_some(Variable::Flags));
    let info = factory.info(instruction);
    let mut frame_pointer = Register::RSP;
    for memory in info.used_memory() {
        let (base, index) = (memory.base(), memory.index());
        if base == Register::RBP && modules.has_frame_pointer(instruction.ip()) {
            frame_pointer = base;
        }
        if base != frame_pointer || index != Register::None {
            let registers = [base, index].into_iter().filter(|own| own.is_gpr() && *own != frame_pointer);
            accesses.address.extend(registers.map(|register| Variable::Register(register.full_register())));
            accesses.loads |= is_read(memory.access());
        } else if !instruction.is_stack_instruction() {
            let slot = Variable::Slot { base, displacement: memory.displacement() };
            accesses.reads.extend(is_read(memory.access()).then_some(slot));
            accesses.writes.extend(is_written(memory.access()).then_some(slot));
        }
    }
    for used in info.used_registers() {
        let register = used.register().full_register();
        if register != Register::RSP && register != frame_pointer {
            // A conditional move keeps the old value where its condition fails.
            let is_used = is_read(used.access()) || used.access() == OpAccess::CondWrite;
            accesses.reads.extend(is_used.then_some(Variable::Register(register)));
            accesses.writes.extend(is_written(used.access()).then_some(Variable::Register(register)));
        }
    }
    accesses.writes.extend((instruction.rflags_modified() != 0).then_some(Variable::Flags));
    accesses
}
