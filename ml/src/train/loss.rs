//! What training minimises: focal loss over each word's allowed tags, and cross-entropy over links.

use super::Recipe;
use super::draw::Sequence;
use crate::links;

/// A sequence's loss, from the head's outputs for each of its tokens. Writes their gradient, times
/// `weight`, to `slopes`.
pub fn sequence_loss(
    sequence: &Sequence,
    outputs: &[f32],
    recipe: &Recipe,
    weight: f64,
    slopes: &mut [f32],
) -> f64 {
    let width = outputs.len() / sequence.pieces.len();
    let (mut loss, mut link_outputs) = (0.0, Vec::new());
    for (row, allowed) in &sequence.targets {
        let (tags, links) = (row * width, row * width + allowed.len());
        loss += focal_loss(
            &outputs[tags..links],
            allowed,
            recipe,
            weight,
            &mut slopes[tags..links],
        );
        link_outputs.push(links..tags + width);
    }
    let Some(marked) = &sequence.links else {
        return loss;
    };
    let words = link_outputs.iter().map(|word| &outputs[word.clone()]);
    let (link_loss, link_slopes) = links::loss(&Vec::from_iter(words), marked);
    let weight = weight * recipe.link_weight;
    for (output, slope) in link_outputs.into_iter().flatten().zip(link_slopes) {
        slopes[output] = weight as f32 * slope;
    }
    loss + weight * link_loss
}

/// One word's loss `-α (1 - p)^γ ln p`, where `p` is the probability of all its `allowed` tags.
/// Writes the gradient of its logits, times `weight`, to `slopes`.
fn focal_loss(
    logits: &[f32],
    allowed: &[bool],
    recipe: &Recipe,
    weight: f64,
    slopes: &mut [f32],
) -> f64 {
    let log_total = |only_allowed: bool| {
        let chosen = logits
            .iter()
            .zip(allowed)
            .filter(|&(_, &allowed)| allowed || !only_allowed);
        let chosen = chosen.map(|(&logit, _)| f64::from(logit));
        let top = chosen.clone().fold(f64::MIN, f64::max);
        top + chosen.map(|logit| (logit - top).exp()).sum::<f64>().ln()
    };
    let (all, right) = (log_total(false), log_total(true));
    let (surprise, gamma) = (all - right, recipe.focal_gamma);
    let p = (-surprise).exp();
    let doubt = (1.0 - p).max(1e-12);
    let scale = weight * recipe.focal_alpha * doubt.powf(gamma);
    let by_surprise = scale * (1.0 + gamma * surprise * p / doubt);
    for ((slope, &logit), &allowed) in slopes.iter_mut().zip(logits).zip(allowed) {
        let logit = f64::from(logit);
        let among_right = if allowed { (logit - right).exp() } else { 0.0 };
        *slope = (by_surprise * ((logit - all).exp() - among_right)) as f32;
    }
    scale * surprise
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_sums_the_allowed_tags_and_its_gradient_matches_differences() {
        let (logits, allowed) = ([1.0, 2.0, 5.0].map(f32::ln), [true, true, false]);
        let loss = |logits: [f32; 3], slopes: &mut [f32]| {
            focal_loss(&logits, &allowed, &Recipe::paper(), 1.0, slopes)
        };
        let mut slopes = [0.0; 3];
        let p = 3.0_f64 / 8.0;
        assert!((loss(logits, &mut slopes) + 0.25 * (1.0 - p).powi(2) * p.ln()).abs() < 1e-6);

        for (tag, slope) in slopes.into_iter().enumerate() {
            let [ahead, behind] = [0.01, -0.01].map(|step| {
                let mut moved = logits;
                moved[tag] += step;
                loss(moved, &mut [0.0; 3])
            });
            assert!(((ahead - behind) / 0.02 - f64::from(slope)).abs() < 1e-4);
        }
    }
}
