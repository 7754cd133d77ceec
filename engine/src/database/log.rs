//! The log: a checksummed record for each commit, behind a head that says how much is committed.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use crate::error::At;
use crate::format::{FileKind, PREAMBLE_LEN, checksum, log_name};
use crate::fs::{Access, Directory, File};
use crate::{Error, Result};

const HEAD_LEN: usize = 16;
/// Where the first record starts.
pub(super) const RECORDS_START: u64 = (PREAMBLE_LEN + 2 * HEAD_LEN) as u64;
/// A record's length and checksum.
pub(super) const FRAME_LEN: usize = 8;

/// The head is written twice over, so that a write that is torn leaves one whole copy.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Head {
    /// The end of the last record that readers may see.
    pub committed: u64,
    /// Whether a newer manifest may have replaced this log.
    pub sealed: bool,
}

pub(super) struct Log {
    generation: u64,
    path: PathBuf,
    file: Box<dyn File>,
}

impl Log {
    pub fn open(directory: &dyn Directory, generation: u64, access: Access) -> Result<Self> {
        let name = log_name(generation);
        let path = directory.path().join(&name);
        Ok(Self {
            generation,
            file: directory.open(&name, access).at(&path)?,
            path,
        })
    }

    /// Makes an empty log, durably.
    pub fn create(directory: &dyn Directory, generation: u64) -> Result<Self> {
        let log = Self::open(directory, generation, Access::Create)?;
        let head = log.encode(Head {
            committed: RECORDS_START,
            sealed: false,
        });
        log.file
            .write_at(&[&FileKind::Log.preamble()[..], &head].concat(), 0)
            .at(&log.path)?;
        log.sync()?;
        Ok(log)
    }

    pub fn damaged(&self, reason: impl ToString) -> Error {
        Error::damaged(&self.path, reason)
    }

    pub fn size(&self) -> Result<u64> {
        self.file.size().at(&self.path)
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync().at(&self.path)
    }

    pub fn truncate(&self, size: u64) -> Result<()> {
        self.file.truncate(size).at(&self.path)
    }

    pub fn head(&self) -> Result<Head> {
        // A read that races with a writer may see both copies half written.
        for _ in 0..100 {
            let mut bytes = [0; RECORDS_START as usize];
            self.read(&mut bytes, 0)?;
            FileKind::Log.check(&bytes, &self.path)?;
            if let Some(head) = bytes[PREAMBLE_LEN..]
                .chunks(HEAD_LEN)
                .find_map(|copy| self.decode(copy))
            {
                return Ok(head);
            }
            std::thread::yield_now();
        }
        Err(self.damaged("its head fails its checksum"))
    }

    /// Needs no sync: if a power cut loses it, the records beyond the old head are adopted.
    pub fn publish(&self, head: Head) -> Result<()> {
        self.file
            .write_at(&self.encode(head), PREAMBLE_LEN as u64)
            .at(&self.path)
    }

    /// Commits a record at `offset`, the committed end. On failure the record is taken back.
    pub fn append(&self, offset: u64, payload: &[u8]) -> Result<u64> {
        let sum = checksum(self.generation, offset, payload);
        let record = [
            &(payload.len() as u32).to_le_bytes()[..],
            &sum.to_le_bytes(),
            payload,
        ]
        .concat();
        let head = Head {
            committed: offset + record.len() as u64,
            sealed: false,
        };
        let written = self.file.write_at(&record, offset).at(&self.path);
        if let Err(error) = written
            .and_then(|()| self.sync())
            .and_then(|()| self.publish(head))
            && self.head().ok() != Some(head)
        {
            // Either step keeps the next writer from adopting the record.
            let _ = self
                .truncate(offset)
                .or_else(|_| self.file.write_at(&[0; FRAME_LEN], offset).at(&self.path));
            let _ = self.sync();
            return Err(error);
        }
        Ok(head.committed)
    }

    /// Hands over each whole record in a range, up to the first that is not. Returns where that is.
    pub fn scan(
        &self,
        range: Range<u64>,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read(&mut bytes, range.start)?;
        let (mut rest, mut offset) = (&bytes[..], range.start);
        while let Some(frame) = rest.split_off(..FRAME_LEN) {
            let [len, sum]: [u32; 2] = bytemuck::pod_read_unaligned(frame);
            match rest.split_off(..len as usize) {
                Some(payload) if len > 0 && checksum(self.generation, offset, payload) == sum => {
                    visit(payload)?
                }
                _ => break,
            }
            offset += FRAME_LEN as u64 + u64::from(len);
        }
        Ok(offset)
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        match self.file.read_at(buffer, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(self.damaged("it has been cut short"))
            }
            outcome => outcome.at(&self.path),
        }
    }

    fn encode(&self, head: Head) -> [u8; 2 * HEAD_LEN] {
        let fields = [
            head.committed as u32,
            (head.committed >> 32) as u32,
            u32::from(head.sealed),
        ];
        let sum = checksum(self.generation, 0, bytemuck::bytes_of(&fields));
        bytemuck::cast([[fields[0], fields[1], fields[2], sum]; 2])
    }

    fn decode(&self, copy: &[u8]) -> Option<Head> {
        let [low, high, sealed, sum]: [u32; 4] = bytemuck::pod_read_unaligned(copy);
        let head = Head {
            committed: u64::from(high) << 32 | u64::from(low),
            sealed: sealed != 0,
        };
        (sum == checksum(self.generation, 0, &copy[..12])).then_some(head)
    }
}
