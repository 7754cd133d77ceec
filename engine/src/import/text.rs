//! Reads a file as text, a window of whole lines at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use crate::Result;
use crate::error::At;

pub(super) struct Window<'a> {
    pub path: &'a Path,
    /// Whole lines, or all that is left.
    pub text: String,
    /// Closed once all has been read.
    file: Option<File>,
    /// What has been read beyond the last whole line.
    partial_line: Vec<u8>,
    size: usize,
}

impl<'a> Window<'a> {
    /// Opens a file and reads about `size` bytes of it.
    pub fn open(path: &'a Path, size: usize) -> Result<Self> {
        let file = Some(File::open(path).at(path)?);
        let mut window = Self {
            path,
            text: String::new(),
            file,
            partial_line: Vec::new(),
            size,
        };
        window.advance(0)?;
        while window.text.is_empty() && !window.is_last() {
            window.advance(0)?;
        }
        if window.text.starts_with('\u{feff}') {
            window.text.remove(0);
        }
        Ok(window)
    }

    pub fn is_last(&self) -> bool {
        self.file.is_none()
    }

    /// Drops the text before `consumed`, and reads on.
    pub fn advance(&mut self, consumed: usize) -> Result<()> {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.drain(..consumed);
        bytes.append(&mut self.partial_line);
        // Doubling keeps the time linear when one record is longer than the window.
        let wanted = self.size.max(bytes.len());
        if self.read(&mut bytes, wanted as u64).at(self.path)? {
            self.partial_line =
                bytes.split_off(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1));
        }
        self.text = match String::from_utf8(bytes) {
            Ok(text) => text,
            Err(error) => {
                let mut bytes = error.into_bytes();
                bytes.append(&mut self.partial_line);
                self.read(&mut bytes, u64::MAX).at(self.path)?;
                decode(&bytes)
            }
        };
        Ok(())
    }

    /// Returns whether there may be more.
    fn read(&mut self, bytes: &mut Vec<u8>, wanted: u64) -> io::Result<bool> {
        if let Some(file) = &self.file
            && (file.take(wanted).read_to_end(bytes)? as u64) < wanted
        {
            self.file = None;
        }
        Ok(self.file.is_some())
    }
}

/// Decodes UTF-16 or a Windows code page, as spreadsheets save them.
fn decode(bytes: &[u8]) -> String {
    let encoding = Encoding::for_bom(bytes)
        .map(|(encoding, _)| encoding)
        .unwrap_or_else(|| {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(bytes, true);
            detector.guess(None, Utf8Detection::Deny)
        });
    encoding.decode(bytes).0.into_owned()
}
