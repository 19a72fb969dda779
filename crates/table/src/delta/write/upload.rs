//! Storing files on the runtime while the worker goes on encoding.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::mpsc as blocking;
use std::time::Duration;

use bytes::Bytes;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::Result;
use crate::delta::layout::{Layout, REQUESTS};

/// The least that S3 takes as a part. A smaller file is stored with one request.
const PART_BYTES: usize = 5 << 20;
const PARTS_AT_ONCE: usize = 2;
/// How long a writer that is dropped unfinished waits for its uploads to end.
const WIND_DOWN: Duration = Duration::from_secs(5);

enum Piece {
    More(Bytes),
    Last(Bytes),
}

type Task = JoinHandle<std::io::Result<()>>;

/// One file. If it is dropped before its last piece, it is never stored.
pub(super) struct Upload {
    pieces: mpsc::Sender<Piece>,
    task: Task,
    size: usize,
}

pub(super) struct Uploads {
    layout: Layout,
    runtime: Handle,
    memory: usize,
    /// Files that have all their bytes, with the most that each can hold in memory.
    finishing: VecDeque<(Task, usize)>,
    /// Each task holds a sender, so the receiver learns when the last has ended.
    running: blocking::Sender<Infallible>,
    ended: blocking::Receiver<Infallible>,
}

impl Uploads {
    pub fn new(layout: Layout, runtime: Handle, memory: usize) -> Self {
        let (running, ended) = blocking::channel();
        Self {
            layout,
            runtime,
            memory,
            finishing: VecDeque::new(),
            running,
            ended,
        }
    }

    pub fn start(&self, path: Path) -> Upload {
        let (pieces, receiver) = mpsc::channel(1);
        let file = BufWriter::with_capacity(self.layout.files.clone(), path, PART_BYTES)
            .with_max_concurrency(PARTS_AT_ONCE);
        let running = self.running.clone();
        let task = self.runtime.spawn(async move {
            let _running = running;
            store(file, receiver).await
        });
        Upload {
            pieces,
            task,
            size: 0,
        }
    }

    /// Blocks while the store is behind.
    pub fn send(&self, upload: &mut Upload, bytes: Bytes) -> Result<()> {
        upload.size += bytes.len();
        self.hand_over(upload, Piece::More(bytes))
    }

    pub fn finish(&mut self, mut upload: Upload, tail: Bytes) -> Result<()> {
        self.hand_over(&mut upload, Piece::Last(tail))?;
        let held = upload.size.min((PARTS_AT_ONCE + 1) * PART_BYTES);
        self.finishing.push_back((upload.task, held));
        while self.finishing.len() > REQUESTS
            || self.finishing.iter().map(|it| it.1).sum::<usize>() > self.memory
        {
            self.wait_for_oldest()?;
        }
        Ok(())
    }

    pub fn wait_for_all(&mut self) -> Result<()> {
        while !self.finishing.is_empty() {
            self.wait_for_oldest()?;
        }
        Ok(())
    }

    fn hand_over(&self, upload: &mut Upload, piece: Piece) -> Result<()> {
        match upload.pieces.blocking_send(piece) {
            Ok(()) => Ok(()),
            // The task stops listening only when it fails, and it knows why.
            Err(_) => self.join(&mut upload.task),
        }
    }

    fn wait_for_oldest(&mut self) -> Result<()> {
        match self.finishing.pop_front() {
            Some((mut task, _)) => self.join(&mut task),
            None => Ok(()),
        }
    }

    fn join(&self, task: &mut Task) -> Result<()> {
        let ended = self.runtime.block_on(task);
        ended
            .unwrap_or_else(|cause| Err(cause.into()))
            .map_err(self.layout.failed("write a data file"))
    }
}

impl Drop for Uploads {
    /// A file that appeared after the run was discarded would stay until a vacuum.
    fn drop(&mut self) {
        self.running = blocking::channel().0;
        let _ = self.ended.recv_timeout(WIND_DOWN);
    }
}

async fn store(mut file: BufWriter, mut pieces: mpsc::Receiver<Piece>) -> std::io::Result<()> {
    while let Some(piece) = pieces.recv().await {
        match piece {
            Piece::More(bytes) => file.put(bytes).await?,
            Piece::Last(bytes) => {
                file.put(bytes).await?;
                return file.shutdown().await;
            }
        }
    }
    Ok(file.abort().await?)
}
