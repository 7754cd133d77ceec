//! The options that several questions take.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use quipu::insight::{Filter, Period};

use crate::output::Format;

#[derive(Args)]
pub struct FormatArg {
    /// How to print the answer [default: table]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
}

#[derive(Args)]
pub struct FilterArgs {
    /// Only facts last reported on this day or later: 2024-03-09, 2024-03, 2024, or 90d for 90 days ago
    #[arg(long, value_name = "DATE")]
    since: Option<Period>,
    /// Only facts first reported on this day or earlier
    #[arg(long, value_name = "DATE")]
    until: Option<Period>,
    /// Only facts with at least this confidence, from 0 to 1
    #[arg(long, value_name = "C", value_parser = confidence)]
    min_confidence: Option<f64>,
}

impl FilterArgs {
    pub fn filter(&self) -> anyhow::Result<Filter> {
        let (since, until) = (
            self.since.map(|one| one.first),
            self.until.map(|one| one.last),
        );
        if let Some((since, until)) = since.zip(until) {
            anyhow::ensure!(
                since <= until,
                "--since {since} is later than --until {until}"
            );
        }
        Ok(Filter {
            since,
            until,
            min_confidence: self.min_confidence,
        })
    }
}

fn confidence(text: &str) -> Result<f64, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..=1.0).contains(number));
    number.ok_or("it must be a number from 0 to 1")
}

/// Reads one of a library type's values by its name.
pub fn one_of<T>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(move |given| {
        let mut all = all.iter().copied();
        all.find(|&one| name(one).eq_ignore_ascii_case(&given))
            .ok_or("it is not known")
    })
}
