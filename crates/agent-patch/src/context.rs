//! A thread's registers, as the trampoline and the entry stub saved them at a site.

use crate::VisitClock;
use outboard_agent_process::memory;
use outboard_contract::{Cell, Footprint, Machine, Snapshot, registers};
use outboard_ir::Type;
use outboard_os::PAGE;
use outboard_team::FloatState;
use std::arch::x86_64::__cpuid_count;

// What a snapshot holds. The sizes are judgements: a proof that needs more asks the agent for it.
const STACK_BYTES: usize = 6144;
const RED_ZONE: usize = 128;
const POINTEE_BYTES: usize = 64;
const STACK_POINTERS: usize = 96;

/// Offsets in the `xsave` area.
const X87_CONTROL: usize = 0;
const X87_STATUS: usize = 2;
const MXCSR: usize = 24;
const XMM: usize = 160;
const SAVED_COMPONENTS: usize = 512;

pub struct Context {
    /// In encoding order.
    general: *mut [u64; 16],
    xsave: *mut u8,
    module_base: u64,
    pub blocked_signals: u64,
    /// The program's. The agent's own calls may have changed the variable since.
    pub errno: i32,
    pub clock: VisitClock,
    /// Pages that were found readable, each at its number's remainder.
    known_pages: [std::cell::Cell<usize>; 31],
}

/// Where the processor saves a component of its state, and the component's size.
pub fn component(number: u32) -> (usize, usize) {
    static LAYOUT: std::sync::OnceLock<[(usize, usize); 8]> = std::sync::OnceLock::new();
    let ask = |number: usize| match number {
        0 => (0, XMM),
        1 => (XMM, 256),
        _ => (__cpuid_count(0xd, number as u32).ebx as usize, __cpuid_count(0xd, number as u32).eax as usize),
    };
    LAYOUT.get_or_init(|| std::array::from_fn(ask))[number as usize]
}

/// The component that holds a byte of a vector register, and the byte's offset in the area.
fn vector_byte(offset: usize) -> (u32, usize) {
    let (register, byte) = (offset / registers::VECTOR_BYTES, offset % registers::VECTOR_BYTES);
    let (number, within) = match (register, byte) {
        (16.., _) => (7, (register - 16) * 64 + byte),
        (_, 32..) => (6, register * 32 + byte - 32),
        (_, 16..) => (2, register * 16 + byte - 16),
        _ => (1, register * 16 + byte),
    };
    (number, component(number).0 + within)
}

impl Context {
    /// # Safety
    /// The pointers are the entry stub's save areas, and outlive the context.
    pub(crate) unsafe fn new(general: *mut [u64; 16], xsave: *mut u8, module_base: u64, clock: VisitClock) -> Context {
        Context { general, xsave, module_base, blocked_signals: 0, errno: 0, clock, known_pages: Default::default() }
    }

    fn field<T: Copy>(&self, offset: usize) -> T {
        // SAFETY: callers name fields of the save area, or of a component that is in it.
        unsafe { self.xsave.add(offset).cast::<T>().read_unaligned() }
    }

    fn set_field<T>(&mut self, offset: usize, value: T) {
        // SAFETY: as for `field`.
        unsafe { self.xsave.add(offset).cast::<T>().write_unaligned(value) }
    }

    /// A component in its initial state, all zeros, is not written to the area.
    fn is_saved(&self, component: u32) -> bool {
        self.field::<u64>(SAVED_COMPONENTS) >> component & 1 == 1
    }

    fn byte(&self, offset: usize) -> u8 {
        if let Some(at) = offset.checked_sub(registers::ERRNO) {
            // SAFETY: has no arguments and cannot fail.
            return unsafe { libc::__errno_location() }.addr().to_le_bytes()[at];
        }
        if let Some(at) = offset.checked_sub(registers::THREAD) {
            // SAFETY: has no arguments and cannot fail. In glibc, a thread's handle is its thread pointer.
            return unsafe { libc::pthread_self() }.to_le_bytes()[at];
        }
        match offset.checked_sub(registers::VECTORS).map(vector_byte) {
            // SAFETY: the offset is within the sixteen saved registers.
            None => unsafe { self.general.cast::<u8>().add(offset).read() },
            Some((number, at)) if self.is_saved(number) => self.field(at),
            Some(_) => 0,
        }
    }

    fn set_byte(&mut self, offset: usize, byte: u8) {
        let Some((number, at)) = offset.checked_sub(registers::VECTORS).map(vector_byte) else {
            // SAFETY: the offset is within the sixteen saved registers.
            return unsafe { self.general.cast::<u8>().add(offset).write(byte) };
        };
        self.saved_mut(number);
        self.set_field(at, byte);
    }

    pub fn general(&self) -> [u64; 16] {
        // SAFETY: the trampoline has saved them there.
        unsafe { self.general.read() }
    }

    pub fn set_general(&mut self, registers: [u64; 16]) {
        // SAFETY: as above.
        unsafe { self.general.write(registers) }
    }

    /// The x87 unit's part of the area, with `MXCSR`. Only that is valid unless the unit was saved.
    pub fn float_area(&self) -> [u8; XMM] {
        self.field(0)
    }

    pub fn set_mxcsr(&mut self, mxcsr: u32) {
        self.set_field(MXCSR, mxcsr);
    }

    /// A component of the processor's state, unless it is in its initial one.
    pub fn saved(&self, number: u32) -> Option<&[u8]> {
        let (start, len) = component(number);
        // SAFETY: the component is in the area.
        self.is_saved(number).then(|| unsafe { std::slice::from_raw_parts(self.xsave.add(start), len) })
    }

    /// One that was in its initial state is all zeros, so the caller must fill in that of the x87 unit.
    pub fn saved_mut(&mut self, number: u32) -> &mut [u8] {
        let ((start, len), was_saved) = (component(number), self.is_saved(number));
        self.set_field(SAVED_COMPONENTS, self.field::<u64>(SAVED_COMPONENTS) | 1 << number);
        // SAFETY: the area has room for each component that the processor has.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.xsave.add(start), len) };
        if !was_saved {
            bytes.fill(0);
        }
        bytes
    }

    /// # Safety
    /// The nest itself writes this cell.
    pub unsafe fn set_cell(&mut self, cell: Cell, len: usize, bits: u64) {
        match cell {
            Cell::Register(offset) => (0..len).for_each(|at| self.set_byte(offset + at, bits.to_le_bytes()[at])),
            // SAFETY: the caller's promise.
            Cell::Frame(offset) => unsafe {
                memory::store(self.stack_pointer().wrapping_add_signed(offset) as usize, len, bits)
            },
        }
    }

    pub fn float_state(&self) -> FloatState {
        const INITIAL_X87_CONTROL: u16 = 0x37f;
        let x87_control = if self.is_saved(0) { self.field(X87_CONTROL) } else { INITIAL_X87_CONTROL };
        FloatState { mxcsr: self.field(MXCSR), x87_control }
    }

    /// The exception flags of the SSE and the x87 unit together, as C reads them.
    pub fn raised(&self) -> u32 {
        let x87 = if self.is_saved(0) { self.field::<u16>(X87_STATUS).into() } else { 0 };
        (self.field::<u32>(MXCSR) | x87) & FloatState::FLAGS
    }

    pub fn raise(&mut self, flags: u32) {
        self.set_field(MXCSR, self.field::<u32>(MXCSR) | flags);
    }

    /// Memory may have been unmapped while signal handlers ran.
    pub fn forget_pages(&self) {
        self.known_pages.iter().for_each(|page| page.set(0));
    }

    pub fn snapshot(&self) -> Snapshot {
        let registers: Vec<u8> = (0..registers::BYTES).map(|offset| self.byte(offset)).collect();
        let (stack, frame) = (self.stack_pointer() as usize - RED_ZONE, self.register(registers::RBP, 8) as usize);
        let top_of_stack = memory::copy(stack, STACK_BYTES);
        let words = registers.chunks_exact(8).take(16).chain(top_of_stack.chunks_exact(8).take(STACK_POINTERS));
        let mut pointers: Vec<usize> =
            words.map(|word| usize::from_le_bytes(word.try_into().unwrap_or_default())).collect();
        pointers.sort_unstable();
        pointers.dedup();
        pointers
            .retain(|pointer| (1 << 16..1 << 56).contains(pointer) && !(stack..stack + STACK_BYTES).contains(pointer));
        let mut memory = vec![(stack, top_of_stack)];
        if (stack + STACK_BYTES / 2..stack + (1 << 28)).contains(&frame) {
            memory.push((frame - STACK_BYTES / 2, memory::copy(frame - STACK_BYTES / 2, STACK_BYTES)));
        }
        memory.extend(pointers.into_iter().map(|pointer| (pointer, memory::copy(pointer, POINTEE_BYTES))));
        let memory = memory
            .into_iter()
            .filter(|(_, bytes)| !bytes.is_empty())
            .map(|(start, bytes)| (start as u64, bytes))
            .collect();
        Snapshot { module_base: self.module_base, registers, memory }
    }
}

impl Machine for Context {
    fn register(&self, offset: usize, len: usize) -> u64 {
        (0..len).rev().fold(0, |bits, at| bits << 8 | u64::from(self.byte(offset + at)))
    }

    fn load(&self, address: u64, len: usize) -> Option<u64> {
        let (address, mut bytes) = (address as usize, [0; 8]);
        let page = address / PAGE;
        let remembered = &self.known_pages[page % self.known_pages.len()];
        let known = remembered.get() == page && page != 0 && address % PAGE + len <= PAGE;
        if len > 8 || !known && memory::readable(address, len) < len {
            return None;
        }
        remembered.set(page);
        // SAFETY: the page was found readable during this entry.
        unsafe { std::ptr::copy_nonoverlapping(address as *const u8, bytes.as_mut_ptr(), len) };
        Some(u64::from_le_bytes(bytes))
    }

    fn is_evenly_spaced(
        &self,
        ty: Type,
        [start, step]: [i64; 2],
        [first, pitch]: [i64; 2],
        count: i64,
    ) -> Option<bool> {
        if count <= 0 {
            return Some(true);
        }
        let len = (count - 1).checked_mul(step)?.checked_add(ty.bytes() as i64)?;
        let pages = Footprint::bytes(start.into(), len.into());
        (start > 0 && step > 0 && self.is_readable(pages.pages())).then_some(())?;
        fn differences<T: Into<i64>>([start, step]: [i64; 2], [first, pitch]: [i64; 2], count: i64) -> i64 {
            // SAFETY: every entry is in the pages that were just found readable.
            let entry = |n: i64| unsafe { ((start + n * step) as *const T).read_unaligned() }.into();
            (0..count).fold(0, |any, n| any | entry(n) ^ first.wrapping_add(n.wrapping_mul(pitch)))
        }
        let compare = [differences::<i8>, differences::<i16>, differences::<i32>, differences::<i64>];
        Some(compare[ty.bytes().ilog2() as usize]([start, step], [first, pitch], count) == 0)
    }

    fn is_readable(&self, pages: std::ops::Range<u64>) -> bool {
        memory::is_all_readable(pages)
    }

    fn module_base(&self) -> u64 {
        self.module_base
    }
}
