//! `serve` over bare sockets. `.ci/explorer.py` and `.ci/bolt.py` bring a browser and the drivers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Scratch, assert_has};

struct Server {
    process: Child,
    web: String,
    token: String,
    bolt: String,
    password: String,
}

impl Server {
    fn start(scratch: &Scratch, options: &[&str]) -> Self {
        let args = [&["serve", "--port", "0", "--bolt-port", "0"], options].concat();
        let mut command = scratch.command(&args);
        let mut process = command.env_remove("QUIPU_PASSWORD").spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let second_word = |line: String| line.split_whitespace().nth(1).unwrap().to_owned();
        let words: Vec<_> = lines.take(3).flatten().map(second_word).collect();
        let (web, token) = words[0]["http://".len()..].split_once("/?token=").unwrap();
        Self {
            process,
            web: web.to_owned(),
            token: token.to_owned(),
            bolt: words[1]["bolt://".len()..].to_owned(),
            password: words[2].clone(),
        }
    }

    /// The whole response to a request, which is given up to its last header.
    fn http(&self, head: &str, body: &str) -> String {
        let mut socket = connect(&self.web);
        let rest = format!("Content-Length: {}\r\nConnection: close", body.len());
        let request = format!("{head}\r\n{rest}\r\n\r\n{body}");
        socket.write_all(request.as_bytes()).unwrap();
        std::io::read_to_string(socket).unwrap()
    }

    fn ask(&self, question: Value) -> Value {
        let Self { token, web, .. } = self;
        let head =
            format!("POST /{token}/ask HTTP/1.1\r\nHost: {web}\r\nContent-Type: application/json");
        let response = self.http(&head, &question.to_string());
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// A connection that has agreed on Bolt 5.0.
    fn stranger(&self) -> Client {
        let (client, version) = self.offer([0, 0, 0, 5]);
        assert_eq!(version, [0, 0, 0, 5]);
        client
    }

    fn offer(&self, version: [u8; 4]) -> (Client, [u8; 4]) {
        let mut socket = connect(&self.bolt);
        let handshake = [
            [0x60, 0x60, 0xB0, 0x17],
            [0, 0, 4, 4],
            version,
            [0; 4],
            [0; 4],
        ];
        socket.write_all(handshake.as_flattened()).unwrap();
        let mut answer = [0; 4];
        socket.read_exact(&mut answer).unwrap();
        (Client(socket), answer)
    }

    fn client(&self) -> Client {
        let mut client = self.stranger();
        client.send(&hello(&self.password));
        client.expect(SUCCESS, "Neo4j/");
        client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn connect(address: &str) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    let patience = Some(Duration::from_secs(60));
    socket.set_read_timeout(patience).unwrap();
    socket
}

const SUCCESS: u8 = 0x70;
const RECORD: u8 = 0x71;
const IGNORED: u8 = 0x7E;
const FAILURE: u8 = 0x7F;
const BEGIN: &[u8] = b"\xB1\x11\xA0";
const COMMIT: &[u8] = b"\xB0\x12";
const RESET: &[u8] = b"\xB0\x0F";
const PULL_ALL: &[u8] = b"\xB1\x3F\xA1\x81n\xFF";
const PULL_ONE: &[u8] = b"\xB1\x3F\xA1\x81n\x01";
const ENDLESS: &str = "UNWIND range(1, 1000000000000) AS n WITH sum(n % 7) AS n CREATE (:Late)";

fn text(text: &str) -> Vec<u8> {
    [&[0xD0, text.len() as u8], text.as_bytes()].concat()
}

fn hello(password: &str) -> Vec<u8> {
    let entries = ["scheme", "basic", "credentials", password].map(text);
    [b"\xB1\x01\xA2", &entries.concat()[..]].concat()
}

fn run(cypher: &str) -> Vec<u8> {
    [b"\xB3\x10", &text(cypher)[..], b"\xA0\xA0"].concat()
}

struct Client(TcpStream);

impl Client {
    /// The server may close the connection before all is sent.
    fn send(&mut self, message: &[u8]) {
        let mut bytes = Vec::new();
        for chunk in message.chunks(0xFFFF).chain([&[][..]]) {
            bytes.extend((chunk.len() as u16).to_be_bytes());
            bytes.extend(chunk);
        }
        let _ = self.0.write_all(&bytes);
    }

    #[track_caller]
    fn expect(&mut self, tag: u8, part: &str) {
        let mut length = [0; 2];
        self.0.read_exact(&mut length).unwrap();
        let mut message = vec![0; usize::from(u16::from_be_bytes(length)) + 2];
        self.0.read_exact(&mut message).unwrap();
        let shown = String::from_utf8_lossy(&message);
        assert_eq!(message[1], tag, "{shown}");
        assert_has(&shown, part);
    }

    #[track_caller]
    fn succeed(&mut self, messages: &[&[u8]]) {
        messages.iter().for_each(|message| self.send(message));
        messages.iter().for_each(|_| self.expect(SUCCESS, ""));
    }

    #[track_caller]
    fn expect_end(mut self) {
        let outcome = self.0.read_to_end(&mut Vec::new());
        let is_reset = |error: std::io::Error| error.kind() == std::io::ErrorKind::ConnectionReset;
        assert!(outcome.err().is_none_or(is_reset));
    }
}

fn plain_database() -> Scratch {
    let scratch = Scratch::new();
    scratch.ok(&["init", "--ontology", "none"]);
    scratch
}

#[test]
fn the_explorer_needs_its_token_its_host_and_its_own_origin() {
    let scratch = Scratch::with_database();
    let server = Server::start(&scratch, &[]);
    let Server { web, token, .. } = &server;
    assert!(web.starts_with("127.0.0.1:") && token.len() == 32);
    let get =
        |path: &str, headers: &str| server.http(&format!("GET {path} HTTP/1.1\r\n{headers}"), "");
    let (page, script) = (format!("/?token={token}"), format!("/{token}/main.js"));
    let host = format!("Host: {web}");

    for path in [&page, &script] {
        for headers in [
            &host,
            "Host: localhost:9",
            &format!("{host}\r\nOrigin: http://{web}"),
        ] {
            let response = get(path, headers);
            assert_has(&response, "200 OK");
            assert_has(&response, "content-security-policy: default-src 'none'");
        }
        for headers in [
            "Host: rebound.example",
            "Host: localhost.example:80",
            &format!("{host}\r\nOrigin: http://127.0.0.1:9"),
            &format!("{host}\r\nOrigin: null"),
        ] {
            assert_has(&get(path, headers), "403 Forbidden");
        }
    }
    for path in [
        "/",
        "/?token=",
        "/main.js",
        "/x/main.js",
        "//ask",
        &page[..page.len() - 1],
    ] {
        let response = get(path, &host);
        assert_has(&response, "403 Forbidden");
        assert!(!response.contains(&token[..16]));
    }
    assert_has(
        &get(&format!("/{token}/..%2Fmod.rs"), &host),
        "404 Not Found",
    );
    assert_ne!(*token, Server::start(&scratch, &[]).token);
}

#[test]
fn the_explorer_only_reads_and_sees_new_commits() {
    let scratch = plain_database();
    let server = Server::start(&scratch, &["--write"]);
    let query = |cypher: &str| server.ask(json!({"query": cypher}));
    for cypher in [
        "CREATE (:A)",
        "PROFILE CREATE (:A)",
        "CREATE INDEX FOR (a:A) ON (a.b)",
    ] {
        assert_has(&query(cypher)["error"].to_string(), "only reads");
    }
    scratch.ok(&[
        "query",
        "CREATE (:A {name: 'one'})-[:to]->(:B {title: 'two'})",
    ]);
    let answer = query("MATCH (a)-[r]->() RETURN r, a.name");
    assert_eq!(answer["picture"]["nodes"][1]["name"], "two");
    assert_eq!(answer["named"][0][1]["label"], "A");

    let answer = query("UNWIND range(1, 1000000000000) AS n RETURN n");
    assert_eq!(answer["rows"].as_array().unwrap().len(), 10_000);
    assert_eq!(answer["cut"], true);
}

#[test]
fn a_report_is_cut_at_its_mentions_whatever_comes_before_them() {
    let scratch = Scratch::with_database();
    let text = "😀 é <b>APT 29</b> on http://a.example/x";
    let mention = |spelling: &str, label, name| {
        let start = text.find(spelling).unwrap();
        let end = start + spelling.len();
        json!({"start": start, "end": end, "label": label, "name": name, "confidence": 0.9})
    };
    let entities = [
        mention("APT 29", "ThreatActor", "APT 29"),
        mention("http://a.example/x", "URL", "http://a.example/x"),
        mention("a.example", "Domain", "a.example"),
    ];
    let evidence = json!({"source": "a", "sha256": "0".repeat(64), "text": text, "entities": entities, "triples": []});
    let database = quipu::Database::open(scratch.path("quipu.db")).unwrap();
    database
        .add_report(&serde_json::from_value(evidence).unwrap())
        .unwrap();

    let server = Server::start(&scratch, &[]);
    let report = &server.ask(json!("overview"))["reports"][0][0]["node"];
    let answer = server.ask(json!({"report": report}));
    let [actor, url] = [0, 1].map(|place| &answer["picture"]["nodes"][place]["id"]);
    let expected = json!([
        "😀 é <b>",
        ["APT 29", actor],
        "</b> on ",
        ["http://a.example/x", url],
        ""
    ]);
    assert_eq!(answer["pieces"], expected);
}

#[test]
fn a_busy_port_and_a_missing_database_are_named() {
    let scratch = Scratch::new();
    assert_has(&scratch.failure(&["serve"]), "there is no database");
    scratch.ok(&["init"]);
    let server = Server::start(&scratch, &[]);
    let port = server.web.rsplit(':').next().unwrap();
    let stderr = scratch.failure(&["serve", "--port", port]);
    assert_has(&stderr, &format!("cannot listen on port {port}"));
}

#[test]
fn bolt_agrees_on_the_newest_version_that_both_know() {
    let scratch = plain_database();
    let server = Server::start(&scratch, &[]);
    for (offer, answer) in [
        ([0, 8, 8, 5], [0, 0, 4, 5]),
        ([0, 1, 2, 5], [0, 0, 2, 5]),
        ([0, 2, 8, 5], [0; 4]),
        ([0, 0, 0, 6], [0; 4]),
    ] {
        assert_eq!(server.offer(offer).1, answer);
    }
}

#[test]
fn a_stranger_gets_nothing_and_keeps_nobody_out() {
    let scratch = plain_database();
    let server = Server::start(&scratch, &["--write"]);
    for (message, code) in [
        (hello("a guess"), "Security.Unauthorized"),
        (b"\xB1\x01\xA0".to_vec(), "Security.Unauthorized"),
        (run("CREATE (:A)"), "Request.Invalid"),
    ] {
        let mut stranger = server.stranger();
        stranger.send(&message);
        stranger.expect(FAILURE, code);
        stranger.expect_end();
    }
    let mut stranger = server.stranger();
    stranger.0.write_all(&[0x40, 0x01]).unwrap();
    stranger.expect(FAILURE, "larger than 16384 bytes");

    let mut earlier = server.client();
    let _silent: Vec<_> = (0..300).map(|_| server.stranger()).collect();
    earlier.succeed(&[RESET]);
    server.client().succeed(&[RESET]);
}

#[test]
fn a_bad_message_closes_its_own_connection_and_rolls_back() {
    let scratch = plain_database();
    let server = Server::start(&scratch, &["--write"]);
    let mut bystander = server.client();
    let nested = [b"\xB3\x10\x80\xA1\x80", &[0x91; 100_000][..]].concat();
    let oversized = vec![0; (64 << 20) + 1];
    for message in [
        &b"\xB0\x77"[..],
        b"\xB3\x10\xD2\xFF\xFF\xFF\xFF",
        BEGIN,
        PULL_ALL,
        &nested,
        &oversized,
    ] {
        let mut client = server.client();
        client.succeed(&[BEGIN, &run("CREATE (:Lost)"), PULL_ALL]);
        client.send(message);
        client.expect_end();
        bystander.succeed(&[&run("CREATE (:Kept)"), PULL_ALL]);
    }
    assert_eq!(
        scratch.rows("MATCH (n) RETURN labels(n)[0], count(*)"),
        ["Kept,6"]
    );
}

#[test]
fn a_dropped_connection_rolls_back_and_frees_the_lock() {
    let scratch = plain_database();
    let server = Server::start(&scratch, &["--write"]);
    server
        .client()
        .succeed(&[BEGIN, &run("CREATE (:Lost)"), PULL_ALL]);
    server.client().succeed(&[&run("CREATE (:Lost)")]);
    let mut busy = server.client();
    busy.succeed(&[BEGIN, &run("CREATE (:Lost)"), PULL_ALL]);
    busy.send(&run(ENDLESS));
    drop(busy);
    server
        .client()
        .succeed(&[BEGIN, &run("CREATE (:Kept)"), PULL_ALL, COMMIT]);
    assert_eq!(scratch.rows("MATCH (n) RETURN labels(n)[0]"), ["Kept"]);
}

#[test]
fn after_a_failure_requests_are_ignored_until_a_reset() {
    let scratch = plain_database();
    let server = Server::start(&scratch, &[]);
    let mut client = server.client();
    client.send(&run("CREATE (:A)"));
    client.send(PULL_ALL);
    client.expect(FAILURE, "Security.Forbidden");
    client.expect(IGNORED, "");
    client.succeed(&[RESET]);

    client.succeed(&[&run("UNWIND ['one', 'two'] AS n RETURN n")]);
    for (row, summary) in [("one", "has_more"), ("two", "bookmark")] {
        client.send(PULL_ONE);
        client.expect(RECORD, row);
        client.expect(SUCCESS, summary);
    }
    client.succeed(&[&run("UNWIND range(1, 1000000000000) AS n RETURN n")]);
    client.succeed(&[RESET, &run("RETURN 1")]);
}
