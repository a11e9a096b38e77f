//! The config file.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kinlog::Prices;
use kinlog::usage::{Price, Rate, TokenPrices};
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
    prices: BTreeMap<String, ModelPrice>,
}

/// A model's entry under `[prices]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of prices, such as { input = 3, output = 15 }")]
struct ModelPrice {
    input: Option<PerMillion>,
    output: Option<PerMillion>,
    cache_read: Option<PerMillion>,
    cache_write: Option<PerMillion>,
    cache_write_1h: Option<PerMillion>,
    long_context: Option<LongContext>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LongContext {
    over: ContextStep,
    input: Option<PerMillion>,
    output: Option<PerMillion>,
    cache_read: Option<PerMillion>,
    cache_write: Option<PerMillion>,
    cache_write_1h: Option<PerMillion>,
}

/// Dollars for a million tokens, held in millionths.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct PerMillion(u64);

impl TryFrom<f64> for PerMillion {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        // A smaller price can only be one for a single token, as other price lists give it.
        let is_plausible = dollars == 0.0 || (0.001..=1e6).contains(&dollars);
        let price = is_plausible.then(|| Self((dollars * 1e6).round() as u64));
        price.ok_or("a price is in dollars for a million tokens: 0, or from 0.001 to 1000000")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u64")]
struct ContextStep(u64);

impl TryFrom<u64> for ContextStep {
    type Error = String;

    fn try_from(tokens: u64) -> Result<Self, String> {
        let step = Rate::CONTEXT_STEPS.contains(&tokens).then_some(Self(tokens));
        step.ok_or_else(|| format!("`over` must be one of {:?}", Rate::CONTEXT_STEPS))
    }
}

/// The prices that `$given` has, and for the others those of `$known`.
macro_rules! laid_over {
    ($given:expr, $known:expr) => {
        laid_over!($given, $known; input, output, cache_read, cache_write, cache_write_1h)
    };
    ($given:expr, $known:expr; $($kind:ident),*) => {
        TokenPrices { $($kind: $given.$kind.map(|price| price.0).or($known.$kind)),* }
    };
}

impl Config {
    /// The built-in prices, with this file's laid over them.
    pub fn prices(&self) -> Prices {
        let mut prices = Prices::default();
        for (model, given) in &self.prices {
            let known = Prices::default().get(model).unwrap_or_default();
            let standard = laid_over!(given, known.standard);
            let long_context =
                given.long_context.as_ref().map(|long| (long.over.0, laid_over!(long, standard)));
            prices.set(model, Price { standard, long_context });
        }
        prices
    }

    /// Reads the file that was `named`, or else `config.toml` in the store's folder, which need not
    /// exist.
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
