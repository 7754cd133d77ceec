//! A text's sketch, a MinHash of its runs of three words, and how alike two sketches are.

pub(super) const BINS: usize = 256;
/// A bin is one character: this one if it is empty, and else one of `MARKS` that follow it.
const EMPTY: u8 = b'0';
const MARKS: u64 = 64;
/// A text with fewer distinct phrases than this is like no other.
const FEWEST_PHRASES: usize = 8;
/// With fewer than this, it is like only the texts that have the same phrases.
const BRIEF: usize = 30;
/// With fewer than this, two texts must be closer, and not show different dates.
const SHORT: f64 = 300.0;
/// The parts of the smaller and of the larger text that must be common to both.
const SHARES: [f64; 2] = [0.75, 0.45];
const SHARES_IF_SHORT: [f64; 2] = [0.9, 0.7];
/// No two sketches that agree in fewer bins can give the shares.
const FEWEST_EQUAL: u16 = (BINS as f64 * SHARES[1] / 2.0) as u16;
/// Every run is a number below this.
pub(super) const RUNS: usize = MARKS.pow(3) as usize;

/// What is stored of a text's words.
pub(super) enum Digest {
    Nothing,
    /// The key under which a brief text finds its equals.
    Key(String),
    Sketch {
        bins: String,
        phrases: usize,
    },
}

impl Digest {
    pub fn of(text: &str) -> Self {
        let phrases = phrases(text);
        match phrases.len() {
            ..FEWEST_PHRASES => Self::Nothing,
            FEWEST_PHRASES..BRIEF => Self::Key(format!("text {:x}", phrases.iter().fold(0, mix))),
            count => {
                let mut bins = [EMPTY; BINS];
                // The least hash of a bin comes last, and so stays.
                for hash in phrases.iter().rev() {
                    bins[(hash % BINS as u64) as usize] = EMPTY + 1 + ((hash >> 8) % MARKS) as u8;
                }
                Self::Sketch {
                    bins: String::from_iter(bins.map(char::from)),
                    phrases: count,
                }
            }
        }
    }
}

/// How two texts that are alike are so.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    /// One is so short that they may be the same notice on different days.
    Short,
    Long,
}

/// The bins of a stored sketch.
#[derive(Clone, Copy)]
pub(super) struct Sketch<'a>(&'a [u8; BINS]);

impl<'a> Sketch<'a> {
    pub fn read(stored: Option<&'a str>) -> Option<Self> {
        stored?.as_bytes().try_into().ok().map(Self)
    }

    /// A quick test that nearly all unlike texts fail.
    pub fn may_be_like(self, other: Sketch) -> bool {
        self.count_with(other, |a, b| a == b) >= FEWEST_EQUAL
    }

    /// `phrases` are the sizes of the two texts.
    pub fn likeness(self, other: Sketch, phrases: [f64; 2]) -> Option<Likeness> {
        let resemblance = self.resemblance(other);
        let common = resemblance * (phrases[0] + phrases[1]) / (1.0 + resemblance);
        let [smaller, larger] = [phrases[0].min(phrases[1]), phrases[0].max(phrases[1])];
        let (likeness, shares) = match smaller < SHORT {
            true => (Likeness::Short, SHARES_IF_SHORT),
            false => (Likeness::Long, SHARES),
        };
        // Close texts all but always share a run. To demand it lets an index find every one.
        let mut runs = self.runs().into_iter().zip(other.runs());
        let is_close = common >= shares[0] * smaller
            && common >= shares[1] * larger
            && runs.any(|(a, b)| a.is_some() && a == b);
        is_close.then_some(likeness)
    }

    /// For each filled bin, its mark and those of the next two filled ones, as one number.
    pub fn runs(self) -> [Option<u32>; BINS] {
        let mut runs = [None; BINS];
        let (mut run, mut filled) = (0, 0);
        for (slot, &bin) in runs.iter_mut().zip(self.0).rev() {
            if bin != EMPTY {
                run = (run * MARKS as u32 + u32::from(bin) % MARKS as u32) % RUNS as u32;
                filled += 1;
                *slot = (filled >= 3).then_some(run);
            }
        }
        runs
    }

    /// Estimates the part of two texts' phrases that both have.
    fn resemblance(self, other: Sketch) -> f64 {
        let equal = self.count_with(other, |a, b| a == b);
        let empty = self.count_with(other, |a, b| (a == EMPTY) & (b == EMPTY));
        let chance = 1.0 / MARKS as f64;
        let agreement = f64::from(equal - empty) / (BINS as f64 - f64::from(empty));
        (agreement - chance) / (1.0 - chance)
    }

    /// Counts in halves, whose sums fit in a byte, so that the loop runs on vectors of bytes.
    #[inline]
    fn count_with(self, other: Sketch, counts: impl Fn(u8, u8) -> bool) -> u16 {
        let [ours, theirs] = [self.0, other.0].map(|bins| bins.as_chunks::<{ BINS / 2 }>().0);
        let half = |(a, b): (&[u8; BINS / 2], &[u8; BINS / 2])| {
            let pairs = a.iter().zip(b);
            u16::from(pairs.map(|(a, b)| u8::from(counts(*a, *b))).sum::<u8>())
        };
        ours.iter().zip(theirs).map(half).sum()
    }
}

/// The distinct hashes of a text's runs of three words, in order. They are part of the file format.
fn phrases(text: &str) -> Vec<u64> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    let fnv = |word: &str| {
        let bytes = word
            .bytes()
            .map(|byte| u64::from(byte.to_ascii_lowercase()));
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ byte).wrapping_mul(0x100_0000_01b3)
        })
    };
    let words: Vec<_> = words.filter(|word| !word.is_empty()).map(fnv).collect();
    let mut phrases: Vec<_> = words
        .windows(3)
        .map(|run| run.iter().fold(0, mix))
        .collect();
    phrases.sort_unstable();
    phrases.dedup();
    phrases
}

fn mix(hash: u64, word: &u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}
