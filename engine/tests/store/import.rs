//! Bulk import from CSV.

use std::fmt::Write;

use jiff::civil::{date, time};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quipu_engine::algo::{Scope, connected_components};
use quipu_engine::{
    CsvOptions, Database, DateTime, Direction, Duration, Error, Imported, KeyId, Mask, NodeId,
    Result, Value,
};

use crate::oracle::Model;
use crate::{rules, workload};

const NODES: &str = "id:ID,name,score:float,:LABEL\n1,Zoë,0.5,Actor\n2,\"a, \"\"b\"\"\",,Malware\n3,c,12.25,Actor\n";
const EDGES: &str = ":START_ID,:END_ID,:TYPE,seen:date\n1,2,uses,2021-01-31\n2,3,usedBy,\n";

fn import(database: &Database, files: &[&[u8]]) -> Result<Imported> {
    let scratch = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..files.len())
        .map(|index| scratch.path().join(format!("{index}.csv")))
        .collect();
    paths
        .iter()
        .zip(files)
        .for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    database.import_csv(&paths, &CsvOptions::default())
}

fn imported(files: &[&[u8]]) -> Model {
    let database = Database::in_memory(None).unwrap();
    import(&database, files).unwrap();
    database.check().unwrap();
    Model::read(&database.snapshot().unwrap()).unwrap()
}

#[test]
fn every_column_type_is_read() {
    let instant = DateTime {
        local: date(2021, 7, 8).at(9, 30, 0, 0),
        offset: 7200,
        zone: None,
    };
    let cases: [(&str, &str, Value); 13] = [
        ("string", "\"\"", "".into()),
        ("int", " -7 ", (-7).into()),
        ("double", "1e3", 1000.0.into()),
        ("float", "\"0,125\"", 0.125.into()),
        ("boolean", "TRUE", true.into()),
        ("long[]", "1;2", Value::List(vec![1.into(), 2.into()])),
        ("date", "1/31/2021", date(2021, 1, 31).into()),
        ("date", "8 Jan 2021", date(2021, 1, 8).into()),
        ("localtime", "9:30", Value::LocalTime(time(9, 30, 0, 0))),
        ("time", "09:30-01:00", Value::Time(time(9, 30, 0, 0), -3600)),
        (
            "localdatetime",
            "08.07.2021 9:30",
            Value::LocalDateTime(instant.local),
        ),
        ("datetime", "2021-07-08T09:30+02:00", instant.into()),
        (
            "duration",
            "P1Y2M1W1DT1M0.5S",
            Duration {
                months: 14,
                days: 8,
                seconds: 60,
                nanos: 500_000_000,
            }
            .into(),
        ),
    ];
    for (kind, cell, value) in cases {
        let model = imported(&[format!(":ID,x:{kind},y:IGNORE\n1,{cell},z").as_bytes()]);
        assert_eq!(
            model.nodes[&NodeId(0)].properties,
            [("x".into(), value)].into(),
            "{kind}"
        );
    }
}

#[test]
fn files_as_spreadsheets_save_them_give_the_clean_result() {
    let clean = imported(&[EDGES.as_bytes(), NODES.as_bytes()]);
    assert_eq!((clean.nodes.len(), clean.edges.len()), (3, 2));
    assert_eq!(
        clean.nodes[&NodeId(2)].properties["name"],
        "a, \"b\"".into()
    );
    let semicolons = "sep=;\nid:id;name;score:Float;:label;\n1;Zoë;0,5;Actor;\n;;;;\n2;\"a, \"\"b\"\"\";;Malware;\n3;c;12,25;Actor;";
    let variants = [
        format!("\u{feff}{}", NODES.replace('\n', "\r\n")).into_bytes(),
        NODES.replace('\n', "\r").into_bytes(),
        format!("Our \"nodes\": all,,,\n\n{NODES}\n,,,\n").into_bytes(),
        semicolons.into(),
        semicolons.replace(';', "; ").into(),
        format!("\u{feff}{}", semicolons.replace(';', "\t"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        encoding_rs::WINDOWS_1252.encode(NODES).0.into_owned(),
    ];
    for (index, nodes) in variants.iter().enumerate() {
        assert_eq!(
            imported(&[nodes, EDGES.as_bytes()]),
            clean,
            "variant {index}"
        );
    }
}

#[test]
fn a_bad_row_is_named_by_file_and_line_and_nothing_stays() {
    let database = Database::in_memory(Some(rules::schema())).unwrap();
    let cases = [
        (
            0,
            "\n4,\"two\nlines\",1,Actor\n5,e,high,Actor",
            8,
            "\"high\" in the column \"score:float\" is not a number",
        ),
        (0, "4,d,\"1,234\",Actor", 5, "decimals or thousands"),
        (0, "Total,,12.75,", 5, "totals"),
        (0, "4,d", 5, "has 2 fields"),
        (0, "4,d,1,Actor,extra", 5, "has 5 fields"),
        (0, "4,\"d,1,Actor\n5,e,1,Actor", 5, "never closed"),
        (0, ",d,1,Actor", 5, "is empty"),
        (0, "1,d,1,Malware", 5, "an earlier node has the id 1"),
        (0, "4,c,1,Actor", 5, "another Actor"),
        (0, "4,,1,Actor", 5, "needs the property name"),
        (0, "4,d,1,Report", 5, "Report is provenance"),
        (0, "4,d,1,Person", 5, "no label Person"),
        (1, "1,9,uses,", 4, "no node has the id 9"),
        (1, "1,2,uses,01/02/2021", 4, "either order"),
        (
            1,
            "\n2,1,uses,",
            5,
            "does not allow (:Malware)-[:uses]->(:Actor)",
        ),
        (1, "1,2,likes,", 4, "no relationship type likes"),
    ];
    for (file, rows, expected_line, message) in cases {
        let mut files = [NODES.to_owned(), EDGES.to_owned()];
        files[file].push_str(rows);
        let error = import(&database, &files.each_ref().map(String::as_bytes)).unwrap_err();
        let Error::BadRow { path, line, reason } = &error else {
            panic!("{error}")
        };
        assert!(
            path.ends_with(format!("{file}.csv"))
                && *line == expected_line
                && reason.contains(message),
            "{error}"
        );
        assert_eq!(database.check().unwrap().files, 2);
    }
    assert_eq!(
        import(&database, &[NODES.as_bytes(), EDGES.as_bytes()]).unwrap(),
        Imported { nodes: 3, edges: 2 }
    );
    assert!(
        import(&database, &[NODES.as_bytes()])
            .unwrap_err()
            .to_string()
            .contains("another Actor")
    );
}

#[test]
fn an_edge_cannot_join_provenance_that_the_database_has() {
    let database = Database::in_memory(Some(rules::schema())).unwrap();
    let mut transaction = database.begin().unwrap();
    rules::named(&mut transaction, "Report", "r");
    rules::named(&mut transaction, "Actor", "a");
    transaction.commit().unwrap();
    let error = import(
        &database,
        &[b"name:START_ID,name:END_ID(Actor),:TYPE\nr,a,mentions"],
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("line 2: Report is provenance"),
        "{error}"
    );
}

#[test]
fn a_column_shows_whether_a_mark_is_for_decimals() {
    let model = imported(&[b":ID;x:float\n1;1,250\n2;0,5"]);
    assert_eq!(model.nodes[&NodeId(0)].properties["x"], 1.25.into());
    let error = import(
        &Database::in_memory(None).unwrap(),
        &[b":ID;x:float\n1;1.250\n2;0,5"],
    );
    assert!(matches!(error, Err(Error::BadRow { line: 2, .. })));
}

#[test]
fn a_key_in_the_wrong_case_is_pointed_out() {
    let database = Database::in_memory(Some(rules::schema())).unwrap();
    let error = import(&database, &[b"Name:ID,:LABEL\na,Actor"]).unwrap_err();
    assert!(error.to_string().contains("this one has Name"), "{error}");
}

#[test]
fn ids_belong_to_their_space_and_keep_their_spelling() {
    let model = imported(&[
        b"n:ID(P){label:Person}\n7\n007\nx",
        b"n:ID(Q){id-type:int}\n7\n-900000",
        b":START_ID(P),:END_ID(Q){id-type:int},:TYPE\n007,007,r\nx,-900000,r",
    ]);
    let ends = model
        .edges
        .values()
        .map(|edge| edge.ends.map(|id| model.nodes[&id].properties["n"].clone()));
    assert_eq!(
        ends.collect::<Vec<_>>(),
        [["007".into(), 7.into()], ["x".into(), (-900_000).into()]]
    );
    assert!(model.nodes[&NodeId(0)].labels.contains("Person"));
}

#[test]
fn imports_add_to_a_filled_database_and_join_its_nodes() {
    let database = Database::in_memory(None).unwrap();
    let before = workload::fill(&database, 3);
    import(&database, &[NODES.as_bytes()]).unwrap();
    for _ in 0..30 {
        import(&database, &[EDGES.as_bytes()]).unwrap();
    }
    assert!(database.check().unwrap().files <= 12);
    let graph = database.snapshot().unwrap();
    let after = Model::read(&graph).unwrap();
    after.compare(&graph).unwrap();
    assert_eq!(
        (after.nodes.len(), after.edges.len()),
        (before.nodes.len() + 3, before.edges.len() + 60)
    );
    assert!(
        before
            .nodes
            .iter()
            .all(|(id, node)| after.nodes[id] == *node)
            && before
                .edges
                .iter()
                .all(|(id, edge)| after.edges[id] == *edge)
    );
}

#[test]
fn quoted_line_breaks_survive_being_parsed_in_pieces() {
    let text = |row: usize| "9,\"x\",y\n".repeat(if row == 20 { 300_000 } else { row * 200 });
    let rows: String = (0..40)
        .map(|row| format!("{row},\"{}\"\n", text(row).replace('"', "\"\"")))
        .collect();
    let one_thread = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    let model = one_thread.install(|| imported(&[format!(":ID,text\n{rows}").as_bytes()]));
    assert!(
        model
            .nodes
            .values()
            .map(|node| node.properties["text"].clone())
            .eq((0..40).map(|row| text(row).into()))
    );
    let error = one_thread.install(|| {
        import(
            &Database::in_memory(None).unwrap(),
            &[format!(":ID,text\n{rows}0,x").as_bytes()],
        )
    });
    assert!(
        matches!(error, Err(Error::BadRow { line, .. }) if line == rows.lines().count() as u64 + 2)
    );
}

/// Bitmaps change their layout at 65,536 consecutive positions.
#[test]
fn a_long_chain_is_imported_changed_and_compacted() {
    const LENGTH: u32 = 140_000;
    let (mut nodes, mut edges) = (
        String::from("name:ID,:LABEL\n"),
        String::from(":START_ID,:END_ID,:TYPE\n"),
    );
    (0..LENGTH).for_each(|node| writeln!(nodes, "{node},Link").unwrap());
    (1..LENGTH).for_each(|node| writeln!(edges, "{node},{},after", node - 1).unwrap());
    let database = Database::in_memory(None).unwrap();
    import(&database, &[nodes.as_bytes(), edges.as_bytes()]).unwrap();
    let mut transaction = database.begin().unwrap();
    let (link, after) = (
        transaction.intern_label("Link").unwrap(),
        transaction.intern_type("after").unwrap().0,
    );
    assert!(transaction.is_unique(link, KeyId::NAME).unwrap());
    assert!(transaction.is_unique_everywhere(KeyId::NAME).unwrap());
    let unnamed = transaction.create_node(&[]).unwrap();
    assert!(!transaction.is_unique_everywhere(KeyId::NAME).unwrap());
    transaction.delete_node(unnamed).unwrap();
    assert!(transaction.is_unique_everywhere(KeyId::NAME).unwrap());
    transaction.detach_delete_node(70_000).unwrap();
    transaction.commit().unwrap();
    for _ in 0..2 {
        let graph = database.snapshot().unwrap();
        let components = connected_components(&graph, &Scope::default())
            .unwrap()
            .values;
        assert_eq!(
            components
                .chunk_by(u32::eq)
                .map(<[u32]>::len)
                .collect::<Vec<_>>(),
            [70_000, 69_999]
        );
        let mask = Mask::new(graph.nodes_with(link).unwrap());
        assert!(
            mask.list(5..LENGTH)
                .into_iter()
                .eq(graph.nodes().unwrap().range(5..))
        );
        let found = graph
            .find_nodes(Some(link), KeyId::NAME, &"139999".into())
            .unwrap();
        let previous = graph
            .adjacency(after, Direction::Out)
            .neighbours(found[0])
            .unwrap();
        assert_eq!(graph.node_id(previous.nodes()[0]).unwrap(), NodeId(139_998));
        database.compact().unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: crate::scale(200, 20_000) as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_mutated_file_is_imported_whole_or_refused_by_line(
        edits in prop::collection::vec((0..2_usize, any::<prop::sample::Index>(), prop::sample::select(b",;\t\"\r\n:(){}[] 019-/.Tx\xff\xc3".as_slice()), any::<bool>()), 1..5),
    ) {
        let mut files = [NODES, EDGES].map(|text| text.as_bytes().to_vec());
        for (file, place, byte, overwrite) in edits {
            let place = place.index(files[file].len());
            files[file].splice(place..place + usize::from(overwrite), [byte]);
        }
        let database = Database::in_memory(None).unwrap();
        let expected = match import(&database, &[&files[0], &files[1]]) {
            Ok(imported) => imported.nodes,
            Err(Error::BadRow { line: 1.., .. }) => 0,
            Err(error) => panic!("{error}"),
        };
        assert_eq!(database.check().unwrap().nodes, expected);
    }
}
