//! The real binary, run in scratch directories.

mod ask;
mod curate;
mod exchange;
mod formats;
mod ingest;
mod model;
mod pipes;
mod query;
mod repl;
mod serve;
#[cfg(unix)]
mod terminal;
mod upkeep;
mod web;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// A working directory of its own, in which the database is the default `quipu.db`.
struct Scratch(tempfile::TempDir);

#[derive(Debug)]
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with_database() -> Self {
        let scratch = Self::new();
        scratch.ok(&["init"]);
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quipu"));
        command
            .args(args)
            .current_dir(&self.0)
            .env_remove("QUIPU_DB");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn feed(&self, args: &[&str], stdin: &str) -> Run {
        let mut child = self.command(args).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(stdin.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        Run {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// The stdout of a command that must succeed.
    fn ok(&self, args: &[&str]) -> String {
        let run = self.feed(args, "");
        assert_eq!(run.code, 0, "{run:?}");
        run.stdout
    }

    /// The stderr of a command that must exit with 1.
    fn failure(&self, args: &[&str]) -> String {
        let run = self.feed(args, "");
        assert_eq!(run.code, 1, "{run:?}");
        run.stderr
    }

    /// A query's rows as CSV, without the header.
    fn rows(&self, cypher: &str) -> Vec<String> {
        self.ok(&["query", "--format", "csv", cypher])
            .lines()
            .skip(1)
            .map(str::to_owned)
            .collect()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
