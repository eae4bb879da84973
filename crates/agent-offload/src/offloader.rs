//! Bids for a kernel's calls with the engine that would end each first, and gets the kernel to that engine.

use crate::link::{self, claim_when_ready};
use crate::offload::{Booking, EngineRecord};
use crate::{Offload, Workload};
use outboard_agent_process::{attachment, session};
use outboard_chooser::Bid;
use outboard_contract::{Cover, Portable};
use outboard_ir::Storage;
use outboard_planner::{Cost, Engine, Placement, cheapest};
use outboard_protocol::{FloatMode, Request};
use outboard_shared_memory::channel::{Channel, Claim, KernelState, State};
use outboard_shared_memory::session::{Counters, Header};
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Until a kernel is worth this much time in all, no other engine is woken or measured for it. A judgement of what
/// starting an engine takes from the program.
const WORTH_ASKING_NANOS: u64 = 60_000_000;
/// A judgement that no link answers sooner: a request wakes the relay, and the relay the engine.
const LEAST_CALL_NANOS: u64 = 10_000;
const WAITING_NAP: Duration = Duration::from_millis(1);

pub struct Offloader {
    portable: Portable,
    placement: Placement,
    counters: &'static Counters,
    records: [EngineRecord; Engine::COUNT],
}

impl Offloader {
    /// `None` if the kernel cannot leave the program, or the user wants it on the cores.
    pub fn new(portable: Option<Portable>, placement: Placement, counters: &'static Counters) -> Option<Offloader> {
        let portable = portable.filter(|_| placement != Placement::On(Engine::Cpu))?;
        counters.key.store(portable.definition.key, Relaxed);
        Some(Offloader { portable, placement, counters, records: Default::default() })
    }

    /// At least the bytes that a call moves, there and back. It needs no listing of cells.
    fn bytes(&self, sizes: &[i64]) -> u64 {
        let (access_sets, arrays) = (&self.portable.access_sets, self.portable.arrays.iter().enumerate());
        let each = arrays.filter(|(_, array)| array.storage != Storage::Temp).map(|(number, array)| {
            let is_in = |covers: &[Cover]| covers.iter().any(|cover| cover.array == number);
            let [sent, fetched] = [&access_sets.reads, &access_sets.writes]
                .map(|covers| u64::from(is_in(covers) || is_in(&access_sets.doubtful)));
            (array.cells(sizes) as u64).saturating_mul(array.ty.bytes() as u64 * (sent + fetched))
        });
        each.fold(0, u64::saturating_add)
    }

    /// Whether the engine that the user named is still getting ready. The original runs meanwhile, but a kernel from the
    /// cache is waited for: a program that ends sooner than its engine compiles would otherwise never get there.
    pub fn is_awaited(&self, blocked_signals: u64) -> bool {
        while self.is_getting_ready(blocked_signals) {
            let is_over = attachment::is_leaving() || session::settings().is_none_or(|own| own.closed.load(Relaxed));
            if !self.portable.was_cached || is_over || link::has_signal(blocked_signals) {
                return true;
            }
            std::thread::sleep(WAITING_NAP);
        }
        false
    }

    fn is_getting_ready(&self, blocked_signals: u64) -> bool {
        let (Placement::On(engine), Some(settings)) = (self.placement, session::settings()) else { return false };
        link::channel(engine).is_some_and(|channel| {
            let is_unsent = || channel.kernel(self.portable.definition.key) == KernelState::NotSent;
            channel.wake();
            is_unsent()
                && self.claim(settings, channel, blocked_signals).is_none()
                && is_unsent()
                && channel.state() == State::Preparing
        })
    }

    /// The bid of the best engine that is ready. It is [`Bid::Required`] under `--engine` and `--threshold`.
    pub fn bid(&self, workload: &Workload) -> Option<Bid> {
        let (settings, on_cores) = (session::settings()?, workload.on_cores.time_for(workload.work));
        let threshold = settings.threshold.load(Relaxed).checked_sub(1).filter(|_| self.placement == Placement::Auto);
        let is_estimated = self.placement == Placement::Auto && threshold.is_none();
        let is_worth_asking = |nanos: u64| {
            nanos >= LEAST_CALL_NANOS && nanos.saturating_add(workload.on_cores.total_nanos()) >= WORTH_ASKING_NANOS
        };
        if is_estimated && !on_cores.is_some_and(is_worth_asking) {
            return None;
        }
        let (score, bytes) = (self.portable.score.estimate(&mut workload.sizes.to_vec()), self.bytes(workload.sizes));
        // The report shows the figures of the call with the highest score.
        let is_shown = self.counters.score.fetch_max(score, Relaxed) <= score;
        if is_shown {
            self.counters.bytes.store(bytes, Relaxed);
            self.counters.estimate_nanos.store(on_cores.unwrap_or(0), Relaxed);
        }
        if threshold.is_some_and(|threshold| u128::from(score) * 1024 <= u128::from(threshold) * u128::from(bytes)) {
            return None;
        }
        let offer = |engine: Engine| {
            let rates = self.usable(settings, engine, workload)?.figures.rates();
            // The engine's rates stand in until this kernel has been measured there.
            let (record, link_nanos) = (&self.records[engine as usize], rates.link_nanos(bytes));
            let cost = Cost::offloaded(
                record.compute.time_for(workload.work).unwrap_or(rates.compute_nanos(score)),
                record.transfer.time_for(link_nanos).unwrap_or(link_nanos),
            );
            if is_shown {
                self.counters.by_engine[engine as usize].estimate_nanos.store(cost.nanos, Relaxed);
            }
            Some((engine, cost))
        };
        let (engine, cost) = cheapest(Engine::offloaded().filter_map(offer), |offer| *offer)?;
        Some(if is_estimated { Bid::Expected { engine, cost } } else { Bid::Required { engine } })
    }

    /// For a bid that has won. `None` if its engine is busy, or has yet to compile the kernel.
    pub fn begin(&self, workload: &Workload, bid: Bid) -> Option<Offload<'_>> {
        let (engine, channel) = (bid.engine(), link::channel(bid.engine())?);
        let (claim, granule) = self.claim(session::settings()?, channel, workload.blocked_signals)?;
        let booking = Booking {
            engine,
            claim,
            portable: &self.portable,
            record: &self.records[engine as usize],
            counters: self.counters,
            granule,
            link_nanos: channel.figures.rates().link_nanos(self.bytes(workload.sizes)),
            may_turn_back: matches!(bid, Bid::Expected { .. }),
        };
        Some(Offload::new(booking, workload))
    }

    fn usable(&self, settings: &Header, engine: Engine, workload: &Workload) -> Option<&'static Channel> {
        let is_candidate = self.placement == Placement::Auto && settings.candidates[engine as usize].load(Relaxed);
        let channel = (is_candidate || self.placement == Placement::On(engine)).then(|| link::channel(engine))??;
        channel.wake();
        settings.patient.load(Relaxed).then(|| claim_when_ready(settings, channel));
        if channel.state() != State::Ready || is_candidate && channel.figures.is_simulated.load(Relaxed) {
            return None;
        }
        if workload.float_state.mode() != FloatMode::default() && !channel.figures.has_float_modes.load(Relaxed) {
            self.counters.by_engine[engine as usize].other_modes.fetch_add(1, Relaxed);
            return None;
        }
        let is_refused = channel.kernel(self.portable.definition.key) == KernelState::Refused;
        let discards = &self.records[engine as usize].discards;
        (!is_refused && discards.allows(workload.raised(), workload.on_cores.total_nanos())).then_some(channel)
    }

    /// Gives the kernel's granule too. One that is new to the engine is sent, and compiled there while the program goes
    /// on.
    fn claim(
        &self,
        settings: &'static Header,
        channel: &'static Channel,
        blocked_signals: u64,
    ) -> Option<(Claim<'static>, u64)> {
        let (mut claim, definition) = (claim_when_ready(settings, channel)?, &self.portable.definition);
        if channel.kernel(definition.key) == KernelState::NotSent {
            channel.set_state(State::Preparing);
            let mut stream = link::stream(settings, channel, blocked_signals);
            let request = Request::Define(definition.clone());
            if outboard_protocol::send(&mut stream, &request).is_err() || stream.flush().is_err() {
                channel.pipes.close();
            }
            drop(claim);
            claim = claim_when_ready(settings, channel)?;
        }
        match channel.kernel(definition.key) {
            KernelState::Compiled { granule } => Some((claim, granule)),
            KernelState::NotSent | KernelState::Refused => None,
        }
    }
}
