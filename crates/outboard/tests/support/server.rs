//! A running `outboard serve`, and clients of it.

use super::{OUTBOARD, Sandbox, eventually, root};
use outboard_protocol::Stream;
use outboard_transport::{Address, Client, Credential, shm, tls};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

pub const TCP: &str = "127.0.0.1:0";
pub const SHM: &str = "shm";
const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// It has a process group of its own, with the processes that it starts.
pub struct Server {
    pub child: Child,
    pub address: String,
    log: String,
    credential: String,
}

impl Sandbox {
    /// Oclgrind is then the only OpenCL device, and writes what it finds to `oclgrind.log`.
    pub fn with_oclgrind(self) -> Sandbox {
        std::fs::create_dir(self.path("vendors")).unwrap();
        std::fs::write(self.path("vendors/oclgrind.icd"), OCLGRIND).unwrap();
        let (vendors, log) = (self.path("vendors"), self.path("oclgrind.log"));
        self.with("OCL_ICD_VENDORS", &vendors)
            .with("OCLGRIND_DATA_RACES", "1")
            .with("OCLGRIND_UNIFORM_WRITES", "1")
            .with("OCLGRIND_LOG", &log)
    }

    /// OpenCL then has the fault that the variable `FAULT` names.
    pub fn with_faulty_opencl(self) -> Sandbox {
        let compiler = "gcc -shared -fPIC -Wl,--no-as-needed -l:libOpenCL.so.1";
        let library = self.build(&root().join("tests/programs/faulty_opencl.c"), compiler, "faulty.so");
        self.with("OPENCL_DYLIB_PATH", &library)
    }

    /// `link` is `TCP` or `SHM`, and gets an address that no other test has.
    pub fn serve(&self, link: &str, options: &[&str]) -> Server {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test-{}-{}", std::process::id(), STARTED.fetch_add(1, Relaxed));
        let (listen, log) = (if link == SHM { format!("shm:{name}") } else { link.into() }, self.path(&name));
        let (mut command, file) = (self.command(OUTBOARD), std::fs::File::create(&log).unwrap());
        command.args(["serve", "--listen", &listen]).args(options).stdout(file.try_clone().unwrap()).stderr(file);
        let (child, credential) = (command.process_group(0).spawn().unwrap(), self.path("config/outboard/credential"));
        let mut server = Server { child, address: String::new(), log, credential };
        eventually("the server listens", || server.log().contains("serving on") && server.log().ends_with('\n'));
        server.address = server.log().split_whitespace().last().unwrap().into();
        server
    }
}

impl Server {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn stream(&self) -> Box<dyn Stream> {
        let patience = Duration::from_secs(60);
        match self.address.parse().unwrap() {
            Address::Tcp(host, port) => {
                let credential = Credential::parse(&std::fs::read_to_string(&self.credential).unwrap()).unwrap();
                tls::connect(&host, port, &credential, patience).unwrap()
            }
            Address::Shm(name) => shm::connect(shm::reach(&name).unwrap(), patience).unwrap(),
            Address::Mpi => unreachable!(),
        }
    }

    pub fn client(&self, engine: &str) -> Client {
        Client::open(self.stream(), engine, Arc::new(|| ())).unwrap()
    }

    pub fn signal(&self, signal: &str) {
        let group = format!("-{}", self.child.id());
        assert!(
            std::process::Command::new("sh")
                .args(["-c", "kill -s \"$0\" -- \"$1\"", signal, &group])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
