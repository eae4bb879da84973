//! Why the catalogue has no kernel for a call to a library.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum CatalogReason {
    /// The function is known, but its entry has no kernel. Give it one in a catalogue file or a flow file of your own.
    #[error("the catalogue has no kernel for it; --catalogue adds your own")]
    NoCatalogueKernel,
    /// The function's kernel does not cover these types or options, and the sentence says which. A catalogue file of
    /// your own can cover them.
    #[error("there is no kernel for {what}")]
    NoKernelForArguments { what: String },
    /// An argument is something else than one two-dimensional `cv::Mat`, such as a `UMat` or a vector.
    #[error("an argument is not a plain `Mat` with two dimensions")]
    ArgumentNotPlainMat,
    /// An image has very few rows or columns, or the call reads no image at all. The library's own code serves it best.
    #[error("its images are too small to gain from a kernel")]
    ImagesTooSmall,
    /// An image holds 16-bit floats, or the distance between its rows is not a whole number of elements.
    #[error("there is no kernel for 16-bit floats, or for rows that do not start on a whole element")]
    UnsupportedImageLayout,
    /// A number that the call is given is a NaN. A kernel might give a NaN with other bits than the library does.
    #[error("an argument is a NaN, whose bits only the library is sure to pass on as it does")]
    NanArgument,
    /// The output is also an input, and the kernel would overwrite pixels that it still needs. Give the call an output
    /// image of its own.
    #[error("there is no kernel for doing it in place; an output image of its own would get one")]
    CallInPlace,
    /// Your kernel for the function has a `require` line that this call does not meet.
    #[error("the call's sizes break the `require` line of its kernel")]
    KernelRequirementNotMet,
    /// Your kernel for the function declares an array with another type, direction or rank than the call's image has.
    #[error("its kernel takes another type of image for `{array}`")]
    KernelImageMismatch { array: String },
    /// The function's template failed for this call's arguments. Correct the line that the sentence names.
    #[error("its template fails at {problem}")]
    TemplateFailed { problem: String },
    /// What the function's template wrote for this call is not a valid kernel. Correct the template.
    #[error("its template gives no kernel: {problem}")]
    TemplateOutputInvalid { problem: String },
    /// The function's kernel cannot be parsed, or its names are not those of the function's arguments.
    #[error("its kernel cannot be used: {problem}")]
    CatalogueKernelInvalid { problem: String },
    /// The flow gives the call a Verilog module, but its results are not all computed alike from a few values.
    #[error("one module can stand only for a call that makes every result from the same 1 to {max_operands} values")]
    VerilogModuleDoesNotFit { max_operands: usize },
}
