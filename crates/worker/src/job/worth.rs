//! Whether a kernel is worth making. All of a job's thresholds are here.

use super::input::Job;
use super::room::least_written_bytes;
use outboard_contract::short;
use outboard_engine_cpu::translate;
use outboard_ir::{Kernel, Storage};
use outboard_lift::Lifted;
use outboard_policy::Failure;
use outboard_reason::WorkerReason;
use outboard_schedule::Schedule;
use std::time::Duration;

/// The original runs a call's last iteration, so with four the gain is at most fourfold. An inner loop does better then.
const LEAST_ITERATIONS: u64 = 4;
/// One iteration is the shortest launch, and signals wait for a launch. This many operations take about a second.
const MAX_ITERATION_WORK: u64 = 1 << 32;
/// Operations per byte touched, below which a kernel is taken to be limited by memory. It is a judgement, and only
/// decides whether the loop around the kernel is tried.
const STREAMING_OPERATIONS_PER_BYTE: u64 = 12;
/// To copy more than this there and back takes most of a launch, unless an iteration does so many operations for each byte.
const MOST_HELD_BYTES: u64 = 128 << 20;
const OPERATIONS_PER_HELD_BYTE: u64 = 4;
/// What LLVM takes for each byte of its text, roughly.
const COMPILE_NANOS_PER_BYTE: u64 = 750;

fn takes_all(job: &Job) -> bool {
    job.least_work == 0
}

pub fn least_iterations(job: &Job) -> u64 {
    if takes_all(job) { 0 } else { LEAST_ITERATIONS }
}

/// A short entry runs nothing but the guard and the kernel, and never on another engine.
pub fn suits_short_entry(job: &Job, lifted: &Lifted) -> bool {
    let prepared = &lifted.prepared;
    let has_plain_guard = !prepared.guard.skips_accesses && prepared.guard.stale_slots.is_empty();
    let stands_alone = prepared.preludes.is_empty() && prepared.nan_scan.is_none() && prepared.stores.is_none();
    let could_be_offloaded = job.weights.is_some() && lifted.work >= job.least_work;
    let is_short = lifted.work < short::MOST_WORK && !takes_all(job);
    job.nest.is_legacy && job.site.body.is_some() && has_plain_guard && stands_alone && is_short && !could_be_offloaded
}

/// Judges by what was left of the call that the snapshot came from.
pub fn check_call(job: &Job, lifted: &Lifted, has_short_entry: bool) -> Result<(), Failure> {
    let least_work = if has_short_entry { short::LEAST_WORK } else { job.least_work };
    if lifted.work < least_work {
        Err(Failure::TooLittleWork)
    } else if lifted.iterations < least_iterations(job) {
        Err(Failure::TooFewIterations)
    } else if lifted.work / lifted.iterations > MAX_ITERATION_WORK {
        Err(WorkerReason::IterationTooLong.into())
    } else {
        Ok(())
    }
}

/// A kernel that may escape holds what it gathers in temporaries, or what it stores in copies, in every launch.
pub fn check_copies(lifted: &Lifted) -> Result<(), WorkerReason> {
    let prepared = &lifted.prepared;
    let holds_stores = prepared.stores.as_ref().is_some_and(|stores| stores.may_escape);
    let is_held = |storage: &Storage| holds_stores || *storage == Storage::Temp && !prepared.preludes.is_empty();
    let bytes = least_written_bytes(&prepared.kernel, &lifted.typical, is_held);
    if bytes > MOST_HELD_BYTES && lifted.work / lifted.iterations < OPERATIONS_PER_HELD_BYTE * bytes {
        return Err(WorkerReason::TooMuchToCopy { mebibytes: bytes >> 20 });
    }
    Ok(())
}

pub fn check_schedule(job: &Job, schedule: &Schedule) -> Result<(), WorkerReason> {
    let gains = schedule.parallel || schedule.blocked || job.is_for_fpga;
    if gains || takes_all(job) { Ok(()) } else { Err(WorkerReason::IterationsDependOnEachOther) }
}

/// Gives about how long LLVM will take.
pub fn check_compile_time(job: &Job, kernel: &Kernel, schedule: &Schedule) -> Result<Duration, Failure> {
    let cost = Duration::from_nanos(COMPILE_NANOS_PER_BYTE * translate(kernel, schedule, &job.host).len() as u64);
    let is_too_costly =
        job.attempt.allowance.is_some_and(|allowance| cost > allowance) || !job.pace.can_afford_soon(cost);
    if is_too_costly { Err(Failure::TooCostly(cost)) } else { Ok(cost) }
}

pub fn streams(lifted: &Lifted) -> bool {
    lifted.work / lifted.bytes.max(1) < STREAMING_OPERATIONS_PER_BYTE
}
