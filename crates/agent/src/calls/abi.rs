//! The machine code around a hooked call, and the way to make one.

use super::hooks::Hooked;
use outboard_contract::Parameter;
use std::ffi::c_void;

const STACK_WORDS: usize = 8;

/// Where the System V ABI puts arguments. Results come back in `results`: RAX and XMM0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Registers {
    stack: [u64; STACK_WORDS],
    general: [u64; 6],
    floats: [u64; 8],
    pub results: [u64; 2],
}

/// What [`stub`] keeps on the stack. The caller's frame pointer and return address come right after it.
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

#[repr(u32)]
pub enum Path {
    /// The call has been done or put off, and `results` is set.
    Return,
    Original,
    /// The original, and then [`super::after`].
    Observe,
}

impl Registers {
    /// Where each argument is.
    fn slots<'a>(&'a mut self, parameters: &'a [Parameter]) -> impl Iterator<Item = &'a mut u64> {
        let (mut general, mut floats, mut stack) =
            (self.general.iter_mut(), self.floats.iter_mut(), self.stack.iter_mut());
        parameters.iter().filter_map(move |parameter| {
            if matches!(parameter, Parameter::Float | Parameter::Double) { floats.next() } else { general.next() }
                .or_else(|| stack.next())
        })
    }

    pub fn arguments(mut self, parameters: &[Parameter]) -> Vec<u64> {
        self.slots(parameters).map(|slot| *slot).collect()
    }

    pub fn new(parameters: &[Parameter], arguments: &[u64]) -> Registers {
        let mut registers = Registers::default();
        registers.slots(parameters).zip(arguments).for_each(|(slot, argument)| *slot = *argument);
        registers
    }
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
        (known[4], known[5]) = (Some((&raw const self.site) as u64 + 8), Some(self.frame_pointer));
        known
    }
}

macro_rules! load_arguments {
    () => {
        "mov rdi, [rsp + 64]; mov rsi, [rsp + 72]; mov rdx, [rsp + 80]; mov rcx, [rsp + 88]; mov r8, [rsp + 96]; mov r9, [rsp + 104]
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        movq xmm\\n, qword ptr [rsp + 112 + 8 * \\n]
        .endr"
    };
}

/// Stands in for a library function. No Rust frame is on the stack while the original runs, so its exceptions pass.
///
/// # Safety
/// Only a hook's thunk may jump here, with the hook in R11.
#[unsafe(naked)]
pub unsafe extern "C" fn stub() {
    std::arch::naked_asm!(
        ".cfi_startproc", "endbr64",
        "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16", "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        "sub rsp, 256",
        "mov [rsp + 64], rdi; mov [rsp + 72], rsi; mov [rsp + 80], rdx; mov [rsp + 88], rcx; mov [rsp + 96], r8; mov [rsp + 104], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq qword ptr [rsp + 112 + 8 * \\n], xmm\\n",
        ".endr",
        "mov [rsp + 176], rax; mov [rsp + 192], rbx; mov [rsp + 200], r12; mov [rsp + 208], r13; mov [rsp + 216], r14",
        "mov [rsp + 224], r15; mov [rsp + 232], r11; mov rdi, rsp",
        "call {before}",
        "cmp eax, 1; jb 3f",
        load_arguments!(),
        "mov rax, [rsp + 176]; mov r11, [rsp + 240]; ja 2f",
        ".cfi_remember_state", "leave", ".cfi_def_cfa rsp, 8", "jmp r11", ".cfi_restore_state",
        // The second halves of a large result are kept where the arguments were.
        "2: call r11",
        "mov [rsp + 176], rax; movq qword ptr [rsp + 184], xmm0; mov [rsp], rdx; movq qword ptr [rsp + 8], xmm1; mov rdi, rsp",
        "call {after}",
        "mov rdx, [rsp]; movq xmm1, qword ptr [rsp + 8]",
        "3: mov rax, [rsp + 176]; movq xmm0, qword ptr [rsp + 184]",
        "leave", ".cfi_def_cfa rsp, 8", "ret", ".cfi_endproc",
        before = sym super::before,
        after = sym super::after,
    )
}

/// Gives the exception if the function threw one, and otherwise null.
#[unsafe(naked)]
unsafe extern "C" fn call_and_catch(function: u64, registers: &mut Registers) -> *mut c_void {
    std::arch::naked_asm!(
        ".cfi_startproc", ".cfi_personality 0x1b, {personality}",
        "push rsi", ".cfi_def_cfa_offset 16", "sub rsp, 192", ".cfi_def_cfa_offset 208",
        "mov r11, rdi; mov rdi, rsp; mov ecx, 24; rep movsq",
        load_arguments!(),
        "mov eax, 8; call r11",
        // An exception resumes here, two bytes after the call.
        "jmp 2f", "jmp 3f",
        "2: mov rsi, [rsp + 192]; mov [rsi + 176], rax; movq qword ptr [rsi + 184], xmm0; xor eax, eax",
        "3: add rsp, 200", ".cfi_def_cfa_offset 8", "ret", ".cfi_endproc",
        personality = sym catch_everything,
    )
}

unsafe extern "C" {
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
    fn _Unwind_SetGR(context: *mut c_void, register: i32, value: usize);
    fn _Unwind_DeleteException(exception: *mut c_void);
}

unsafe extern "C" fn catch_everything(
    _: i32,
    actions: i32,
    _: u64,
    exception: *mut c_void,
    context: *mut c_void,
) -> i32 {
    const SEARCH_PHASE: i32 = 1;
    const HANDLER_FOUND: i32 = 6;
    const INSTALL_CONTEXT: i32 = 7;
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    // SAFETY: the unwinder gives the context of `call_and_catch`, whose only call is followed by its landing place.
    unsafe {
        _Unwind_SetGR(context, 0, exception as usize);
        _Unwind_SetIP(context, _Unwind_GetIP(context) + 2);
    }
    INSTALL_CONTEXT
}

/// Gives the results, or `None` if the function threw.
///
/// # Safety
/// The registers are valid arguments for the function.
pub unsafe fn invoke(function: u64, mut registers: Registers) -> Option<[u64; 2]> {
    // SAFETY: the caller's promise. An exception that comes back has been caught, and is ours to free.
    unsafe {
        let exception = call_and_catch(function, &mut registers);
        (!exception.is_null()).then(|| _Unwind_DeleteException(exception)).is_none().then_some(registers.results)
    }
}

/// The same for a function that takes only integers and pointers.
///
/// # Safety
/// As for [`invoke`].
pub unsafe fn invoke_with(function: u64, arguments: &[u64]) -> Option<[u64; 2]> {
    // SAFETY: the caller's promise.
    unsafe { invoke(function, Registers::new(&[Parameter::Long; 8], arguments)) }
}
