//! Weighs all that a report says of one name: whether it is a threat's, and of what kind.

use super::Occurrence;
use crate::entities::gazetteer::Known;
use crate::entities::spelling::{canonical, is_everyday};
use crate::entities::{Found, Label, cues};
use crate::text::lexicon;

/// The vote of the list of tools.
const LISTED_TOOL: f32 = 2.5;
/// The confidence of an everyday word that the catalogue lists and the wording bears out.
const LISTED_AND_WORDED: f32 = 0.75;
/// Only a tagger this sure makes a malware or an actor of a word that never has a capital.
const LEAST_IN_LOWER_CASE: f32 = 0.8;

const TOOL: usize = Label::Tool as usize;
const MALWARE: usize = Label::Malware as usize;

/// A number for each label of [`Label::NAMED`].
type Votes = [f32; Label::NAMED.len()];

/// What speaks for a name.
#[derive(Default)]
struct Tally {
    tagged: Votes,
    hinted: Votes,
    listed: Votes,
    /// The surest proposal.
    best: f32,
    /// All the proposals and hints together.
    support: f32,
}

impl Tally {
    fn new(counted: &[&Occurrence], known: Option<Known>, is_listed_tool: bool) -> Self {
        let mut tally = Self::default();
        for occurrence in counted {
            if let Some((label, confidence)) = occurrence.proposal {
                tally.tagged[label as usize] += confidence;
                tally.best = tally.best.max(confidence);
                tally.support += confidence;
            }
            for hint in occurrence.hint.iter().chain(&occurrence.company) {
                tally.hinted[hint.label as usize] += hint.weight;
                tally.support += hint.weight / 2.0;
            }
        }
        let repeats = (counted.len() as f32).sqrt();
        tally.listed = known.unwrap_or_default().votes.map(|vote| vote * repeats);
        if is_listed_tool {
            tally.listed[TOOL] += LISTED_TOOL * repeats;
        } else if tally.listed[TOOL] == 0.0 {
            tally.doubt_tool();
        }
        let is_borne_out =
            |label: usize| tally.listed[label] > 0.0 && tally.hinted[label] >= cues::SUGGESTIVE;
        if known.is_some()
            && tally.best == 0.0
            && ((0..Label::NAMED.len()).any(is_borne_out) || counted.iter().any(|place| place.acts))
        {
            tally.best = LISTED_AND_WORDED;
            tally.support += LISTED_AND_WORDED;
        }
        tally
    }

    /// Public tools are few and keep their names, so the tagger must be sure of any other. Reports
    /// also call a group's own malware its tool.
    fn doubt_tool(&mut self) {
        if self.tagged[TOOL] == 0.0 {
            self.hinted[MALWARE] += std::mem::take(&mut self.hinted[TOOL]);
        }
        let doubtful = self.tagged[TOOL] * (1.0 - self.best.powi(12));
        self.tagged[TOOL] -= doubtful;
        self.tagged[MALWARE] += doubtful;
    }

    fn votes(&self, label: Label) -> f32 {
        // The tagger repeats its mistake at every mention, so its later votes count for less.
        let tagged = self.tagged[label as usize];
        tagged.min(tagged.sqrt()) + self.hinted[label as usize] + self.listed[label as usize]
    }

    fn winner(&self) -> Label {
        let labels = Label::NAMED.into_iter();
        let winner = labels.max_by(|&a, &b| self.votes(a).total_cmp(&self.votes(b)));
        winner.unwrap_or(Label::Malware)
    }

    /// Each further sign of a name takes away some of the doubt that the best one leaves.
    fn confidence(&self) -> f32 {
        1.0 - (1.0 - self.best) / (1.0 + self.support - self.best).sqrt()
    }
}

/// The mentions of one name, or none if the report does not bear it out.
pub(super) fn settle(
    text: &str,
    occurrences: &[Occurrence],
    known: Option<Known>,
    least_support: f32,
) -> Vec<Found> {
    let spelling = |place: &Occurrence| &text[place.range.clone()];
    let is_lower = |name: &str| !name.contains(|c: char| c.is_uppercase() || c.is_ascii_digit());
    // In lower case, or as an everyday word, it may be no name; so each place must vouch for it.
    let is_everyday = occurrences.iter().map(spelling).all(is_everyday);
    let is_vouched_for = |place: &&Occurrence| {
        let is_worded =
            place.stands_out || place.acts || place.hint.is_some() || !place.company.is_empty();
        place.proposal.is_some() || !is_lower(spelling(place)) && (!is_everyday || is_worded)
    };
    let counted: Vec<_> = occurrences.iter().filter(is_vouched_for).collect();
    let spellings = || counted.iter().map(|place| spelling(place));

    let tally = Tally::new(
        &counted,
        known,
        spellings().next().is_some_and(lexicon::is_tool),
    );
    let by_form = spellings().find_map(cues::label_by_form);
    let label = by_form.unwrap_or_else(|| tally.winner());
    let is_certain = known.is_some() && !is_everyday || spellings().any(cues::is_designator);
    let doubt: f32 = occurrences.iter().map(|place| place.doubt).sum();
    let is_doubtful = tally.support < least_support + doubt
        || spellings().all(is_lower) && label != Label::Tool && tally.best < LEAST_IN_LOWER_CASE;
    if tally.best == 0.0 || is_doubtful && !is_certain {
        return Vec::new();
    }

    let name = canonical(spellings());
    let mention = |place: &&Occurrence| {
        // One name can be a gang and its malware, where the tagger and the wording both say so.
        let told = place
            .hint
            .filter(|hint| hint.is_telling() && by_form.is_none());
        let own = told.map(|hint| hint.label).filter(|&own| {
            place.proposal.is_some_and(|(proposed, _)| proposed == own)
                && tally.votes(own) * 4.0 >= tally.votes(label)
        });
        Found::new(
            place.range.clone(),
            own.unwrap_or(label),
            &name,
            tally.confidence(),
        )
    };
    counted.iter().map(mention).collect()
}
