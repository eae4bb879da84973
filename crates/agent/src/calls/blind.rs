//! Decides whether the program could notice that a call has been put off until its next one.

use super::abi::Frame;
use super::hooks::hook_through;
use super::list::List;
use super::mat::opencv;
use crate::{memory, sampler};
use outboard_link::gap::{Path, Words};
use outboard_link::{Footprint, Gap, Parameter};
use outboard_runtime::PAGE;
use std::ops::Range;

/// The most that is taken to be the caller's frames above its stack pointer, and its callees' below.
const FRAME_REACH: u64 = 1 << 18;
const ARGUMENT_REGISTERS: [usize; 6] = [7, 6, 2, 1, 8, 9];
const WRAPPER_BYTES: u64 = 24;
const SCALAR_BYTES: u64 = 32;

pub static GAPS: List<(u64, Gap)> = List::new();

/// Remembers the last page that could be read.
struct Memory(std::cell::Cell<u64>);

impl Memory {
    fn word(&self, address: u64) -> Option<u64> {
        let is_known = self.0.get() == address / PAGE as u64 && address as usize % PAGE <= PAGE - 8;
        (is_known || memory::readable(address as usize, 8) == 8).then(|| {
            self.0.set(address / PAGE as u64);
            // SAFETY: the page was just found readable.
            unsafe { (address as *const u64).read_unaligned() }
        })
    }
}

/// The memory in which the path has built the next call's arguments.
fn argument_objects(parameters: &[Parameter], path: &Path, memory: Words, stack: u64) -> Vec<Range<u64>> {
    let on_stack = (0..).map(|word| path.load(memory, stack + 8 * word));
    let words = ARGUMENT_REGISTERS.iter().map(|register| path.registers[*register]).chain(on_stack);
    let integers = parameters.iter().filter(|parameter| !matches!(parameter, Parameter::Float | Parameter::Double));
    let frames = stack.saturating_sub(FRAME_REACH)..stack + 8 * integers.clone().count().saturating_sub(6) as u64;
    let mut objects = vec![frames];
    for (parameter, address) in integers.zip(words).filter_map(|(parameter, word)| Some((parameter, word?))) {
        match parameter {
            Parameter::Scalar => objects.push(address..address + SCALAR_BYTES),
            Parameter::Input | Parameter::Output => {
                objects.push(address..address + WRAPPER_BYTES);
                objects.extend(path.load(memory, address + 8).map(|wrapped| wrapped..wrapped + SCALAR_BYTES));
            }
            _ => {}
        }
    }
    objects
}

/// `None` until the worker has sent the code after this call.
pub fn may_wait(frame: &Frame, pixels: &[Footprint]) -> Option<bool> {
    let (gap, registers) = (&GAPS.iter().find(|gap| gap.0 == frame.site)?.1, frame.registers_after());
    let top = registers[4]?;
    let (frames, machine) =
        (top.saturating_sub(FRAME_REACH)..top + FRAME_REACH, Memory(((top - 8) / PAGE as u64).into()));
    let words = |address: u64| machine.word(address);
    // Any store could tell another thread that the pixels are ready, unless it only builds the next call's arguments.
    let is_watched = !opencv().is_some_and(|opencv| sampler::all_threads_started_in(&opencv.pools));
    let accepts = |slot: u64, path: &Path| {
        let Some((next, stack)) = hook_through(slot).zip(path.stack_pointer()) else { return false };
        let objects =
            if is_watched { argument_objects(&next.parameters, path, &words, stack) } else { vec![frames.clone()] };
        path.stores().all(|(bytes, value)| {
            let is_spilled_pointer =
                frames.contains(&bytes.start) && value.is_some_and(|value| frames.contains(&value));
            is_spilled_pointer || objects.iter().any(|object| object.start <= bytes.start && bytes.end <= object.end)
        })
    };
    Some(gap.is_blind(registers, &words, pixels, accepts))
}
