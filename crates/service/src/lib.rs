//! One method for each command, over a home folder.
