//! A polite visitor: it obeys robots.txt and `Retry-After`, keeps to a rate, and bounds each answer.

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use regex::Regex;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{self, HeaderMap, HeaderName};
use texting_robots::Robot;
use url::{Origin, Url};

use super::address::Zone;
use super::connection::{Connections, explain_read};
use super::fetched::{Fetched, Target, Validators};
use super::{WebError, WebOptions, credentials, shown};
use crate::limits::SOURCE_BYTES;
use crate::pipeline::STOP_POLL;
use crate::text::pattern;
use crate::{Cause, Failure};

const ATTEMPTS: u32 = 3;
const REDIRECTS: usize = 10;
/// A server that asks for a longer pause gets it, but nobody waits.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);
/// A whole answer may take this many time-outs.
const TIMEOUTS_PER_ANSWER: u32 = 20;
/// RFC 9309 asks that this much be read.
const ROBOTS_BYTES: usize = 500 << 10;
const ROBOTS_LIFE: Duration = Duration::from_secs(3600);

/// Says whether the caller has lost interest.
type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Page,
    /// A file that is asked for by name, which is no crawling.
    File,
    Robots,
}

enum Answer {
    Body(Box<Fetched>),
    Unchanged,
    Redirect(String),
}

/// A site's robots.txt: its rules, none, or why they are unknown.
struct Rules {
    robot: Result<Option<Robot>, WebError>,
    fetched: Instant,
}

/// Fetches URLs one at a time, and remembers what each host has asked of it.
pub struct Client {
    options: WebOptions,
    connections: Option<Connections>,
    /// When each host may next be asked.
    turns: HashMap<String, Instant>,
    rules: HashMap<Origin, Rules>,
}

impl Client {
    /// Makes a client, which costs nothing until it is used.
    pub fn new(options: WebOptions) -> Self {
        Self {
            options,
            connections: None,
            turns: HashMap::new(),
            rules: HashMap::new(),
        }
    }

    /// Downloads a file that the user named, unless the validators show that it has not changed.
    pub fn download(
        &mut self,
        url: &str,
        validators: &Validators,
        stop: Stop,
    ) -> Result<Option<Fetched>, Failure> {
        let mut fetch = || self.follow(Target::named(url)?, validators, Purpose::File, stop);
        // reqwest's blocking client panics on a thread of an async runtime, so it gets its own.
        let fetched = std::thread::scope(|scope| scope.spawn(&mut fetch).join());
        let fetched = fetched.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        fetched.map_err(|error| Failure {
            source: shown(url),
            cause: Cause::Web(error),
        })
    }

    /// Fetches a page or feed, unless the validators show that it has not changed.
    pub(crate) fn fetch(
        &mut self,
        target: Target,
        validators: &Validators,
        stop: Stop,
    ) -> Result<Option<Fetched>, WebError> {
        self.follow(target, validators, Purpose::Page, stop)
    }

    /// Gives the sites that were down another chance, and forgets what is out of date.
    pub(crate) fn begin_round(&mut self) {
        self.rules
            .retain(|_, rules| rules.robot.is_ok() && rules.fetched.elapsed() < ROBOTS_LIFE);
        self.turns.retain(|_, turn| *turn > Instant::now());
    }

    fn connections(&mut self) -> &mut Connections {
        self.connections
            .get_or_insert_with(|| Connections::new(&self.options))
    }

    fn follow(
        &mut self,
        mut target: Target,
        validators: &Validators,
        purpose: Purpose,
        stop: Stop,
    ) -> Result<Option<Fetched>, WebError> {
        for _ in 0..=REDIRECTS {
            let zone = self.connections().admit(&target.url, &target.trail)?;
            if purpose == Purpose::Page && self.options.obeys_robots {
                self.check_robots(&target, stop)?;
            }
            target.trail.from = Some(zone);
            match self.insist(&target, zone, validators, purpose, stop)? {
                Answer::Body(fetched) => return Ok(Some(*fetched)),
                Answer::Unchanged => return Ok(None),
                Answer::Redirect(to) => target.url = credentials::follow(&target.url, &to)?,
            }
        }
        Err(WebError::Redirects)
    }

    fn check_robots(&mut self, target: &Target, stop: Stop) -> Result<(), WebError> {
        let origin = target.url.origin();
        if !self.rules.contains_key(&origin) {
            let file = Target {
                url: credentials::follow(&target.url, "/robots.txt")?,
                trail: target.trail.clone(),
            };
            let robot = match self.follow(file, &Validators::default(), Purpose::Robots, stop) {
                Ok(file) => Ok(file.and_then(|file| Robot::new("quipu", &file.bytes).ok())),
                Err(WebError::Status(status @ (429 | 500..))) => {
                    Err(WebError::RobotsUnavailable(status))
                }
                Err(WebError::Status(_) | WebError::Redirects) => Ok(None),
                Err(error) => Err(error),
            };
            let fetched = Instant::now();
            self.rules.insert(origin.clone(), Rules { robot, fetched });
            self.pause(&target.url, self.delay(&target.url));
        }
        match &self.rules[&origin].robot {
            Ok(Some(robot)) if !robot.allowed(target.url.as_str()) => {
                Err(WebError::Robots(target.shown()))
            }
            Ok(_) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    /// Makes a request, and again while its failure may pass.
    fn insist(
        &mut self,
        target: &Target,
        zone: Zone,
        validators: &Validators,
        purpose: Purpose,
        stop: Stop,
    ) -> Result<Answer, WebError> {
        let mut attempt = 1;
        loop {
            self.await_turn(&target.url, stop)?;
            let answer = self.request(target, zone, validators, purpose, stop);
            let delay = self.delay(&target.url);
            let may_pass = matches!(
                answer,
                Err(WebError::Status(408 | 429 | 500 | 502..=504) | WebError::Broken(_))
            );
            if !may_pass || attempt == ATTEMPTS {
                self.pause(&target.url, delay);
                return answer;
            }
            self.pause(&target.url, delay * (1 << attempt));
            attempt += 1;
        }
    }

    fn request(
        &mut self,
        target: &Target,
        zone: Zone,
        validators: &Validators,
        purpose: Purpose,
        stop: Stop,
    ) -> Result<Answer, WebError> {
        let conditions = [
            (header::IF_NONE_MATCH, &validators.etag),
            (header::IF_MODIFIED_SINCE, &validators.modified),
        ];
        let conditions: HeaderMap = conditions
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?.parse().ok()?)))
            .collect();
        let is_conditional = !conditions.is_empty();
        let mut response = self.connections().send(&target.url, zone, conditions)?;
        let status = response.status();
        let text = |name: HeaderName| {
            let value = response.headers().get(name)?;
            Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        // Other successes, such as a part or a promise, are not the document.
        if !matches!(status.as_u16(), 200 | 203) {
            if let Some(pause) = text(header::RETRY_AFTER).and_then(|value| retry_after(&value)) {
                self.pause(&target.url, pause);
            }
            return match text(header::LOCATION) {
                _ if status == StatusCode::NOT_MODIFIED && is_conditional => Ok(Answer::Unchanged),
                Some(location) if status.is_redirection() => Ok(Answer::Redirect(location)),
                _ => Err(WebError::Status(status.as_u16())),
            };
        }
        Ok(Answer::Body(Box::new(Fetched {
            validators: Validators {
                etag: text(header::ETAG),
                modified: text(header::LAST_MODIFIED),
            },
            attachment: text(header::CONTENT_DISPOSITION).and_then(|value| attachment(&value)),
            content_type: text(header::CONTENT_TYPE),
            bytes: self.read(&mut response, purpose, stop)?,
            url: target.url.clone(),
            trail: target.trail.clone(),
        })))
    }

    /// Reads a body. The limit is on what it unpacks to.
    fn read(&self, body: &mut Response, purpose: Purpose, stop: Stop) -> Result<Vec<u8>, WebError> {
        if body.content_length() > Some(SOURCE_BYTES as u64) {
            return Err(WebError::TooLarge(SOURCE_BYTES));
        }
        let (started, mut bytes, mut chunk) = (Instant::now(), Vec::new(), vec![0; 64 << 10]);
        loop {
            let length = body.read(&mut chunk).map_err(explain_read)?;
            if bytes.len() + length > SOURCE_BYTES {
                return Err(WebError::TooLarge(SOURCE_BYTES));
            }
            bytes.extend_from_slice(&chunk[..length]);
            if length == 0 || purpose == Purpose::Robots && bytes.len() >= ROBOTS_BYTES {
                return Ok(bytes);
            } else if started.elapsed() / TIMEOUTS_PER_ANSWER > self.options.timeout {
                return Err(WebError::TimedOut);
            } else if stop() {
                return Err(WebError::Cancelled);
            }
        }
    }

    /// The time between requests: ours, or the site's `Crawl-delay`.
    fn delay(&self, url: &Url) -> Duration {
        let asked = || {
            let robot = self.rules.get(&url.origin())?.robot.as_ref().ok()?;
            Duration::try_from_secs_f32(robot.as_ref()?.delay?).ok()
        };
        let delay = asked().unwrap_or_default().max(self.options.delay);
        delay.min(LONGEST_PAUSE)
    }

    fn pause(&mut self, url: &Url, pause: Duration) {
        let until = Instant::now() + pause.min(LONGEST_PAUSE);
        let host = url.host_str().unwrap_or_default().to_owned();
        let turn = self.turns.entry(host).or_insert(until);
        *turn = until.max(*turn);
    }

    fn await_turn(&self, url: &Url, stop: Stop) -> Result<(), WebError> {
        let turn = self.turns.get(url.host_str().unwrap_or_default());
        loop {
            let left = turn.map_or(Duration::ZERO, |turn| *turn - Instant::now());
            if stop() {
                return Err(WebError::Cancelled);
            } else if left > LONGEST_WAIT.max(self.options.delay) {
                return Err(WebError::RetryLater(left.as_secs() + 1));
            } else if left.is_zero() {
                return Ok(());
            }
            std::thread::sleep(left.min(STOP_POLL));
        }
    }
}

/// The file's name in a `Content-Disposition`.
fn attachment(disposition: &str) -> Option<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)filename(?:\*=[^']*'[^']*'|="?)([^";]+)"#));
    Some(NAME.captures(disposition)?[1].to_owned())
}

/// The pause that a `Retry-After` asks for, in seconds or until a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value);
        Timestamp::now().duration_until(date.ok()?).try_into().ok()
    };
    let seconds = value.trim().parse().ok().map(Duration::from_secs);
    seconds.or_else(until_date)
}
