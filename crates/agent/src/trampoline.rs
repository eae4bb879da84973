//! The code that a site jumps to. It counts skipped visits, moves to the thread's home, and runs the site's instructions.
//!
//! It writes to none of the program's stacks. It changes the arithmetic flags, which are dead at a site.

use crate::home::{self, Home, Local};
use crate::site::Patched;
use outboard_os::PAGE;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicPtr, AtomicUsize, Ordering::*};

const RSP: usize = 4;

/// What an interrupted trampoline has done to the program's registers.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Nothing, and it does not hold the home.
    Outside,
    /// It has run the site's instructions up to this offset.
    Displaced(usize),
    /// Nothing, and it holds the home if the carry flag is set.
    Claiming,
    /// Nothing, but it holds the home.
    Claimed,
    /// Only the stack pointer is not the program's.
    Saving,
    Working,
    /// The home has all the registers.
    Restoring,
}

/// The start of the page after the code.
#[repr(C)]
struct Data {
    visits_to_skip: AtomicI64,
    /// Away from the count, which is written often.
    _apart: [u64; 7],
    stub: AtomicUsize,
    end_visit: AtomicUsize,
}

#[derive(Default)]
pub struct Trampoline {
    pub site: usize,
    site_len: usize,
    pub start: usize,
    /// Each phase, with the offset at which it begins.
    phases: Vec<(usize, Phase)>,
    /// Whether the site has several instructions, and its jump may overwrite more than the first.
    pub covers_others: AtomicBool,
    pub is_armed: AtomicBool,
    pub patched: AtomicPtr<Patched>,
    next: AtomicPtr<Trampoline>,
}

/// Signal handlers walk the list, so nothing is ever removed.
static FIRST: AtomicPtr<Trampoline> = AtomicPtr::new(std::ptr::null_mut());

fn all() -> impl Iterator<Item = &'static Trampoline> {
    // SAFETY: trampolines are never freed.
    let follow = |link: &AtomicPtr<Trampoline>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(&FIRST), move |trampoline| follow(&trampoline.next))
}

pub fn phase_at(address: usize) -> Option<(&'static Trampoline, Phase)> {
    let trampoline = all().find(|trampoline| address.wrapping_sub(trampoline.start) < PAGE)?;
    let offset = address - trampoline.start;
    match *trampoline.phases.iter().rfind(|(start, _)| *start <= offset)? {
        (start, Phase::Displaced(first)) => Some((trampoline, Phase::Displaced(first + offset - start))),
        (_, phase) => Some((trampoline, phase)),
    }
}

fn covering(address: usize, from: usize) -> impl Iterator<Item = &'static Trampoline> {
    let covers = move |own: &&Trampoline| (own.site + from..own.site + own.site_len).contains(&address);
    all().filter(covers).filter(|trampoline| trampoline.covers_others.load(Relaxed))
}

/// Whether a jump may be in the way when a handler returns to `address`, or with `or_next` to the instruction after it.
pub fn may_hide(address: usize, or_next: bool) -> bool {
    covering(address, usize::from(!or_next)).next().is_some()
}

/// Where the instruction that belongs at `address` is now.
pub fn way_back_to(address: usize) -> usize {
    let armed = covering(address, 1).find(|trampoline| trampoline.is_armed.load(Acquire));
    armed.map_or(address, |trampoline| trampoline.displaced_at(address - trampoline.site))
}

impl Trampoline {
    /// The service's lock makes this the only writer of the list.
    pub fn new(address: usize, site: &outboard_contract::Site) -> Option<&'static Trampoline> {
        let mut pages = crate::patch::pages_near(address)?;
        let mut trampoline = Box::new(Trampoline {
            site: address,
            site_len: site.bytes.len(),
            start: pages.address(),
            covers_others: site.only_within.is_some().into(),
            next: FIRST.load(Relaxed).into(),
            ..Trampoline::default()
        });
        let mut code = Code { start: pages.address(), bytes: Vec::new(), phases: Vec::new() };
        code.write(address, site, &raw const *trampoline as usize)?;
        pages.seal_code(&code.bytes)?;
        // A thread may be inside at any later time.
        std::mem::forget(pages);
        trampoline.phases = code.phases;
        trampoline.data().end_visit.store(crate::delivery::end_visit as *const () as usize, Relaxed);
        let trampoline = Box::leak(trampoline);
        FIRST.store(trampoline, Release);
        Some(trampoline)
    }

    fn data(&self) -> &Data {
        // SAFETY: the second page is ours, writable and never unmapped.
        unsafe { &*((self.start + PAGE) as *const Data) }
    }

    /// The stub is called with the stack pointer at the home, and this trampoline in RDI.
    pub fn enter_by(&self, stub: unsafe extern "C" fn()) {
        self.data().stub.store(stub as usize, Release);
    }

    /// Threads may lose each other's counts, so this is a hint.
    pub fn skip(&self, visits: u64) {
        self.data().visits_to_skip.store(visits.try_into().unwrap_or(i64::MAX), Relaxed);
    }

    pub fn displaced_at(&self, offset: usize) -> usize {
        self.start + RESUME + offset
    }

    pub fn patched(&self) -> &'static Patched {
        // SAFETY: it is set before the site is armed, and never freed.
        unsafe { &*self.patched.load(Acquire) }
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

    /// An instruction on a field of [`Local`]. `opcode` ends with the ModRM byte.
    fn local(&mut self, opcode: &[u8], field: usize, immediate: &[u8]) -> Option<()> {
        const FS: u8 = 0x64;
        const ABSOLUTE: u8 = 0x25;
        let offset = i32::try_from(home::local_offset() + field as isize).ok()?;
        self.bytes.extend([&[FS], opcode, &[ABSOLUTE], &offset.to_le_bytes(), immediate].concat());
        Some(())
    }

    /// An instruction between a register and a field of the [`Home`].
    fn in_home(&mut self, opcode: u8, register: usize, field: usize) {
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
        const _: () = assert!(offset_of!(Home, frame) + offset_of!(outboard_contract::short::Frame, general) == 0);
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
        self.local(&[0x81, 0x3c], offset_of!(Local, mark), &home::MARK.to_le_bytes())?; // cmp mark, MARK
        self.relative(&[0x0f, 0x85], resume, &[])?; // jne resume
        self.local(&[0x48, 0x3b, 0x24], offset_of!(Local, signal_stack_start), &[])?; // cmp rsp, start
        self.bytes.extend([0x72, 15]); // jb claim
        self.local(&[0x48, 0x3b, 0x24], offset_of!(Local, signal_stack_end), &[])?; // cmp rsp, end
        self.relative(&[0x0f, 0x82], resume, &[])?; // jb resume
        self.local(&[0xf0, 0x0f, 0xba, 0x34], offset_of!(Local, is_open), &[0])?; // claim: lock btr is_open, 0
        self.begin(Phase::Claiming);
        self.relative(&[0x0f, 0x83], resume, &[])?; // jnc resume

        self.begin(Phase::Claimed);
        self.local(&[0x48, STORE, 0x24], offset_of!(Local, stack_pointer), &[])?; // mov stack_pointer, rsp
        self.local(&[0x48, LOAD, 0x24], offset_of!(Local, home), &[])?; // mov rsp, home
        self.begin(Phase::Saving);
        others().for_each(|register| self.in_home(STORE, register, 8 * register));

        self.local(&[0x48, LOAD, 0x04], offset_of!(Local, stack_pointer), &[])?; // mov rax, stack_pointer
        self.begin(Phase::Working);
        self.in_home(STORE, 0, 8 * RSP);
        self.bytes.extend([&[0x48, 0xbf][..], &trampoline.to_le_bytes()].concat()); // mov rdi, trampoline
        self.in_home(STORE, 7, offset_of!(Home, trampoline));
        self.relative(&[0xff, 0x15], data + offset_of!(Data, stub), &[])?; // call [stub]

        self.begin(Phase::Restoring);
        self.in_home(0x83, 7, offset_of!(Home, postponed)); // cmp postponed, 0
        self.bytes.extend([0, 0x74, 6]); // je restore
        self.relative(&[0xff, 0x25], data + offset_of!(Data, end_visit), &[])?; // jmp [end_visit]
        others().chain([RSP]).for_each(|register| self.in_home(LOAD, register, 8 * register)); // restore:
        self.begin(Phase::Claimed);
        self.local(&[0xc7, 0x04], offset_of!(Local, is_open), &1u32.to_le_bytes())?; // mov is_open, 1
        self.begin(Phase::Outside);
        self.relative(&[0xe9], resume, &[])
    }
}
