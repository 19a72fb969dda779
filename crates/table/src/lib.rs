//! The destination contract, with Delta Lake and MaxCompute behind it.
