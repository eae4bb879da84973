//! Runs a chain's kernel, compares it with the library now and then, and drops it if it is wrong or slow.

use super::invocation::Invocation;
use super::list::List;
use crate::away::{Away, Demand, Pace, Slice};
use crate::launch::{team, threads_for};
use crate::{memory, service};
use outboard_ir::Type;
use outboard_link::hook::{Chain, Storage};
use outboard_link::{Argument, Footprint, Numbering, Parameter, ToWorker};
use outboard_runtime::session::Counters;
use outboard_runtime::{FloatState, Launch, Loaded, now};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use xxhash_rust::xxh3::Xxh3;

/// The first launch is compared, and then those whose numbers are powers of this.
const CHECK_BASE: u64 = 16;
/// It is judged at this launch, by its best time and the library's. The library has the warm cache, so ties go to the kernel.
const PROBATION: u64 = 16;
const MAX_TEMP_BYTES: usize = 1 << 30;
const DIFFERS: &str = "its kernel gave another result than this build of the library, whose result was kept";

pub static CHAINS: List<Installed> = List::new();

pub struct Installed {
    pub chain: Chain,
    kernel: Loaded,
    pace: Pace,
    away: Option<Away>,
    counters: &'static Counters,
    launches: AtomicU64,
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
    bytes: u64,
}

fn rows(footprint: &Footprint) -> impl Iterator<Item = *mut [u8]> {
    let (pitch, width) = footprint.rows.unwrap_or((footprint.end - footprint.start, footprint.end - footprint.start));
    (footprint.start..footprint.end)
        .step_by(pitch as usize)
        .map(move |start| std::ptr::slice_from_raw_parts_mut(start as usize as *mut u8, width as usize))
}

impl Installed {
    pub fn new(mut chain: Chain) -> Result<Installed, &'static str> {
        let counters = crate::settings()
            .and_then(|settings| settings.counters.get(chain.counters))
            .ok_or("the run has too many kernels")?;
        let kernel = Loaded::new(&std::mem::take(&mut chain.binary), |_| None)?;
        let [best_nanos, best_original_nanos] = [u64::MAX; 2].map(AtomicU64::new);
        Ok(Installed {
            away: Away::new(chain.portable.take(), chain.route, counters),
            pace: Pace::default(),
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

    fn retire(&self, reason: &str) {
        self.dropped.store(true, Relaxed);
        service::try_with(|service| {
            service.send(&ToWorker::Dropped { counters: self.chain.counters, reason: reason.into() })
        });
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
        let mut bound =
            Bound { arguments, temps: Vec::new(), temp_bytes: 0, result: None, written: Vec::new(), bytes: 0 };
        let mut pointed: Vec<(Footprint, bool)> = Vec::new();
        for (array, storage) in &bindings.arrays {
            let bytes = array.cells(&sizes).checked_mul(array.ty.bytes())?;
            bound.bytes = bound.bytes.saturating_add(bytes as u64);
            bound.arguments.push(match storage {
                Storage::Buffer(number) => buffers.address(*number)?,
                Storage::Argument(at) => {
                    pointed.extend(
                        Footprint::of(array, bits(at).into(), &sizes).map(|footprint| (footprint, array.writable)),
                    );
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
        let is_missing = |(footprint, _): &(Footprint, bool)| {
            [footprint.start, footprint.end - 1]
                .iter()
                .any(|end| usize::try_from(*end).map_or(true, |end| memory::readable(end, 1) == 0))
        };
        if pointed.iter().enumerate().any(clashes) || pointed.iter().any(is_missing) {
            return None;
        }
        bound.written = pointed.into_iter().filter(|array| array.1).collect();
        for (at, buffer) in buffers.uses().enumerate().filter(|(_, buffer)| buffer.is_output) {
            let first_use = buffers.uses().take(at).find(|earlier| earlier.is_same_view(buffer));
            if !buffers.uses().take(at).any(|earlier| earlier.is_same_view(buffer) && earlier.is_output) {
                bound.written.push((buffer.footprint(), first_use.is_some()));
            }
        }
        Some(bound)
    }

    /// Gives what the last call returns, or `None` if memory ran out and nothing was done.
    fn launch(&self, bound: &Bound) -> Option<[u64; 2]> {
        let (threads, started) = (threads_for(crate::settings()?, bound.bytes), now());
        let float_state = FloatState::current();
        let result = team().with_scratch(bound.temp_bytes, |scratch| {
            let mut arguments = bound.arguments.clone();
            bound.temps.iter().for_each(|at| arguments[*at] += scratch as u64);
            let sizes: Vec<i64> =
                arguments[..self.chain.bindings.sizes.len()].iter().map(|size| *size as i64).collect();
            let demand =
                Demand { sizes: &sizes, work: bound.bytes, local: &self.pace, float_state, blocked_signals: 0 };
            let trip = self.away.as_ref().and_then(|away| away.choose(&demand));
            // SAFETY: `bind` has checked the arguments, and the temporaries and the result fit the scratch memory.
            unsafe {
                let here = || {
                    let started = now();
                    let outcome = team().run(&Launch {
                        kernel: &self.kernel,
                        arguments: &arguments,
                        threads,
                        float_state,
                        catches_faults: false,
                    })?;
                    self.pace.add(now() - started, bound.bytes);
                    self.counters.count_launch(now() - started, bound.bytes);
                    Some(outcome.flags)
                };
                FloatState::raise(
                    trip.and_then(|trip| trip.once(&Slice { arguments: &arguments, work: bound.bytes }))
                        .or_else(here)?,
                );
                let returned = bound.result.map(|(at, ty)| [((scratch + at) as *const u64).read() & ty.mask(); 2]);
                returned.or(self.chain.results.last().copied())
            }
        })??;
        self.best_nanos.fetch_min(now() - started, Relaxed);
        Some(result)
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
            let old = || bound.written.iter().filter(|written| written.1).flat_map(|written| rows(&written.0));
            let saved: Vec<Vec<u8>> = old().map(|row| (*row).to_vec()).collect();
            let own = hash(Some(self.launch(bound)?));
            old().zip(saved).for_each(|(row, saved)| (*row).copy_from_slice(&saved));
            let started = now();
            let result = calls.iter().map(|call| call.replay()).fold(None, |_, result| result);
            let nanos = now() - started;
            self.best_original_nanos.fetch_min(nanos, Relaxed);
            self.counters.original_nanos.fetch_add(nanos, Relaxed);
            self.counters.original_work.fetch_add(bound.bytes, Relaxed);
            if own != hash(result) {
                self.counters.mismatches.fetch_add(1, Relaxed);
                self.retire(DIFFERS);
            }
            Some(result.unwrap_or_default())
        }
    }

    /// Does the calls, and gives what the last returns. `None` means that nothing was done.
    ///
    /// # Safety
    /// The calls are the chain's, with their outputs created, and `buffers` has numbered them.
    pub unsafe fn run(&self, calls: &[Invocation], buffers: &Numbering) -> Option<[u64; 2]> {
        let (settings, bound) = (crate::settings()?, self.bind(calls, buffers)?);
        let is_kept = self.chain.is_forced || settings.patient.load(Relaxed);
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
            self.retire("its kernel measured slower than the original");
        }
        let is_due = !self.chain.is_trusted && CHECK_BASE.pow(number.ilog(CHECK_BASE)) == number;
        if is_due || settings.verify.load(Relaxed) {
            // SAFETY: the caller's promise.
            unsafe { self.compare(&bound, calls) }
        } else {
            self.launch(&bound)
        }
    }
}
