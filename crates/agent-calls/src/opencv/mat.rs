//! OpenCV 4.6's matrices and argument wrappers, as they lie in memory.

use crate::abi::invoke_with;
use crate::list::List;
use outboard_agent_process::memory;
use outboard_contract::hook::OpenCv;
use outboard_contract::{Buffer, Footprint, Image, MAX_MARGIN};
use outboard_os::Mapping;
use std::sync::atomic::{AtomicI32, Ordering::*};

const MAGIC: i32 = 0x42ff_0000;
const TYPE_MASK: i32 = 0xfff;
const CONTINUOUS: i32 = 1 << 14;
const SUBMATRIX: i32 = 1 << 15;
/// Where the shared record of a matrix's memory counts its users.
const REFERENCE_COUNT: usize = 20;
/// Where it points at the allocator that will free the memory.
const ALLOCATOR: usize = 8;
/// Vector code may read a little beyond the last row.
const SLACK_BYTES: usize = 64;
const AVX2_AND_FMA: [u64; 2] = [11, 12];

pub static LIBRARIES: List<OpenCv> = List::new();

pub fn opencv() -> Option<&'static OpenCv> {
    LIBRARIES.iter().next()
}

/// Whether OpenCV now runs the code that the catalogue describes.
pub fn has_known_dispatch() -> bool {
    let asks = |function: u64, feature: u64| {
        // SAFETY: these take a number or nothing, and give a `bool`.
        unsafe { invoke_with(function, &[feature]) }.is_some_and(|answer| answer[0] as u8 != 0)
    };
    opencv().is_some_and(|opencv| {
        AVX2_AND_FMA.iter().all(|feature| asks(opencv.has_hardware, *feature)) && !asks(opencv.uses_ipp, 0)
    })
}

/// Whether the agent may work on this memory. A fault must be the library's own. And what is written must not be
/// shared, as it may then be another argument's memory too, at another address.
pub fn is_safe(footprint: &Footprint, writes: bool, is_from_heap: bool) -> bool {
    if footprint.start <= 0 || footprint.end >= 1 << 56 {
        return false;
    }
    let pages = footprint.pages();
    if writes {
        memory::is_all_writable(pages.clone()) && (is_from_heap || memory::is_private(pages))
    } else {
        memory::is_all_readable(pages)
    }
}

#[repr(C)]
#[derive(Clone)]
pub struct Mat {
    flags: i32,
    dims: i32,
    rows: i32,
    cols: i32,
    pub data: usize,
    data_start: usize,
    data_end: usize,
    data_limit: usize,
    allocator: usize,
    /// Null if the memory is the program's own.
    shared: usize,
    /// These two point into the header itself.
    sizes: usize,
    steps: usize,
    own_steps: [usize; 2],
}

/// `cv::_InputArray` and `cv::_OutputArray`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Wrapper {
    flags: u32,
    pub object: usize,
    size: [i32; 2],
}

pub enum Wrapped<'a> {
    Nothing,
    Mat(&'a Mat),
    /// A `Scalar`, a `Matx` or a number, and its address.
    Fixed(Image, usize),
    Other,
}

impl Wrapper {
    const KIND: u32 = 31 << 16;
    const MAT: u32 = 1 << 16;
    const MATX: u32 = 2 << 16;
    const FIXED_SIZE: u32 = 1 << 30;
    const FIXED_TYPE: u32 = 1 << 31;
    const READ_AND_WRITE: u32 = 3 << 24;

    pub fn around(mat: &Mat, is_fixed: bool) -> Wrapper {
        let fixed = if is_fixed { Self::FIXED_TYPE | (mat.flags & TYPE_MASK) as u32 } else { 0 };
        Wrapper {
            flags: Self::MAT | Self::READ_AND_WRITE | fixed,
            object: std::ptr::from_ref(mat) as usize,
            size: [0; 2],
        }
    }

    pub fn fixes_type(&self) -> bool {
        self.flags & Self::FIXED_TYPE != 0
    }

    /// Whether `create` may give the matrix another size or type.
    pub fn is_free(&self) -> bool {
        self.flags & (Self::FIXED_TYPE | Self::FIXED_SIZE) == 0
    }

    /// # Safety
    /// OpenCV made the wrapper, and what it wraps lives for `'a`.
    pub unsafe fn open<'a>(&self) -> Wrapped<'a> {
        let [cols, rows] = self.size.map(|len| len.max(0) as usize);
        match self.flags & Self::KIND {
            0 => Wrapped::Nothing,
            // SAFETY: the caller's promise.
            Self::MAT => Wrapped::Mat(unsafe { &*(self.object as *const Mat) }),
            Self::MATX => Wrapped::Fixed(
                Image { rows, cols, kind: (self.flags as i32 & TYPE_MASK) as u16, ..Image::default() }.dense(),
                self.object,
            ),
            _ => Wrapped::Other,
        }
    }

    /// Makes the matrix fit `image`, as OpenCV's functions do first. False if that throws.
    ///
    /// # Safety
    /// It is an output that wraps a live matrix.
    pub unsafe fn create(&self, image: &Image) -> bool {
        let arguments =
            [std::ptr::from_ref(self) as u64, image.rows as u64, image.cols as u64, image.kind.into(), u64::MAX, 0, 0];
        // SAFETY: the caller's promise, and these are `create`'s arguments with their defaults.
        opencv().and_then(|opencv| unsafe { invoke_with(opencv.create, &arguments) }).is_some()
    }
}

impl Mat {
    pub fn kind(&self) -> u16 {
        (self.flags & TYPE_MASK) as u16
    }

    pub fn is_empty(&self) -> bool {
        self.data == 0 && self.dims <= 2
    }

    /// Whether OpenCV allocated the pixels, and so keeps them while there is a reference.
    pub fn is_counted(&self) -> bool {
        self.shared != 0
    }

    /// Whether OpenCV's own allocator counts the pixels. The program's would notice when they are freed.
    pub fn is_standard(&self) -> bool {
        // SAFETY: the record lives while this header refers to it, and its allocator has virtual functions.
        let method = || unsafe { ***((self.shared + ALLOCATOR) as *const *const *const u64) };
        let is_opencvs = |opencv: &OpenCv| opencv.pools.iter().any(|&(start, end)| (start..end).contains(&method()));
        self.is_counted() && opencv().is_some_and(is_opencvs)
    }

    pub fn is_safe(&self, is_output: bool) -> bool {
        let Some(image) = self.image() else { return false };
        let footprint = Buffer { is_output, ..Buffer::input(image, self.data as u64) }.footprint();
        is_safe(&footprint, is_output, self.is_standard())
    }

    /// `None` unless it is a matrix of two dimensions with pixels.
    pub fn image(&self) -> Option<Image> {
        if self.dims != 2 || self.rows <= 0 || self.cols <= 0 || self.data == 0 {
            return None;
        }
        let (rows, cols, pitch) = (self.rows as usize, self.cols as usize, self.own_steps[0]);
        let image =
            Image { rows, cols, kind: self.kind(), pitch, margins: [0; 4], is_part: self.flags & SUBMATRIX != 0 };
        let (pixel, offset, whole) = (
            image.row_bytes() / cols,
            self.data.checked_sub(self.data_start)?,
            self.data_end.checked_sub(self.data_start)?,
        );
        if pitch < image.row_bytes() || (self.flags & CONTINUOUS != 0) != (pitch == image.row_bytes()) && rows > 1 {
            return None;
        }
        let (top, left) = (offset / pitch, offset % pitch / pixel);
        let whole_rows = (whole.saturating_sub((left + cols) * pixel) / pitch + 1).max(top + rows);
        let whole_cols = (whole.saturating_sub(pitch * (whole_rows - 1)) / pixel).max(left + cols);
        Some(Image {
            margins: [top, whole_rows - top - rows, left, whole_cols - left - cols]
                .map(|margin| margin.min(MAX_MARGIN)),
            ..image
        })
    }

    pub fn fits(&self, wanted: &Image) -> bool {
        self.image().is_some_and(|image| image.dense() == wanted.dense())
    }

    /// # Safety
    /// The pixels live while the rows are used, and nothing writes them meanwhile.
    pub unsafe fn rows<'a>(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (image, data) = (self.image().unwrap_or_default(), self.data);
        // SAFETY: the caller's promise.
        (0..image.rows).map(move |row| unsafe {
            std::slice::from_raw_parts((data + row * image.pitch) as *const u8, image.row_bytes())
        })
    }

    /// # Safety
    /// `self` fits `source` and is apart from it, and nothing else uses its pixels meanwhile.
    pub unsafe fn fill_from(&self, source: &Mat) {
        // SAFETY: the caller's promise.
        unsafe {
            for (at, row) in source.rows().enumerate() {
                std::ptr::copy_nonoverlapping(row.as_ptr(), (self.data + at * self.own_steps[0]) as *mut u8, row.len());
            }
        }
    }

    fn references(&self) -> Option<&AtomicI32> {
        // SAFETY: the record lives while this header refers to it, and OpenCV changes the count atomically too.
        self.is_counted().then(|| unsafe { AtomicI32::from_ptr((self.shared + REFERENCE_COUNT) as *mut i32) })
    }
}

/// A header of the agent's own. It keeps counted pixels alive.
pub struct Held {
    header: Box<Mat>,
    /// Pixels from the program's allocator would come back to the program, with their contents.
    own_pixels: Option<Mapping>,
}

impl Held {
    /// The matrix has at most two dimensions.
    pub fn new(mat: &Mat) -> Held {
        let mut own = Box::new(mat.clone());
        own.sizes = (&raw const own.rows) as usize;
        own.steps = (&raw const own.own_steps) as usize;
        own.references().map(|count| count.fetch_add(1, AcqRel));
        Held { header: own, own_pixels: None }
    }

    pub fn empty() -> Held {
        // SAFETY: every field is a number.
        Held::new(&Mat { flags: MAGIC, ..unsafe { std::mem::zeroed() } })
    }

    /// A header for dense bytes that the caller keeps alive.
    pub fn over(image: &Image, data: usize) -> Held {
        let end = data + image.rows * image.pitch;
        Held::new(&Mat {
            flags: MAGIC | CONTINUOUS | i32::from(image.kind),
            dims: 2,
            rows: image.rows as i32,
            cols: image.cols as i32,
            data,
            data_start: data,
            data_end: end,
            data_limit: end,
            allocator: 0,
            shared: 0,
            sizes: 0,
            steps: 0,
            own_steps: [image.pitch, image.row_bytes() / image.cols.max(1)],
        })
    }

    /// The wrapper through which OpenCV may change this header.
    pub fn as_output(&mut self) -> Wrapper {
        Wrapper { object: (&raw mut *self.header) as usize, ..Wrapper::around(&self.header, false) }
    }

    /// Gives it pixels of its own for `image`. False if there is no memory.
    pub fn create(&mut self, image: &Image) -> bool {
        if !self.fits(image) {
            let Some(pixels) = Mapping::private(image.rows * image.row_bytes() + SLACK_BYTES) else { return false };
            *self = Held::over(&image.dense(), pixels.address());
            self.own_pixels = Some(pixels);
        }
        true
    }
}

impl std::ops::Deref for Held {
    type Target = Mat;
    fn deref(&self) -> &Mat {
        &self.header
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(opencv) = opencv().filter(|_| self.is_counted()) {
            // SAFETY: the header is valid, and holds one reference.
            unsafe { invoke_with(opencv.destroy, &[(&raw mut *self.header) as u64]) };
        }
    }
}
