//! SQL queries over the tables.
