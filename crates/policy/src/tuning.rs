//! The policy's thresholds. A tick is one sample, which stands for 4 ms of processor time.
//!
//! Unless a comment derives it, a value is a judgement that was checked against `make bench`, and not an optimum.

use std::time::Duration;

/// Heat from which a loop is compiled. That is 12 ms: one sample may be chance, and a first run waits for all of them.
pub const HOT: u64 = 3;
/// Under a loop that has a kernel, the last iteration always runs unaided. It takes more heat to go inwards there.
pub const STILL_HOT: u64 = 16;
/// Heat halves after this many ticks, so that it tells of about the last half second.
pub const COOLING_TICKS: u64 = 128;
/// A loop is minor if it has less than one in this many of the recent samples.
pub const MINOR_ONE_IN: u64 = 3;
/// While the worker is in the program's way, an attempt needs a loop with this much of the recent samples, or one that
/// has run for this long since its last. That is about a hundred times what an attempt takes.
pub const DOMINANT_PERCENT: u64 = 60;
pub const WORTH_DISTURBING: Duration = Duration::from_secs(4);

/// How many loops of a nest are watched at once, so that the inner ones are ready if the outer one fails.
pub const WATCHED_AT_ONCE: usize = 3;
/// How many ticks an outer loop has to come round, before the next one in is tried.
pub const WATCH_TICKS: u64 = 8;
/// The agent patches a site at its next tick. After this many, it has not been able to.
pub const STALLED_TICKS: u64 = 3;
/// A loop that is this hot has long been due for a snapshot.
pub const STUCK_HEAT: u64 = 50;

/// A loop needs a kernel for each length of row that it is called with. The agent tries their guards in turn.
pub const MAX_KERNELS: usize = 8;
/// Each failure costs a proof, and a core for its duration.
pub const MAX_FAILURES: usize = 4;
/// How much is left of a call is a matter of timing, so a patient run looks at this many more before it gives up.
pub const PATIENT_SMALL_CALLS: usize = 4;
/// The proof compares snapshots to see what varies. Two show that, and the rest are for values that vary seldom.
pub const MAX_SNAPSHOTS: usize = 4;
pub const MAX_HISTORY: usize = 3;

/// Kernel time after which the loop around a streaming kernel is tried: about as long as a loop takes to become hot.
pub const WORTH_WIDENING: Duration = Duration::from_millis(15);
/// A wider kernel saves only part of the time, so an attempt that failed before must be this many times cheaper.
pub const WIDENING_DOUBT_FACTOR: u32 = 10;
/// The most that a failed attempt makes a loop wait. Heat cools, so it may never stand for more than this.
pub const MAX_DOUBT: Duration = Duration::from_millis(400);
/// A minor loop's kernel may take this long to compile, or as long as the loop has run.
pub const LEAST_ALLOWANCE: Duration = Duration::from_millis(500);

/// The worker may use this much processor time, and one part in so many of the program's. Both are promised to users,
/// with 10 ms more for work that cannot be interrupted.
pub const FIRST_BUDGET: Duration = Duration::from_millis(290);
pub const PROGRAM_TIME_ONE_IN: u32 = 10;
/// It may also use so many times what has been saved, most of which it spends on cores that are idle.
pub const SAVED_TIME_FACTOR: u32 = 4;
/// A run gains once it has saved one part in this many of its time.
pub const GAIN_ONE_IN: u32 = 20;

/// Any proof may take this long, whatever its loop has cost.
pub const FREE_PROOF_TIME: Duration = Duration::from_millis(15);
/// Minor loops leave this much of the budget for a major one that may come, until they have run for the second. In a flat
/// profile none ever comes.
pub const RESERVE: Duration = Duration::from_millis(220);
pub const WORTH_RESERVE: Duration = Duration::from_millis(100);
/// A first proof may take what is left of the budget, within these. One that is cut short makes way for the loops
/// inside, and has the longest time once its loop has run for `LEAST_RETRY_TIME`.
pub const SHORTEST_PROOF_TIME: Duration = Duration::from_millis(600);
pub const LONGEST_PROOF_TIME: Duration = Duration::from_secs(3);
/// A refusal that took less is found again in each run, with fresh snapshots. Any other is kept in the cache.
pub const QUICK_REFUSAL: Duration = Duration::from_millis(20);
/// An attempt may wait for this much budget, which two seconds of the program earn. No other can run meanwhile.
pub const AFFORDABLE_SOON: Duration = Duration::from_millis(200);
/// A loop that was refused is tried again after it has run for this long, and for so many times what that took.
pub const LEAST_RETRY_TIME: Duration = Duration::from_secs(10);
pub const RETRY_FACTOR: u32 = 100;
/// The same for a refusal that may have been due to the data of one call, or of another command.
pub const EARLY_RETRY_FACTOR: u32 = 10;
/// A refusal that a kernel has earned by its behaviour depends on the data and on other threads, so it expires.
pub const REFUSAL_LIFE: Duration = Duration::from_secs(600);
/// A wrong kernel stays wrong for as long as this build is in use.
pub const REFUTATION_LIFE: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// A hot loop waits this long for a proof before it is run with checks, since a kernel would gain far more.
pub const PROOF_TICKS: u64 = 6;
/// A patient run takes so many samples before it trusts that there is nothing to prove inside a loop.
pub const PATIENT_HOT: u64 = 8;
/// Once it has run for this long, no proof is begun for the loops inside it that have short calls.
pub const RIVALLED_TICKS: u64 = 16;
/// A later run makes up for that once. The proof may then keep a core from the checks for this long.
pub const PROOF_TIME_BEHIND_CHECKS: Duration = Duration::from_millis(200);
/// A loop is run with checks if it has one in this many of the recent samples. Only the hottest chains are looked at.
pub const CHECKED_ONE_IN: u64 = 16;
pub const MAX_CHECKED_CHAINS: usize = 6;
/// A loop that has run for so many ticks without coming to its site has iterations that are too long to watch.
pub const SILENT_TICKS: u64 = 12;
/// A loop that has not gained with checks is tried again after this much of its own time, and four times as late each
/// time. The shorter is for a cause that may have been one call's.
pub const SOON_CHECKED_AGAIN: Duration = Duration::from_millis(250);
pub const LATER_CHECKED_AGAIN: Duration = Duration::from_secs(4);
/// If a run has spent on checks without coming to a verdict, the next tries none until it has run for this long.
pub const RESUMED_CHECKS_AFTER: Duration = Duration::from_millis(500);
/// So many loops of a chain are timed at once. One that has not come round after so many ticks has long iterations.
pub const MAX_SURVEYED: usize = 6;
pub const SURVEY_TICKS: u64 = 2;
/// Launching costs a call of the first length a tenth of its gain, and one of the second all of it.
pub const LONG_CALL: Duration = Duration::from_micros(300);
pub const SHORTEST_CALL: Duration = Duration::from_micros(60);
