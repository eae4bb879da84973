//! Many files as one list of samples.

use crate::array::Array;
use crate::error::{DatasetError, FileProblem, ImageSize, printable};
use crate::header::Element;
use crate::picture::{self, ImageLayout};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

enum Content {
    Array(Array),
    /// The pixels are read when they are needed.
    Picture(ImageSize),
}

struct InputFile {
    path: PathBuf,
    content: Content,
}

/// Files whose headers have been checked.
pub struct Files(Vec<InputFile>);

/// A value `x` of channel `c` becomes `(x * scale - mean[c]) / deviation[c]`. A list of one serves all channels.
#[derive(Clone)]
pub struct Preparation {
    /// By default, 1/255 for bytes and images, and 1 for anything else.
    pub scale: Option<f32>,
    pub mean: Vec<f32>,
    pub deviation: Vec<f32>,
    pub resizes: bool,
}

pub struct Dataset {
    files: Files,
    /// For each file, the number of the sample after its last.
    ends: Vec<usize>,
    shape: Vec<usize>,
    preparation: Preparation,
}

struct Channels {
    count: usize,
    /// How many consecutive values of a sample belong to one channel.
    run: usize,
}

fn open(path: &Path) -> Result<Content, FileProblem> {
    let mut reader = BufReader::new(std::fs::File::open(path)?);
    if picture::is_picture(reader.fill_buf()?) {
        return picture::size(path).map(Content::Picture);
    }
    Array::read(reader).map(Content::Array)
}

fn pictures_in(folder: &Path) -> Result<Vec<PathBuf>, FileProblem> {
    let entries = std::fs::read_dir(folder)?;
    let mut paths = entries.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.') && [".png", ".jpg", ".jpeg"].iter().any(|ending| name.ends_with(ending))
    });
    paths.sort();
    if paths.is_empty() { Err(FileProblem::NoImages) } else { Ok(paths) }
}

fn without_ones(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|len| *len != 1).collect()
}

impl Files {
    /// A folder stands for its images, in the order of their names.
    pub fn open(paths: &[PathBuf]) -> Result<Files, DatasetError> {
        let mut files = Vec::new();
        for path in paths {
            let paths = if path.is_dir() { pictures_in(path) } else { Ok(vec![path.clone()]) };
            for path in paths.map_err(|problem| problem.in_file(path))? {
                let content = open(&path).map_err(|problem| problem.in_file(&path))?;
                files.push(InputFile { path, content });
            }
        }
        Ok(Files(files))
    }

    /// The lengths that the first file suggests for a model's input, where the model leaves them open.
    pub fn complete(&self, shape: &[Option<usize>]) -> Vec<usize> {
        let own = match self.0.first().map(|file| &file.content) {
            Some(Content::Array(array)) => array.shape.clone(),
            Some(Content::Picture(size)) if matches!(shape, [_, _, _, Some(1 | 3)]) => vec![size.height, size.width, 1],
            Some(Content::Picture(size)) => vec![size.height, size.width],
            None => Vec::new(),
        };
        let suggested = |axis: usize| (own.len() + axis).checked_sub(shape.len()).map_or(1, |own_axis| own[own_axis]);
        shape.iter().enumerate().map(|(axis, len)| len.unwrap_or_else(|| suggested(axis))).collect()
    }
}

impl Dataset {
    /// A file holds one sample of the shape, or several along its first axis. Axes of length 1 may be left out.
    pub fn new(files: Files, shape: &[usize], preparation: Preparation) -> Result<Dataset, DatasetError> {
        let count = |content: &Content| match (content, ImageLayout::of(shape)) {
            (Content::Array(array), _) => match &array.shape[..] {
                all if without_ones(all) == without_ones(shape) => Ok(1),
                [count, each @ ..] if without_ones(each) == without_ones(shape) && !each.contains(&0) => Ok(*count),
                all => Err(FileProblem::OtherShape { found: all.into(), wanted: shape.into() }),
            },
            (Content::Picture(_), None) => Err(FileProblem::UnexpectedImage { wanted: shape.into() }),
            (Content::Picture(size), Some(layout)) if preparation.resizes || *size == layout.size() => Ok(1),
            (Content::Picture(size), Some(layout)) => {
                Err(FileProblem::OtherImageSize { found: *size, wanted: layout.size() })
            }
        };
        let mut ends: Vec<usize> = Vec::new();
        for InputFile { path, content } in &files.0 {
            ends.push(ends.last().unwrap_or(&0) + count(content).map_err(|problem| problem.in_file(path))?);
        }
        let samples = Dataset { files, ends, shape: shape.into(), preparation };
        let (channels, Preparation { mean, deviation, .. }) = (samples.channels().count, &samples.preparation);
        if [mean, deviation].iter().any(|list| ![1, channels].contains(&list.len())) {
            return Err(DatasetError::NormalisationCount { channels });
        }
        if samples.count() == 0 { Err(DatasetError::Empty) } else { Ok(samples) }
    }

    pub fn count(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The values in one sample.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    fn channels(&self) -> Channels {
        match ImageLayout::of(&self.shape) {
            Some(ImageLayout { channels, has_channels_last: true, .. }) => Channels { count: channels, run: 1 },
            Some(ImageLayout { channels, height, width, .. }) => Channels { count: channels, run: height * width },
            None => {
                Channels { count: self.shape.first().copied().unwrap_or(1), run: self.shape.iter().skip(1).product() }
            }
        }
    }

    /// The sample's file, and the numbers of that file's samples.
    fn locate(&self, number: usize) -> (&InputFile, Range<usize>) {
        let file = self.ends.partition_point(|end| *end <= number);
        (&self.files.0[file], file.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[file])
    }

    pub fn name(&self, number: usize) -> String {
        let (InputFile { path, .. }, own) = self.locate(number);
        if own.len() == 1 { printable(path) } else { format!("{}[{}]", printable(path), number - own.start) }
    }

    /// `values` has room for one sample.
    pub fn fill(&self, number: usize, values: &mut [f32]) -> Result<(), DatasetError> {
        let (InputFile { path, content }, own) = self.locate(number);
        let mut has_bytes = true;
        if let Content::Array(array) = content {
            array.fill((number - own.start) * values.len(), values);
            has_bytes = array.element == Element::U8;
        } else if let Some(layout) = ImageLayout::of(&self.shape) {
            picture::fill(path, layout, values).map_err(|problem| problem.in_file(path))?;
        }
        let Preparation { scale, mean, deviation, .. } = &self.preparation;
        let (scale, full) = scale.map_or((1.0, if has_bytes { 255.0 } else { 1.0 }), |scale| (scale, 1.0));
        let run = if mean.len() == 1 && deviation.len() == 1 { values.len() } else { self.channels().run };
        for (channel, values) in values.chunks_mut(run.max(1)).enumerate() {
            let (mean, deviation) = (mean[channel % mean.len()], deviation[channel % deviation.len()]);
            values.iter_mut().for_each(|value| *value = (*value * scale / full - mean) / deviation);
        }
        Ok(())
    }
}
