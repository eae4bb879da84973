//! The modules that a nest runs through, as one space of offsets. The nest's own comes first, at zero.

use crate::module::Module;
use iced_x86::{Decoder, DecoderOptions, Instruction};
use std::ops::Range;

/// Further than any module is long, so that no distance in the code leads from one to another.
const SPACING: u64 = 1 << 40;

pub struct Modules<'m>(Vec<&'m Module>);

impl<'m> Modules<'m> {
    pub fn of(own: &'m Module) -> Self {
        Modules(vec![own])
    }

    pub fn get(&self, number: usize) -> &'m Module {
        self.0[number]
    }

    /// A module's number, and the offset in it.
    pub fn split(offset: u64) -> (usize, u64) {
        let number = offset.wrapping_add(SPACING / 2) / SPACING;
        (number as usize, offset.wrapping_sub(number * SPACING))
    }

    pub fn join(number: usize, offset: u64) -> u64 {
        (number as u64 * SPACING).wrapping_add(offset)
    }

    /// Gives the place of `offset` in `module`, which is added if it is new.
    pub fn add(&mut self, module: &'m Module, offset: u64) -> u64 {
        let number = self.0.iter().position(|known| std::ptr::eq(*known, module)).unwrap_or(self.0.len());
        self.0.extend((number == self.0.len()).then_some(module));
        Modules::join(number, offset)
    }

    fn holding(&self, offset: u64) -> Option<(&'m Module, u64)> {
        let (number, own) = Modules::split(offset);
        Some((self.0.get(number)?, own))
    }

    pub fn read_only(&self, offset: u64) -> Option<&'m [u8]> {
        self.holding(offset).and_then(|(module, own)| module.read_only(own))
    }

    pub fn decode(&self, offset: u64) -> Option<Instruction> {
        let instruction = Decoder::with_ip(64, self.read_only(offset)?, offset, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }

    pub fn function_at(&self, offset: u64) -> Option<Range<u64>> {
        let (module, own) = self.holding(offset)?;
        module.function_at(own).map(|function| function.start + (offset - own)..function.end + (offset - own))
    }

    /// The slot and the symbol that a call or jump goes through.
    pub fn import_of(&self, branch: &Instruction) -> Option<(u64, &'m str)> {
        let (module, own) = self.holding(branch.ip())?;
        module.import_slot(&module.decode(own)?).map(|(slot, name)| (slot + (branch.ip() - own), name))
    }

    /// The import that is called by the instruction before `offset`.
    pub fn import_before(&self, offset: u64) -> Option<&'m str> {
        let calls = [5, 6].into_iter().filter_map(|len| self.decode(offset.checked_sub(len)?));
        calls.filter(|call| call.next_ip() == offset).find_map(|call| Some(self.import_of(&call)?.1))
    }

    pub fn has_frame_pointer(&self, offset: u64) -> bool {
        self.holding(offset).is_some_and(|(module, own)| module.has_frame_pointer(own))
    }

    /// Whether the function that holds `offset` may have landing pads for exceptions.
    pub fn may_catch(&self, offset: u64) -> bool {
        self.holding(offset).is_none_or(|(module, own)| module.may_catch(own))
    }

    /// Where the jump of a `switch` seems to go.
    pub fn cases_of(&self, jump: &Instruction) -> Vec<u64> {
        let Some((module, own)) = self.holding(jump.ip()) else { return Vec::new() };
        crate::switch::cases(module, own).unwrap_or_default().into_iter().map(|case| case + (jump.ip() - own)).collect()
    }
}
