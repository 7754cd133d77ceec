//! The examples at the end of each command's `--help`.

use clap::Command;

/// Each command, its examples, and any note below them.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &[&str], &str)] = &[
    ("quipu", &[
        "quipu import attack",
        "quipu ingest reports/",
        "quipu show APT29",
        "quipu why APT29 WellMess",
        "quipu query 'MATCH (a:ThreatActor)-[:hasAssociatedMalware]->(m) RETURN a.name, m.name'",
        "quipu repl",
        "quipu serve",
    ], "Exit status: 0 if all was done, 1 if something failed, 2 for wrong usage."),
    ("quipu init", &[
        "quipu init",
        "quipu init --ontology none --db people.db",
        "quipu ontology > mine.toml && quipu init --ontology mine.toml --db mine.db",
    ], ""),
    ("quipu ingest", &[
        "quipu ingest reports/ archive.zip",
        "quipu ingest https://example.com/feed.xml",
        "quipu ingest --tlp amber incident.docx",
    ], ""),
    ("quipu extract", &[
        "quipu extract report.pdf",
        r#"echo '{"text": "APT29 used SUNBURST."}' | quipu extract -"#,
        "quipu extract --db quipu.db reports/ > reports.jsonl    # with that database's catalogue",
    ], ""),
    ("quipu watch", &[
        "quipu watch attack inbox/ https://example.com/feed.xml",
        "quipu watch --sources sources.txt --every 15m",
        "quipu watch --sources sources.txt --once    # from cron",
    ], ""),
    ("quipu import", &[
        "quipu import attack",
        "quipu import bundle.json.gz threat-actor.json events/",
        "quipu import --tlp amber partner.ttl",
        "quipu import nodes.csv edges.csv",
    ], ""),
    ("quipu export", &[
        "quipu export --to stix bundle.json",
        "quipu export --to turtle --per-report rdf/",
        "quipu export --to navigator --actor APT29 layer.json",
        "quipu export --to graphml uses.graphml --query 'MATCH p = (:ThreatActor)-->(:Malware) RETURN p'",
    ], ""),
    ("quipu query", &[
        "quipu query 'MATCH (m:Malware) RETURN m.name LIMIT 10'",
        r#"quipu query 'MATCH (:ThreatActor {name: $actor})-[:usesTool]->(t) RETURN t.name' --param 'actor="APT29"'"#,
        "quipu query --format csv < script.cypher",
    ], ""),
    ("quipu repl", &[
        "quipu repl",
        r#"quipu repl --timing --param 'actor="APT29"'"#,
    ], "In the shell, :help lists its commands and Tab completes."),
    ("quipu report", &[
        "quipu report --since 2020 --min-confidence 0.8",
        "quipu report page-rank --limit 5",
        "quipu report --html report.html",
    ], ""),
    ("quipu show", &["quipu show cozy bear", "quipu show Malware:Carbanak --format json"], ""),
    ("quipu why", &["quipu why APT29 SUNBURST", "quipu why 'avsvmcloud[.]com'"], ""),
    ("quipu lookup", &[
        "quipu lookup 'evil[.]example' CVE-2021-44228",
        "quipu lookup --found --format jsonl < seen.txt",
    ], ""),
    ("quipu overlap", &[
        "quipu overlap Mimikatz 'Cobalt Strike' T1566.001 hospitals Germany",
        "quipu overlap --limit 3 < seen.txt",
    ], ""),
    ("quipu blocklist", &[
        "quipu blocklist --since 90d --label Domain --plain",
        "quipu blocklist APT29 --min-sources 1",
    ], ""),
    ("quipu predict", &[
        "quipu predict APT29 --kind malware",
        "quipu predict --backtest --kind software",
    ], ""),
    ("quipu fix", &[
        "quipu fix reject APT29 usesTool Mimikatz",
        "quipu fix merge APT30 Naikon",
        "quipu fix list",
        "quipu fix undo",
    ], LABELS),
    ("quipu fix reject", &[
        "quipu fix reject APT29 hasAssociatedMalware WellMail",
        "quipu fix reject 'Malware:Windows Defender'",
    ], LABELS),
    ("quipu fix merge", &[
        "quipu fix merge APT30 Naikon",
        "quipu fix merge 'ThreatActor:Our Name' Turla    # before any report uses it",
    ], LABELS),
    ("quipu fix split", &["quipu fix split Nobelium", "quipu fix split 'Cozy Bear' APT29"], LABELS),
    ("quipu fix relabel", &["quipu fix relabel 'Cobalt Strike' Tool"], LABELS),
    ("quipu fix list", &["quipu fix list", "quipu fix list --format csv > corrections.csv"], ""),
    ("quipu fix undo", &["quipu fix undo    # the latest", "quipu fix undo 281 284"], ""),
    ("quipu forget", &[
        "quipu forget reports/draft.pdf && quipu compact",
        "quipu forget 'Third quarter in review'",
    ], ""),
    ("quipu reindex", &["quipu import attack && quipu reindex"], ""),
    ("quipu ontology", &["quipu ontology", "quipu ontology extend incidents.toml"], ""),
    ("quipu ontology extend", &[
        r#"printf '[[entity]]\nlabel = "Incident"\n' > incidents.toml"#,
        "quipu ontology extend incidents.toml",
    ], ""),
    ("quipu serve", &[
        "quipu serve",
        "QUIPU_PASSWORD='a long one' quipu serve --bolt-port 7687 --write",
    ], "Bolt takes any user name with the password in QUIPU_PASSWORD, or with a new one that is printed."),
    ("quipu model", &[
        "quipu model fetch --to tagger/",
        "quipu model train corpus/ --out my-model",
        "quipu model eval corpus/ --model my-model",
    ], ""),
    ("quipu model train", &[
        "quipu model train corpus/ --out my-model",
        "quipu model train corpus.jsonl --set epochs=3 --out quick-model",
    ], ""),
    ("quipu model eval", &[
        "quipu model eval corpus/",
        "quipu model eval corpus/ --split test --model my-model --picture confusion.svg",
    ], ""),
    ("quipu model annotate", &[
        "quipu import attack",
        "quipu model annotate reports/ > corpus.jsonl",
        "quipu model train corpus.jsonl --out my-model",
    ], ""),
    ("quipu model bench", &[
        "quipu model bench sentences.txt",
        "quipu model bench sentences.txt --precision float --threads 1",
    ], ""),
    ("quipu model fetch", &[
        "quipu model fetch",
        "quipu model fetch --to tagger/",
        "quipu ingest --model tagger/ reports/    # on a machine with no network",
    ], ""),
    ("quipu check", &["quipu check", "quipu check --db backups/monday"], ""),
    ("quipu backup", &["quipu backup backups/monday"], ""),
    ("quipu compact", &["quipu compact"], ""),
    ("quipu completions", &[
        r#"eval "$(quipu completions bash)"    # in ~/.bashrc"#,
        r#"eval "$(quipu completions zsh)"     # in ~/.zshrc, after compinit"#,
        "quipu completions fish | source     # in ~/.config/fish/config.fish",
    ], ""),
];

const LABELS: &str = "Write Label:Name for a name that is ambiguous, or not in the graph yet.";

/// Adds the examples to a command and all below it. `path` is what is typed to reach it.
pub fn with_examples(mut command: Command, path: &str) -> Command {
    if let Some((_, examples, note)) = EXAMPLES.iter().find(|entry| entry.0 == path) {
        let text = format!("Examples:\n  {}\n\n{note}", examples.join("\n  "));
        command = command.after_help(text.trim_end().to_owned());
    }
    command.mut_subcommands(|below| {
        let path = format!("{path} {}", below.get_name());
        with_examples(below, &path)
    })
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use clap::{ArgMatches, CommandFactory};

    use super::*;
    use crate::Cli;

    /// The commands that a line of shell runs, each of which must parse.
    fn commands_in(line: &str) -> Vec<String> {
        let words = shlex::split(&line.replace("\"$(", "| ").replace(")\"", "")).unwrap();
        let parts = words.split(|word| ["|", "&&", "<", ">"].contains(&word.as_str()));
        let calls =
            parts.filter_map(|part| Some(&part[part.iter().position(|word| word == "quipu")?..]));
        let path_of = |call: &[String]| {
            let matches = Cli::command().try_get_matches_from(call);
            let matches = matches.unwrap_or_else(|error| panic!("{line}\n{error}"));
            let steps = successors(Some(("quipu", &matches)), |step| {
                ArgMatches::subcommand(step.1)
            });
            Vec::from_iter(steps.map(|step| step.0)).join(" ")
        };
        calls.map(path_of).collect()
    }

    fn check(command: &Command, path: &str) {
        let help = command
            .get_after_help()
            .unwrap_or_else(|| panic!("`{path}` has no examples"));
        let help = help.to_string();
        let examples = help.lines().filter_map(|line| line.strip_prefix("  "));
        let run: Vec<_> = examples.flat_map(commands_in).collect();
        assert!(
            run.iter().any(|one| one.starts_with(path)),
            "no example runs `{path}`"
        );
        for below in command
            .get_subcommands()
            .filter(|below| !below.is_hide_set())
        {
            check(below, &format!("{path} {}", below.get_name()));
        }
    }

    #[test]
    fn every_command_has_examples_and_they_all_parse() {
        check(&with_examples(Cli::command(), "quipu"), "quipu");
    }
}
