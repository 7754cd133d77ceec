//! The explorer's token and Bolt's password.

use anyhow::{Context, Result};
use subtle::ConstantTimeEq;

/// Text that a client must know.
pub struct Secret(String);

impl Secret {
    pub fn new(text: String) -> Self {
        Self(text)
    }

    /// 128 bits from the operating system, in hex.
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).context("the system gave no random numbers")?;
        Ok(Self(format!("{:032x}", u128::from_be_bytes(bytes))))
    }

    /// Takes the same time however much of the guess is right.
    pub fn is(&self, guess: &str) -> bool {
        self.0.as_bytes().ct_eq(guess.as_bytes()).into()
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}
