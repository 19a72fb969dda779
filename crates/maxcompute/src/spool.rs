//! Where compressed blocks wait: in memory up to a limit, and then in temporary files.
//!
//! A block has to be kept until the service has it, and the service wants few large ones. Without
//! the files, a small memory limit would make blocks so small that their rate limit stalls the load.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use snap::write::FrameEncoder;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What a framed Snappy stream starts with.
pub(crate) const STREAM_START: &[u8] = b"\xff\x06\x00\x00sNaPpY";
/// A file's space comes back only with its last chunk, so files are kept small.
const FILE_BYTES: u64 = 64 << 20;

/// Shared by all the blocks that one thread builds.
pub struct Spool {
    compressor: FrameEncoder<Vec<u8>>,
    /// A permit is a byte.
    memory: Arc<Semaphore>,
    /// The file that is being filled, and its length.
    file: Option<(Arc<Mutex<File>>, u64)>,
}

/// Whole Snappy frames.
pub(crate) enum Chunk {
    Held {
        bytes: Bytes,
        _memory: OwnedSemaphorePermit,
    },
    /// The file has no name, so it goes with the process however that ends.
    Spilled {
        file: Arc<Mutex<File>>,
        offset: u64,
        length: usize,
    },
}

impl Spool {
    pub fn new(memory: usize) -> Self {
        Self {
            compressor: FrameEncoder::new(Vec::new()),
            memory: Arc::new(Semaphore::new(memory.min(Semaphore::MAX_PERMITS))),
            file: None,
        }
    }

    pub(crate) fn compress(&mut self, raw: &[u8]) -> io::Result<Chunk> {
        self.compressor.get_mut().clear();
        self.compressor.write_all(raw)?;
        self.compressor.flush()?;
        let frames = self.compressor.get_ref().as_slice();
        let frames = frames.strip_prefix(STREAM_START).unwrap_or(frames);

        let permits = u32::try_from(frames.len()).map_err(io::Error::other)?;
        if let Ok(memory) = self.memory.clone().try_acquire_many_owned(permits) {
            return Ok(Chunk::Held {
                bytes: Bytes::copy_from_slice(frames),
                _memory: memory,
            });
        }
        let (file, offset) = match self.file.take() {
            Some(open @ (_, ..FILE_BYTES)) => open,
            _ => (Arc::new(Mutex::new(tempfile::tempfile()?)), 0),
        };
        at(&file, offset, |file| file.write_all(frames))?;
        self.file = Some((file.clone(), offset + frames.len() as u64));
        Ok(Chunk::Spilled {
            file,
            offset,
            length: frames.len(),
        })
    }
}

impl Chunk {
    pub fn len(&self) -> usize {
        match self {
            Self::Held { bytes, .. } => bytes.len(),
            Self::Spilled { length, .. } => *length,
        }
    }

    pub fn read(&self) -> io::Result<Bytes> {
        match self {
            Self::Held { bytes, .. } => Ok(bytes.clone()),
            Self::Spilled { file, offset, .. } => {
                let mut bytes = vec![0; self.len()];
                at(file, *offset, |file| file.read_exact(&mut bytes))?;
                Ok(bytes.into())
            }
        }
    }
}

fn at(
    file: &Mutex<File>,
    offset: u64,
    work: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
    file.seek(SeekFrom::Start(offset))?;
    work(&mut file)
}
