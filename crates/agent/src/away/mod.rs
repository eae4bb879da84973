//! Decides, for each call of a kernel, whether an engine outside the program would end it sooner.

mod ahead;
mod delivery;
mod pace;
mod trip;
mod voids;

pub use pace::Pace;
pub use trip::{Slice, Trip};

use outboard_contract::{Cover, Portable};
use outboard_ir::Storage;
use outboard_os::now;
use outboard_planner::{Engine, Placement};
use outboard_protocol::{FloatMode, Request};
use outboard_shared_memory::channel::{Channel, Claim, KernelState, State};
use outboard_shared_memory::session::{Counters, Header};
use outboard_team::FloatState;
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
    placement: Placement,
    counters: &'static Counters,
    paces: [Paces; Engine::COUNT],
    voids: [Voids; Engine::COUNT],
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

fn channel(venue: Engine) -> Option<&'static Channel> {
    static CHANNELS: [AtomicPtr<Channel>; Engine::COUNT] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
    let known = &CHANNELS[venue as usize];
    // SAFETY: the pointer is null or from `Session::channel`, whose channels are never unmapped.
    unsafe { known.load(Acquire).as_ref() }.or_else(|| {
        crate::SESSION
            .get()?
            .channel(venue)
            .inspect(|channel| known.store(std::ptr::from_ref(*channel).cast_mut(), Release))
    })
}

/// Tries once, or for as long as the relay is busy if the run is patient.
fn when_ready(settings: &Header, channel: &'static Channel) -> Option<Claim<'static>> {
    let deadline = if settings.patient.load(Relaxed) { now() + PATIENCE_NANOS } else { 0 };
    loop {
        let claim = (channel.state() == State::Ready).then(|| channel.claim()).flatten();
        match claim.filter(|_| channel.state() == State::Ready && !channel.pipes.is_closed()) {
            None if channel.state() != State::Down && now() < deadline && !settings.closed.load(Relaxed) => {
                std::thread::sleep(Duration::from_micros(300))
            }
            claim => return claim,
        }
    }
}

impl Away {
    pub fn new(portable: Option<Portable>, placement: Placement, counters: &'static Counters) -> Option<Away> {
        let portable = portable.filter(|_| placement != Placement::On(Engine::Cpu))?;
        counters.key.store(portable.definition.key, Relaxed);
        Some(Away { portable, placement, counters, paces: Default::default(), voids: Default::default() })
    }

    /// An upper bound, which needs no listing of cells.
    fn bytes(&self, sizes: &[i64]) -> u64 {
        let (access_sets, arrays) = (&self.portable.access_sets, self.portable.arrays.iter().enumerate());
        let each = arrays.filter(|array| array.1.storage != Storage::Temp).map(|(number, array)| {
            let is_in = |covers: &[Cover]| covers.iter().any(|cover| cover.array == number);
            let trips = [&access_sets.reads, &access_sets.writes]
                .map(|covers| u64::from(is_in(covers) || is_in(&access_sets.doubtful)));
            (array.cells(sizes) as u64).saturating_mul(array.ty.bytes() as u64 * (trips[0] + trips[1]))
        });
        each.fold(0, u64::saturating_add)
    }

    /// Whether the engine that the user named is still getting ready. The original runs meanwhile.
    pub fn is_awaited(&self, blocked_signals: u64) -> bool {
        let (Placement::On(venue), Some(settings)) = (self.placement, crate::settings()) else { return false };
        channel(venue).is_some_and(|channel| {
            let is_unknown = || channel.kernel(self.portable.definition.key) == KernelState::NotSent;
            channel.wake();
            is_unknown()
                && self.claim(settings, channel, blocked_signals).is_none()
                && is_unknown()
                && channel.state() == State::Preparing
        })
    }

    /// Gives the way to an engine, if the call is to go there and the engine is ready for it.
    pub fn choose(&self, demand: &Demand) -> Option<Trip<'_>> {
        let (settings, local) = (crate::settings()?, demand.local.time_for(demand.work));
        let threshold = settings.threshold.load(Relaxed).checked_sub(1).filter(|_| self.placement == Placement::Auto);
        let is_estimated = self.placement == Placement::Auto && threshold.is_none();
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
        let offer = |venue: Engine| {
            let (channel, paces, counters) = (
                self.usable(settings, venue, demand)?,
                &self.paces[venue as usize],
                &self.counters.by_engine[venue as usize],
            );
            let rates = channel.figures.rates();
            let link = rates.link_nanos(bytes);
            let compute = paces.compute.time_for(demand.work).unwrap_or(rates.compute_nanos(score));
            let estimate = compute.saturating_add(paces.transfer.time_for(link).unwrap_or(link));
            is_greatest.then(|| counters.estimate_nanos.store(estimate, Relaxed));
            Some((estimate, link, venue, channel))
        };
        let (estimate, link, venue, channel) = Engine::offloaded().filter_map(offer).min_by_key(|offer| offer.0)?;
        if is_estimated && Some(estimate.saturating_add(estimate / 32)) > local {
            return None;
        }
        let (claim, granule) = self.claim(settings, channel, demand.blocked_signals)?;
        Some(Trip::new(
            self,
            venue,
            claim,
            trip::Terms { granule, link_nanos: link, may_turn_back: is_estimated },
            demand,
        ))
    }

    fn usable(&self, settings: &Header, venue: Engine, demand: &Demand) -> Option<&'static Channel> {
        let is_candidate = self.placement == Placement::Auto && settings.candidates[venue as usize].load(Relaxed);
        let channel = (is_candidate || self.placement == Placement::On(venue)).then(|| channel(venue))??;
        channel.wake();
        settings.patient.load(Relaxed).then(|| when_ready(settings, channel));
        if channel.state() != State::Ready || is_candidate && channel.figures.is_simulated.load(Relaxed) {
            return None;
        }
        if demand.float_state.mode() != FloatMode::default() && !channel.figures.has_float_modes.load(Relaxed) {
            self.counters.by_engine[venue as usize].other_modes.fetch_add(1, Relaxed);
            return None;
        }
        let is_refused = channel.kernel(self.portable.definition.key) == KernelState::Refused;
        (!is_refused && self.voids[venue as usize].allows(demand)).then_some(channel)
    }

    /// A kernel that is new to the engine is sent, and compiled there while the program goes on.
    fn claim(
        &self,
        settings: &'static Header,
        channel: &'static Channel,
        blocked_signals: u64,
    ) -> Option<(Claim<'static>, u64)> {
        let (claim, definition) = (when_ready(settings, channel)?, &self.portable.definition);
        let granule = || match channel.kernel(definition.key) {
            KernelState::Compiled { granule } => Some(granule),
            KernelState::NotSent | KernelState::Refused => None,
        };
        if channel.kernel(definition.key) != KernelState::NotSent {
            return Some((claim, granule()?));
        }
        channel.set_state(State::Preparing);
        let mut link = trip::link(settings, channel, blocked_signals);
        if outboard_protocol::send(&mut link, &Request::Define(definition.clone())).and_then(|()| link.flush()).is_err()
        {
            channel.pipes.close();
        }
        drop(claim);
        Some((when_ready(settings, channel)?, granule()?))
    }
}
