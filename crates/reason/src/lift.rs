//! Why a loop nest could not be proved to be a kernel.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum LiftReason {
    // Loops and their exits
    /// A load gives the pointer or index that a later load goes through, so no iteration can start before the one
    /// before it. Keeping the items in an array, in the order of their use, may help.
    #[error("one load gives the address of the next, as in a linked list or a tree")]
    PointerChasing,
    /// A loop ends when it meets a certain value, as a search does. Such a loop is accelerated only if it rarely ends
    /// that way, or always after the same count.
    #[error("a loop's exit depends on data")]
    ExitDependsOnData,
    /// A loop repeats a calculation until the result passes a test, as in iterating to convergence. Its trip count
    /// cannot be known before it runs.
    #[error("a loop's exit depends on a value that the loop computes, so its trip count is not known beforehand")]
    ExitDependsOnResult,
    /// An inner loop takes its start or its end from an array, and so may have another length each time. Rows that are
    /// padded to one length can be accelerated.
    #[error("an inner loop's bounds are read from an array, as for the rows of a sparse matrix")]
    LoopBoundsFromArray,
    /// A loop tests a variable that is carried from one iteration to the next, but is not known to be a plain counter.
    #[error("a loop's exit depends on a variable that could not be shown to move in fixed steps")]
    ExitNotStrided,
    /// A loop's test may have the product of two counters in it, or a counter that is converted to a float.
    /// A plain comparison of an integer counter with a bound may help.
    #[error("a loop's exit could not be expressed as a linear function of the loop counters")]
    ExitNotLinear,
    /// No iteration was found in which a loop ends. It may count in memory, or wait for another thread.
    #[error("no end could be found for a loop in it")]
    LoopEndNotFound,
    /// A loop's end was found for some iterations of the loops around it, but not for all.
    #[error("a loop in it could not be shown always to end")]
    LoopMayNotEnd,
    /// Each guess at how a loop's variables change was contradicted by the next iteration.
    #[error("no fixed steps were found for its loop counters")]
    StridesNotFound,
    /// A loop's counters seem to move in fixed steps, but may not in every iteration. A counter that can wrap round is
    /// a common cause, and a wider type may help.
    #[error("its loop counters could not be proved to move in fixed steps")]
    StridesNotProved,
    /// The nest is deeper than a kernel can be. The loops inside it are tried instead.
    #[error("it is more than {limit} loops deep")]
    NestTooDeep { limit: usize },

    // Addresses
    /// A value from an array picks the cell that is accessed, as in a histogram, so two iterations may store to the
    /// same cell. Stores through a table are accelerated only if its entries are evenly spaced.
    #[error("an address depends on data")]
    AddressDependsOnData,
    /// An address comes from a variable that is carried from one iteration to the next, but is not known to be a plain
    /// counter. A position that advances only under a condition is one.
    #[error("an address depends on a variable that could not be shown to move in fixed steps")]
    AddressNotStrided,
    /// A subscript may have the product of two counters in it, as in a packed triangular matrix.
    #[error("an address could not be expressed as a linear function of the loop counters")]
    AddressNotLinear,
    /// A look-up's index comes from an array that the nest also stores to, or from a function such as `floor`. It
    /// cannot be checked before the stores are made.
    #[error("an address depends on data that the loop itself changes, or on the result of a library call")]
    AddressDependsOnOwnResults,
    /// The original would fault at an address that is not aligned, and a kernel would not. The address could not be
    /// shown to be aligned.
    #[error("it has a vector access that faults unless aligned, and that may not be")]
    MayBeMisaligned,
    /// No bounds were found for a subscript, so the array's memory cannot be checked before a launch.
    #[error("it is not clear which part of an array it touches")]
    ArrayExtentUnknown,

    // Branches
    /// Conditions on data are nested or combined too deeply to be turned into masks.
    #[error("it has too many branches on data")]
    TooManyBranches,
    /// Two paths through the nest meet again, and it could not be worked out which of them an iteration took.
    #[error("it has an `if` whose condition could not be followed")]
    BranchNotUnderstood,
    /// A branch tests a flag, such as overflow, that is not followed for the instruction that set it.
    #[error("it has a kind of comparison that is not supported")]
    UnsupportedComparison,
    /// The proof rests on a condition that could not be put in terms of what is known when the nest starts.
    #[error("it has a condition that cannot be checked before the loop starts")]
    ConditionNotCheckable,
    /// A branch is left to the original, and what follows it is safe only if it is known beforehand not to be taken.
    /// Its condition depends on what the nest computes or looks up.
    #[error("a rare branch in it would have to be checked before it starts, and cannot be")]
    RareBranchNotCheckable,

    // Calls
    /// The function may do I/O, allocate or keep state. Of the C library, only `memset`, `memcpy`, `memmove` and the
    /// common mathematical functions are understood. Moving the call out of the loop helps.
    #[error("it calls `{function}`, whose effects are unknown")]
    UnknownCall { function: String },
    /// A call into another library was followed, and the obstacle lies there.
    #[error("it calls `{function}`, and there {obstacle}")]
    ObstacleInLibrary { function: String, obstacle: Box<LiftReason> },
    /// A pointer leads into the C library, or to code that was generated while the program ran or whose file cannot be
    /// read.
    #[error("it calls through a pointer into code that cannot be followed")]
    PointerToUnknownCode,
    /// A virtual call, a call through a pointer or a `switch` must go to one place for the whole nest.
    #[error("the function or `switch` case that it picks may change from one iteration to the next")]
    TargetMayVary,
    /// Calls are inlined for the proof, which a recursive one cannot be.
    #[error("it makes a recursive call")]
    RecursiveCall,
    /// Calls are inlined for the proof only to a certain depth. A build with more inlining may help.
    #[error("its calls are nested too deep to follow")]
    CallsTooDeep,
    /// Calls are inlined for the proof only up to a certain size, for each function and in all.
    #[error("the functions that it calls are too long to follow")]
    CalleesTooLong,
    /// The file does not say where a called function ends. Building it with `-fasynchronous-unwind-tables` helps.
    #[error("it calls a function that has no unwind tables")]
    CalleeWithoutUnwindTables,
    /// No way was found from a call back into the loop, or the function may change its own return address.
    #[error("a function that it calls does not return in a way that can be followed")]
    ReturnNotFollowed,
    /// The code goes on in another function, or in bytes that are no valid instructions, or it traps.
    #[error("it traps, or jumps to code that cannot be followed")]
    JumpNotFollowed,
    /// What a system call does cannot be part of a kernel. Moving it out of the loop helps.
    #[error("it makes a system call")]
    SystemCall,
    /// The code reads a register after a library call, although the calling convention lets the call change it.
    #[error("it relies on a value that a call in it may overwrite")]
    UsesClobberedRegister,

    // Copies and fills
    /// The length that `memcpy`, `memset` or a string instruction gets is carried from one iteration to the next, but
    /// is not known to be a plain counter.
    #[error("the length of a copy or fill depends on a variable that could not be shown to move in fixed steps")]
    CopyLengthNotStrided,
    /// The length that `memcpy`, `memset` or a string instruction gets cannot be known before the nest runs.
    #[error("the length of a copy or fill could not be expressed as a linear function of the loop counters")]
    CopyLengthNotLinear,
    /// The length that `memcpy`, `memset` or a string instruction gets could not be shown to be zero or more.
    #[error("the length of a copy or fill may be negative")]
    CopyLengthMayBeNegative,
    /// `memset` is understood only with the same byte in all iterations.
    #[error("it fills memory with a byte that may vary")]
    FillByteMayVary,
    /// `memmove` is understood only as a copy from one array to another.
    #[error("it calls `memmove`, and copies within one array")]
    MoveWithinArray,

    // Instructions
    /// Kernels have no 80-bit arithmetic. Using `double` in place of `long double`, or building with `-mfpmath=sse`,
    /// helps.
    #[error("it uses x87 (long double) arithmetic")]
    LongDoubleArithmetic,
    /// Atomic operations must happen in the original's order, so the loop is left as it is.
    #[error("it uses atomic operations, which other threads may be watching")]
    AtomicOperation,
    /// Mask, MMX and tile registers are not followed. The same source usually works when it is built for AVX2.
    #[error("it uses AVX-512 masks, MMX or AMX, which are not supported: try a build for AVX2")]
    UnsupportedRegisters,
    /// Only instructions whose meaning has been compared with the processor are accepted. Other compiler options may
    /// avoid this one.
    #[error("it uses the instruction `{mnemonic}`, which is not supported")]
    UnsupportedInstruction { mnemonic: String },
    /// The instruction is accepted, but not with these operands or prefixes. Other compiler options may avoid them.
    #[error("it uses the instruction `{mnemonic}` in a way that is not supported")]
    UnsupportedOperands { mnemonic: String },
    /// An integer division traps if the divisor is zero or the quotient overflows. It is accepted only with a divisor
    /// that stays the same throughout the nest.
    #[error("it has an integer division that could not be shown never to trap")]
    DivisionMayTrap,
    /// A vector shuffle is accepted only if its order is a constant, or is set before the nest.
    #[error("it shuffles the lanes of a vector in an order that may vary")]
    ShuffleMayVary,

    // What varies between calls and iterations
    /// A kernel takes a limited number of sizes and bounds as parameters.
    #[error("too many of its sizes vary")]
    TooManySizes,
    /// An integer that decides a branch or a subscript changes by more than any size could.
    #[error("it computes with an integer that varies too widely, such as the distance between two separate arrays")]
    IntegerVariesTooWidely,
    /// A factor, a divisor or a stride must have one value for a kernel to be made.
    #[error("a value that must be fixed, such as the length of its arrays' rows, varies")]
    FixedValueVaries,

    // The call that the proof started from
    /// A kernel was found, but its guard refused the very call that it was made for.
    #[error("what the proof must assume, such as arrays that do not overlap, does not hold in this run")]
    AssumptionsDoNotHold,
    /// In the call that was examined, an array that is written shares memory with another array or with a variable of
    /// the loop. Separate buffers for input and output may help.
    #[error("its arrays overlap each other or its loop variables")]
    ExaminedArraysOverlap,
    /// In the call that was examined, a variable, a table or an array of the nest could not be read.
    #[error("some of the memory that it would use cannot be read")]
    ExaminedMemoryUnreadable,
    /// A kernel borrows `errno` while it runs, and in the call that was examined the nest itself uses it.
    #[error("it reads or sets `errno`")]
    ExaminedCallUsesErrno,
    /// In the call that was examined, a constant factor is a NaN. The compiler has ordered the operands differently in
    /// different iterations, which decides the payload of the result.
    #[error("one of its factors is a NaN, and which of two NaNs survives depends on the iteration")]
    ExaminedFactorIsNan,

    // Turning the proof into a kernel
    /// The nest's only results are in registers or local variables, so there is no independent work to share. The loop
    /// around it may have some.
    #[error("it stores to no array, so it is at most one long sum or search, whose order must be kept")]
    StoresNothing,
    /// The code after the nest reads variables that only some iterations set, and a kernel could not deliver them.
    #[error("it leaves variables behind whose last values could not be worked out")]
    LastValuesUnknown,
    /// A value is kept in a register across loops in a way that could not be turned into a temporary array.
    #[error("it uses a value whose origin could not be found")]
    ValueOriginUnknown,
    /// Its variables have different definitions in so many parts of the nest that the kernel would be too long.
    #[error("its variables are set in too many different ways")]
    TooManyCases,
    /// Too many values would have to be kept from one statement or iteration to another.
    #[error("it needs too many temporary variables")]
    TooManyTemporaries,
    /// Two variables that are carried from one iteration to the next lie in the same register or stack slot.
    #[error("it carries variables that partly share a register or a stack slot")]
    VariablesShareStorage,
    /// One result is computed by a chain of hundreds of operations. A build with less unrolling may help.
    #[error("an expression in it is too long")]
    ExpressionTooLong,
    /// The kernel would have hundreds of statements. A build with less unrolling may help.
    #[error("it has too many statements")]
    LiftedKernelTooLong,
    /// The iterations of a statement could not be written as loops with a start and an end.
    #[error("a loop's bounds are too involved")]
    LoopBoundsTooInvolved,
    /// Every kernel is checked again, apart from its proof, for types and for subscripts in bounds. This one did not
    /// pass, and is not used.
    #[error("its kernel failed verification: {detail}")]
    LiftedKernelUnverified { detail: String },

    // The budget of a proof
    /// The nest, with the functions that it calls, has too many instructions and paths. The loops inside it are tried
    /// instead.
    #[error("it is too large to analyse")]
    TooLargeToAnalyse,
    /// Each failed proof suggested another, until the limit on attempts was reached.
    #[error("no proof was found in {attempts} attempts")]
    TooManyProofAttempts { attempts: usize },
    /// The proof was stopped at its limit of processor time. A loop that runs for ten seconds more gets a longer one.
    #[error("proving it took over {millis} ms")]
    ProofTimedOut { millis: u64 },
    /// The library that reasons about sets of iterations reported an error.
    #[error("the solver could not handle it ({detail})")]
    ProofSolverFailed { detail: String },
}
