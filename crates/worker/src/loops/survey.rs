//! Reads the code that samples have met for the first time, on a thread of low priority.
//!
//! That can take a tenth of a second. The main thread has the program's priority, and on a busy machine would take that
//! time from it.

use super::sampling::{Effort, unwind};
use crate::compiling::spawn;
use crate::context::Context;
use crate::maps::Maps;
use crate::pace::Stake;
use outboard_contract::Sample;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

/// Those of four seconds, and a few megabytes. More are dropped.
const MAX_WAITING: usize = 1000;

#[derive(Default)]
pub struct Survey {
    /// The first ones are with the thread, if there is one.
    waiting: Vec<Sample>,
    /// How many it has, and a channel that closes when it is done.
    thread: Option<(usize, Receiver<()>)>,
}

impl Survey {
    pub fn add(&mut self, sample: Sample) {
        if self.waiting.len() < MAX_WAITING {
            self.waiting.push(sample);
        }
    }

    /// The samples whose code has been read meanwhile.
    pub fn take_surveyed(&mut self) -> Vec<Sample> {
        let done = self.thread.take_if(|(_, channel)| channel.try_recv() == Err(TryRecvError::Disconnected));
        done.map_or_else(Vec::new, |(count, _)| self.waiting.drain(..count).collect())
    }

    pub fn take_all(&mut self) -> Vec<Sample> {
        std::mem::take(self).waiting
    }

    /// Starts a thread if samples wait for one. It rings when it is done.
    pub fn advance(&mut self, context: &Context, maps: &Maps, has_threads: impl FnOnce() -> bool) {
        if self.thread.is_some() || self.waiting.is_empty() {
            return;
        }
        let (samples, maps, stake) =
            (self.waiting.clone(), maps.clone(), Stake::Speculative { has_threads: has_threads() });
        let ((at_work, channel), pace, session) = (channel(), context.pace.clone(), context.session.clone());
        self.thread = Some((samples.len(), channel));
        spawn(move || {
            pace.give_way(stake);
            for unwound in samples.iter().filter_map(|sample| unwind(&maps, sample, Effort::Full)) {
                // The cache will want this as soon as one of the loops is tried.
                unwound
                    .further
                    .iter()
                    .chain(&unwound.nests)
                    .for_each(|found| _ = unwound.frames[found.depth].library.contents());
            }
            drop(at_work);
            session.header().ring();
        });
    }
}
