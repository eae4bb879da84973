//! Decides, for each call of a kernel, whether an engine outside the program would end it sooner.

mod ahead;
mod delivery;
mod pace;
mod trip;
mod voids;

pub use pace::Pace;
pub use trip::{Slice, Trip};

use outboard_ir::Storage;
use outboard_link::{Cover, Portable, Route, Venue};
use outboard_runtime::lane::{Claim, Lane, State};
use outboard_runtime::session::{Counters, Header};
use outboard_runtime::{FloatState, now};
use outboard_wire::{FloatMode, Request};
use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicPtr, Ordering::*};
use std::time::Duration;
use voids::Voids;

/// Until a kernel is worth this much time in all, no other engine is woken or measured for it.
const WORTH_ASKING_NANOS: u64 = 60_000_000;
/// No link answers sooner.
const LEAST_CALL_NANOS: u64 = 10_000;
const PATIENCE_NANOS: u64 = 120_000_000_000;

thread_local! {
    /// The clock cycles of this thread's trips so far.
    pub static CYCLES: Cell<u64> = const { Cell::new(0) };
}

/// What one kernel has measured on one engine.
#[derive(Default)]
struct Paces {
    /// By work.
    compute: Pace,
    /// By the estimate for the transfer, which it corrects.
    transfer: Pace,
}

pub struct Away {
    portable: Portable,
    route: Route,
    counters: &'static Counters,
    paces: [Paces; Venue::ALL.len()],
    voids: [Voids; Venue::ALL.len()],
}

/// One whole call.
pub struct Demand<'a> {
    pub sizes: &'a [i64],
    pub work: u64,
    /// The kernel's record on this machine's cores.
    pub local: &'a Pace,
    pub float_state: FloatState,
    pub blocked_signals: u64,
}

impl Demand<'_> {
    /// The exception flags that the thread has raised.
    fn raised(&self) -> u32 {
        self.float_state.mxcsr & FloatState::FLAGS
    }
}

fn lane(venue: Venue) -> Option<&'static Lane> {
    static LANES: [AtomicPtr<Lane>; Venue::ALL.len()] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
    let known = &LANES[venue as usize];
    // SAFETY: the pointer is null or from `Session::lane`, whose lanes are never unmapped.
    unsafe { known.load(Acquire).as_ref() }.or_else(|| {
        crate::SESSION.get()?.lane(venue).inspect(|lane| known.store(std::ptr::from_ref(*lane).cast_mut(), Release))
    })
}

/// Tries once, or for as long as the courier is busy if the run is patient.
fn when_ready(settings: &Header, lane: &'static Lane) -> Option<Claim<'static>> {
    let deadline = if settings.patient.load(Relaxed) { now() + PATIENCE_NANOS } else { 0 };
    loop {
        let claim = (lane.state() == State::Ready).then(|| lane.claim()).flatten();
        match claim.filter(|_| lane.state() == State::Ready && !lane.channel.is_closed()) {
            None if lane.state() != State::Down && now() < deadline && !settings.closed.load(Relaxed) => {
                std::thread::sleep(Duration::from_micros(300))
            }
            claim => return claim,
        }
    }
}

fn scaled(amount: u64, per_2_20: u64) -> u64 {
    ((u128::from(amount) * u128::from(per_2_20)) >> 20).min(u64::MAX.into()) as u64
}

impl Away {
    pub fn new(portable: Option<Portable>, route: Route, counters: &'static Counters) -> Option<Away> {
        let portable = portable.filter(|_| route != Route::Cpu)?;
        counters.key.store(portable.definition.key, Relaxed);
        Some(Away { portable, route, counters, paces: Default::default(), voids: Default::default() })
    }

    /// An upper bound, which needs no listing of cells.
    fn bytes(&self, sizes: &[i64]) -> u64 {
        let (traffic, arrays) = (&self.portable.traffic, self.portable.arrays.iter().enumerate());
        let each = arrays.filter(|array| array.1.storage != Storage::Temp).map(|(number, array)| {
            let is_in = |covers: &[Cover]| covers.iter().any(|cover| cover.array == number);
            let trips =
                [&traffic.reads, &traffic.writes].map(|covers| u64::from(is_in(covers) || is_in(&traffic.doubtful)));
            (array.cells(sizes) as u64).saturating_mul(array.ty.bytes() as u64 * (trips[0] + trips[1]))
        });
        each.fold(0, u64::saturating_add)
    }

    /// Whether the engine that the user named is still getting ready. The original runs meanwhile.
    pub fn is_awaited(&self, blocked_signals: u64) -> bool {
        let (Route::To(venue), Some(settings)) = (self.route, crate::settings()) else { return false };
        lane(venue).is_some_and(|lane| {
            let is_unknown = || lane.kernel(self.portable.definition.key).is_none();
            lane.wake();
            is_unknown()
                && self.claim(settings, lane, blocked_signals).is_none()
                && is_unknown()
                && lane.state() == State::Preparing
        })
    }

    /// Gives the way to an engine, if the call is to go there and the engine is ready for it.
    pub fn choose(&self, demand: &Demand) -> Option<Trip<'_>> {
        let (settings, local) = (crate::settings()?, demand.local.time_for(demand.work));
        let threshold = settings.threshold.load(Relaxed).checked_sub(1).filter(|_| self.route == Route::Auto);
        let is_estimated = self.route == Route::Auto && threshold.is_none();
        let is_worth_asking = |local: u64| {
            local >= LEAST_CALL_NANOS && local.saturating_add(demand.local.total_nanos()) >= WORTH_ASKING_NANOS
        };
        if is_estimated && !local.is_some_and(is_worth_asking) {
            return None;
        }
        let (score, bytes) = (self.portable.score.estimate(&mut demand.sizes.to_vec()), self.bytes(demand.sizes));
        let is_greatest = self.counters.score.fetch_max(score, Relaxed) <= score;
        if is_greatest {
            self.counters.bytes.store(bytes, Relaxed);
            self.counters.estimate_nanos.store(local.unwrap_or(0), Relaxed);
        }
        if threshold.is_some_and(|threshold| u128::from(score) * 1024 <= u128::from(threshold) * u128::from(bytes)) {
            return None;
        }
        let offer = |venue: Venue| {
            let (lane, paces, counters) = (
                self.usable(settings, venue, demand)?,
                &self.paces[venue as usize],
                &self.counters.away[venue as usize],
            );
            let link = lane
                .figures
                .latency_nanos
                .load(Relaxed)
                .saturating_add(scaled(bytes, lane.figures.nanos_per_mebibyte.load(Relaxed)));
            let compute =
                paces.compute.time_for(demand.work).unwrap_or(scaled(score, lane.figures.nanos_per_work.load(Relaxed)));
            let estimate = compute.saturating_add(paces.transfer.time_for(link).unwrap_or(link));
            is_greatest.then(|| counters.estimate_nanos.store(estimate, Relaxed));
            Some((estimate, link, venue, lane))
        };
        let (estimate, link, venue, lane) = Venue::ALL.into_iter().filter_map(offer).min_by_key(|offer| offer.0)?;
        if is_estimated && Some(estimate.saturating_add(estimate / 32)) > local {
            return None;
        }
        let (claim, granule) = self.claim(settings, lane, demand.blocked_signals)?;
        Some(Trip::new(
            self,
            venue,
            claim,
            trip::Terms { granule, link_nanos: link, may_turn_back: is_estimated },
            demand,
        ))
    }

    fn usable(&self, settings: &Header, venue: Venue, demand: &Demand) -> Option<&'static Lane> {
        let is_candidate = self.route == Route::Auto && settings.candidates[venue as usize].load(Relaxed);
        let lane = (is_candidate || self.route == Route::To(venue)).then(|| lane(venue))??;
        lane.wake();
        settings.patient.load(Relaxed).then(|| when_ready(settings, lane));
        if lane.state() != State::Ready || is_candidate && lane.figures.is_simulated.load(Relaxed) {
            return None;
        }
        if demand.float_state.mode() != FloatMode::default() && !lane.figures.has_float_modes.load(Relaxed) {
            self.counters.away[venue as usize].other_modes.fetch_add(1, Relaxed);
            return None;
        }
        let is_refused = lane.kernel(self.portable.definition.key) == Some(None);
        (!is_refused && self.voids[venue as usize].allows(demand)).then_some(lane)
    }

    /// A kernel that is new to the engine is sent, and compiled there while the program goes on.
    fn claim(
        &self,
        settings: &'static Header,
        lane: &'static Lane,
        blocked_signals: u64,
    ) -> Option<(Claim<'static>, u64)> {
        let (claim, definition) = (when_ready(settings, lane)?, &self.portable.definition);
        if let Some(granule) = lane.kernel(definition.key) {
            return Some((claim, granule?));
        }
        lane.set_state(State::Preparing);
        let mut link = trip::link(settings, lane, blocked_signals);
        if outboard_wire::send(&mut link, &Request::Define(definition.clone())).and_then(|()| link.flush()).is_err() {
            lane.channel.close();
        }
        drop(claim);
        Some((when_ready(settings, lane)?, lane.kernel(definition.key)??))
    }
}
