//! Frames on a stream of bytes: a 32-bit length, then a message in postcard's encoding.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, BufRead, ErrorKind, Read, Write};

pub const VERSION: u32 = 2;
/// It bounds what a stranger can make a server allocate. A judgement: the contents of arrays travel outside frames.
const MAX_FRAME_BYTES: usize = 8 << 20;
const MAGIC: [u8; 8] = *b"outboard";

/// One end of a link. Writes may wait for a flush, and every wait has a deadline.
pub trait Stream: BufRead + Write + Send {}

impl<T: BufRead + Write + Send> Stream for T {}

/// It reaches callers inside an [`io::Error`] of the kind `InvalidData`, as it breaks a stream like any other failure.
#[derive(Debug, thiserror::Error)]
enum FrameError {
    #[error("the other side does not speak Outboard's protocol; check the address")]
    OtherProtocol,
    #[error(
        "the other side speaks version {found} of the protocol, and this one {VERSION}; use the same Outboard on both"
    )]
    OtherVersion { found: u32 },
    #[error("a frame of {bytes} bytes is over the limit of {} MiB", MAX_FRAME_BYTES >> 20)]
    TooLong { bytes: usize },
    #[error("a frame holds no valid message")]
    NoMessage,
    #[error("{0}")]
    Unencodable(postcard::Error),
}

impl From<FrameError> for io::Error {
    fn from(error: FrameError) -> io::Error {
        io::Error::new(ErrorKind::InvalidData, error)
    }
}

fn check_length(bytes: usize) -> Result<(), FrameError> {
    if bytes > MAX_FRAME_BYTES { Err(FrameError::TooLong { bytes }) } else { Ok(()) }
}

/// Each side starts with this.
pub fn greet(to: &mut (impl Write + ?Sized)) -> io::Result<()> {
    to.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())
}

pub fn check_greeting(from: &mut (impl Read + ?Sized)) -> io::Result<()> {
    let (mut magic, mut version) = ([0; 8], [0; 4]);
    from.read_exact(&mut magic)?;
    if magic != MAGIC {
        return Err(FrameError::OtherProtocol.into());
    }
    from.read_exact(&mut version)?;
    match u32::from_le_bytes(version) {
        VERSION => Ok(()),
        found => Err(FrameError::OtherVersion { found }.into()),
    }
}

/// Does not flush.
pub fn send(to: &mut (impl Write + ?Sized), message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(FrameError::Unencodable)?;
    let len = frame.len() - 4;
    check_length(len)?;
    frame[..4].copy_from_slice(&(len as u32).to_le_bytes());
    to.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(from: &mut (impl BufRead + ?Sized)) -> io::Result<T> {
    let (mut len, mut frame) = ([0; 4], Vec::new());
    from.read_exact(&mut len)?;
    let len = u32::from_le_bytes(len);
    check_length(len as usize)?;
    pass(from, &mut frame, len.into())?;
    match postcard::take_from_bytes(&frame) {
        Ok((message, [])) => Ok(message),
        _ => Err(FrameError::NoMessage.into()),
    }
}

/// Moves exactly `len` bytes, straight from the source's buffer.
pub fn pass(from: &mut (impl BufRead + ?Sized), to: &mut (impl Write + ?Sized), mut len: u64) -> io::Result<()> {
    while len > 0 {
        let ready = from.fill_buf()?;
        let taken = len.min(ready.len() as u64) as usize;
        if taken == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        to.write_all(&ready[..taken])?;
        from.consume(taken);
        len -= taken as u64;
    }
    Ok(())
}
