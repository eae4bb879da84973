//! The thread's isl context, its failures and its limits.

use crate::error::{Failure, Fault};
use crate::ffi::*;
use outboard_os::ThreadClock;
use std::cell::{Cell, OnceCell};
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

/// `ISL_ON_ERROR_CONTINUE`, `isl_error_abort` and `isl_error_quota` in isl's headers.
const ON_ERROR_CONTINUE: i32 = 1;
const ERROR_ABORT: i32 = 1;
const ERROR_QUOTA: i32 = 6;
/// So many calls of isl take about a millisecond.
const CALLS_PER_CHECKPOINT: u32 = 500;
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
    static CHECKPOINT: OnceCell<Box<dyn Fn() -> bool>> = const { OnceCell::new() };
    static CALLS: Cell<u32> = const { Cell::new(0) };
}

/// Has the calling thread run `checkpoint` now and then between calls of isl, for the rest of its life. If that says
/// no, time is up.
pub fn set_checkpoint(checkpoint: impl Fn() -> bool + 'static) {
    CHECKPOINT.with(|slot| _ = slot.set(Box::new(checkpoint)));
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
    let may_go_on = || CHECKPOINT.with(|slot| slot.get().is_none_or(|checkpoint| checkpoint()));
    if CALLS.replace((CALLS.get() + 1) % CALLS_PER_CHECKPOINT) == 0 && !may_go_on() {
        resume_unwind(Box::new(Failure::OutOfTime));
    }
    let ctx = ctx();
    // SAFETY: the context is live, and the message is null or a static C string.
    let failure = unsafe {
        let message = isl_ctx_last_error_msg(ctx);
        let failure = match isl_ctx_last_error(ctx) {
            0 => return,
            ERROR_ABORT | ERROR_QUOTA => Failure::OutOfTime,
            _ if message.is_null() => Failure::Fault(Fault::NoResult),
            _ => Failure::Fault(Fault::Reported { message: CStr::from_ptr(message).to_string_lossy().into() }),
        };
        isl_ctx_reset_error(ctx);
        failure
    };
    resume_unwind(Box::new(failure))
}

/// Runs `work`, and gives up past so many of isl's own steps. Unlike a time, that is the same on every machine and under
/// any load. The caller is [`within`] a time limit, and not within another of these.
pub fn within_steps<T>(steps: u64, work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: the context is live. Zero stands for no limit.
    let limit_to = |steps| unsafe {
        isl_ctx_reset_operations(ctx());
        isl_ctx_set_max_operations(ctx(), steps);
    };
    limit_to(steps);
    let result = catch_unwind(AssertUnwindSafe(work));
    limit_to(0);
    // SAFETY: the context is live. A request to stop stands, and the next call meets it.
    unsafe { isl_ctx_reset_error(ctx()) };
    result.map_err(|payload| payload.downcast::<Failure>().unwrap_or_else(|panic| resume_unwind(panic))).ok()
}

/// Runs `work`, and stops it at its first isl operation past `limit` of the thread's processor time. Calls may nest.
pub fn within<T>(limit: Duration, work: impl FnOnce() -> T) -> Result<T, Failure> {
    let (address, clock) = (ctx() as usize, ThreadClock::of_caller());
    let deadline = Duration::from_nanos(clock.nanos()) + limit;
    let (done, finished) = channel::<()>();
    let (result, late) = std::thread::scope(|scope| {
        let watchdog = scope.spawn(move || {
            let (mut late, mut left) = (false, limit);
            while finished.recv_timeout(left.max(REPEAT_ABORT)) == Err(RecvTimeoutError::Timeout) {
                left = deadline.saturating_sub(Duration::from_nanos(clock.nanos()));
                late = left.is_zero();
                // Repeats, because an inner call may clear the request.
                if late {
                    // SAFETY: the context outlives this scope. The call sets one flag, which isl provides for
                    // interrupting a computation from outside.
                    unsafe { isl_ctx_abort(address as Raw) };
                }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Set;
    use outboard_ir::{Cond, Index};

    fn is_empty(limit: i64) -> bool {
        Set::new(1, &Cond::all([Index::var(0).at_least(5), Index::var(0).at_most(limit)])).is_empty()
    }

    #[test]
    fn time_without_a_core_does_not_count_against_a_limit() {
        let sleepy = || {
            std::thread::sleep(Duration::from_millis(200));
            is_empty(4)
        };
        assert_eq!(within(Duration::from_millis(100), sleepy), Ok(true));
        assert_eq!(within(Duration::from_millis(10), || (5..).any(is_empty)), Err(Failure::OutOfTime));
    }

    #[test]
    fn a_limit_on_steps_stops_at_the_same_place_each_time_and_is_then_lifted() {
        let reach = || {
            let mut done = 0;
            let work = || (5..).inspect(|_| done += 1).any(is_empty);
            assert_eq!(within(Duration::from_secs(60), || (within_steps(20_000, work), is_empty(4))), Ok((None, true)));
            done
        };
        let [first, second] = [(); 2].map(|()| std::thread::spawn(reach).join().unwrap());
        assert!(first > 10 && first == second, "{first} {second}");
    }
}
