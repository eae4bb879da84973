//! PNG and JPEG images.

use crate::error::{FileProblem, ImageSize};
use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, GenericImageView, ImageDecoder, ImageReader};
use std::io::Cursor;
use std::path::Path;

/// A judgement: more than a camera's photograph has, and 384 MiB in colour.
const MAX_PIXELS: u64 = 1 << 27;
/// Deflate packs 1,032 bytes into one at best, and a pixel may be one bit.
const MAX_PIXELS_PER_BYTE: u64 = 8 * 1032;
const JPEG: [u8; 2] = [0xff, 0xd8];

/// How a sample holds an image.
#[derive(Clone, Copy)]
pub struct ImageLayout {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
    pub has_channels_last: bool,
}

impl ImageLayout {
    pub fn of(shape: &[usize]) -> Option<ImageLayout> {
        let (channels, height, width, has_channels_last) = match shape[shape.len().saturating_sub(3)..] {
            [channels @ (1 | 3), height, width] => (channels, height, width, false),
            [height, width, channels @ (1 | 3)] => (channels, height, width, true),
            [height, width] => (1, height, width, false),
            _ => return None,
        };
        let is_all = channels * height * width == shape.iter().product::<usize>().max(1);
        is_all.then_some(ImageLayout { channels, height, width, has_channels_last })
    }

    pub fn size(&self) -> ImageSize {
        ImageSize { width: self.width, height: self.height }
    }
}

pub fn is_picture(start: &[u8]) -> bool {
    start.starts_with(b"\x89PNG") || start.starts_with(&JPEG)
}

/// The decoder would fill the rest of a JPEG that is cut short with grey.
fn has_its_end(mut jpeg: &[u8]) -> bool {
    loop {
        jpeg = match jpeg {
            [0xff, 0xda, scans @ ..] => return scans.windows(2).any(|marker| marker == [0xff, 0xd9]),
            [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] => {
                jpeg.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, rest @ ..] => rest,
            [] => return false,
        };
    }
}

/// Also gives the size, as the image is to be shown.
fn open(path: &Path) -> Result<(impl ImageDecoder, ImageSize), FileProblem> {
    let bytes = std::fs::read(path)?;
    if bytes.starts_with(&JPEG) && !has_its_end(&bytes) {
        return Err(FileProblem::CutShort);
    }
    let most = (bytes.len() as u64 * MAX_PIXELS_PER_BYTE).min(MAX_PIXELS);
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if !(1..=most).contains(&(u64::from(width) * u64::from(height))) {
        return Err(FileProblem::ImageTooLarge { width, height, max_pixels: MAX_PIXELS });
    }
    let is_turned = matches!(decoder.orientation(), Ok(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH));
    let [height, width] = if is_turned { [width, height] } else { [height, width] }.map(|len| len as usize);
    Ok((decoder, ImageSize { width, height }))
}

pub fn size(path: &Path) -> Result<ImageSize, FileProblem> {
    open(path).map(|(_, size)| size)
}

/// Gives values from 0 to 255. An image of another size has its middle cut to the layout's proportions, and scaled.
pub fn fill(path: &Path, layout: ImageLayout, values: &mut [f32]) -> Result<(), FileProblem> {
    let (mut decoder, _) = open(path)?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let (width, height) = image.dimensions();
    let (new_width, new_height) = (layout.width as u32, layout.height as u32);
    if (width, height) != (new_width, new_height) {
        let fitting = |len: u32, own: u32, other: u32| (u64::from(len) * u64::from(own) / u64::from(other)).max(1);
        let across = fitting(height, new_width, new_height).min(width.into()) as u32;
        let down = fitting(width, new_height, new_width).min(height.into()) as u32;
        let middle = image.crop_imm((width - across) / 2, (height - down) / 2, across, down);
        image = middle.resize_exact(new_width, new_height, image::imageops::FilterType::CatmullRom);
    }
    let bytes = if layout.channels == 1 { image.into_luma8().into_raw() } else { image.into_rgb8().into_raw() };
    let plane = layout.height * layout.width;
    for (at, byte) in bytes.into_iter().enumerate() {
        let position = if layout.has_channels_last { at } else { at % layout.channels * plane + at / layout.channels };
        values[position] = byte.into();
    }
    Ok(())
}
