//! Draws the learning curve and the confusion matrix as SVG.

use crate::{Epoch, Evaluation};

const INK: &str = "#222";
const BLUE: &str = "#1f6fb2";
const ORANGE: &str = "#c8600f";

/// The loss and the dev F1 of each epoch, side by side.
pub fn learning_curve(epochs: &[Epoch]) -> String {
    let losses = Vec::from_iter(epochs.iter().map(|epoch| epoch.loss));
    let scores = Vec::from_iter(epochs.iter().map(|epoch| epoch.dev_f1));
    let highest_loss = losses.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let body = line_chart(60.0, "Training loss", &losses, highest_loss, ORANGE)
        + &line_chart(450.0, "F1 on dev", &scores, 1.0, BLUE);
    picture(800.0, 320.0, &body)
}

fn line_chart(left: f64, title: &str, values: &[f64], top: f64, colour: &str) -> String {
    let (width, height, bottom) = (310.0, 220.0, 265.0);
    let y_of = |value: f64| bottom - height * value / top;
    let mut svg = text(left + width / 2.0, 25.0, "middle", INK, title);
    svg += &text(left + width / 2.0, bottom + 42.0, "middle", INK, "epoch");
    for level in (0..=4).map(|quarter| top * f64::from(quarter) / 4.0) {
        let y = y_of(level);
        svg += &format!(r##"<path d="M{left} {y:.1}h{width}" stroke="#ddd"/>"##);
        svg += &text(left - 6.0, y + 4.0, "end", INK, &format!("{level:.3}"));
    }
    let mut points = String::new();
    for (index, &value) in values.iter().enumerate() {
        let (x, y) = (
            left + width * (index as f64 + 0.5) / values.len() as f64,
            y_of(value),
        );
        points += &format!("{x:.1},{y:.1} ");
        svg += &format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}"/>"#);
        if index % values.len().div_ceil(10) == 0 {
            svg += &text(x, bottom + 20.0, "middle", INK, &(index + 1).to_string());
        }
    }
    svg + &format!(
        r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>"#
    )
}

/// One matrix under another, each with its title. A cell's shade is its share of its row.
pub fn confusion_matrices<'a>(
    evaluations: impl IntoIterator<Item = (&'a str, &'a Evaluation)>,
) -> String {
    let (cell_width, cell_height, left) = (96.0, 36.0, 130.0);
    let (mut svg, mut y, mut width) = (String::new(), 0.0, 520.0_f64);
    for (title, Evaluation { labels, confusion }) in evaluations {
        let labels = || labels.iter().map(String::as_str).chain(["nothing"]);
        let x_of = |column: usize| left + cell_width * column as f64;
        svg += &text(
            10.0,
            y + 25.0,
            "start",
            INK,
            &format!("{title}: expected (rows) and found (columns)"),
        );
        y += 65.0;
        for (column, label) in labels().enumerate() {
            svg += &text(
                x_of(column) + cell_width / 2.0,
                y - 10.0,
                "middle",
                INK,
                label,
            );
        }
        for (label, counts) in labels().zip(confusion) {
            svg += &text(left - 10.0, y + 23.0, "end", INK, label);
            for (column, &count) in counts.iter().enumerate() {
                let (x, share) = (
                    x_of(column),
                    count as f64 / counts.iter().sum::<usize>().max(1) as f64,
                );
                svg += &format!(
                    r##"<rect x="{x}" y="{y}" width="{cell_width}" height="{cell_height}" fill="{BLUE}" fill-opacity="{share:.2}" stroke="#ddd"/>"##
                );
                let ink = if share > 0.65 { "white" } else { INK };
                svg += &text(
                    x + cell_width / 2.0,
                    y + 23.0,
                    "middle",
                    ink,
                    &count.to_string(),
                );
            }
            y += cell_height;
        }
        width = width.max(x_of(confusion.len()) + 20.0);
        y += 15.0;
    }
    picture(width, y, &svg)
}

fn picture(width: f64, height: f64, body: &str) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>{body}</svg>"#
    ) + "\n"
}

fn text(x: f64, y: f64, anchor: &str, colour: &str, words: &str) -> String {
    let words = words
        .replace(char::is_control, " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{words}</text>"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_text() {
        let evaluation = Evaluation {
            labels: vec!["<script>".into()],
            confusion: vec![vec![7, 1], vec![2, 0]],
        };
        let svg = confusion_matrices([("a&b", &evaluation)]);
        assert!(svg.contains(">&lt;script&gt;<") && svg.contains("a&amp;b") && svg.contains(">7<"));
        assert!(!svg.contains("<script"));
    }
}
