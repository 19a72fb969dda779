//! How a lease holder shows its neighbours that it is alive: it keeps a file locked, and the
//! kernel unlocks the file when the process ends in any way. A process id could not say as much:
//! ids are reused, a zombie keeps its own, and containers that share a volume do not share ids.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use uuid::Uuid;

type Holders = HashMap<Uuid, Weak<()>>;

/// Where the lease holders of one store show themselves.
#[derive(Clone)]
pub(crate) enum Presences {
    Folder(Arc<Path>),
    /// For a store that ends with its process, after which nobody would remove a file.
    Memory(Arc<Mutex<Holders>>),
}

/// Dropping it says that its holder is dead, which frees an abandoned lease at once.
#[derive(Debug)]
pub(crate) enum Presence {
    File { _locked: File },
    Memory { _alive: Arc<()> },
}

impl Presences {
    pub(crate) fn show(&self, token: Uuid) -> io::Result<Presence> {
        match self {
            Self::Folder(folder) => {
                let file = File::create_new(path_of(folder, token))?;
                // An unlocked file would say that its holder is dead.
                file.lock().inspect_err(|_| self.forget(token))?;
                Ok(Presence::File { _locked: file })
            }
            Self::Memory(holders) => {
                let alive = Arc::new(());
                lock(holders).insert(token, Arc::downgrade(&alive));
                Ok(Presence::Memory { _alive: alive })
            }
        }
    }

    /// False when there is no telling: a holder on another machine has no file here.
    pub(crate) fn has_died(&self, token: Uuid) -> bool {
        match self {
            Self::Folder(folder) => {
                File::open(path_of(folder, token)).is_ok_and(|file| file.try_lock_shared().is_ok())
            }
            Self::Memory(holders) => lock(holders).get(&token).map(Weak::strong_count) == Some(0),
        }
    }

    /// Only for a token that holds no lease any more.
    pub(crate) fn forget(&self, token: Uuid) {
        match self {
            // A file that stays behind is empty and harmless.
            Self::Folder(folder) => drop(std::fs::remove_file(path_of(folder, token))),
            Self::Memory(holders) => drop(lock(holders).remove(&token)),
        }
    }
}

fn path_of(folder: &Path, token: Uuid) -> PathBuf {
    folder.join(format!("kakehi-{token}.lock"))
}

fn lock(holders: &Mutex<Holders>) -> MutexGuard<'_, Holders> {
    holders.lock().unwrap_or_else(PoisonError::into_inner)
}
