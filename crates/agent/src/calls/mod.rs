//! Hooks on library calls. Each call takes one of three paths: the original, a kernel, or none at all because its chain's
//! kernel will do its work or its result was made ahead.
//!
//! Rules:
//! - A call is put off only if the code up to the next hook has been run on the real registers and is blind to it.
//! - Signals are held back from then until the call has been done, so no handler sees it undone.
//! - The work is done on a stack of the agent's, and cannot be cancelled.
//! - The agent allocates outputs as the library would, so a put-off call's headers are right at once.
//! - Matrices are held, and OpenCV is called, only outside signal handlers.

mod abi;
mod blind;
mod chain;
mod floats;
mod hooks;
mod invocation;
mod linkage;
mod list;
mod mat;
mod observe;
mod pool;
mod runner;
mod shelter;
pub mod video;

pub use hooks::Slots;

use crate::{attached, keeping_errno, presence};
use abi::{Frame, Path};
use invocation::Invocation;
use observe::Note;
use outboard_contract::hook::Order;
use outboard_contract::{Role, ToWorker};
use runner::Runner;
use shelter::sheltered;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::*};

thread_local! {
    static RUNNER: RefCell<Runner> = RefCell::default();
    static HAS_PENDING: Cell<bool> = const { Cell::new(false) };
    static SEQUENCE: Cell<u64> = const { Cell::new(0) };
}

/// Threads that have put off a call, or may be about to. They rely on their next hook.
static DECIDING: AtomicUsize = AtomicUsize::new(0);

/// Removes the hooks, unless a thread relies on them. No call is put off once the agent is leaving.
pub fn unhook(slots: &mut Slots) -> bool {
    (DECIDING.load(SeqCst) == 0).then(|| slots.restore()).is_some()
}

/// Gives a message for the worker if the order could not be followed.
pub fn obey(order: Order, slots: &mut Slots) -> Option<ToWorker> {
    match order {
        Order::UseOpenCv(opencv) => drop(mat::LIBRARIES.push(opencv)),
        Order::Hook(hook) => slots.add(hook),
        Order::GlueCode { site, glue } => drop(blind::GLUE_CODE.push((site, glue))),
        Order::Chain(chain) => match (chain.counters, chain::Installed::new(*chain)) {
            (_, Ok(installed)) => drop(chain::CHAINS.push(installed)),
            (counters, Err(reason)) => return Some(ToWorker::Dropped { counters, reason }),
        },
        Order::Pipeline(pipeline) => drop(video::PIPELINES.push(pipeline)),
        Order::Overlap { site, counters } => drop(video::OVERLAPS.push((site, counters))),
        Order::KeepSamples(folder) => drop(observe::SAMPLE_FOLDER.push(folder)),
    }
    None
}

pub fn tick(number: u64, slots: &mut Slots) {
    if number < 64 || number.is_multiple_of(16) {
        slots.patch_bound();
    }
    observe::tick(number);
}

extern "C" fn before(frame: &mut Frame) -> Path {
    let hook = frame.hook;
    frame.original = hook.original;
    if !presence::is_active() && !HAS_PENDING.get() {
        return Path::Original;
    }
    let sequence = SEQUENCE.replace(SEQUENCE.get() + 1);
    hook.unrecorded.fetch_add(1, Relaxed);
    let is_planned =
        HAS_PENDING.get() || runner::may_start(hook.function, frame.site) || video::concerns(hook, frame.site);
    if !is_planned && !observe::is_wanted() {
        return Path::Original;
    }
    frame.fetch_stack_arguments();
    let mut path = Path::Original;
    keeping_errno(|| {
        video::await_result(hook, frame.site);
        invocation::take_errno();
        path = sheltered(|| {
            let decided = RUNNER
                .try_with(|runner| runner.try_borrow_mut().map(|mut runner| decide(&mut runner, frame, sequence)));
            decided.ok().and_then(Result::ok).unwrap_or(Path::Original)
        });
        invocation::take_errno()
    });
    if matches!(path, Path::Observe) {
        // SAFETY: `decide` has just made the note.
        unsafe { &mut *frame.note.cast::<Note>() }.start();
    }
    path
}

fn decide(runner: &mut Runner, frame: &mut Frame, sequence: u64) -> Path {
    let (hook, raw) = (frame.hook, frame.registers.arguments(&frame.hook.parameters));
    if !HAS_PENDING.get() {
        DECIDING.fetch_add(1, SeqCst);
    }
    // SAFETY: the program is making this call, and its hook has not returned.
    let outcome = unsafe {
        let mut invocation = Invocation::read(hook, frame.site, &raw);
        if hook.role != Role::Pure
            || runner.is_ahead_of(&invocation)
            || video::concerns(hook, frame.site)
            || attached::is_leaving()
        {
            runner.flush();
            invocation = Invocation::read(hook, frame.site, &raw);
        }
        match video::serve(&mut invocation) {
            Some(result) => Ok(result),
            None if hook.role != Role::Pure || attached::is_leaving() => Err(invocation),
            None => runner.offer(invocation, |pixels| blind::may_wait(frame, pixels) == Some(true)),
        }
    };
    HAS_PENDING.set(!runner.is_idle());
    if runner.is_idle() {
        DECIDING.fetch_sub(1, SeqCst);
    }
    match outcome {
        Ok(results) => {
            hook.unrecorded.fetch_sub(hook.unrecorded.load(Relaxed).min(1), Relaxed);
            frame.registers.results = results;
            Path::Return
        }
        Err(invocation) if observe::is_wanted() => {
            frame.note = Box::into_raw(Box::new(Note::new(invocation, raw, sequence))).cast();
            Path::Observe
        }
        Err(_) => Path::Original,
    }
}

extern "C" fn after(frame: &mut Frame) {
    let ended = outboard_os::now();
    keeping_errno(|| {
        // SAFETY: `decide` made the note for this frame, and the original has returned.
        sheltered(|| unsafe { Box::from_raw(frame.note.cast::<Note>()).finish(frame, ended) });
        None
    });
}
