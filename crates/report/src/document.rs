//! Reads any of the files that Outboard writes for people, and tells which kind it is.

use crate::network::NetworkReport;
use crate::run::{FORMAT_VERSION, Report};
use crate::summary::summary;
use outboard_flow::Flow;
use outboard_user_io::{AnyError, read_text};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
enum InvalidReport {
    #[error("it is not valid JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("it is no report of Outboard's: make one with `outboard run --report FILE`")]
    Unknown,
    #[error("this Outboard reads version {FORMAT_VERSION}, and not {0}")]
    Version(u64),
    #[error("the report is damaged: {0}")]
    Damaged(serde_json::Error),
    #[error("the report is damaged: a choice has no engines")]
    EmptyChoice,
}

pub struct Document {
    /// The name of its page's template.
    pub template: &'static str,
    /// With the fields that this build does not know.
    pub fields: Value,
    pub flow: Option<Flow>,
    /// For a terminal.
    pub text: String,
}

fn typed<T: DeserializeOwned>(text: &str) -> Result<T, InvalidReport> {
    serde_json::from_str(text).map_err(InvalidReport::Damaged)
}

fn run(text: &str) -> Result<(String, Option<Flow>), AnyError> {
    let report: Report = typed(text)?;
    if report.regions.iter().flat_map(|region| &region.choice).any(|choice| choice.engines.is_empty()) {
        return Err(InvalidReport::EmptyChoice.into());
    }
    report.flow.iter().try_for_each(Flow::check_size)?;
    Ok((summary(&report), report.flow))
}

impl Document {
    pub fn read(path: &Path) -> Result<Document, AnyError> {
        let source = read_text(path)?;
        if !source.trim_start().starts_with('{') && path.extension().is_none_or(|ending| ending != "json") {
            let flow = Flow::parse(&source)?;
            let (fields, text) = (serde_json::to_value(&flow).unwrap_or_default(), outboard_flow::to_text(&flow));
            return Ok(Document { template: "flow.html", fields, flow: Some(flow), text });
        }
        let fields: Value = serde_json::from_str(&source).map_err(InvalidReport::NotJson)?;
        let version = fields["version"].as_u64().ok_or(InvalidReport::Unknown)?;
        if version != u64::from(FORMAT_VERSION) {
            return Err(InvalidReport::Version(version).into());
        }
        let has = |field: &str| fields.get(field).is_some();
        let (template, (text, flow)) = match () {
            () if has("modules") => ("hardware.html", (typed::<outboard_synth::Summary>(&source)?.to_string(), None)),
            () if has("inputs") => ("network.html", (typed::<NetworkReport>(&source)?.table(), None)),
            () if has("regions") => ("run.html", run(&source)?),
            () => return Err(InvalidReport::Unknown.into()),
        };
        Ok(Document { template, fields, flow, text })
    }
}
