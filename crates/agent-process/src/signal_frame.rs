//! What the kernel pushes for a signal on x86-64: `struct rt_sigframe`, and the floating-point state above it.

use libc::{REG_R8, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RSI, REG_RSP};
use std::ops::Range;

/// Where the kernel says how long the floating-point state is, in bytes of the legacy area that `xsave` leaves alone.
const SOFTWARE_BYTES: usize = 464;
const EXTENDED_MAGIC: u32 = 0x4650_5853;
const LEGACY_BYTES: usize = 512;
pub(crate) const AUTODISARM: i32 = 1 << 31;
/// The return from a handler sets the stack that its context names, but ignores one with a flag that is unknown.
const UNKNOWN_FLAG: i32 = 1 << 30;
/// The state that a visit saves: x87, SSE, AVX and the three parts of AVX-512. The agent touches no other.
pub const XSAVE_COMPONENTS: u32 = 0xe7;

/// As `stack_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SignalStack {
    pub start: usize,
    pub(crate) flags: i32,
    pub len: usize,
}

impl SignalStack {
    pub const NONE: SignalStack = SignalStack { start: 0, flags: libc::SS_DISABLE, len: 0 };

    pub fn range(self) -> Range<usize> {
        self.start..self.start.wrapping_add(self.len)
    }

    pub fn disarms(self) -> bool {
        self.flags & AUTODISARM != 0
    }

    pub fn is_in_use(self, stack_pointer: usize) -> bool {
        !self.disarms() && self.range().contains(&stack_pointer.wrapping_sub(1))
    }

    /// For a context that a handler may read, but that must not change the kernel's stack.
    pub fn for_show(self) -> SignalStack {
        SignalStack { flags: self.flags | UNKNOWN_FLAG, ..self }
    }

    /// Undoes [`SignalStack::for_show`].
    pub fn shown(self) -> Option<SignalStack> {
        (self.flags & UNKNOWN_FLAG != 0).then_some(SignalStack { flags: self.flags & !UNKNOWN_FLAG, ..self })
    }
}

#[repr(C)]
pub struct Frame {
    pub restorer: usize,
    pub context: Interrupted,
    pub info: libc::siginfo_t,
}

/// The kernel's `ucontext`, which is shorter than the C library's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Interrupted {
    flags: u64,
    link: usize,
    pub stack: SignalStack,
    pub machine: libc::mcontext_t,
    pub mask: u64,
}

/// Room for a whole frame, with every component of the state that processors have.
#[repr(C, align(64))]
pub struct Copied(pub [u8; 15 << 10]);

impl Interrupted {
    pub fn get(&self, register: i32) -> usize {
        self.machine.gregs[register as usize] as usize
    }

    pub fn set(&mut self, register: i32, value: usize) {
        self.machine.gregs[register as usize] = value as i64;
    }

    /// `general` is in encoding order.
    pub fn set_general(&mut self, general: &[u64; 16]) {
        let low = [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
        for (register, value) in low.into_iter().chain(REG_R8..REG_R8 + 8).zip(general) {
            self.set(register, *value as usize);
        }
    }

    /// Sets every register and the signal mask at once.
    ///
    /// # Safety
    /// The context is one in which the thread can go on, and no frame of the caller has anything to drop.
    pub unsafe fn resume(&self) -> ! {
        // SAFETY: the caller's promise.
        unsafe {
            std::arch::asm!("mov rsp, {}", "syscall", in(reg) self, in("rax") libc::SYS_rt_sigreturn, options(noreturn))
        }
    }
}

impl Frame {
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    fn state_bytes(&self) -> usize {
        let state = self.context.machine.fpregs as usize;
        // SAFETY: the kernel has written at least the legacy area there.
        let [magic, bytes] = unsafe { ((state + SOFTWARE_BYTES) as *const [u32; 2]).read() };
        if magic == EXTENDED_MAGIC { bytes as usize } else { LEGACY_BYTES }
    }

    /// Just past the floating-point state.
    pub fn end(&self) -> usize {
        self.context.machine.fpregs as usize + self.state_bytes()
    }

    /// Where the kernel would put this frame on a stack whose free part ends at `top`.
    pub fn place_below(&self, top: usize) -> usize {
        let state = top.wrapping_sub(self.state_bytes()) & !63;
        state.wrapping_sub(self.context.machine.fpregs as usize - self.address())
    }

    /// # Safety
    /// `place` is from [`Frame::place_below`], on a stack that nothing is using there.
    pub unsafe fn copy_to(&self, place: usize) -> &'static mut Frame {
        // SAFETY: the caller's promise. The source is the whole of what the kernel pushed.
        let copy = unsafe {
            std::ptr::copy(self.address() as *const u8, place as *mut u8, self.end() - self.address());
            &mut *(place as *mut Frame)
        };
        copy.context.machine.fpregs = (self.context.machine.fpregs as usize - self.address() + place) as *mut _;
        copy
    }

    /// Whether the interrupted instruction itself raised the signal.
    pub fn is_fault(&self, signal: i32) -> bool {
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS].contains(&signal)
            && self.info.si_code > 0
    }

    /// For a fault that names its instruction.
    pub fn move_fault_address(&mut self, from: usize, to: usize) {
        // SAFETY: `si_addr` is the third word, and the information is ours to change.
        let address = unsafe { &mut *(&raw mut self.info).cast::<usize>().add(2) };
        if *address == from {
            *address = to;
        }
    }
}

const _: () = assert!(size_of::<Interrupted>() == 304);
