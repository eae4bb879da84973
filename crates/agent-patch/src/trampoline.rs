//! The code that a site jumps to. It counts skipped visits, moves to the thread's state, and runs the site's
//! instructions.
//!
//! It writes to none of the program's stacks. It changes the arithmetic flags, which are dead at a site.

use crate::short_kernel::ShortKernel;
use crate::{SiteHandler, rewrite};
use outboard_agent_process::detour::{Detour, Phase};
use outboard_agent_process::signals::delivery;
use outboard_agent_process::thread::state::{self, ThreadLocal, ThreadState};
use outboard_os::PAGE;
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicUsize, Ordering::*};

const RSP: usize = 4;

/// The start of the page after the code.
#[repr(C)]
struct Data {
    visits_to_skip: AtomicI64,
    /// Away from the count, which is written often.
    _apart: [u64; 7],
    stub: AtomicUsize,
    end_visit: AtomicUsize,
}

/// Its address is also that of its detour.
#[repr(C)]
pub struct Trampoline {
    pub detour: Detour,
    pub module_base: u64,
    /// It is set before the site is armed.
    pub handler: OnceLock<&'static dyn SiteHandler>,
    /// Null while the site has no kernel for short calls.
    short: AtomicPtr<ShortKernel>,
}

impl Trampoline {
    /// The caller holds the connection's lock.
    pub fn new(module_base: u64, address: usize, site: &outboard_contract::Site) -> Option<&'static Trampoline> {
        let mut pages = rewrite::pages_near(address)?;
        let start = pages.address();
        let mut trampoline = Box::new(Trampoline {
            detour: Detour::new(address..address + site.bytes.len(), start, start + RESUME, site.only_within.is_some()),
            module_base,
            handler: OnceLock::new(),
            short: AtomicPtr::default(),
        });
        let mut code = Code { start, bytes: Vec::new(), phases: Vec::new() };
        code.write(address, site, &raw const *trampoline as usize)?;
        pages.seal_code(&code.bytes)?;
        // A thread may be inside at any later time.
        std::mem::forget(pages);
        trampoline.detour.phases = code.phases;
        trampoline.data().end_visit.store(delivery::end_visit as *const () as usize, Relaxed);
        let trampoline = &*Box::leak(trampoline);
        trampoline.detour.register();
        Some(trampoline)
    }

    /// The one through which the thread's visit came.
    ///
    /// # Safety
    /// The thread is in a visit, and the trampoline has called its stub.
    pub unsafe fn visited_by(state: &ThreadState) -> &'static Trampoline {
        // SAFETY: a trampoline stores its own address there before it calls the stub, and is never freed.
        unsafe { &*state.detour.load(Relaxed).cast::<Trampoline>() }
    }

    fn data(&self) -> &Data {
        // SAFETY: the second page is ours, writable and never unmapped.
        unsafe { &*((self.detour.start + PAGE) as *const Data) }
    }

    /// The stub is called with the stack pointer at the thread's state, and this trampoline in RDI.
    pub fn enter_by(&self, stub: unsafe extern "C" fn()) {
        self.data().stub.store(stub as usize, Release);
    }

    pub fn short(&self) -> Option<&'static ShortKernel> {
        // SAFETY: the pointer is null or from a `'static` reference.
        unsafe { self.short.load(Acquire).as_ref() }
    }

    pub fn set_short(&self, short: &'static ShortKernel) {
        self.short.store(std::ptr::from_ref(short).cast_mut(), Release);
    }

    /// Lets so many visits go straight on to the original, unless the handler is counting them. All threads share the
    /// count, so it would take visits from one that is comparing.
    pub fn skip(&self, visits: u64) {
        let is_counting = visits > 0 && self.handler.get().is_some_and(|handler| handler.needs_every_visit());
        self.skip_regardless(if is_counting { 0 } else { visits });
    }

    /// Threads may lose each other's counts, so this is a hint.
    pub fn skip_regardless(&self, visits: u64) {
        self.data().visits_to_skip.store(visits.try_into().unwrap_or(i64::MAX), Relaxed);
    }
}

/// Offsets in the code: the site's instructions, and the way in.
const RESUME: usize = 17;
const ENTER: usize = 64;

struct Code {
    start: usize,
    bytes: Vec<u8>,
    phases: Vec<(usize, Phase)>,
}

impl Code {
    fn begin(&mut self, phase: Phase) {
        self.phases.push((self.bytes.len(), phase));
    }

    /// An instruction with a distance to `target`, and then `immediate`.
    fn relative(&mut self, opcode: &[u8], target: usize, immediate: &[u8]) -> Option<()> {
        self.bytes.extend(opcode);
        let end = self.start + self.bytes.len() + 4 + immediate.len();
        self.bytes.extend(i32::try_from(target as i64 - end as i64).ok()?.to_le_bytes());
        self.bytes.extend(immediate);
        Some(())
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

    fn write(&mut self, address: usize, site: &outboard_contract::Site, trampoline: usize) -> Option<()> {
        const STORE: u8 = 0x89;
        const LOAD: u8 = 0x8b;
        const _: () =
            assert!(offset_of!(ThreadState, frame) + offset_of!(outboard_contract::short::Frame, general) == 0);
        let (data, resume) = (self.start + PAGE, self.start + RESUME);
        let others = || (0..16).filter(|register| *register != RSP);

        self.begin(Phase::Outside);
        self.relative(&[0x48, 0x83, 0x3d], data, &[0])?; // cmp [visits_to_skip], 0
        self.bytes.extend([0x7e, (ENTER - 10) as u8]); // jle enter
        self.relative(&[0x48, 0xff, 0x0d], data, &[])?; // dec [visits_to_skip]
        (self.bytes.len() == RESUME).then_some(())?;

        self.begin(Phase::Displaced(0));
        self.bytes.extend(&site.moved);
        for at in &site.relative {
            let field: &mut [u8; 4] = self.bytes.get_mut(RESUME + at..RESUME + at + 4)?.try_into().ok()?;
            let distance = i64::from(i32::from_le_bytes(*field)) + address as i64 - resume as i64;
            *field = i32::try_from(distance).ok()?.to_le_bytes();
        }
        self.begin(Phase::Displaced(site.bytes.len()));
        self.relative(&[0xe9], address + site.bytes.len(), &[])?; // jmp back
        (self.bytes.len() <= ENTER).then(|| self.bytes.resize(ENTER, 0xcc))?;

        self.begin(Phase::Outside);
        self.local(&[0x81, 0x3c], offset_of!(ThreadLocal, mark), &state::MARK.to_le_bytes())?; // cmp mark, MARK
        self.relative(&[0x0f, 0x85], resume, &[])?; // jne resume
        self.local(&[0x48, 0x3b, 0x24], offset_of!(ThreadLocal, signal_stack_start), &[])?; // cmp rsp, start
        self.bytes.extend([0x72, 15]); // jb claim
        self.local(&[0x48, 0x3b, 0x24], offset_of!(ThreadLocal, signal_stack_end), &[])?; // cmp rsp, end
        self.relative(&[0x0f, 0x82], resume, &[])?; // jb resume
        self.local(&[0xf0, 0x0f, 0xba, 0x34], offset_of!(ThreadLocal, is_free), &[0])?; // claim: lock btr is_free, 0
        self.begin(Phase::Claiming);
        self.relative(&[0x0f, 0x83], resume, &[])?; // jnc resume

        self.begin(Phase::Claimed);
        self.local(&[0x48, STORE, 0x24], offset_of!(ThreadLocal, stack_pointer), &[])?; // mov stack_pointer, rsp
        self.local(&[0x48, LOAD, 0x24], offset_of!(ThreadLocal, state), &[])?; // mov rsp, state
        self.begin(Phase::Saving);
        others().for_each(|register| self.in_state(STORE, register, 8 * register));

        self.local(&[0x48, LOAD, 0x04], offset_of!(ThreadLocal, stack_pointer), &[])?; // mov rax, stack_pointer
        self.begin(Phase::Working);
        self.in_state(STORE, 0, 8 * RSP);
        self.bytes.extend([&[0x48, 0xbf][..], &trampoline.to_le_bytes()].concat()); // mov rdi, trampoline
        self.in_state(STORE, 7, offset_of!(ThreadState, detour));
        self.relative(&[0xff, 0x15], data + offset_of!(Data, stub), &[])?; // call [stub]

        self.begin(Phase::Restoring);
        self.in_state(0x83, 7, offset_of!(ThreadState, postponed)); // cmp postponed, 0
        self.bytes.extend([0, 0x74, 6]); // je restore
        self.relative(&[0xff, 0x25], data + offset_of!(Data, end_visit), &[])?; // jmp [end_visit]
        others().chain([RSP]).for_each(|register| self.in_state(LOAD, register, 8 * register)); // restore:
        self.begin(Phase::Claimed);
        self.local(&[0xc7, 0x04], offset_of!(ThreadLocal, is_free), &1u32.to_le_bytes())?; // mov is_free, 1
        self.begin(Phase::Outside);
        self.relative(&[0xe9], resume, &[])
    }
}
