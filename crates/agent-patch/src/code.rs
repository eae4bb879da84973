//! Writes the machine code of a trampoline, and the map of it that signals need.
//!
//! The code writes to none of the program's stacks. It changes the arithmetic flags, which are dead at a site and at
//! the exits of a loop that has a copy.

use crate::timing::Stamps;
use outboard_agent_process::detour::{Phase, Stretch};
use outboard_agent_process::thread::state::{self, ThreadLocal, ThreadState};
use outboard_contract::{Body, Site};
use outboard_os::PAGE;
use std::mem::offset_of;
use std::sync::atomic::{AtomicI64, AtomicUsize};

/// Offsets in the code: the site's instructions, the way in, and the room for a copy of the loop.
pub const RESUME: usize = 17;
const ENTER: usize = 64;
const COPY: usize = 1024;
/// A copy lies in its cache lines as the loop does, or it might run at another speed.
const CACHE_LINE: usize = 64;
const RSP: usize = 4;
const STORE: u8 = 0x89;
const LOAD: u8 = 0x8b;
const TRAP: u8 = 0xcc;

/// The start of the page after the code.
#[repr(C)]
pub struct Data {
    pub visits_to_skip: AtomicI64,
    /// Away from the count, which is written often.
    _apart: [u64; 7],
    pub stub: AtomicUsize,
    pub end_visit: AtomicUsize,
    pub stamps: Stamps,
}

/// Where a thread goes after a visit. Any of them computes the same.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Onward {
    /// To the loop, which brings it back to the site.
    Loop,
    Copy,
    TimedCopy,
}

pub struct Code {
    start: usize,
    /// That of the site.
    address: usize,
    pub bytes: Vec<u8>,
    pub stretches: Vec<Stretch>,
}

impl Code {
    /// The code is to lie at `start`. `None` if something is out of a jump's reach.
    pub fn new(start: usize, address: usize, site: &Site, trampoline: usize) -> Option<Code> {
        let mut code = Code { start, address, bytes: Vec::new(), stretches: Vec::new() };
        let in_program = |offset: u64| address.wrapping_add(offset.wrapping_sub(site.offset) as usize);
        let copy = site.body.as_ref().map(|body| (body, COPY + in_program(body.start) % CACHE_LINE));
        code.skip_or_resume(site)?;
        code.visit(trampoline, copy.map(|(body, at)| start + at + (site.offset - body.start) as usize))?;
        if let Some((body, at)) = copy {
            code.copy(body, at, in_program)?;
        }
        (code.bytes.len() <= PAGE).then_some(code)
    }

    /// From here on, a signal finds the program at `address`.
    fn begin_at(&mut self, phase: Phase, address: usize) {
        self.stretches.push(Stretch { start: self.bytes.len(), phase, address });
    }

    fn begin(&mut self, phase: Phase) {
        self.begin_at(phase, self.address);
    }

    fn pad_to(&mut self, offset: usize) -> Option<()> {
        (self.bytes.len() <= offset).then(|| self.bytes.resize(offset, TRAP))
    }

    /// An instruction with a distance to `target`, and then `immediate`.
    fn relative(&mut self, opcode: &[u8], target: usize, immediate: &[u8]) -> Option<()> {
        self.bytes.extend(opcode);
        let end = self.start + self.bytes.len() + 4 + immediate.len();
        self.bytes.extend(i32::try_from(target as i64 - end as i64).ok()?.to_le_bytes());
        self.bytes.extend(immediate);
        Some(())
    }

    /// Changes a distance that is in the code already.
    fn adjust(&mut self, at: usize, change: impl FnOnce(i64) -> i64) -> Option<()> {
        let field: &mut [u8; 4] = self.bytes.get_mut(at..at + 4)?.try_into().ok()?;
        *field = i32::try_from(change(i32::from_le_bytes(*field).into())).ok()?.to_le_bytes();
        Some(())
    }

    /// Instructions of the program's from `address`, with distances from the instruction pointer in these fields.
    fn moved(&mut self, bytes: &[u8], address: usize, fields: &[usize]) -> Option<()> {
        let (first, moved_by) = (self.bytes.len(), (self.start + self.bytes.len()) as i64 - address as i64);
        self.begin_at(Phase::Displaced, address);
        self.bytes.extend(bytes);
        fields.iter().try_for_each(|at| self.adjust(first + at, |distance| distance - moved_by))
    }

    /// An instruction on a field of [`ThreadLocal`]. `opcode` ends with the ModRM byte.
    fn local(&mut self, opcode: &[u8], field: usize, immediate: &[u8]) -> Option<()> {
        const FS: u8 = 0x64;
        const ABSOLUTE: u8 = 0x25;
        let offset = i32::try_from(state::local_offset() + field as isize).ok()?;
        self.bytes.extend([&[FS], opcode, &[ABSOLUTE], &offset.to_le_bytes(), immediate].concat());
        Some(())
    }

    /// An instruction between a register and a field of the [`ThreadState`].
    fn in_state(&mut self, opcode: u8, register: usize, field: usize) {
        let (high, low) = ((register >> 3) as u8, (register & 7) as u8);
        self.bytes.extend([0x48 | high << 2, opcode]);
        match i8::try_from(field) {
            Ok(near) => self.bytes.extend([0x44 | low << 3, 0x24, near as u8]),
            Err(_) => self.bytes.extend([&[0x84 | low << 3, 0x24][..], &(field as u32).to_le_bytes()].concat()),
        }
    }

    /// Takes the thread's state, or goes to `otherwise`.
    fn claim(&mut self, address: usize, otherwise: usize) -> Option<()> {
        self.local(&[0xf0, 0x0f, 0xba, 0x34], offset_of!(ThreadLocal, is_free), &[0])?; // lock btr is_free, 0
        self.begin_at(Phase::Claiming, address);
        self.relative(&[0x0f, 0x83], otherwise, &[])?; // jnc otherwise
        self.begin_at(Phase::Claimed, address);
        Some(())
    }

    fn release(&mut self, address: usize) -> Option<()> {
        self.begin_at(Phase::Claimed, address);
        self.local(&[0xc7, 0x04], offset_of!(ThreadLocal, is_free), &1u32.to_le_bytes()) // mov is_free, 1
    }

    fn compare_onward(&mut self, onward: Onward) -> Option<()> {
        self.local(&[0x80, 0x3c], offset_of!(ThreadLocal, onward), &[onward as u8]) // cmp onward, immediate
    }

    fn skip_or_resume(&mut self, site: &Site) -> Option<()> {
        let (data, after) = (self.start + PAGE, self.address + site.bytes.len());
        self.begin(Phase::Outside);
        self.relative(&[0x48, 0x83, 0x3d], data, &[0])?; // cmp [visits_to_skip], 0
        self.bytes.extend([0x7e, (ENTER - 10) as u8]); // jle enter
        self.relative(&[0x48, 0xff, 0x0d], data, &[])?; // dec [visits_to_skip]
        (self.bytes.len() == RESUME).then_some(())?;
        self.moved(&site.moved, self.address, &site.relative)?;
        self.begin_at(Phase::Displaced, after);
        self.relative(&[0xe9], after, &[])?; // jmp back
        self.pad_to(ENTER)
    }

    /// `in_copy` is where the loop's copy has the site.
    fn visit(&mut self, trampoline: usize, in_copy: Option<usize>) -> Option<()> {
        const _: () =
            assert!(offset_of!(ThreadState, frame) + offset_of!(outboard_contract::short::Frame, general) == 0);
        let (data, resume) = (self.start + PAGE, self.start + RESUME);
        let others = || (0..16).filter(|register| *register != RSP);

        self.begin(Phase::Outside);
        self.local(&[0x81, 0x3c], offset_of!(ThreadLocal, mark), &state::MARK.to_le_bytes())?; // cmp mark, MARK
        self.relative(&[0x0f, 0x85], resume, &[])?; // jne resume
        self.local(&[0x48, 0x3b, 0x24], offset_of!(ThreadLocal, signal_stack_start), &[])?; // cmp rsp, start
        self.bytes.extend([0x72, 15]); // jb claim
        self.local(&[0x48, 0x3b, 0x24], offset_of!(ThreadLocal, signal_stack_end), &[])?; // cmp rsp, end
        self.relative(&[0x0f, 0x82], resume, &[])?; // jb resume
        self.claim(self.address, resume)?;

        self.local(&[0x48, STORE, 0x24], offset_of!(ThreadLocal, stack_pointer), &[])?; // mov stack_pointer, rsp
        self.local(&[0x48, LOAD, 0x24], offset_of!(ThreadLocal, state), &[])?; // mov rsp, state
        self.begin(Phase::Saving);
        others().for_each(|register| self.in_state(STORE, register, 8 * register));

        self.local(&[0x48, LOAD, 0x04], offset_of!(ThreadLocal, stack_pointer), &[])?; // mov rax, stack_pointer
        self.begin(Phase::Working);
        self.in_state(STORE, 0, 8 * RSP);
        self.local(&[0xc6, 0x04], offset_of!(ThreadLocal, onward), &[Onward::Loop as u8])?; // mov onward, Loop
        self.bytes.extend([&[0x48, 0xbf][..], &trampoline.to_le_bytes()].concat()); // mov rdi, trampoline
        self.in_state(STORE, 7, offset_of!(ThreadState, detour));
        self.relative(&[0xff, 0x15], data + offset_of!(Data, stub), &[])?; // call [stub]

        self.begin(Phase::Restoring);
        self.in_state(0x83, 7, offset_of!(ThreadState, postponed)); // cmp postponed, 0
        self.bytes.extend([0, 0x74, 6]); // je restore
        self.relative(&[0xff, 0x25], data + offset_of!(Data, end_visit), &[])?; // jmp [end_visit]
        others().chain([RSP]).for_each(|register| self.in_state(LOAD, register, 8 * register)); // restore:
        self.release(self.address)?;
        self.begin(Phase::Outside);
        if let Some(in_copy) = in_copy {
            self.compare_onward(Onward::Loop)?;
            self.relative(&[0x0f, 0x85], in_copy, &[])?; // jne in_copy
        }
        self.relative(&[0xe9], resume, &[])
    }

    fn copy(&mut self, body: &Body, at: usize, in_program: impl Fn(u64) -> usize) -> Option<()> {
        self.pad_to(at)?;
        self.moved(&body.bytes, in_program(body.start), &body.relative)?;
        for (field, target) in &body.exits {
            let distance = self.bytes.len() as i64 - (at + field + 4) as i64;
            self.adjust(at + field, |_| distance)?;
            self.leave_copy(in_program(*target))?;
        }
        Some(())
    }

    fn leave_copy(&mut self, target: usize) -> Option<()> {
        let ended = self.start + PAGE + offset_of!(Data, stamps.copy_ended);
        let [rax, rdx] = [0, 8].map(|at| offset_of!(ThreadLocal, borrowed) + at);
        self.begin_at(Phase::Leaving, target);
        self.compare_onward(Onward::TimedCopy)?;
        self.relative(&[0x0f, 0x85], target, &[])?; // jne target
        self.claim(target, target)?;
        self.local(&[0x48, STORE, 0x04], rax, &[])?; // mov borrowed[0], rax
        self.local(&[0x48, STORE, 0x14], rdx, &[])?; // mov borrowed[1], rdx
        self.begin_at(Phase::Timing, target);
        self.bytes.extend([0x0f, 0xae, 0xe8, 0x0f, 0x31]); // lfence; rdtsc
        self.bytes.extend([0x48, 0xc1, 0xe2, 32, 0x48, 0x09, 0xd0]); // shl rdx, 32; or rax, rdx
        self.relative(&[0x48, STORE, 0x05], ended, &[])?; // mov [copy_ended], rax
        self.local(&[0x48, LOAD, 0x04], rax, &[])?; // mov rax, borrowed[0]
        self.local(&[0x48, LOAD, 0x14], rdx, &[])?; // mov rdx, borrowed[1]
        self.release(target)?;
        self.begin_at(Phase::Leaving, target);
        self.relative(&[0xe9], target, &[]) // jmp target
    }
}
