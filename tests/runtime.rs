//! The library as a guest in another program: its threads, its async runtime, its types.

use std::num::NonZeroUsize;
use std::time::Duration;

use quipu::{Cancel, Database, Error, Options, Query, Rows, Snapshot, Statement, Transaction};
use serde::Deserialize;

#[test]
fn handles_and_errors_cross_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    fn sent<T: Send>() {}
    shared::<(Database, Snapshot, Statement, Cancel, Rows, Error)>();
    sent::<(Transaction, Query)>();

    // A writer that waits must leave the pool's only thread to the one that it waits for.
    let (waits, is_waiting) = std::sync::mpsc::channel();
    let options = Options::new()
        .ontology(None)
        .threads(NonZeroUsize::new(1))
        .write_timeout(Duration::from_secs(10))
        .on_wait(move |_| waits.send(()).unwrap());
    let database = options.in_memory().unwrap();
    let mut first = database.begin().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| database.query("CREATE (:Second)").run().unwrap());
        is_waiting.recv().unwrap();
        first.query("CREATE (:First)").run().unwrap();
        first.commit().unwrap();
    });
    let count = database.query("MATCH (n) RETURN count(n)").fetch_first();
    assert_eq!(count.unwrap(), Some(2));
}

#[test]
fn nodes_and_relationships_read_into_structs() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Host {
        id: String,
        load: Option<f64>,
    }
    #[derive(Deserialize)]
    struct Element {
        labels: Vec<String>,
        properties: Host,
    }
    #[derive(Deserialize)]
    struct Link {
        port: u16,
    }
    #[derive(Deserialize)]
    struct Route {
        hosts: Vec<Host>,
        link: Link,
    }

    let database = Options::new().ontology(None).in_memory().unwrap();
    let create = "CREATE (:Host {id: 'a', load: 1.0 / 0})-[:to {port: 22}]->(:Host {id: 'b'})";
    database.query(create).run().unwrap();
    let query = |columns| format!("MATCH (a)-[r]->(b) RETURN {columns}");
    let host = |id: &str, load| Host {
        id: id.to_owned(),
        load,
    };

    let routes: Vec<Route> = database
        .query(&query("[a, b] AS hosts, r AS link"))
        .fetch()
        .unwrap();
    assert_eq!(
        routes[0].hosts,
        [host("a", Some(f64::INFINITY)), host("b", None)]
    );
    assert_eq!(routes[0].link.port, 22);
    for only in ["b", "b {.id}", "b.id AS id"] {
        let hosts: Vec<Host> = database.query(&query(only)).fetch().unwrap();
        assert_eq!(hosts, [host("b", None)]);
    }
    let whole: Vec<(Element,)> = database.query(&query("b")).fetch().unwrap();
    assert_eq!(
        (&*whole[0].0.labels[0], &*whole[0].0.properties.id),
        ("Host", "b")
    );
    let error = database.query(&query("r")).fetch::<Host>().unwrap_err();
    assert_eq!(error.to_string(), "column `r`: missing field `id`");
}

/// The blocking HTTP client panics on a thread of a runtime, so both of its uses are tried there.
#[cfg(feature = "ingest")]
mod in_tokio {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::process::Command;

    use quipu::model::{Tagger, TaggerOptions};
    use quipu::{Options, Result};

    /// Serves a short report at `/report.txt` and nothing else. Returns its address.
    fn server() -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let found = head.starts_with("GET /report.txt");
                let status = if found { "200 OK" } else { "404 Not Found" };
                let text = "The attackers exploited CVE-2021-44228 to enter the network.";
                let _ = write!(socket, "HTTP/1.0 {status}\r\n\r\n{text}");
            }
        });
        address
    }

    fn block_on<T>(work: impl Future<Output = T>) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime.unwrap().block_on(work)
    }

    #[test]
    fn a_task_ingests_a_url_and_queries() -> Result<()> {
        let url = format!("{}/report.txt", server());
        let task = async move {
            let database = Options::new().in_memory()?;
            let tagger = Tagger::load(&TaggerOptions::default(), &|_| {})?;
            assert_eq!(database.ingest(&tagger).paths(&[&url])?.added, 1);
            let download = quipu::exchange::download_attack(Some(&format!("{url}.json")));
            assert!(download.is_err());

            let mut transaction = database.begin()?;
            transaction
                .query("CREATE (:Vulnerability {name: 'CVE-2014-0160'})")
                .run()?;
            tokio::task::yield_now().await;
            transaction.commit()?;
            let names = "MATCH (v:Vulnerability) RETURN v.name ORDER BY v.name";
            let blocking = tokio::task::spawn_blocking(move || database.query(names).fetch());
            blocking.await.unwrap()
        };
        let names: Vec<String> = block_on(async { tokio::spawn(task).await.unwrap() })?;
        assert_eq!(names, ["CVE-2014-0160", "CVE-2021-44228"]);
        Ok(())
    }

    /// The hub's address comes from the environment, so the test runs again with its own.
    #[test]
    fn a_download_of_the_model_fails_without_a_panic() {
        let Some(cache) = std::env::var_os("QUIPU_TEST_EMPTY_CACHE") else {
            let cache = tempfile::tempdir().unwrap();
            let again = Command::new(std::env::current_exe().unwrap())
                .arg("a_download_of_the_model")
                .env("QUIPU_TEST_EMPTY_CACHE", cache.path())
                .env("HF_ENDPOINT", server())
                .env("NO_PROXY", "127.0.0.1")
                .output()
                .unwrap();
            let printed = String::from_utf8_lossy(&again.stdout);
            return assert!(printed.contains("ok. 1 passed"), "{printed}");
        };
        let options = TaggerOptions {
            cache: Some(cache.into()),
            ..TaggerOptions::default()
        };
        let error = block_on(async { Tagger::load(&options, &|_| {}).err() }).unwrap();
        assert!(error.to_string().contains("404"), "{error}");
    }
}
