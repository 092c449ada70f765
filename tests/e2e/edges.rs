//! Input as people really write it, its limits, and where output goes.
