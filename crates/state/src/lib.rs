//! The ledger, job versions and runs, in SQLite or PostgreSQL.
