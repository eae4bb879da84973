//! The loops of a function, and where each can be patched.

use crate::body::body_of;
use crate::graph::{Flow, Graph, NodeId, Step};
use crate::module::Module;
use iced_x86::{ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};
use outboard_contract::Site;
use outboard_reason::CodeReason;
use std::collections::BTreeSet;
use std::ops::Range;

/// The length of `jmp rel32`.
const JUMP_BYTES: usize = 5;
/// The same on every x86-64 processor.
const CACHE_LINE: u64 = 64;
/// Loops are found to this depth. A judgement: deeper ones come from tangled jumps, and each level costs another
/// search.
const MAX_DEPTH: usize = 12;

/// A loop, with all the loops inside it.
#[derive(Clone, Debug)]
pub struct Nest {
    /// The loop's first instruction, which names it in reports.
    pub header: u64,
    /// The places that can take a jump, best first. An iteration looks different from each.
    pub sites: Vec<Site>,
    /// Whether it holds a loop or calls a function.
    pub compound: bool,
    pub calls: bool,
    /// Whether it uses registers wider than 16 bytes.
    pub is_wide: bool,
    /// Whether its function has no instruction from AVX on, and so leaves the upper halves of registers alone.
    pub is_legacy: bool,
    /// The bytes of its instructions, in order.
    pub code: Vec<Range<u64>>,
    pub(crate) instructions: BTreeSet<u64>,
}

impl Nest {
    /// From its first instruction to just past the start of its last.
    pub fn span(&self) -> (u64, u64) {
        (self.instructions.first().copied().unwrap_or(0), self.instructions.last().map_or(0, |last| last + 1))
    }

    pub fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    /// Where its instructions start.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        self.instructions.iter().copied()
    }

    pub fn contains(&self, offset: u64) -> bool {
        self.instructions.contains(&offset)
    }
}

/// The loops of the function that holds `offset`. Each comes after the loops around it.
pub fn nests_of(module: &Module, offset: u64) -> Result<Vec<Nest>, CodeReason> {
    if let Some(language) = module.foreign_abi_language(offset) {
        return Err(CodeReason::ForeignCallingConvention { language: language.into() });
    }
    let range = module.function_at(offset).ok_or(CodeReason::NoUnwindTables)?;
    let graph = Graph::of_function(module, &range)?;
    let mut previous = vec![Vec::new(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        node.next.iter().for_each(|next| previous[*next].push(id));
    }
    let leaving = graph
        .nodes
        .iter()
        .filter(|node| matches!(node.flow, Flow::Opaque(_)) && node.instruction.mnemonic() == Mnemonic::Jmp);
    let landings = crate::switch::landings(module, &range).and_then(|mut landings| {
        for node in leaving {
            landings.extend(ways_back(module, node.instruction.near_branch_target(), &range)?);
        }
        Some(landings)
    });
    let is_legacy = graph.nodes.iter().all(|node| node.instruction.encoding() == iced_x86::EncodingKind::Legacy);
    let function = Function { graph, range, previous, landings, is_legacy };
    let mut nests = Vec::new();
    function.collect(module, function.inner_loops(&(0..function.graph.nodes.len()).collect(), None), 1, &mut nests);
    Ok(nests)
}

/// Where in a function the code at `target` may jump to, since that may be its cold part. `None` if it cannot be told.
fn ways_back(module: &Module, target: u64, function: &Range<u64>) -> Option<Vec<u64>> {
    let part = module.function_at(target)?;
    let sweep = module.sweep(&part);
    sweep.last().filter(|last| last.next_ip() >= part.end && !sweep.iter().any(Instruction::is_jmp_near_indirect))?;
    Some(sweep.iter().map(Instruction::near_branch_target).filter(|target| function.contains(target)).collect())
}

/// Whether the instruction calls, or touches memory outside the frame.
fn is_work(instruction: &Instruction) -> bool {
    let base = instruction.memory_base();
    let on_data = base.is_gpr()
        && base != Register::RSP
        && (base != Register::RBP || instruction.memory_index() != Register::None);
    instruction.mnemonic() == Mnemonic::Call
        || on_data && !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop)
}

/// A place in a loop that can take a jump.
struct Candidate {
    site: Site,
    /// A site amid the work splits an iteration in two, and leaves values in flight across it.
    split_work: usize,
}

impl Candidate {
    fn covers_several(&self) -> bool {
        self.site.only_within.is_some()
    }

    fn cost(&self) -> impl Ord + use<> {
        (self.split_work, self.covers_several())
    }
}

struct Function {
    graph: Graph,
    range: Range<u64>,
    previous: Vec<Vec<NodeId>>,
    /// Where jumps through tables may land. `None` if a jump may land anywhere, as one back from a cold part may.
    landings: Option<BTreeSet<u64>>,
    is_legacy: bool,
}

impl Function {
    fn collect(&self, module: &Module, cycles: Vec<BTreeSet<NodeId>>, depth: usize, nests: &mut Vec<Nest>) {
        for cycle in cycles {
            let is_entry = |id: &&NodeId| self.previous[**id].iter().any(|from| !cycle.contains(from));
            let entries: Vec<NodeId> =
                cycle.iter().filter(is_entry).take(if cycle.len() < 1000 { 8 } else { 1 }).copied().collect();
            // Of several entries, the one that leaves the smallest inner loops is the real header.
            let each = entries
                .iter()
                .chain(cycle.first().filter(|_| entries.is_empty()))
                .map(|id| (*id, self.inner_loops(&cycle, Some(*id))));
            let Some((header, inner)) = each.min_by_key(|(_, inner)| inner.iter().map(BTreeSet::len).sum::<usize>())
            else {
                continue;
            };
            let calls = cycle.iter().any(|id| self.graph.nodes[*id].instruction.mnemonic() == Mnemonic::Call);
            let (mut sites, is_innermost) = (self.sites(module, &cycle, header), inner.is_empty());
            let body = is_innermost.then(|| body_of(module, &self.graph, &cycle)).flatten();
            sites.iter_mut().for_each(|site| site.body.clone_from(&body));
            nests.push(Nest {
                header: self.offset(header),
                sites,
                compound: calls || !is_innermost,
                calls,
                is_wide: cycle.iter().any(|id| self.graph.nodes[*id].instruction.op0_register().size() > 16),
                is_legacy: self.is_legacy,
                code: self.bytes_of(&cycle),
                instructions: cycle.iter().map(|id| self.offset(*id)).collect(),
            });
            if depth < MAX_DEPTH {
                self.collect(module, inner, depth + 1, nests);
            }
        }
    }

    fn bytes_of(&self, cycle: &BTreeSet<NodeId>) -> Vec<Range<u64>> {
        let mut code: Vec<Range<u64>> =
            cycle.iter().map(|id| self.offset(*id)..self.graph.nodes[*id].instruction.next_ip()).collect();
        code.sort_unstable_by_key(|bytes| bytes.start);
        code.dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
        code
    }

    fn offset(&self, id: NodeId) -> u64 {
        self.graph.nodes[id].instruction.ip()
    }

    fn inner_loops(&self, cycle: &BTreeSet<NodeId>, header: Option<NodeId>) -> Vec<BTreeSet<NodeId>> {
        let steps = self.graph.steps(cycle, header).into_iter();
        steps.filter_map(|step| if let Step::Cycle(inner) = step { Some(inner) } else { None }).collect()
    }

    /// The instructions that every iteration runs exactly once, each with how much work would be on the wrong side of
    /// a site there.
    fn once_per_iteration(&self, cycle: &BTreeSet<NodeId>, header: NodeId) -> Vec<(NodeId, usize)> {
        let steps = self.graph.steps(cycle, Some(header));
        let members = |step: &Step| match step {
            Step::Instruction(id) => vec![*id],
            Step::Cycle(inner) => inner.iter().copied().collect(),
        };
        let mut position = vec![0; self.graph.nodes.len()];
        for (at, step) in steps.iter().enumerate() {
            members(step).into_iter().for_each(|id| position[id] = at);
        }
        position[header] = steps.len();
        let work =
            |step: &Step| members(step).into_iter().filter(|id| is_work(&self.graph.nodes[*id].instruction)).count();
        let (total, mut done, mut reach) = (steps.iter().map(work).sum::<usize>(), 0, 0);
        let mut found = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            if let (Step::Instruction(id), true) = (step, reach <= at) {
                found.push((*id, done.min(total - done)));
            }
            done += work(step);
            let next = members(step).into_iter().flat_map(|id| &self.graph.nodes[id].next);
            reach = next.filter(|next| cycle.contains(next)).map(|next| position[*next]).fold(reach, usize::max);
        }
        found
    }

    fn sites(&self, module: &Module, cycle: &BTreeSet<NodeId>, header: NodeId) -> Vec<Site> {
        let mut choices = Vec::new();
        for (id, split_work) in self.once_per_iteration(cycle, header) {
            if let Some(site) = self.site_at(module, id).filter(|_| !self.graph.flags_live(id)) {
                choices.push(Candidate { split_work, site });
            }
        }
        // A jump that spares the later instructions leads where their bytes say. Below the code there is usually room.
        let (choices, mut entered): (Vec<Candidate>, Vec<Candidate>) =
            choices.into_iter().partition(|choice| !choice.site.may_be_entered);
        entered.retain(|choice| choice.site.first_len > 1);
        entered.sort_by_key(|choice| (choice.site.bytes[JUMP_BYTES - 1] < 0x80, choice.split_work));
        let is_clean = choices.iter().any(|choice| choice.split_work == 0);
        let last_resorts =
            entered.iter().filter(|choice| choices.is_empty() || !is_clean && choice.split_work == 0).take(3);
        let best_single = choices.iter().filter(|choice| !choice.covers_several()).min_by_key(|choice| choice.cost());
        let picks = [choices.iter().min_by_key(|choice| choice.cost()), best_single, choices.first(), choices.last()];
        let mut sites: Vec<Site> = Vec::new();
        for Candidate { site, .. } in picks.into_iter().flatten().chain(last_resorts) {
            let end = |site: &Site| site.offset + site.bytes.len() as u64;
            if sites.iter().all(|other| end(other) <= site.offset || end(site) <= other.offset) {
                sites.push(site.clone());
            }
        }
        sites
    }

    fn site_at(&self, module: &Module, first: NodeId) -> Option<Site> {
        let offset = self.offset(first);
        // The first two bytes are replaced by one store, which must not straddle cache lines.
        if offset % CACHE_LINE == CACHE_LINE - 1 {
            return None;
        }
        let mut site = Site { offset, first_len: self.graph.nodes[first].instruction.len(), ..Site::default() };
        let mut id = first;
        loop {
            let bytes = module.read_only(self.offset(id))?;
            let mut decoder = Decoder::with_ip(64, bytes, self.offset(id), DecoderOptions::NONE);
            let instruction = decoder.decode();
            site.bytes.extend(&bytes[..instruction.len()]);
            if instruction.is_jcc_short_or_near() && site.bytes.len() >= JUMP_BYTES {
                let after = offset + site.moved.len() as u64 + 6;
                site.moved.extend([0x0f, 0x80 + (instruction.condition_code() as u8 - ConditionCode::o as u8)]);
                site.relative.push(site.moved.len());
                site.moved.extend((instruction.near_branch_target().wrapping_sub(after) as u32).to_le_bytes());
                return Some(site);
            }
            if instruction.flow_control() != FlowControl::Next || instruction.mnemonic() == Mnemonic::Endbr64 {
                return None;
            }
            if instruction.is_ip_rel_memory_operand() {
                site.relative.push(site.moved.len() + decoder.get_constant_offsets(&instruction).displacement_offset());
            }
            site.moved.clone_from(&site.bytes);
            if site.bytes.len() >= JUMP_BYTES {
                return Some(site);
            }
            id = *self.graph.nodes[id].next.first()?;
            site.may_be_entered |= self.previous[id].len() > 1
                || self.landings.as_ref().is_none_or(|known| known.contains(&self.offset(id)));
            site.only_within = Some((self.range.start, self.range.end));
        }
    }
}
