//! Encodes frames behind the program, in order, on a thread of its own. The program waits for them before it could look
//! at the file, or tell anyone else to.

use super::endings::{self, FRAMES_QUEUED, FRAMES_WRITTEN};
use super::plans::count;
use super::proxy::{Answer, BackEnd, Method, Real};
use super::threads::{Shared, spawn};
use super::tripwires;
use crate::floats;
use crate::opencv::mat::{Held, Wrapped, Wrapper, opencv};
use outboard_agent_process::presence;
use outboard_agent_process::thread::census;
use outboard_os::now;
use outboard_shared_memory::session::Counters;
use outboard_team::FloatState;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::*;
use std::sync::{Arc, Weak};

const WRITE: usize = 5;
const DOMAIN: usize = 6;
const FORMAT_CONTEXT: usize = 8;
/// A judgement: enough to even out an encoder's slow frames, and few enough that waiting for them all is short.
const FRAMES_BEHIND: usize = 3;

#[derive(Default)]
struct Queue {
    /// The first is being encoded.
    frames: VecDeque<Held>,
    spare: Vec<Held>,
    has_thread: bool,
}

pub struct Writer {
    real: Real,
    queue: Shared<Queue>,
    counters: &'static Counters,
    /// A forked child has no thread, and writes for itself.
    process: u32,
    own: Weak<Writer>,
}

/// Whether a frame that is written behind now would be in the file before anyone could tell.
fn is_unobserved() -> bool {
    if !presence::is_active() {
        return false;
    }
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the result goes to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    // A file that outgrows its limit signals the thread that writes. Other threads would pass no tripwire.
    limit.rlim_cur == libc::RLIM_INFINITY
        && FloatState::current().is_default()
        && opencv().is_some_and(|opencv| census::all_threads_started_in(&opencv.pools))
        && tripwires::arm()
}

impl Writer {
    pub fn adopt(real: Real, counters: &'static Counters) -> Option<Arc<dyn BackEnd>> {
        real.container(DOMAIN, FORMAT_CONTEXT)?;
        endings::guard_all();
        Some(Arc::<Writer>::new_cyclic(|own| Writer {
            real,
            queue: Shared::default(),
            counters,
            process: std::process::id(),
            own: own.clone(),
        }))
    }

    fn encode(&self) {
        while let Some(frame) = self
            .queue
            .next_job(|queue| queue.frames.front().map(|frame| Held::new(frame)), |queue| queue.has_thread = false)
        {
            let (wrapper, started) = (Wrapper::around(&frame, false), now());
            // SAFETY: the program's own calls wait until the queue is empty. A frame of bytes throws nothing.
            let write = || unsafe { self.real.call(WRITE, &[(&raw const wrapper) as u64]) };
            tripwires::OWED_FLAGS.fetch_or(floats::apart(floats::default_with(0), write).flags, Relaxed);
            self.counters.count_original(now() - started, 1);
            self.queue.change(|queue| queue.spare.extend(queue.frames.pop_front()));
            FRAMES_WRITTEN.fetch_add(1, Release);
        }
    }

    fn put_behind(&self, wrapper: &Wrapper) -> Option<()> {
        // SAFETY: the wrapper is the argument of the call that the program is making.
        let Wrapped::Mat(mat) = (unsafe { wrapper.open() }) else { return None };
        let (image, started) = (mat.image().filter(|image| image.depth() == "8U")?, now());
        (mat.is_safe(false) && is_unobserved()).then_some(())?;
        let mut copy =
            self.queue.wait(|queue| queue.frames.len() < FRAMES_BEHIND).spare.pop().unwrap_or_else(Held::empty);
        copy.create(&image).then_some(())?;
        // SAFETY: the copy fits, and is ours alone.
        unsafe { copy.fill_from(mat) };
        self.queue.change(|queue| {
            let own = self.own.upgrade()?;
            queue.has_thread = queue.has_thread || spawn(move || own.encode());
            queue.has_thread.then(|| {
                FRAMES_QUEUED.fetch_add(1, Release);
                queue.frames.push_back(copy);
            })
        })?;
        count(self.counters, started);
        Some(())
    }
}

impl BackEnd for Writer {
    fn real(&self) -> &Real {
        &self.real
    }

    fn answer(&self, slot: usize, method: &mut Method) -> Answer {
        let is_owner = self.process == std::process::id();
        // SAFETY: `write` takes an input.
        if is_owner && slot == WRITE && self.put_behind(unsafe { &*(method.integers[0] as *const Wrapper) }).is_some() {
            return Answer::Return(0);
        }
        self.close();
        Answer::Forward
    }

    fn close(&self) {
        if self.process == std::process::id() {
            drop(self.queue.wait(|queue| queue.frames.is_empty()));
            FloatState::raise(tripwires::OWED_FLAGS.swap(0, Relaxed));
        }
    }
}
