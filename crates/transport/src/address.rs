//! Where a server is.

use std::fmt;
use std::str::FromStr;

const DEFAULT_PORT: u16 = 7431;
const MAX_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A host and a port.
    Tcp(String, u16),
    Shm(String),
    Mpi,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Address, String> {
        const FORMS: &str = "write HOST, HOST:PORT, [IPV6]:PORT, shm, shm:NAME or mpi";
        let (host, rest) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, rest)) => (host, rest),
            None if text.parse::<std::net::Ipv6Addr>().is_ok() => (text, ""),
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        match (host, rest.strip_prefix(':')) {
            ("mpi", None) => Ok(Address::Mpi),
            ("shm", Some(name)) if name.len() > MAX_NAME => Err(format!("a name may have {MAX_NAME} bytes")),
            ("shm", name) => Ok(Address::Shm(name.unwrap_or_default().into())),
            _ if host.is_empty() || host.contains(|c: char| c.is_whitespace() || c == '/') => Err(FORMS.into()),
            (_, None) if rest.is_empty() => Ok(Address::Tcp(host.into(), DEFAULT_PORT)),
            (_, port) => Ok(Address::Tcp(host.into(), port.and_then(|port| port.parse().ok()).ok_or(FORMS)?)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Address::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Address::Tcp(host, port) => write!(f, "{host}:{port}"),
            Address::Shm(name) if name.is_empty() => f.write_str("shm"),
            Address::Shm(name) => write!(f, "shm:{name}"),
            Address::Mpi => f.write_str("mpi"),
        }
    }
}
