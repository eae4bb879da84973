//! The part of an iteration that depends on carried values which cannot be guessed, such as sums.
//!
//! A chunk leaves those instructions out, and logs their other inputs. At its commit they run from the log, in order
//! and on the true values. A byte is *late* where only that replay has its value.

use super::blocks::{BlockId, until_settled};
use super::body::{Body, add_callee_saved, remove_callee_saved};
use super::cells::Access;
use super::needs::Needs;
use crate::decode::{Decoded, Operation};
use crate::graph::NodeId;
use crate::span::{Bytes, Span};
use crate::x87::StackStep;
use iced_x86::{ConditionCode, Mnemonic};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// It has no operand in memory, or that is a cell.
    None,
    /// The chunk loads the value, and logs it.
    Logged,
    /// The replay makes the access, at an address that the chunk logs.
    AtLoggedAddress,
    AtLateAddress,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Registers and cells that the chunk logs.
    pub inputs: Vec<Span>,
    /// The condition of the flags that the chunk logs.
    pub condition: Option<ConditionCode>,
    pub memory: Memory,
    /// A bit for each general register that holds something late.
    pub late_registers: u32,
    /// Whether the flags are late before it, and whether they matter after it.
    pub has_late_flags: bool,
    pub keeps_flags: bool,
    /// Whether the chunk runs it too, on stale values, to guess which way a branch goes.
    pub is_guessed: bool,
    pub x87: Option<StackStep>,
    /// Whether the chunk logs the x87 control word, since the loop sets that.
    pub logs_control: bool,
}

/// What becomes late on an edge, because it is so on another into the same block.
pub struct Handover {
    pub spans: Vec<Span>,
    pub x87: Option<StackStep>,
}

/// What is to be put off.
#[derive(Clone, Default)]
pub struct Sources {
    /// These are late at the site.
    pub spans: Vec<Span>,
    pub x87: u8,
    /// These are made at the commit.
    pub accesses: Vec<NodeId>,
}

#[derive(Default)]
pub struct Deferral {
    /// What is late at the start of each block.
    pub entering: Vec<Bytes>,
    /// The x87 registers that are late at the site.
    pub late_x87: u8,
    pub steps: BTreeMap<NodeId, Step>,
    pub handed_over: BTreeMap<(BlockId, usize), Handover>,
    /// Calls over which the replay must keep its callee-saved registers, since the callee has steps.
    pub stashing_calls: Vec<NodeId>,
    pub weight: u64,
}

/// What matters after each instruction, worked out once for each block that is asked about.
pub struct NeedsAfter<'a> {
    body: &'a Body<'a>,
    pub all: Needs,
    /// Without the upper lanes that only a callee might want.
    pub scalar: Needs,
    known: Vec<OnceCell<[Vec<Bytes>; 2]>>,
}

impl<'a> NeedsAfter<'a> {
    pub fn new(body: &'a Body<'a>, all: Needs, scalar: Needs) -> NeedsAfter<'a> {
        NeedsAfter { body, all, scalar, known: vec![OnceCell::new(); body.blocks.len()] }
    }

    fn after(&self, block: BlockId, at: usize) -> (&Bytes, &Bytes) {
        let [all, scalar] =
            self.known[block].get_or_init(|| [&self.all, &self.scalar].map(|needs| needs.after_each(self.body, block)));
        (&all[at], &scalar[at])
    }
}

struct Analysis<'a> {
    body: &'a Body<'a>,
    needs: &'a NeedsAfter<'a>,
    accesses: BTreeSet<NodeId>,
    sets_x87_control: bool,
    entering: Vec<Bytes>,
    entering_x87: Vec<u8>,
    leaving: Vec<Bytes>,
    /// What is late in the callee-saved registers at each call.
    over_call: BTreeMap<NodeId, Bytes>,
    deferral: Deferral,
}

impl Deferral {
    /// `None` if something that depends on the sources cannot be put off, or if all that would weigh more than `most`.
    pub fn new(body: &Body, needs: &NeedsAfter, sources: &Sources, most: u64) -> Option<Deferral> {
        use Mnemonic::*;
        let has_any =
            |kinds: &[Mnemonic]| body.nodes().any(|node| kinds.contains(&body.decoded(node).instruction.mnemonic()));
        let none = vec![body.no_bytes(); body.blocks.len()];
        let mut analysis = Analysis {
            body,
            needs,
            accesses: sources.accesses.iter().copied().collect(),
            sets_x87_control: has_any(&[Fldcw]),
            entering: none.clone(),
            entering_x87: vec![0; body.blocks.len()],
            leaving: none,
            over_call: BTreeMap::new(),
            deferral: Deferral::default(),
        };
        sources.spans.iter().for_each(|span| analysis.entering[0].add(*span));
        analysis.entering_x87[0] = sources.x87;
        let mut has_failed = false;
        until_settled(0..body.blocks.len(), |id| {
            let has_changed = if has_failed { None } else { analysis.visit(id, false) };
            has_failed |= has_changed.is_none() || analysis.deferral.weight > most;
            has_changed == Some(true)
        });
        (!has_failed).then_some(())?;
        (0..body.blocks.len()).try_for_each(|id| analysis.visit(id, true).map(drop))?;
        analysis.find_stashes()?;
        analysis.find_guessed_steps()?;
        let deferral =
            Deferral { entering: analysis.entering, late_x87: analysis.entering_x87[0], ..analysis.deferral };
        // The replay would have other modes, or raise flags that the loop has cleared.
        let is_upset = deferral.has_floats(body) && has_any(&[Ldmxcsr, Vldmxcsr])
            || deferral.has_x87() && has_any(&[Fclex, Fnclex, Finit, Fninit, Fldenv, Fstenv, Fnstenv]);
        (!is_upset).then_some(deferral)
    }

    /// At the site.
    pub fn late(&self) -> &Bytes {
        &self.entering[0]
    }

    pub fn has_floats(&self, body: &Body) -> bool {
        self.steps.keys().any(|node| body.decoded(*node).effects.is_observable)
    }

    pub fn has_x87(&self) -> bool {
        self.late_x87 != 0 || self.steps.values().any(|step| step.x87.is_some())
    }

    /// If not, the replay may store straight into the program's memory.
    pub fn may_fail(&self) -> bool {
        self.steps.values().any(|step| step.is_guessed || step.logs_control || step.memory == Memory::AtLateAddress)
    }
}

impl Analysis<'_> {
    /// Says whether more has become late. What is logged is settled only `is_final`ly.
    fn visit(&mut self, id: BlockId, is_final: bool) -> Option<bool> {
        let (block, mut late) = (&self.body.blocks[id], self.entering[id].clone());
        let mut x87 = self.entering_x87[id];
        for (at, node) in block.nodes.iter().enumerate() {
            if !late.is_empty() || x87 != 0 || self.accesses.contains(node) {
                x87 = self.step(&mut late, x87, *node, (id, at), is_final)?;
            }
        }
        let mut has_changed = false;
        if block.after_call.is_some() {
            has_changed |= self.over_call.entry(block.last()).or_insert_with(|| self.body.no_bytes()).unite(&{
                let mut kept = self.body.no_bytes();
                add_callee_saved(&mut kept, &late);
                kept
            });
            let is_used =
                |entry: BlockId| !self.needs.scalar.entering[entry].used.and(&self.over_call[&block.last()]).is_empty();
            (!block.successors().any(is_used)).then_some(())?;
            remove_callee_saved(&mut late);
        }
        self.leaving[id] = late;
        for (edge, to) in block.edges.iter().enumerate() {
            let Some(need) = self.needs.all.at(*to) else { continue };
            let (passed, next) = (self.on_edge(id, edge).and(&need.all()), to.block().unwrap_or(0));
            has_changed |= self.entering[next].unite(&passed) || x87 & !self.entering_x87[next] != 0;
            self.entering_x87[next] |= x87;
            if is_final {
                let is_real_return = self.body.decoded(block.last()).is_return() && block.edges.len() > 1;
                let missing = self.entering[next].without(&passed).and(&need.all()).spans();
                let can_be_logged =
                    |span: &Span| is_loggable(*span) && (!span.is_register() || !passed.has_any(span.whole()));
                let logged = Some(self.entering_x87[next] & !x87).filter(|logged| *logged != 0);
                if !missing.is_empty() || logged.is_some() {
                    (!is_real_return && missing.iter().all(can_be_logged)).then_some(())?;
                    let x87 = logged.map(|logged| StackStep::handing_over(x87, logged));
                    self.deferral.handed_over.insert((id, edge), Handover { spans: missing, x87 });
                }
            }
        }
        Some(has_changed)
    }

    fn on_edge(&self, id: BlockId, edge: usize) -> Bytes {
        let (last, mut late) = (&self.body.graph.nodes[self.body.blocks[id].last()], self.leaving[id].clone());
        if last.decoded.is_return() {
            remove_callee_saved(&mut late);
            self.over_call
                .get(&self.body.graph.calls[last.call].callers[edge])
                .into_iter()
                .for_each(|kept| _ = late.unite(kept));
        }
        late
    }

    /// Gives the x87 registers that are late afterwards.
    fn step(
        &mut self,
        late: &mut Bytes,
        x87: u8,
        node: NodeId,
        (block, at): (BlockId, usize),
        is_final: bool,
    ) -> Option<u8> {
        let (body, decoded, cell) = (self.body, self.body.decoded(node), self.body.cells.cell_of(node));
        let must_wait = self.accesses.contains(&node) || decoded.x87.is_some_and(|own| !own.spares(x87));
        if must_wait || body.inputs(node).any(|span| late.has_any(span)) && !body.is_saving(node) {
            let (all, scalar) = self.needs.after(block, at);
            let inputs = inputs_that_matter(decoded, cell, scalar, body.stores_elsewhere(node));
            if must_wait || inputs.iter().any(|(span, bits)| late.bits(*span) & bits != 0) {
                let mut step = self.make_step(node, late, &inputs, scalar, is_final)?;
                if let Some(own) = decoded.x87 {
                    (step.x87, step.logs_control) = (Some(own.step(x87)?), self.sets_x87_control && !own.is_move());
                }
                let x87 = step.x87.map_or(x87, |own| own.late_after);
                if self.deferral.steps.insert(node, step).is_none() {
                    self.deferral.weight += body.count(node);
                }
                body.outputs(node).filter(is_bytewise).for_each(|span| late.add(span));
                *late = late.and(all);
                return Some(x87);
            }
        }
        // A move may have changed the order of fewer late registers.
        if decoded.x87.is_some() && self.deferral.steps.remove(&node).is_some() {
            self.deferral.weight -= body.count(node);
        }
        body.outputs(node).for_each(|span| late.remove(span));
        decoded.x87.map_or(Some(x87), |own| own.passed(x87))
    }

    fn make_step(
        &self,
        node: NodeId,
        late: &Bytes,
        inputs: &[(Span, u64)],
        after: &Bytes,
        is_final: bool,
    ) -> Option<Step> {
        let (decoded, profile) = (self.body.decoded(node), &self.body.graph.nodes[node].profile);
        let is_plain = matches!(decoded.operation, Operation::Plain | Operation::Branch(_))
            && !(decoded.uses_float_flags || decoded.reads_stack_pointer || decoded.writes_stack_pointer)
            && !matches!(decoded.instruction.mnemonic(), Mnemonic::Div | Mnemonic::Idiv);
        let has_late_address = decoded.effects.address.iter().any(|span| late.has_any(*span));
        let memory = match (decoded.operand, self.body.cells.accesses[node]) {
            (None, _) => Memory::None,
            (Some(operand), Access::Cell(_)) => (operand.len <= 16).then_some(Memory::None)?,
            (Some(operand), _) if !operand.writes && !has_late_address && !self.accesses.contains(&node) => {
                Memory::Logged
            }
            (Some(_), Access::Transient(_)) => return None,
            _ if profile.on_stack || profile.in_arena || profile.cannot_wait => return None,
            _ if has_late_address => Memory::AtLateAddress,
            _ => Memory::AtLoggedAddress,
        };
        let is_odd_address =
            decoded.operand.is_some_and(|own| own.is_thread_local || own.base == iced_x86::Register::RSP);
        (is_plain && !(memory == Memory::AtLateAddress && is_odd_address)).then_some(())?;
        let late_registers =
            (0..16).filter(|number| late.has_any(Span::general(*number))).fold(0, |bits, number| bits | 1 << number);
        let mut step = Step {
            inputs: Vec::new(),
            condition: None,
            memory,
            late_registers,
            has_late_flags: late.has_any(Span::FLAGS),
            keeps_flags: after.has_any(Span::FLAGS),
            is_guessed: false,
            x87: None,
            logs_control: false,
        };
        let mut early = self.body.no_bytes();
        inputs.iter().for_each(|(span, bits)| early.add_bits(*span, bits & !late.bits(*span)));
        for span in early.spans().into_iter().filter(|_| is_final) {
            let is_only_address = memory != Memory::AtLateAddress && is_only_in_address(decoded, span);
            if span.overlaps(Span::FLAGS) {
                (!late.has_any(Span::FLAGS)).then_some(())?;
                step.condition = Some(condition_read(decoded)?);
            } else if !is_only_address {
                let is_mixed = span.is_register()
                    && inputs.iter().any(|(own, bits)| own.whole() == span.whole() && late.bits(*own) & bits != 0);
                let spoils = span.is_register()
                    && late.bits(span.whole()) & after.bits(span.whole()) != 0
                    && !self.body.outputs(node).any(|own| own.whole() == span.whole());
                (is_loggable(span) && !is_mixed && !spoils).then_some(())?;
                step.inputs.push(span);
            }
        }
        Some(step)
    }

    fn find_stashes(&mut self) -> Option<()> {
        let graph = self.body.graph;
        let on_edges = self.deferral.handed_over.keys().map(|(block, _)| self.body.blocks[*block].last());
        let nodes = self.deferral.steps.keys().copied().chain(on_edges);
        let with_steps: BTreeSet<usize> = nodes.flat_map(|node| graph.chain(graph.nodes[node].call)).collect();
        for (node, _) in self.over_call.iter().filter(|(_, late)| !late.is_empty()) {
            if with_steps.iter().any(|call| graph.calls[*call].callers.contains(node)) {
                let callees = with_steps.iter().copied().filter(|call| graph.calls[*call].callers.contains(node));
                (!graph.chain(graph.nodes[*node].call).chain(callees).any(|call| graph.is_recursive(call)))
                    .then_some(())?;
                self.deferral.stashing_calls.push(*node);
            }
        }
        (self.deferral.stashing_calls.len() <= crate::layout::MAX_STASHES).then_some(())
    }

    fn find_guessed_steps(&mut self) -> Option<()> {
        let (body, steps) = (self.body, &mut self.deferral.steps);
        let is_branch = |node: NodeId| matches!(body.decoded(node).operation, Operation::Branch(_));
        if steps.keys().copied().any(is_branch) {
            Needs::empty(body.blocks.len(), body.no_bytes()).settle(body, |need, node| match steps.get_mut(&node) {
                Some(step) => {
                    step.is_guessed |=
                        need.step_back(&body.decoded(node).effects, body.cells.cell_of(node), is_branch(node))
                            || is_branch(node)
                }
                None => body.outputs(node).filter(is_bytewise).for_each(|span| need.used.remove(span)),
            });
        }
        steps.iter().all(|(node, step)| !step.is_guessed || !body.stores_elsewhere(*node)).then_some(())
    }
}

/// The x87 registers are followed by their masks.
fn is_bytewise(span: &Span) -> bool {
    *span != Span::X87
}

/// Each with a bit for those of its bytes that something in `after` depends on.
fn inputs_that_matter(decoded: &Decoded, cell: Option<Span>, after: &Bytes, stores: bool) -> Vec<(Span, u64)> {
    let effects = &decoded.effects;
    let bits = |span: Span| span.resolved(cell).map_or(u64::MAX, |span| after.bits(span));
    let computes = stores
        || effects.is_observable
        || !decoded.falls_through()
        || effects.writes.iter().any(|span| bits(*span) != 0);
    let whole = effects.reads.iter().filter(|_| computes).chain(effects.address.iter().filter(|_| cell.is_none()));
    let all = whole.map(|span| (*span, u64::MAX)).chain(effects.copies.iter().map(|(to, from)| (*from, bits(*to))));
    all.filter(|(span, _)| is_bytewise(span)).filter_map(|(span, bits)| Some((span.resolved(cell)?, bits))).collect()
}

fn is_only_in_address(decoded: &Decoded, span: Span) -> bool {
    let instruction = &decoded.instruction;
    let is_register = |at: &u32| instruction.op_kind(*at) == iced_x86::OpKind::Register;
    let mut named =
        (0..instruction.op_count()).filter(is_register).filter_map(|at| Span::of(instruction.op_register(at)));
    let is_implied = matches!(
        instruction.mnemonic(),
        Mnemonic::Mul
            | Mnemonic::Imul
            | Mnemonic::Mulx
            | Mnemonic::Cmpxchg
            | Mnemonic::Cmpxchg8b
            | Mnemonic::Cmpxchg16b
            | Mnemonic::Pcmpestri
    );
    decoded.effects.address.iter().any(|own| own.overlaps(span))
        && !is_implied
        && !named.any(|own| own.whole() == span.whole())
}

fn is_loggable(span: Span) -> bool {
    !span.is_register() || span.general_number().is_some() || span.vector_number().is_some_and(|number| number < 16)
}

/// The one condition by which an instruction depends on the flags.
fn condition_read(decoded: &Decoded) -> Option<ConditionCode> {
    match (decoded.instruction.mnemonic(), decoded.instruction.condition_code()) {
        (Mnemonic::Adc | Mnemonic::Sbb, _) => Some(ConditionCode::b),
        (_, ConditionCode::None) => None,
        (_, condition) => Some(condition).filter(|_| decoded.falls_through()),
    }
}
