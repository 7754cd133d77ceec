//! Ready-made questions to ask of a threat graph.

use crate::insight::Filter;
use crate::{Error, Result, Snapshot};

/// One of the standard analyses. Its query takes `$limit`, and the predictions also take `$actor`.
///
/// ```
/// let database = quipu::Options::new().in_memory()?;
/// for analysis in &quipu::Analysis::ALL {
///     let query = database.query(analysis.cypher).param("actor", "APT29").param("limit", 10);
///     println!("{}: {:?}", analysis.title, query.rows()?.into_values());
/// }
/// # Ok::<(), quipu::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Analysis {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it shows.
    pub title: &'static str,
    /// Its query.
    pub cypher: &'static str,
}

macro_rules! next_targets {
    ($method:literal) => {
        concat!(
            "MATCH (a:ThreatActor {name: $actor})\n",
            "CALL predictLinks(a, {label: 'Target', method: '",
            $method,
            "'}) YIELD node, score, via\n",
            "RETURN node.name AS target, score, [n IN via | n.name] AS shared\n",
            "ORDER BY score DESC, target LIMIT $limit"
        )
    };
}

impl Analysis {
    /// The eight standard analyses.
    pub const ALL: [Analysis; 8] = [
        Analysis {
            name: "malware-per-actor",
            title: "Actors with the most malware",
            cypher: "MATCH (a:ThreatActor)-[f:hasAssociatedMalware]->(m:Malware)\n\
                RETURN a.name AS actor, count(DISTINCT m) AS malware\n\
                ORDER BY malware DESC, actor LIMIT $limit",
        },
        Analysis {
            name: "actors-per-malware",
            title: "Malware used by the most actors",
            cypher: "MATCH (m:Malware)-[f:isUsedBy]->(a:ThreatActor)\n\
                RETURN m.name AS malware, count(DISTINCT a) AS actors\n\
                ORDER BY actors DESC, malware LIMIT $limit",
        },
        Analysis {
            name: "actors-per-target",
            title: "Targets attacked by the most actors",
            cypher: "MATCH (t:Target)-[f:isFocusedBy]->(a:ThreatActor)\n\
                RETURN t.name AS target, count(DISTINCT a) AS actors\n\
                ORDER BY actors DESC, target LIMIT $limit",
        },
        Analysis {
            name: "targets-per-malware",
            title: "Malware with the most targets",
            cypher: "MATCH (m:Malware)-[f:hasTargetedField]->(t:Target)\n\
                RETURN m.name AS malware, count(DISTINCT t) AS targets\n\
                ORDER BY targets DESC, malware LIMIT $limit",
        },
        Analysis {
            name: "page-rank",
            title: "The most central actors, malware and targets, by PageRank",
            cypher: "CALL pageRank({labels: ['ThreatActor', 'Malware', 'Target'],\n               \
                types: ['isUsedBy', 'hasTargetedField']}) YIELD node, score\n\
                RETURN node.name AS name, labels(node)[0] AS label, score\n\
                ORDER BY score DESC, name LIMIT $limit",
        },
        Analysis {
            name: "common-targets",
            title: "Pairs of actors with the most targets in common",
            cypher: "MATCH (a:ThreatActor)-[f:hasTargetedField]->(t:Target)\n\
                WITH a.name AS actor, collect(t.name) AS targets\n\
                WITH collect([actor, targets]) AS lists\n\
                CALL largestOverlaps(lists, $limit) YIELD first, second, shared\n\
                RETURN first AS actor, second AS other, size(shared) AS common, shared AS targets",
        },
        Analysis {
            name: "common-neighbors",
            title: "An actor's possible next targets, by common neighbours",
            cypher: next_targets!("commonNeighbors"),
        },
        Analysis {
            name: "adamic-adar",
            title: "An actor's possible next targets, by the Adamic/Adar index",
            cypher: next_targets!("adamicAdar"),
        },
    ];

    /// Its query on only the facts that a filter admits. That also takes `$since`, `$until` and
    /// `$confidence`, where the filter has them.
    pub fn filtered(&self, filter: &Filter) -> String {
        if *filter == Filter::default() {
            return self.cypher.to_owned();
        }
        // Each either gives an algorithm a map of options, or matches facts as `f` in its first line.
        match self.cypher.split_once("}) YIELD") {
            Some((call, rest)) => {
                format!(
                    "{call},\n    {}}}) YIELD{rest}",
                    filter.options().join(", ")
                )
            }
            None => {
                let conditions = format!("\nWHERE {}\n", filter.conditions("f").join(" AND "));
                self.cypher.replacen('\n', &conditions, 1)
            }
        }
    }
}

impl Snapshot {
    /// The name that the graph has for an actor, given that name or an alias in any spelling.
    pub fn actor_named(&self, name: &str) -> Result<Option<String>> {
        match self.entity_named(name, Some("ThreatActor")) {
            Ok(actor) => Ok(Some(actor.name)),
            Err(Error::Name(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The names of the entities with a label that some reports mention, given the reports'
    /// hashes. Those that most of the reports mention come first.
    pub fn mentioned_in(&self, reports: &[String], label: &str) -> Result<Vec<String>> {
        self.query(
            "UNWIND $reports AS sha256
             MATCH (:Report {sha256: sha256})-[m:mentions]->(e) WHERE $label IN labels(e)
             WITH e.name AS name, count(*) AS reports, sum(m.count) AS mentions
             RETURN name ORDER BY reports DESC, mentions DESC, name",
        )
        .param("reports", reports.to_vec())
        .param("label", label)
        .fetch()
    }
}
