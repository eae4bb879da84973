//! Many files as one list of samples.

use crate::array::{Array, Element, unreadable};
use crate::picture::{self, Frame};
use crate::{Result, in_file, shown};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

enum Content {
    Array(Array),
    /// Its height and width. The pixels are read when they are needed.
    Picture([usize; 2]),
}

/// Files whose headers have been checked.
pub struct Files(Vec<(PathBuf, Content)>);

/// A value `x` of channel `c` becomes `(x * scale - mean[c]) / deviation[c]`. A list of one serves all channels.
#[derive(Clone)]
pub struct Preparation {
    /// By default, 1/255 for bytes and images, and 1 for anything else.
    pub scale: Option<f32>,
    pub mean: Vec<f32>,
    pub deviation: Vec<f32>,
    pub resizes: bool,
}

pub struct Samples {
    files: Files,
    /// For each file, the number of the sample after its last.
    ends: Vec<usize>,
    shape: Vec<usize>,
    preparation: Preparation,
}

fn open(path: &Path) -> Result<Content> {
    let mut reader = BufReader::new(std::fs::File::open(path).map_err(unreadable)?);
    if picture::is_picture(reader.fill_buf().map_err(unreadable)?) {
        return picture::size(path).map(Content::Picture);
    }
    Array::read(reader).map(Content::Array)
}

fn pictures_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).map_err(unreadable)?;
    let mut paths = entries.map(|entry| Ok(entry.map_err(unreadable)?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.') && [".png", ".jpg", ".jpeg"].iter().any(|ending| name.ends_with(ending))
    });
    paths.sort();
    if paths.is_empty() { Err("the folder has no PNG or JPEG files".into()) } else { Ok(paths) }
}

fn without_ones(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|len| *len != 1).collect()
}

impl Files {
    /// A folder stands for its images, in the order of their names.
    pub fn open(paths: &[PathBuf]) -> Result<Files> {
        let mut files = Vec::new();
        for path in paths {
            for path in if path.is_dir() { in_file(path, pictures_in(path))? } else { vec![path.clone()] } {
                files.push((path.clone(), in_file(&path, open(&path))?));
            }
        }
        Ok(Files(files))
    }

    /// The lengths that the first file suggests for a model's input, where the model leaves them open.
    pub fn complete(&self, shape: &[Option<usize>]) -> Vec<usize> {
        let own = match self.0.first().map(|file| &file.1) {
            Some(Content::Array(array)) => array.shape.clone(),
            Some(Content::Picture(size)) if matches!(shape, [_, _, _, Some(1 | 3)]) => vec![size[0], size[1], 1],
            Some(Content::Picture(size)) => size.to_vec(),
            None => Vec::new(),
        };
        let suggested = |axis: usize| (own.len() + axis).checked_sub(shape.len()).map_or(1, |own_axis| own[own_axis]);
        shape.iter().enumerate().map(|(axis, len)| len.unwrap_or_else(|| suggested(axis))).collect()
    }
}

impl Samples {
    /// A file holds one sample of the shape, or several along its first axis. Axes of length 1 may be left out.
    pub fn new(files: Files, shape: &[usize], preparation: Preparation) -> Result<Samples> {
        let count = |content: &Content| match (content, Frame::of(shape)) {
            (Content::Array(array), _) => match &array.shape[..] {
                all if without_ones(all) == without_ones(shape) => Ok(1),
                [count, each @ ..] if without_ones(each) == without_ones(shape) && !each.contains(&0) => Ok(*count),
                all => Err(format!("its shape is {all:?}, and the model takes inputs of shape {shape:?}")),
            },
            (Content::Picture(_), None) => {
                Err(format!("it is an image, and the model takes inputs of shape {shape:?}"))
            }
            (Content::Picture(size), Some(frame)) if preparation.resizes || *size == [frame.height, frame.width] => {
                Ok(1)
            }
            (Content::Picture([height, width]), Some(Frame { height: down, width: across, .. })) => {
                Err(format!("it has {width}×{height} pixels, and the model takes {across}×{down}: add --resize"))
            }
        };
        let mut ends: Vec<usize> = Vec::new();
        for (path, content) in &files.0 {
            ends.push(ends.last().unwrap_or(&0) + in_file(path, count(content))?);
        }
        let samples = Samples { files, ends, shape: shape.into(), preparation };
        let (channels, Preparation { mean, deviation, .. }) = (samples.channels().0, &samples.preparation);
        if [mean, deviation].iter().any(|list| ![1, channels].contains(&list.len())) {
            return Err(format!(
                "--mean and --std take one number, or one for each channel, of which there are {channels}"
            ));
        }
        if samples.count() == 0 { Err("the files hold no inputs".into()) } else { Ok(samples) }
    }

    pub fn count(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The values in one sample.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// How many channels there are, and how many values in a row belong to one.
    fn channels(&self) -> (usize, usize) {
        match Frame::of(&self.shape) {
            Some(Frame { channels, has_channels_last: true, .. }) => (channels, 1),
            Some(Frame { channels, height, width, .. }) => (channels, height * width),
            None => (self.shape.first().copied().unwrap_or(1), self.shape.iter().skip(1).product()),
        }
    }

    /// The sample's file, and the numbers of that file's samples.
    fn locate(&self, number: usize) -> (&(PathBuf, Content), std::ops::Range<usize>) {
        let file = self.ends.partition_point(|end| *end <= number);
        (&self.files.0[file], file.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[file])
    }

    pub fn name(&self, number: usize) -> String {
        let ((path, _), own) = self.locate(number);
        if own.len() == 1 { shown(path) } else { format!("{}[{}]", shown(path), number - own.start) }
    }

    /// `values` has room for one sample.
    pub fn fill(&self, number: usize, values: &mut [f32]) -> Result<()> {
        let ((path, content), own) = self.locate(number);
        let mut has_bytes = true;
        if let Content::Array(array) = content {
            array.fill((number - own.start) * values.len(), values);
            has_bytes = array.element == Element::U8;
        } else if let Some(frame) = Frame::of(&self.shape) {
            in_file(path, picture::fill(path, frame, values))?;
        }
        let Preparation { scale, mean, deviation, .. } = &self.preparation;
        let (scale, full) = scale.map_or((1.0, if has_bytes { 255.0 } else { 1.0 }), |scale| (scale, 1.0));
        let run = if mean.len() == 1 && deviation.len() == 1 { values.len() } else { self.channels().1 };
        for (channel, values) in values.chunks_mut(run.max(1)).enumerate() {
            let (mean, deviation) = (mean[channel % mean.len()], deviation[channel % deviation.len()]);
            values.iter_mut().for_each(|value| *value = (*value * scale / full - mean) / deviation);
        }
        Ok(())
    }
}
