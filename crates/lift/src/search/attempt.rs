//! One attempt at a kernel, with the hints of a plan.

use super::diagnosis::{Diagnosis, diagnose};
use super::launch::{Launch, first_launch};
use super::remedies::{Failure, Plan};
use crate::hints::Hints;
use crate::prepare;
use crate::proof::{Code, Proof};
use crate::prove::prove;
use crate::recover::{Recovered, recover};
use crate::request::{Lifted, Obstacle, Request};
use crate::stop::{Culprit, Lifting, Stop};
use crate::symbolic::facts::Facts;
use outboard_contract::Evidence;
use outboard_control_flow::{Graph, Location, Modules, NodeId};
use outboard_reason::LiftReason;
use std::collections::{BTreeMap, BTreeSet};

/// With fewer iterations before a path that is left out, that path is not rare. A judgement: a launch of fewer cannot
/// pay for its escape.
const LEAST_BETWEEN_ESCAPES: u64 = 4;

/// What the attempts on one nest share.
pub struct Attempts<'r, 'm> {
    request: &'r Request<'r, 'm>,
    /// The nest's own module, and those that calls have been followed into.
    modules: Modules<'m>,
    /// Where each of them lies in the process, by its number.
    bases: BTreeMap<usize, u64>,
}

impl<'r, 'm> Attempts<'r, 'm> {
    pub fn new(request: &'r Request<'r, 'm>, base: u64) -> Self {
        Attempts { request, modules: Modules::of(request.module), bases: [(0, base)].into() }
    }

    pub fn attempt(
        &mut self,
        plan: &mut Plan,
        fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>,
    ) -> Result<Lifted, Box<Failure>> {
        let (graph, nest) = self.control_flow(&plan.hints);
        let Some(nest) = nest else { return Err(Box::new(self.failure(LiftReason::ReturnNotFollowed.into()))) };
        let facts = Facts::new(plan.snapshots.clone(), fetch);
        let mut proof = Proof::new(Code::new(&self.modules, &graph, &nest), &plan.hints, facts);
        let lifted = self.lift(&mut proof);
        // It has gained the pages that were fetched.
        plan.snapshots[0] = std::mem::take(&mut proof.facts.snapshots[0]);
        let (culprit, guessed_branch) = (proof.culprit, proof.trace.branches.has_guess);
        let mut failure = match lifted {
            Ok(lifted) => return Ok(Lifted { obstacle: plan.obstacle.take(), ..lifted }),
            Err(stop) => Failure { guessed_branch, ..self.failure(stop) },
        };
        if let Some(Culprit::Instruction(id)) = culprit {
            failure.instruction = Some(graph.nodes[id].location());
        }
        if let Some((obstacle, culprit)) = failure.obstacle.as_mut().zip(culprit) {
            let diagnosis = diagnose(&self.modules, &graph, &nest, culprit, obstacle.reason.clone());
            self.explain(obstacle, diagnosis, failure.instruction.as_ref());
        }
        Err(Box::new(failure))
    }

    /// The code that can be reached from the site, which is the first node, and the part of it that is the nest.
    fn control_flow(&self, hints: &Hints) -> (Graph, Option<BTreeSet<NodeId>>) {
        let (nest, site) = (self.request.nest, self.request.site.offset);
        let graph = Graph::explore(&self.modules, &[site], &|offset| nest.contains(offset), &hints.targets);
        let in_nest = |id: &NodeId| {
            let node = &graph.nodes[*id];
            nest.contains(node.callers.first().copied().unwrap_or(node.instruction.ip()))
                && (hints.left_out.is_empty() || !hints.left_out.contains(&node.location()))
        };
        let nodes = graph.cycle_of(&(0..graph.nodes.len()).filter(in_nest).collect(), None, 0);
        (graph, nodes)
    }

    fn lift(&self, proof: &mut Proof) -> Lifting<Lifted> {
        let nest = prove(proof)?;
        let Recovered { kernel, mut guard, swaps_operands } = recover(proof, &nest)?;
        let Launch { typical, iterations, work, bytes } = first_launch(&mut proof.facts, &kernel, &guard)?;
        if !proof.hints.left_out.is_empty() && iterations < LEAST_BETWEEN_ESCAPES {
            return Err(Stop::TooLate);
        }
        let mut evidence = evidence(proof);
        for ((_, expected), number) in guard.modules.iter_mut().zip(proof.trace.modules.bases.keys()) {
            *expected = evidence.remove(number).unwrap_or_default();
        }
        let nan_scan =
            swaps_operands.then(|| prepare::nan_scan(&kernel, &typical).ok_or(Stop::NoNanScan)).transpose()?;
        let prepared = prepare::prepare(&kernel, guard, nan_scan, &typical, self.request.stages)?;
        let may_escape = prepared.stores.as_ref().is_some_and(|stores| stores.may_escape);
        if proof.trace.branches.has_guess && may_escape && !outboard_poly::written(&prepared.kernel).doubtful.is_empty()
        {
            return Err(Stop::DoubtfulStores);
        }
        let (evidence, imports) = (evidence.remove(&0).unwrap_or_default(), proof.trace.modules.imports.clone());
        Ok(Lifted { kernel, prepared, evidence, imports, typical, iterations, work, bytes, obstacle: None })
    }

    /// A failure that is not yet put down to any instruction.
    fn failure(&mut self, stop: Stop) -> Failure {
        let target = if let Stop::Follow(address, _) = stop { self.add_module_at(address) } else { None };
        Failure { obstacle: stop.reason().map(Obstacle::from), stop, instruction: None, target, guessed_branch: false }
    }

    /// Gives the offset of `address` among the modules, if calls may be followed there.
    fn add_module_at(&mut self, address: u64) -> Option<u64> {
        let (module, offset) = (self.request.locate)(address)?;
        let joined = self.modules.add(module, offset);
        let (number, _) = Modules::split(joined);
        self.bases.entry(number).or_insert(address.wrapping_sub(offset));
        Some(joined)
    }

    /// `failed` is the instruction that could not be run, if there is one.
    fn explain(&self, obstacle: &mut Obstacle, diagnosis: Diagnosis, failed: Option<&Location>) {
        let (number, offset) = Modules::split(diagnosis.instruction);
        obstacle.instruction = self.bases.get(&number).map(|base| base.wrapping_add(offset));
        let callers = failed.into_iter().flat_map(|failed| failed.callers.iter().rev());
        obstacle.reason = match callers.copied().find_map(|after| self.modules.import_before(after)) {
            Some(name) => LiftReason::ObstacleInLibrary { function: name.into(), obstacle: Box::new(diagnosis.reason) },
            None => diagnosis.reason,
        };
    }
}

/// The code and constants that the proof has read, by the number of each module.
fn evidence(proof: &Proof) -> BTreeMap<usize, Evidence> {
    let mut spans = proof.trace.modules.constants.clone();
    let instructions = proof.code.nest.iter().map(|id| &proof.code.graph.nodes[*id].instruction);
    spans.extend(instructions.map(|instruction| (instruction.ip(), instruction.len())));
    let mut all: BTreeMap<usize, Evidence> = BTreeMap::new();
    for (joined, len) in spans {
        let (number, offset) = Modules::split(joined);
        let (evidence, bytes) = (all.entry(number).or_default(), proof.code.modules.read_only(joined));
        let bytes = bytes.map_or(&[][..], |bytes| &bytes[..len]);
        match evidence.last_mut() {
            Some((start, known)) if *start + known.len() as u64 == offset => known.extend(bytes),
            _ => evidence.push((offset, bytes.to_vec())),
        }
    }
    all
}
