//! A site's kernel, with those that go before it, on the program's own cores.

use super::hazards::Exposure;
use super::stores::{StoreBuffer, touched};
use outboard_agent_process::signals::{actions, faults};
use outboard_agent_process::thread::helpers::team;
use outboard_contract::{AccessSets, Binding, Bound, Guard, Plan, Touched};
use outboard_team::{Faults, FloatState, Launch, LoadError, Loaded, Outcome, Threads};

/// A launch is cut shorter until its temporaries fit in this. A judgement of what a program can spare.
pub const MAX_TEMP_BYTES: usize = 64 << 20;

pub struct Compiled {
    kernel: Loaded,
    preludes: Vec<Loaded>,
    nan_scan: Option<Loaded>,
    pub written: AccessSets,
    pub store_buffer: Option<StoreBuffer>,
}

/// One launch, or one scan for it.
pub struct Request<'a> {
    pub guard: &'a Guard,
    pub float_state: FloatState,
    pub threads: Threads,
    /// `None` if the arrays that it writes are copies.
    pub exposure: Option<Exposure>,
}

/// Why a launch has changed nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Escaped,
    MetNans,
    NoMemory,
}

impl Compiled {
    pub fn new(plan: &Plan) -> Result<Compiled, LoadError> {
        let load = |binary| Loaded::new(binary, |_| None);
        Ok(Compiled {
            kernel: load(&plan.binary)?,
            preludes: plan.preludes.iter().map(load).collect::<Result<_, _>>()?,
            nan_scan: plan.nan_scan.as_ref().map(load).transpose()?,
            written: plan.written.clone(),
            store_buffer: plan.stores.clone().map(|stores| StoreBuffer::new(stores, plan)),
        })
    }

    pub fn granule(&self) -> u64 {
        self.kernel.granule
    }

    pub fn is_parallel(&self) -> bool {
        self.kernel.parallel
    }

    pub fn outer_block(&self) -> u64 {
        self.kernel.outer_block
    }

    /// Whether it needs no prelude, and cannot escape once it has begun to store.
    pub fn is_plain(&self) -> bool {
        self.preludes.is_empty() && !self.may_escape()
    }

    /// Whether it may do so once it has begun to store.
    pub fn may_escape(&self) -> bool {
        self.store_buffer.as_ref().is_some_and(StoreBuffer::may_escape)
    }

    pub fn scratch_bytes(&self) -> usize {
        self.nan_scan.iter().fold(self.kernel.scratch_bytes, |most, scan| most.max(scan.scratch_bytes))
    }

    pub fn touched(&self, guard: &Guard, bound: &Bound) -> Option<Touched> {
        touched(&self.written, guard, bound)
    }

    /// On the calling thread alone. Gives the exception flags, or `None` if nothing has changed.
    ///
    /// # Safety
    /// It is plain and calls no function. The arguments are what it was proved for, and the scratch is large enough.
    pub unsafe fn run_here(&self, arguments: &[u64], scratch: usize, float_state: FloatState) -> Option<u32> {
        // SAFETY: the caller's promise.
        let run = |kernel: &Loaded| unsafe { kernel.run_here(arguments, scratch, float_state) };
        self.nan_scan.as_ref().map_or(Some(0), run).and_then(|_| run(&self.kernel))
    }

    pub fn scans_for_nans(&self) -> bool {
        self.nan_scan.is_some()
    }

    /// # Safety
    /// The guard has bound the launch, and its carried cells have their places.
    pub unsafe fn scan_for_nans(&self, request: &Request, bound: &Bound) -> Result<(), Failure> {
        let Some(scan) = &self.nan_scan else { return Ok(()) };
        // SAFETY: the caller's promise. The scan uses no temporary.
        match unsafe { request.run(scan, &bound.arguments) } {
            Err(Failure::Escaped) => Err(Failure::MetNans),
            other => other.map(drop),
        }
    }

    /// # Safety
    /// As for `scan_for_nans`. If there is a store buffer, the launch's memory has been found accessible.
    pub unsafe fn launch(&self, request: &Request, bound: &mut Bound) -> Result<Outcome, Failure> {
        let (mut offsets, mut temp_bytes) = (Vec::new(), 0usize);
        for (at, (array, _)) in
            request.guard.arrays.iter().enumerate().filter(|(_, (_, binding))| matches!(binding, Binding::Temp))
        {
            offsets.push((bound.first_array + at, temp_bytes));
            let bytes = array.cells(&bound.sizes).checked_mul(array.ty.bytes());
            let end = bytes.and_then(|bytes| bytes.checked_next_multiple_of(64)?.checked_add(temp_bytes));
            temp_bytes = end.ok_or(Failure::NoMemory)?;
        }
        let mut launch = |temps: usize| {
            offsets.iter().for_each(|(argument, offset)| bound.arguments[*argument] = (temps + offset) as u64);
            // SAFETY: the caller's promise, and the temporaries have the sizes that they declare.
            unsafe { self.run_all(request, bound) }
        };
        if temp_bytes == 0 { launch(0) } else { team().with_scratch(temp_bytes, launch).ok_or(Failure::NoMemory)? }
    }

    /// # Safety
    /// As for `launch`, and every argument is set.
    unsafe fn run_all(&self, request: &Request, bound: &mut Bound) -> Result<Outcome, Failure> {
        // SAFETY: the caller's promise. The guard has also bound the one more iteration that a prelude may check.
        unsafe {
            self.scan_for_nans(request, bound)?;
            let mut flags = 0;
            for (number, prelude) in self.preludes.iter().enumerate() {
                let mut arguments = bound.arguments.clone();
                arguments[bound.sizes.len() - 1] += u64::from(number == 0 && request.guard.checks_ahead);
                flags |= request.run(prelude, &arguments)?.flags;
            }
            let held = match self.store_buffer.as_ref().zip(request.exposure) {
                Some((store_buffer, exposure)) => {
                    Some((store_buffer, store_buffer.hold(request.guard, bound, exposure).ok_or(Failure::NoMemory)?))
                }
                None => None,
            };
            let outcome = request.run(&self.kernel, &bound.arguments);
            if let Some((store_buffer, held)) = held {
                store_buffer.release(held, outcome.is_err());
            }
            outcome.map(|outcome| Outcome { flags: outcome.flags | flags, ..outcome })
        }
    }
}

impl Request<'_> {
    /// # Safety
    /// The arguments are what the kernel was proved for.
    unsafe fn run(&self, kernel: &Loaded, arguments: &[u64]) -> Result<Outcome, Failure> {
        let faults = match self.guard.gathers {
            // No guard knows where a gather reads. After a fault there, the original runs into the same one.
            true if faults::program_catches() => Faults::Abandon,
            // Another thread may protect a page after it was probed, and the handler may give it back.
            _ if actions::has_handled_faults() => Faults::Deliver,
            _ => Faults::Kill,
        };
        let launch = Launch { kernel, arguments, threads: self.threads, float_state: self.float_state, faults };
        // SAFETY: the caller's promise.
        let outcome = unsafe { team().run(&launch) }.ok_or(Failure::NoMemory)?;
        if outcome.has_escaped() { Err(Failure::Escaped) } else { Ok(outcome) }
    }
}
