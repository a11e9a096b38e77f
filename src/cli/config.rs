//! The config file.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::failure::{Failure, Outcome};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Folders that a plain `sync` reads besides the agents' own.
    pub sources: Vec<PathBuf>,
    /// Globs for paths that no sync reads.
    pub exclude: Vec<String>,
    /// The name recorded with each capture, in place of the host's.
    pub machine: Option<String>,
    /// Prices by model, in place of the built-in ones.
    pub prices: BTreeMap<String, toml::Table>,
}

impl Config {
    /// Reads the file that was `named`, or else `config.toml` in the store's folder, which need not exist.
    pub fn read(named: Option<&Path>, data_dir: &Path) -> Outcome<Self> {
        let path = named.map_or_else(|| data_dir.join("config.toml"), Path::to_owned);
        let unusable = |why: &dyn std::fmt::Display| {
            Failure::new(format_args!("cannot read {}: {why}", path.display()))
        };
        let text = match fs::File::open(&path)
            .and_then(|file| std::io::read_to_string(super::context::decoded(file)))
        {
            Err(error)
                if named.is_none()
                    && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Self::default());
            }
            read => read.map_err(|error| unusable(&error))?,
        };
        let mut config: Self = toml::from_str(&text).map_err(|error| unusable(&error))?;
        for source in &mut config.sources {
            *source = match source.strip_prefix("~") {
                Ok(rest) => super::context::environment()?.home.join(rest),
                Err(_) => path.with_file_name("").join(&source),
            };
        }
        Ok(config)
    }
}
