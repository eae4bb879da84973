//! Why an engine or a server cannot be set up.

use outboard_engine_fpga::serial::LineError;
use outboard_transport::Address;
use outboard_user_io::{InFile, InvalidVariable};
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Variable(#[from] InvalidVariable),
    #[error(transparent)]
    File(#[from] InFile),
    #[error("{engine} cannot be used: {source}")]
    Unusable { engine: String, source: outboard_transport::Error },
    #[error("the flow places work on a server: name it with --server")]
    NoServer,
    #[error("the server has no engine `{:.40}`; it has {}", asked.escape_debug().to_string(), offered.join(" and "))]
    NoSuchEngine { asked: String, offered: Vec<&'static str> },

    #[error("there is no config folder: name a file with --credential")]
    NoConfigFolder,
    #[error("there is no credential: copy the file that `outboard serve` created to {}", .0.display())]
    NoCredential(PathBuf),
    #[error("the credential {0}")]
    Credential(InFile),
    #[error("cannot listen on {address}: {source}")]
    CannotListen { address: Address, source: io::Error },
    #[error("{0} are being served, and --max-clients allows no more")]
    TooManyClients(usize),
    #[error("this is started by `outboard serve` only")]
    StartedByHand,

    #[error(transparent)]
    Mpi(#[from] outboard_mpi::Error),
    #[error("write `mpirun -n 1 outboard run --server mpi -- PROGRAM : -n N outboard serve --listen mpi`")]
    ClientIsNotFirstRank,
    #[error("rank 0 must be the client: put `outboard run --server mpi` first on the line")]
    ServerIsFirstRank,
    #[error("MPI ranks take one connection, for one engine")]
    RanksAreTaken,

    #[error("--board and --link are for the FPGA: add --engine fpga, or a flow that places work there")]
    FpgaOptionsUnused,
    #[error("there is no board `{}`: name a file, or one of {}", name.display(), known.join(", "))]
    NoSuchBoard { name: PathBuf, known: Vec<&'static str> },
}

/// What is wrong with the value of an option.
#[derive(Debug, thiserror::Error)]
pub enum InvalidOption {
    #[error("write uart:PATH or uart:PATH@BAUD")]
    Link,
    #[error(transparent)]
    Line(#[from] LineError),
    #[error("write OPERATION=N, as in div=20")]
    WeightSyntax,
    #[error("the operations are {}", .0.join(", "))]
    UnknownOperation(Vec<&'static str>),
    #[error("a weight is a whole number up to {0}")]
    WeightValue(u64),
}
