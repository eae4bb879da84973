//! A simulated board behind a pseudo-terminal.

use outboard_engine_fpga::serial::Line;
use outboard_engine_fpga::tools::Store;
use outboard_engine_fpga::{Source, verilate};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStdout, Command, Stdio};

/// Keeps what tools make in a folder.
pub struct Folder(pub &'static str);

impl Folder {
    fn path(&self, recipe: &str) -> String {
        format!("{}/made-{:016x}", self.0, xxhash_rust::xxh3::xxh3_64(recipe.as_bytes()))
    }
}

impl Store for Folder {
    fn load(&self, recipe: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(recipe)).ok()
    }

    fn save(&mut self, recipe: &str, made: &[u8]) {
        let mut file = tempfile::NamedTempFile::new_in(self.0).expect("the folder is there");
        file.write_all(made).ok().and_then(|()| file.persist(self.path(recipe)).ok()).expect("it is writable");
    }
}

pub struct Board {
    process: Child,
    output: BufReader<ChildStdout>,
    pub port: String,
}

/// What has crossed the line so far.
pub struct Counters {
    pub cycles: u64,
    pub bytes: u64,
    pub faults: u64,
}

impl Board {
    /// `hertz` is the rate that the board's clock really has. One byte in `rarity` is dropped or flipped, unless that is zero.
    pub fn new(sources: &[Source], hertz: f64, line: Line, rarity: u32, store: &mut dyn Store) -> Board {
        let executable =
            verilate(sources, include_str!("../../../tests/hardware/board.cpp"), store).expect("the board builds");
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        let path = folder.path().join("board");
        std::fs::write(&path, executable)
            .and_then(|()| std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)))
            .expect("it is writable");
        let arguments =
            [hertz / f64::from(line.baud), f64::from(line.parity as u8), line.stop_bits.into(), rarity.into()];
        let spawn = || {
            Command::new(&path)
                .args(arguments.map(|own| own.to_string()))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
        };
        // The file is busy while another test's child has not yet started its own program.
        let mut process = (0..100_000).find_map(|_| spawn().ok()).expect("the board starts");
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut board = Board { process, output, port: String::new() };
        board.port = board.line();
        board
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).expect("the board answers");
        line.trim().into()
    }

    pub fn counters(&mut self) -> Counters {
        self.process.stdin.as_mut().and_then(|input| input.write_all(b"\n").ok()).expect("the board listens");
        let numbers: Vec<u64> = self.line().split(' ').flat_map(str::parse).collect();
        Counters { cycles: numbers[0], bytes: numbers[1], faults: numbers[2] }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
