//! `IDENTITY`: tells a log from every other, across its rewrites.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::{Disk, Log};
use crate::error::{IoContext, Result};
use crate::model::codec::digest;

const IDENTITY: &str = "IDENTITY";

impl Log {
    /// Sixteen hexadecimal digits. They depend on where the log lies, because a copy of its folder
    /// goes its own way.
    pub fn identity(&self) -> Result<String> {
        let (path, _guard) = (self.dir.join(IDENTITY), self.exclude_writers()?);
        let seed = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.draw_identity()?,
            read => read.context("read", &path)?,
        };
        let place = self.dir.canonicalize().context("find", &self.dir)?;
        let identity = digest(&[&seed, place.as_os_str().as_encoded_bytes()]);
        Ok(format!("{:016x}", u64::from_be_bytes(identity)))
    }

    /// Makes it a stranger to its backups. The caller keeps writers out.
    pub fn draw_identity(&self) -> Result<Vec<u8>> {
        let mut seed = vec![0; 16];
        getrandom::fill(&mut seed).map_err(io::Error::other).context("name", &self.dir)?;
        self.disk.replace(&self.dir, IDENTITY, &seed).map(|()| seed)
    }
}

impl dyn Disk + '_ {
    /// Writes a small file whole or not at all, by way of `NAME.new`.
    pub fn replace(&self, dir: &Path, name: &str, bytes: &[u8]) -> Result<()> {
        let draft = self.create(&dir.join(name).with_extension("new"))?;
        self.write(&draft, 0, bytes)?;
        self.sync(&draft)?;
        self.rename(draft.path(), &dir.join(name))?;
        self.sync_dir(dir)
    }
}
