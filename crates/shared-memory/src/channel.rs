//! The way from the agents of a run to one engine outside them. A relay in the launcher is at its other end.
//!
//! One thread at a time owns the channel, and speaks the engines' protocol on its pipes. Either side closes the pipes
//! to give up. The relay opens them again once no agent owns the channel.

use crate::pipe::Duplex;
use outboard_os::{futex_wait, futex_wake};
use outboard_planner::Rates;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::*};
use std::time::Duration;

/// The kernels that one channel can have compiled. A judgement: the table is searched in order at every bid.
pub const MAX_KERNELS: usize = 1024;
const REFUSED: u64 = u64::MAX;

const ASLEEP: u32 = 0;
const PREPARING: u32 = 1;
const READY: u32 = 2;
const DOWN: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Nobody has wanted the engine yet.
    Asleep,
    /// The relay is connecting, or a kernel is being compiled.
    Preparing,
    Ready,
    Down,
}

/// What is known of the engine and the link. Any bytes are valid.
#[repr(C)]
pub struct Figures {
    pub memory_bytes: AtomicU64,
    pub is_simulated: AtomicBool,
    pub has_float_modes: AtomicBool,
    pub latency_nanos: AtomicU64,
    pub nanos_per_mebibyte: AtomicU64,
    /// For 2^20 operations of a kernel that suits the engine. Zero if it was not measured.
    pub nanos_per_work: AtomicU64,
}

impl Figures {
    pub fn rates(&self) -> Rates {
        Rates {
            latency_nanos: self.latency_nanos.load(Relaxed),
            nanos_per_mebibyte: self.nanos_per_mebibyte.load(Relaxed),
            nanos_per_work: self.nanos_per_work.load(Relaxed),
        }
    }
}

#[repr(C)]
pub struct Channel {
    pub pipes: Duplex,
    pub figures: Figures,
    /// Advances while the engine shows signs of life.
    pub pulse: AtomicU32,
    state: AtomicU32,
    /// A process, or zero.
    owner: AtomicU32,
    kernels: [KernelSlot; MAX_KERNELS],
}

#[repr(C)]
struct KernelSlot {
    key: AtomicU64,
    /// Zero while the slot is free, and `REFUSED` for a kernel that the engine will not run.
    granule: AtomicU64,
}

/// What an engine has made of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelState {
    NotSent,
    Refused,
    /// A launch should have a multiple of `granule` outer iterations.
    Compiled {
        granule: u64,
    },
}

/// Ownership of a channel.
pub struct Claim<'a> {
    pub channel: &'a Channel,
}

impl Channel {
    pub fn state(&self) -> State {
        match self.state.load(SeqCst) {
            ASLEEP => State::Asleep,
            PREPARING => State::Preparing,
            READY => State::Ready,
            _ => State::Down,
        }
    }

    pub fn set_state(&self, state: State) {
        self.state.store([ASLEEP, PREPARING, READY, DOWN][state as usize], SeqCst);
    }

    /// Asks the relay to connect.
    pub fn wake(&self) {
        if self.state.compare_exchange(ASLEEP, PREPARING, SeqCst, SeqCst).is_ok() {
            futex_wake(&self.state);
        }
    }

    pub fn sleep_until_wanted(&self) {
        while self.state() == State::Asleep {
            futex_wait(&self.state, ASLEEP, Duration::from_secs(3600));
        }
    }

    pub fn owner(&self) -> Option<u32> {
        Some(self.owner.load(SeqCst)).filter(|pid| *pid != 0)
    }

    pub fn claim(&self) -> Option<Claim<'_>> {
        self.take_from(0)
    }

    /// For an owner that has died.
    pub fn take_from(&self, owner: u32) -> Option<Claim<'_>> {
        self.owner.compare_exchange(owner, std::process::id(), SeqCst, SeqCst).ok().map(|_| Claim { channel: self })
    }

    /// Once the table is full, a new kernel counts as refused.
    pub fn kernel(&self, key: u64) -> KernelState {
        let mut known = self.kernels.iter().take_while(|slot| slot.granule.load(Acquire) != 0);
        match known.find(|slot| slot.key.load(Relaxed) == key).map(|slot| slot.granule.load(Relaxed)) {
            Some(REFUSED) => KernelState::Refused,
            Some(granule) => KernelState::Compiled { granule },
            None if self.kernels[MAX_KERNELS - 1].granule.load(Relaxed) != 0 => KernelState::Refused,
            None => KernelState::NotSent,
        }
    }

    /// For the relay only.
    pub fn note_kernel(&self, key: u64, granule: Option<u64>) {
        if let Some(slot) = self.kernels.iter().find(|slot| slot.granule.load(Relaxed) == 0) {
            slot.key.store(key, Relaxed);
            slot.granule.store(granule.map_or(REFUSED, |granule| granule.clamp(1, 1 << 20)), Release);
        }
    }

    pub fn forget_kernels(&self) {
        self.kernels.iter().for_each(|slot| slot.granule.store(0, Relaxed));
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.channel.owner.store(0, SeqCst);
    }
}
