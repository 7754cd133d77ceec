//! Quipu's report readers and fact extraction: sources in, [`ReportEvidence`] out.
//!
//! ```text
//! Input ─► Document ─► Report ─► the tagger's spans ─► mentions ─► statements
//! ```
//!
//! [`Gatherer`] reads the inputs, and [`Pipeline`] runs the rest in parallel.
//! Each stage is also a plain function of the one before:
//! [`Document::read`] cleans a file's text, [`Report::new`] divides it into sentences, and
//! [`Report::into_evidence`] turns the tagger's answers for those into mentions and statements.
//!
//! [`ReportEvidence`]: quipu_knowledge::ReportEvidence

mod entities;
mod failure;
mod gather;
mod input;
mod ledger;
pub mod limits;
mod pipeline;
mod read;
mod report;
mod statements;
mod text;
pub mod web;

pub use failure::{Cause, Failure, Warning, panic_is_contained};
pub use gather::{Gatherer, Holdings};
pub use input::{ATTACK_SOURCE, Input, list_inputs, read_source_list};
pub use ledger::Ledger;
pub use pipeline::{Collection, Event, Halt, Intake, Outcome, Pipeline, Place, Role, Tag};
pub use read::{Contents, Document, Raw, Reader, serve_worker};
pub use report::{Gazetteer, MarkedSentence, Report, marked_sentences};
