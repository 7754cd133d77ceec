//! Cancels a transaction's queries when its time is up.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use quipu::Cancel;

/// Once it has been dropped, it cancels nothing.
pub struct Alarm {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Alarm {
    pub fn set(after: Duration, cancel: Cancel) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            if stopped.recv_timeout(after).is_err() {
                cancel.cancel();
            }
        })?;
        Ok(Self {
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
