//! Decides whether the program could notice that a call has been put off until its next one.

use crate::frame::Frame;
use crate::hooks::hook_through;
use crate::list::List;
use crate::opencv::mat::opencv;
use outboard_agent_process::memory;
use outboard_agent_process::thread::census;
use outboard_contract::glue::{Path, Words};
use outboard_contract::{Footprint, GlueCode, Parameter};
use outboard_os::PAGE;
use std::cell::RefCell;
use std::ops::Range;

/// The most that is taken to be the caller's frames above its stack pointer, and its callees' below. A judgement.
const FRAME_REACH: u64 = 1 << 18;
const ARGUMENT_REGISTERS: [usize; 6] = [7, 6, 2, 1, 8, 9];
const WRAPPER_BYTES: u64 = 24;
const SCALAR_BYTES: u64 = 32;

/// The code that follows the call at a site.
pub struct GlueAfter {
    pub site: u64,
    pub glue: GlueCode,
}

pub static GLUE_CODE: List<GlueAfter> = List::new();

/// Remembers the pages that could be reached, and whether each is known to be writable.
struct Memory(RefCell<Vec<(u64, bool)>>);

impl Memory {
    fn reaches(&self, bytes: Range<u64>, writes: bool) -> bool {
        let mut known = self.0.borrow_mut();
        (bytes.start / PAGE as u64..bytes.end.div_ceil(PAGE as u64)).all(|page| {
            if known.iter().any(|&(other, is_writable)| other == page && (is_writable || !writes)) {
                return true;
            }
            let address = page as usize * PAGE;
            let is_reached = if writes { memory::is_writable(address) } else { memory::readable(address, 1) == 1 };
            known.extend(is_reached.then_some((page, writes)));
            is_reached
        })
    }

    fn word(&self, address: u64) -> Option<u64> {
        // SAFETY: the bytes were just found readable.
        self.reaches(address..address.checked_add(8)?, false)
            .then(|| unsafe { (address as *const u64).read_unaligned() })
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
    let (glue, registers) = (&GLUE_CODE.iter().find(|known| known.site == frame.site)?.glue, frame.registers_after());
    let top = registers[4]?;
    let frames = top.saturating_sub(FRAME_REACH)..top + FRAME_REACH;
    let machine = Memory(vec![((top - 8) / PAGE as u64, true)].into());
    let words = |address: u64| machine.word(address);
    // Any store could tell another thread that the pixels are ready, unless it only builds the next call's arguments.
    let is_watched = !opencv().is_some_and(|opencv| census::all_threads_started_in(&opencv.pools));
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
    Some(glue.cannot_notice_delay(registers, &words, &|bytes, writes| machine.reaches(bytes, writes), pixels, accepts))
}
