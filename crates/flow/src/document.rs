//! Reads the TOML files that users edit. An error starts with its line, if it has one.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DocumentError {
    #[error("it is larger than {} MiB", .max_bytes >> 20)]
    TooLarge { max_bytes: usize },
    #[error("it is not valid UTF-16")]
    NotUtf16,
    #[error("line {line}: it is not UTF-8 text")]
    NotUtf8 { line: usize },
    /// It is not TOML, or its fields are not those of the format.
    #[error("line {line}: {}", .error.message())]
    Toml { line: usize, error: Box<toml::de::Error> },
    #[error("line {line}: this Outboard reads version {supported}, and not {found}")]
    OtherVersion { line: usize, supported: u32, found: i64 },
    #[error("line 1: `version = {supported}` is missing")]
    NoVersion { supported: u32 },
}

/// A problem that the reader of some format found, and the line that has it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct AtLine<P> {
    pub line: usize,
    pub problem: P,
}

impl<P> AtLine<P> {
    /// `offset` counts bytes of `text`.
    pub fn new(text: &str, offset: usize, problem: P) -> AtLine<P> {
        AtLine { line: line_of(text.as_bytes(), offset), problem }
    }
}

fn line_of(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<i64>>,
}

/// The version is looked at first, since a later format's other fields would give misleading errors.
pub fn read<T: DeserializeOwned>(text: &str, version: u32, max_bytes: usize) -> Result<T, DocumentError> {
    if text.len() > max_bytes {
        return Err(DocumentError::TooLarge { max_bytes });
    }
    let locate = |error: toml::de::Error| DocumentError::Toml {
        line: line_of(text.as_bytes(), error.span().map_or(0, |span| span.start)),
        error: Box::new(error),
    };
    match toml::from_str::<Versioned>(text).map_err(locate)?.version {
        Some(found) if *found.get_ref() == i64::from(version) => toml::from_str(text).map_err(locate),
        Some(found) => Err(DocumentError::OtherVersion {
            line: line_of(text.as_bytes(), found.span().start),
            supported: version,
            found: found.into_inner(),
        }),
        None => Err(DocumentError::NoVersion { supported: version }),
    }
}

/// The text of a file as an editor may have saved it: UTF-8 or UTF-16, with any kind of line ends.
pub fn decode(bytes: &[u8]) -> Result<String, DocumentError> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.chunks(2).map(|pair| unit([pair[0], pair[pair.len() - 1]])).collect();
        String::from_utf16(&units).map_err(|_| DocumentError::NotUtf16)
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes)
            .map_err(|error| DocumentError::NotUtf8 { line: line_of(bytes, error.valid_up_to()) })?
            .into(),
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
