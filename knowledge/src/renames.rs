//! Keeping corrections in force when a new release of an import renames an entity.

use std::collections::{BTreeSet, HashMap, HashSet};

use quipu_engine::{Node, Transaction};

use crate::access::Access;
use crate::claim::{Identity, Topic};
use crate::corrections::{self, Correction, Origin, Verdict};
use crate::derive::Touched;
use crate::error::Result;
use crate::imports::Listing;
use crate::layout::CORRECTION;
use crate::{ImportEvidence, Ontology};

/// Merges the two names of each corrected entity that `release` lists under the same id as the
/// stored `import` does, if it no longer has the old name at all.
pub(crate) fn carry_corrections_over(
    tx: &mut Transaction,
    ontology: &Ontology,
    import: Node,
    release: &ImportEvidence,
    touched: &mut Touched,
) -> Result<()> {
    if tx.count(CORRECTION)? == 0 {
        return Ok(());
    }
    let mut by_id = HashMap::new();
    let mut kept = HashSet::new();
    for entity in &release.entities {
        let kind = ontology.kind(&entity.label);
        let names = entity.aliases.iter().chain([&entity.name]);
        kept.extend(names.map(|name| (kind, ontology.name_key(&entity.label, name))));
        if let Some(id) = entity.id.as_ref().or(entity.external_id.as_ref()) {
            by_id.entry(id).or_insert(entity);
        }
    }

    for listing in Listing::all_of(tx, import)? {
        let id = tx.text(listing, "id")?.or(tx.text(listing, "external_id")?);
        let Some(successor) = id.and_then(|id| by_id.get(&id).copied()) else {
            continue;
        };
        let old = Listing::written(tx, listing)?;
        let key = old.key(ontology);
        if kept.contains(&(ontology.kind(&old.label), key.clone())) {
            continue;
        }
        let rulings = Correction::<Identity>::with_key(tx, &key)?;
        if corrections::naming(tx, &key)?.is_empty()
            && Correction::claims_on(tx, &BTreeSet::from([key]))?.is_empty()
        {
            continue;
        }
        // Where the analyst has said what the old name means, the new one follows it.
        let is_decided = rulings.iter().any(|one| match &one.verdict {
            Verdict::Hold(hold) => hold.origin != Origin::Derived,
            verdict => *verdict != Verdict::Split,
        });
        let new = Identity::new(&successor.label, &successor.name);
        let (about, into) = if is_decided { (new, old) } else { (old, new) };
        let merge = Verdict::Merge(into);
        corrections::record(tx, ontology, &about, &merge)?;
        touched.note(ontology, &about, &merge);
    }
    Ok(())
}
