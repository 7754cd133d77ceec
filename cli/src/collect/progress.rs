//! What an ingest shows while it runs: a bar, its failures and warnings, and a word at Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use quipu::Stored;
use quipu::ingest::Progress;

use crate::terminal::{self, counted};

/// The bar's length, since it moves by shares of a file.
const STEPS: u64 = 1_000_000;
/// What a shell gives for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

#[derive(Clone)]
pub struct Meter {
    bar: ProgressBar,
    /// How many reports have been stored since it was started.
    stored: Arc<AtomicUsize>,
}

impl Meter {
    /// Makes the meter of this process, which takes over Ctrl-C.
    pub fn new() -> Result<Self> {
        let stored = Arc::new(AtomicUsize::new(0));
        let count = stored.clone();
        let pace = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let rate = count.load(Relaxed) as f64 / state.elapsed().as_secs_f64();
            if rate > 0.0 {
                let _ = write!(out, ", {rate:.1} reports/s");
            }
            if rate > 0.0 && state.pos() > 0 {
                let _ = write!(out, ", {:#} left", indicatif::HumanDuration(state.eta()));
            }
        };
        let style = ProgressStyle::with_template("{spinner} {wide_bar} {msg}{pace}")?;
        let meter = Self {
            bar: ProgressBar::hidden().with_style(style.with_key("pace", pace)),
            stored,
        };
        let interrupted = meter.clone();
        // A commit is whole or absent however the process ends, so there is nothing to wait for.
        ctrlc::set_handler(move || {
            interrupted.stop();
            terminal::note(format_args!(
                "interrupted with {} stored; the same command goes on from there",
                counted(interrupted.stored.load(Relaxed), "new report")
            ));
            std::process::exit(INTERRUPTED);
        })?;
        Ok(meter)
    }

    pub fn start(&self) {
        self.stored.store(0, Relaxed);
        self.bar.reset();
        self.bar.set_length(STEPS);
        self.bar.set_message("starting");
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(250));
        }
    }

    pub fn show(&self, progress: &Progress) {
        let Progress { done, total, .. } = progress;
        self.bar
            .set_position((progress.share * STEPS as f64) as u64);
        self.bar.set_message(format!("{done}/{total} sources"));
        match progress.outcome {
            // What an earlier run did says nothing of how long the rest will take.
            Ok(Stored::Unchanged) if self.stored.load(Relaxed) == 0 => self.bar.reset_elapsed(),
            Ok(Stored::Unchanged) => {}
            Ok(_) => drop(self.stored.fetch_add(1, Relaxed)),
            Err(failure) => self.bar.suspend(|| terminal::error(failure)),
        }
        for warning in progress.warnings {
            let warn = || terminal::warning(format_args!("{}: {warning}", progress.source));
            self.bar.suspend(warn);
        }
    }

    /// Leaves the terminal to `work`, which may draw a bar of its own.
    pub fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        let result = work();
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        result
    }

    pub fn stop(&self) {
        self.bar.disable_steady_tick();
        self.bar.finish_and_clear();
    }
}
