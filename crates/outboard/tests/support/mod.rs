//! Builds test programs, and runs them without and with Outboard.
#![allow(dead_code, reason = "each test file uses its own part")]

pub mod hardware;
pub mod server;

use serde_json::Value;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const OUTBOARD: &str = env!("CARGO_BIN_EXE_outboard");
/// Installing OpenBLAS changes the system's default, so the reference libraries are named by path.
pub const REFERENCE_BLAS: &str = "/usr/lib/x86_64-linux-gnu/blas:/usr/lib/x86_64-linux-gnu/lapack";

pub const OPENCV: &str = "-I/usr/include/opencv4 -Wl,--as-needed -lopencv_core -lopencv_imgproc -lopencv_videoio";
const NOBODY: u32 = 65534;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub const SIZE: &str = "601";

/// A sandbox with a hot program in it, the program, and what it prints alone.
pub fn hot() -> (Sandbox, String, Output) {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("benches/programs/product_ijk.c"), "gcc -O2", "hot program");
    let plain = sandbox.plain(&[&program, SIZE]);
    (sandbox, program, plain)
}

/// A sandbox with one of the OpenCV benchmarks in it.
pub fn with_opencv(name: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let program =
        sandbox.build(&root().join(format!("benches/programs/{name}.cpp")), &format!("gcc -O2 {OPENCV}"), name);
    (sandbox, program)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn script(sandbox: &Sandbox, name: &str, body: &str) -> String {
    // Written by a child, since a descriptor of ours could be inherited by another test's and keep the file busy.
    sandbox.plain(&["sh", "-c", "printf '%s\\n' \"$1\" > \"$0\"; chmod +x \"$0\"", name, body]);
    sandbox.path(name)
}

pub fn is_root() -> bool {
    std::fs::metadata("/proc/self").unwrap().uid() == 0
}

/// Polls for up to a minute.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A private folder with a cache of its own.
pub struct Sandbox {
    folder: TempDir,
    pub environment: Vec<(String, String)>,
    /// Set when commands run as `nobody`, who may be unable to reach Outboard by its path.
    opened: Option<std::fs::File>,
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
        let config = folder.path().join("config").to_str().unwrap().to_owned();
        let own =
            [("XDG_CONFIG_HOME", config), ("POCL_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/pocl").into())];
        let environment = environment.into_iter().chain(own.map(|(name, value)| (name.into(), value))).collect();
        Sandbox { folder, environment, opened: None }
    }

    /// From now on commands run without root.
    pub fn for_ordinary_user(mut self) -> Sandbox {
        if is_root() {
            std::os::unix::fs::chown(self.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
            self.opened = Some(std::fs::File::open(OUTBOARD).unwrap());
        }
        self
    }

    pub fn with(mut self, name: &str, value: &str) -> Sandbox {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// From now on runs are as a user's: the program does not wait, and a kernel must pay.
    pub fn impatient(mut self) -> Sandbox {
        self.environment.retain(|(name, _)| name != "OUTBOARD_PATIENT");
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    /// `compiler` is a C compiler with flags. C++ and Fortran get the matching one.
    pub fn build(&self, source: &Path, compiler: &str, name: &str) -> String {
        if source.extension().unwrap() == "go" {
            let mut command = self.command("go");
            command.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")).env("GOPATH", self.path("go"));
            let built = command.args(["build", "-o", name]).arg(source).output().expect("go is needed");
            assert!(built.status.success(), "{}", text(&built.stderr));
            return self.path(name);
        }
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
            .args((!words.contains(&"-g")).then_some("-s"))
            .args(["-o", name])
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
        let opened = self.opened.as_ref().filter(|_| program == OUTBOARD);
        let mut command =
            Command::new(opened.map_or(program.into(), |file| format!("/proc/self/fd/{}", file.as_raw_fd())));
        if self.opened.is_some() {
            command.uid(NOBODY).gid(NOBODY);
        }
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
        static RUNS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        let report = self.path(&format!("report{}.json", RUNS.fetch_add(1, std::sync::atomic::Ordering::Relaxed)));
        let output = self.outboard(&[&["run", "--report", &report], options, &["--"], command].concat());
        let text = std::fs::read(report).unwrap_or_default();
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

    pub fn kernel_launches(&self) -> u64 {
        let proved = self.regions().iter().filter(|region| region["way"] != "checked");
        proved.filter_map(|region| region["launches"].as_u64()).sum()
    }

    pub fn chunks(&self) -> u64 {
        self.regions().iter().filter_map(|region| region["chunks"].as_u64()).sum()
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
        let of_regions = self.regions().iter().flat_map(|region| [region, &region["unproved"], &region["unchecked"]]);
        let reasons = of_regions.map(|part| &part["reason"]).chain(self.report["problems"].as_array().unwrap());
        reasons.filter_map(Value::as_str).any(|reason| reason.contains(text))
    }

    /// Panics unless the streams and the status are those of the plain run.
    pub fn like(self, plain: &Output) -> Ran {
        assert_eq!(&self.output, plain, "{:#}", self.report);
        assert!(!self.says("which is a bug"), "{:#}", self.report);
        self
    }
}
