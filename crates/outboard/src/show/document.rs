//! Reads any of the files that Outboard writes for people, and tells which kind it is.

use crate::options::Mode;
use crate::report::{FORMAT_VERSION, Report};
use crate::text_file::read_text;
use crate::{infer, summary};
use outboard_flow::Flow;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::Path;

const UNKNOWN: &str = "it is no report of Outboard's: make one with `outboard run --report FILE`";

pub struct Document {
    /// The name of its page's template.
    pub template: &'static str,
    /// With the fields that this build does not know.
    pub fields: Value,
    pub flow: Option<Flow>,
    /// For a terminal.
    pub text: String,
}

fn typed<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|why| format!("the report is damaged: {why}"))
}

fn run(text: &str) -> Result<(String, Option<Flow>), String> {
    let report: Report = typed(text)?;
    if report.regions.iter().flat_map(|region| &region.choice).any(|choice| choice.engines.is_empty()) {
        return Err("the report is damaged: a choice has no engines".into());
    }
    report.flow.iter().try_for_each(Flow::check_size)?;
    Ok((summary::summary(&report, &if report.traced { Mode::Trace(None) } else { Mode::Accelerate }), report.flow))
}

impl Document {
    pub fn read(path: &Path) -> Result<Document, String> {
        let source = read_text(path)?;
        if !source.trim_start().starts_with('{') && path.extension().is_none_or(|ending| ending != "json") {
            let flow = Flow::parse(&source)?;
            let (fields, text) = (serde_json::to_value(&flow).unwrap_or_default(), outboard_flow::to_text(&flow));
            return Ok(Document { template: "flow.html", fields, flow: Some(flow), text });
        }
        let fields: Value = serde_json::from_str(&source).map_err(|why| format!("it is not valid JSON: {why}"))?;
        let version = fields["version"].as_u64().ok_or(UNKNOWN)?;
        if version != u64::from(FORMAT_VERSION) {
            return Err(format!("this Outboard reads version {FORMAT_VERSION}, and not {version}"));
        }
        let has = |field: &str| fields.get(field).is_some();
        let (template, (text, flow)) = match () {
            () if has("modules") => ("hardware.html", (typed::<outboard_synth::Summary>(&source)?.to_string(), None)),
            () if has("inputs") => ("network.html", (typed::<infer::Report>(&source)?.table(), None)),
            () if has("regions") => ("run.html", run(&source)?),
            () => return Err(UNKNOWN.into()),
        };
        Ok(Document { template, fields, flow, text })
    }
}
