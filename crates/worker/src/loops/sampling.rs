//! Finds the loops around a sample, in its own function and in those that called it.

use super::region::MAX_NEST_INSTRUCTIONS;
use crate::maps::{Located, Maps};
use outboard_contract::Sample;
use outboard_control_flow::{Frame, Nest};
use outboard_policy::{LoopId, Stack};
use outboard_reason::{Reason, WorkerReason};
use std::collections::BTreeSet;
use std::sync::Arc;

/// How many callers' loops may be lifted with a function. The lifter inlines calls only a few deep.
const MAX_CALLERS: usize = 4;
/// How many callers' loops may run with checks. One that is on the stack several times counts once.
const MAX_FURTHER_CALLERS: usize = 16;
/// Only a deep recursion has more in a sample's copy of the stack.
const MAX_FRAMES: usize = 2048;
/// A longer function is an interpreter, and its loops would take long to find.
const MAX_CALLER_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Give up at a library that has not been read, or a function whose loops have not been found.
    Quick,
    Full,
}

/// A sample, unwound.
pub struct Unwound {
    /// The sample's own place, and then that of each call that led there.
    pub frames: Vec<Located>,
    /// Outermost first.
    pub nests: Vec<FoundNest>,
    /// Those around them, which are too long or too far up for a proof. With `is_whole` there are no others to be had.
    pub further: Vec<FoundNest>,
    pub is_whole: bool,
    /// The position in `nests` of the outermost loop of the nearest function that has a nest of loops.
    first: usize,
    /// Why the time is left alone, if it is in no loop.
    pub reason: Reason,
}

pub struct FoundNest {
    pub id: LoopId,
    /// Which frame it is in.
    pub depth: usize,
    pub nest: Arc<Nest>,
}

/// As far as the sample's copy of the stack goes. Also says whether that was too short.
fn frames(maps: &Maps, sample: &Sample, effort: Effort) -> Option<(Vec<Located>, bool)> {
    let is_cut_off = std::cell::Cell::new(false);
    let word = |address: u64| {
        let found = sample.stack.get(address.checked_sub(sample.stack_pointer)? as usize / 8).copied();
        is_cut_off.set(found.is_none());
        found
    };
    let (address, stack_pointer, frame_pointer) = (sample.address, sample.stack_pointer, sample.frame_pointer);
    let (mut next, mut frames) = (Some(Frame { address, stack_pointer, frame_pointer }), Vec::new());
    let mut functions = BTreeSet::new();
    while let Some(frame) = next.filter(|_| frames.len() < MAX_FRAMES && functions.len() < MAX_FURTHER_CALLERS)
        && let Some(library) = maps.at(frame.address).and_then(|mapped| mapped.library.as_ref())
    {
        (effort == Effort::Full || library.is_read()).then_some(())?;
        let Ok(located) = maps.locate(frame.address) else { break };
        // A call that never returns may be the last instruction of its function.
        let offset = located.offset - u64::from(!frames.is_empty());
        let is_named =
            !located.library.is_runtime() && located.library.module().is_ok_and(|module| module.has_symbol_at(offset));
        let is_last = frames.len() >= MAX_CALLERS
            && is_named
            && (is_interpreter(&located) || frames.iter().skip(1).any(is_interpreter));
        next =
            located.library.module().ok().filter(|_| !is_last).and_then(|module| module.caller(offset, &frame, &word));
        functions.insert(located.function().map(|function| located.base + function.start));
        frames.push(located);
    }
    let is_of_use = !frames.iter().skip(1).any(is_interpreter);
    Some((frames, is_cut_off.get() && is_of_use))
}

fn is_interpreter(frame: &Located) -> bool {
    frame.function().is_some_and(|own| own.end - own.start > MAX_CALLER_BYTES)
}

/// The loops of all frames that are not among the `known`, outermost first. `None` if that takes more effort.
fn further_nests(frames: &[Located], known: &[FoundNest], effort: Effort) -> Option<Vec<FoundNest>> {
    let mut further = Vec::<FoundNest>::new();
    let callers = frames
        .iter()
        .enumerate()
        .take_while(|(depth, frame)| !frame.library.is_agent() && (*depth == 0 || !is_interpreter(frame)));
    for (depth, frame) in callers.filter(|(_, frame)| !frame.library.is_system()) {
        (effort == Effort::Full || frame.library.knows_nests_around(frame.offset)).then_some(())?;
        let nests = frame.library.nests_around(frame.offset).unwrap_or_default();
        let own = nests.into_iter().map(|nest| FoundNest { id: frame.base + nest.header, depth, nest });
        let own: Vec<FoundNest> =
            own.filter(|own| known.iter().chain(&further).all(|other| other.id != own.id)).collect();
        further.splice(..0, own);
    }
    Some(further)
}

/// `None` if it takes more effort.
pub fn unwind(maps: &Maps, sample: &Sample, effort: Effort) -> Option<Unwound> {
    let (frames, is_cut_off) = frames(maps, sample, effort)?;
    let mut reason = match maps.locate(sample.address) {
        Err(reason) => reason,
        Ok(own) if own.library.is_agent() => WorkerReason::OutboardsOwnWork.into(),
        Ok(own) if own.library.is_system() => WorkerReason::InCLibrary.into(),
        Ok(_) => WorkerReason::NotInLoop.into(),
    };
    let (mut found, mut from_first) = (Vec::<FoundNest>::new(), None);
    let above_libc = frames.iter().enumerate().skip_while(|(_, frame)| frame.library.is_system());
    for (depth, frame) in above_libc {
        if depth > MAX_CALLERS
            || frame.library.is_system()
            || frame.library.is_agent()
            || depth > 0 && is_interpreter(frame)
        {
            break;
        }
        (effort == Effort::Full || frame.library.knows_nests_around(frame.offset)).then_some(())?;
        let nests = frame.library.nests_around(frame.offset).unwrap_or_else(|why| {
            if depth == 0 {
                reason = why;
            }
            Vec::new()
        });
        let too_long =
            nests.iter().take_while(|nest| depth > 0 && nest.instruction_count() > MAX_NEST_INSTRUCTIONS).count();
        let own: Vec<FoundNest> = nests
            .into_iter()
            .skip(too_long)
            .map(|nest| FoundNest { id: frame.base + nest.header, depth, nest })
            .collect();
        // A function that is further up the stack as well calls itself.
        if own.iter().any(|own| found.iter().any(|inner| inner.id == own.id)) {
            break;
        }
        let has_nest = own.first().is_some_and(|outermost| outermost.nest.compound);
        found.splice(..0, own);
        from_first = from_first.or(has_nest.then_some(found.len()));
        if too_long > 0 {
            break;
        }
    }
    let first = found.len() - from_first.unwrap_or(found.len());
    let further = further_nests(&frames, &found, effort)?;
    Some(Unwound { frames, nests: found, further, is_whole: !is_cut_off, first, reason })
}

impl Unwound {
    /// The sample's own frame, and the offset at which its function starts.
    pub fn function(&self) -> Option<(&Located, u64)> {
        self.frames.first().map(|own| (own, own.function().map_or(0, |function| function.start)))
    }

    pub fn stack(&self) -> Stack {
        let function = self.function().filter(|_| self.nests.is_empty()).map_or(0, |(own, start)| own.base + start);
        Stack { loops: self.nests.iter().map(|found| found.id).collect(), first: self.first, function }
    }
}
