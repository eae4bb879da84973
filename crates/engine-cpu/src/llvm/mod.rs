//! Turns LLVM's text into an object file.

mod folding;
mod library;

use crate::error::CompileError;
use crate::host::Host;
use library::llvm;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;

const TRIPLE: &CStr = c"x86_64-unknown-linux-gnu";
/// Loops arrive already vectorised and unrolled, so little is left to optimise, and compiling stays quick.
const KERNEL_PASSES: &CStr = c"function(sroa,early-cse,simplifycfg,loop-mssa(licm))";

// Values of enums in LLVM's C headers.
const OPTIMISE_DEFAULT: c_int = 2;
const RELOCATE_PIC: c_int = 2;
const CODE_MODEL_SMALL: c_int = 3;
const OBJECT_FILE: c_int = 1;
const RETURN_STATUS: c_int = 2;

/// Loads LLVM now, which takes a moment, or says how to get it.
pub fn load_llvm() -> Result<(), CompileError> {
    llvm().map(drop)
}

pub(crate) fn compile_kernel(text: &str, host: &Host) -> Result<Vec<u8>, CompileError> {
    compile(text.as_bytes(), "kernel.ll", host.level(), Some(KERNEL_PASSES))
}

/// An object file for a program in LLVM's text or bitcode. `name` is for error messages.
pub fn compile_program(source: &[u8], name: &str) -> Result<Vec<u8>, CompileError> {
    compile(source, name, "x86-64", None)
}

fn compile(source: &[u8], name: &str, cpu: &str, passes: Option<&CStr>) -> Result<Vec<u8>, CompileError> {
    let llvm = llvm()?;
    let (name, cpu) = (CString::new(name).unwrap_or_default(), CString::new(cpu).unwrap_or_default());
    // SAFETY: every object is made in this thread's own context, used only while it lives, and disposed of once.
    // The parser takes over its buffer, and the context its module.
    unsafe {
        let step = |call: &mut dyn FnMut(*mut *mut c_char) -> c_int| {
            let mut message = null_mut();
            let failed = call(&raw mut message) != 0;
            let log = (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().trim_end().to_owned());
            (llvm.LLVMDisposeMessage)(message);
            if failed { Err(CompileError::Rejected { log }) } else { Ok(()) }
        };
        let (mut target, mut module, mut object) = (null_mut(), null_mut(), null_mut());
        step(&mut |message| (llvm.LLVMGetTargetFromTriple)(TRIPLE.as_ptr(), &raw mut target, message))?;
        let machine = (llvm.LLVMCreateTargetMachine)(
            target,
            TRIPLE.as_ptr(),
            cpu.as_ptr(),
            c"".as_ptr(),
            OPTIMISE_DEFAULT,
            RELOCATE_PIC,
            CODE_MODEL_SMALL,
        );
        let (context, options) = ((llvm.LLVMContextCreate)(), (llvm.LLVMCreatePassBuilderOptions)());
        let mut build = || {
            let buffer = (llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy)(source.as_ptr(), source.len(), name.as_ptr());
            step(&mut |message| (llvm.LLVMParseIRInContext)(context, buffer, &raw mut module, message))?;
            step(&mut |message| (llvm.LLVMVerifyModule)(module, RETURN_STATUS, message))?;
            let error =
                passes.map_or(null_mut(), |passes| (llvm.LLVMRunPasses)(module, passes.as_ptr(), machine, options));
            if !error.is_null() {
                (llvm.LLVMConsumeError)(error);
                return Err(CompileError::PassesFailed);
            }
            if passes.is_some() {
                folding::fold_loads(llvm, context, module);
            }
            step(&mut |message| {
                (llvm.LLVMTargetMachineEmitToMemoryBuffer)(machine, module, OBJECT_FILE, message, &raw mut object)
            })?;
            let bytes = std::slice::from_raw_parts((llvm.LLVMGetBufferStart)(object), (llvm.LLVMGetBufferSize)(object))
                .to_vec();
            (llvm.LLVMDisposeMemoryBuffer)(object);
            Ok(bytes)
        };
        let result = build();
        (llvm.LLVMDisposePassBuilderOptions)(options);
        (llvm.LLVMContextDispose)(context);
        (llvm.LLVMDisposeTargetMachine)(machine);
        result
    }
}
