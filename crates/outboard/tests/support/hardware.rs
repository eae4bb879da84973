//! What the tests of hardware share.

use super::{OUTBOARD, Sandbox, root, text};
use outboard_flow::Flow;
use outboard_planner::{Engine, Placement};
use serde_json::Value;

/// HOG's calls in the four tasks of the Courier-FPGA paper.
const TASKS: [usize; 10] = [0, 0, 0, 1, 2, 2, 2, 2, 2, 3];

impl Sandbox {
    /// Simulators and netlists take long, so the tests share a cache. The Python tools are the project's own.
    pub fn for_hardware(self) -> Sandbox {
        let path = format!("{}:{}", std::env::var("PATH").unwrap(), root().join("target/tools/bin").display());
        self.with("OUTBOARD_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/hardware"))
            .with("OUTBOARD_PATIENT", "0")
            .with("PATH", &path)
    }

    /// Traces the command to `app.flow`, and edits that.
    pub fn trace(&self, command: &[&str], edit: impl FnOnce(&mut Flow)) {
        let traced = self
            .command(OUTBOARD)
            .env("OUTBOARD_PATIENT", "1")
            .args(["trace", "--data", "-o", "app.flow"])
            .args(command)
            .output()
            .unwrap();
        assert!(traced.status.success(), "{traced:?}");
        let mut flow = self.flow("app.flow");
        edit(&mut flow);
        std::fs::write(self.path("app.flow"), flow.to_toml()).unwrap();
    }

    pub fn flow(&self, name: &str) -> Flow {
        Flow::parse(&std::fs::read_to_string(self.path(name)).unwrap()).unwrap()
    }

    /// Writes the folder `out`, and gives its summary.
    pub fn synth(&self, file: &str, board: &str, options: &[&str]) -> Value {
        let output = self.outboard(&[&["synth", file, "--board", board, "-o", "out"], options].concat());
        assert!(output.status.success(), "{}", text(&output.stderr));
        serde_json::from_slice(&std::fs::read(self.path("out/resources.json")).unwrap()).unwrap()
    }

    /// The simulated board for the folder `out`.
    pub fn board(&self, rarity: u32) -> outboard_conformance::board::Board {
        self.board_in("out", rarity)
    }

    pub fn board_in(&self, folder: &str, rarity: u32) -> outboard_conformance::board::Board {
        let read = |entry: std::fs::DirEntry| {
            outboard_engine_fpga::Source::new(
                entry.path().file_stem().unwrap().to_str().unwrap(),
                std::fs::read_to_string(entry.path()).unwrap(),
            )
        };
        let mut sources: Vec<_> =
            std::fs::read_dir(self.path(&format!("{folder}/rtl"))).unwrap().flatten().map(read).collect();
        sources.sort_by_key(|source| (source.name != "outboard_top", source.name.clone()));
        let line = outboard_engine_fpga::serial::Line::at(3_000_000);
        outboard_conformance::board::Board::new(
            &sources,
            1e8,
            line,
            rarity,
            &mut outboard_conformance::board::Folder(env!("CARGO_TARGET_TMPDIR")),
        )
    }
}

/// Puts these of HOG's tasks on the FPGA, and gives each task a stage.
pub fn place_tasks(flow: &mut Flow, on_fpga: &[usize]) {
    let calls = flow.calls.iter_mut().skip_while(|call| call.function != "cv::cvtColor");
    for (call, task) in calls.zip(TASKS) {
        call.run = if on_fpga.contains(&task) { Placement::On(Engine::Fpga) } else { Placement::Original };
        call.stage = Some(task + 1);
    }
}
