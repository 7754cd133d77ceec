//! A TLP level as the value of an option.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Command, Error};
use quipu::knowledge::Tlp;

/// Takes every spelling that the library does, and offers the usual ones to help and completion.
#[derive(Clone)]
pub struct Level;

impl TypedValueParser for Level {
    type Value = Tlp;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<Tlp, Error> {
        str::parse::<Tlp>.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let levels = ["clear", "green", "amber", "amber+strict", "red"];
        Some(Box::new(levels.into_iter().map(PossibleValue::new)))
    }
}
