//! Why the worker gave a region no kernel, or withdrew it.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum WorkerReason {
    // The user's choice
    /// `--exclude` names the region, its line, its function or its library.
    #[error("it is excluded by --exclude")]
    Excluded,
    /// A kernel for the whole loop would do the work of the excluded code too. Other loops inside it may have kernels.
    #[error("it holds or calls code that is excluded by --exclude")]
    HoldsExcluded,
    /// The flow file says `run = "original"` for it.
    #[error("the flow file keeps the original")]
    KeptByFlow,

    // Where the time goes
    /// The samples fell in code outside any loop, and no loop of a nearby caller could be found.
    #[error("the time is not spent in a loop of this function")]
    NotInLoop,
    /// The C library's own loops are never replaced, since they may run while it holds locks that kernels need.
    #[error("it is part of the C library")]
    InCLibrary,
    /// The samples fell in Outboard's agent, for instance while it compared a kernel with the original.
    #[error("it is Outboard's own work")]
    OutboardsOwnWork,
    /// Loops are read from the program's files, and this code is in none.
    #[error("its code is made at run time, as by a JIT compiler, or its file is gone")]
    CodeWithoutFile,
    /// Loops are read from the program's files. Check the file's permissions.
    #[error("its file cannot be read: {message}")]
    FileUnreadable { message: String },
    /// Larger files are not examined.
    #[error("its file is larger than {gibibytes} GiB")]
    FileTooLarge { gibibytes: u64 },
    /// The code is not mapped as its file's headers say, as when the program has a loader of its own.
    #[error("its library was loaded in an unusual way")]
    UnusualMapping,

    // Loops
    /// So long a loop is not examined. The loops inside it, and in the functions that it calls, still are.
    #[error("it has over {limit} instructions, as an interpreter's loop does")]
    LoopTooLong { limit: usize },
    /// A jump needs five bytes that every iteration runs and that no other jump lands in.
    #[error("its machine code has no room for a jump to a kernel")]
    NoSite,
    /// The jump would cover several instructions, and another thread might be between them.
    #[error("its machine code has no room for a jump to a kernel while the program has other threads")]
    NoSiteAmongThreads,
    /// The original runs the last iteration of each call, which would leave too little for a kernel. The loops inside it
    /// are tried instead.
    #[error("it has too few iterations: its calls are too small to gain")]
    TooFewIterations,
    /// Signals are handled between launches, and a launch is at least one iteration. The loops inside it are tried instead.
    #[error("one of its iterations is so long that Ctrl-C and other signals would be held up")]
    IterationTooLong,
    /// A kernel that gathers, or has a rare branch, works on copies until it knows that it can finish. The loops inside it
    /// are tried instead.
    #[error("each launch would copy {mebibytes} MiB, for too little work")]
    TooMuchToCopy { mebibytes: u64 },
    /// The loop was understood, but no order of its operations was found that does several at once and gives the same bits.
    #[error("each of its iterations needs the result of the one before")]
    IterationsDependOnEachOther,
    /// A kernel gives up where an iteration reads a table entry that an earlier one has written.
    #[error("it looks up a table that it also writes")]
    LooksUpTableItWrites,
    /// A new kernel first runs on copies of the arrays that it writes. Free some memory.
    #[error("comparing its kernel with the original would take {mebibytes} MiB, which are not free")]
    NoMemoryToCompare { mebibytes: u64 },
    /// Kernels know the C library's mathematical functions, and the program may be calling another library's.
    #[error("it calls `{function}`, and {library} has its own version of that, whose results are unknown")]
    LibraryFunctionReplaced { function: String, library: String },

    // Library calls
    /// A chain of calls is compiled once it has come twice and has taken 2 ms.
    #[error("it was called too seldom to be worth compiling")]
    CalledTooSeldom,
    /// A kernel for a library call is made for one size of image and one value of each argument.
    #[error("its arguments differ from call to call, and a kernel is for one set of them")]
    ArgumentsVary,
    /// Each call takes only microseconds.
    #[error("a call takes less time than off-loading it would")]
    CallTooQuick,
    /// The function is in the catalogue only so that it appears in flows.
    #[error("it is only traced, since it changes the library's state")]
    CallChangesLibraryState,
    /// Two of the call's images share some of their pixels, but not all.
    #[error("its images partly overlap each other")]
    ImagesPartlyOverlap,
    /// Every kernel from a catalogue or a flow is proved to stay in bounds. Correct the kernel.
    #[error("its kernel is not safe, since it may reach outside its arrays: {message}")]
    CallKernelUnsafe { message: String },
    /// Frames are read ahead and written behind only for files that OpenCV handles through FFmpeg.
    #[error(
        "only video files that OpenCV handles through FFmpeg are overlapped; this was a camera, a pipe, \
         another format, or too short"
    )]
    VideoNotOverlapped,
    /// Run without `--verify` to have frames read ahead and written behind.
    #[error("frames are not overlapped under --verify")]
    NoOverlapUnderVerify,
    /// The run has one thread, by `--threads`, affinity or a quota.
    #[error("overlapping frames needs more than one core")]
    OverlapNeedsCores,

    // Timing
    /// The program ended before the loop became hot, or before it started another iteration that could be examined.
    #[error("it did not run long enough to be compiled")]
    RanTooBriefly,
    /// The worker has a budget. The cache keeps what it has found, so the next run gets further.
    #[error("the time that a run may spend on compiling did not reach this loop")]
    CompilingBudgetSpent,
    /// Other processes or the program's own threads took up all cores.
    #[error("no core was free to compile it on")]
    NoCoreToCompile,
    /// Loops are compiled one at a time. The cache keeps what has been found, so the next run gets further.
    #[error("its turn to be compiled had not come when the program ended")]
    OtherLoopsFirst,
    /// A proof starts from a call that is under way, and reads its memory. Three calls were about to end, or the program
    /// did not answer in time. The loops inside it are tried instead.
    #[error("no call of it could be examined before it ended")]
    CallsEndedTooSoon,
    /// A longer run may gain.
    #[error("the program ended while its kernel was being compiled")]
    EndedWhileCompiling,
    /// The program had finished with the region by the time that the kernel was ready. Run it again.
    #[error("its kernel was ready only after its last use; the next run will take it from the cache")]
    KernelTooLate,
    /// The same, where another run would do no better: the region is too brief, or the run keeps no cache.
    #[error("its kernel was ready only after its last use")]
    KernelNotUsed,

    // Outboard's own failures
    /// Kernels are compiled with LLVM 19. `outboard doctor` says how to get it.
    #[error("{message}")]
    LlvmUnavailable { message: String },
    /// Please report it.
    #[error("its kernel could not be compiled: {message}")]
    LlvmFailed { message: String },
    /// The worker has met a limit on threads or on address space, such as `ulimit -u` or `ulimit -v`.
    #[error("no thread could be started to compile it")]
    NoCompilerThread,
    /// The program's results are not affected. Please report it.
    #[error("Outboard failed on it, which is a bug: {message}")]
    InternalError { message: String },
}
