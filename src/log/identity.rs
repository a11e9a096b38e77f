//! `IDENTITY`: tells a log from every other, across its rewrites.

use std::fs;
use std::io::{self, ErrorKind};

use super::Log;
use crate::error::{IoContext, Result};
use crate::model::codec::digest;

const IDENTITY: &str = "IDENTITY";
const SEED_BYTES: usize = 16;

impl Log {
    /// Sixteen hexadecimal digits. They depend on where the log lies, because a copy of its folder
    /// goes its own way.
    pub fn identity(&self) -> Result<String> {
        self.identity_from(&self.seed()?)
    }

    /// Whether that is its identity, or was before a salvage.
    pub fn has_had_identity(&self, identity: &str) -> Result<bool> {
        let seed = self.seed()?;
        for len in (SEED_BYTES..seed.len()).step_by(SEED_BYTES) {
            if self.identity_from(&seed[..len])? == identity {
                return Ok(true);
            }
        }
        Ok(self.identity_from(&seed)? == identity)
    }

    /// Gives the log a new identity, because it has lost something that its backups and exports may
    /// hold. The caller keeps writers out.
    pub fn draw_identity(&self) -> Result<()> {
        self.current_volume()?.drop_copies(&*self.disk)?;
        let mut drawn = [0; SEED_BYTES];
        getrandom::fill(&mut drawn).map_err(io::Error::other).context("name", &self.dir)?;
        let mut seed = self.saved_seed()?.unwrap_or_default();
        seed.extend(drawn);
        self.disk.replace(&self.dir, IDENTITY, &seed)
    }

    fn identity_from(&self, seed: &[u8]) -> Result<String> {
        let place = self.dir.canonicalize().context("find", &self.dir)?;
        let identity = digest(&[seed, place.as_os_str().as_encoded_bytes()]);
        Ok(format!("{:016x}", u64::from_be_bytes(identity)))
    }

    /// It is made at first use, from the epoch, so that a log that cannot save it has one too.
    fn seed(&self) -> Result<Vec<u8>> {
        if let Some(seed) = self.saved_seed()? {
            return Ok(seed);
        }
        let seed: [u8; SEED_BYTES] = digest(&[&self.current_volume()?.epoch.0.to_le_bytes()]);
        if !self.is_read_only() {
            let _guard = self.exclude_writers()?;
            if let Some(seed) = self.saved_seed()? {
                return Ok(seed);
            }
            self.disk.replace(&self.dir, IDENTITY, &seed)?;
        }
        Ok(seed.into())
    }

    fn saved_seed(&self) -> Result<Option<Vec<u8>>> {
        let path = self.dir.join(IDENTITY);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).context("read", &path),
        }
    }
}
