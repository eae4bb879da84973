//! The link over TCP.

use crate::credential::{Credential, NAME};
use outboard_protocol::Stream;
use rustls::{ClientConnection, ConnectionCommon, ServerConnection, SideData};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::ops::DerefMut;
use std::time::Duration;

/// One system call moves this much, where the library by itself would move a few kilobytes. The size is a
/// judgement: eight full records of TLS.
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Debug, thiserror::Error)]
#[error("the credentials of client and server differ: copy the server's to the client")]
struct CredentialsDiffer;

struct Tls<C> {
    connection: C,
    socket: BufReader<TcpStream>,
    /// Small writes are joined, so that they share a record.
    unsent: Vec<u8>,
}

pub fn connect(host: &str, port: u16, credential: &Credential, timeout: Duration) -> io::Result<Box<dyn Stream>> {
    let attempt = |_, address| TcpStream::connect_timeout(&address, timeout);
    let first: io::Result<TcpStream> = Err(ErrorKind::AddrNotAvailable.into());
    let socket =
        (host, port).to_socket_addrs()?.fold(first, |found, address| found.or_else(|why| attempt(why, address)))?;
    let name = NAME.try_into().map_err(io::Error::other)?;
    start(ClientConnection::new(credential.client.clone(), name).map_err(io::Error::other)?, socket, timeout)
}

pub fn accept(socket: TcpStream, credential: &Credential, timeout: Duration) -> io::Result<Box<dyn Stream>> {
    start(ServerConnection::new(credential.server.clone()).map_err(io::Error::other)?, socket, timeout)
}

fn start<S: SideData + 'static, C>(
    mut connection: C,
    mut socket: TcpStream,
    timeout: Duration,
) -> io::Result<Box<dyn Stream>>
where
    C: DerefMut<Target = ConnectionCommon<S>> + Send + 'static,
{
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    connection.set_buffer_limit(None);
    while connection.is_handshaking() {
        connection.complete_io(&mut socket).map_err(explain)?;
    }
    Ok(Box::new(Tls { connection, socket: BufReader::with_capacity(BUFFER_BYTES, socket), unsent: Vec::new() }))
}

fn explain(error: io::Error) -> io::Error {
    use rustls::Error::*;
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(_) | AlertReceived(_) | NoCertificatesPresented) => {
            io::Error::new(ErrorKind::PermissionDenied, CredentialsDiffer)
        }
        _ => error,
    }
}

impl<S: SideData, C: DerefMut<Target = ConnectionCommon<S>>> Tls<C> {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.connection.writer().write_all(bytes)?;
        while self.connection.wants_write() {
            self.connection.write_tls(self.socket.get_mut())?;
        }
        Ok(())
    }
}

impl<S: SideData + 'static, C: DerefMut<Target = ConnectionCommon<S>>> BufRead for Tls<C> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.connection.wants_read() {
            match self.connection.read_tls(&mut self.socket) {
                Ok(0) => return Ok(&[]),
                Err(why) if why.kind() != ErrorKind::Interrupted => return Err(why),
                _ => self
                    .connection
                    .process_new_packets()
                    .map_err(|why| explain(io::Error::new(ErrorKind::InvalidData, why)))?,
            };
        }
        self.connection.reader().into_first_chunk()
    }

    fn consume(&mut self, len: usize) {
        self.connection.reader().consume(len);
    }
}

impl<S: SideData + 'static, C: DerefMut<Target = ConnectionCommon<S>>> Read for Tls<C> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(into)?;
        self.consume(len);
        Ok(len)
    }
}

impl<S: SideData, C: DerefMut<Target = ConnectionCommon<S>>> Write for Tls<C> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(BUFFER_BYTES)];
        if self.unsent.len() + bytes.len() > BUFFER_BYTES {
            self.flush()?;
        }
        if self.unsent.is_empty() && bytes.len() >= BUFFER_BYTES / 2 {
            self.send(bytes)?;
        } else {
            self.unsent.extend(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut unsent = std::mem::take(&mut self.unsent);
        self.send(&unsent)?;
        unsent.clear();
        self.unsent = unsent;
        Ok(())
    }
}
