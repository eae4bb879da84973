//! The few functions of LLVM's C interface that turn text into an object file.

mod folding;

use crate::Host;
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

type Raw = *mut c_void;
type Text = *const c_char;

const LIBRARY_NAMES: [&str; 3] = ["libLLVM.so.19.1", "libLLVM-19.so", "libLLVM-19.so.1"];
const TRIPLE: &CStr = c"x86_64-unknown-linux-gnu";
/// Loops arrive already vectorised and unrolled, so little is left to optimise, and compiling stays quick.
const KERNEL_PASSES: &CStr = c"function(sroa,early-cse,simplifycfg,loop-mssa(licm))";
const OPTIMISE_DEFAULT: c_int = 2;
const RELOCATE_PIC: c_int = 2;
const CODE_MODEL_SMALL: c_int = 3;
const OBJECT_FILE: c_int = 1;
const RETURN_STATUS: c_int = 2;

macro_rules! interface {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Llvm {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Llvm {
            fn bind(library: Library) -> Result<Llvm, libloading::Error> {
                // SAFETY: the signatures are those of LLVM 19's headers, and the library is kept with its functions.
                unsafe { Ok(Llvm { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library }) }
            }
        }
    };
}

interface! {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMContextCreate() -> Raw;
    LLVMContextDispose(Raw);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Raw;
    LLVMGetBufferStart(Raw) -> *const u8;
    LLVMGetBufferSize(Raw) -> usize;
    LLVMDisposeMemoryBuffer(Raw);
    LLVMParseIRInContext(Raw, Raw, *mut Raw, *mut *mut c_char) -> c_int;
    LLVMVerifyModule(Raw, c_int, *mut *mut c_char) -> c_int;
    LLVMDisposeMessage(*mut c_char);
    LLVMGetTargetFromTriple(Text, *mut Raw, *mut *mut c_char) -> c_int;
    LLVMCreateTargetMachine(Raw, Text, Text, Text, c_int, c_int, c_int) -> Raw;
    LLVMDisposeTargetMachine(Raw);
    LLVMCreatePassBuilderOptions() -> Raw;
    LLVMDisposePassBuilderOptions(Raw);
    LLVMRunPasses(Raw, Text, Raw, Raw) -> Raw;
    LLVMConsumeError(Raw);
    LLVMTargetMachineEmitToMemoryBuffer(Raw, Raw, c_int, *mut *mut c_char, *mut Raw) -> c_int;
    LLVMGetFirstFunction(Raw) -> Raw;
    LLVMGetNextFunction(Raw) -> Raw;
    LLVMGetFirstBasicBlock(Raw) -> Raw;
    LLVMGetNextBasicBlock(Raw) -> Raw;
    LLVMGetFirstInstruction(Raw) -> Raw;
    LLVMGetNextInstruction(Raw) -> Raw;
    LLVMGetFirstUse(Raw) -> Raw;
    LLVMGetNextUse(Raw) -> Raw;
    LLVMGetInstructionOpcode(Raw) -> c_int;
    LLVMGetOperand(Raw, c_uint) -> Raw;
    LLVMGetNumArgOperands(Raw) -> c_uint;
    LLVMGetCalledValue(Raw) -> Raw;
    LLVMIsAInlineAsm(Raw) -> Raw;
    LLVMIsAIntrinsicInst(Raw) -> Raw;
    LLVMTypeOf(Raw) -> Raw;
    LLVMGetTypeKind(Raw) -> c_int;
    LLVMFunctionType(Raw, *const Raw, c_uint, c_int) -> Raw;
    LLVMGetInlineAsm(Raw, *const u8, usize, *const u8, usize, c_int, c_int, c_int, c_int) -> Raw;
    LLVMGetInlineAsmAsmString(Raw, *mut usize) -> *const u8;
    LLVMGetInlineAsmConstraintString(Raw, *mut usize) -> *const u8;
    LLVMGetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    LLVMCreateTypeAttribute(Raw, c_uint, Raw) -> Raw;
    LLVMAddCallSiteAttribute(Raw, c_uint, Raw);
    LLVMRemoveEnumAttributeAtIndex(Raw, c_uint, c_uint);
    LLVMCreateBuilderInContext(Raw) -> Raw;
    LLVMPositionBuilderBefore(Raw, Raw);
    LLVMBuildCall2(Raw, Raw, Raw, *const Raw, c_uint, Text) -> Raw;
    LLVMDisposeBuilder(Raw);
    LLVMReplaceAllUsesWith(Raw, Raw);
    LLVMInstructionEraseFromParent(Raw);
}

fn llvm() -> Result<&'static Llvm, String> {
    static LLVM: OnceLock<Result<Llvm, String>> = OnceLock::new();
    let load = || {
        // SAFETY: loading LLVM runs only its own initialisers.
        let library = LIBRARY_NAMES.iter().find_map(|name| unsafe { Library::new(name) }.ok());
        let library = library.ok_or("LLVM 19 is not installed (on Debian: sudo apt install libllvm19)")?;
        let llvm = Llvm::bind(library).map_err(|why| format!("LLVM 19 lacks a function: {why}"))?;
        // SAFETY: these take no arguments, and run once.
        unsafe {
            (llvm.LLVMInitializeX86TargetInfo)();
            (llvm.LLVMInitializeX86Target)();
            (llvm.LLVMInitializeX86TargetMC)();
            (llvm.LLVMInitializeX86AsmPrinter)();
            (llvm.LLVMInitializeX86AsmParser)();
        }
        Ok(llvm)
    };
    LLVM.get_or_init(load).as_ref().map_err(String::clone)
}

/// Loads LLVM now, which takes a moment, or says how to get it.
pub fn load_llvm() -> Result<(), String> {
    llvm().map(drop)
}

pub(crate) fn compile_kernel(text: &str, host: &Host) -> Result<Vec<u8>, String> {
    compile(text.as_bytes(), "kernel.ll", host.level(), Some(KERNEL_PASSES))
}

/// An object file for a program in LLVM's text or bitcode. `name` is for error messages.
pub fn compile_program(source: &[u8], name: &str) -> Result<Vec<u8>, String> {
    compile(source, name, "x86-64", None)
}

fn compile(source: &[u8], name: &str, cpu: &str, passes: Option<&CStr>) -> Result<Vec<u8>, String> {
    let llvm = llvm()?;
    let (name, cpu) = (CString::new(name).unwrap_or_default(), CString::new(cpu).unwrap_or_default());
    // SAFETY: every object is made in this thread's own context, used only while it lives, and disposed of once.
    // The parser takes over its buffer, and the context its module.
    unsafe {
        let step = |call: &mut dyn FnMut(*mut *mut c_char) -> c_int| {
            let mut message = null_mut();
            let failed = call(&raw mut message) != 0;
            let text = if message.is_null() {
                "LLVM failed".into()
            } else {
                CStr::from_ptr(message).to_string_lossy().trim_end().to_owned()
            };
            (llvm.LLVMDisposeMessage)(message);
            if failed { Err(text) } else { Ok(()) }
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
                return Err("LLVM could not optimise the kernel".into());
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
