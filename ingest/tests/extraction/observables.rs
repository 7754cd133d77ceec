//! Addresses, hashes and ids, as reports disguise and break them.

use crate::{evidence, mentions};

#[track_caller]
fn finds(text: &str, expected: &[&str]) {
    assert_eq!(mentions(&evidence(text)), expected, "in {text:?}");
}

#[test]
fn defanged_indicators_are_refanged() {
    finds(
        "See HXXPS[://]Files(.)Example{.}com/A.bin now",
        &[
            "URL https://files.example.com/A.bin",
            "Domain files.example.com",
        ],
    );
    finds(
        "Seen: gate [dot] example [dot] org",
        &["Domain gate.example.org"],
    );
    finds(
        "Seen: 203[.]0.113[.]9:8080 and 2001:0DB8[:]0::1",
        &["IPv4 203.0.113.9", "IPv6 2001:db8::1"],
    );
    finds(
        "Write to Help.Desk(at)example[.]net.",
        &["Email help.desk@example.net"],
    );
}

#[test]
fn a_mention_covers_the_spelling_in_the_text() {
    let found = evidence("ﬁrst hxxp://a[.]example[.]com/x, then more");
    let spellings: Vec<_> = found
        .entities
        .iter()
        .map(|mention| &found.text[mention.start..mention.end])
        .collect();
    assert_eq!(
        spellings,
        ["hxxp://a[.]example[.]com/x", "a[.]example[.]com"]
    );
}

#[test]
fn a_url_ends_where_the_prose_or_code_resumes() {
    for text in [
        "(at ftp://192.0.2.4/a(1).zip).",
        "get(\"ftp://192.0.2.4/a(1).zip\");",
        "ftp://user:secret@192.0.2.4/a(1).zip, too",
    ] {
        finds(text, &["URL ftp://192.0.2.4/a(1).zip", "IPv4 192.0.2.4"]);
    }
}

#[test]
fn files_code_and_versions_are_no_addresses() {
    finds(
        "It drops run.sh, data.zip and setup.py, then calls System.Net and window.open(x).",
        &[],
    );
    finds(
        "Built with version 2.14.0.3, it claims to be Chrome/41.0.0.0 with OID 1.2.840.10.1.",
        &[],
    );
    finds(
        "Flagged as Trojan.Win32.Agent.cn, com.example.app calls Face::Add at 12:30:45.",
        &[],
    );
}

#[test]
fn broken_lines_are_mended() {
    finds("It calls 192.0.2[.\n]44 first", &["IPv4 192.0.2.44"]);
    let (first, second) = ("3fa1".repeat(8), "9c2e".repeat(8));
    finds(
        &format!("{first}{}\n{}", &second[..20], &second[20..]),
        &[&format!("Hash {first}{second}")],
    );
    finds(
        &format!("SHA-256: {first}\n{second}"),
        &[&format!("Hash {first}{second}")],
    );
    finds(
        &format!("{first}\n{second}"),
        &[&format!("Hash {first}"), &format!("Hash {second}")],
    );
    finds(
        "Patch CVE-2020-\n1472 and block cdn.example[.]\nnet",
        &["Vulnerability CVE-2020-1472", "Domain cdn.example.net"],
    );
    finds(
        "From http://example.com/a/\nb/c.php it runs",
        &["URL http://example.com/a/b/c.php", "Domain example.com"],
    );
    finds(
        "http://example.com/\nexample.org/b",
        &[
            "URL http://example.com/",
            "Domain example.com",
            "Domain example.org",
        ],
    );
}

#[test]
fn hex_of_another_length_is_no_hash() {
    finds(&format!("Key {}", "3fa1".repeat(12)), &[]);
}

#[test]
fn ids_get_their_standard_spelling() {
    finds(
        "Both cve_2018_8174 and T1547/001 apply.",
        &["Vulnerability CVE-2018-8174", "Technique T1547.001"],
    );
}

#[test]
fn other_scripts_neither_hide_an_indicator_nor_cut_it() {
    let found = |text| crate::mentions(&crate::evidence(text));
    assert_eq!(
        found("利用CVE-2020-0601漏洞连接bad[.]cn和203.0.113.9端口"),
        [
            "Vulnerability CVE-2020-0601",
            "Domain bad.cn",
            "IPv4 203.0.113.9"
        ]
    );
    assert_eq!(
        found("It calls Pаy-é-x[.]net daily."),
        ["Domain pаy-é-x.net"]
    );
}
