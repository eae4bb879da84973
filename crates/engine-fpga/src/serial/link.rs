//! Reliable exchanges over a serial port. The host sends one frame at a time, again and again until it is answered.

use super::frames::{Decoder, Frame, encode};
use super::line::{Line, Parity};
use serial2::{SerialPort, Settings, StopBits};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The wait for an answer, beyond its time on the wire. It doubles while the port is silent. A judgement: USB adapters
/// commonly hold bytes back for 16 ms.
const FIRST_WAIT: Duration = Duration::from_millis(40);
const LONGEST_WAIT: Duration = Duration::from_millis(640);
/// A judgement: it allows ten attempts.
const DEAD_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the port {} cannot be opened: {why}", port.display())]
    Unopenable { port: PathBuf, why: io::Error },
    #[error("the port {} cannot be opened: it is no serial port", port.display())]
    NotASerialPort { port: PathBuf },
    #[error("the port {} has failed: {why}", port.display())]
    Failed { port: PathBuf, why: io::Error },
    #[error("nothing answers on the port {} at {line}: check the cable, the bitstream and the rate", port.display())]
    Silent { port: PathBuf, line: Line },
    #[error("the design on the port {} has hung; load its bitstream again", port.display())]
    DesignHung { port: PathBuf },
    #[error(
        "the board on the port {} holds another design: load the bitstream that `outboard synth` makes for this one",
        port.display()
    )]
    OtherDesign { port: PathBuf },
}

impl From<LinkError> for outboard_engine_api::Error {
    fn from(error: LinkError) -> outboard_engine_api::Error {
        outboard_engine_api::Error::engine(error)
    }
}

pub struct Link {
    pub path: PathBuf,
    port: SerialPort,
    line: Line,
    /// Of the next frame. Only the first has zero, which resets the board.
    sequence: u8,
}

fn open_port(path: &Path, line: Line) -> io::Result<SerialPort> {
    // A pseudo-terminal has no wire and so no parity. Linux ignores the setting, which the library takes for a failure.
    let is_pseudo_terminal = path.canonicalize()?.starts_with("/dev/pts");
    let port = SerialPort::open(path, |mut settings: Settings| {
        settings.set_raw();
        settings.set_baud_rate(line.baud)?;
        settings.set_stop_bits(if line.stop_bits == 2 { StopBits::Two } else { StopBits::One });
        settings.set_parity(match line.parity {
            Parity::Odd if !is_pseudo_terminal => serial2::Parity::Odd,
            Parity::Even if !is_pseudo_terminal => serial2::Parity::Even,
            _ => serial2::Parity::None,
        });
        // A board has no modem lines, and another program may have left the receiver off.
        settings.as_termios_mut().c_cflag |= libc::CLOCAL | libc::CREAD;
        Ok(settings)
    })?;
    port.discard_buffers()?;
    Ok(port)
}

/// The number of bytes that were moved, or `None` if time ran out.
fn in_time(mut transfer: impl FnMut() -> io::Result<usize>) -> io::Result<Option<usize>> {
    loop {
        match transfer() {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(why) if why.kind() == ErrorKind::Interrupted => {}
            Err(why) if why.kind() == ErrorKind::TimedOut => return Ok(None),
            other => return other.map(Some),
        }
    }
}

impl Link {
    pub fn open(path: &Path, line: Line) -> Result<Link, LinkError> {
        let port = open_port(path, line).map_err(|why| match why.raw_os_error() {
            Some(libc::ENOTTY) => LinkError::NotASerialPort { port: path.into() },
            _ => LinkError::Unopenable { port: path.into(), why },
        })?;
        Ok(Link { path: path.into(), port, line, sequence: 0 })
    }

    /// The error is for a port that has failed, and `None` for an answer that is damaged or late.
    fn attempt(&mut self, frame: &[u8], wait: Duration) -> io::Result<Option<Vec<u8>>> {
        self.port.set_write_timeout(wait)?;
        self.port.set_read_timeout(wait)?;
        let mut unsent = frame;
        while !unsent.is_empty()
            && let Some(count) = in_time(|| self.port.write(unsent))?
        {
            unsent = &unsent[count..];
        }
        let (mut decoder, mut buffer) = (Decoder::default(), [0; 512]);
        // Endless noise must not keep the host here.
        let deadline = Instant::now() + DEAD_AFTER + wait;
        while Instant::now() < deadline
            && let Some(count) = in_time(|| self.port.read(&mut buffer))?
        {
            let mut is_damaged = false;
            for frame in buffer[..count].iter().filter_map(|byte| decoder.push(*byte)) {
                is_damaged = frame == Frame::Damaged;
                if let Frame::Whole(payload) = frame
                    && let Some(answer) = payload.strip_prefix(&[self.sequence])
                {
                    return Ok(Some(answer.into()));
                }
            }
            if is_damaged {
                break;
            }
        }
        Ok(None)
    }

    /// Has the board obey the commands once, and gives its answer.
    pub fn exchange(&mut self, commands: &[u8]) -> Result<Vec<u8>, LinkError> {
        let frame = encode(&[&[self.sequence], commands].concat());
        let on_wire = Duration::from_secs_f64(self.line.seconds(frame.len() as u64 + 16));
        let deadline = Instant::now() + DEAD_AFTER + 16 * on_wire;
        let mut wait = FIRST_WAIT;
        while Instant::now() < deadline {
            let answer = self.attempt(&frame, on_wire + wait);
            if let Some(answer) = answer.map_err(|why| LinkError::Failed { port: self.path.clone(), why })? {
                self.sequence = self.sequence % u8::MAX + 1;
                return Ok(answer);
            }
            wait = LONGEST_WAIT.min(2 * wait);
        }
        Err(LinkError::Silent { port: self.path.clone(), line: self.line })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pseudo_terminal_takes_an_odd_rate_and_any_framing() {
        let (_board, host) = SerialPort::pair().unwrap();
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&host));
        let link = Link::open(path.as_ref(), "1234567,8E2".parse().unwrap()).unwrap();
        let settings = link.port.get_configuration().unwrap();
        assert_eq!((settings.get_baud_rate().unwrap(), settings.get_stop_bits().unwrap()), (1_234_567, StopBits::Two));
    }
}
