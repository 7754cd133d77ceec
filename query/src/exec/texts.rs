//! A column of short strings, laid end to end so that making one allocates nothing for each.

/// Longer strings are better shared between rows than copied.
const LONGEST: usize = 256;

/// Marks the end of a null.
const NULL: usize = 1 << (usize::BITS - 1);

#[derive(Clone, Debug, Default)]
pub struct Texts {
    buffer: String,
    ends: Vec<usize>,
    /// Whether any value is too long to be kept this way.
    pub has_long: bool,
}

impl Texts {
    pub fn with_capacity(len: usize) -> Texts {
        Texts {
            buffer: String::with_capacity(16 * len),
            ends: Vec::with_capacity(len),
            has_long: false,
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.buffer.len() + size_of_val(self.ends.as_slice())
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<&str> {
        let start = row
            .checked_sub(1)
            .map_or(0, |before| self.ends[before] & !NULL);
        self.buffer.get(start..self.ends[row])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }

    pub fn has_null(&self) -> bool {
        self.ends.iter().fold(0, |all, end| all | end) & NULL != 0
    }

    /// Adds a value. One that is too long is noted and left out.
    #[inline]
    pub fn push(&mut self, text: Option<&str>) {
        match text {
            Some(text) if text.len() <= LONGEST => self.push_with(|buffer| buffer.push_str(text)),
            _ => {
                self.has_long |= text.is_some();
                self.ends.push(self.buffer.len() | NULL);
            }
        }
    }

    /// Adds the string that `write` appends to the buffer.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut String) -> T) -> T {
        let outcome = write(&mut self.buffer);
        self.ends.push(self.buffer.len());
        outcome
    }

    pub fn picked(&self, rows: impl ExactSizeIterator<Item = usize>) -> Texts {
        let mut picked = Texts::with_capacity(rows.len());
        for row in rows {
            match self.get(row) {
                Some(text) => picked.push_with(|buffer| buffer.push_str(text)),
                None => picked.push(None),
            }
        }
        picked
    }

    pub fn append(&mut self, other: &Texts) {
        self.ends
            .extend(other.ends.iter().map(|end| end + self.buffer.len()));
        self.buffer.push_str(&other.buffer);
    }
}
