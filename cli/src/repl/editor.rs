//! Editing the shell's input: its history, colours and completion.

use std::borrow::Cow;
use std::path::PathBuf;

use clap::{CommandFactory, ValueEnum};
use console::Style;
use quipu::cypher::is_complete;
use quipu::insight::{TokenKind, tokens};
use quipu::{Database, Parameters, Snapshot};
use rustyline::completion::{Completer, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Helper};

use super::commands::{self, Shared};
use crate::output::Format;
use crate::query::Session;
use crate::terminal::{inert, is_active};

const HISTORY_FILE: &str = ".quipu_history";
const HISTORY_ENTRIES: usize = 5000;

pub struct Editor {
    lines: rustyline::Editor<Assistant, FileHistory>,
    /// The shell is of use without its history, so a file that is missing or read-only is no error.
    history: Option<PathBuf>,
}

impl Editor {
    pub fn new(database: Database) -> rustyline::Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true);
        let mut lines = rustyline::Editor::with_config(config.build())?;
        lines.set_helper(Some(Assistant {
            database,
            in_transaction: None,
            params: Parameters::new(),
        }));
        let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
        history
            .iter()
            .for_each(|file| drop(lines.load_history(file)));
        Ok(Self { lines, history })
    }

    /// Reads until the input ends with a semicolon or a command.
    pub fn read(&mut self, session: &Session) -> rustyline::Result<String> {
        let transaction = session.transaction.as_ref();
        if let Some(assistant) = self.lines.helper_mut() {
            assistant.in_transaction = transaction.and_then(|open| open.snapshot().ok());
            assistant.params.clone_from(&session.params);
        }
        let prompt = transaction.map_or("quipu> ", |_| "quipu*> ");
        let input = self.lines.readline(prompt)?;
        self.lines.add_history_entry(input.trim())?;
        if let Some(file) = &self.history {
            drop(self.lines.append_history(file));
        }
        Ok(input)
    }
}

/// Where the last command or statement of an input starts, after those of earlier lines.
fn last_part(input: &str) -> usize {
    let (mut start, mut end) = (0, 0);
    for line in input
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
    {
        end += line.len();
        if is_finished(&input[start..end]) {
            start = end;
        }
    }
    start
}

fn is_finished(part: &str) -> bool {
    commands::split(part).is_some() || is_complete(part)
}

struct Assistant {
    database: Database,
    in_transaction: Option<Snapshot>,
    params: Parameters,
}

impl Helper for Assistant {}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        Ok(if is_finished(&input[last_part(input)..]) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

/// Stands where a prompt would on the next line of a statement.
struct Unfinished(&'static str);

impl Hint for Unfinished {
    fn display(&self) -> &str {
        self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant {
    type Hint = Unfinished;

    fn hint(&self, input: &str, _: usize, _: &Context) -> Option<Unfinished> {
        let statement = input.ends_with('\n').then(|| &input[last_part(input)..])?;
        Some(
            if commands::is_shared(statement.split_whitespace().next()?) {
                Unfinished(
                    "...> a semicolon runs Cypher; a command starts with a colon, as in :show",
                )
            } else {
                Unfinished("...> a semicolon runs it")
            },
        )
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, input: &'l str, _: usize) -> Cow<'l, str> {
        // Pasted text may be a report's.
        let is_hostile = |c| is_active(c) && !matches!(c, '\n' | '\t');
        let input = input.replace(is_hostile, "\u{fffd}");
        let pieces = match input.strip_prefix(':') {
            Some(command) => {
                let name = command.find(char::is_whitespace).unwrap_or(command.len());
                vec![(0..name + 1, TokenKind::Keyword)]
            }
            None => tokens(&input),
        };
        let (mut coloured, mut copied) = (String::new(), 0);
        for (place, kind) in pieces {
            let style = match kind {
                TokenKind::Keyword => Style::new().green().bold(),
                TokenKind::Label | TokenKind::Type => Style::new().cyan(),
                TokenKind::Text => Style::new().yellow(),
                TokenKind::Number | TokenKind::Parameter => Style::new().magenta(),
                TokenKind::Comment => Style::new().dim(),
                _ => continue,
            };
            coloured += &input[copied..place.start];
            copied = place.end;
            coloured += &style.apply_to(&input[place]).to_string();
        }
        Cow::Owned(coloured + &input[copied..])
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Cow::Owned(console::style(hint).dim().to_string())
    }

    fn highlight_char(&self, _: &str, _: usize, edit: CmdKind) -> bool {
        edit != CmdKind::MoveCursor
    }
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(
        &self,
        input: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let start = last_part(&input[..cursor]);
        // Whatever stopped the search will stop the next statement too, with a message.
        let (offset, candidates) = self.candidates(&input[start..cursor]).unwrap_or_default();
        let pair = |candidate: String| {
            let replacement = inert(&candidate).replace(['\n', '\t'], " ");
            let display = replacement.trim_matches(['\'', '"', ' ']).to_owned();
            Pair {
                display,
                replacement,
            }
        };
        Ok((start + offset, candidates.into_iter().map(pair).collect()))
    }
}

impl Assistant {
    fn candidates(&self, typed: &str) -> quipu::Result<(usize, Vec<String>)> {
        let graph = match &self.in_transaction {
            Some(graph) => graph.clone(),
            None => self.database.snapshot()?,
        };
        if typed.trim_start().starts_with(':') {
            return complete_command(typed, &graph);
        }
        let completion = graph.complete(typed, &self.params)?;
        Ok((completion.start, completion.candidates))
    }
}

/// Completes a command, one of its options, or the name of an entity.
fn complete_command(typed: &str, graph: &Snapshot) -> quipu::Result<(usize, Vec<String>)> {
    // The last word starts after the last space that is in no quotes.
    let spaces = typed.rmatch_indices(' ').map(|(at, _)| at + 1);
    let mut starts = spaces.filter(|&start| shlex::split(&typed[..start]).is_some());
    let mut start = starts.next().unwrap_or(0);
    // These commands take a name of several words as it is.
    if let Some((":show" | ":predict" | ":blocklist", name)) = typed.trim_start().split_once(' ')
        && !name.contains(['"', '\''])
        && !name.split(' ').any(|word| word.starts_with('-'))
    {
        start = typed.len() - name.trim_start().len();
    }
    let (earlier, begun) = typed.split_at(start);
    let earlier: Vec<_> = earlier
        .trim_start_matches([' ', ':'])
        .split_whitespace()
        .collect();

    let shared = Shared::command();
    let descend = |command, word: &&str| clap::Command::find_subcommand(command, word);
    let command = earlier.iter().fold(&shared, |command, word| {
        descend(command, word).unwrap_or(command)
    });
    let subcommands = command.get_subcommands().map(clap::Command::get_name);
    let option = earlier.last().and_then(|word| word.strip_prefix("--"));
    let option = command.get_arguments().find(|one| {
        option.is_some() && one.get_long() == option && one.get_action().takes_values()
    });
    let names_of = |values: Vec<clap::builder::PossibleValue>| {
        values
            .iter()
            .map(|value| value.get_name().to_owned())
            .collect()
    };
    let words: Vec<String> = match earlier[..] {
        [] => subcommands
            .chain(commands::OWN)
            .map(|name| format!(":{name}"))
            .collect(),
        ["help"] => subcommands.map(str::to_owned).collect(),
        ["format"] => {
            let formats = Format::value_variants().iter();
            names_of(formats.filter_map(Format::to_possible_value).collect())
        }
        ["timing" | "pager"] => vec!["on".to_owned(), "off".to_owned()],
        [own, ..] if commands::OWN.contains(&own) => Vec::new(),
        _ if begun.starts_with('-') => {
            let options = command.get_arguments().filter_map(clap::Arg::get_long);
            options.map(|name| format!("--{name}")).collect()
        }
        _ if command.has_subcommands() => subcommands.map(str::to_owned).collect(),
        _ => match option
            .or(command.get_positionals().next())
            .map(clap::Arg::get_possible_values)
        {
            Some(values) if !values.is_empty() => names_of(values),
            _ => return Ok((start, complete_name(begun, earlier[0], graph)?)),
        },
    };
    let fitting = words.into_iter().filter(|word| word.starts_with(begun));
    let mut words: Vec<_> = fitting.map(|word| word + " ").collect();
    words.sort();
    Ok((start, words))
}

fn complete_name(begun: &str, command: &str, graph: &Snapshot) -> quipu::Result<Vec<String>> {
    let label = matches!(command, "predict" | "report").then_some("ThreatActor");
    let names = graph.names_beginning(begun.trim_start_matches(['"', '\'']), label)?;
    // All are quoted if one is, so that they keep their common beginning.
    let is_plain = |name: &String| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "._-@/:".contains(c))
    };
    if names.iter().all(is_plain) && !begun.starts_with(['"', '\'']) {
        return Ok(names.into_iter().map(|name| name + " ").collect());
    }
    let quoted = |name: String| format!("\"{}\" ", name.replace('\\', "\\\\").replace('"', "\\\""));
    Ok(names.into_iter().map(quoted).collect())
}
