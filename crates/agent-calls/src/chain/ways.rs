//! The ways to run a chain of calls: one by one in the library, or fused in a kernel.
//!
//! The kernel is compared with the library now and then, and dropped if it is wrong. The quicker of the two gets
//! the calls.

use super::backup::{Backup, rows};
use super::call::ChainCall;
use super::engines::{Launched, launch};
use crate::floats::{self, INVALID};
use outboard_chooser::{Bid, Pick, Route, Way};
use outboard_os::now;
use outboard_planner::Engine;
use outboard_reason::AgentReason;
use outboard_team::FloatState;
use std::sync::atomic::Ordering::Relaxed;
use xxhash_rust::xxh3::Xxh3;

/// The first launch is compared, and then those whose numbers are powers of this. A judgement: a thousand frames then
/// pay for three comparisons.
const CHECK_BASE: u64 = 16;

/// Does the calls, and gives what the last returns.
pub fn run_best(call: &mut ChainCall) -> Option<[u64; 2]> {
    outboard_chooser::run_best([&Library, &Fused], call)
}

struct Library;

impl Way<ChainCall<'_>> for Library {
    type Outcome = [u64; 2];

    fn bid(&self, call: &ChainCall) -> Option<Bid> {
        let installed = call.installed;
        let is_too_small = !installed.is_kept() && call.bound.bytes < call.settings.least_work.load(Relaxed);
        if is_too_small {
            installed.counters.too_small.fetch_add(1, Relaxed);
        }
        let is_waiting = || installed.offloader.as_ref().is_some_and(|offloader| offloader.is_awaited(0));
        let is_quicker = call.pick == Pick::Run(Route::Original);
        installed.counters.slower.fetch_add(is_quicker.into(), Relaxed);
        let must_run = is_too_small || is_quicker || matches!(call.pick, Pick::Trial | Pick::Wait) || is_waiting();
        Some(if must_run { Bid::Required { engine: Engine::Cpu } } else { Bid::LastResort })
    }

    fn run(&self, call: &mut ChainCall, _: Bid) -> Option<[u64; 2]> {
        call.count_miss(now() - call.since);
        Some(call.replay_timed().unwrap_or_default())
    }
}

struct Fused;

impl Way<ChainCall<'_>> for Fused {
    type Outcome = [u64; 2];

    fn bid(&self, call: &ChainCall) -> Option<Bid> {
        Some(Bid::on_cores(&call.installed.on_cores, call.bound.bytes))
    }

    fn run(&self, call: &mut ChainCall, _: Bid) -> Option<[u64; 2]> {
        let installed = call.installed;
        let number = installed.begin_launch();
        let is_due = !installed.chain.is_trusted && CHECK_BASE.pow(number.ilog(CHECK_BASE)) == number;
        if is_due || call.settings.verify.load(Relaxed) { compare(call) } else { try_kernel(call) }
    }
}

fn has_met_nan(call: &ChainCall, launched: &Launched) -> bool {
    launched.flags & INVALID != 0 && call.installed.may_meet_nans()
}

/// Keeps the kernel's result only if it met no NaN, and raised no flag that was clear. Whether the library raises
/// that flag too, on this thread, only the library can tell.
fn try_kernel(call: &ChainCall) -> Option<[u64; 2]> {
    let installed = call.installed;
    if installed.chain.is_trusted {
        let launched = launch(call)?;
        FloatState::raise(launched.flags);
        call.judge(launched.nanos);
        return Some(launched.result);
    }
    let clear = !floats::flags();
    (installed.missed_flags.load(Relaxed) & clear == 0).then_some(())?;
    let attempt = |backup: &Backup| {
        let launched = launch(call)?;
        if launched.flags & clear == 0 && !has_met_nan(call, &launched) {
            call.judge(launched.nanos);
            return Some(launched.result);
        }
        backup.restore();
        installed.note_redone();
        None
    };
    let places = call.bound.overwritten.iter().filter(|_| installed.chain.arithmetic.has_floats).collect();
    // SAFETY: these are the calls' outputs, which nothing else may use meanwhile.
    unsafe { Backup::with(places, attempt) }
}

/// What the calls have left.
#[derive(PartialEq)]
struct Digest {
    outputs: u64,
    returned: Option<u64>,
}

fn digest(call: &ChainCall, result: Option<[u64; 2]>) -> Digest {
    let mut hasher = Xxh3::new();
    for row in call.bound.written.iter().flat_map(|written| rows(&written.footprint)) {
        // SAFETY: these rows are the calls' outputs, which nothing else may use meanwhile.
        hasher.update(unsafe { &*row });
    }
    let returned =
        call.bound.result.zip(result).map(|((_, ty), result)| result[usize::from(ty.is_float())] & ty.mask());
    Digest { outputs: hasher.digest(), returned }
}

/// The library runs last, so its result is the one that stays. This is also where the library is timed.
fn compare(call: &ChainCall) -> Option<[u64; 2]> {
    let installed = call.installed;
    let attempt = |backup: &Backup| {
        let launched = launch(call)?;
        let own = digest(call, Some(launched.result));
        backup.restore();
        Some((own, launched))
    };
    let old = call.bound.written.iter().filter(|written| written.is_read_first).map(|written| &written.footprint);
    // SAFETY: these are the calls' outputs, which nothing else may use meanwhile.
    let (own, launched) = unsafe { Backup::with(old.collect(), attempt) }?;

    call.count_miss(now() - call.since);
    let floats::Apart { value: result, flags } =
        floats::apart(floats::without_flags(FloatState::current()), || call.replay_timed());
    FloatState::raise(flags);

    if !has_met_nan(call, &launched) {
        installed.missed_flags.fetch_or(flags & !launched.flags, Relaxed);
        let has_differed = own != digest(call, result);
        installed.counters.count_comparison(has_differed);
        if has_differed {
            installed.drop_for(AgentReason::KernelDiffersFromLibrary);
        }
    }
    Some(result.unwrap_or_default())
}
