//! Lets the agent answer a system call that a function of the C library makes. The library's calls to itself pass
//! through no linkage slot, so the jump replaces the instruction that loads the call's number.

use crate::rewrite;
use outboard_agent_mailbox::Connection;
use outboard_agent_process::thread::census;
use outboard_agent_process::{attachment, memory};

/// The function is a thin wrapper, and makes its call within so many bytes.
const MAX_WRAPPER_BYTES: usize = 128;
const SYSCALL: [u8; 2] = [0x0f, 0x05];
const CACHE_LINE: usize = 64;

/// As [`enter`] has pushed it.
#[repr(C)]
pub struct SystemCall {
    pub arguments: [usize; 6],
    /// The call's number, until it is answered.
    result: usize,
    onward: usize,
    red_zone: [usize; 16],
    /// Where the function returns to, if it has no frame.
    pub caller: usize,
}

impl SystemCall {
    /// The kernel is then not asked.
    pub fn answer(&mut self, result: usize) {
        (self.result, self.onward) = (result, self.onward + SYSCALL.len());
    }
}

/// It runs on the program's stack, with the program's signal mask, on any thread.
pub type Handler = extern "C" fn(&mut SystemCall);

pub struct Diversion {
    address: usize,
    original: [u8; 5],
    jump: [u8; 5],
}

/// Goes on at R11, or past the system call there. The handler is in RCX. A system call destroys both.
///
/// # Safety
/// Only a diversion may jump here.
#[unsafe(naked)]
unsafe extern "C" fn enter() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa rsp, 0",
        ".cfi_register rip, r11",
        "endbr64",
        "lea rsp, [rsp - 128]",
        ".cfi_adjust_cfa_offset 128",
        ".irp saved, r11, rax, r9, r8, r10, rdx, rsi, rdi, rbp",
        "push \\saved",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        ".cfi_offset rip, -136",
        ".cfi_offset rbp, -200",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "lea rdi, [rsp + 8]",
        "and rsp, -16",
        "call rcx",
        "mov rsp, rbp",
        ".cfi_def_cfa_register rsp",
        ".irp saved, rbp, rdi, rsi, rdx, r10, r8, r9, rax, r11",
        "pop \\saved",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        ".cfi_register rip, r11",
        ".cfi_restore rbp",
        "lea rsp, [rsp + 128]",
        ".cfi_adjust_cfa_offset -128",
        "notrack jmp r11",
        ".cfi_endproc",
    )
}

impl Diversion {
    /// It has no jump yet. `None` unless the function loads the call's `number` just before it makes the call.
    pub fn new(function: usize, number: i64, handler: Handler) -> Option<Diversion> {
        let original = [0xb8, u8::try_from(number).ok()?, 0, 0, 0]; // mov eax, number
        let (code, wanted) = (memory::copy(function, MAX_WRAPPER_BYTES), [&original[..], &SYSCALL].concat());
        let address = function + code.windows(wanted.len()).position(|bytes| bytes == wanted)?;
        let mut pages = rewrite::pages_near(address).filter(|_| address % CACHE_LINE != CACHE_LINE - 1)?;
        let stub = [
            &original[..],
            &[0x49, 0xbb], // mov r11, onward
            &(address + original.len()).to_le_bytes(),
            &[0x48, 0xb9], // mov rcx, handler
            &(handler as usize).to_le_bytes(),
            &rewrite::FAR_JUMP,
            &(enter as *const () as usize).to_le_bytes(),
        ];
        pages.seal_code(&stub.concat())?;
        let [a, b, c, d] = (pages.address().wrapping_sub(address + original.len()) as u32).to_le_bytes();
        // A thread may be inside at any later time.
        std::mem::forget(pages);
        Some(Diversion { address, original, jump: [0xe9, a, b, c, d] })
    }

    /// Puts the jump in or takes it out, and says whether it has. The connection's lock makes this the only writer.
    pub fn set(&self, _: &Connection, is_armed: bool) -> bool {
        let [old, new] = if is_armed { [self.original, self.jump] } else { [self.jump, self.original] };
        let has_threads = attachment::is_attached() || !census::is_alone();
        // SAFETY: one instruction changes, its first two bytes share a cache line, and the stub loads the same number.
        memory::copy(self.address, old.len()) == old
            && unsafe { rewrite::rewrite(self.address, new, has_threads) }.is_ok()
    }
}
