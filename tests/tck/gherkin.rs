//! Reads as much of Gherkin as the kit uses, and expands outlines into scenarios.

use std::path::Path;

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// As in `Match1 [7] 3`: the feature, the scenario's number, and an outline's example.
    pub name: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The line without its first word.
    pub text: String,
    pub block: String,
    pub table: Vec<Vec<String>>,
}

pub fn read_folder(folder: &Path) -> Vec<Scenario> {
    let entries =
        std::fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path: &Path| match path.extension() {
        _ if path.is_dir() => read_folder(path),
        Some(extension) if extension == "feature" => read_feature(
            &path.file_stem().unwrap().to_string_lossy(),
            &std::fs::read_to_string(path).unwrap(),
        ),
        _ => Vec::new(),
    };
    paths.iter().flat_map(|path| read(path)).collect()
}

fn read_feature(feature: &str, text: &str) -> Vec<Scenario> {
    // The first holds the background. An outline's examples are read as its last step.
    let mut written = vec![Scenario::default()];
    let mut lines = text.lines().map(str::trim);
    while let Some(line) = lines.next() {
        let steps = &mut written.last_mut().unwrap().steps;
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match word {
            "Scenario:" | "Scenario" => {
                let number = rest.split(' ').find(|word| word.starts_with('[')).unwrap();
                written.push(Scenario {
                    name: format!("{feature} {number}"),
                    steps: written[0].steps.clone(),
                });
            }
            "Given" | "When" | "Then" | "And" => steps.push(Step {
                text: rest.to_owned(),
                ..Step::default()
            }),
            "Examples:" => steps.push(Step {
                text: word.to_owned(),
                ..Step::default()
            }),
            "\"\"\"" => {
                steps.last_mut().unwrap().block = lines
                    .by_ref()
                    .take_while(|line| *line != word)
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            _ if line.starts_with('|') => steps.last_mut().unwrap().table.push(cells(line)),
            _ => {}
        }
    }
    written.into_iter().skip(1).flat_map(expand).collect()
}

fn cells(line: &str) -> Vec<String> {
    let (mut cells, mut cell) = (Vec::new(), String::new());
    let mut characters = line.chars().skip(1);
    while let Some(c) = characters.next() {
        match c {
            '|' => cells.push(std::mem::take(&mut cell).trim_matches(' ').to_owned()),
            '\\' => match characters.next().unwrap() {
                'n' => cell.push('\n'),
                escaped @ ('|' | '\\') => cell.push(escaped),
                other => cell.extend(['\\', other]),
            },
            _ => cell.push(c),
        }
    }
    cells
}

fn expand(mut outline: Scenario) -> Vec<Scenario> {
    let Some(examples) = outline.steps.pop_if(|last| last.text == "Examples:") else {
        return vec![outline];
    };
    let (header, rows) = examples.table.split_first().unwrap();
    let example = |(index, row): (usize, &Vec<String>)| {
        let fill = |text: &String| {
            header
                .iter()
                .zip(row)
                .fold(text.clone(), |text, (name, value)| {
                    text.replace(&format!("<{name}>"), value)
                })
        };
        let steps = outline.steps.iter().map(|step| Step {
            text: fill(&step.text),
            block: fill(&step.block),
            table: step
                .table
                .iter()
                .map(|cells| cells.iter().map(fill).collect())
                .collect(),
        });
        Scenario {
            name: format!("{} {}", outline.name, index + 1),
            steps: steps.collect(),
        }
    };
    rows.iter().enumerate().map(example).collect()
}
