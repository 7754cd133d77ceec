//! The shell and the other commands on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::libc;
use nix::pty::{Winsize, openpty};
use unicode_width::UnicodeWidthStr;

use crate::{Scratch, assert_has};

const COLUMNS: u16 = 60;
/// The line editor turns bracketed paste on when it is ready for a line.
const READY: &str = "\x1b[?2004h";

/// A command on a pseudo-terminal of its own.
struct Terminal {
    keys: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
    shell: Child,
}

impl Terminal {
    fn open(scratch: &Scratch) -> Self {
        let mut terminal = Self::run(scratch, &["repl"], &[]);
        terminal.until(READY);
        terminal
    }

    fn run(scratch: &Scratch, args: &[&str], environment: &[(&str, &str)]) -> Self {
        let size = Winsize {
            ws_row: 20,
            ws_col: COLUMNS,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pair = openpty(&size, None).unwrap();
        let end = || pair.slave.try_clone().unwrap();
        let mut command = scratch.command(args);
        command.stdin(end()).stdout(end()).stderr(end());
        command.env("TERM", "xterm");
        if args == ["repl"] {
            // The history goes there. Other commands find the model there.
            command.env("HOME", scratch.path(""));
        }
        command.env_remove("NO_COLOR").env_remove("CLICOLOR");
        command.envs(environment.iter().copied());
        // SAFETY: both calls are safe between fork and exec. They make the terminal the
        // shell's own, so that Ctrl-C signals it.
        unsafe {
            command.pre_exec(|| {
                nix::unistd::setsid()?;
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let keys = File::from(pair.master);
        let (mut output, (sender, screen)) = (keys.try_clone().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                let _ = sender.send(bytes[..count].to_vec());
            }
        });
        Self {
            keys,
            screen,
            unread: Vec::new(),
            shell: command.spawn().unwrap(),
        }
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// What the shell prints, up to and with some text.
    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        loop {
            let mut places = self.unread.windows(text.len());
            if let Some(at) = places.position(|place| place == text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            match self.screen.recv_timeout(Duration::from_secs(60)) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    /// What an input prints after its own echo.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.press(keys).press("\r").until("\x1b[?2004l");
        self.until(READY)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

#[test]
fn a_statement_spans_lines_in_colour_and_is_found_in_a_later_history() {
    let scratch = Scratch::with_database();
    let mut terminal = Terminal::open(&scratch);
    let echo = terminal.press("RETURN 6 *\r").until("a semicolon runs it");
    assert_has(&echo, "\x1b[32m\x1b[1mRETURN");
    assert_has(&terminal.enter("7 AS answer;"), "42");
    terminal.enter("RETURN 0;");
    assert_has(&terminal.enter("\x1b[A\x1b[A"), "42");
    terminal.enter("RETURN 1;");
    terminal.press("\x04");
    assert!(terminal.shell.wait().unwrap().success());
    assert_has(&Terminal::open(&scratch).enter("\x12answ"), "42");
}

#[test]
fn tab_completes_what_another_process_has_just_written() {
    let scratch = Scratch::with_database();
    let mut terminal = Terminal::open(&scratch);
    let create = r"CREATE (:ThreatActor {name: 'Cinder Moth'})-[:usesTool]->(:Tool {name: 'Zap\u001b[2J\u202e'})";
    scratch.ok(&["query", create]);
    let typed = "matc\t (:Thr\t {name: 'cin\t})-[:usesTo\t]->(t {name: 'za\t}) RETURN size(t.nam\t) * 11 AS n;";
    assert_has(&terminal.enter(typed), "88");
    assert_has(
        &terminal.enter(":sho\tcinder m\t--form\tjsonl"),
        r#""name":"Cinder Moth""#,
    );
    let echo = terminal.press(":show za\t").until("u202e");
    assert!(!echo.contains("\x1b[2J"));
}

#[test]
fn ctrl_c_cancels_the_query_and_not_the_shell() {
    let scratch = Scratch::with_database();
    let mut terminal = Terminal::open(&scratch);
    let endless = "UNWIND range(1, 99999) AS a UNWIND range(1, 99999) AS b \
        OPTIONAL MATCH (n:Nope) RETURN sum(a * b % 7);\r";
    // The warning shows that the query has begun.
    terminal.press(endless).until("warning:");
    assert_has(&terminal.press("\x03").until(READY), "cancelled");
    terminal.press("RETURN half a\x03").until(READY);
    assert_has(&terminal.enter("RETURN 6 * 7;"), "42");
}

#[test]
fn long_results_are_paged_and_wide_ones_fit() {
    let scratch = Scratch::with_database();
    let mut terminal = Terminal::open(&scratch);
    terminal
        .press("UNWIND range(7001, 9000) AS n RETURN n;\r")
        .until("\x1b[?2004l");
    let page = terminal.until("-- more");
    assert!(page.contains("7017") && !page.contains("7018"), "{page}");
    assert_has(&terminal.press(" ").until("-- more"), "7036");
    let rest = terminal.press("q").until(READY);
    assert!(!rest.contains("7037") && !rest.contains("error"), "{rest}");

    let table =
        terminal.enter("RETURN reduce(s = '', i IN range(1, 50) | s + '海莲花 ') AS a, 1 AS b;");
    let lines: Vec<_> = table.lines().filter(|line| line.contains('海')).collect();
    assert!(
        lines.len() > 1 && lines.iter().all(|line| line.width() <= COLUMNS.into()),
        "{table}"
    );
}

#[test]
fn no_color_turns_every_colour_off() {
    let scratch = Scratch::with_database();
    scratch.ok(&["query", "CREATE (:Tool {name: 'Net'})"]);
    let has_colour = |text: String| {
        let mut codes = text.split("\x1b[").skip(1);
        codes.any(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .starts_with('m')
        })
    };
    let off = [("NO_COLOR", "1"), ("CLICOLOR_FORCE", "1")];
    for (args, end) in [
        (&["--help"][..], "Exit status"),
        (&["show"], "For more information"),
        (&["show", "Net"], "No facts."),
        (&["report"], "No rows"),
    ] {
        assert!(
            has_colour(Terminal::run(&scratch, args, &[]).until(end)),
            "{args:?}"
        );
        assert!(
            !has_colour(Terminal::run(&scratch, args, &off).until(end)),
            "{args:?}"
        );
    }

    let mut shell = Terminal::run(&scratch, &["repl"], &off);
    shell.until(READY);
    assert!(!has_colour(
        shell
            .press("UNWIND range(1, 99) AS n\r")
            .until("a semicolon runs it")
    ));
    assert!(!has_colour(shell.press("RETURN n;\r").until("-- more")));

    scratch.write("note.txt", "APT29 used SUNBURST.");
    let progress = Terminal::run(&scratch, &["ingest", "note.txt"], &off).until("Try next");
    assert_has(&progress, "░");
    assert!(!has_colour(progress));
}
