//! Decodes frames ahead of the program, and runs a pipeline's stages on them.

use super::super::abi::invoke_with;
use super::super::mat::{Held, opencv};
use super::frame::{Frame, PROPERTIES};
use super::proxy::{Answer, BackEnd, GET, Method, Real, SET};
use super::{PIPELINES, Shared, count, spawn};
use outboard_runtime::now;
use outboard_runtime::session::Counters;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{Arc, MutexGuard, Weak};
use std::time::Duration;

const GRAB: usize = 4;
const RETRIEVE: usize = 5;
const DOMAIN: usize = 7;
const TIME: u64 = 0;
const POSITION: u64 = 1;
const FRAME_COUNT: u64 = 7;
const SEEKS: std::ops::RangeInclusive<u32> = 0..=2;
/// The properties whose setting changes what later frames hold: raw packets, and rotation.
const CHANGES_FRAMES: [u32; 2] = [8, 49];
/// Their indexes make a seek end in the same place wherever it starts.
const CONTAINERS: [&[u8]; 3] = [b"avi", b"mov,", b"matroska"];
const FRAMES_WITHOUT_PIPELINE: usize = 3;
/// After a seek, this many frames must be read in a row before reading ahead starts again.
const READS_AFTER_SEEK: u32 = 8;
/// A pipeline whose results go unused for this many frames in a row is given up.
const MAX_MISSES: u32 = 12;

#[derive(Default)]
struct State {
    /// The frame that the program has grabbed, if the real decoder has moved past it.
    current: Option<Arc<Frame>>,
    ahead: VecDeque<Arc<Frame>>,
    spare: Vec<Vec<Held>>,
    is_decoding: bool,
    /// How many more frames may be read ahead. The last ones are left to the program, in case the file is growing.
    allowance: u64,
    reads_to_wait: u32,
    threads: usize,
    misses: u32,
}

enum Job {
    Decode(Vec<Held>, bool),
    Stage(Arc<Frame>),
}

pub struct Reader {
    real: Real,
    state: Shared<State>,
    counters: &'static Counters,
    /// A forked child has no threads, and goes back to `position` to read for itself.
    process: u32,
    position: AtomicU64,
    own: Weak<Reader>,
}

fn depth(state: &State) -> usize {
    let pipeline = PIPELINES.iter().next().filter(|_| state.misses < MAX_MISSES);
    pipeline.map_or(FRAMES_WITHOUT_PIPELINE, |pipeline| pipeline.frames_in_flight)
}

impl State {
    fn next_job(&mut self) -> Option<Job> {
        if super::is_exiting() {
            self.allowance = 0;
            return None;
        }
        if !self.is_decoding
            && self.allowance > 0
            && self.ahead.len() + usize::from(self.current.is_some()) < depth(self)
        {
            (self.is_decoding, self.allowance) = (true, self.allowance - 1);
            return Some(Job::Decode(
                self.spare.pop().unwrap_or_else(|| vec![Held::empty()]),
                self.misses < MAX_MISSES,
            ));
        }
        let oldest =
            self.current.iter().chain(&self.ahead).find(|frame| frame.has_work() && !frame.is_running.load(Relaxed))?;
        oldest.is_running.store(true, Relaxed);
        Some(Job::Stage(oldest.clone()))
    }

    fn retire(&mut self, frame: Arc<Frame>) {
        frame.is_abandoned.store(true, Relaxed);
        self.spare.extend(Arc::into_inner(frame).map(|frame| frame.mats));
    }
}

impl Reader {
    pub fn adopt(real: Real, counters: &'static Counters) -> Option<Arc<Reader>> {
        real.container(DOMAIN, 0).filter(|name| CONTAINERS.iter().any(|known| name.starts_with(known)))?;
        let (process, position) = (std::process::id(), u64::MAX.into());
        Some(Arc::new_cyclic(|own| Reader {
            real,
            state: Shared::default(),
            counters,
            process,
            position,
            own: own.clone(),
        }))
    }

    /// The caller has the real decoder to itself.
    fn get(&self, property: u64) -> f64 {
        // SAFETY: only the decoding job, or a holder of the lock while there is none, calls this.
        f64::from_bits(unsafe { self.real.property(GET, property, 0.0) }[1])
    }

    fn decode(&self, mut mats: Vec<Held>, wants_pipeline: bool) -> Frame {
        let (output, started) = (mats[0].as_output(), now());
        let succeeds = |slot, arguments: &[u64]| {
            // SAFETY: this is the only decoding job, and the output is its own.
            unsafe { self.real.call(slot, arguments) }.is_some_and(|result| result[0] as u8 != 0)
        };
        let was_grabbed = succeeds(GRAB, &[]);
        let was_retrieved = was_grabbed && succeeds(RETRIEVE, &[0, (&raw const output) as u64]);
        let mut frame = Frame {
            was_grabbed,
            was_retrieved,
            properties: PROPERTIES.map(|property| self.get(property)),
            mats,
            ..Frame::default()
        };
        self.counters.original_nanos.fetch_add(now() - started, Relaxed);
        self.counters.original_work.fetch_add(1, Relaxed);
        PIPELINES
            .iter()
            .next()
            .filter(|_| was_retrieved && wants_pipeline)
            .and_then(|pipeline| frame.prepare(pipeline));
        frame.note(0, started, 0);
        frame
    }

    fn work(&self) {
        while let Some(job) = self.state.next_job(State::next_job, |state| state.threads -= 1) {
            match job {
                Job::Decode(mats, wants_pipeline) => {
                    let frame = self.decode(mats, wants_pipeline);
                    self.state.change(|state| {
                        (state.is_decoding, state.allowance) =
                            (false, if frame.was_retrieved { state.allowance } else { 0 });
                        state.ahead.push_back(Arc::new(frame));
                    });
                }
                Job::Stage(frame) => {
                    frame.run_stage();
                    // The frame is let go under the lock, so that whoever waits for the stage then owns it.
                    self.state.change(move |_| {
                        frame.stages_done.fetch_add(1, Release);
                        frame.is_running.store(false, Relaxed);
                        drop(frame);
                    });
                }
            }
        }
    }

    fn idle(&self) -> MutexGuard<'_, State> {
        self.state.wait(|state| !state.is_decoding)
    }

    fn grab(&self) -> Answer {
        let started = now();
        self.state.change(|state| {
            if let Some(last) = state.current.take() {
                state.misses =
                    if last.was_used.load(Relaxed) { 0 } else { state.misses + u32::from(last.pipeline.is_some()) };
                state.retire(last);
            }
            state.reads_to_wait = state.reads_to_wait.saturating_sub(1);
            if state.ahead.is_empty() && !state.is_decoding && state.reads_to_wait == 0 {
                state.allowance = (self.get(FRAME_COUNT) - self.get(POSITION) - 2.0) as u64;
            }
            let wanted = crate::settings()
                .filter(|_| PIPELINES.iter().next().is_some())
                .map_or(1, |settings| settings.threads.load(Relaxed));
            while let Some(own) =
                self.own.upgrade().filter(|_| state.allowance > 0 && state.threads < wanted.min(depth(state)))
                && spawn(move || own.work())
            {
                state.threads += 1;
            }
            state.allowance *= u64::from(state.threads > 0 && !crate::attached::is_leaving());
        });
        drop(self.state.wait(|state| !state.ahead.is_empty() || !state.is_decoding && state.allowance == 0));
        let frame = self.state.change(|state| {
            state.current = state.ahead.pop_front();
            state.current.clone()
        });
        self.position.store(frame.as_ref().map_or(u64::MAX, |frame| frame.properties[1] as u64), Relaxed);
        frame.map_or(Answer::Forward, |frame| {
            count(self.counters, started);
            Answer::Return(frame.was_grabbed.into())
        })
    }

    /// Stops reading ahead, and gives the frame that the program is at.
    fn stop(&self) -> Option<Arc<Frame>> {
        self.state.change(|state| (state.allowance, state.reads_to_wait) = (0, READS_AFTER_SEEK));
        let mut state = self.idle();
        std::mem::take(&mut state.ahead).into_iter().for_each(|frame| state.retire(frame));
        state.current.take()
    }

    /// Puts the real decoder where the program believes it to be.
    fn go_back(&self) -> Answer {
        let position = self.position.swap(u64::MAX, Relaxed);
        if position != u64::MAX {
            // SAFETY: reading ahead has stopped.
            unsafe { self.real.property(SET, POSITION, position as f64) };
        }
        Answer::Forward
    }

    fn seek(&self, method: &Method) -> Answer {
        let last = self.stop().and_then(|last| {
            drop(self.state.wait(|_| !last.is_running.load(Relaxed)));
            Arc::into_inner(last)
        });
        self.position.store(u64::MAX, Relaxed);
        // SAFETY: reading ahead has stopped.
        let result = unsafe { self.real.property(SET, method.integers[0], method.float) }[0];
        // A seek to the start decodes nothing, so the last picture stays until the next grab.
        if let Some(mut last) = last.filter(|_| self.get(POSITION) == 0.0) {
            (last.properties[0], last.properties[1], last.pipeline) = (self.get(TIME), 0.0, None);
            self.state.change(|state| state.current = Some(Arc::new(last)));
        }
        Answer::Return(result)
    }

    pub fn current(&self) -> Option<Arc<Frame>> {
        (self.process == std::process::id()).then(|| self.state.wait(|_| true).current.clone()).flatten()
    }

    /// Says whether the current frame's results for this site are there, or will never be.
    pub fn awaits(&self, function: usize, site: u64, limit: Duration) -> bool {
        let Some(frame) = self.current() else { return true };
        let stages = frame.calls_at(function, site).map(|call| call.0 + 1).max().unwrap_or(0);
        self.state.wait_for(limit, |state| {
            state.threads == 0 || !frame.has_work() || frame.stages_done.load(Relaxed) >= stages
        })
    }
}

impl BackEnd for Reader {
    fn real(&self) -> &Real {
        &self.real
    }

    fn answer(&self, slot: usize, method: &mut Method) -> Answer {
        if self.process != std::process::id() {
            return self.go_back();
        }
        let first = method.integers[0] as u32;
        match (slot, self.current()) {
            (GRAB, current) => {
                drop(current);
                self.grab()
            }
            (SET, current) if SEEKS.contains(&first) => {
                drop(current);
                self.seek(method)
            }
            (_, None) => Answer::Forward,
            (RETRIEVE, Some(frame)) if first == 0 => {
                let arguments = [(&raw const *frame.mats[0]) as u64, method.integers[1]];
                // SAFETY: `retrieve` takes an output, and the frame's pixels are no longer written.
                let copied = !frame.was_retrieved
                    || opencv().and_then(|opencv| unsafe { invoke_with(opencv.copy_to, &arguments) }).is_some();
                if copied { Answer::Return(frame.was_retrieved.into()) } else { (self.stop(), self.go_back()).1 }
            }
            (GET, Some(frame)) => {
                let known =
                    PROPERTIES.iter().position(|property| *property == u64::from(first)).map(|at| frame.properties[at]);
                method.float = known.unwrap_or_else(|| (self.idle(), self.get(first.into())).1);
                Answer::Return(0)
            }
            (SET, _) if !CHANGES_FRAMES.contains(&first) => {
                // SAFETY: the lock keeps a decoding job from starting.
                Answer::Return((self.idle(), unsafe { self.real.property(SET, first.into(), method.float) }).1[0])
            }
            (SET | RETRIEVE, _) => (self.stop(), self.go_back()).1,
            _ => Answer::Forward,
        }
    }

    fn close(&self) {
        if self.process == std::process::id() {
            self.stop().into_iter().for_each(|frame| frame.is_abandoned.store(true, Relaxed));
            self.state.change(|state| state.spare.clear());
        }
    }
}
