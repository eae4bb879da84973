//! The latest stages that a video's pipeline has run, in shared memory.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

const EVENTS: usize = 400;

#[derive(Clone, Copy)]
pub struct Event {
    /// Decoding is stage 0.
    pub stage: u64,
    pub frame: u64,
    pub started: u64,
    pub ended: u64,
    /// Those of an FPGA.
    pub cycles: u64,
}

/// Any bytes are valid.
#[repr(C)]
pub struct Timeline {
    count: AtomicUsize,
    events: [[AtomicU64; 5]; EVENTS],
}

impl Timeline {
    pub fn add(&self, Event { stage, frame, started, ended, cycles }: Event) {
        let slot = &self.events[self.count.fetch_add(1, Relaxed) % EVENTS];
        slot.iter().zip([stage, frame, started, ended, cycles]).for_each(|(field, value)| field.store(value, Relaxed));
    }

    /// In the order of their starts.
    pub fn events(&self) -> Vec<Event> {
        let read = |slot: &[AtomicU64; 5]| {
            let [stage, frame, started, ended, cycles] = slot.each_ref().map(|field| field.load(Relaxed));
            Event { stage, frame, started, ended, cycles }
        };
        let written = self.events.iter().take(self.count.load(Relaxed)).map(read);
        let mut events: Vec<Event> = written.filter(|event| event.started < event.ended).collect();
        events.sort_by_key(|event| event.started);
        events
    }
}
