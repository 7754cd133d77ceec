//! `quipu ingest URL` and `quipu watch`, against servers on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Run, Scratch, assert_has};

/// What a server was asked: the request's head in lower case, and when.
type Log = Vec<(String, Instant)>;

/// A server that gives each path its answers in turn, the last again and again, and others a 404.
/// It answers 304 to a request that has the `ETag` of its answer.
#[derive(Clone)]
struct Server {
    origin: String,
    answers: Arc<Mutex<HashMap<String, Vec<Vec<u8>>>>>,
    log: Arc<Mutex<Log>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            answers: Arc::default(),
            log: Arc::default(),
        };
        let serving = server.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = stream.write_all(&serving.answer(&head.join("\n").to_lowercase()));
            }
        });
        server
    }

    fn answer(&self, head: &str) -> Vec<u8> {
        self.log.lock().unwrap().push((head.into(), Instant::now()));
        let mut answers = self.answers.lock().unwrap();
        let answer = match answers.get_mut(head.split(' ').nth(1).unwrap_or_default()) {
            Some(turns) if turns.len() > 1 => turns.remove(0),
            Some(turns) => turns[0].clone(),
            None => reply("404 Not Found", "", ""),
        };
        let tag = head
            .lines()
            .find_map(|line| line.strip_prefix("if-none-match: "));
        if tag.is_some_and(|tag| String::from_utf8_lossy(&answer).contains(&format!("ETag: {tag}")))
        {
            return reply("304 Not Modified", "", "");
        }
        answer
    }

    /// Sets a path's answers, and gives its URL.
    fn serve(&self, path: &str, answers: impl Into<Vec<Vec<u8>>>) -> String {
        let mut all = self.answers.lock().unwrap();
        all.insert(path.into(), answers.into());
        format!("{}{path}", self.origin)
    }

    fn take_log(&self) -> Log {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    /// The paths that were requested since the last call, but for robots.txt.
    fn take_paths(&self) -> Vec<String> {
        let path = |(head, _): (String, _)| head.split(' ').nth(1).unwrap().to_owned();
        let paths = self.take_log().into_iter().map(path);
        paths.filter(|path| path != "/robots.txt").collect()
    }
}

fn reply(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    [head.as_bytes(), body].concat()
}

fn ok(body: &str) -> Vec<u8> {
    let sum = body
        .bytes()
        .fold(0_u32, |sum, byte| sum.wrapping_mul(31) ^ u32::from(byte));
    reply("200 OK", &format!("ETag: \"{sum}\"\r\n"), body)
}

fn redirect(to: &str) -> Vec<u8> {
    reply("302 Found", &format!("Location: {to}\r\n"), "")
}

fn sentence(number: u32) -> String {
    format!("The attackers exploited CVE-2024-{number} on servers that faced the internet.")
}

fn page(number: u32) -> Vec<u8> {
    ok(&format!(
        "<html><body><h1>Alert {number}</h1><p>{}</p></body></html>",
        sentence(number)
    ))
}

/// A feed of entries, each with a link and a description.
fn feed(entries: &[(&str, &str)]) -> String {
    let item = |(at, (link, text)): (usize, &(&str, &str))| {
        format!(
            "<item><title>News {at}</title><link>{link}</link><description>{text}</description>\
             <pubDate>Tue, 05 Mar 2024 10:00:00 GMT</pubDate></item>"
        )
    };
    let items: String = entries.iter().enumerate().map(item).collect();
    format!("<?xml version=\"1.0\"?><rss version=\"2.0\"><channel>{items}</channel></rss>")
}

impl Scratch {
    /// A command that fetches, with no pause between requests and with no proxy but this.
    fn fetcher(&self, args: &[&str], proxy: Option<&str>) -> std::process::Command {
        let mut command = self.command(args);
        for variable in ["all_proxy", "http_proxy", "https_proxy", "no_proxy"] {
            command
                .env_remove(variable)
                .env_remove(variable.to_uppercase());
        }
        command.envs(proxy.map(|proxy| ("http_proxy", proxy)));
        if !args.contains(&"--delay") {
            command.args(["--delay", "0"]);
        }
        command
    }

    fn fetch_through(&self, proxy: Option<&str>, args: &[&str], code: i32) -> Run {
        let output = self.fetcher(args, proxy).output().unwrap();
        let run = Run {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        assert_eq!(run.code, code, "{run:?}");
        run
    }

    fn fetch(&self, args: &[&str], code: i32) -> Run {
        self.fetch_through(None, args, code)
    }

    /// The numbers of the CVEs in the graph.
    fn alerts(&self) -> Vec<String> {
        self.rows("MATCH (v:Vulnerability) RETURN substring(v.name, 9) AS n ORDER BY n")
    }
}

#[test]
fn a_page_is_fetched_again_only_when_it_has_changed() {
    let (scratch, server) = (Scratch::new(), Server::start());
    server.serve("/new", [page(1001)]);
    let url = server.serve("/old", [redirect("/new")]);
    scratch.fetch(&["ingest", &url], 0);
    assert_eq!(scratch.rows("MATCH (r:Report) RETURN r.source"), [&*url]);
    assert_has(&scratch.fetch(&["ingest", &url], 0).stdout, "1 already");
    assert_has(&server.take_log().pop().unwrap().0, "if-none-match");

    server.serve("/new", [page(1002)]);
    assert_has(&scratch.fetch(&["ingest", &url], 0).stdout, "1 replaced");
    assert_eq!(scratch.alerts(), ["1002"]);
}

#[test]
fn a_feed_gives_each_entry_once_and_its_own_text_where_the_page_is_missing() {
    let (scratch, server) = (Scratch::new(), Server::start());
    server.serve("/a", [page(1001)]);
    let long = sentence(1003).repeat(60);
    let entries = [("/a", "Read on."), ("/b", &*sentence(1002)), ("/c", &*long)];
    let url = server.serve("/feed", [ok(&feed(&entries))]);
    let run = scratch.fetch(&["watch", "--once", &url], 0);
    assert_has(&run.stderr, "/b: cannot be fetched: the server answers 404");
    assert_eq!(server.take_paths(), ["/feed", "/a", "/b"]);
    assert_eq!(scratch.alerts(), ["1001", "1002", "1003"]);
    assert_eq!(
        scratch.rows("MATCH (r:Report) RETURN DISTINCT r.published"),
        ["2024-03-05"]
    );

    server.serve("/b", [page(1004)]);
    scratch.fetch(&["watch", "--once", &url], 0);
    assert_eq!(server.take_paths(), ["/feed", "/b"]);
    assert_has(
        &scratch.fetch(&["watch", "--once", &url], 0).stdout,
        "3 already",
    );
    assert_has(&server.take_log().pop().unwrap().0, "if-none-match");

    // With the ledger lost and the page gone, the summary does not take the article's place.
    std::fs::remove_dir_all(scratch.path("quipu.db/ledger")).unwrap();
    server.serve("/b", [reply("404 Not Found", "", "")]);
    scratch.fetch(&["watch", "--once", &url], 1);
    assert_eq!(scratch.alerts(), ["1001", "1003", "1004"]);
}

#[test]
fn a_feed_marks_a_page_that_is_known_and_cannot_rewrite_it() {
    let (scratch, server) = (Scratch::new(), Server::start());
    scratch.fetch(&["ingest", &server.serve("/a", [page(1001)])], 0);
    let rewritten = format!("TLP:AMBER {}", sentence(1002).repeat(60));
    let url = server.serve("/feed", [ok(&feed(&[("/a", &rewritten)]))]);
    scratch.fetch(&["ingest", &url], 0);
    assert_eq!(scratch.alerts(), ["1001"]);
    assert_eq!(scratch.rows("MATCH (r:Report) RETURN r.tlp"), ["AMBER"]);
}

#[test]
fn a_login_page_does_not_replace_a_report() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let login = "<html><body><h1>Sign in</h1><p>Your session at a.example.com is over.</p></body>";
    let login = server.serve("/login", [ok(login)]);
    let url = server.serve("/a", [page(1001), redirect("/login")]);
    scratch.fetch(&["ingest", &url], 0);
    // The second time, the graph knows that page.
    for _ in 0..2 {
        assert_has(
            &scratch.fetch(&["ingest", &url, &login], 1).stderr,
            "earlier report stays",
        );
        assert_eq!(scratch.alerts(), ["1001"]);
    }
}

#[test]
fn the_name_of_a_download_can_mark_it() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let named = "Content-Disposition: attachment; filename*=UTF-8''TLP%20RED%20notes.txt\r\n";
    let url = server.serve("/download", [reply("200 OK", named, sentence(1001))]);
    scratch.fetch(&["ingest", &url], 0);
    assert_eq!(scratch.rows("MATCH (r:Report) RETURN r.tlp"), ["RED"]);
}

#[test]
fn entries_with_one_link_do_not_replace_each_other() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let entries = [("/", &*sentence(1001)), ("/", &*sentence(1002))];
    scratch.fetch(
        &["ingest", &server.serve("/feed", [ok(&feed(&entries))])],
        0,
    );
    assert_eq!(scratch.alerts(), ["1001", "1002"]);
}

#[test]
fn nothing_that_a_report_names_is_requested() {
    let (scratch, server, named) = (Scratch::new(), Server::start(), Server::start());
    let bait = named.serve("/gate", [page(1001)]);
    let report = format!(
        "<html><body><p>It beacons to <a href='{bait}'>{bait}</a> every hour.<img src='{bait}'></p></body></html>"
    );
    let url = server.serve("/report", [ok(&report)]);
    scratch.write("saved.xml", feed(&[(&bait, &sentence(1002))]));
    scratch.fetch(&["ingest", &url, "saved.xml"], 0);
    assert_eq!(scratch.alerts(), ["1002"]);
    assert!(named.take_log().is_empty());
}

#[test]
fn no_link_or_redirect_leads_to_a_local_file() {
    let (scratch, server) = (Scratch::new(), Server::start());
    scratch.write("local.txt", sentence(1001));
    let file = format!("file://{}", scratch.path("local.txt").display());
    let moved = server.serve("/moved", [redirect(&file)]);
    let listed = server.serve("/feed", [ok(&feed(&[(&file, "")]))]);
    let run = scratch.fetch(&["ingest", &moved, &listed], 1);
    assert_eq!(
        run.stderr.matches("only http and https").count(),
        2,
        "{run:?}"
    );
    assert!(scratch.alerts().is_empty());
}

#[test]
fn credentials_reach_their_own_server_and_nothing_else() {
    let (scratch, server, other) = (Scratch::new(), Server::start(), Server::start());
    let elsewhere = other.serve("/b", [page(1002)]);
    server.serve("/a", [page(1001)]);
    let entries = [("/a", ""), (&*elsewhere, ""), ("/gone", "")];
    let url = server.serve("/feed?token=hunter2", [ok(&feed(&entries))]);
    let url = url.replace("://", "://ann:hunter2@");
    let run = scratch.fetch(&["ingest", &url, &url.replace("/feed", "/typo")], 1);
    assert_eq!(scratch.alerts(), ["1001", "1002"]);
    let is_signed = |(head, _): &(String, Instant)| head.contains("authorization: basic");
    assert!(server.take_log().iter().all(is_signed));
    assert!(!other.take_log().iter().any(is_signed));

    let mut written = format!("{run:?}");
    let mut paths = vec![scratch.path("quipu.db")];
    while let Some(path) = paths.pop() {
        paths.extend(
            path.read_dir()
                .into_iter()
                .flatten()
                .map(|entry| entry.unwrap().path()),
        );
        written += &String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default());
    }
    assert!(written.contains("/typo") && !written.contains("hunter2"));
}

#[test]
fn robots_txt_the_rate_and_retry_after_are_obeyed() {
    let (scratch, server) = (Scratch::new(), Server::start());
    server.serve("/robots.txt", [ok("User-agent: *\nDisallow: /closed")]);
    server.serve("/closed", [page(1001)]);
    let detour = server.serve("/detour", [redirect("/closed")]);
    let busy = reply("429 Too Many Requests", "Retry-After: 1\r\n", "");
    let busy = server.serve("/busy", [busy, page(1002)]);
    let run = scratch.fetch(&["ingest", "--delay", "100ms", &busy, &detour], 1);
    assert_has(&run.stderr, &format!("forbids {}/closed", server.origin));
    let log = server.take_log();
    let pauses: Vec<_> = log.windows(2).map(|pair| pair[1].1 - pair[0].1).collect();
    let least = [100, 1_000, 100].map(Duration::from_millis);
    assert!(
        pauses.len() == 3 && pauses.iter().zip(&least).all(|(a, b)| a >= b),
        "{log:?}"
    );

    scratch.fetch(&["ingest", "--ignore-robots", &detour], 0);
    assert_eq!(scratch.alerts(), ["1001", "1002"]);
}

#[test]
fn each_failure_is_named_and_stops_nothing() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let cut_short = page(1002).split_last_chunk::<20>().unwrap().0.to_vec();
    let huge = b"HTTP/1.1 200 OK\r\nContent-Length: 9000000000\r\n\r\n".to_vec();
    let away = "Retry-After: Fri, 31 Dec 2100 23:59:59 GMT\r\n";
    let cases = [
        (
            format!("http://{}/", silent.local_addr().unwrap()),
            "timed out",
        ),
        (
            server.serve("/loop", [redirect("/loop")]),
            "redirects too often",
        ),
        (server.serve("/cut", [cut_short]), "broke off"),
        (server.serve("/huge", [huge]), "past the limit"),
        (
            server.serve("/down", [reply("500 Oops", "", "")]),
            "500 Internal Server Error",
        ),
        (
            server.serve("/feed", [ok("<rss version='2.0'><channel><item></rss>")]),
            "is damaged",
        ),
        (
            server.serve("/part", [reply("206 Part", "", sentence(1003))]),
            "206 Partial Content",
        ),
        (
            server.serve(
                "/stub",
                [ok(
                    "<html><meta http-equiv=refresh content='0; URL=/good'>Moved",
                )],
            ),
            "forwards",
        ),
        (server.serve("/good", [page(1001)]), ""),
        (
            server.serve("/away", [reply("503 Away", away, "")]),
            "asks for no requests",
        ),
    ];
    let mut args = vec!["ingest", "--timeout", "3s"];
    args.extend(cases.iter().map(|(url, _)| &**url));
    let errors = scratch.fetch(&args, 1).stderr;
    for (url, cause) in cases.iter().filter(|(_, cause)| !cause.is_empty()) {
        let line = errors
            .lines()
            .find(|line| line.contains(&format!("{url}:")));
        assert_has(line.unwrap_or_default(), cause);
    }
    assert_eq!(scratch.alerts(), ["1001"]);
}

#[test]
fn requests_go_through_the_proxy() {
    let (scratch, server, proxy) = (Scratch::new(), Server::start(), Server::start());
    let url = format!("{}/a", server.origin);
    proxy.serve(&url, [page(1001)]);
    let address = proxy.origin.replace("://", "://ann:pw@");
    scratch.fetch_through(Some(&address), &["ingest", &url], 0);
    assert_eq!(scratch.alerts(), ["1001"]);
    assert_has(&proxy.take_log()[0].0, "proxy-authorization: basic");
    let mistyped = address.replace("http:", "htp:");
    let run = scratch.fetch_through(Some(&mistyped), &["ingest", &url], 1);
    assert_has(&run.stderr, "HTTP_PROXY is no proxy's URL");
    assert!(server.take_log().is_empty());
}

#[test]
fn a_watch_follows_its_list_and_locks_nothing_between_rounds() {
    let (scratch, server) = (Scratch::new(), Server::start());
    std::fs::create_dir_all(scratch.path("team/inbox")).unwrap();
    scratch.write("team/inbox/a.txt", sentence(1001));
    scratch.write("team/sources.txt", "# Ours\r\ninbox  # from mail\r\n");
    let args = ["watch", "--sources", "team/sources.txt", "--every", "200ms"];
    let mut watch = scratch.fetcher(&args, None).spawn().unwrap();
    let mut rounds = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut await_news = || {
        rounds
            .by_ref()
            .take(200)
            .any(|line| line.unwrap().contains("Added 1"))
    };
    let has_first = await_news();
    let written = scratch.feed(&["query", "CREATE (:Malware {name: 'Nettle'})"], "");
    scratch.write("team/sources.txt", server.serve("/b", [page(1002)]));
    let has_second = await_news();
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(has_first && has_second && written.code == 0, "{written:?}");
    assert_eq!(scratch.alerts(), ["1001", "1002"]);
}

#[test]
fn a_watch_keeps_attack_current_and_its_names_guide_the_same_round() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let release = |year: u32, alias: &str| {
        let id = "00000000-0000-4000-8000-000000000001";
        let group = serde_json::json!({
            "type": "intrusion-set", "id": format!("intrusion-set--{id}"), "name": "Red Heron",
            "aliases": [alias], "modified": format!("{year}-01-01T00:00:00.000Z"),
            "external_references": [{"source_name": "mitre-attack", "external_id": "G9001"}],
        });
        let bundle = serde_json::json!({"type": "bundle", "id": format!("bundle--{id}"), "objects": [group]});
        server.serve("/attack.json", [ok(&bundle.to_string())])
    };
    let url = release(2023, "Marsh Wader");
    scratch.write(
        "a.txt",
        "The Marsh Wader group exploited CVE-2024-1001 in March.",
    );
    let round = |code| {
        let args = ["watch", "--once", "--attack-url", &url, "a.txt", "attack"];
        scratch.fetch(&args, code).stdout
    };
    assert_has(&round(0), "Imported ATT&CK. Added 1 report.");
    let mentioned = "MATCH (:Report)-[:mentions]->(a:ThreatActor) RETURN a.name";
    assert_eq!(scratch.rows(mentioned), ["Red Heron"]);
    assert_has(&round(0), "Nothing new in ATT&CK");
    assert_has(&server.take_log().pop().unwrap().0, "if-none-match");
    release(2024, "Reed Stalker");
    assert_has(&round(0), "Imported ATT&CK");
    server.serve("/attack.json", [ok("<html>Sign in</html>")]);
    assert_has(&round(1), "ATT&CK failed. Added 0 reports; 1 already");
}

#[test]
fn a_watch_does_not_bring_back_what_was_forgotten() {
    let (scratch, server) = (Scratch::new(), Server::start());
    scratch.write("a.txt", sentence(1001));
    let article = server.serve("/b", [page(1002)]);
    let url = server.serve("/feed", [ok(&feed(&[("/b", "")]))]);
    let round = || scratch.fetch(&["watch", "--once", ".", &url], 0).stdout;
    assert_has(&round(), "Added 2 reports.");
    scratch.ok(&["forget", "a.txt"]);
    scratch.ok(&["forget", &article]);
    assert_has(&round(), "2 left out as forgotten");

    // Nor under another name, with other bytes, or with no ledger.
    std::fs::rename(scratch.path("a.txt"), scratch.path("b.txt")).unwrap();
    server.serve("/b", [page(1003)]);
    std::fs::remove_dir_all(scratch.path("quipu.db/ledger")).unwrap();
    assert_has(&round(), "2 left out as forgotten");
    assert!(scratch.alerts().is_empty());
    scratch.fetch(&["ingest", &article], 0);
    assert_has(&round(), "1 already in the graph; 1 left out");
}
