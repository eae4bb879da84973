//! What can be wrong with the inputs of a network.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    /// A file's name, or a library's words about it, may hold line breaks. The message has none.
    #[error("{}: {}", printable(.path), .problem.to_string().trim().replace(char::is_control, " "))]
    File { path: PathBuf, problem: FileProblem },
    #[error("--mean and --std take one number, or one for each channel, of which there are {channels}")]
    NormalisationCount { channels: usize },
    #[error("the files hold no inputs")]
    Empty,
}

#[derive(Debug, thiserror::Error)]
pub enum FileProblem {
    #[error("it cannot be read: {0}")]
    Unreadable(std::io::Error),
    #[error("it is cut short")]
    CutShort,
    #[error("it is not a .npy, IDX, PNG or JPEG file")]
    UnknownFormat,
    #[error("the folder has no PNG or JPEG files")]
    NoImages,
    #[error("its .npy header is damaged")]
    DamagedNpyHeader,
    #[error("its type is {0:.20}: save it as float32, float64, uint8 or signed integers")]
    UnsupportedType(String),
    #[error("its type is a structure: save it as float32, float64, uint8 or signed integers")]
    StructuredType,
    #[error("it has {rank} dimensions, and the limit is {limit}")]
    TooManyDimensions { rank: usize, limit: usize },
    #[error("its header claims the shape {shape:?}, which is over the limit of {} GiB", .max_bytes >> 30)]
    ArrayTooLarge { shape: Vec<usize>, max_bytes: usize },
    #[error("its header claims {claimed} bytes of data, and it has {found}")]
    TooLittleData { claimed: usize, found: usize },
    #[error("its header claims {claimed} bytes of data, and it has more")]
    TooMuchData { claimed: usize },
    #[error("its header claims {width}×{height} pixels, over what it can hold or the limit of 2^{}", .max_pixels.ilog2())]
    ImageTooLarge { width: u32, height: u32, max_pixels: u64 },
    #[error("it is cut short, damaged, or not a PNG or JPEG image ({0})")]
    DamagedImage(#[from] image::ImageError),
    #[error("its shape is {found:?}, and the model takes inputs of shape {wanted:?}")]
    OtherShape { found: Vec<usize>, wanted: Vec<usize> },
    #[error("its data is not of {wanted} bytes")]
    OtherLength { wanted: usize },
    #[error("it is an image, and the model takes inputs of shape {wanted:?}")]
    UnexpectedImage { wanted: Vec<usize> },
    #[error("it has {found} pixels, and the model takes {wanted}: add --resize")]
    OtherImageSize { found: ImageSize, wanted: ImageSize },
    #[error("labels must be integers")]
    LabelsNotIntegers,
    #[error("the label `{0:.20}` is not a whole number")]
    LabelNotANumber(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageSize {
    pub width: usize,
    pub height: usize,
}

impl std::fmt::Display for ImageSize {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}×{}", self.width, self.height)
    }
}

impl From<std::io::Error> for FileProblem {
    fn from(error: std::io::Error) -> FileProblem {
        if error.kind() == ErrorKind::UnexpectedEof { FileProblem::CutShort } else { FileProblem::Unreadable(error) }
    }
}

impl FileProblem {
    pub(crate) fn in_file(self, path: &Path) -> DatasetError {
        DatasetError::File { path: path.into(), problem: self }
    }
}

/// A path that is fit for one line of a terminal.
pub(crate) fn printable(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "?")
}
