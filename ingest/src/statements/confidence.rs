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
/// What "may" or "reportedly" takes of the confidence above the least, however well it was read.
const HEDGED: f32 = 0.85;

/// What speaks for a statement: how surely each witness says it, from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grounds {
    /// The rules for the sentence's wording.
    pub wording: f32,
    /// The model's link.
    pub model: f32,
    /// Whether the model could have seen it. If not, its silence counts for nothing.
    pub is_judged: bool,
    /// The report as a whole, or a table in it.
    pub context: f32,
    /// Whether the sentence names the subject.
    pub is_named: bool,
    /// Whether the report itself is unsure.
    pub is_hedged: bool,
}

impl Grounds {
    pub fn confidence(self, subject: &Found, relation: &str, object: &Found) -> f32 {
        let is_model_alone = self.is_named && self.wording == 0.0 && self.context == 0.0;
        let assumed = if self.is_judged {
            0.0
        } else {
            USUAL_AGREEMENT * self.wording
        };
        let delivery = match relation {
            "delivers" if self.wording >= PLAIN_WORDING => PLAIN_DELIVERY,
            "delivers" => DELIVERY,
            _ => 0.0,
        };
        let odds = BIAS
            + WORDING * self.wording
            + MODEL * self.model.max(assumed)
            + CONTEXT * self.context
            + MODEL_ALONE * f32::from(is_model_alone)
            + DOUBTFUL_SUBJECT * (1.0 - subject.confidence)
            + DOUBTFUL_OBJECT * (1.0 - object.confidence)
            + delivery;
        let confidence = (1.0 + (-odds).exp()).recip();
        let surplus = (confidence - LEAST).max(0.0);
        confidence - surplus * if self.is_hedged { HEDGED } else { 0.0 }
    }
}
