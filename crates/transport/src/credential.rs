//! The secret that a server and its clients share: one self-signed certificate and its key. Each side shows it to
//! the other, and trusts nothing else.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

pub(crate) const NAME: &str = "outboard";
const HEADER: &str = "outboard credential";
const VERSION: &str = "1";

#[derive(Clone)]
pub struct Credential {
    pub(crate) client: Arc<ClientConfig>,
    pub(crate) server: Arc<ServerConfig>,
}

impl Credential {
    /// Makes one that only its owner can read, unless the file is there. Says whether it did.
    pub fn create(path: &Path) -> Result<bool, String> {
        let create = || -> Result<bool, Box<dyn std::error::Error>> {
            let folder = std::path::absolute(path)?.parent().ok_or("it is no file")?.to_owned();
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let (made, mut file) =
                (rcgen::generate_simple_self_signed([NAME.into()])?, tempfile::NamedTempFile::new_in(folder)?);
            write!(file, "{HEADER} {VERSION}\n{}{}", made.cert.pem(), made.signing_key.serialize_pem())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Err(_) if path.exists() => Ok(false),
                other => Ok(other.map(|_| true)?),
            }
        };
        if path.exists() { Ok(false) } else { create().map_err(|why| format!("it cannot be created: {why}")) }
    }

    pub fn parse(text: &str) -> Result<Credential, String> {
        // It may have been pasted, and indented on the way.
        let text = text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n") + "\n";
        match text.lines().next().and_then(|line| line.strip_prefix(HEADER)).map(str::trim) {
            Some(VERSION) => {}
            Some(other) => {
                return Err(format!("this Outboard reads version {VERSION} of credentials, and not {other:.20}"));
            }
            None => return Err(format!("it does not start with `{HEADER} {VERSION}`")),
        }
        let configure = || -> Result<Credential, Box<dyn std::error::Error>> {
            let (certificate, key) =
                (CertificateDer::from_pem_slice(text.as_bytes())?, PrivateKeyDer::from_pem_slice(text.as_bytes())?);
            let (mut roots, newest) = (RootCertStore::empty(), [&rustls::version::TLS13]);
            let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
            roots.add(certificate.clone())?;
            let mut client = ClientConfig::builder_with_provider(provider.clone())
                .with_protocol_versions(&newest)?
                .with_root_certificates(roots.clone())
                .with_client_auth_cert(vec![certificate.clone()], key.clone_key())?;
            let mut server = ServerConfig::builder_with_provider(provider.clone())
                .with_protocol_versions(&newest)?
                .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?)
                .with_single_cert(vec![certificate], key)?;
            (client.resumption, server.send_tls13_tickets) = (rustls::client::Resumption::disabled(), 0);
            Ok(Credential { client: client.into(), server: server.into() })
        };
        configure().map_err(|why| format!("it is damaged ({why}); copy the server's again"))
    }
}
