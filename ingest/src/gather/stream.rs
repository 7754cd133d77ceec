//! Reads a stream that may stay silent for ever, without holding up the end of a run.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};

use crate::pipeline::STOP_POLL;

const CHUNK_BYTES: usize = 64 << 10;

/// A stream that ends when a flag is raised. A read cannot be interrupted, so another thread makes
/// it, and is left to finish alone.
pub(super) struct Interruptible {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    is_closed: Arc<AtomicBool>,
}

impl Interruptible {
    pub fn new(mut stream: Box<dyn Read + Send>, is_closed: Arc<AtomicBool>) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(1);
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let chunk = stream.read(&mut buffer).map(|n| buffer[..n].to_vec());
                if chunk.as_ref().is_ok_and(Vec::is_empty) || sender.send(chunk).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self {
            chunks,
            current: Cursor::default(),
            is_closed,
        })
    }
}

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            match self.chunks.recv_timeout(STOP_POLL) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) if !self.is_closed.load(Relaxed) => {}
                Err(_) => return Ok(0),
            }
        }
        self.current.read(buffer)
    }
}
