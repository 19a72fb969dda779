//! A window of a topic into a table partition: plan, work and commit.
