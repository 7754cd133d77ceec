//! Archives and JSON Lines: which documents a source holds, whatever it is called.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use quipu_ingest::{Contents, limits};

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, *bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each document as its source, and its text or its failure.
fn listed(source: &str, bytes: Vec<u8>) -> Vec<String> {
    let documents = Contents::of_bytes(source.into(), bytes).map(|raw| match raw.bytes {
        Ok(bytes) => format!("{} = {}", raw.source, String::from_utf8_lossy(&bytes)),
        Err(cause) => format!("{} {cause}", raw.source),
    });
    documents.collect()
}

#[test]
fn nested_archives_give_their_visible_members() {
    let long = format!("{}/c.txt", "folder".repeat(30));
    let inner = gzip(&tar(&[
        (&long, b"three"),
        ("./lines", b"{\"text\": \"four\"}\n\n{}"),
    ]));
    let outer = zip(&[
        ("../up/a.txt", b"one"),
        ("__MACOSX/a.txt", b"junk"),
        ("in/.hidden", b"junk"),
        ("b.md.gz", &gzip(b"two")),
        ("INNER", &inner),
    ]);
    assert_eq!(
        listed("all", outer),
        [
            "all/up/a.txt = one",
            "all/b.md.gz = two",
            &format!("all/INNER/{long} = three"),
            "all/INNER/lines:1 = {\"text\": \"four\"}",
            "all/INNER/lines:3 = {}",
        ]
    );
}

#[test]
fn a_docx_is_one_document_and_so_is_other_json() {
    for bytes in [crate::readers::docx(), b"{\"type\": \"bundle\"}\n".into()] {
        let raws: Vec<_> = Contents::of_bytes("a".into(), bytes.clone()).collect();
        assert!(
            matches!(&raws[..], [raw] if !raw.is_json_line && *raw.bytes.as_ref().unwrap() == bytes)
        );
    }
}

#[test]
fn json_lines_are_the_same_in_any_encoding() {
    let text = "{\"text\": \"The group’s résumé lure\"}\r\n{\"text\": \"two\"}\r\n";
    let marked = format!("\u{feff}{text}");
    let expected = listed("a.jsonl", text.into());
    assert_eq!(expected.len(), 2);
    for bytes in [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(text).0.into(),
        marked.clone().into_bytes(),
    ] {
        assert_eq!(listed("a.jsonl", bytes.clone()), expected);
        assert_eq!(listed("a", bytes)[1], "a:2 = {\"text\": \"two\"}");
    }
}

#[test]
fn an_archive_that_is_cut_short_gives_what_it_can_and_says_so() {
    let mut cut = tar(&[("a", b"one"), ("b", &[b'x'; 2_000])]);
    cut.truncate(2_000);
    assert_eq!(
        listed("t", cut),
        ["t/a = one", "t is damaged: it is cut short, in b"]
    );
    let mut cut = zip(&[("a", b"one")]);
    cut.truncate(40);
    assert!(listed("z", cut)[0].starts_with("z is damaged"));
}

#[test]
fn members_of_one_name_are_not_lost_in_silence() {
    let mut bytes = zip(&[("name1", b"one"), ("name2", b"two")]);
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"name2") {
            bytes[at + 4] = b'1';
        }
    }
    let listed = listed("z", bytes);
    assert_eq!(listed[0], "z/name1 = two");
    assert!(listed[1].contains("members of one name"));
}

#[test]
fn nesting_past_the_limit_costs_only_what_is_nested() {
    let nest = |depth| (0..depth).fold(b"core".to_vec(), |inner, _| zip(&[("z", &inner)]));
    let outer = zip(&[
        ("deep", &nest(limits::ARCHIVE_DEPTH)),
        ("fine", &nest(limits::ARCHIVE_DEPTH - 1)),
    ]);
    let [deep, fine] = &listed("a", outer)[..] else {
        panic!()
    };
    assert!(
        deep.ends_with("nested archives") && fine.ends_with("= core"),
        "{deep} {fine}"
    );
}

#[test]
fn a_zip_that_declares_too_much_is_refused_unread() {
    let mut bytes = zip(&[("a", b"one"), ("b", b"two")]);
    for at in 0..bytes.len() - 28 {
        if bytes[at..].starts_with(b"PK\x01\x02") {
            let size = limits::SOURCE_BYTES as u32;
            bytes[at + 24..at + 28].copy_from_slice(&size.to_le_bytes());
        }
    }
    let listed = listed("a", bytes);
    assert!(
        matches!(&listed[..], [only] if only.ends_with("unpacked bytes")),
        "{listed:?}"
    );
}
