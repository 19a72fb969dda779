//! What tests share: the servers that the test command starts, and outside readers.
