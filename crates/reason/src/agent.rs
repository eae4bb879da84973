//! Why the agent could not install or use a kernel.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum AgentReason {
    /// The jump into Outboard needs a page within 1 GB of the loop. The address space there is full, or the process
    /// may not have new executable memory.
    #[error("there is no executable memory to be had near its code")]
    NoRoomNearCode,
    /// Outboard saves a thread's registers with an instruction that this processor, or its virtual machine, lacks.
    #[error("the processor has no `xsave` instruction, with which Outboard saves a thread's registers")]
    NoXsave,
    /// The kernel could not be mapped. Try outside the sandbox, or with a higher `ulimit -v`.
    #[error(
        "the system gives the process no executable memory for new code; a sandbox, SELinux or a memory limit may forbid it"
    )]
    NoExecutableMemory,
    /// Other threads must be made to see changed code. That takes Linux 4.16 or later, and a sandbox that allows it.
    #[error("changing the code of a program with threads needs `membarrier`, which this Linux or its sandbox lacks")]
    NoMembarrier,
    /// Outboard could not write its jump into the loop. Try outside the sandbox.
    #[error("the process may not change its own code; a sandbox or SELinux forbids it")]
    CodeNotWritable,
    /// A proof is about the file's code, and the process runs other code. Restart the program, or remove breakpoints.
    #[error("its code in memory differs from its file, as after an update or under a debugger")]
    CodeDiffersFromFile,
    /// Two loops would need a jump over the same bytes, and the other loop came first.
    #[error("another loop that has a kernel starts at the same place")]
    SiteTaken,
    /// One process can have 512 such loops. `--exclude` leaves room for those that matter.
    #[error("too many loops of this process are watched or have kernels already")]
    TooManySites,
    /// All processes of a run share 4,096 kernels. Run fewer programs under one `outboard run`.
    #[error("the run has too many kernels")]
    TooManyKernelsInRun,
    /// Each row length needs a kernel of its own, and one loop can have eight, or twelve with those that were dropped.
    #[error("it has been called with too many different shapes of array, and each needs a kernel")]
    TooManyShapes,
    /// The kernel calls a function that could not be found in the process.
    #[error("its kernel needs a function of the C library that the program has not loaded")]
    KernelImportMissing,
    /// The compiled kernel does not fit its own description. Clearing the cache has it compiled again.
    #[error("its kernel is damaged; run `outboard cache clear`")]
    KernelDamaged,

    /// A call did not have the sizes or other values that its kernel was proved for, so the original ran it.
    #[error("its sizes or the lengths of its rows differ from call to call")]
    CallSizesChanged,
    /// In a call, memory that the loop writes may be memory that it also uses under another name.
    #[error("its arrays overlap each other or its loop variables")]
    CallArraysOverlap,
    /// Going by the loop's bounds, a call would touch addresses that cannot be read.
    #[error("its arrays seem to reach past the memory that the program has")]
    CallArraysUnreadable,
    /// The kernel takes rows to be the same distance apart, and in a call they were not. Allocating them as one block
    /// helps.
    #[error("a table of rows or indices in it is no longer evenly spaced")]
    CallRowsUneven,
    /// In a call, one of the loop's arrays or variables was `errno` itself.
    #[error("it reads or sets `errno`")]
    CallTouchesErrno,
    /// The kernel might give a NaN with another sign or payload, so the original ran the call.
    #[error("one of its factors is a NaN, and which of two NaNs survives depends on the iteration")]
    CallHasNanFactor,

    /// A kernel runs operations in another order, so it could not stop in the state that the original would.
    #[error(
        "floating-point exceptions are unmasked, so the program must stop exactly at a bad operation; \
         leave out -ffpe-trap or feenableexcept"
    )]
    FloatTrapsEnabled,
    /// The catalogue describes one of the library's code paths, and others may round differently.
    #[error(
        "its kernel matches OpenCV's AVX2 code in the default rounding, and this processor or program uses another"
    )]
    LibraryStateUnknown,
    /// Addresses cannot tell whether such arrays overlap, so the original ran the call.
    #[error("memory that it writes is mapped a second time, at an address that it may also use")]
    MemoryMappedTwice,
    /// A call would have faulted, and the original must be the one to do so.
    #[error("it touches memory that is protected or not there")]
    MemoryProtected,
    /// The kernel leaves out accesses whose values are never used, and so would miss a fault that the program handles.
    #[error("some of its loads or stores have no effect, and the program would catch a fault in one")]
    SkippedAccessMayFault,
    /// A kernel stores in another order than the original, which a thread that polls the field could see.
    #[error("a field that it sets may tell another thread or process that the record is ready")]
    FieldMaySignalThread,
    /// Each call does less work than it takes to start a kernel.
    #[error("its calls are too small to gain from a kernel")]
    CallsTooSmall,

    /// With all that a launch costs, the kernel was not quicker than the original. It is tried again now and then, and in
    /// each later run.
    #[error("its kernel measured slower than the original")]
    KernelSlower,
    /// A process may lose only a small share of its time to kernels that turn out slower. A longer run gets to this one.
    #[error("its kernel was not tried, since others had cost too much time")]
    KernelNotTried,
    /// The kernel leaves out a branch that seemed rare. A longer run makes another kernel, or names that branch.
    #[error("each of its launches met a branch that its kernel leaves to the original")]
    LaunchesMetRareBranch,
    /// The kernel ran on copies, so the program's results are right. Please report it.
    #[error("its kernel gave another result than the original, which is a bug in Outboard")]
    KernelDiffers,
    /// The kernel ran on copies, so the program's results are right. Another thread may have disturbed the comparison.
    #[error(
        "its kernel gave another result than the original, which is a bug in Outboard unless another thread changed its data"
    )]
    KernelDiffersAmongThreads,
    /// No kernel is used before it has been seen to give the original's results, and every attempt to see that failed.
    #[error("its kernel could not be compared with the original, for want of memory or of a call that ran undisturbed")]
    KernelNotComparable,
    /// The catalogue's entry does not describe the installed library. The program's results are the library's.
    #[error("its kernel gave another result than this build of the library, whose result was kept")]
    KernelDiffersFromLibrary,
    /// Only the library can tell which NaN or flag it would give, and doing the calls twice costs more than it saves.
    #[error("its data keeps having NaNs or raising floating-point flags, and those calls are left to the library")]
    CallsKeepRaisingFlags,
}
