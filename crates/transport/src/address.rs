//! Where a server is.

use std::fmt;
use std::str::FromStr;

const DEFAULT_PORT: u16 = 7431;
/// With its prefix, a name must fit the 107 bytes of a socket's address.
const MAX_NAME: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("write HOST, HOST:PORT, [IPV6]:PORT, shm, shm:NAME or mpi")]
    Malformed,
    #[error("a name may have {MAX_NAME} bytes")]
    NameTooLong,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A host and a port.
    Tcp(String, u16),
    Shm(String),
    Mpi,
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Address, AddressError> {
        let (host, rest) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, rest)) => (host, rest),
            None if text.parse::<std::net::Ipv6Addr>().is_ok() => (text, ""),
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        match (host, rest.strip_prefix(':')) {
            ("mpi", None) => Ok(Address::Mpi),
            ("shm", Some(name)) if name.len() > MAX_NAME => Err(AddressError::NameTooLong),
            ("shm", name) => Ok(Address::Shm(name.unwrap_or_default().into())),
            _ if host.is_empty() || host.contains(|c: char| c.is_whitespace() || c == '/') => {
                Err(AddressError::Malformed)
            }
            (_, None) if rest.is_empty() => Ok(Address::Tcp(host.into(), DEFAULT_PORT)),
            (_, port) => {
                Ok(Address::Tcp(host.into(), port.and_then(|port| port.parse().ok()).ok_or(AddressError::Malformed)?))
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_prints_as_it_parses() {
        for text in ["node:80", "[::1]:7", "shm", "shm:mine", "mpi"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        assert_eq!("::1".parse(), Ok(Address::Tcp("::1".into(), DEFAULT_PORT)));
    }

    #[test]
    fn bad_addresses_are_told_apart() {
        for text in ["", "two words", "node:port", "node:70000", "a/b"] {
            assert_eq!(text.parse::<Address>(), Err(AddressError::Malformed), "{text}");
        }
        assert_eq!(format!("shm:{}", "x".repeat(MAX_NAME + 1)).parse::<Address>(), Err(AddressError::NameTooLong));
    }
}
