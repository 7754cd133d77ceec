//! The writer's lock, which works between threads as it does between processes.

use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::error::At;
use crate::fs::{Access, Directory, File};
use crate::{Error, Result};

pub(super) const WRITER: &str = "writer.lock";
/// A writer holds this while it waits for the other, so that a busy one cannot starve it.
pub(super) const QUEUE: &str = "queue.lock";

const HOLDER_LEN: usize = 64;
/// A wait shorter than this is not worth telling anyone about.
const NOTICE_AFTER: Duration = Duration::from_millis(200);

pub(super) type WaitNotice = dyn Fn(&str) + Send + Sync;

/// Held until dropped.
pub(crate) struct WriteLock {
    _file: Box<dyn File>,
}

impl WriteLock {
    pub(super) fn acquire(
        directory: &dyn Directory,
        timeout: Duration,
        mut notice: Option<&WaitNotice>,
        gives_up: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let start = Instant::now();
        let mut wait_for = |name| {
            let path = directory.path().join(name);
            let mut file = match directory.open(name, Access::Create) {
                Err(cause) if matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem) => {
                    return Err(Error::ReadOnly {
                        path: directory.path().to_owned(),
                        cause,
                    });
                }
                outcome => outcome.at(&path)?,
            };
            while !file.try_lock(true).at(&path)? {
                let waited = start.elapsed();
                if waited >= timeout || gives_up() {
                    return Err(Error::Busy {
                        holder: holder(directory),
                        waited,
                    });
                }
                if let Some(notice) = notice.take_if(|_| waited >= NOTICE_AFTER) {
                    notice(&holder(directory));
                }
                std::thread::sleep(
                    (waited / 8).clamp(Duration::from_micros(50), Duration::from_millis(5)),
                );
            }
            Ok(file)
        };
        let _place_in_queue = wait_for(QUEUE)?;
        let file = wait_for(WRITER)?;
        // Only a courtesy to those who wait, so a full disk need not stop the writer here.
        let _ = file.write_at(&*THIS_PROCESS, 0);
        Ok(Self { _file: file })
    }

    /// Whether a writer has the place in the queue.
    pub(super) fn is_awaited(directory: &dyn Directory) -> bool {
        let queue = directory.open(QUEUE, Access::Read);
        queue.is_ok_and(|mut file| file.try_lock(false).is_ok_and(|is_free| !is_free))
    }

    /// Runs `action` unless a writer is active, and keeps writers out meanwhile.
    pub(super) fn when_idle(
        directory: &dyn Directory,
        action: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Where the lock cannot be had at all, as on some read-only media, nobody can be writing.
        let mut file = directory.open(WRITER, Access::Read).ok();
        let idle = file
            .as_mut()
            .is_none_or(|file| file.try_lock(false).unwrap_or(true));
        if idle { action() } else { Ok(()) }
    }
}

/// The process id and program name, padded with spaces. Arguments could hold secrets.
static THIS_PROCESS: LazyLock<[u8; HOLDER_LEN]> = LazyLock::new(|| {
    let program = std::env::current_exe().unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let text = format!("process {} ({name:.40})", std::process::id());
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(b' '))
});

fn holder(directory: &dyn Directory) -> String {
    let mut bytes = [0; HOLDER_LEN];
    match directory
        .open(WRITER, Access::Read)
        .and_then(|file| file.read_at(&mut bytes, 0))
    {
        Ok(()) => String::from_utf8_lossy(&bytes)
            .trim_end()
            .replace(char::is_control, ""),
        // Windows does not let a locked file be read.
        Err(_) => "another process".into(),
    }
}
