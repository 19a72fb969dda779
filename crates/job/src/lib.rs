//! What the user asked for: jobs, column types, data sources, parameters and windows.
