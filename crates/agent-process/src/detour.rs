//! A map of the agent's code that stands in for the program's. With it, a signal that interrupts such code can be given
//! the context of one of the program's own instructions.

use outboard_os::PAGE;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};

/// What an interrupted detour has done to the program's registers.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Nothing, and it does not hold the thread state.
    Outside,
    /// The same, after a copy of the loop.
    Leaving,
    /// It is running instructions of the program's.
    Displaced,
    /// Nothing, and it holds the thread state if the carry flag is set.
    Claiming,
    /// Nothing, but it holds the thread state.
    Claimed,
    /// Only the stack pointer is not the program's.
    Saving,
    Working,
    /// The thread state has all the registers.
    Restoring,
    /// It holds the thread state, and has borrowed RAX and RDX to read a clock.
    Timing,
}

/// A part of a detour's code.
pub struct Stretch {
    /// The offset at which it begins.
    pub start: usize,
    pub phase: Phase,
    /// Where the program is then.
    pub address: usize,
}

/// One page of code that a site jumps to.
pub struct Detour {
    /// The program's instructions that the jump displaces.
    pub site: Range<usize>,
    pub start: usize,
    /// Where the copy of those instructions is.
    displaced: usize,
    pub stretches: Vec<Stretch>,
    /// Whether the site has several instructions, and its jump may overwrite more than the first.
    pub covers_others: AtomicBool,
    pub is_armed: AtomicBool,
    next: AtomicPtr<Detour>,
}

/// Signal handlers walk the list, so nothing is ever removed.
static FIRST: AtomicPtr<Detour> = AtomicPtr::new(std::ptr::null_mut());

fn all() -> impl Iterator<Item = &'static Detour> {
    // SAFETY: detours are never freed.
    let follow = |link: &AtomicPtr<Detour>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(&FIRST), move |detour| follow(&detour.next))
}

/// Also gives the address that the program would be at.
pub(crate) fn phase_at(address: usize) -> Option<(&'static Detour, Phase, usize)> {
    let detour = all().find(|detour| address.wrapping_sub(detour.start) < PAGE)?;
    let offset = address - detour.start;
    let stretch = detour.stretches.iter().rfind(|stretch| stretch.start <= offset)?;
    let done = if stretch.phase == Phase::Displaced { offset - stretch.start } else { 0 };
    Some((detour, stretch.phase, stretch.address + done))
}

/// For a sample: the program's own address, if the thread is in a detour with the program's stack.
pub(crate) fn in_program(address: usize) -> usize {
    let has_programs_stack = |phase| !matches!(phase, Phase::Saving | Phase::Working | Phase::Restoring);
    phase_at(address).filter(|(_, phase, _)| has_programs_stack(*phase)).map_or(address, |(_, _, own)| own)
}

fn covering(address: usize, from: usize) -> impl Iterator<Item = &'static Detour> {
    let covers = move |own: &&Detour| (own.site.start + from..own.site.end).contains(&address);
    all().filter(covers).filter(|detour| detour.covers_others.load(Relaxed))
}

/// Whether a jump may be in the way when a handler returns to `address`, or with `or_next` to the instruction after it.
pub(crate) fn may_hide(address: usize, or_next: bool) -> bool {
    covering(address, usize::from(!or_next)).next().is_some()
}

/// Where the instruction that belongs at `address` is now.
pub(crate) fn way_back_to(address: usize) -> usize {
    let armed = covering(address, 1).find(|detour| detour.is_armed.load(Acquire));
    armed.map_or(address, |detour| detour.displaced_at(address - detour.site.start))
}

impl Detour {
    pub fn new(site: Range<usize>, start: usize, displaced: usize, covers_others: bool) -> Detour {
        Detour {
            site,
            start,
            displaced,
            stretches: Vec::new(),
            covers_others: covers_others.into(),
            is_armed: false.into(),
            next: AtomicPtr::default(),
        }
    }

    /// Lets signal handlers find it. One thread at a time may do this.
    pub fn register(&'static self) {
        self.next.store(FIRST.load(Relaxed), Relaxed);
        FIRST.store(std::ptr::from_ref(self).cast_mut(), Release);
    }

    pub(crate) fn displaced_at(&self, offset: usize) -> usize {
        self.displaced + offset
    }
}
