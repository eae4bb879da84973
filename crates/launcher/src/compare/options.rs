//! The options that only `compare` has.

use clap::Args;
use outboard_difference::Pattern;

#[derive(Args)]
pub struct CompareOptions {
    /// Leave out the lines of output and of text files that match this regular expression; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = line_pattern, allow_hyphen_values = true)]
    pub ignore: Vec<Pattern>,
    /// Do not compare the files or folders that match, such as '*.log'; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = file_pattern, conflicts_with = "no_files")]
    pub ignore_file: Vec<glob::Pattern>,
    /// Neither compare the files that the program writes, nor put them back between runs
    #[arg(long)]
    pub no_files: bool,
    /// Run N pairs, and give the median and the spread of their times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub repeat: u16,
}

/// An unset variable in a script must not turn the comparison off.
fn not_empty(text: &str) -> Result<&str, String> {
    if text.is_empty() { Err("it is empty".into()) } else { Ok(text) }
}

fn line_pattern(text: &str) -> Result<Pattern, String> {
    Pattern::new(not_empty(text)?).map_err(|error| error.to_string())
}

fn file_pattern(text: &str) -> Result<glob::Pattern, String> {
    glob::Pattern::new(not_empty(text)?).map_err(|error| error.to_string())
}
