//! The busiest actors with their malware, campaigns and targets, drawn in three columns.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use quipu_engine::{Direction, Node};

use super::{Text, class_of};
use crate::insight::Entity;
use crate::insight::reader::{ACTOR, Reader};
use crate::{Result, Snapshot};

const ACTORS: usize = 12;
/// What is drawn beside the actors: the relation, the most that one actor brings, and the column.
const SIDES: [(&str, usize, usize); 3] = [
    ("hasAssociatedMalware", 2, 0),
    ("hasAssociatedCampaign", 1, 0),
    ("hasTargetedField", 2, 2),
];
const ACTOR_COLUMN: usize = 1;
const COLUMN_X: [f64; 3] = [260.0, 550.0, 840.0];
const WIDTH: f64 = 1100.0;
const ROW_HEIGHT: f64 = 21.0;
const LONGEST_NAME: usize = 27;

pub struct Picture {
    /// The actors come first.
    marks: Vec<Mark>,
    height: f64,
}

struct Mark {
    entity: Entity,
    column: usize,
    y: f64,
    /// The actors that have a fact with it, by their index.
    actors: Vec<usize>,
}

impl Picture {
    pub fn read(snapshot: &Snapshot) -> Result<Self> {
        let reader = Reader::new(snapshot)?;
        // Each entity at the end of an actor's facts, with the number of their reports.
        let facts = |actor, relation| {
            let mut facts = BTreeMap::new();
            for (node, edge) in reader.linked(actor, relation, Direction::Out)?.iter() {
                facts.insert(node, reader.support(edge)?.reports);
            }
            Ok(facts)
        };
        let mut busy = Vec::new();
        for actor in reader.labelled(&[ACTOR])? {
            let mut count = 0;
            for (relation, ..) in SIDES {
                count += reader
                    .linked(actor, relation, Direction::Out)?
                    .nodes()
                    .len();
            }
            busy.extend((count > 0).then_some((actor, count as f64)));
        }
        let actors = reader.best(busy, ACTORS)?;

        let mark = |node, column, actors| {
            let entity = reader.entity(node)?;
            Ok::<_, crate::Error>(Mark {
                entity,
                column,
                y: 0.0,
                actors,
            })
        };
        let mut marks = Vec::new();
        for &(actor, _) in &actors {
            marks.push(mark(actor, ACTOR_COLUMN, Vec::new())?);
        }
        for (relation, most, column) in SIDES {
            let all = actors.iter().map(|actor| facts(actor.0, relation));
            let all: Vec<_> = all.collect::<Result<_>>()?;
            let mut holders = BTreeMap::<Node, Vec<usize>>::new();
            for (index, own) in all.iter().enumerate() {
                own.keys()
                    .for_each(|&node| holders.entry(node).or_default().push(index));
            }
            let mut chosen = Vec::new();
            for own in all {
                // What joins actors, and what most reports state.
                let worth =
                    |(node, reports)| (node, (holders[&node].len() as u64 + reports) as f64);
                let fresh = own.into_iter().filter(|fact| !chosen.contains(&fact.0));
                let best = reader.best(fresh.map(worth).collect(), most)?;
                chosen.extend(best.into_iter().map(|one| one.0));
            }
            for node in chosen {
                marks.push(mark(node, column, holders[&node].clone())?);
            }
        }
        Ok(Self::lay_out(marks))
    }

    /// Spreads each column evenly, with each mark as near to its actors as the order allows.
    fn lay_out(mut marks: Vec<Mark>) -> Self {
        let in_column = |marks: &[Mark], column| -> Vec<usize> {
            (0..marks.len())
                .filter(|&index| marks[index].column == column)
                .collect()
        };
        let columns = [0, 1, 2].map(|column| in_column(&marks, column));
        let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
        let height = ROW_HEIGHT * rows.max(2 * columns[ACTOR_COLUMN].len()) as f64;
        for mut column in columns {
            let centre = |index: usize| {
                let actors = &marks[index].actors;
                actors.iter().sum::<usize>() as f64 / actors.len().max(1) as f64
            };
            column.sort_by(|&a, &b| centre(a).total_cmp(&centre(b)));
            for (row, &index) in column.iter().enumerate() {
                marks[index].y = height * (row as f64 + 0.5) / column.len() as f64;
            }
        }
        Self { marks, height }
    }
}

impl Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.marks.is_empty() {
            return Ok(());
        }
        write!(
            f,
            r#"<section class="graph"><h2>The busiest actors</h2><p class="legend">"#
        )?;
        for class in ["actor", "malware", "campaign", "target"] {
            let shape = shape(class);
            write!(
                f,
                r#"<svg class="{class}" viewBox="-9 -9 18 18">{shape}</svg>{class} "#
            )?;
        }
        write!(
            f,
            r#"<span>Each has a few of its facts drawn. Point at one to follow them.</span></p><svg role="img" aria-label="Actors linked to their malware, campaigns and targets" viewBox="0 -10 {WIDTH} {}">"#,
            self.height + 20.0
        )?;
        // A mark's group holds its lines, so that style alone can light them up.
        for (index, mark) in self.marks.iter().enumerate().rev() {
            let class = class_of(&mark.entity.label);
            write!(f, r#"<g class="{class}">"#)?;
            let actors = mark.actors.iter().map(|&actor| &self.marks[actor]);
            let own = self
                .marks
                .iter()
                .filter(|other| other.actors.contains(&index));
            for other in actors.chain(own) {
                let (from, to) = (COLUMN_X[mark.column], COLUMN_X[other.column]);
                let (middle, y, end) = (f64::midpoint(from, to), mark.y, other.y);
                write!(
                    f,
                    r#"<path d="M{from} {y:.0}C{middle} {y:.0} {middle} {end:.0} {to} {end:.0}"/>"#
                )?;
            }
            let name = &mark.entity.name;
            let short: String = name.chars().take(LONGEST_NAME).collect();
            let cut = if short.len() < name.len() { "…" } else { "" };
            let (x, y, anchor) =
                [(-13, 4, "end"), (0, -12, "middle"), (13, 4, "start")][mark.column];
            writeln!(
                f,
                r#"<g transform="translate({} {:.0})"><title>{}</title>{}<text x="{x}" y="{y}" text-anchor="{anchor}">{}{cut}</text></g></g>"#,
                COLUMN_X[mark.column],
                mark.y,
                Text(name),
                shape(class),
                Text(&short),
            )?;
        }
        writeln!(f, "</svg></section>")
    }
}

/// Shapes tell the labels apart where colours do not.
fn shape(class: &str) -> &'static str {
    match class {
        "actor" => r#"<polygon points="0,-9 9,0 0,9 -9,0"/>"#,
        "malware" => r#"<circle r="7"/>"#,
        "campaign" => r#"<polygon points="0,-8 8,6 -8,6"/>"#,
        _ => r#"<rect x="-6" y="-6" width="12" height="12"/>"#,
    }
}
