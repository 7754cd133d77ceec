//! The report as one web page, which runs no script, loads nothing and links nowhere.

mod picture;

use std::fmt::{self, Display, Write};
use std::path::{Path, PathBuf};

use quipu_knowledge::{Withheld, exchange};

use self::picture::Picture;
use super::filter::today;
use super::reader::Reader;
use super::{Filter, Finding, ReportOptions, is_active};
use crate::knowledge::Tlp;
use crate::{Result, Snapshot, Value};

const STYLE: &str = include_str!("style.css");
/// The most items of a list that a cell shows.
const LISTED: usize = 12;

/// The labels that the page counts, with their plurals.
const COUNTED: [(&str, &str); 5] = [
    ("ThreatActor", "actors"),
    ("Malware", "malware"),
    ("Target", "targets"),
    ("Campaign", "campaigns"),
    ("Report", "reports"),
];

/// A report to share.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HtmlReport {
    /// The whole page.
    pub html: String,
    /// The strictest marking among the evidence that it rests on, which the page shows, if that
    /// limits sharing.
    pub tlp: Option<Tlp>,
    /// What the TLP level left out. The page does not tell.
    pub withheld: Withheld,
    database: PathBuf,
}

impl HtmlReport {
    /// Writes the page, and replaces a file only when that is complete.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        crate::exchange::check_outside(&self.database, path)?;
        Ok(exchange::write_file(path, |out| {
            out.write_all(self.html.as_bytes())
                .map_err(|cause| exchange::Error::Io {
                    file: path.display().to_string(),
                    cause,
                })
        })?)
    }
}

impl Snapshot {
    /// The analyses of [`report`](Self::report) as a self-contained page with charts and a graph.
    /// As an export is, it is derived only from the evidence that is marked `max_tlp` or looser.
    pub fn html_report(&self, options: &ReportOptions, max_tlp: Tlp) -> Result<HtmlReport> {
        let (permitted, withheld) = self.permitted(max_tlp)?;
        let reader = Reader::new(&permitted)?;
        let mut tlp = None;
        for node in reader.labelled(&["Report", "Import", "ImportedEntity", "Statement"])? {
            tlp = tlp.max(reader.marking(node)?.min(Some(max_tlp)));
        }
        // `CLEAR` would speak for the unmarked evidence too.
        let tlp = tlp.filter(|&tlp| tlp > Tlp::Clear);
        let count = |(label, plural)| Ok((reader.labelled(&[label])?.len(), plural));
        let page = Page {
            tlp,
            filter: options.filter,
            counts: COUNTED.into_iter().map(count).collect::<Result<_>>()?,
            findings: permitted.report(options)?,
            picture: Picture::read(&options.filter.apply(&permitted)?)?,
        };
        Ok(HtmlReport {
            html: page.to_string(),
            tlp,
            withheld,
            database: self.database.0.store.path().to_owned(),
        })
    }
}

/// Text from the graph, which can become neither markup nor a change of direction.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ if is_active(c) && c != '\n' => write!(f, "\\u{:04x}", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

struct Page {
    tlp: Option<Tlp>,
    filter: Filter,
    counts: Vec<(u64, &'static str)>,
    findings: Vec<Finding>,
    picture: Picture,
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="format-detection" content="telephone=no, email=no, address=no, url=no">
<title>Threat report</title><style>{STYLE}</style></head>
<body><header><h1>Threat report</h1>"#
        )?;
        if let Some(tlp) = self.tlp {
            write!(f, r#"<p class="tlp {tlp:?}">TLP:{tlp}</p>"#)?;
        }
        write!(f, r#"</header><ul class="counts">"#)?;
        for (count, plural) in &self.counts {
            write!(f, "<li><b>{count}</b> {plural}</li>")?;
        }
        writeln!(f, "</ul>")?;
        let Filter {
            since,
            until,
            min_confidence,
        } = self.filter;
        let bounds = [
            since.map(|day| format!("last reported on {day} or later")),
            until.map(|day| format!("first reported on {day} or earlier")),
            min_confidence.map(|least| format!("with a confidence of at least {least}")),
        ];
        let bounds: Vec<_> = bounds.into_iter().flatten().collect();
        if !bounds.is_empty() {
            writeln!(
                f,
                "<p>What follows counts only facts {}.</p>",
                bounds.join(", and ")
            )?;
        }
        write!(f, "{}<main>", self.picture)?;
        self.findings
            .iter()
            .try_for_each(|finding| section(f, finding))?;
        writeln!(
            f,
            "</main><footer>Made by Quipu {} on <time>{}</time>. A model read these facts from reports: \
             check one with <code>quipu why</code> before you act on it.</footer></body></html>",
            env!("CARGO_PKG_VERSION"),
            today()
        )
    }
}

/// An analysis as a bar chart: its rows in a table, with a bar beside each number.
fn section(f: &mut fmt::Formatter, finding: &Finding) -> fmt::Result {
    write!(f, "<section><h2>{}</h2>", Text(finding.title))?;
    if let Some(actor) = finding.params.get("actor").and_then(Value::as_str) {
        write!(f, "<p>For <b>{}</b></p>", Text(actor))?;
    }
    let columns = finding.rows.summary().columns();
    let numbers = finding
        .rows
        .iter()
        .flat_map(|row| row.values())
        .filter_map(Value::as_float);
    match numbers.reduce(f64::max) {
        None => write!(f, "<p>The graph has no facts that match this query.</p>")?,
        Some(highest) => {
            write!(f, "<table><tr>")?;
            columns
                .iter()
                .try_for_each(|name| write!(f, "<th>{}</th>", Text(name)))?;
            writeln!(f, "</tr>")?;
            for row in finding.rows.iter() {
                let label = row
                    .get::<String>("label")
                    .unwrap_or_else(|_| columns[0].clone());
                write!(f, r#"<tr class="{}">"#, class_of(&label))?;
                row.values()
                    .iter()
                    .try_for_each(|value| cell(f, value, highest))?;
                writeln!(f, "</tr>")?;
            }
            write!(f, "</table>")?;
        }
    }
    let query = finding.query_with_params();
    writeln!(
        f,
        "<details><summary>Query</summary><pre>{}</pre></details></section>",
        Text(&query)
    )
}

fn cell(f: &mut fmt::Formatter, value: &Value, highest: f64) -> fmt::Result {
    if let Some(number) = value.as_float() {
        let (length, digits) = (
            100.0 * number / highest,
            2 * usize::from(number.fract() != 0.0),
        );
        return write!(
            f,
            r#"<td class="bar"><span>{number:.digits$}</span><svg aria-hidden="true"><rect width="{length:.1}%" height="100%" rx="2"/></svg></td>"#
        );
    }
    match value.as_list() {
        Some(items) => {
            let names: Vec<_> = items
                .iter()
                .take(LISTED)
                .filter_map(Value::as_str)
                .collect();
            write!(f, r#"<td class="list">{}"#, Text(&names.join(", ")))?;
            if items.len() > LISTED {
                write!(f, " and {} more", items.len() - LISTED)?;
            }
            write!(f, "</td>")
        }
        None => write!(f, "<td>{}</td>", Text(value.as_str().unwrap_or_default())),
    }
}

/// The class that colours a label, or a column that is named after one.
fn class_of(label: &str) -> &'static str {
    match label {
        "ThreatActor" | "actor" => "actor",
        "Malware" | "malware" => "malware",
        "Campaign" => "campaign",
        _ => "target",
    }
}
