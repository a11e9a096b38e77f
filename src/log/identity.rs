//! `IDENTITY`: tells a log from every other, across its rewrites.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Log;
use crate::error::{IoContext, Result};
use crate::model::codec::digest;
use crate::model::path_text;

const IDENTITY: &str = "IDENTITY";
/// The path that the identity was made from, a NUL, and the path at which the log last used it.
const PLACE: &str = "PLACE";
const SEED_BYTES: usize = 16;

impl Log {
    /// Sixteen hexadecimal digits. A log keeps them when it is moved, and a copy of it gets its own.
    pub fn identity(&self) -> Result<String> {
        let seed = self.seed()?;
        Ok(identity_from(&seed, &self.first_place(&seed)?))
    }

    /// Whether that is its identity, or was before a salvage.
    pub fn has_had_identity(&self, identity: &str) -> Result<bool> {
        let seed = self.seed()?;
        let place = self.first_place(&seed)?;
        let mut lengths = (SEED_BYTES..seed.len()).step_by(SEED_BYTES).chain([seed.len()]);
        Ok(lengths.any(|len| identity_from(&seed[..len], &place) == identity))
    }

    /// Gives the log a new identity, because it has lost something that its backups and exports may
    /// hold. The caller keeps writers out.
    pub fn draw_identity(&self) -> Result<()> {
        self.current_epoch_dir()?.drop_copies(&*self.disk)?;
        let mut drawn = [0; SEED_BYTES];
        getrandom::fill(&mut drawn).map_err(io::Error::other).context("name", &self.dir)?;
        let mut seed = self.saved_seed()?.unwrap_or_default();
        seed.extend(drawn);
        self.disk.replace(&self.dir, IDENTITY, &seed)
    }

    /// Where the log lay before it was moved. It is a copy, and so is first here, if the place where
    /// it last lay still holds a log with the same seed.
    fn first_place(&self, seed: &[u8]) -> Result<PathBuf> {
        let here = self.dir.canonicalize().context("find", &self.dir)?;
        let saved = read_if_present(&self.dir.join(PLACE))?.unwrap_or_default();
        let first = match String::from_utf8_lossy(&saved).split_once('\0') {
            Some((first, last)) if path_text::decode(last) == here => {
                return Ok(path_text::decode(first));
            }
            Some((first, last)) if !has_seed(&path_text::decode(last), seed) => {
                path_text::decode(first)
            }
            _ => here.clone(),
        };
        if !self.is_read_only() {
            let _guard = self.exclude_writers()?;
            let text = [path_text::encode(&first), path_text::encode(&here)].join("\0");
            self.disk.replace(&self.dir, PLACE, text.as_bytes())?;
        }
        Ok(first)
    }

    /// It is made at first use, from the epoch, so that a log that cannot save it has one too.
    fn seed(&self) -> Result<Vec<u8>> {
        if let Some(seed) = self.saved_seed()? {
            return Ok(seed);
        }
        let seed: [u8; SEED_BYTES] = digest(&[&self.current_epoch_dir()?.epoch.0.to_le_bytes()]);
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
        read_if_present(&self.dir.join(IDENTITY))
    }
}

fn identity_from(seed: &[u8], place: &Path) -> String {
    format!("{:016x}", u64::from_be_bytes(digest(&[seed, place.as_os_str().as_encoded_bytes()])))
}

/// A log that cannot be looked into is taken to have it, so that two never share an identity by
/// mistake.
fn has_seed(log: &Path, seed: &[u8]) -> bool {
    let first = |seed: &[u8]| seed.get(..SEED_BYTES).map(<[u8]>::to_vec);
    match read_if_present(&log.join(IDENTITY)) {
        Ok(theirs) => theirs.is_some_and(|theirs| first(&theirs) == first(seed)),
        Err(_) => true,
    }
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).context("read", path),
    }
}
