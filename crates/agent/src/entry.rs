//! The machine code between a patched site and Rust.

use crate::context::{Context, component};
use crate::site::Patched;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// x87, SSE, AVX and the three parts of AVX-512. Nothing here touches the rest.
const COMPONENTS: u32 = 0xe7;
/// What lies between the saved registers' end and the program's stack pointer: the flags, a return address, the
/// trampoline's RCX, and the red zone.
const ABOVE_REGISTERS: usize = 3 * 8 + 128;

static XSAVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A trampoline for code at `address`. Its skip counter is at `counter`, within 2 GiB.
///
/// While the counter is not zero, a visit costs a few instructions and changes no flag.
pub fn trampoline(address: usize, counter: usize, patched: &Patched) -> Option<Vec<u8>> {
    if !is_x86_feature_detected!("xsave") {
        return None;
    }
    let end = [2, 5, 6, 7].into_iter().map(component).map(|(start, len)| start + len).max()?;
    XSAVE_BYTES.store(end.max(576).next_multiple_of(64), Relaxed);
    let mut code: Vec<u8> = Vec::new();
    let relative = |code: &mut Vec<u8>, opcode: &[u8], target: usize| {
        code.extend(opcode);
        let distance = i32::try_from(target as i64 - (address + code.len() + 4) as i64).ok()?;
        code.extend(distance.to_le_bytes());
        Some(())
    };
    code.extend([0x48, 0x8d, 0x64, 0x24, 0x80, 0x51]); // lea rsp, [rsp - 128]; push rcx
    relative(&mut code, &[0x48, 0x8b, 0x0d], counter)?; // mov rcx, [counter]
    code.extend([0xe3, 13, 0x48, 0x8d, 0x49, 0xff]); // jrcxz enter; lea rcx, [rcx - 1]
    relative(&mut code, &[0x48, 0x89, 0x0d], counter)?; // mov [counter], rcx
    code.extend([0xeb, 16, 0x48, 0xb9]); // jmp resume; enter: mov rcx, patched
    code.extend((std::ptr::from_ref(patched) as usize).to_le_bytes());
    relative(&mut code, &[0xff, 0x15], counter + 64)?; // call [stub]
    code.extend([0x59, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0]); // resume: pop rcx; lea rsp, [rsp + 128]
    let (moved_to, mut displaced) = (address + code.len(), patched.site.moved.clone());
    for at in &patched.site.relative {
        let field: &mut [u8; 4] = displaced.get_mut(*at..at + 4)?.try_into().ok()?;
        *field = i32::try_from(i64::from(i32::from_le_bytes(*field)) + patched.address as i64 - moved_to as i64)
            .ok()?
            .to_le_bytes();
    }
    code.extend(&displaced);
    relative(&mut code, &[0xe9], patched.address + patched.site.bytes.len())?; // jmp back
    Some(code)
}

/// Saves every register, calls [`entered`], and restores what that leaves.
///
/// # Safety
/// Only a trampoline may call it: RCX holds the site, and the program's RCX is above the return address.
#[unsafe(naked)]
pub unsafe extern "C" fn stub() {
    std::arch::naked_asm!(
        "endbr64",
        "pushfq",
        "push r15", "push r14", "push r13", "push r12", "push r11", "push r10", "push r9", "push r8",
        "push rdi", "push rsi", "push rbp", "push rax", "push rbx", "push rdx", "push rax", "push rax",
        "mov rax, [rsp + 144]",
        "mov [rsp + 8], rax",
        "lea rax, [rsp + 128 + {above}]",
        "mov [rsp + 32], rax",
        "mov rbx, rsp",
        "sub rsp, [rip + {bytes}]",
        "and rsp, -64",
        "xor edx, edx",
        ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568",
        "mov [rsp + \\offset], rdx",
        ".endr",
        "mov eax, {components}",
        "xsave64 [rsp]",
        "cld",
        "mov rdi, rcx",
        "mov rsi, rbx",
        "mov rdx, rsp",
        "call {entered}",
        "xor edx, edx",
        "mov eax, {components}",
        "xrstor64 [rsp]",
        "mov rsp, rbx",
        "mov rax, [rsp + 8]",
        "mov [rsp + 144], rax",
        "pop rax", "pop rcx", "pop rdx", "pop rbx", "pop rbp", "pop rbp", "pop rsi", "pop rdi",
        "pop r8", "pop r9", "pop r10", "pop r11", "pop r12", "pop r13", "pop r14", "pop r15",
        "popfq",
        "ret",
        above = const ABOVE_REGISTERS,
        bytes = sym XSAVE_BYTES,
        components = const COMPONENTS,
        entered = sym entered,
    )
}

extern "C" fn entered(patched: &'static Patched, general: *mut [u64; 16], xsave: *mut u8) {
    // SAFETY: these are the stub's save areas, which live until this returns.
    let mut context = unsafe { Context::new(general, xsave, patched.module_base) };
    // Signal handlers run between launches, and may leave by `longjmp`. Nothing is held or owned there.
    let mut more = true;
    while more {
        crate::memory::holding_signals(|blocked| {
            context.blocked_signals = blocked;
            crate::keeping_errno(|| {
                let (again, errno) = crate::stack::with_room(|| patched.visit(&mut context)).unwrap_or_default();
                more = again;
                errno
            });
        });
        context.forget_pages();
    }
}
