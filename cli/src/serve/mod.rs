//! The command that serves the explorer and Bolt, on loopback.

mod bolt;
mod explorer;
mod secret;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result};
use clap::Args;

use self::secret::Secret;
use crate::site::Site;
use crate::terminal;

const USUAL_PORT: u16 = 7474;
/// A main thread's stack, for the threads that run queries.
const STACK: usize = 8 << 20;

#[derive(Args)]
pub struct ServeArgs {
    /// The explorer's port; 0 takes any [default: 7474 if it is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Also speak Bolt on this port; Neo4j's is 7687, and 0 takes any
    #[arg(long, value_name = "N")]
    bolt_port: Option<u16>,
    /// Let Bolt's clients write. The explorer never does
    #[arg(long, requires = "bolt_port")]
    write: bool,
    /// Let Bolt's clients read the files in this folder with LOAD CSV
    #[arg(long, value_name = "DIR", requires = "bolt_port")]
    import_dir: Option<PathBuf>,
}

/// Serves until the process is ended, which rolls back any open transaction.
pub fn run(args: ServeArgs, site: Site) -> Result<()> {
    let database = site.open()?;
    let web = match args.port {
        Some(port) => listen(port)?,
        None => listen(USUAL_PORT).or_else(|_| listen(0))?,
    };
    let token = Secret::random()?;
    let address = web.local_addr()?;
    let mut notice = format!("Explorer: http://{address}/?token={}", token.reveal());
    if let Some(port) = args.bolt_port {
        let importing = args
            .import_dir
            .map(|folder| site.importing_from(&folder))
            .transpose()?;
        notice += &start_bolt(importing.as_ref().unwrap_or(&site), port, args.write)?;
    }
    terminal::print(notice)?;
    if args.write && database.ontology()?.is_some() {
        terminal::note(
            "Writes are held to the ontology. `quipu init --ontology none` makes a database that takes any graph.",
        );
    }
    terminal::note("Ctrl-C stops the server.");
    let path = std::path::absolute(&site.path)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    explorer::serve(web, database, name.into_owned(), token)
}

/// Starts Bolt on a thread of its own, and gives the lines that say how to reach it.
fn start_bolt(site: &Site, port: u16, allows_writes: bool) -> Result<String> {
    let listener = listen(port)?;
    let access = if allows_writes {
        "read and write"
    } else {
        "read-only"
    };
    let mut notice = format!("\nBolt:     bolt://{} ({access})", listener.local_addr()?);
    let password = match std::env::var_os("QUIPU_PASSWORD") {
        Some(given) if !given.is_empty() => {
            let text = given.into_string().ok();
            Secret::new(text.context("QUIPU_PASSWORD is not valid Unicode")?)
        }
        _ => {
            let password = Secret::random()?;
            notice += &format!("\nPassword: {}", password.reveal());
            password
        }
    };
    let server = bolt::Server::open(site, password, allows_writes)?;
    thread::Builder::new().spawn(move || server.serve(listener))?;
    Ok(notice)
}

fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}"))
}
