//! Why a loop's own instructions do not run on all cores, with checks.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum CheckReason {
    /// Too many iterations need what an earlier one has computed, and too much of each comes after that. The two
    /// instructions are named as regions are, with their lines if the binary has them.
    #[error("its iterations conflict: what {store} writes, {load} reads in a later one")]
    IterationsConflict { store: String, load: String },
    /// Work that is done ahead must leave no trace, so an iteration that enters the kernel is left to the original. Only a
    /// `write` to a pipe, a terminal or a plain file can be put off.
    #[error("too many of its iterations make a system call")]
    MakesSystemCalls,
    /// Such a value cannot be had ahead of its time.
    #[error("too many of its iterations read a clock or a hardware random number")]
    ReadsOutsideInput,
    /// A few instructions, such as those that save all registers, cannot be rewritten.
    #[error("too many of its iterations run an instruction that cannot be checked")]
    UncheckableInstruction,
    /// Only code from a module's file is rewritten. The clocks of the vDSO and library calls that Outboard has hooked
    /// are not.
    #[error("too many of its iterations call code that is made at run time, or that belongs to Linux or Outboard")]
    CallsForeignCode,
    /// An exception, a `longjmp` or a switch of coroutines leaves the iteration to the original. So does a frame of over
    /// 1 MiB.
    #[error("too many of its iterations leave their functions or use the stack in an unusual way")]
    UnusualStack,
    /// The original must be the one to take a fault.
    #[error("too many of its iterations fault")]
    IterationsFault,
    /// Each new path costs a translation, so code such as an interpreter's never settles.
    #[error("its iterations keep taking paths that none has taken before")]
    KeepsTakingNewPaths,
    /// The limit is 50,000 instructions, with each function counted once for each chain of calls to it.
    #[error("one of its iterations runs too much different code")]
    TooMuchCodeToCheck,
    /// An iteration may write 4 MiB, allocate 4 MiB, and use 2 MiB of stack. The loops inside it are tried instead.
    #[error("one of its iterations writes too much memory to keep aside")]
    TooMuchMemoryToCheck,
    /// Watching an iteration takes several times as long as running it, which the run could not afford yet. A longer
    /// run gets to it.
    #[error("its iterations are too long to be watched")]
    IterationsTooLongToWatch,
    /// A process may spend only a small share of its time on loops that then gain nothing. A longer run gets to this one.
    #[error("it was not tried to the end, since tries had cost too much time")]
    ChecksNotTried,
    /// Another process could change such memory or see the order of the stores, and it may have a second address.
    #[error("it uses memory that is mapped as shared")]
    UsesSharedMemory,
    /// Blocks that outlive an iteration come from the real allocator, whose state goes from one iteration to the next.
    #[error("its iterations keep blocks that they allocate")]
    KeepsBlocks,
    /// Sums are added in order, but not a `long double` that steers the next iteration, nor one whose flags the loop clears.
    #[error("its iterations pass values on in the x87 registers, the rounding mode or the exception flags")]
    CarriesFloatState,
    /// Plain loads and stores may be how threads talk to each other. So the others must be waiting for a lock, a
    /// condition or each other, with no timeout within seconds.
    #[error("other threads of the program may run meanwhile")]
    OtherThreadsAwake,
    /// The affinity, a quota, `--threads` or other processes leave it one core.
    #[error("there is no second core to run it on")]
    NoSecondCore,
    /// Sharing a call among threads takes some tens of microseconds.
    #[error("its calls are too short to share among threads")]
    CallsTooShortToShare,
    /// An iteration does little beside loading and storing, or the cores wait for memory.
    #[error("with its checks it measured no quicker than the original")]
    ChecksCostTooMuch,
    /// It needs at least 200 MiB of address space for each thread, memory for code, a timer, and a Linux that
    /// says which mappings are private. Try outside the sandbox, or with a higher `ulimit -v`.
    #[error("the system refuses something that running it with checks needs")]
    ChecksUnavailable,
    /// No thread came to the place that Outboard had patched, as when one iteration takes very long.
    #[error("no iteration began while it was watched")]
    NoIterationBegan,
}
