//! Reads a flow file, and checks all in it that needs no catalogue and no program.

use crate::document::{self, AtLine, DocumentError};
use crate::file::{Call, FORMAT_VERSION, Flow, Location};
use outboard_planner::{Engine, Placement};
use serde::Deserialize;
use std::collections::BTreeMap;
use toml::Spanned;

// These limits are judgements. They are far above what a frame loop needs, and bound the time and the memory that a
// damaged file can cost, since drawing and planning compare every call with every buffer.
const MAX_BYTES: usize = 16 << 20;
const MAX_CALLS: usize = 2000;
const MAX_BUFFERS: usize = 4 * MAX_CALLS;
/// Each frame in flight holds its own images. A judgement of how much memory is worth that.
pub const MAX_FRAMES_IN_FLIGHT: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlowError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("a flow may have at most {MAX_CALLS} calls, as many loops, and {MAX_BUFFERS} buffers")]
    TooLarge,
    #[error(transparent)]
    Field(#[from] AtLine<FieldProblem>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldProblem {
    #[error("`frames_in_flight` must be from 1 to {MAX_FRAMES_IN_FLIGHT}")]
    FramesInFlight,
    #[error("`{0}` is not one of the modules in `checksums`")]
    UnknownModule(String),
    #[error("`{0:.60}` is not a module and an offset, such as app+0x1a20")]
    NotALocation(String),
    #[error("there is no buffer `{0:.40}`")]
    UnknownBuffer(String),
    #[error("a call that runs the original cannot have a kernel")]
    KernelForOriginal,
    #[error("a call with Verilog needs `run = \"fpga\"`")]
    VerilogWithoutFpga,
    #[error("a time cannot be negative or infinite")]
    ImpossibleTime,
    #[error("stages count up from 1 in the order of the calls, so this must be {least} or more")]
    StageOutOfOrder { least: usize },
}

/// Where the parts of a flow are in its text.
#[derive(Deserialize)]
struct Spans {
    checksums: Spanned<BTreeMap<String, Spanned<toml::Value>>>,
    frames_in_flight: Option<Spanned<toml::Value>>,
    #[serde(default)]
    calls: Vec<BTreeMap<String, Spanned<toml::Value>>>,
    #[serde(default)]
    loops: Vec<BTreeMap<String, Spanned<toml::Value>>>,
}

/// Puts a problem at the offset that `find` gives. The text is parsed again, since only errors need its spans.
fn locate<P>(text: &str, problem: P, find: impl FnOnce(Spans) -> Option<usize>) -> AtLine<P> {
    AtLine::new(text, toml::from_str(text).ok().and_then(find).unwrap_or(0), problem)
}

impl Flow {
    pub fn parse(text: &str) -> Result<Flow, FlowError> {
        let flow: Flow = document::read(text, FORMAT_VERSION, MAX_BYTES)?;
        flow.check_size()?;
        flow.check_fields(text)?;
        Ok(flow)
    }

    pub fn check_size(&self) -> Result<(), FlowError> {
        if self.calls.len().max(self.loops.len()) > MAX_CALLS || self.buffers.len() > MAX_BUFFERS {
            return Err(FlowError::TooLarge);
        }
        Ok(())
    }

    fn check_fields(&self, text: &str) -> Result<(), AtLine<FieldProblem>> {
        if self.frames_in_flight.is_some_and(|frames| !(1..=MAX_FRAMES_IN_FLIGHT).contains(&frames)) {
            return Err(locate(text, FieldProblem::FramesInFlight, |spans| Some(spans.frames_in_flight?.span().start)));
        }
        for (number, nest) in self.loops.iter().enumerate() {
            let find = |spans: Spans| Some(spans.loops.get(number)?.get("at")?.span().start);
            self.check_location(&nest.at).map_err(|problem| locate(text, problem, find))?;
        }
        let mut latest_stage = 1;
        for (number, call) in self.calls.iter().enumerate() {
            let at = |key: &str, problem: FieldProblem| Flow::at_call(text, number, key, problem);
            self.check_location(&call.at).map_err(|problem| at("at", problem))?;
            for (key, list) in [("reads", &call.reads), ("writes", &call.writes)] {
                let is_unknown = |name: &&str| self.buffers.iter().all(|buffer| buffer.name != *name);
                if let Some(name) = Call::buffers(list).find(is_unknown) {
                    return Err(at(key, FieldProblem::UnknownBuffer(name.into())));
                }
            }
            if call.kernel.is_some() && call.run == Placement::Original {
                return Err(at("kernel", FieldProblem::KernelForOriginal));
            }
            if call.verilog.is_some() && call.run != Placement::On(Engine::Fpga) {
                return Err(at("verilog", FieldProblem::VerilogWithoutFpga));
            }
            if !(call.milliseconds >= 0.0 && call.milliseconds.is_finite()) {
                return Err(at("milliseconds", FieldProblem::ImpossibleTime));
            }
            if call.stage.is_some_and(|stage| stage < latest_stage) {
                return Err(at("stage", FieldProblem::StageOutOfOrder { least: latest_stage }));
            }
            latest_stage = call.stage.unwrap_or(latest_stage);
        }
        Ok(())
    }

    fn check_location(&self, at: &str) -> Result<(), FieldProblem> {
        match Location::parse(at) {
            Some(Location { module, .. }) if self.checksums.contains_key(module) => Ok(()),
            Some(Location { module, .. }) => Err(FieldProblem::UnknownModule(module.into())),
            None => Err(FieldProblem::NotALocation(at.into())),
        }
    }

    /// Puts a problem at the line of one field of a call, in the text that was parsed.
    pub fn at_call<P>(text: &str, number: usize, key: &str, problem: P) -> AtLine<P> {
        locate(text, problem, |spans| Some(spans.calls.get(number)?.get(key)?.span().start))
    }

    /// Puts a problem at the line of a module's checksum, or else at the table of them.
    pub fn at_checksum<P>(text: &str, module: &str, problem: P) -> AtLine<P> {
        locate(text, problem, |Spans { checksums, .. }| {
            Some(checksums.get_ref().get(module).map_or(checksums.span(), Spanned::span).start)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A flow with one call, whose further fields start on line 7.
    fn with_call(fields: &str) -> Result<Flow, FlowError> {
        let head = "version = 1\nprogram = 'app'\nchecksums = { app = '0' }\n";
        Flow::parse(&format!("{head}[[calls]]\nfunction = 'f'\nat = 'app+0x1a'\n{fields}"))
    }

    #[test]
    fn a_flow_reads_back() {
        let flow = with_call("run = 'gpu'\nstage = 2").unwrap();
        assert_eq!(flow.calls[0].location(), Some(Location { module: "app", offset: 0x1a }));
        assert_eq!(Flow::parse(&flow.to_toml()), Ok(flow));
    }

    #[test]
    fn a_problem_names_the_line_of_its_field() {
        for (fields, line, problem) in [
            ("reads = ['src=b9']", 7, FieldProblem::UnknownBuffer("b9".into())),
            ("run = 'original'\nkernel = 'k'", 8, FieldProblem::KernelForOriginal),
            ("verilog = { file = 'v', latency = 1 }", 7, FieldProblem::VerilogWithoutFpga),
            ("milliseconds = nan", 7, FieldProblem::ImpossibleTime),
            ("stage = 0", 7, FieldProblem::StageOutOfOrder { least: 1 }),
            ("[[loops]]\nat = 'other+0x2'", 8, FieldProblem::UnknownModule("other".into())),
            ("[[loops]]\nat = 'app'", 8, FieldProblem::NotALocation("app".into())),
        ] {
            assert_eq!(with_call(fields), Err(AtLine { line, problem }.into()), "{fields}");
        }
        assert!(matches!(with_call("colour = 1"), Err(FlowError::Document(DocumentError::Toml { line: 7, .. }))));
    }

    #[test]
    fn a_later_version_is_refused_before_its_fields_are() {
        let error = Flow::parse("colour = 1\nversion = 2").unwrap_err();
        assert_eq!(error.to_string(), "line 2: this Outboard reads version 1, and not 2");
    }
}
