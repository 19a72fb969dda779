//! One method for each command, over a home folder.
//!
//! Every method of [`Home`] returns plain values, so the commands and the console share them.

mod error;
mod home;
mod published;
mod registry;
mod scheduler;
mod warehouse;

pub use error::{Error, Result};
pub use home::Home;
pub use published::*;
pub use scheduler::{Scheduler, SchedulerOptions, follow_scheduler};
