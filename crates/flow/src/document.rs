//! Reads the TOML files that users edit. Every error starts with its line.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<i64>>,
}

pub fn at(text: &str, offset: usize, problem: &str) -> String {
    let line = text.as_bytes()[..offset.min(text.len())].iter().filter(|byte| **byte == b'\n').count() + 1;
    format!("line {line}: {problem}")
}

/// The version is looked at first, since a later format's other fields would give misleading errors.
pub fn read<T: DeserializeOwned>(text: &str, version: u32, max_bytes: usize) -> Result<T, String> {
    if text.len() > max_bytes {
        return Err(format!("it is larger than {} MiB", max_bytes >> 20));
    }
    let explain = |error: toml::de::Error| at(text, error.span().map_or(0, |span| span.start), error.message());
    match toml::from_str::<Versioned>(text).map_err(explain)?.version {
        Some(found) if *found.get_ref() == i64::from(version) => toml::from_str(text).map_err(explain),
        Some(found) => Err(at(
            text,
            found.span().start,
            &format!("this Outboard reads version {version}, and not {}", found.get_ref()),
        )),
        None => Err(at(text, 0, &format!("`version = {version}` is missing"))),
    }
}

/// The text of a file as an editor may have saved it: UTF-8 or UTF-16, with any kind of line ends.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.chunks(2).map(|pair| unit([pair[0], pair[pair.len() - 1]])).collect();
        String::from_utf16(&units).map_err(|_| "it is not valid UTF-16".to_owned())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|why| {
            at(&String::from_utf8_lossy(bytes), why.utf8_error().valid_up_to(), "it is not UTF-8 text")
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
