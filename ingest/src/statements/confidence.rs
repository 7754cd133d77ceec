//! How likely a statement is to be right, from all that speaks for and against it.
//!
//! The weights are those of a logistic regression; `docs/extraction.md` says on what.

use crate::entities::Found;

/// Below this, a statement is too often wrong.
pub const LEAST: f32 = 0.75;

const BIAS: f32 = 0.42;
const WORDING: f32 = 1.22;
const MODEL: f32 = 2.54;
const CONTEXT: f32 = 1.86;
const MODEL_ALONE: f32 = -0.95;
const DOUBTFUL_SUBJECT: f32 = -6.48;
const DOUBTFUL_OBJECT: f32 = -1.61;
/// Technical prose is full of loading and dropping, much of it by a program's own parts.
const DELIVERY: f32 = -1.93;
/// Set from the share of right ones among those that the wording states outright.
const PLAIN_DELIVERY: f32 = -1.0;
const PLAIN_WORDING: f32 = 0.9;
/// How far the model agrees with the wording on average, which stands in where it is no judge.
const USUAL_AGREEMENT: f32 = 0.65;

/// What speaks for a statement: how surely each witness says it, from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grounds {
    /// The rules for the sentence's wording.
    pub wording: f32,
    /// The model's link; none where the model is no judge, so that its silence counts for nothing.
    pub model: Option<f32>,
    /// The report as a whole, or a table in it.
    pub context: f32,
    /// Whether the sentence names the subject.
    pub is_named: bool,
}

impl Grounds {
    pub fn confidence(self, subject: &Found, relation: &str, object: &Found) -> f32 {
        let is_model_alone = self.is_named && self.wording == 0.0 && self.context == 0.0;
        let delivery = match relation {
            "delivers" if self.wording >= PLAIN_WORDING => PLAIN_DELIVERY,
            "delivers" => DELIVERY,
            _ => 0.0,
        };
        let odds = BIAS
            + WORDING * self.wording
            + MODEL * self.model.unwrap_or(USUAL_AGREEMENT * self.wording)
            + CONTEXT * self.context
            + MODEL_ALONE * f32::from(is_model_alone)
            + DOUBTFUL_SUBJECT * (1.0 - subject.confidence)
            + DOUBTFUL_OBJECT * (1.0 - object.confidence)
            + delivery;
        (1.0 + (-odds).exp()).recip()
    }
}
