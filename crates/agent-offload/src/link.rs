//! The channels to the launcher's relays, and how long a thread waits on one.

use outboard_agent_process::system::{self, bit};
use outboard_agent_process::{session, timer};
use outboard_os::now;
use outboard_planner::Engine;
use outboard_protocol::Stream;
use outboard_shared_memory::channel::{Channel, Claim, State};
use outboard_shared_memory::pipe::{End, Side};
use outboard_shared_memory::session::Header;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicPtr, Ordering::*};
use std::time::Duration;

/// A signal waits this long for a launch, and then the offload is given up. A judgement of what a user will bear.
const SIGNAL_PATIENCE_NANOS: u64 = 1_000_000_000;
/// How long a patient run waits for an engine to compile. A judgement, with room for building a simulator.
const PATIENCE_NANOS: u64 = 120_000_000_000;

pub fn channel(engine: Engine) -> Option<&'static Channel> {
    static CHANNELS: [AtomicPtr<Channel>; Engine::COUNT] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
    let known = &CHANNELS[engine as usize];
    // SAFETY: the pointer is null or from `Session::channel`, whose channels are never unmapped.
    unsafe { known.load(Acquire).as_ref() }.or_else(|| {
        session::get()?.channel(engine).inspect(|channel| known.store(std::ptr::from_ref(*channel).cast_mut(), Release))
    })
}

/// Tries once, or for as long as the relay is busy if the run is patient.
pub fn claim_when_ready(settings: &Header, channel: &'static Channel) -> Option<Claim<'static>> {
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

/// Whether a signal waits that the program has not blocked.
pub fn has_signal(blocked: u64) -> bool {
    system::pending_signals() & !blocked & !bit(timer::SIGNAL) != 0
}

/// The caller must own the channel.
pub fn stream(settings: &'static Header, channel: &'static Channel, blocked_signals: u64) -> impl Stream {
    let (mut pulse, mut heard, mut signalled) = (channel.pulse.load(Relaxed), now(), None);
    End::new(&channel.pipes, Side::Client, move |waited: Duration| {
        if channel.pulse.load(Relaxed) != pulse {
            pulse = channel.pulse.load(Relaxed);
            heard = now();
        }
        signalled = signalled.or_else(|| has_signal(blocked_signals).then(now));
        // The relay's own deadline should come first, since it can say why.
        let is_silent = waited.min(Duration::from_nanos(now() - heard))
            > Duration::from_millis(2 * settings.silence_millis.load(Relaxed));
        let is_late = signalled.is_some_and(|since| now() - since > SIGNAL_PATIENCE_NANOS);
        if is_silent || is_late { Err(ErrorKind::TimedOut.into()) } else { Ok(()) }
    })
}
