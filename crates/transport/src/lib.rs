//! Clients, servers and the links between them.
//!
//! Invariants:
//! - A server trusts nothing that it is sent. It runs only [safe](outboard_engine_api::SafeKernel) kernels, within
//!   [`Limits`].
//! - TCP is always authenticated in both directions and encrypted. Shared memory is for the same user only.
//! - Every wait of a client has a deadline.
#![forbid(unsafe_code)]

mod address;
mod client;
mod credential;
mod partition;
mod server;
pub mod shm;
mod split;
pub mod tls;

pub use address::{Address, AddressError};
pub use client::{Client, Connection, Error, OnHeartbeat};
pub use credential::{Credential, CredentialError};
pub use server::{Limits, serve};
pub use split::Split;
