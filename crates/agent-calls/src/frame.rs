//! A hooked call, as the stub has saved it.

use crate::abi::Registers;
use crate::hooks::Hooked;
use outboard_contract::Parameter;
use std::ffi::c_void;

/// What the stub keeps on the stack. The caller's frame pointer and return address come right after it.
#[repr(C)]
pub struct Frame {
    pub registers: Registers,
    /// RBX, and R12 to R15.
    preserved: [u64; 5],
    pub hook: &'static Hooked,
    pub original: u64,
    pub note: *mut c_void,
    frame_pointer: u64,
    pub site: u64,
}

impl Frame {
    /// Copies the arguments that are on the stack, and no more: a coroutine's stack may end right after them.
    pub fn fetch_stack_arguments(&mut self) {
        let parameters = &self.hook.parameters;
        let floats = parameters.iter().filter(|parameter| matches!(parameter, Parameter::Float | Parameter::Double));
        let floats = floats.count();
        let count = floats.saturating_sub(8) + (parameters.len() - floats).saturating_sub(6);
        let first = (&raw const self.site) as usize + 8;
        for (at, word) in self.registers.stack.iter_mut().enumerate() {
            // SAFETY: the caller has put so many words above the return address.
            *word = if at < count { unsafe { (first as *const u64).add(at).read() } } else { 0 };
        }
    }

    /// The registers that are known once the call has returned, in encoding order.
    pub fn registers_after(&self) -> [Option<u64>; 16] {
        let mut known = [None; 16];
        [3, 12, 13, 14, 15].into_iter().zip(self.preserved).for_each(|(register, value)| known[register] = Some(value));
        known[4] = Some((&raw const self.site) as u64 + 8);
        known[5] = Some(self.frame_pointer);
        known
    }
}
