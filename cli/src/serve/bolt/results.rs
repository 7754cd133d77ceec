//! Sends rows as the client fetches them.
//!
//! A query makes its next row only when the last has been taken, so a result of any size needs no
//! memory. Only if the client turns to another query first are the remaining rows held.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use quipu::Value;
use serde_json::{Value as Json, json};

use super::failure::{OUT_OF_MEMORY, Stop};
use super::message::{Fetch, Request, write_record};
use super::wire::Wire;

const MOST_HELD_BYTES: usize = 512 << 20;
/// What holding a row or a summary takes, beyond the row's own bytes.
const ROW_OVERHEAD: usize = 48;
const SUMMARY_BYTES: usize = 1 << 10;

/// The results of a transaction that have yet to be fetched to their end.
#[derive(Default)]
pub struct Results {
    held: BTreeMap<u64, Held>,
    bytes: usize,
    /// How many statements have run. Each result is known by its number, from 0.
    count: u64,
}

#[derive(Default)]
struct Held {
    records: VecDeque<Vec<u8>>,
    summary: Json,
}

impl Results {
    /// Answers a fetch, unless it reaches the result's end: then the summary is returned.
    pub fn fetch(&mut self, wire: &mut Wire, fetch: Fetch) -> Result<Option<Json>, Stop> {
        let number = fetch.result.unwrap_or(self.count.wrapping_sub(1));
        let mut held = self
            .held
            .remove(&number)
            .ok_or_else(|| Stop::invalid("there is no such result to fetch from"))?;
        let rows = fetch.rows.min(held.records.len() as u64) as usize;
        for record in held.records.drain(..rows) {
            self.bytes -= record.len() + ROW_OVERHEAD;
            if !fetch.discard {
                wire.records(|out| out.extend(record))?;
            }
        }
        if held.records.is_empty() {
            self.bytes -= SUMMARY_BYTES;
            return Ok(Some(held.summary));
        }
        self.held.insert(number, held);
        wire.succeed(json!({"has_more": true}));
        Ok(None)
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), Stop> {
        self.bytes += bytes;
        if self.bytes > MOST_HELD_BYTES {
            let cause = "the transaction's unread results take more than 512 MiB: \
                         read or discard one before running the next query";
            return Err(Stop::failed(OUT_OF_MEMORY, cause));
        }
        Ok(())
    }
}

/// What becomes of the next row of a running query.
enum Demand {
    /// The `RUN` has yet to be answered. That waits for the first row, so that most errors are
    /// raised where the client made the call.
    Unannounced,
    /// The client has to ask.
    Open,
    /// This much of a fetch remains.
    Fetching(Fetch),
    Holding(Held),
}

/// The result of the query that is running.
pub struct Delivery<'a> {
    wire: &'a mut Wire,
    results: &'a mut Results,
    columns: &'a [String],
    is_explicit: bool,
    started: Instant,
    demand: Demand,
}

impl<'a> Delivery<'a> {
    pub fn new(
        wire: &'a mut Wire,
        results: &'a mut Results,
        columns: &'a [String],
        is_explicit: bool,
        started: Instant,
    ) -> Self {
        Self {
            wire,
            results,
            columns,
            is_explicit,
            started,
            demand: Demand::Unannounced,
        }
    }

    /// Waits until the row is wanted, and says whether more will be.
    pub fn offer(&mut self, row: &[Value]) -> Result<ControlFlow<()>, Stop> {
        loop {
            match &mut self.demand {
                Demand::Unannounced => self.announce(),
                Demand::Open => match *self.wire.peek()? {
                    Request::Fetch(fetch)
                        if fetch.result.is_none_or(|asked| asked == self.results.count) =>
                    {
                        self.wire.take()?;
                        self.demand = Demand::Fetching(fetch);
                    }
                    Request::Fetch(_) | Request::Run { .. } if self.is_explicit => {
                        self.demand = Demand::Holding(Held::default());
                    }
                    // Any other request ends the transaction.
                    _ => return Ok(Break(())),
                },
                Demand::Fetching(Fetch { rows: 0, .. }) => {
                    self.wire.succeed(json!({"has_more": true}));
                    self.demand = Demand::Open;
                }
                // A statement has made all its writes before its first row.
                Demand::Fetching(Fetch {
                    rows: u64::MAX,
                    discard: true,
                    ..
                }) => return Ok(Break(())),
                Demand::Fetching(fetch) => {
                    fetch.rows -= 1;
                    if !fetch.discard {
                        self.wire.records(|out| write_record(out, row))?;
                    }
                    return Ok(Continue(()));
                }
                Demand::Holding(held) => {
                    let mut record = Vec::new();
                    write_record(&mut record, row);
                    self.results.reserve(record.len() + ROW_OVERHEAD)?;
                    held.records.push_back(record);
                    return Ok(Continue(()));
                }
            }
        }
    }

    /// Returns the summary if a fetch is waiting for it, and otherwise holds it for one.
    pub fn finish(mut self, summary: Json) -> Result<Option<Json>, Stop> {
        if matches!(self.demand, Demand::Unannounced) {
            self.announce();
        }
        let number = self.results.count;
        self.results.count += 1;
        let records = match self.demand {
            Demand::Fetching(_) => return Ok(Some(summary)),
            Demand::Holding(held) => held.records,
            _ => VecDeque::new(),
        };
        self.results.reserve(SUMMARY_BYTES)?;
        self.results.held.insert(number, Held { records, summary });
        Ok(None)
    }

    fn announce(&mut self) {
        let millis = self.started.elapsed().as_millis() as u64;
        let mut answer = json!({"fields": self.columns, "t_first": millis});
        if self.is_explicit {
            answer["qid"] = self.results.count.into();
        }
        self.wire.succeed(answer);
        self.demand = Demand::Open;
    }
}
