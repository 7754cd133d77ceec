//! `quipu fix`: making, listing and undoing corrections.

use anyhow::{Context, Result};
use clap::Subcommand;
use quipu::curate::{Correction, Fix};
use quipu::{Database, Value};

use crate::output::{Format, Printer};
use crate::terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Say that a name is no entity, or that a fact is false
    #[command(
        override_usage = "quipu fix reject NAME\n       quipu fix reject SUBJECT RELATION OBJECT"
    )]
    Reject {
        /// The name, or the fact's subject
        name: String,
        /// The fact's relation, by any of its names
        #[arg(requires = "object")]
        relation: Option<String>,
        /// The fact's object
        object: Option<String>,
    },
    /// Make one entity an alias of another, which takes its facts
    Merge {
        /// The entity that becomes an alias
        name: String,
        /// The entity that stays
        into: String,
    },
    /// Make an alias an entity of its own, with the facts that were stated under it
    Split {
        /// The alias
        alias: String,
        /// The entity that has it, if that is in doubt
        from: Option<String>,
    },
    /// Give an entity another label; its facts follow where the ontology allows
    Relabel {
        /// The entity
        name: String,
        /// Its new label
        label: String,
    },
    /// List the corrections, those made in Cypher too
    List {
        /// How to print them
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Undo corrections
    Undo {
        /// Their ids, from `quipu fix list` [default: the latest correction]
        #[arg(value_name = "ID")]
        ids: Vec<u64>,
    },
}

impl Command {
    pub fn run(&self, database: &Database) -> Result<()> {
        let fix = match self {
            Self::Reject {
                name,
                relation,
                object,
            } => match relation.as_deref().zip(object.as_deref()) {
                Some((relation, object)) => Fix::RejectFact {
                    subject: name,
                    relation,
                    object,
                },
                None => Fix::RejectName(name),
            },
            Self::Merge { name, into } => Fix::Merge { name, into },
            Self::Split { alias, from } => Fix::Split {
                alias,
                from: from.as_deref(),
            },
            Self::Relabel { name, label } => Fix::Relabel { name, label },
            Self::List { format } => return list(database, *format),
            Self::Undo { ids } => return undo(database, ids),
        };
        let made = database.fix(fix)?;
        tell(format_args!("Correction {}", made.id), &made)
    }
}

fn list(database: &Database, format: Format) -> Result<()> {
    let columns = ["id", "action", "about", "detail", "made"];
    let text = |text: Option<String>| text.map_or(Value::Null, Value::from);
    let cells = |one: &Correction| {
        [
            Value::from(one.id as i64),
            one.action.into(),
            one.about.as_str().into(),
            text(one.detail.clone()),
            text(one.made.map(|made| made.to_string())),
        ]
    };
    Ok(Printer::print_records(
        format,
        columns,
        &database.corrections()?,
        cells,
    )?)
}

fn undo(database: &Database, ids: &[u64]) -> Result<()> {
    let mut ids = ids.to_vec();
    if ids.is_empty() {
        let latest = database.corrections()?.pop();
        ids.push(latest.context("there is no correction to undo")?.id);
    }
    // All are undone even if the reader of stdout has gone.
    let mut told = Ok(());
    for id in ids {
        let undone = database.undo(id)?;
        told = told.and_then(|()| tell("Undone", &undone));
    }
    told
}

fn tell(lead: impl std::fmt::Display, correction: &Correction) -> Result<()> {
    let line = terminal::one_line(&format!("{lead}: {correction}"));
    Ok(terminal::print(line)?)
}
