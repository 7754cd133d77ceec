//! What an ingest shows while it runs: a bar, its failures and warnings, and a word at Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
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
    pace: Arc<Pace>,
}

/// What has been done since the bar's clock was started.
#[derive(Default)]
struct Pace {
    stored: AtomicUsize,
    /// The steps that an earlier run had done, which say nothing of how long the rest will take.
    skipped: AtomicU64,
}

impl Pace {
    /// The rate and the time left, from the whole run, since reports come in bursts.
    fn write(&self, state: &ProgressState, out: &mut dyn std::fmt::Write) {
        let steps = state.pos().saturating_sub(self.skipped.load(Relaxed));
        let (stored, seconds) = (self.stored.load(Relaxed), state.elapsed().as_secs_f64());
        if stored > 0 {
            let _ = write!(out, ", {:.1} reports/s", stored as f64 / seconds);
        }
        let left = seconds * STEPS.saturating_sub(state.pos()) as f64 / steps as f64;
        if let Some(left) = Duration::try_from_secs_f64(left)
            .ok()
            .filter(|_| stored > 0)
        {
            let _ = write!(out, ", {:#} left", indicatif::HumanDuration(left));
        }
    }
}

impl Meter {
    /// Makes the meter of this process, which takes over Ctrl-C.
    pub fn new() -> Result<Self> {
        let pace = Arc::new(Pace::default());
        let shown = pace.clone();
        let style = ProgressStyle::with_template("{spinner} {wide_bar} {msg}{pace}")?.with_key(
            "pace",
            move |state: &ProgressState, out: &mut dyn std::fmt::Write| shown.write(state, out),
        );
        let bar = ProgressBar::hidden().with_style(style);
        let meter = Self { bar, pace };
        let interrupted = meter.clone();
        // A commit is whole or absent however the process ends, so there is nothing to wait for.
        ctrlc::set_handler(move || {
            interrupted.stop();
            terminal::note(format_args!(
                "interrupted with {} stored; the same command goes on from there",
                counted(interrupted.pace.stored.load(Relaxed), "new report")
            ));
            std::process::exit(INTERRUPTED);
        })?;
        Ok(meter)
    }

    pub fn start(&self) {
        self.pace.stored.store(0, Relaxed);
        self.pace.skipped.store(0, Relaxed);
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
            Ok(Stored::Unchanged) if self.pace.stored.load(Relaxed) == 0 => {
                self.pace.skipped.store(self.bar.position(), Relaxed);
            }
            Ok(Stored::Unchanged) => {}
            Ok(_) => drop(self.pace.stored.fetch_add(1, Relaxed)),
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
        self.bar.reset_elapsed();
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        result
    }

    pub fn stop(&self) {
        self.bar.disable_steady_tick();
        self.bar.finish_and_clear();
    }
}
