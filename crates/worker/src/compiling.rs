//! What compiling a loop nest and compiling a chain of calls have in common.

use outboard_contract::{Portable, Weights, Work};
use outboard_engine_cpu::CompileError;
use outboard_ir::Kernel;
use outboard_protocol::Definition;
use outboard_reason::{PortabilityReason, Reason, WorkerReason};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use xxhash_rust::xxh3::xxh3_64;

/// The lifter recurses along expressions. Pages that are not touched cost nothing.
const STACK_BYTES: usize = 256 << 20;
/// It must fit in a message to the agent, beside its machine code, and the mailbox holds 1 MiB.
const MAX_TEXT_BYTES: usize = 256 << 10;

/// If the thread cannot start, `work` is dropped, and with it the channel that it would have answered on.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
}

/// Waits for `work`, and passes a panic on.
pub fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, WorkerReason> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        Ok(thread.map_err(|_| WorkerReason::NoCompilerThread)?.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// A bug that one region meets must not cost the others their kernels.
pub fn catch_panic<T, E: From<WorkerReason>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(WorkerReason::InternalError { message: message.unwrap_or("no message").into() }.into())
    })
}

pub fn why_not_compiled(error: CompileError) -> Reason {
    match error {
        CompileError::Unscheduled(reason) => reason.into(),
        CompileError::LlvmMissing | CompileError::LlvmIncomplete { .. } => {
            WorkerReason::LlvmUnavailable { message: error.to_string() }.into()
        }
        _ => WorkerReason::LlvmFailed { message: error.to_string() }.into(),
    }
}

/// Prepares a kernel for engines outside the program. The error says why it has to stay.
pub fn portable(
    kernel: &Kernel,
    typical: &[i64],
    is_chain: bool,
    weights: &Weights,
    functions: &[String],
) -> Result<Portable, Reason> {
    outboard_engine_api::check_portable(kernel, functions)?;
    let text = kernel.to_string();
    if text.len() > MAX_TEXT_BYTES {
        return Err(PortabilityReason::KernelTextTooLong { kibibytes: MAX_TEXT_BYTES >> 10 }.into());
    }
    Ok(Portable {
        definition: Definition {
            key: xxh3_64(text.as_bytes()),
            text,
            typical: typical.into(),
            is_chain,
            is_strict: true,
            without_modules: None,
        },
        arrays: kernel.arrays.clone(),
        access_sets: outboard_poly::access_sets(kernel),
        score: Work::weighted(kernel, weights),
        was_cached: false,
    })
}
