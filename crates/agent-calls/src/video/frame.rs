//! A frame that was decoded ahead, and the results that a pipeline has made from it.

use super::messages::Ticket;
use crate::chain::Runner;
use crate::floats;
use crate::hooks::hook_of;
use crate::invocation::Invocation;
use crate::opencv::mat::Held;
use outboard_agent_offload::cycles_of_this_thread;
use outboard_agent_process::session;
use outboard_contract::hook::Pipeline;
use outboard_contract::{Argument, Call};
use outboard_os::now;
use outboard_shared_memory::timeline::Event;
use outboard_team::FloatState;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::*};

/// The properties that change from frame to frame: two positions, the size, and whether it is a key frame.
pub const PROPERTIES: [u64; 5] = [0, 1, 3, 4, 67];

/// What a call that was made ahead would have done to the program's thread.
#[derive(Default)]
pub struct Effects {
    pub flags: u32,
    pub messages: Ticket,
}

impl Effects {
    pub fn apply(&self) {
        FloatState::raise(self.flags);
        self.messages.release();
    }
}

#[derive(Default)]
pub struct Frame {
    pub of_grab: Effects,
    pub of_retrieval: Effects,
    pub property_flags: [u32; PROPERTIES.len()],
    /// The flags that the stages start with, and those that they raise. A result is good for a thread that has them
    /// all.
    pub stage_flags: AtomicU32,
    pub was_grabbed: bool,
    pub was_retrieved: bool,
    pub properties: [f64; PROPERTIES.len()],
    /// By buffer number. Only the stage that is running writes, and only its own outputs.
    pub mats: Vec<Held>,
    pub pipeline: Option<&'static Pipeline>,
    /// These two change under the reader's lock.
    pub stages_done: AtomicUsize,
    pub is_running: AtomicBool,
    /// Set when the program has moved on, or a call has thrown.
    pub is_abandoned: AtomicBool,
    pub was_used: AtomicBool,
}

pub struct PlannedCall {
    pub stage: usize,
    /// Its position among all the pipeline's calls.
    number: usize,
    call: &'static Call,
}

impl Frame {
    /// Takes on the pipeline if the frame is of its kind, and there is memory for its buffers.
    pub fn prepare(&mut self, pipeline: &'static Pipeline) -> Option<()> {
        for buffer in pipeline.stages.iter().flatten().flat_map(Call::buffers) {
            self.mats.resize_with(self.mats.len().max(buffer.at as usize + 1), Held::empty);
            let mat = &mut self.mats[buffer.at as usize];
            (if buffer.is_output { mat.create(&buffer.image) } else { mat.image() == Some(buffer.image) })
                .then_some(())?;
        }
        self.pipeline = Some(pipeline);
        Some(())
    }

    pub fn has_work(&self) -> bool {
        let stages = self.pipeline.map_or(0, |pipeline| pipeline.stages.len());
        !self.is_abandoned.load(Relaxed) && self.stages_done.load(Relaxed) < stages
    }

    /// Runs the next stage, with kernels where there are any.
    pub fn run_stage(&self) {
        let state = floats::default_with(self.stage_flags.load(Relaxed));
        self.stage_flags.fetch_or(floats::apart(state, || self.run_calls()).flags, Relaxed);
    }

    fn run_calls(&self) {
        let Some(pipeline) = self.pipeline else { return };
        let (mut runner, started, cycles) = (Runner::default(), now(), cycles_of_this_thread());
        let mut run = |planned: &Call| {
            let invocation =
                Invocation::planned(hook_of(planned.function)?, planned, |number| &self.mats[number as usize]);
            // SAFETY: the matrices are this frame's, and have the shapes with which the call was seen to succeed.
            unsafe { runner.offer(invocation, |_| true).map_or_else(|declined| declined.replay(), Some) }
        };
        let all_ran = pipeline.stages[self.stages_done.load(Relaxed)]
            .iter()
            .all(|planned| !self.is_abandoned.load(Relaxed) && run(planned).is_some());
        runner.flush();
        self.is_abandoned.fetch_or(!all_ran, Relaxed);
        let cycles = cycles_of_this_thread().wrapping_sub(cycles);
        self.note(self.stages_done.load(Relaxed) + 1, started, cycles);
        // A simulator's time says nothing of what the calls would have taken.
        if let Some(counters) = session::counters(pipeline.counters).filter(|_| cycles == 0) {
            counters.count_original(now() - started, pipeline.stages[self.stages_done.load(Relaxed)].len() as u64);
        }
    }

    /// Puts a stage that has just ended on the timeline.
    pub fn note(&self, stage: usize, started: u64, cycles: u64) {
        if let Some(settings) =
            session::settings().filter(|_| self.pipeline.is_some() && !self.is_abandoned.load(Relaxed))
        {
            settings.timeline.add(Event {
                stage: stage as u64,
                frame: self.properties[1] as u64,
                started,
                ended: now(),
                cycles,
            });
        }
    }

    pub fn calls_at(&self, function: usize, site: u64) -> impl Iterator<Item = PlannedCall> {
        let stages = self.pipeline.into_iter().flat_map(|pipeline| pipeline.stages.iter().enumerate());
        let calls = stages.flat_map(|(stage, calls)| calls.iter().map(move |call| (stage, call))).enumerate();
        calls
            .map(|(number, (stage, call))| PlannedCall { stage, number, call })
            .filter(move |found| (found.call.function, found.call.site) == (function, site))
    }

    /// Gives the program a result if it is making exactly a planned call, on exactly the same bytes.
    ///
    /// # Safety
    /// The program is making this call.
    pub unsafe fn hand_over(&self, invocation: &mut Invocation) -> Option<[u64; 2]> {
        let done = if self.is_abandoned.load(Relaxed) { 0 } else { self.stages_done.load(Acquire) };
        (self.stage_flags.load(Relaxed) & !floats::flags() == 0).then_some(())?;
        let is_ready = |&PlannedCall { stage, call: planned, .. }: &PlannedCall| {
            let created = invocation.as_created(planned, 1 << 60);
            let inputs_match =
                |((own, planned), mat): ((&Argument, &Argument), &Option<Held>)| match (own, planned, mat) {
                    (Argument::Buffer(own), Argument::Buffer(planned), _) if planned.is_output => {
                        let overlaps =
                            |other: &&outboard_contract::Buffer| other.footprint().overlaps(&own.footprint());
                        own.image == planned.image && created.buffers().filter(overlaps).count() == 1
                    }
                    // SAFETY: the program's input may be read, and the stage that wrote ours is done.
                    (_, Argument::Buffer(planned), Some(mat)) => unsafe {
                        mat.rows().eq(self.mats[planned.at as usize].rows())
                    },
                    _ => true,
                };
            stage < done
                && invocation.resembles(planned)
                && created.arguments.iter().zip(&planned.arguments).zip(&invocation.mats).all(inputs_match)
        };
        let PlannedCall { number, call: planned, .. } =
            self.calls_at(invocation.call.function, invocation.call.site).find(is_ready)?;
        // SAFETY: the caller's promise. The outputs then fit, and are apart from ours.
        unsafe {
            invocation.create_outputs(planned).then_some(())?;
            for (argument, mat) in planned.arguments.iter().zip(&invocation.mats) {
                if let (Argument::Buffer(buffer), Some(mat)) = (argument, mat)
                    && buffer.is_output
                {
                    mat.fill_from(&self.mats[buffer.at as usize]);
                }
            }
        }
        self.was_used.store(true, Relaxed);
        self.pipeline?.results.get(number).copied()
    }
}
