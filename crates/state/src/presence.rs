//! How a lease holder shows its neighbours that it is alive: it keeps a file locked, and the
//! kernel unlocks the file when the process ends in any way. A process id could not say as much:
//! ids are reused, a zombie keeps its own, and containers that share a volume do not share ids.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use uuid::Uuid;

#[derive(Debug)]
pub(crate) struct Presence {
    path: PathBuf,
    _locked: File,
}

impl Presence {
    pub(crate) fn show(folder: &Path, token: Uuid) -> io::Result<Self> {
        let path = path_of(folder, token);
        let file = File::create_new(&path)?;
        if let Err(cause) = file.lock() {
            // An unlocked file would say that its holder is dead.
            remove(&path);
            return Err(cause);
        }
        Ok(Self {
            path,
            _locked: file,
        })
    }

    /// Only for a token that the store no longer names. Merely dropping a `Presence` leaves the
    /// file, unlocked, which is what frees an abandoned lease at once.
    pub(crate) fn withdraw(self) {
        remove(&self.path);
    }
}

/// False when there is no telling: a holder on another machine has no file here.
pub(crate) fn has_died(folder: &Path, token: Uuid) -> bool {
    File::open(path_of(folder, token)).is_ok_and(|file| file.try_lock_shared().is_ok())
}

/// Removes the file of a holder that was replaced.
pub(crate) fn forget(folder: &Path, token: Uuid) {
    remove(&path_of(folder, token));
}

fn path_of(folder: &Path, token: Uuid) -> PathBuf {
    folder.join(format!("kakehi-{token}.lock"))
}

/// A file that stays behind is empty and harmless.
fn remove(path: &Path) {
    let _ = std::fs::remove_file(path);
}
