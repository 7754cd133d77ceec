//! A directory that knows what has been synced, can show what a power cut would leave, and can fail.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use quipu_engine::fs::{Access, Directory, File, Mapping, Memory};

pub type Image = BTreeMap<String, Vec<u8>>;

/// Reads every file of a directory.
pub fn image_of(directory: &dyn Directory) -> Image {
    let read = |name: String| {
        let file = directory.open(&name, Access::Read).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        (name, bytes)
    };
    directory.list().unwrap().into_iter().map(read).collect()
}

/// A directory in memory with these files.
pub fn restore(image: &Image) -> Memory {
    let directory = Memory::default();
    for (name, bytes) in image {
        directory
            .open(name, Access::Create)
            .unwrap()
            .write_at(bytes, 0)
            .unwrap();
    }
    directory
}

enum Edit {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Edit {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
            Self::Truncate(size) => file.truncate(*size),
        }
    }
}

#[derive(Default)]
struct Inode {
    synced: Vec<u8>,
    unsynced: Vec<Edit>,
}

impl Inode {
    /// Each unsynced edit is kept or lost, and one may be torn.
    fn after_power_cut(&self, rng: &mut Rng) -> Vec<u8> {
        let mut file = self.synced.clone();
        let torn = rng.usize(..=self.unsynced.len());
        for (index, edit) in self.unsynced.iter().enumerate() {
            match edit {
                Edit::Write(offset, bytes) if index == torn => {
                    if rng.bool() {
                        // The file's new length arrived without its contents.
                        file.resize_with(file.len().max(offset + bytes.len()), || rng.u8(..));
                    }
                    let tear = rng.usize(..=bytes.len());
                    let part = if rng.bool() {
                        0..tear
                    } else {
                        tear..bytes.len()
                    };
                    Edit::Write(offset + part.start, bytes[part].to_vec()).apply(&mut file);
                }
                _ if rng.bool() => edit.apply(&mut file),
                _ => {}
            }
        }
        file
    }
}

/// One atomic change of names: each is given an inode, or removed.
type Naming = Vec<(String, Option<usize>)>;

fn rename(names: &mut BTreeMap<String, usize>, naming: &Naming) {
    for (name, inode) in naming {
        match inode {
            Some(inode) => names.insert(name.clone(), *inode),
            None => names.remove(name),
        };
    }
}

#[derive(Default)]
pub struct State {
    /// How many operations have changed or synced something.
    pub operations: usize,
    /// The operations that fail.
    pub failing: Range<usize>,
    /// If set, it gains the outcome of a power cut before every operation.
    pub cuts: Option<Vec<Image>>,
    pub rng: Rng,
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    unsynced_names: Vec<Naming>,
}

impl State {
    /// What a power cut now might leave.
    pub fn cut_power(&mut self) -> Image {
        let mut names = self.synced_names.clone();
        self.unsynced_names
            .iter()
            .filter(|_| self.rng.bool())
            .for_each(|naming| rename(&mut names, naming));
        names
            .into_iter()
            .map(|(name, inode)| (name, self.inodes[inode].after_power_cut(&mut self.rng)))
            .collect()
    }

    fn operate(&mut self) -> io::Result<()> {
        if let Some(mut cuts) = self.cuts.take() {
            cuts.push(self.cut_power());
            self.cuts = Some(cuts);
        }
        self.operations += 1;
        if self.failing.contains(&(self.operations - 1)) {
            Err(ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }

    fn name(&mut self, naming: Naming) {
        rename(&mut self.names, &naming);
        self.unsynced_names.push(naming);
    }
}

#[derive(Clone, Default)]
pub struct Simulator {
    /// What running programs see.
    pub cache: Memory,
    state: Arc<Mutex<State>>,
}

impl Simulator {
    pub fn new(seed: u64) -> Self {
        let simulator = Self::default();
        simulator.state().rng = Rng::with_seed(seed);
        simulator
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Directory for Simulator {
    fn path(&self) -> &Path {
        Path::new("simulated")
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        // Lock files hold nothing that matters after a restart.
        if name.ends_with(".lock") {
            return self.cache.open(name, access);
        }
        let mut state = self.state();
        if access == Access::Create && !state.names.contains_key(name) {
            state.operate()?;
            let inode = state.inodes.len();
            state.inodes.push(Inode::default());
            state.name(vec![(name.into(), Some(inode))]);
        }
        Ok(Box::new(SimulatedFile {
            cache: self.cache.open(name, access)?,
            inode: state.names[name],
            simulator: self.clone(),
        }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        state.operate()?;
        self.cache.rename(from, to)?;
        let inode = state.names[from];
        state.name(vec![(from.into(), None), (to.into(), Some(inode))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.state();
        state.operate()?;
        self.cache.remove(name)?;
        state.name(vec![(name.into(), None)]);
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.cache.list()
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.state();
        state.operate()?;
        state.synced_names = state.names.clone();
        state.unsynced_names.clear();
        Ok(())
    }
}

struct SimulatedFile {
    cache: Box<dyn File>,
    inode: usize,
    simulator: Simulator,
}

impl File for SimulatedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.cache.read_at(buffer, offset)
    }

    fn write_at(&self, mut bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.simulator.state();
        let outcome = state.operate();
        if outcome.is_err() {
            // A disk that fills takes part of an append. A write within a sector is all or nothing.
            let appends = offset >= self.cache.size()?;
            bytes = &bytes[..if appends {
                state.rng.usize(..bytes.len().max(1))
            } else {
                0
            }];
        }
        if !bytes.is_empty() {
            self.cache.write_at(bytes, offset)?;
            state.inodes[self.inode]
                .unsynced
                .push(Edit::Write(offset as usize, bytes.to_vec()));
        }
        outcome
    }

    fn size(&self) -> io::Result<u64> {
        self.cache.size()
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut state = self.simulator.state();
        state.operate()?;
        state.inodes[self.inode]
            .unsynced
            .push(Edit::Truncate(size as usize));
        self.cache.truncate(size)
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.simulator.state();
        state.operate()?;
        let Inode { synced, unsynced } = &mut state.inodes[self.inode];
        unsynced.drain(..).for_each(|edit| edit.apply(synced));
        Ok(())
    }

    fn map(&self) -> io::Result<Mapping> {
        self.cache.map()
    }

    fn try_lock(&mut self, exclusive: bool) -> io::Result<bool> {
        self.cache.try_lock(exclusive)
    }
}
