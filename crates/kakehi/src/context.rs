//! What every command is given.

use std::path::PathBuf;

use kakehi_service::{Home, Result};

pub struct Context {
    home: PathBuf,
}

impl Context {
    pub fn new(home: Option<PathBuf>) -> Self {
        Self {
            home: home.unwrap_or_else(|| PathBuf::from(".")),
        }
    }

    pub fn home(&self) -> Result<Home> {
        Home::open(&self.home)
    }
}
