//! Runs a chain's kernel, compares it with the library now and then, and drops it if it is wrong or slow.

use super::floats::{self, INEXACT, INVALID, Input};
use super::invocation::Invocation;
use super::list::List;
use crate::away::{Away, Demand, Pace, Slice};
use crate::launch::{team, threads_for};
use crate::service;
use outboard_contract::hook::{Chain, Storage};
use outboard_contract::{Argument, Footprint, Numbering, Parameter, ToWorker};
use outboard_ir::{Array, Type};
use outboard_os::{Mapping, now};
use outboard_reason::AgentReason;
use outboard_shared_memory::session::Counters;
use outboard_team::{Faults, FloatState, Launch, Loaded};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use xxhash_rust::xxh3::Xxh3;

/// The first launch is compared, and then those whose numbers are powers of this.
const CHECK_BASE: u64 = 16;
/// It is judged at this launch, by its best time and the library's. The library has the warm cache, so ties go to the kernel.
const PROBATION: u64 = 16;
const MAX_TEMP_BYTES: usize = 1 << 30;
/// A kernel is dropped once the library has had to do so many of its launches again, if that is a quarter of all.
const MOST_REDONE: u64 = 8;

pub static CHAINS: List<Installed> = List::new();

pub struct Installed {
    pub chain: Chain,
    kernel: Loaded,
    pace: Pace,
    away: Option<Away>,
    counters: &'static Counters,
    launches: AtomicU64,
    redone: AtomicU64,
    /// The flags that the library may raise where the kernel does not. The kernel runs only while they are set anyway.
    missed_flags: AtomicU32,
    dropped: AtomicBool,
    best_nanos: AtomicU64,
    best_original_nanos: AtomicU64,
}

/// A kernel's arguments, where temporaries are offsets into scratch memory.
struct Bound {
    arguments: Vec<u64>,
    temps: Vec<usize>,
    temp_bytes: usize,
    result: Option<(usize, Type)>,
    /// What the kernel writes, and whether the library would read the old values.
    written: Vec<(Footprint, bool)>,
    /// The memory that the calls both read and write.
    overwritten: Vec<Footprint>,
    float_inputs: Vec<Input>,
    bytes: u64,
}

struct Launched {
    /// What the last call returns.
    result: [u64; 2],
    flags: u32,
}

/// Bytes that a kernel is about to write.
struct Backup<'a> {
    places: Vec<&'a Footprint>,
    copy: usize,
}

impl<'a> Backup<'a> {
    /// `None` if there is no memory for it.
    ///
    /// # Safety
    /// The places are the calls' outputs, which nothing else may use meanwhile.
    unsafe fn with<T>(places: Vec<&'a Footprint>, work: impl FnOnce(&Backup) -> Option<T>) -> Option<T> {
        let bytes: usize = places.iter().flat_map(|place| rows(place)).map(|row| row.len()).sum();
        if bytes == 0 {
            return work(&Backup { places, copy: 0 });
        }
        let copy = SPARE_BACKUP.try_with(Cell::take).ok().flatten().filter(|spare| spare.size() >= bytes);
        let copy = copy.or_else(|| Mapping::private(bytes))?;
        let backup = Backup { places, copy: copy.address() };
        // SAFETY: the caller's promise, and the copy is long enough.
        backup.rows().for_each(|(row, copy)| unsafe { copy.copy_from_nonoverlapping(row.cast(), row.len()) });
        let result = work(&backup);
        let _ = SPARE_BACKUP.try_with(|spare| spare.set(Some(copy)));
        result
    }

    fn rows(&self) -> impl Iterator<Item = (*mut [u8], *mut u8)> {
        let all = self.places.iter().flat_map(|place| rows(place));
        all.scan(self.copy, |next, row| Some((row, std::mem::replace(next, *next + row.len()) as *mut u8)))
    }

    fn restore(&self) {
        // SAFETY: `with` has made the copy of these rows, and its caller's promise still holds.
        self.rows().for_each(|(row, copy)| unsafe { copy.copy_to_nonoverlapping(row.cast(), row.len()) });
    }
}

thread_local! {
    static SPARE_BACKUP: Cell<Option<Mapping>> = const { Cell::new(None) };
}

pub fn rows(footprint: &Footprint) -> impl Iterator<Item = *mut [u8]> {
    let (pitch, width) = footprint.rows.unwrap_or((footprint.end - footprint.start, footprint.end - footprint.start));
    (footprint.start..footprint.end)
        .step_by(pitch as usize)
        .map(move |start| std::ptr::slice_from_raw_parts_mut(start as usize as *mut u8, width as usize))
}

impl Installed {
    pub fn new(mut chain: Chain) -> Result<Installed, AgentReason> {
        let counters = crate::settings()
            .and_then(|settings| settings.counters.get(chain.counters))
            .ok_or(AgentReason::TooManyKernelsInRun)?;
        let kernel = Loaded::new(&std::mem::take(&mut chain.binary), |_| None)?;
        let [best_nanos, best_original_nanos] = [u64::MAX; 2].map(AtomicU64::new);
        Ok(Installed {
            away: Away::new(chain.portable.take(), chain.placement, counters),
            pace: Pace::default(),
            redone: 0.into(),
            missed_flags: if chain.arithmetic.rounds { INEXACT } else { 0 }.into(),
            chain,
            kernel,
            counters,
            launches: 0.into(),
            dropped: false.into(),
            best_nanos,
            best_original_nanos,
        })
    }

    pub fn is_dropped(&self) -> bool {
        self.dropped.load(Relaxed)
    }

    pub fn note_unknown_state(&self) {
        self.counters.trapping.fetch_add(1, Relaxed);
    }

    fn retire(&self, reason: AgentReason) {
        self.dropped.store(true, Relaxed);
        service::try_with(|service| service.send(&ToWorker::Dropped { counters: self.chain.counters, reason }));
    }

    fn bind(&self, calls: &[Invocation], buffers: &Numbering) -> Option<Bound> {
        let (bindings, first) = (&self.chain.bindings, &calls[0]);
        let bits = |at: &usize| if let Argument::Bits(bits) = first.call.arguments[*at] { bits } else { 0 };
        let size = |at: &usize| {
            if first.hook.parameters[*at] == Parameter::Int { i64::from(bits(at) as i32) } else { bits(at) as i64 }
        };
        let sizes: Vec<i64> = bindings.sizes.iter().map(size).collect();
        (sizes.iter().all(|size| size.unsigned_abs() < 1 << 40) && bindings.requires.eval(&sizes)).then_some(())?;
        let arguments = sizes.iter().map(|size| *size as u64).chain(bindings.scalars.iter().map(bits)).collect();
        let mut bound = Bound {
            arguments,
            temps: Vec::new(),
            temp_bytes: 0,
            result: None,
            written: Vec::new(),
            overwritten: Vec::new(),
            float_inputs: Vec::new(),
            bytes: 0,
        };
        let mut pointed: Vec<(Footprint, bool)> = Vec::new();
        for ((array, storage), is_input) in bindings.arrays.iter().zip(&self.chain.arithmetic.inputs) {
            let bytes = array.cells(&sizes).checked_mul(array.ty.bytes())?;
            bound.bytes = bound.bytes.saturating_add(bytes as u64);
            bound.arguments.push(match storage {
                Storage::Buffer(number) => buffers.address(*number)?,
                Storage::Argument(at) => {
                    if let Some(footprint) = Footprint::of(array, bits(at).into(), &sizes) {
                        pointed.push((footprint, array.writable));
                        bound.overwritten.extend((*is_input && array.writable).then_some(footprint));
                        bound
                            .float_inputs
                            .extend((*is_input && array.ty.is_float()).then_some(Input { footprint, ty: array.ty }));
                    }
                    bits(at)
                }
                Storage::Temp | Storage::Result => {
                    bound.temps.push(bound.arguments.len());
                    bound.result =
                        (*storage == Storage::Result).then_some((bound.temp_bytes, array.ty)).or(bound.result);
                    let end =
                        bound.temp_bytes.checked_add(bytes).filter(|end| *end <= MAX_TEMP_BYTES)?.next_multiple_of(64);
                    std::mem::replace(&mut bound.temp_bytes, end) as u64
                }
            });
        }
        let clashes = |(at, (own, writes)): (usize, &(Footprint, bool))| {
            pointed[..at].iter().any(|other| (*writes || other.1) && own.overlaps(&other.0))
        };
        let is_unsafe = |(footprint, writes): &(Footprint, bool)| !super::mat::is_safe(footprint, *writes, false);
        if pointed.iter().enumerate().any(clashes) || pointed.iter().any(is_unsafe) {
            return None;
        }
        bound.written = pointed.into_iter().filter(|array| array.1).collect();
        for (at, buffer) in buffers.uses().enumerate().filter(|(_, buffer)| buffer.is_output) {
            let first_use = buffers.uses().take(at).find(|earlier| earlier.is_same_view(buffer));
            if !buffers.uses().take(at).any(|earlier| earlier.is_same_view(buffer) && earlier.is_output) {
                bound.written.push((buffer.footprint(), first_use.is_some()));
                bound.overwritten.extend(first_use.map(|_| buffer.footprint()));
            }
        }
        for (at, buffer) in buffers.uses().enumerate().filter(|(_, buffer)| !buffer.is_output) {
            let is_new = !buffers.uses().take(at).any(|earlier| earlier.is_same_view(buffer));
            let ty =
                Type::float(buffer.image.element_bytes()).filter(|_| is_new && buffer.image.depth().ends_with('F'));
            bound.float_inputs.extend(ty.map(|ty| Input { footprint: buffer.footprint(), ty }));
        }
        Some(bound)
    }

    /// The kernel computes what the library does, but its operands may be in another order. That picks another NaN.
    fn may_meet_nans(&self) -> bool {
        let is_float = |(array, storage): &(Array, Storage)| array.ty.is_float() && *storage != Storage::Temp;
        self.chain.arithmetic.has_floats && !self.chain.is_trusted && self.chain.bindings.arrays.iter().any(is_float)
    }

    /// # Safety
    /// `bind` has checked the inputs.
    unsafe fn has_nan_input(&self, bound: &Bound, first: &Invocation) -> bool {
        let is_nan = |at: &usize| match (first.hook.parameters[*at], &first.call.arguments[*at]) {
            (Parameter::Float, Argument::Bits(bits)) => floats::is_nan(Type::F32, *bits),
            (Parameter::Double, Argument::Bits(bits)) => floats::is_nan(Type::F64, *bits),
            _ => false,
        };
        // SAFETY: the caller's promise.
        let has_nan = |input: &Input| unsafe { input.has_nan() };
        self.may_meet_nans()
            && (self.chain.bindings.scalars.iter().any(is_nan) || bound.float_inputs.iter().any(has_nan))
    }

    /// `None` if nothing was done, as when memory ran out. It leaves the thread's flags as they were.
    fn launch(&self, bound: &Bound, first: &Invocation) -> Option<Launched> {
        let threads = threads_for(crate::settings()?, bound.bytes);
        let float_state = floats::without_flags(FloatState::current());
        // Another engine need not tell of flags that are set already, except the one that shows a NaN.
        let known = floats::flags() & !if self.may_meet_nans() { INVALID } else { 0 };
        let away_state = FloatState { mxcsr: float_state.mxcsr | known, ..float_state };
        let launch = |scratch| {
            let mut arguments = bound.arguments.clone();
            bound.temps.iter().for_each(|at| arguments[*at] += scratch as u64);
            let sizes: Vec<i64> =
                arguments[..self.chain.bindings.sizes.len()].iter().map(|size| *size as i64).collect();
            let demand = Demand {
                sizes: &sizes,
                work: bound.bytes,
                local: &self.pace,
                float_state: away_state,
                blocked_signals: 0,
            };
            let trip = self.away.as_ref().and_then(|away| away.choose(&demand));
            // SAFETY: `bind` has checked the inputs.
            if (trip.is_some() || !self.chain.arithmetic.notices_nans) && unsafe { self.has_nan_input(bound, first) } {
                self.note_redone();
                return None;
            }
            // SAFETY: `bind` has checked the arguments, and the temporaries and the result fit the scratch memory.
            unsafe {
                let here = || {
                    let started = now();
                    let outcome = team().run(&Launch {
                        kernel: &self.kernel,
                        arguments: &arguments,
                        threads,
                        float_state,
                        faults: Faults::Kill,
                    })?;
                    self.pace.add(now() - started, bound.bytes);
                    self.counters.count_launch(now() - started, bound.bytes);
                    Some(outcome.flags)
                };
                let slice = Slice { arguments: &arguments, work: bound.bytes };
                let flags = trip.and_then(|trip| trip.once(&slice)).or_else(here)? & FloatState::FLAGS;
                let returned = bound.result.map(|(at, ty)| [((scratch + at) as *const u64).read() & ty.mask(); 2]);
                Some(Launched { result: returned.or(self.chain.results.last().copied())?, flags })
            }
        };
        floats::apart(float_state, || team().with_scratch(bound.temp_bytes, launch)).value?
    }

    fn note_redone(&self) {
        let redone = self.redone.fetch_add(1, Relaxed) + 1;
        if redone >= MOST_REDONE && 4 * redone > self.launches.load(Relaxed) && !self.is_kept() {
            self.retire(AgentReason::CallsKeepRaisingFlags);
        }
    }

    fn is_kept(&self) -> bool {
        self.chain.is_forced || crate::settings().is_some_and(|settings| settings.patient.load(Relaxed))
    }

    fn has_met_nan(&self, launched: &Launched) -> bool {
        launched.flags & INVALID != 0 && self.may_meet_nans()
    }

    /// Keeps the kernel's result only if it met no NaN, and raised no flag that was clear. Whether the library raises
    /// that flag too, on this thread, only the library can tell.
    unsafe fn try_kernel(&self, bound: &Bound, calls: &[Invocation]) -> Option<[u64; 2]> {
        if self.chain.is_trusted {
            let launched = self.launch(bound, &calls[0])?;
            FloatState::raise(launched.flags);
            return Some(launched.result);
        }
        let (started, clear) = (now(), !floats::flags());
        (self.missed_flags.load(Relaxed) & clear == 0).then_some(())?;
        let attempt = |backup: &Backup| {
            let launched = self.launch(bound, &calls[0])?;
            self.best_nanos.fetch_min(now() - started, Relaxed);
            if launched.flags & clear == 0 && !self.has_met_nan(&launched) {
                return Some(launched.result);
            }
            backup.restore();
            self.note_redone();
            None
        };
        let places = bound.overwritten.iter().filter(|_| self.chain.arithmetic.has_floats).collect();
        // SAFETY: these are the calls' outputs, which nothing else may use meanwhile.
        unsafe { Backup::with(places, attempt) }
    }

    /// The library runs last, so its result is the one that stays.
    unsafe fn compare(&self, bound: &Bound, calls: &[Invocation]) -> Option<[u64; 2]> {
        // SAFETY: these rows are the calls' outputs, which nothing else may use meanwhile.
        unsafe {
            let hash = |result: Option<[u64; 2]>| {
                let mut hasher = Xxh3::new();
                bound.written.iter().flat_map(|written| rows(&written.0)).for_each(|row| hasher.update(&*row));
                (
                    hasher.digest(),
                    bound.result.zip(result).map(|((_, ty), result)| result[usize::from(ty.is_float())] & ty.mask()),
                )
            };
            let old = bound.written.iter().filter(|written| written.1).map(|written| &written.0).collect();
            let (own, launched) = Backup::with(old, |backup| {
                let started = now();
                let launched = self.launch(bound, &calls[0])?;
                self.best_nanos.fetch_min(now() - started, Relaxed);
                let own = hash(Some(launched.result));
                backup.restore();
                Some((own, launched))
            })?;
            let started = now();
            let replay = || calls.iter().map(|call| call.replay()).fold(None, |_, result| result);
            let floats::Apart { value: result, flags } =
                floats::apart(floats::without_flags(FloatState::current()), replay);
            FloatState::raise(flags);
            let nanos = now() - started;
            self.best_original_nanos.fetch_min(nanos, Relaxed);
            self.counters.original_nanos.fetch_add(nanos, Relaxed);
            self.counters.original_work.fetch_add(bound.bytes, Relaxed);
            if self.has_met_nan(&launched) {
                return Some(result.unwrap_or_default());
            }
            self.missed_flags.fetch_or(flags & !launched.flags, Relaxed);
            if own != hash(result) {
                self.counters.mismatches.fetch_add(1, Relaxed);
                self.retire(AgentReason::KernelDiffersFromLibrary);
            }
            Some(result.unwrap_or_default())
        }
    }

    /// Does the calls, and gives what the last returns. `None` means that they are still to be done.
    ///
    /// # Safety
    /// The calls are the chain's, with their outputs created, and `buffers` has numbered them.
    pub unsafe fn run(&self, calls: &[Invocation], buffers: &Numbering) -> Option<[u64; 2]> {
        let (settings, bound) = (crate::settings()?, self.bind(calls, buffers)?);
        let is_kept = self.is_kept();
        if !is_kept && bound.bytes < settings.least_work.load(Relaxed) {
            self.counters.too_small.fetch_add(1, Relaxed);
            return None;
        }
        if self.away.as_ref().is_some_and(|away| away.is_awaited(0)) {
            return None;
        }
        let number = self.launches.fetch_add(1, Relaxed) + 1;
        if number == PROBATION + 1
            && !is_kept
            && self.best_nanos.load(Relaxed) / 9 > self.best_original_nanos.load(Relaxed) / 8
        {
            self.retire(AgentReason::KernelSlower);
        }
        let is_due = !self.chain.is_trusted && CHECK_BASE.pow(number.ilog(CHECK_BASE)) == number;
        if is_due || settings.verify.load(Relaxed) {
            // SAFETY: the caller's promise.
            unsafe { self.compare(&bound, calls) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.try_kernel(&bound, calls) }
        }
    }
}
