//! Encrypts providers' keys with a secret that is kept beside the database, so that no dump or export opens them.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use sha2::{Digest, Sha256};

use crate::error::{Failure, Result};

pub const FILE: &str = "gateway.key";

pub struct Sealer {
    pub home: PathBuf,
}

impl Sealer {
    pub fn new(home: PathBuf) -> Self {
        Self { home }
    }

    /// The result opens only with the same `context`, so an edited row cannot send the key elsewhere.
    pub fn seal(&self, context: &str, secret: &str) -> Result<Vec<u8>> {
        let seal = || {
            self.create_if_missing()?;
            let mut sealed = secret.as_bytes().to_vec();
            let nonce = self.key()?.seal_in_place_append_tag(Aad::from(context), &mut sealed);
            let nonce = nonce.map_err(io::Error::other)?;
            io::Result::Ok([&nonce.as_ref()[..], &sealed].concat())
        };
        seal().map_err(|cause| {
            Failure::not_now(format!("cannot use {FILE} in the server's folder: {cause}; make that writable"))
        })
    }

    pub fn open(&self, context: &str, sealed: &[u8]) -> Option<String> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let (key, mut sealed) = (self.key().ok()?, sealed.to_vec());
        let opened = key.open_in_place(Nonce::from(nonce), Aad::from(context), &mut sealed).ok()?;
        String::from_utf8(opened.to_vec()).ok()
    }

    fn key(&self) -> io::Result<RandomizedNonceKey> {
        let secret = fs::read_to_string(self.home.join(FILE))?;
        let digest = Sha256::digest(secret.trim_start_matches('\u{feff}').trim());
        RandomizedNonceKey::new(&AES_256_GCM, &digest).map_err(io::Error::other)
    }

    fn create_if_missing(&self) -> io::Result<()> {
        let path = self.home.join(FILE);
        if path.exists() {
            return Ok(());
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.home)?;
        file.write_all(random_secret()?.as_bytes())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(lost.error),
            _ => Ok(()),
        }
    }
}

pub fn random_secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex::encode(bytes))
}
