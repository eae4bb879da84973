//! The few functions of LLVM's C interface that are needed, loaded on first use.

use crate::error::CompileError;
use libloading::Library;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

pub type Raw = *mut c_void;
type Text = *const c_char;

const LIBRARY_NAMES: [&str; 3] = ["libLLVM.so.19.1", "libLLVM-19.so", "libLLVM-19.so.1"];

macro_rules! interface {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Llvm {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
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

pub fn llvm() -> Result<&'static Llvm, CompileError> {
    static LLVM: OnceLock<Result<Llvm, CompileError>> = OnceLock::new();
    let load = || {
        // SAFETY: loading LLVM runs only its own initialisers.
        let library = LIBRARY_NAMES.iter().find_map(|name| unsafe { Library::new(name) }.ok());
        let library = library.ok_or(CompileError::LlvmMissing)?;
        let llvm = Llvm::bind(library).map_err(|why| CompileError::LlvmIncomplete { message: why.to_string() })?;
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
    LLVM.get_or_init(load).as_ref().map_err(CompileError::clone)
}
