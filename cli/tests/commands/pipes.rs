//! What every command does when its output goes to a pipe, and when the reader of that has gone.

use std::io::PipeWriter;

use crate::Scratch;

const COMMANDS: &[&str] = &[
    "--help",
    "completions bash",
    "ingest note.txt",
    "extract note.txt",
    "watch note.txt --once",
    "import names.json",
    "export --to stix -",
    "export --to graphml -",
    "export --to turtle -",
    "export --to csv tables",
    "query SHOW/**/FUNCTIONS",
    "report",
    "report --html page.html",
    "show APT29",
    "why APT29 SUNBURST",
    "lookup APT29",
    "overlap SUNBURST",
    "blocklist",
    "predict APT29",
    "fix reject Malware:Nothing",
    "fix list",
    "fix undo",
    "reindex",
    "ontology",
    "model annotate note.txt",
    "model eval gold.conll",
    "model bench note.txt",
    "model fetch",
    "check",
    "forget note.txt",
];

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("note.txt", "APT29 used the SUNBURST backdoor.");
    scratch.write("gold.conll", "SUNBURST B-Malware\nran O\n");
    let id = "malware--00000000-0000-4000-8000-000000000001";
    scratch.write(
        "names.json",
        format!(r#"{{"type": "malware", "id": "{id}", "name": "SUNBURST"}}"#),
    );
    scratch
}

fn closed_pipe() -> PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn no_colour_goes_to_a_pipe() {
    let scratch = scratch();
    for line in COMMANDS.iter().chain(&["show", "show nobody"]) {
        let run = scratch.feed(&Vec::from_iter(line.split(' ')), "");
        assert!(!(run.stdout + &run.stderr).contains('\x1b'), "{line}");
    }
}

#[test]
fn a_closed_stdout_ends_a_command_quietly() {
    let scratch = scratch();
    for line in COMMANDS.iter().chain(&["serve --port 0", "watch note.txt"]) {
        let mut command = scratch.command(&Vec::from_iter(line.split(' ')));
        let output = command.stdout(closed_pipe()).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && !stderr.contains("error"),
            "{line}: {stderr}"
        );
    }
}

#[test]
fn a_closed_stderr_changes_no_exit_status() {
    let scratch = scratch();
    let failing = [("show nobody", 1), ("ingest missing.txt", 1), ("show", 2)];
    for (line, status) in COMMANDS.iter().map(|&line| (line, 0)).chain(failing) {
        let mut command = scratch.command(&Vec::from_iter(line.split(' ')));
        let output = command.stderr(closed_pipe()).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}");
    }
}

#[test]
fn every_correction_that_is_named_is_undone_with_no_one_to_tell() {
    let scratch = Scratch::with_database();
    scratch.ok(&["query", "CREATE (:Tool {name: 'A'}), (:Tool {name: 'B'})"]);
    let ids = scratch.rows("MATCH (c:Correction) RETURN id(c)");
    let mut undo = scratch.command(&["fix", "undo", &ids[0], &ids[1]]);
    assert!(undo.stdout(closed_pipe()).status().unwrap().success());
    assert_eq!(scratch.rows("MATCH (t:Tool) RETURN count(t)"), ["0"]);
}
