//! Calls a library's function with arguments that are known only at run time, and catches what it throws.

use outboard_contract::Parameter;
use std::ffi::c_void;

const STACK_WORDS: usize = 8;

/// Where the System V ABI puts arguments. Results come back in `results`: RAX and XMM0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub stack: [u64; STACK_WORDS],
    general: [u64; 6],
    floats: [u64; 8],
    pub results: [u64; 2],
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

macro_rules! load_arguments {
    () => {
        "mov rdi, [rsp + 64]; mov rsi, [rsp + 72]; mov rdx, [rsp + 80]; mov rcx, [rsp + 88]; mov r8, [rsp + 96]; mov r9, [rsp + 104]
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        movq xmm\\n, qword ptr [rsp + 112 + 8 * \\n]
        .endr"
    };
}

pub(crate) use load_arguments;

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
