//! What the node and the toll refuse, and what they must not lose.
