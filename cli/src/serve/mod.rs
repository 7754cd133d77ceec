//! The command that serves the explorer and Bolt, on loopback.

mod bolt;
mod explorer;
mod secret;

use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};

use self::secret::Secret;
use crate::site::Site;
use crate::terminal;

const USUAL_PORT: u16 = 7474;
/// A main thread's stack, for the threads that run queries.
const STACK: usize = 8 << 20;

const EXAMPLES: &str = "\
Examples:
  quipu serve
  QUIPU_PASSWORD=... quipu serve --bolt-port 7687 --write

Bolt takes any user name with the password in QUIPU_PASSWORD, or with a new one that is printed.";

#[derive(Subcommand)]
pub enum Command {
    /// Open the graph to your browser, and to Neo4j's drivers
    #[command(after_help = EXAMPLES)]
    Serve(ServeArgs),
}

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
}

impl Command {
    /// Serves until the process is ended, which rolls back any open transaction.
    pub fn run(self, mut site: Site) -> Result<()> {
        let Self::Serve(args) = self;
        site.options = site.options.write_timeout(bolt::LOCK_ATTEMPT);
        let database = site.open()?;
        let path = std::path::absolute(&site.path)?;
        let web = match args.port {
            Some(port) => listen(port)?,
            None => listen(USUAL_PORT).or_else(|_| listen(0))?,
        };
        let token = Secret::random()?;
        let address = web.local_addr()?;
        let mut notice = format!("Explorer: http://{address}/?token={}", token.reveal());

        if let Some(port) = args.bolt_port {
            let listener = listen(port)?;
            let access = if args.write {
                "read and write"
            } else {
                "read-only"
            };
            notice += &format!("\nBolt:     bolt://{} ({access})", listener.local_addr()?);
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
            let server = bolt::Server::new(database.clone(), &path, password, args.write);
            thread::Builder::new().spawn(move || server.serve(listener))?;
        }
        terminal::print(notice)?;
        terminal::note("Ctrl-C stops the server.");
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        explorer::serve(web, database, name.into_owned(), token)
    }
}

fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}"))
}
