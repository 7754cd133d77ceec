//! The one function that derives entities and facts from evidence.
//!
//! Its result depends on the evidence that the graph holds, and not on the order in which that
//! came. It works in four steps, each on only what a change touches:
//!
//! 1. In the [`intake`], reports go into the [`tally`] of each [`name`], and imports into its
//!    [`senses`].
//! 2. [`entities`] asks the [`resolver`] what each name means, and writes those nodes with their
//!    [`properties`].
//! 3. [`links`] ties reports, imports and their statements to those entities: the new, and
//!    those that it must [`revisit`].
//! 4. [`facts`] sums up the statements between each pair of entities in one edge.
//!
//! A new report costs the same however many there are, because it only adds to tallies and to the
//! sums on edges. Earlier sources are read again only when a name changes its meaning, and earlier
//! statements only when a fact loses one.

mod entities;
mod facts;
mod intake;
mod links;
pub(crate) mod name;
mod properties;
mod resolver;
mod revisit;
pub(crate) mod senses;
mod tally;

use std::collections::BTreeSet;

use quipu_engine::{Node, Transaction};

use crate::access::Access;
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::corrections::{self, Correction, Verdict};
use crate::error::Result;
use crate::layout::CORRECTION;
use crate::reports::StoredReport;
use crate::statements::Statements;
use crate::{Ontology, ReportEvidence, Tlp, copies};
use facts::Facts;
use links::Linker;
pub(crate) use resolver::{Located, Resolver};
use revisit::Revisit;
pub(crate) use tally::{Usages, usages};

/// A change of evidence that has been stored, and from which nothing has been derived yet.
#[derive(Default)]
pub(crate) struct Touched<'a> {
    pub added: Vec<(StoredReport, &'a ReportEvidence)>,
    /// The new reports, which have yet to be compared with the others.
    pub ungrouped: Vec<Node>,
    /// The names that each removed report used.
    pub removed: Vec<Usages>,
    /// The strictest marking among the removed reports and imports.
    pub lost_marking: Option<Tlp>,
    /// The imports that were added.
    pub imports: Vec<Node>,
    /// The keys of the names that removed imports used, or that have another marking.
    pub unlisted: BTreeSet<String>,
    /// The keys of the names whose holds changed.
    pub held: BTreeSet<String>,
    /// The keys of the names whose other corrections changed, and of those that they led to.
    pub ruled: BTreeSet<String>,
    /// The entities that are no longer held.
    pub released: Vec<Identity>,
    /// The facts whose corrections changed, other than by a write to their edges.
    pub claims: Vec<Claim>,
    /// The keys of the names whose sources must be linked again, even if they mean what they did.
    pub unlinked: BTreeSet<String>,
    /// The facts that lost a statement, or whose edges the analyst wrote.
    pub facts: BTreeSet<Fact<'a>>,
}

impl Touched<'_> {
    /// Notes that a verdict on an entity was stored or deleted.
    pub fn note(&mut self, ontology: &Ontology, about: &Identity, verdict: &Verdict) {
        let keys = match verdict {
            Verdict::Hold(_) => &mut self.held,
            _ => &mut self.ruled,
        };
        keys.insert(about.key(ontology));
        keys.extend(verdict.target().map(|into| into.key(ontology)));
    }

    /// Deletes a correction about an entity.
    pub fn retract(
        &mut self,
        tx: &mut Transaction,
        ontology: &Ontology,
        correction: Correction<Identity>,
    ) -> Result<()> {
        tx.delete_node(correction.node)?;
        self.note(ontology, &correction.about, &correction.verdict);
        if correction.verdict.as_hold().is_some() {
            self.ruled.insert(correction.about.key(ontology));
            self.released.push(correction.about);
        }
        Ok(())
    }
}

/// Brings entities, facts and their provenance in line with the evidence.
pub(crate) fn derive<'a>(
    tx: &mut Transaction,
    ontology: &'a Ontology,
    mut touched: Touched<'a>,
) -> Result<()> {
    let ungrouped = std::mem::take(&mut touched.ungrouped);
    copies::join_all(tx, ontology, &ungrouped, &mut touched)?;
    let added = touched.added.iter();
    let used: Vec<_> = added.map(|(_, report)| usages(ontology, report)).collect();

    let mut resolver = Resolver::new(ontology);
    let reach = intake::take_in(tx, &mut resolver, &touched, &used)?;
    let settled = entities::settle(tx, &mut resolver, &reach.all, &reach.regiven)?;

    let mut facts = Facts::new(touched.facts.clone());
    let revisit = Revisit::plan(
        tx,
        &mut resolver,
        reach,
        &settled,
        &touched.claims,
        &mut facts,
    )?;
    let mut linker = Linker {
        resolver: &mut resolver,
        facts: &mut facts,
        orphans: &settled.orphans,
    };
    linker.link(tx, &touched, &used, &revisit)?;

    facts.write(tx, &mut resolver)?;
    bequeath_marking(tx, &mut resolver, &touched)?;
    settled.delete_orphans(tx)
}

/// Marks the corrections that are all that is left of what removed sources said, as those were.
fn bequeath_marking<'o>(
    tx: &mut Transaction,
    resolver: &mut Resolver<'o>,
    touched: &Touched<'o>,
) -> Result<()> {
    if !Tlp::restricts(touched.lost_marking) || tx.count(CORRECTION)? == 0 {
        return Ok(());
    }
    let mut heirs = Vec::new();
    let reported = touched
        .removed
        .iter()
        .flatten()
        .map(|(_, usage)| &usage.key);
    for key in reported.chain(&touched.unlisted) {
        if !resolver.name(tx, key)?.has_sources() {
            heirs.extend(corrections::naming(tx, key)?);
        }
    }
    let mut statements = Statements::default();
    for fact in &touched.facts {
        let holds = resolver.holds_on(tx, fact)?;
        if !holds.is_empty() && !statements.support(tx, fact)? {
            heirs.extend(holds.iter().map(|hold| hold.node));
        }
    }
    corrections::mark(tx, heirs, touched.lost_marking)
}
