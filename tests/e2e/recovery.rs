//! Funds that a run left behind, and nodes that fail.
