//! Against outside clients, tools and data. `.ci/run` installs them and runs these.

mod js_sdk;
mod keyring;
mod recorded;
