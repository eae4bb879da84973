//! The ways to launch a chain's kernel: on the program's own cores, or on an engine outside it.

use super::call::ChainCall;
use crate::floats::{self, INVALID};
use outboard_agent_offload::Workload;
use outboard_agent_process::thread::helpers::team;
use outboard_chooser::{Bid, Pick, Route, SizeClass, Way, run_best};
use outboard_os::now;
use outboard_team::{Faults, FloatState, Launch, Threads};

pub struct Launched {
    /// What the last call returns.
    pub result: [u64; 2],
    pub flags: u32,
    pub nanos: u64,
}

/// A launch whose arguments are complete: `bind` has checked them, and the temporaries and the result have their
/// memory.
struct KernelCall<'a> {
    chain: &'a ChainCall<'a>,
    arguments: &'a [u64],
    workload: Workload<'a>,
    threads: Threads,
    float_state: FloatState,
}

enum Ending {
    Done {
        flags: u32,
    },
    /// Nothing was done, and no other engine would do better.
    LeftToLibrary,
}

/// `None` if nothing was done, as when memory ran out. It leaves the thread's flags as they were.
pub fn launch(chain: &ChainCall) -> Option<Launched> {
    let (installed, bound) = (chain.installed, &chain.bound);
    let threads = match chain.threads {
        Threads::UpTo { most, nanos_alone } => Threads::UpTo {
            most: if chain.pick == Pick::Run(Route::Alone) { 1 } else { most },
            nanos_alone: installed.contest.nanos_alone(SizeClass::of(bound.bytes), bound.bytes).unwrap_or(nanos_alone),
        },
        exactly => exactly,
    };
    let float_state = floats::without_flags(FloatState::current());
    // Another engine need not tell of flags that are set already, except the one that shows a NaN.
    let known = floats::flags() & !if installed.may_meet_nans() { INVALID } else { 0 };
    let launch = |scratch: usize| {
        let mut arguments = bound.arguments.clone();
        bound.temps.iter().for_each(|at| arguments[*at] += scratch as u64);
        let sizes: Vec<i64> =
            arguments[..installed.chain.bindings.sizes.len()].iter().map(|size| *size as i64).collect();
        let workload = Workload {
            sizes: &sizes,
            work: bound.bytes,
            on_cores: &installed.on_cores,
            float_state: FloatState { mxcsr: float_state.mxcsr | known, ..float_state },
            blocked_signals: 0,
        };
        let mut call = KernelCall { chain, arguments: &arguments, workload, threads, float_state };
        let started = now();
        let Ending::Done { flags } = run_best([&Offloaded, &OnCores], &mut call)? else { return None };
        let nanos = now() - started;
        // SAFETY: the result has a place in the scratch memory, of at least a word.
        let returned = bound.result.map(|(at, ty)| [unsafe { ((scratch + at) as *const u64).read() } & ty.mask(); 2]);
        let result = returned.or(installed.chain.results.last().copied())?;
        Some(Launched { result, flags: flags & FloatState::FLAGS, nanos })
    };
    floats::apart(float_state, || team().with_scratch(bound.temp_bytes, launch)).value?
}

struct OnCores;

impl Way<KernelCall<'_>> for OnCores {
    type Outcome = Ending;

    fn bid(&self, call: &KernelCall) -> Option<Bid> {
        Some(Bid::on_cores(call.workload.on_cores, call.workload.work))
    }

    fn run(&self, call: &mut KernelCall, _: Bid) -> Option<Ending> {
        let KernelCall { chain, arguments, threads, float_state, .. } = *call;
        let installed = chain.installed;
        if !installed.chain.arithmetic.notices_nans && chain.has_nan_input() {
            installed.note_redone();
            return Some(Ending::LeftToLibrary);
        }
        let launch = Launch { kernel: &installed.kernel, arguments, threads, float_state, faults: Faults::Kill };
        let started = now();
        // SAFETY: the arguments of a `KernelCall` are checked and complete.
        let Some(outcome) = (unsafe { team().run(&launch) }) else { return Some(Ending::LeftToLibrary) };
        let nanos = now() - started;
        installed.on_cores.add(nanos, chain.bound.bytes);
        installed.counters.count_launch(nanos, chain.bound.bytes);
        Some(Ending::Done { flags: outcome.flags })
    }
}

struct Offloaded;

impl Way<KernelCall<'_>> for Offloaded {
    type Outcome = Ending;

    fn bid(&self, call: &KernelCall) -> Option<Bid> {
        call.chain.installed.offloader.as_ref()?.bid(&call.workload)
    }

    fn run(&self, call: &mut KernelCall, bid: Bid) -> Option<Ending> {
        let installed = call.chain.installed;
        let offload = installed.offloader.as_ref()?.begin(&call.workload, bid)?;
        // Only the kernel for the cores can notice a NaN by itself.
        if call.chain.has_nan_input() {
            installed.note_redone();
            return Some(Ending::LeftToLibrary);
        }
        // SAFETY: the arguments of a `KernelCall` are checked and complete.
        unsafe { offload.run_once(call.arguments, call.workload.work) }.map(|flags| Ending::Done { flags })
    }
}
