//! The memory in which one chunk runs, and the way into translated code and out of it.

use crate::setback::Setback;
use outboard_agent_process::system;
use outboard_os::{Mapping, PAGE};
use outboard_translate::layout::{
    ARENA_BYTES, Context, FIRST_VALUES, MAX_FRAME_BYTES, PROGRESS, Progress, RETURN_STACK, STACK_HEADROOM, STATE_BYTES,
    WRITE_MARKS, Window,
};
use std::arch::asm;
use std::mem::offset_of;
use std::ops::Range;

const MIB: u64 = 1 << 20;
/// Offsets in the mapping. Each byte from the stack to the pools has marks, and those of the pools a first value.
/// Each area that code stores to has a page after it that cannot be touched, and the stack one before it too.
const STACK: Range<u64> = RETURN_STACK as u64..RETURN_STACK as u64 + 3 * MIB;
const CELLS: Range<u64> = after(STACK, 2 * STATE_BYTES as u64);
const ARENA: Range<u64> = after(CELLS, ARENA_BYTES);
const POOL: Range<u64> = after(ARENA, 4 * MIB);
const LATE_POOL: Range<u64> = after(POOL, MIB);
/// A signal's frame may come below the replay's place in the log. The page after the log cannot be written.
const LOG: Range<u64> = LATE_POOL.end + SIGNAL_BYTES..LATE_POOL.end + 2 * MIB;
const END_OF_PLANES: u64 = (LATE_POOL.end + FIRST_VALUES as u64).next_multiple_of(MIB);
const WORKSPACE: Range<u64> = END_OF_PLANES..END_OF_PLANES + 4 * MIB;
const CONTEXT: u64 = WORKSPACE.end + 2048;
pub const MAPPED_BYTES: u64 = CONTEXT + size_of::<Context>() as u64;
const SIGNAL_BYTES: u64 = 64 << 10;
/// The stack pointer's limit goes down by so much at a time.
const STACK_STEP: u64 = 512;

const GUARDS: [u64; 6] = [STACK.start - PAGE as u64, STACK.end, CELLS.end, ARENA.end, POOL.end, LOG.end];

const fn after(area: Range<u64>, len: u64) -> Range<u64> {
    area.end + PAGE as u64..area.end + PAGE as u64 + len
}

const _: () = assert!(LOG.end + (PAGE as u64) < STACK.start + WRITE_MARKS as u64);

pub struct Machine(Mapping);

impl Machine {
    pub fn new() -> Option<Machine> {
        let mapping = Mapping::sparse(MAPPED_BYTES as usize)?;
        // SAFETY: the page is ours and unused.
        let guard = |offset: &u64| unsafe { libc::mprotect((mapping.address() + *offset as usize) as *mut _, PAGE, libc::PROT_NONE) } == 0;
        GUARDS.iter().all(guard).then_some(Machine(mapping))
    }

    /// All but the context reads as zeros afterwards.
    pub fn give_back(&mut self) {
        // SAFETY: the pages are ours, and no chunk is using them.
        unsafe {
            system::call(libc::SYS_madvise, [self.0.address(), WORKSPACE.end as usize, libc::MADV_DONTNEED as usize])
        };
    }

    fn at(&self, offsets: Range<u64>) -> Range<u64> {
        self.0.address() as u64 + offsets.start..self.0.address() as u64 + offsets.end
    }

    pub fn arena(&self) -> Range<u64> {
        self.at(ARENA)
    }

    pub fn pools(&self) -> [Range<u64>; 2] {
        [self.at(POOL), self.at(LATE_POOL)]
    }

    pub fn workspace(&self) -> Range<u64> {
        self.at(WORKSPACE)
    }

    pub fn log(&self) -> Range<u64> {
        self.at(LOG)
    }

    pub fn context_address(&self) -> usize {
        self.0.address() + CONTEXT as usize
    }

    pub fn context(&self) -> &Context {
        // SAFETY: the mapping holds one there, for which any bytes are valid. Code changes it only under `&mut self`.
        unsafe { &*(self.context_address() as *const Context) }
    }

    pub fn context_mut(&mut self) -> &mut Context {
        // SAFETY: as above. Another thread touches only `limit`, which is atomic.
        unsafe { &mut *(self.context_address() as *mut Context) }
    }

    pub fn progress(&self) -> &Progress {
        // SAFETY: there is room for it above the stack, once that has been set.
        unsafe { &*((self.context().site_stack_pointer as i64 + PROGRESS) as *const Progress) }
    }

    pub fn window(&mut self, window: usize) -> &mut Window {
        &mut self.context_mut().windows[window]
    }

    pub fn register(&self, number: u32) -> u64 {
        u64::from_le_bytes(self.context().state.as_chunks().0[number as usize])
    }

    pub fn set_register(&mut self, number: u32, value: u64) {
        self.context_mut().state[8 * number as usize..][..8].copy_from_slice(&value.to_le_bytes());
    }

    /// Gives the code a stack that lies in its pages as the original's does.
    pub fn set_stack(&mut self, original: u64) {
        let private = self.at(STACK).end - (STACK_HEADROOM as u64 + PAGE as u64) + original % PAGE as u64;
        let context = self.context_mut();
        (context.to_private, context.to_original) =
            (private.wrapping_sub(original) as i64, original.wrapping_sub(private) as i64);
        (context.site_stack_pointer, context.least_stack_pointer) = (private, private);
        self.set_register(outboard_translate::RSP, private);
        // SAFETY: as for `progress`.
        unsafe {
            ((private as i64 + PROGRESS) as *mut Progress).write(Progress { iterations: 0, log: self.log().start })
        };
    }

    /// False if the stack has no room for a frame below this private address.
    pub fn deepen_stack(&mut self, stack_pointer: u64) -> bool {
        let has_room = stack_pointer >= self.at(STACK).start + MAX_FRAME_BYTES as u64 + SIGNAL_BYTES
            && stack_pointer <= self.context().site_stack_pointer;
        has_room.then(|| self.context_mut().least_stack_pointer = stack_pointer - STACK_STEP);
        has_room
    }

    /// Where the code has the cells of the loop's frame.
    pub fn frame_cells(&mut self, offset: i64, len: usize) -> &mut [u8] {
        assert!((0..STATE_BYTES as i64).contains(&offset) && len <= STATE_BYTES);
        // SAFETY: there is room for them between the stack and the arena.
        unsafe { std::slice::from_raw_parts_mut((self.context().site_stack_pointer as i64 + offset) as *mut u8, len) }
    }

    /// Goes in by this door, to the context's address, and gives the number of the exit.
    ///
    /// # Safety
    /// Both are in translated code for which traps are set, and `gs` has this machine's context.
    pub unsafe fn enter(&mut self, door: u64) -> u64 {
        // SAFETY: the code stores only to this machine, and it and the traps come back to the label, on this stack.
        unsafe {
            asm!(
                "push rbx", "push rbp", "lea rax, [rip + 2f]", "mov gs:[{address}], rax", "mov gs:[{stack}], rsp",
                "jmp rdi", "2: pop rbp", "pop rbx",
                address = const offset_of!(Context, host_address), stack = const offset_of!(Context, host_stack_pointer),
                in("rdi") door, out("r12") _, out("r13") _, out("r14") _, out("r15") _, clobber_abi("C"),
            );
        }
        self.context().exit
    }

    /// What the fault that has just ended the code means.
    pub fn cause_of_fault(&self) -> Setback {
        match GUARDS.iter().find(|guard| self.at(**guard..**guard + PAGE as u64).contains(&self.context().target)) {
            Some(guard) if *guard == LOG.end => Setback::Full,
            Some(_) => Setback::Overran(None),
            None => Setback::Fault,
        }
    }

    /// Runs `work` with `gs` at the context.
    pub fn in_use<T>(context: usize, work: impl FnOnce() -> T) -> T {
        let before = exchange_gs(context);
        let result = work();
        // SAFETY: orders any non-temporal stores of the code before the commit.
        unsafe { std::arch::x86_64::_mm_sfence() };
        exchange_gs(before);
        result
    }
}

fn exchange_gs(base: usize) -> usize {
    const HAS_FSGSBASE: u64 = 2;
    const ARCH_SET_GS: usize = 0x1001;
    const ARCH_GET_GS: usize = 0x1004;
    let mut before = 0;
    // SAFETY: neither Rust nor the C library uses `gs`, and the kernel says whether it allows the instructions.
    unsafe {
        if libc::getauxval(libc::AT_HWCAP2) & HAS_FSGSBASE != 0 {
            asm!("rdgsbase {}", "wrgsbase {}", out(reg) before, in(reg) base);
        } else {
            system::call(libc::SYS_arch_prctl, [ARCH_GET_GS, &raw mut before as usize]);
            system::call(libc::SYS_arch_prctl, [ARCH_SET_GS, base]);
        }
    }
    before
}
