//! Turns a load that only a sum or product uses into that instruction's memory operand.
//!
//! LLVM does not do so for assembly, and the extra instructions slow a loop that waits on a chain of sums. This runs
//! after the passes, so that loads which can be shared have been.

use super::library::{Llvm, Raw};
use crate::operand_order::OPERANDS;
use std::ffi::{c_int, c_uint};
use std::iter::successors;

// Values of enums in LLVM's C headers.
const LOAD: c_int = 27;
const STORE: c_int = 28;
const CALL: c_int = 45;
const VOID: c_int = 0;
const WHOLE_FUNCTION: c_uint = !0;

/// Of the call's arguments, the one that may be in memory.
const SECOND: usize = 1;

fn list(first: Raw, next: unsafe extern "C" fn(Raw) -> Raw) -> Vec<Raw> {
    let some = |raw: Raw| Some(raw).filter(|raw| !raw.is_null());
    // SAFETY: callers give the function that follows this kind of object, and nothing changes meanwhile.
    successors(some(first), |raw| some(unsafe { next(*raw) })).collect()
}

fn attribute_kind(llvm: &Llvm, name: &str) -> c_uint {
    // SAFETY: the name is passed with its length.
    unsafe { (llvm.LLVMGetEnumAttributeKindForName)(name.as_ptr(), name.len()) }
}

/// # Safety
/// The module is alive, and belongs to `context`, which is this thread's own.
pub(super) unsafe fn fold_loads(llvm: &Llvm, context: Raw, module: Raw) {
    // SAFETY: the caller's promise. Each function gets the kind of object that it takes, and an erased load comes before
    // the instruction that is being looked at.
    unsafe {
        let builder = (llvm.LLVMCreateBuilderInContext)(context);
        let functions = list((llvm.LLVMGetFirstFunction)(module), llvm.LLVMGetNextFunction);
        // In a strict function, LLVM follows assembly that loads with `fwait`. The intrinsics stay strict without it.
        let strict = attribute_kind(llvm, "strictfp");
        functions.iter().for_each(|function| (llvm.LLVMRemoveEnumAttributeAtIndex)(*function, WHOLE_FUNCTION, strict));
        let blocks = |function| list((llvm.LLVMGetFirstBasicBlock)(function), llvm.LLVMGetNextBasicBlock);
        for block in functions.into_iter().flat_map(blocks) {
            // Those whose memory has not been written since.
            let mut loads = Vec::new();
            for instruction in list((llvm.LLVMGetFirstInstruction)(block), llvm.LLVMGetNextInstruction) {
                match (llvm.LLVMGetInstructionOpcode)(instruction) {
                    LOAD => loads.push(instruction),
                    CALL if takes_memory(llvm, instruction) => {
                        let operand = (llvm.LLVMGetOperand)(instruction, SECOND as c_uint);
                        if loads.contains(&operand) && (llvm.LLVMGetNextUse)((llvm.LLVMGetFirstUse)(operand)).is_null()
                        {
                            loads.retain(|load| *load != operand);
                            fold(llvm, context, builder, instruction, operand);
                        }
                    }
                    CALL if is_arithmetic_intrinsic(llvm, instruction) => {}
                    CALL | STORE => loads.clear(),
                    _ => {}
                }
            }
        }
        (llvm.LLVMDisposeBuilder)(builder);
    }
}

/// # Safety
/// `get` gives a string of this piece of assembly, which outlives `'a`.
unsafe fn text<'a>(assembly: Raw, get: unsafe extern "C" fn(Raw, *mut usize) -> *const u8) -> &'a [u8] {
    let mut len = 0;
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(get(assembly, &raw mut len), len) }
}

/// # Safety
/// It is a call.
unsafe fn takes_memory(llvm: &Llvm, call: Raw) -> bool {
    // SAFETY: the caller's promise, and the text is asked only of assembly.
    unsafe {
        let assembly = (llvm.LLVMIsAInlineAsm)((llvm.LLVMGetCalledValue)(call));
        !assembly.is_null() && text(assembly, llvm.LLVMGetInlineAsmAsmString).ends_with(OPERANDS.as_bytes())
    }
}

/// The intrinsics that store give no value.
///
/// # Safety
/// It is a call.
unsafe fn is_arithmetic_intrinsic(llvm: &Llvm, call: Raw) -> bool {
    // SAFETY: the caller's promise.
    unsafe { !(llvm.LLVMIsAIntrinsicInst)(call).is_null() && (llvm.LLVMGetTypeKind)((llvm.LLVMTypeOf)(call)) != VOID }
}

/// # Safety
/// `takes_memory` holds of the call, and its second argument is the load's only use.
unsafe fn fold(llvm: &Llvm, context: Raw, builder: Raw, call: Raw, load: Raw) {
    // SAFETY: the caller's promise. Every array is passed with its length.
    unsafe {
        let (old, count) = ((llvm.LLVMGetCalledValue)(call), (llvm.LLVMGetNumArgOperands)(call));
        let mut arguments: Vec<Raw> = (0..count).map(|at| (llvm.LLVMGetOperand)(call, at)).collect();
        arguments[SECOND] = (llvm.LLVMGetOperand)(load, 0);
        let types: Vec<Raw> = arguments.iter().map(|argument| (llvm.LLVMTypeOf)(*argument)).collect();
        let signature = (llvm.LLVMFunctionType)((llvm.LLVMTypeOf)(call), types.as_ptr(), count, 0);

        // The result comes first among the constraints, and among the places for attributes.
        let constraints = text(old, llvm.LLVMGetInlineAsmConstraintString);
        let mut constraints: Vec<&[u8]> = constraints.split(|byte| *byte == b',').collect();
        constraints[1 + SECOND] = b"*m";
        let (code, constraints) = (text(old, llvm.LLVMGetInlineAsmAsmString), constraints.join(&b','));
        let [has_side_effects, aligns_stack, dialect, can_throw] = [1, 0, 0, 0];
        let assembly = (llvm.LLVMGetInlineAsm)(
            signature,
            code.as_ptr(),
            code.len(),
            constraints.as_ptr(),
            constraints.len(),
            has_side_effects,
            aligns_stack,
            dialect,
            can_throw,
        );

        (llvm.LLVMPositionBuilderBefore)(builder, call);
        let folded = (llvm.LLVMBuildCall2)(builder, signature, assembly, arguments.as_ptr(), count, c"".as_ptr());
        let kind = attribute_kind(llvm, "elementtype");
        let element_type = (llvm.LLVMCreateTypeAttribute)(context, kind, (llvm.LLVMTypeOf)(load));
        (llvm.LLVMAddCallSiteAttribute)(folded, 1 + SECOND as c_uint, element_type);
        (llvm.LLVMReplaceAllUsesWith)(call, folded);
        (llvm.LLVMInstructionEraseFromParent)(call);
        (llvm.LLVMInstructionEraseFromParent)(load);
    }
}
