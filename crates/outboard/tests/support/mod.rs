//! Builds test programs, and runs them without and with Outboard.
#![allow(dead_code, reason = "each test file uses its own part")]

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use tempfile::TempDir;

pub const OUTBOARD: &str = env!("CARGO_BIN_EXE_outboard");
/// Installing OpenBLAS changes the system's default, so the reference libraries are named by path.
pub const REFERENCE_BLAS: &str = "/usr/lib/x86_64-linux-gnu/blas:/usr/lib/x86_64-linux-gnu/lapack";

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A private folder with a cache of its own.
pub struct Sandbox {
    folder: TempDir,
    pub environment: Vec<(String, String)>,
}

pub struct Ran {
    pub output: Output,
    pub report: Value,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("cache").to_str().unwrap().into();
        // The program waits for the worker, so no result depends on which of them is quicker.
        let environment = vec![("OUTBOARD_CACHE_DIR".into(), cache), ("OUTBOARD_PATIENT".into(), "1".into())];
        Sandbox { folder, environment }
    }

    pub fn with(mut self, name: &str, value: &str) -> Sandbox {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    /// `compiler` is a C compiler with flags. C++ and Fortran get the matching one.
    pub fn build(&self, source: &Path, compiler: &str, name: &str) -> String {
        let mut words: Vec<&str> = compiler.split_whitespace().collect();
        words[0] = match (source.extension().unwrap().to_str().unwrap(), words[0]) {
            ("f90", _) => "gfortran",
            ("cpp", "gcc") => "g++",
            ("cpp", _) => "clang++-19",
            (_, "clang") => "clang-19",
            (_, other) => other,
        };
        let mut command = self.command(words[0]);
        command
            .args(["-s", "-o", name])
            .arg("-I")
            .arg(root().join("benches/programs"))
            .arg(source)
            .args(&words[1..])
            .arg("-lm");
        let built = command.output().unwrap_or_else(|why| panic!("{} is needed: {why}", words[0]));
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        self.path(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).envs(self.environment.iter().cloned()).stdin(Stdio::null());
        command
    }

    pub fn plain(&self, command: &[&str]) -> Output {
        self.command(command[0]).args(&command[1..]).output().unwrap()
    }

    pub fn outboard(&self, arguments: &[&str]) -> Output {
        self.command(OUTBOARD).args(arguments).output().unwrap()
    }

    pub fn aided(&self, options: &[&str], command: &[&str]) -> Ran {
        let report = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        let output =
            self.outboard(&[&["run", "--report", report.path().to_str().unwrap()], options, &["--"], command].concat());
        let text = std::fs::read(report.path()).unwrap();
        Ran { report: serde_json::from_slice(&text).unwrap_or_else(|_| panic!("no report: {output:?}")), output }
    }
}

impl Ran {
    pub fn regions(&self) -> &[Value] {
        self.report["regions"].as_array().unwrap()
    }

    pub fn launches(&self) -> u64 {
        self.regions().iter().filter_map(|region| region["launches"].as_u64()).sum()
    }

    pub fn accelerated_share(&self) -> f64 {
        self.regions()
            .iter()
            .filter(|region| region["status"] == "accelerated")
            .filter_map(|region| region["share"].as_f64())
            .sum()
    }

    /// Whether a reason or a problem in the report holds `text`.
    pub fn says(&self, text: &str) -> bool {
        let reasons =
            self.regions().iter().map(|region| &region["reason"]).chain(self.report["problems"].as_array().unwrap());
        reasons.filter_map(Value::as_str).any(|reason| reason.contains(text))
    }

    /// Panics unless the streams and the status are those of the plain run.
    pub fn like(self, plain: &Output) -> Ran {
        assert_eq!(&self.output, plain, "{:#}", self.report);
        assert!(!self.says("which is a bug"), "{:#}", self.report);
        self
    }
}
