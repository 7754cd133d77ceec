//! One report in several places, or in nearly the same words.

use super::*;

/// A report that states one fact, and goes on with the numbered words in `words`.
fn article(id: &str, words: std::ops::Range<u32>) -> ReportEvidence {
    let mut evidence = report(id, &[USES]);
    evidence
        .text
        .extend(words.map(|number| format!("word{number} ")));
    evidence
}

fn count(database: &Database) -> Value {
    fact_properties(database, USES)["reports"].clone()
}

fn arrive(database: &Database, arrivals: &[Arrival]) -> Vec<Option<Stored>> {
    write(database, |tx| {
        add_reports(tx, ontology(), arrivals).unwrap()
    })
}

fn at<'a>(source: &'a str, evidence: &'a ReportEvidence) -> Arrival<'a> {
    Arrival {
        source,
        ..Arrival::of(evidence)
    }
}

#[test]
fn nearly_the_same_text_counts_once_in_any_order() {
    // The page is like both printouts, which are too far apart to be like each other.
    let texts = [
        ("first", 0..1000),
        ("page", 100..1300),
        ("last", 400..1400),
        ("other", 5000..6000),
    ];
    let reports = texts.map(|(id, words)| article(id, words));
    let dumps = [[0, 1, 2, 3], [2, 0, 3, 1], [1, 3, 2, 0]].map(|order| {
        let database = database();
        order
            .iter()
            .for_each(|&index| _ = add(&database, &reports[index]));
        assert_eq!(count(&database), 2.into());
        let whole = dump(&database);
        remove(&database, "page");
        assert_eq!(count(&database), 3.into());
        whole
    });
    assert!(dumps.iter().all(|dump| *dump == dumps[0]));
}

#[test]
fn a_large_batch_gives_the_groups_that_single_reports_do() {
    // Every third text is a copy of the one before, shifted by up to two fifths of its length.
    let reports = Vec::from_iter((0..150).map(|number: u32| {
        let length = [40, 120, 400, 900][number as usize / 3 % 4];
        let start = match number % 3 {
            2 => (number - 1) * 2000 + length * (number / 12 % 9) / 20,
            _ => number * 2000,
        };
        article(&number.to_string(), start..start + length)
    }));
    let (singly, together) = (database(), database());
    reports.iter().for_each(|one| _ = add(&singly, one));
    let arrivals = Vec::from_iter(reports.iter().map(Arrival::of));
    arrive(&together, &arrivals[..20]);
    arrive(&together, &arrivals[20..]);
    assert_eq!(dump(&together), dump(&singly));
    assert!(matches!(count(&together), Value::Int(110..140)));
}

#[test]
fn short_notices_of_different_days_are_different_reports() {
    for words in [12, 60] {
        let database = database();
        for (id, day) in [("a", 1), ("b", 1), ("c", 2)] {
            let published = Some(jiff::civil::date(2024, 3, day));
            add(
                &database,
                &ReportEvidence {
                    published,
                    ..article(id, 0..words)
                },
            );
        }
        assert_eq!(count(&database), 2.into());
    }
}

#[test]
fn a_report_stays_while_any_file_holds_it() {
    let (old, new) = (report("old", &[USES]), report("new", &["Malware:Other"]));
    let dumps = [["/a", "/b"], ["/b", "/a"]].map(|paths| {
        let database = database();
        let stored = paths.map(|path| arrive(&database, &[at(path, &old)])[0]);
        assert_eq!(stored, [Some(Stored::Added), Some(Stored::Unchanged)]);
        let both = dump(&database);
        assert_eq!(
            arrive(&database, &[at("/a", &new)]),
            [Some(Stored::Replaced)]
        );
        assert_eq!(facts(&database), [USES]);
        arrive(&database, &[at("/b", &new)]);
        assert_eq!(entities(&database), ["Malware:Other"]);
        both
    });
    assert_eq!(dumps[0], dumps[1]);
}

#[test]
fn reports_that_swap_places_in_one_batch_need_no_evidence() {
    let (one, two) = (report("one", &[USES]), report("two", &["Malware:Other"]));
    let database = database();
    arrive(&database, &[at("/a", &one), at("/b", &two)]);
    let known = |source, evidence| Arrival {
        evidence: None,
        ..at(source, evidence)
    };
    let unknown = report("three", &[USES]);
    let stored = arrive(
        &database,
        &[known("/a", &two), known("/b", &one), known("/a", &unknown)],
    );
    assert_eq!(
        stored,
        [Some(Stored::Replaced), Some(Stored::Replaced), None]
    );
    assert_eq!(
        reports_from(&database.snapshot().unwrap(), "/b").unwrap(),
        ["one"]
    );
    assert_eq!(entities(&database).len(), 3);
}

#[test]
fn the_strictest_marking_stays_and_a_changed_file_inherits_it() {
    let (old, new) = (report("old", &[USES]), report("new", &[USES]));
    let database = database();
    let marking = |id| {
        read_report(&database.snapshot().unwrap(), id)
            .unwrap()
            .unwrap()
            .tlp
    };
    for level in [None, Some(Tlp::Red), Some(Tlp::Green)] {
        arrive(
            &database,
            &[Arrival {
                marking: level,
                ..at("/a", &old)
            }],
        );
    }
    assert_eq!(marking("old"), Some(Tlp::Red));
    arrive(&database, &[at("/a", &new)]);
    assert_eq!(marking("new"), Some(Tlp::Red));
}

#[test]
fn a_forgotten_report_is_known_as_such_until_it_is_added_again() {
    let evidence = article("a", 0..400);
    let database = database();
    arrive(
        &database,
        &[at("/x/a.zip/one", &evidence), at("/x/copy", &evidence)],
    );
    add(&database, &article("twin", 10..400));
    let forgotten = write(&database, |tx| {
        forget(tx, ontology(), &["/x/a.zip"]).unwrap()
    });
    assert_eq!(
        (forgotten.reports.len(), &forgotten.near_copies[..]),
        (1, &["/reports/twin".to_owned()][..])
    );
    let is_gone =
        |source, sha256| is_forgotten(&database.snapshot().unwrap(), source, sha256).unwrap();
    assert!(is_gone("/x/copy", None) && is_gone("/elsewhere", Some("a")) && !is_gone("/x", None));
    arrive(&database, &[at("/x/copy", &evidence)]);
    assert!(!is_gone("/x/copy", Some("a")));
}
