//! The commands as users run them, against real servers.
mod cluster;
mod completions;
