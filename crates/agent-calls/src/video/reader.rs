//! Decodes frames ahead of the program, and runs a pipeline's stages on them.

use super::frame::{Effects, Frame, PROPERTIES};
use super::messages::{Log, Ticket};
use super::plans::{PIPELINES, count};
use super::proxy::{Answer, BackEnd, GET, Method, Real, SET, word};
use super::threads::{Shared, is_exiting, spawn};
use crate::abi::invoke_with;
use crate::floats;
use crate::opencv::mat::{Held, Wrapped, Wrapper, opencv};
use outboard_agent_process::{attachment, presence, session};
use outboard_contract::Image;
use outboard_os::now;
use outboard_shared_memory::session::Counters;
use outboard_team::FloatState;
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
const WIDTH: u64 = 3;
const HEIGHT: u64 = 4;
const RAW_PACKETS: u32 = 8;
const ROTATION: u64 = 48;
const EXTRA_DATA: u64 = 68;
/// OpenCV's number for three channels of bytes.
const BGR: u16 = 16;
/// Fields of the back end's state.
const FORMAT_CONTEXT: usize = 0;
const CODEC_CONTEXT: usize = 16;
const FRAME_NUMBER: usize = 672;
const SEEKS: std::ops::RangeInclusive<u32> = 0..=2;
/// Their indexes make a seek end in the same place wherever it starts.
const CONTAINERS: [&[u8]; 3] = [b"avi", b"mov,", b"matroska"];
/// The one that the program has, one that is ready, and one that is being decoded.
const FRAMES_WITHOUT_PIPELINE: usize = 3;
/// After a seek, this many frames must be read in a row before reading ahead starts again. A judgement.
const READS_AFTER_SEEK: u32 = 8;
/// A pipeline whose results go unused for this many frames in a row is given up. A judgement.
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
    /// The program's floating-point flags at its last grab.
    flags: u32,
    /// Set once the decoder has had to go back, which takes too long to do often.
    is_given_up: bool,
}

/// Tells whether a file has been written to.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    bytes: i64,
    seconds: i64,
    nanos: i64,
}

impl Stamp {
    fn of(descriptor: i32) -> Option<Stamp> {
        // SAFETY: the result goes to a local, for which zeros are valid.
        let about = unsafe {
            let mut about: libc::stat = std::mem::zeroed();
            (libc::fstat(descriptor, &raw mut about) == 0).then_some(about)?
        };
        let stamp =
            Stamp { inode: about.st_ino, bytes: about.st_size, seconds: about.st_mtime, nanos: about.st_mtime_nsec };
        (about.st_mode & libc::S_IFMT == libc::S_IFREG).then_some(stamp)
    }
}

/// The descriptor that FFmpeg reads from: by way of its `AVIOContext`, `URLContext` and `FileContext`.
fn descriptor(real: &Real) -> Option<i32> {
    let context = word(real.field(FORMAT_CONTEXT)?)?;
    Some([32, 40, 16, 8].into_iter().try_fold(context, |object, offset| word(object.checked_add(offset)?))? as i32)
}

enum Job {
    Decode { mats: Vec<Held>, wants_pipeline: bool },
    Stage(Arc<Frame>),
}

pub struct Reader {
    real: Real,
    state: Shared<State>,
    counters: &'static Counters,
    /// A forked child has no threads, and goes back to `position` to read for itself.
    process: u32,
    position: AtomicU64,
    /// The bits of the time of the frame at `position`.
    time: AtomicU64,
    log: Log,
    descriptor: i32,
    stamp: Stamp,
    own: Weak<Reader>,
}

fn depth(state: &State) -> usize {
    let pipeline = PIPELINES.iter().next().filter(|_| state.misses < MAX_MISSES);
    pipeline.map_or(FRAMES_WITHOUT_PIPELINE, |pipeline| pipeline.frames_in_flight)
}

impl State {
    fn next_job(&mut self) -> Option<Job> {
        if is_exiting() {
            self.allowance = 0;
            return None;
        }
        if !self.is_decoding
            && self.allowance > 0
            && self.ahead.len() + usize::from(self.current.is_some()) < depth(self)
        {
            self.is_decoding = true;
            self.allowance -= 1;
            return Some(Job::Decode {
                mats: self.spare.pop().unwrap_or_else(|| vec![Held::empty()]),
                wants_pipeline: self.misses < MAX_MISSES,
            });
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
        real.container(DOMAIN, FORMAT_CONTEXT).filter(|name| CONTAINERS.iter().any(|known| name.starts_with(known)))?;
        // SAFETY: no thread of ours knows the back end yet.
        let rotation = floats::apart(floats::default_with(0), || unsafe { real.property(GET, ROTATION, 0.0) }).value;
        // The program could turn the rotation off, for frames that are ahead.
        (rotation[1] == 0).then_some(())?;
        let log = Log::of(word(real.field(CODEC_CONTEXT)?)?)?;
        let descriptor = descriptor(&real)?;
        let stamp = Stamp::of(descriptor)?;
        Some(Arc::new_cyclic(|own| Reader {
            real,
            state: Shared::default(),
            counters,
            process: std::process::id(),
            position: u64::MAX.into(),
            time: 0.into(),
            log,
            descriptor,
            stamp,
            own: own.clone(),
        }))
    }

    /// The caller has the real decoder to itself.
    fn get_apart(&self, property: u64) -> floats::Apart<f64> {
        // SAFETY: only the decoding job, or a holder of the lock while there is none, calls this.
        floats::apart(floats::default_with(0), || f64::from_bits(unsafe { self.real.property(GET, property, 0.0) }[1]))
    }

    fn get(&self, property: u64) -> f64 {
        self.get_apart(property).value
    }

    /// The caller has the real decoder to itself, and the arguments suit the method.
    fn call_ahead(&self, slot: usize, arguments: &[u64], messages: Ticket) -> (bool, Effects) {
        // SAFETY: as said above.
        let call = || unsafe { self.real.call(slot, arguments) }.is_some_and(|result| result[0] as u8 != 0);
        let done = self.log.holding(&messages, || floats::apart(floats::default_with(0), call));
        (done.value, Effects { flags: done.flags, messages })
    }

    fn decode(&self, mut mats: Vec<Held>, wants_pipeline: bool) -> Frame {
        let started = now();
        let (was_grabbed, of_grab) = self.call_ahead(GRAB, &[], Ticket::new());
        let (was_retrieved, of_retrieval) = if was_grabbed {
            let image = Image {
                rows: self.get(HEIGHT) as usize,
                cols: self.get(WIDTH) as usize,
                kind: BGR,
                ..Image::default()
            };
            mats[0].create(&image);
            let output = mats[0].as_output();
            self.call_ahead(RETRIEVE, &[0, (&raw const output) as u64], Ticket::new())
        } else {
            Default::default()
        };
        let properties = PROPERTIES.map(|property| self.get_apart(property));
        let mut frame = Frame {
            was_grabbed,
            was_retrieved,
            of_grab,
            of_retrieval,
            properties: properties.each_ref().map(|property| property.value),
            property_flags: properties.each_ref().map(|property| property.flags),
            mats,
            ..Frame::default()
        };
        self.counters.count_original(now() - started, 1);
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
                Job::Decode { mats, wants_pipeline } => {
                    let frame = self.decode(mats, wants_pipeline);
                    self.state.change(|state| {
                        state.is_decoding = false;
                        if !frame.was_retrieved {
                            state.allowance = 0;
                        }
                        frame.stage_flags.store(state.flags, Relaxed);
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
        let is_as_expected =
            Stamp::of(self.descriptor).as_ref() == Some(&self.stamp) && FloatState::current().is_default();
        if !is_as_expected || !presence::is_active() || !self.log.is_ours() || self.state.wait(|_| true).is_given_up {
            return self.give_up();
        }
        self.state.change(|state| {
            state.flags = floats::flags();
            if let Some(last) = state.current.take() {
                state.misses =
                    if last.was_used.load(Relaxed) { 0 } else { state.misses + u32::from(last.pipeline.is_some()) };
                state.retire(last);
            }
            state.reads_to_wait = state.reads_to_wait.saturating_sub(1);
            if state.ahead.is_empty() && !state.is_decoding && state.reads_to_wait == 0 {
                state.allowance = (self.get(FRAME_COUNT) - self.get(POSITION) - 2.0) as u64;
            }
            let wanted = session::settings()
                .filter(|_| PIPELINES.iter().next().is_some())
                .map_or(1, |settings| settings.threads.load(Relaxed));
            while let Some(own) =
                self.own.upgrade().filter(|_| state.allowance > 0 && state.threads < wanted.min(depth(state)))
                && spawn(move || own.work())
            {
                state.threads += 1;
            }
            state.allowance *= u64::from(state.threads > 0 && !attachment::is_leaving());
        });
        drop(self.state.wait(|state| !state.ahead.is_empty() || !state.is_decoding && state.allowance == 0));
        let frame = self.state.change(|state| {
            state.current = state.ahead.pop_front();
            state.current.clone()
        });
        self.position.store(frame.as_ref().map_or(u64::MAX, |frame| frame.properties[1] as u64), Relaxed);
        frame.map_or(Answer::Forward, |frame| {
            self.time.store(frame.properties[0].to_bits(), Relaxed);
            frame.of_grab.apply();
            count(self.counters, started);
            Answer::Return(frame.was_grabbed.into())
        })
    }

    /// Stops reading ahead, and gives the frame that the program is at.
    fn stop(&self) -> Option<Arc<Frame>> {
        self.state.change(|state| {
            state.allowance = 0;
            state.reads_to_wait = READS_AFTER_SEEK;
        });
        let mut state = self.idle();
        std::mem::take(&mut state.ahead).into_iter().for_each(|frame| state.retire(frame));
        state.current.take()
    }

    /// Lets no more frames be decoded until those that are ahead have been used.
    pub fn pause(&self) {
        if self.process == std::process::id() {
            self.state.change(|state| state.allowance = 0);
            drop(self.idle());
        }
    }

    /// Leaves the capture to the program for good.
    fn give_up(&self) -> Answer {
        self.state.change(|state| state.is_given_up = true);
        self.stop();
        self.go_back()
    }

    /// Puts the real decoder where the program believes it to be. A seek may miss, so it decodes from the start.
    fn go_back(&self) -> Answer {
        let (position, time) = (self.position.swap(u64::MAX, Relaxed), self.time.load(Relaxed));
        if position == u64::MAX || self.get(POSITION) as u64 == position {
            return Answer::Forward;
        }
        // SAFETY: reading ahead has stopped.
        let seek = || unsafe { self.real.property(SET, POSITION, 0.0) };
        let rewind = || self.log.holding(&Ticket::SILENT, || floats::apart(floats::default_with(0), seek));
        let skip = || self.call_ahead(GRAB, &[], Ticket::SILENT).0;
        let has_arrived = || self.get(TIME).to_bits() == time;
        rewind();
        if (0..position).all(|_| skip()) && has_arrived() {
            return Answer::Forward;
        }
        // One of the program's own seeks has missed, and its count of frames has been off since.
        rewind();
        while skip() && !has_arrived() {}
        if let Some(count) = self.real.field(FRAME_NUMBER).filter(|at| word(*at) == Some(self.get(POSITION) as usize)) {
            // SAFETY: the word is the back end's count of frames, as its value shows.
            unsafe { (count as *mut u64).write(position) };
        }
        Answer::Forward
    }

    fn retrieve(&self, frame: &Frame, method: &Method) -> Answer {
        // SAFETY: `retrieve` takes an output.
        let is_safe = match unsafe { (*(method.integers[1] as *const Wrapper)).open() } {
            Wrapped::Mat(mat) => mat.is_empty() || mat.is_safe(true),
            _ => true,
        };
        let arguments = [(&raw const *frame.mats[0]) as u64, method.integers[1]];
        // SAFETY: the frame's pixels are no longer written.
        let copy = || opencv().and_then(|opencv| unsafe { invoke_with(opencv.copy_to, &arguments) }).is_some();
        if frame.was_retrieved && !(is_safe && copy()) {
            return self.give_up();
        }
        frame.of_retrieval.apply();
        Answer::Return(frame.was_retrieved.into())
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
            last.properties[0] = self.get(TIME);
            last.properties[1] = 0.0;
            last.pipeline = None;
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
        let stages = frame.calls_at(function, site).map(|call| call.stage + 1).max().unwrap_or(0);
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
            (RETRIEVE, Some(frame)) if first == 0 => self.retrieve(&frame, method),
            (RETRIEVE, Some(frame)) => {
                self.pause();
                // Extra data is the same wherever the decoder is, and any other number means the picture.
                if first == self.get(EXTRA_DATA) as u32 { Answer::Forward } else { self.retrieve(&frame, method) }
            }
            (GET, Some(frame)) => {
                let known = PROPERTIES.iter().position(|property| *property == u64::from(first));
                let known =
                    known.map(|at| floats::Apart { value: frame.properties[at], flags: frame.property_flags[at] });
                let property = known.unwrap_or_else(|| {
                    let _lock = self.idle();
                    self.get_apart(first.into())
                });
                FloatState::raise(property.flags);
                method.float = property.value;
                Answer::Return(0)
            }
            (SET, _) if first == RAW_PACKETS && method.float == -1.0 => self.give_up(),
            (SET, _) => {
                let _lock = self.idle();
                // SAFETY: the lock keeps a decoding job from starting.
                Answer::Return(unsafe { self.real.property(SET, first.into(), method.float) }[0])
            }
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
