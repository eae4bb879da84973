//! Lifts x86-64 loop nests to kernels.
//!
//! Invariants:
//! - A kernel does exactly what the nest's next whole iterations would, whenever its guard admits them. Snapshots
//!   only choose what to assume.
//! - An iteration runs from the nest's site to its site. The original always runs the last one, so a kernel never
//!   has to leave the loop.
//! - Nothing is recognised by name or shape, except C library functions by their symbols.
#![forbid(unsafe_code)]

mod code;
pub mod probe;
mod prove;
mod recover;
mod x86;

pub use code::gap::gap_after;
pub use code::module::{Callee, Module};
pub use code::nest::{Nest, nests_of};

use code::graph::Graph;
use outboard_ir::Kernel;
use outboard_isl::{Failure, within};
use outboard_link::{Guard, Refusal, Site, Snapshot};
use prove::Prover;
use prove::facts::Facts;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(3);
const MAX_ATTEMPTS: usize = 12;

pub struct Lifted {
    pub kernel: Kernel,
    pub guard: Guard,
    /// The module's code and constants that the proof read.
    pub evidence: Vec<(u64, Vec<u8>)>,
    /// The C library functions that the proof took at their word.
    pub imports: Vec<String>,
    /// Sizes to tune the kernel for.
    pub typical: Vec<i64>,
    /// What was left to do in the first snapshot: iterations, operations, and the bytes that they touch.
    pub iterations: u64,
    pub work: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declined {
    /// The nest was about to end. A snapshot from earlier in a call may do.
    TooLate,
    Because(String),
}

/// Part of the reason for declining a nest that keeps a value in flight across its site. Another site may do.
pub const CARRIED: &str = "depends on the previous iteration in a way that is not a fixed step, as in a linked list";

/// The reason for declining a nest without effect. It may have one in a larger call.
pub const NO_STORES: &str = "it stores nothing";

/// Why an attempt ended without a kernel.
#[derive(Debug)]
enum Stop {
    Decline(String),
    TooLate,
    DropSnapshots(Vec<usize>),
    TryRowTables(String),
    TryPeriod(usize),
}

impl Stop {
    fn decline(reason: &str) -> Stop {
        Stop::Decline(reason.into())
    }
}

type Lifting<T> = Result<T, Stop>;

/// What earlier attempts have taught.
#[derive(Default)]
struct Hints {
    /// Trips round the outer loop per iteration: two where buffers are swapped.
    period: usize,
    row_tables: bool,
    /// Whether a register that is written in 32 bits is followed in 32 bits.
    narrow_counters: bool,
    /// Whether accesses whose ranges interleave are one array.
    whole_ranges: bool,
    /// Addresses in the first snapshot that are array elements, even where the code names them directly.
    arrays: Vec<Range<i64>>,
}

/// Lifts `nest`, as seen from one of its sites, for the first snapshot.
/// What differs in the others becomes a parameter where it can. `fetch` reads a
/// page of the program's memory.
pub fn lift(
    module: &Module,
    nest: &Nest,
    site: &Site,
    mut snapshots: Vec<Snapshot>,
    fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>,
) -> Result<Lifted, Declined> {
    let because = |reason: &str| Declined::Because(reason.into());

    let graph = Graph::explore(module, &[site.offset], &|call| nest.contains(call)).map_err(Declined::Because)?;
    let in_nest = |id: &usize| {
        graph.nodes[*id]
            .callers
            .first()
            .map_or(nest.contains(graph.nodes[*id].instruction.ip()), |after| nest.contains(*after))
    };
    let nodes = graph.cycle_of(&(0..graph.nodes.len()).filter(in_nest).collect(), None, 0);
    let nodes =
        nodes.ok_or_else(|| because("a function that it calls does not return in a way that can be followed"))?;
    let attempts = || {
        let mut hints = Hints { period: 1, ..Hints::default() };
        let mut first_reason = None;
        for _ in 0..MAX_ATTEMPTS {
            match attempt(module, &graph, &nodes, &mut hints, &mut snapshots, fetch) {
                Ok(Some(lifted)) => return Ok(lifted),
                Ok(None) => {}
                Err(Stop::TooLate) => return Err(Declined::TooLate),
                Err(Stop::Decline(reason)) if reason == prove::UNPROVED && !hints.narrow_counters => {
                    hints.narrow_counters = true
                }
                Err(Stop::Decline(_)) if snapshots.len() > 1 => snapshots.truncate(1),
                Err(Stop::Decline(reason)) => return Err(Declined::Because(reason)),
                Err(Stop::DropSnapshots(unfit)) => {
                    unfit.into_iter().rev().for_each(|sample| drop(snapshots.remove(sample)))
                }
                Err(Stop::TryRowTables(reason)) => (hints.row_tables, first_reason) = (true, Some(reason)),
                Err(Stop::TryPeriod(period)) => hints.period = period,
            }
        }
        Err(first_reason.map_or_else(|| because("no one proof covers it"), Declined::Because))
    };
    within(TIME_LIMIT, attempts).unwrap_or_else(|failure| match failure {
        Failure::OutOfTime => Err(Declined::Because(format!("proving it took over {} s", TIME_LIMIT.as_secs()))),
        Failure::Other(why) => Err(Declined::Because(format!("the solver could not handle it ({why})"))),
    })
}

/// `None` asks for another attempt with the changed hints.
fn attempt(
    module: &Module,
    graph: &Graph,
    nodes: &BTreeSet<usize>,
    hints: &mut Hints,
    snapshots: &mut [Snapshot],
    fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>,
) -> Lifting<Option<Lifted>> {
    let registers = nodes.iter().flat_map(|id| (0..4).map(|operand| graph.nodes[*id].instruction.op_register(operand)));
    let vector_bytes =
        registers.filter(|register| register.is_vector_register()).map(|register| register.size()).max().unwrap_or(16);
    let mut prover = Prover::new(module, graph, hints, Facts::new(snapshots.to_vec(), fetch), vector_bytes);
    let proved = prover.run_nest(nodes, 0).and_then(|(scope, exits)| recover::recover(&mut prover, scope, &exits));
    let (kernel, guard) = match proved {
        Ok(proved) => proved,
        Err(stop) => {
            snapshots[0] = std::mem::take(&mut prover.facts.snapshots[0]);
            return Err(stop);
        }
    };
    let (evidence, imports) = (evidence(module, graph, nodes, &prover.trace.constants), prover.trace.imports.clone());
    let ahead = prover.facts.point(snapshots.len());
    let machine = prover.facts.live();
    let admitted =
        guard.admit(&machine).map_err(|_| Stop::decline("its guard would refuse the call that it was made for"))?;
    if admitted.iterations == 0 {
        return Err(Stop::TooLate);
    }
    match guard.bind(&machine, &admitted, admitted.iterations) {
        Ok(bound) => {
            outboard_poly::verify(&kernel)
                .map_err(|why| Stop::Decline(format!("its kernel failed verification: {why}")))?;
            let (iterations, work) = (admitted.iterations, guard.work(&admitted, admitted.iterations));
            let bytes = kernel.arrays.iter().map(|array| (array.cells(&bound.sizes) * array.ty.bytes()) as u64).sum();
            let steps: Vec<i64> = guard.sizes.iter().map(|size| size.eval(&ahead)).chain([-1]).collect();
            let typical = rewound(&kernel, &bound.sizes, &steps);
            Ok(Some(Lifted { kernel, guard, evidence, imports, typical, iterations, work, bytes }))
        }
        Err(Refusal::Overlap) if !hints.whole_ranges => {
            // The overlap may be between an array and a cell of it that was taken for an input.
            let arrays = guard.footprints(&admitted, admitted.iterations).into_iter().flatten();
            drop(machine);
            hints.arrays = arrays.map(|footprint| footprint.start as i64..footprint.end as i64).collect();
            hints.whole_ranges = true;
            Ok(None)
        }
        Err(refusal) => Err(Stop::decline(refusal.reason())),
    }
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

fn evidence(
    module: &Module,
    graph: &Graph,
    nodes: &BTreeSet<usize>,
    constants: &BTreeMap<u64, usize>,
) -> Vec<(u64, Vec<u8>)> {
    let mut spans = constants.clone();
    spans.extend(
        nodes.iter().map(|id| &graph.nodes[*id].instruction).map(|instruction| (instruction.ip(), instruction.len())),
    );
    let mut evidence: Vec<(u64, Vec<u8>)> = Vec::new();
    for (offset, len) in spans {
        let bytes = module.read_only(offset).map_or(&[][..], |bytes| &bytes[..len]);
        match evidence.last_mut() {
            Some((start, known)) if *start + known.len() as u64 == offset => known.extend(bytes),
            _ => evidence.push((offset, bytes.to_vec())),
        }
    }
    evidence
}
