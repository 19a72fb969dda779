//! The web console: its pages and their API.
