//! Tries to prove a nest again and again, each time with what the last failure has taught.

use crate::code::graph::{Graph, NodeId, Place};
use crate::code::modules::Modules;
use crate::prove::Prover;
use crate::prove::facts::Facts;
use crate::reasons::UNPROVED;
use crate::{Declined, Lifted, Lifting, Request, Stop, prepare, recover};
use outboard_contract::{Evidence, Refusal, Snapshot};
use outboard_ir::Kernel;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const MAX_ATTEMPTS: usize = 48;
const MAX_CUTS: usize = 12;
/// With fewer iterations before a path that was cut, that path is not rare.
const LEAST_BETWEEN_CUTS: u64 = 4;

/// What earlier attempts have taught.
#[derive(Default)]
pub struct Hints {
    /// Trips round the outer loop per iteration: two where buffers are swapped.
    pub period: usize,
    pub least_iterations: u64,
    /// Whether addresses may come from tables.
    pub row_tables: bool,
    /// The instructions whose loads go into addresses, and those among them whose entries are not evenly spaced.
    pub index_loads: BTreeSet<u64>,
    pub uneven: BTreeSet<u64>,
    /// Whether a register that is written in 32 bits is followed in 32 bits.
    pub narrow_counters: bool,
    /// Whether the fields of structs are told apart by their sizes.
    pub fields: bool,
    /// Whether accesses whose ranges interleave are one array.
    pub whole_ranges: bool,
    /// Addresses in the first snapshot that are array elements, even where the code names them directly.
    pub arrays: Vec<Range<i64>>,
    /// Where calls and jumps through pointers go.
    pub targets: BTreeMap<Place, u64>,
    /// Instructions that cannot be lifted. The paths through them count as outside the nest.
    pub cuts: BTreeSet<Place>,
    /// Whether a branch on data that leaves a loop is taken to go as the snapshot's data suggests.
    pub rare_exits: bool,
    /// Whether two keys that an innermost loop compares are taken to be equal.
    pub merges: bool,
    /// Branches on data that a sample of the data takes one way, and which.
    pub usual: BTreeMap<Place, bool>,
    /// Whether no branch is taken to be rare that a predicate can express.
    pub cautious: bool,
    /// Whether copies of a statement count as one only if no two NaNs could tell them apart.
    pub keeps_operand_order: bool,
}

pub struct Attempts<'r, 'm> {
    request: &'r Request<'r, 'm>,
    modules: Modules<'m>,
    hints: Hints,
    snapshots: Vec<Snapshot>,
    fetch: &'r mut dyn FnMut(u64) -> Option<Vec<u8>>,
    /// The instruction at which the last attempt stopped, if one did.
    failed: Option<Place>,
    /// Why the nest cannot be lifted whole.
    obstacle: Option<String>,
    /// Whether the last attempt took a branch to be rare that could have been a predicate.
    guessed: bool,
    ends_on_data: bool,
}

impl<'r, 'm> Attempts<'r, 'm> {
    pub fn new(
        request: &'r Request<'r, 'm>,
        snapshots: Vec<Snapshot>,
        fetch: &'r mut dyn FnMut(u64) -> Option<Vec<u8>>,
    ) -> Self {
        let hints = Hints {
            period: 1,
            cautious: request.cautious,
            keeps_operand_order: request.has_nans,
            least_iterations: request.least_iterations,
            ..Hints::default()
        };
        Attempts {
            request,
            modules: Modules::of(request.module),
            hints,
            snapshots,
            fetch,
            failed: None,
            obstacle: None,
            guessed: false,
            ends_on_data: false,
        }
    }

    pub fn run(mut self) -> Result<Lifted, Declined> {
        let mut declined = Declined::Because("it behaves too differently from one call to the next".into());
        for _ in 0..MAX_ATTEMPTS {
            match self.attempt().or_else(|stop| self.learn(stop).map(|()| None)) {
                Ok(Some(lifted)) => return Ok(lifted),
                Ok(None) => {}
                Err(last) => {
                    declined = last;
                    break;
                }
            }
        }
        Err(self.obstacle.map_or(declined, Declined::Because))
    }

    /// Changes the hints so that another attempt may do better.
    fn learn(&mut self, stop: Stop) -> Result<(), Declined> {
        (self.request.log)(&|| format!("{stop:x?} at {:x?}\n", self.failed));
        let hints = &mut self.hints;
        match stop {
            Stop::TooLate => return Err(Declined::TooLate),
            Stop::TryPeriod(period) => hints.period = period,
            Stop::DropSnapshots(unfit) => {
                unfit.into_iter().rev().for_each(|sample| drop(self.snapshots.remove(sample)))
            }
            Stop::TryTables(_, loads) if !hints.row_tables || !loads.is_subset(&hints.index_loads) => {
                hints.row_tables = true;
                hints.index_loads.extend(loads);
            }
            Stop::TryUsual(usual) => hints.usual = usual,
            Stop::Uneven(loads) => hints.uneven.extend(loads),
            Stop::TryFields => hints.fields = true,
            Stop::TryRareExit(reason) => {
                self.obstacle.get_or_insert(reason);
                (hints.rare_exits, self.ends_on_data) = (true, true);
            }
            Stop::Follow(address, reason) => match (self.request.locate)(address).zip(self.failed.clone()) {
                Some(((module, offset), from)) => drop(hints.targets.insert(from, self.modules.add(module, offset))),
                None => self.cut(reason)?,
            },
            Stop::Decline(reason) if reason == UNPROVED && !hints.narrow_counters => hints.narrow_counters = true,
            Stop::Decline(_) | Stop::TryTables(..) if self.snapshots.len() > 1 => self.snapshots.truncate(1),
            Stop::Decline(_) | Stop::TryTables(..) if self.ends_on_data && !hints.merges => hints.merges = true,
            Stop::Decline(_) if self.guessed && self.failed.is_none() => hints.cautious = true,
            Stop::Decline(reason) | Stop::TryTables(reason, _) => self.cut(reason)?,
        }
        Ok(())
    }

    /// Leaves the instruction that failed to the original.
    fn cut(&mut self, reason: String) -> Result<(), Declined> {
        let failed = self.failed.take().filter(|_| self.hints.cuts.len() < MAX_CUTS);
        let failed = failed.ok_or(Declined::Because(reason.clone()))?;
        let import = failed.0.iter().rev().find_map(|after| self.modules.import_before(*after));
        self.obstacle.get_or_insert(match import {
            Some(name) => format!("it calls `{name}`, and there {reason}"),
            None => reason,
        });
        self.hints.cuts.insert(failed);
        self.hints.rare_exits = true;
        Ok(())
    }

    fn graph(&self) -> Lifting<(Graph, BTreeSet<NodeId>)> {
        let (nest, site) = (self.request.nest, self.request.site.offset);
        let graph = Graph::explore(&self.modules, &[site], &|offset| nest.contains(offset), &self.hints.targets);
        let in_nest = |id: &NodeId| {
            let node = &graph.nodes[*id];
            nest.contains(node.callers.first().copied().unwrap_or(node.instruction.ip()))
                && (self.hints.cuts.is_empty() || !self.hints.cuts.contains(&node.place()))
        };
        let nodes = graph.cycle_of(&(0..graph.nodes.len()).filter(in_nest).collect(), None, 0);
        let reason = "a function that it calls does not return in a way that can be followed";
        Ok((graph, nodes.ok_or_else(|| Stop::decline(reason))?))
    }

    /// `None` asks for another attempt with the changed hints.
    fn attempt(&mut self) -> Lifting<Option<Lifted>> {
        (self.failed, self.guessed) = (None, false);
        let (graph, nodes) = self.graph()?;
        let facts = Facts::new(self.snapshots.clone(), self.fetch);
        let mut prover = Prover::new(&self.modules, &graph, &nodes, &self.hints, facts);
        let proved = prover.run_nest(0).and_then(|(scope, exits)| recover::recover(&mut prover, scope, &exits));
        let checked = proved.and_then(|proved| Ok((check(&mut prover, &proved.kernel, &proved.guard)?, proved)));
        // It has gained the pages that were fetched.
        self.snapshots[0] = std::mem::take(&mut prover.facts.snapshots[0]);
        self.failed = prover.failed.map(|id| graph.nodes[id].place());
        self.guessed = prover.trace.guesses;
        let (launch, recover::Recovered { kernel, mut guard, swaps_operands }) = checked?;
        let mut evidence = evidence(&prover);
        let bases = std::mem::take(&mut guard.modules).into_iter().zip(prover.trace.bases.keys());
        guard.modules = bases.map(|((base, _), number)| (base, evidence.remove(number).unwrap_or_default())).collect();
        let imports = prover.trace.imports.clone();
        let Launch { typical, iterations, work, bytes } = match launch {
            Ok(launch) => launch,
            Err(_) if self.hints.whole_ranges => return Err(Stop::decline(Refusal::Overlap.reason())),
            // The overlap may be between an array and a cell of it that was taken for an input.
            Err(arrays) => {
                (self.hints.arrays, self.hints.whole_ranges) = (arrays, true);
                return Ok(None);
            }
        };
        if !self.hints.cuts.is_empty() && iterations < LEAST_BETWEEN_CUTS {
            return Err(Stop::TooLate);
        }
        let nan_scan = swaps_operands.then(|| prepare::nan_scan(&kernel, &typical));
        if matches!(nan_scan, Some(None)) {
            self.hints.keeps_operand_order = true;
            return Ok(None);
        }
        let prepared = prepare::prepare(&kernel, guard, nan_scan.flatten(), &typical, self.request.stages);
        let prepared = prepared.map_err(Stop::Decline)?;
        let may_be_void = prepared.stores.as_ref().is_some_and(|stores| stores.may_be_void);
        if self.guessed && may_be_void && !outboard_poly::written(&prepared.kernel).doubtful.is_empty() {
            self.hints.cautious = true;
            return Ok(None);
        }
        let (evidence, obstacle) = (evidence.remove(&0).unwrap_or_default(), self.obstacle.clone());
        Ok(Some(Lifted { kernel, prepared, evidence, imports, typical, iterations, work, bytes, obstacle }))
    }
}

/// What was left to do in the first snapshot.
struct Launch {
    typical: Vec<i64>,
    iterations: u64,
    work: u64,
    bytes: u64,
}

/// Tries the guard on the first snapshot. Where the arrays overlap, it gives their addresses.
fn check(
    prover: &mut Prover,
    kernel: &Kernel,
    guard: &outboard_contract::Guard,
) -> Lifting<Result<Launch, Vec<Range<i64>>>> {
    let ahead = prover.facts.point(prover.facts.snapshots.len());
    let machine = prover.facts.live();
    let admitted = guard.admit(&machine).map_err(|refusal| match refusal {
        Refusal::Nan => Stop::decline(refusal.reason()),
        _ => Stop::decline("what the proof must assume, such as arrays that do not overlap, does not hold in this run"),
    })?;
    let iterations = Some(admitted.iterations).filter(|left| *left > 0).ok_or(Stop::TooLate)?;
    let bound = match guard.bind(&machine, &admitted, iterations) {
        Ok(bound) => bound,
        Err(Refusal::Overlap) => {
            let arrays = guard.footprints(&admitted, iterations).into_iter().flatten();
            return Ok(Err(arrays.map(|footprint| footprint.start as i64..footprint.end as i64).collect()));
        }
        Err(refusal) => return Err(Stop::decline(refusal.reason())),
    };
    outboard_poly::verify_lifted(kernel)
        .map_err(|why| Stop::Decline(format!("its kernel failed verification: {why}")))?;
    let bytes = kernel.arrays.iter().map(|array| (array.cells(&bound.sizes) * array.ty.bytes()) as u64).sum();
    let steps: Vec<i64> = guard.sizes.iter().map(|size| size.eval(&ahead)).chain([-1]).collect();
    let typical = rewound(kernel, &bound.sizes, &steps);
    Ok(Ok(Launch { typical, iterations, work: guard.work(&admitted, iterations), bytes }))
}

/// The sizes earlier in a call, since a snapshot from its end would have the kernel tuned for a few iterations.
/// `steps` is how an iteration changes them. The outer loop is guessed to be as long as the longest dimension.
fn rewound(kernel: &Kernel, sizes: &[i64], steps: &[i64]) -> Vec<i64> {
    let longest = kernel.arrays.iter().flat_map(|array| &array.dims).map(|dim| dim.len(sizes)).max().unwrap_or(0);
    let distances = std::iter::successors(Some(longest.min(2048) - sizes[sizes.len() - 1]), |back| Some(back * 7 / 8));
    let earlier = |back: i64| sizes.iter().zip(steps).map(|(size, step)| size - back * step).collect::<Vec<i64>>();
    distances
        .take_while(|back| *back > 0)
        .map(earlier)
        .find(|sizes| kernel.requires.eval(sizes))
        .unwrap_or(sizes.to_vec())
}

/// By the number of each module.
fn evidence(prover: &Prover) -> BTreeMap<usize, Evidence> {
    let mut spans = prover.trace.constants.clone();
    let instructions = prover.nest.iter().map(|id| &prover.graph.nodes[*id].instruction);
    spans.extend(instructions.map(|instruction| (instruction.ip(), instruction.len())));
    let mut all: BTreeMap<usize, Evidence> = BTreeMap::new();
    for (place, len) in spans {
        let (number, offset) = Modules::split(place);
        let (evidence, bytes) = (all.entry(number).or_default(), prover.modules.read_only(place));
        let bytes = bytes.map_or(&[][..], |bytes| &bytes[..len]);
        match evidence.last_mut() {
            Some((start, known)) if *start + known.len() as u64 == offset => known.extend(bytes),
            _ => evidence.push((offset, bytes.to_vec())),
        }
    }
    all
}
