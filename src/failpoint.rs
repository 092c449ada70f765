//! Lets the tests see what a panic leaves behind, since no input should cause one.

/// In a debug build, panics if `ASSAY_FAILPOINT` names this place. In a release build it is nothing.
#[track_caller]
pub fn reach(place: &str) {
    if cfg!(debug_assertions) && std::env::var("ASSAY_FAILPOINT").is_ok_and(|named| named == place)
    {
        panic!("the failpoint `{place}` was reached");
    }
}
