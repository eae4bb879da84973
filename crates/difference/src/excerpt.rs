//! Picks the lines to show, and makes them readable.

use crate::lines::Line;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Of each output.
const MAX_LINES: usize = 5;
const MAX_SHOWN_BYTES: usize = 160;
/// How much of a long line is shown before the place where it differs.
const LEAD_BYTES: usize = 40;

fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            if letter.is_control() { text.extend(letter.escape_default()) } else { text.push(letter) }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

/// Moves back to where a character of UTF-8 starts.
fn at_character(bytes: &[u8], at: usize) -> usize {
    let starts_character = |at: &usize| bytes.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(3)..=at).rfind(starts_character).unwrap_or(at)
}

fn shown(sign: char, line: &Line, counterpart: Option<&Line>) -> String {
    let bytes = line.bytes.strip_suffix(b"\n").unwrap_or(&line.bytes);
    let same = counterpart.map_or(0, |other| bytes.iter().zip(&other.bytes).take_while(|(a, b)| a == b).count());
    let start = if same + LEAD_BYTES > MAX_SHOWN_BYTES { at_character(bytes, same - LEAD_BYTES) } else { 0 };
    let end = at_character(bytes, bytes.len().min(start + MAX_SHOWN_BYTES));
    let tail = match line.bytes.last() {
        _ if end < bytes.len() => "...",
        Some(b'\n') => "",
        _ if line.is_piece => "...",
        _ => " (no newline)",
    };
    format!("{sign}{}: {}{}{tail}", line.number, if start > 0 { "..." } else { "" }, escaped(&bytes[start..end]))
}

/// Unless `is_whole`, an output goes on after these lines.
pub fn excerpt(windows: [&[Line]; 2], is_whole: bool) -> Vec<String> {
    let [first, second] = windows.map(|lines| lines.iter().map(|line| &line.bytes[..]).collect::<Vec<_>>());
    let (mut text, mut counts) = (Vec::new(), [0; 2]);
    for operation in capture_diff_slices(Algorithm::Myers, &first, &second) {
        let (tag, old, new) = operation.as_tag_tuple();
        // Where the windows are cut, lines have their counterparts outside.
        let is_at_cut = !is_whole && !text.is_empty() && (old.end == first.len() || new.end == second.len());
        if tag == DiffTag::Equal || is_at_cut {
            continue;
        }
        let sides = [&windows[0][old], &windows[1][new]];
        for (side, sign) in ['-', '+'].into_iter().enumerate() {
            let lines = sides[side].iter().enumerate().take(MAX_LINES.saturating_sub(counts[side]));
            text.extend(lines.map(|(at, line)| shown(sign, line, sides[1 - side].get(at))));
            counts[side] += sides[side].len();
        }
    }
    match counts[0] + counts[1] - text.len() {
        0 if is_whole => {}
        0 => text.push("and perhaps more lines".into()),
        1 if is_whole => text.push("and 1 more line".into()),
        rest if is_whole => text.push(format!("and {rest} more lines")),
        _ => text.push("and more lines".into()),
    }
    text
}
