//! The secret that a server and its clients share: one self-signed certificate and its key. Each side shows it to
//! the other, and trusts nothing else.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

pub(crate) const NAME: &str = "outboard";
const HEADER: &str = "outboard credential";
const VERSION: &str = "1";

/// The error of the file system, or of one of the libraries for certificates.
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("it cannot be created: {0}")]
    NotCreated(Cause),
    #[error("it does not start with `{HEADER} {VERSION}`")]
    NoHeader,
    #[error("this Outboard reads version {VERSION} of credentials, and not {found:.20}")]
    OtherVersion { found: String },
    #[error("it is damaged ({0}); copy the server's again")]
    Damaged(Cause),
}

#[derive(Clone)]
pub struct Credential {
    pub(crate) client: Arc<ClientConfig>,
    pub(crate) server: Arc<ServerConfig>,
}

/// Another process may win the race to create the file, and then its credential stands.
fn write_new(path: &Path) -> Result<bool, Cause> {
    let absolute = std::path::absolute(path)?;
    let folder = absolute.parent().ok_or(io::Error::from(io::ErrorKind::IsADirectory))?;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let made = rcgen::generate_simple_self_signed([NAME.into()])?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    write!(file, "{HEADER} {VERSION}\n{}{}", made.cert.pem(), made.signing_key.serialize_pem())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(_) if path.exists() => Ok(false),
        Err(why) => Err(why.into()),
    }
}

fn configure(pem: &[u8]) -> Result<Credential, Cause> {
    let certificate = CertificateDer::from_pem_slice(pem)?;
    let key = PrivateKeyDer::from_pem_slice(pem)?;
    let versions = [&rustls::version::TLS13];
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone())?;

    let mut client = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)?
        .with_root_certificates(roots.clone())
        .with_client_auth_cert(vec![certificate.clone()], key.clone_key())?;
    let mut server = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)?
        .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?)
        .with_single_cert(vec![certificate], key)?;
    // Each connection has a server process of its own, which could not resume another's session.
    client.resumption = rustls::client::Resumption::disabled();
    server.send_tls13_tickets = 0;
    Ok(Credential { client: client.into(), server: server.into() })
}

impl Credential {
    /// Makes one that only its owner can read, unless the file is there. Says whether it did.
    pub fn create(path: &Path) -> Result<bool, CredentialError> {
        if path.exists() { Ok(false) } else { write_new(path).map_err(CredentialError::NotCreated) }
    }

    pub fn parse(text: &str) -> Result<Credential, CredentialError> {
        // It may have been pasted, and indented on the way.
        let text = text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n") + "\n";
        match text.lines().next().and_then(|line| line.strip_prefix(HEADER)).map(str::trim) {
            Some(VERSION) => configure(text.as_bytes()).map_err(CredentialError::Damaged),
            Some(found) => Err(CredentialError::OtherVersion { found: found.into() }),
            None => Err(CredentialError::NoHeader),
        }
    }
}
