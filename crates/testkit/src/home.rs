use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::{DeltaTable, Output, Program, read_delta};

/// An empty home folder, and the binary to run in it.
pub struct Home {
    binary: PathBuf,
    folder: TempDir,
}

impl Home {
    /// `binary` is `env!("CARGO_BIN_EXE_kakehi")`, which only that package's tests can see.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            folder: TempDir::with_prefix("home-").unwrap(),
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in the home, with the folders that it needs.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// `kakehi ARGUMENTS`, with the home as its current folder.
    pub fn kakehi(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Program {
        Program::new(&self.binary)
            .args(arguments)
            .current_dir(self.path())
    }

    /// Runs `kakehi` with the words of `line`, whatever the exit code.
    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.kakehi(line.split_whitespace()).run()
    }

    /// The rows that `kakehi sql` gives.
    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<Value> {
        let output = self.kakehi(["sql", query, "--format", "json"]).run();
        output.success().json_lines()
    }

    /// A table of the data source `local`, as Python's `deltalake` reads it.
    #[track_caller]
    pub fn table(&self, name: &str) -> DeltaTable {
        read_delta(self.path().join("warehouse").join(name))
    }
}
