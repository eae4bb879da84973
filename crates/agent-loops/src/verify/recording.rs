//! Records a short stretch of the original while its kernel is being compiled, for the kernel to be compared with.
//!
//! Copies and the original's iterations cost little then, since there is nothing faster to run. A recording can only
//! earn trust: if anything disturbs it, the kernel differs from it and is compared anew, as in `comparison`.

use super::comparison::short_length;
use crate::launch::cells::{self, Carried, Change};
use crate::launch::compiled::{Compiled, MAX_TEMP_BYTES, Request};
use crate::launch::hazards;
use crate::launch::shadow::{CopyRequest, Filling, Shadow};
use outboard_agent_patch::Context;
use outboard_agent_process::session;
use outboard_agent_process::thread::helpers::threads_for;
use outboard_contract::{Admitted, Bound, Cell, Footprint, Guard, Machine, encode};
use outboard_os::now;
use outboard_team::FloatState;

// The numbers in this file are judgements, of what each comment says.

/// The visits at which it may fail to begin. One may be at the end of a call, or in a small one.
const MAX_TRIES: u32 = 16;
/// Its copies are freed by then, whatever has become of the kernel and of the loop.
const LIFE_NANOS: u64 = 2_000_000_000;
/// The program may leave the loop meanwhile, and want the memory for itself.
const MAX_BYTES: usize = 80 << 20;

pub struct Recorder {
    guard: Guard,
    outer_block: u64,
    deadline: u64,
    tries: u32,
    recording: Option<Recording>,
    /// Whether the original's iterations are being timed too.
    pub is_timing: bool,
}

/// A launch that is ready to run on copies.
struct Recording {
    admitted: Admitted,
    count: u64,
    bound: Bound,
    shadow: Shadow,
    carried: Carried,
    stepped: Vec<Change>,
    float_state: FloatState,
    raised: u32,
    visits_left: u64,
    ending: Option<Ending>,
}

/// What the original has left after the launch's iterations.
struct Ending {
    digest: u64,
    cells: Vec<Option<u64>>,
    raised: u32,
}

impl Recorder {
    pub fn new(guard: Guard, outer_block: u64) -> Recorder {
        Recorder { guard, outer_block, deadline: now() + LIFE_NANOS, tries: 0, recording: None, is_timing: false }
    }

    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    pub fn has_begun(&self) -> bool {
        self.recording.is_some()
    }

    pub fn has_expired(&self) -> bool {
        now() > self.deadline
    }

    pub fn wants_visits(&self) -> bool {
        self.recording.as_ref().map_or(self.tries < MAX_TRIES, |recording| recording.visits_left > 0)
    }

    /// It must want the visit.
    pub fn visit(&mut self, context: &Context) {
        match &mut self.recording {
            None => {
                self.recording = self.begin(context);
                self.tries += 1;
            }
            Some(recording) => {
                recording.visits_left -= 1;
                if recording.visits_left == 0 {
                    recording.ending = recording.end(&self.guard, context);
                }
            }
        }
    }

    fn begin(&self, context: &Context) -> Option<Recording> {
        let (guard, float_state) = (&self.guard, Some(context.float_state()).filter(|state| !state.traps())?);
        let admitted = guard.admit(context).ok()?;
        let remaining = admitted.iterations.checked_sub(guard.checks_ahead.into()).filter(|count| *count > 0)?;
        let work = guard.work(&admitted, remaining);
        let count = short_length(remaining, work, self.outer_block);
        let least_work = session::settings()?.least_work.load(std::sync::atomic::Ordering::Relaxed);
        (work >= least_work && guard.temp_bytes(&admitted, count) <= MAX_TEMP_BYTES).then_some(())?;
        guard.bind(context, &admitted, count + u64::from(guard.checks_ahead)).ok()?;
        is_undisturbed(guard, &admitted, count).then_some(())?;
        let mut bound = guard.bind(context, &admitted, count).ok()?;
        (guard.written(&bound.footprints).map(Footprint::size).sum::<usize>() <= MAX_BYTES).then_some(())?;
        let carried = Carried::bind(guard, context, &mut bound)?;
        let arrays = CopyRequest::for_written_arrays(guard, Filling::Values);
        // SAFETY: the arrays were just found readable.
        let shadow = unsafe { Shadow::new(&mut bound, &arrays, None) }?;
        let (stepped, raised) = (cells::stepped(guard, context, count).collect(), context.raised());
        let visits_left = count * guard.period;
        Some(Recording {
            admitted,
            count,
            bound,
            shadow,
            carried,
            stepped,
            float_state,
            raised,
            visits_left,
            ending: None,
        })
    }

    /// Whether the kernel, which has that `guard`, gives what was recorded, in memory and in each cell that `counts`.
    pub fn replay(self, guard: &Guard, kernel: &Compiled, counts: impl Fn(Cell) -> bool) -> bool {
        let Some((mut recording, settings)) = self.recording.zip(session::settings()) else { return false };
        let Some(ending) = recording.ending.take() else { return false };
        // Arrays that it only reads were not copied, and may have been freed.
        if encode(guard) != encode(&self.guard) || !is_undisturbed(guard, &recording.admitted, recording.count) {
            return false;
        }
        let remaining = recording.admitted.iterations - u64::from(guard.checks_ahead);
        let threads = threads_for(settings, guard.work(&recording.admitted, remaining));
        let request = Request { guard, float_state: recording.float_state, threads, exposure: None };
        // SAFETY: this guard has bound the launch. It writes to copies, and reads what was just found readable.
        let Ok(outcome) = (unsafe { kernel.launch(&request, &mut recording.bound) }) else { return false };
        let is_same = |(change, found): (Change, &Option<u64>)| Some(change.bits) == *found || !counts(change.cell);
        outcome.flags | recording.raised == ending.raised
            && recording.changes(guard).zip(&ending.cells).all(is_same)
            && recording.shadow.digest_of_copies() == ending.digest
    }
}

/// Whether the launch's memory is there, and is the calling thread's alone.
fn is_undisturbed(guard: &Guard, admitted: &Admitted, count: u64) -> bool {
    let exposure = hazards::inspect(guard, admitted, count + u64::from(guard.checks_ahead), true);
    exposure.is_ok_and(|exposure| !exposure.is_seen_by_others())
}

impl Recording {
    fn changes(&self, guard: &Guard) -> impl Iterator<Item = Change> {
        self.stepped.iter().copied().chain(cells::carried(guard, &self.carried.after))
    }

    fn end(&self, guard: &Guard, context: &Context) -> Option<Ending> {
        is_undisturbed(guard, &self.admitted, self.count).then(|| Ending {
            // SAFETY: the arrays were just found readable.
            digest: unsafe { self.shadow.digest_of_arrays() },
            cells: self.changes(guard).map(|change| context.cell(change.cell, change.len)).collect(),
            raised: context.raised(),
        })
    }
}
