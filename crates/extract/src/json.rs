//! JSON: the scanner, and the reading and writing of text that it has already checked.

mod items;
mod marks;
mod scanner;
mod token;
mod vector;
mod write;

pub(crate) use items::Items;
pub(crate) use scanner::Scanner;
pub(crate) use token::{append_first, unescape};
pub(crate) use write::{write_base64, write_decimal, write_string, write_value};

/// Zero bytes after a document. They let a vector be loaded at any position, and since no token
/// can hold a zero, every loop stops there without checking for the end.
pub(crate) const PADDING: usize = 64;
