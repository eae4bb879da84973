//! The thread's isl context, its failures and its time limit.

use crate::error::{Failure, Fault};
use crate::ffi::*;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

struct Context(Raw);

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the thread is ending. isl leaves alone a context that still has objects.
        unsafe { isl_ctx_free(self.0) }
    }
}

/// `ISL_ON_ERROR_CONTINUE` and `isl_error_abort` in isl's headers.
const ON_ERROR_CONTINUE: i32 = 1;
const ERROR_ABORT: i32 = 1;
/// How often the watchdog repeats its request to stop. Anything far below the time limits will do.
const REPEAT_ABORT: Duration = Duration::from_millis(5);

thread_local! {
    static CONTEXT: Context = {
        let ctx = isl_ctx_alloc();
        assert!(!ctx.is_null(), "out of memory");
        // SAFETY: `ctx` is a fresh context.
        unsafe { isl_options_set_on_error(ctx, ON_ERROR_CONTINUE) };
        Context(ctx)
    };
}

pub(crate) fn ctx() -> Raw {
    CONTEXT.with(|context| context.0)
}

/// Unwinds to the nearest [`within`].
pub(crate) fn fail(fault: Fault) -> ! {
    resume_unwind(Box::new(Failure::Fault(fault)))
}

/// Unwinds if isl has recorded an error, even one that it went on from.
pub(crate) fn check() {
    let ctx = ctx();
    // SAFETY: the context is live, and the message is null or a static C string.
    let failure = unsafe {
        let message = isl_ctx_last_error_msg(ctx);
        let failure = match isl_ctx_last_error(ctx) {
            0 => return,
            ERROR_ABORT => Failure::OutOfTime,
            _ if message.is_null() => Failure::Fault(Fault::NoResult),
            _ => Failure::Fault(Fault::Reported { message: CStr::from_ptr(message).to_string_lossy().into() }),
        };
        isl_ctx_reset_error(ctx);
        failure
    };
    resume_unwind(Box::new(failure))
}

/// Runs `work`, and stops it at its first isl operation past `limit`. Calls may nest.
pub fn within<T>(limit: Duration, work: impl FnOnce() -> T) -> Result<T, Failure> {
    let address = ctx() as usize;
    let (done, finished) = channel::<()>();
    let (result, late) = std::thread::scope(|scope| {
        let watchdog = scope.spawn(move || {
            let mut late = false;
            // Repeats, because an inner call may clear the request.
            while finished.recv_timeout(if late { REPEAT_ABORT } else { limit }) == Err(RecvTimeoutError::Timeout) {
                // SAFETY: the context outlives this scope. The call sets one flag, which isl provides for
                // interrupting a computation from outside.
                unsafe { isl_ctx_abort(address as Raw) };
                late = true;
            }
            late
        });
        let result = catch_unwind(AssertUnwindSafe(work));
        drop(done);
        (result, watchdog.join().unwrap_or(true))
    });
    // SAFETY: the context is live, and the watchdog has ended.
    unsafe {
        isl_ctx_resume(ctx());
        isl_ctx_reset_error(ctx());
    }
    result.map_err(|payload| match payload.downcast::<Failure>() {
        Ok(_) if late => Failure::OutOfTime,
        Ok(failure) => *failure,
        Err(panic) => resume_unwind(panic),
    })
}

pub fn version() -> String {
    // SAFETY: isl returns a static C string.
    unsafe { CStr::from_ptr(isl_version()) }.to_string_lossy().trim().into()
}
