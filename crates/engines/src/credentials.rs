//! Finds and reads the credential that a server and its clients share.

use crate::error::Error;
use outboard_transport::Credential;
use outboard_user_io::environment::config_folder;
use outboard_user_io::{InFile, read_with};
use std::path::{Path, PathBuf};

pub struct CredentialFile {
    pub text: String,
    pub credential: Credential,
}

pub fn path(chosen: Option<&Path>) -> Result<PathBuf, Error> {
    let usual = || Some(config_folder()?.join("credential"));
    chosen.map(PathBuf::from).or_else(usual).ok_or(Error::NoConfigFolder)
}

/// Says whether it was missing.
pub fn create_if_missing(path: &Path) -> Result<bool, Error> {
    Credential::create(path).map_err(|why| Error::Credential(InFile::new(path, why)))
}

pub fn read(path: &Path) -> Result<CredentialFile, Error> {
    let parse = |text: &str| Credential::parse(text).map(|credential| CredentialFile { text: text.into(), credential });
    read_with(path, parse).map_err(Error::Credential)
}
