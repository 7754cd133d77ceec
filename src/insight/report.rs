//! Running the standard analyses.

use quipu_engine::{Direction, Node};
use serde::{Serialize, Serializer};

use super::Filter;
use super::reader::{ACTOR, Reader};
use crate::{Analysis, Cancel, Parameters, Result, Rows, Snapshot, Value};

/// What a report covers.
#[derive(Clone, Debug)]
pub struct ReportOptions {
    /// The analyses to run; all by default.
    pub analyses: Vec<Analysis>,
    /// Whose next targets are predicted, by any spelling. By default it is the actor that
    /// [`Snapshot::actor_to_predict`] chooses.
    pub actor: Option<String>,
    /// The most rows of each analysis; 10 by default.
    pub limit: u32,
    /// Which facts count.
    pub filter: Filter,
    /// Stops the report from another thread.
    pub cancel: Cancel,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            analyses: Analysis::ALL.to_vec(),
            actor: None,
            limit: 10,
            filter: Filter::default(),
            cancel: Cancel::default(),
        }
    }
}

/// The result of one analysis. Running `query` with `params` gives `rows`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The analysis's name.
    pub name: &'static str,
    /// What it shows.
    pub title: &'static str,
    /// Its query, with the filter's conditions.
    pub query: String,
    /// The parameters that the query names.
    #[serde(serialize_with = "as_json")]
    pub params: Parameters,
    /// The rows.
    pub rows: Rows,
}

fn as_json<S: Serializer>(params: &Parameters, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(params.iter().map(|(name, value)| (name, value.to_json())))
}

impl Finding {
    /// The query, and its parameters in a comment after it.
    pub fn query_with_params(&self) -> String {
        let assignment = |(name, value)| format!("${name} = {value}");
        let params: Vec<_> = self.params.iter().map(assignment).collect();
        format!("{}\n// {}", self.query, params.join(", "))
    }
}

impl Snapshot {
    /// Runs the standard analyses.
    ///
    /// ```
    /// use quipu::insight::ReportOptions;
    ///
    /// let mut options = ReportOptions::default();
    /// options.filter.min_confidence = Some(0.8);
    /// let findings = quipu::Options::new().in_memory()?.snapshot()?.report(&options)?;
    /// assert!(findings[0].query.contains("f.confidence >= $confidence"));
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn report(&self, options: &ReportOptions) -> Result<Vec<Finding>> {
        let predicts = |analysis: &Analysis| analysis.cypher.contains("$actor");
        let actor = match &options.actor {
            Some(name) => Some(self.entity_named(name, Some(ACTOR))?.name),
            None if options.analyses.iter().any(predicts) => {
                options.filter.apply(self)?.actor_to_predict()?
            }
            None => None,
        };
        let finding = |analysis: &Analysis| {
            let mut params = options.filter.parameters();
            params.insert("limit".to_owned(), options.limit.into());
            if predicts(analysis) {
                params.insert("actor".to_owned(), Value::from(actor.clone()));
            }
            let query = analysis.filtered(&options.filter);
            let running = self.query(&query).params(params.clone());
            Ok(Finding {
                name: analysis.name,
                title: analysis.title,
                rows: running.cancel_with(&options.cancel).rows()?,
                query,
                params,
            })
        };
        options.analyses.iter().map(finding).collect()
    }

    /// The name of the actor for whom there is most to predict: the one whose malware has hit the
    /// most targets that the actor is not known to attack.
    pub fn actor_to_predict(&self) -> Result<Option<String>> {
        let (reader, graph) = (Reader::new(self)?, &self.graph);
        let forwards = |name| {
            let found = graph.catalog().edge_type(name);
            found
                .map(|(id, _)| graph.adjacency(id, Direction::Out).csr())
                .transpose()
        };
        let (Some(uses), Some(attacks)) = (
            forwards("hasAssociatedMalware")?,
            forwards("hasTargetedField")?,
        ) else {
            return Ok(None);
        };
        // For each target, the last actor that it was counted for.
        let mut counted_for = vec![Node::MAX; graph.node_bound() as usize];
        let mut counts = Vec::new();
        for actor in reader.labelled(&[ACTOR])? {
            let mut count_new = |attacker: Node| {
                let targets = attacks.neighbours(attacker).iter();
                let earlier = targets
                    .map(|&target| std::mem::replace(&mut counted_for[target as usize], actor));
                earlier.filter(|&earlier| earlier != actor).count()
            };
            count_new(actor);
            let new: usize = uses
                .neighbours(actor)
                .iter()
                .map(|&malware| count_new(malware))
                .sum();
            counts.extend((new > 0).then_some((actor, new as f64)));
        }
        Ok(reader
            .names(reader.best(counts, 1)?.into_iter().map(|best| best.0))?
            .pop())
    }
}
