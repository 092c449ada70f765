//! The keys that must not show in what a program inherits, prints or leaves in a file.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::key_finder::KeyFinder;
use super::variables::{NO_ACCOUNT, key_of_no_account};
use crate::diagnostic::{KEY_DIGITS, remember_key};
use crate::locked;

const CHUNK_BYTES: u64 = 1 << 20;

/// Its clones share what it knows.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

#[derive(Clone, Default)]
struct Known {
    /// Each as raw hex.
    keys: Vec<SecretString>,
    /// Those of `keys`.
    fingerprints: BTreeSet<String>,
    finder: KeyFinder,
    /// The fingerprints of keys that only an earlier process knew.
    remembered: BTreeSet<String>,
    /// The names of an operator's id and key.
    operator_variables: BTreeSet<[String; 2]>,
}

fn fingerprint(digits: &[u8]) -> String {
    hex::encode(&Sha256::digest(digits.to_ascii_lowercase())[..16])
}

impl Secrets {
    /// `key` ends in the raw secret, in hex.
    pub fn add(&self, key: &SecretString) {
        let text = key.expose_secret();
        let digits = &text[text.len().saturating_sub(KEY_DIGITS)..];
        let known = &mut *locked(&self.0);
        if known.fingerprints.insert(fingerprint(digits.as_bytes())) {
            remember_key(digits);
            known.keys.push(digits.into());
            known.finder.add_last_of(&known.keys);
        }
    }

    /// Gives programs an account that does not exist under these names, in place of the operator.
    ///
    /// Removing the variables would not do, since a `.env` loader fills in whatever is unset.
    pub fn shadow_operator(&self, id_name: &str, key_name: &str) {
        locked(&self.0).operator_variables.insert([id_name.to_owned(), key_name.to_owned()]);
    }

    pub fn extend(&self, other: &Self) {
        let other = locked(&other.0).clone();
        for key in &other.keys {
            self.add(key);
        }
        locked(&self.0).operator_variables.extend(other.operator_variables);
    }

    pub fn is_empty(&self) -> bool {
        locked(&self.0).keys.is_empty()
    }

    /// From these, a later process can know the keys in a file, and nobody can tell what they are.
    pub fn fingerprints(&self) -> Vec<String> {
        let known = locked(&self.0);
        known.fingerprints.union(&known.remembered).cloned().collect()
    }

    pub fn remember(&self, fingerprints: &[String]) {
        locked(&self.0).remembered.extend(fingerprints.iter().cloned());
    }

    /// Whether some bytes hold any of the keys that are known now.
    pub fn finder(&self) -> impl Fn(&[u8]) -> bool + use<> {
        let known = locked(&self.0);
        let finder = known.finder.clone();
        let remembered = known.remembered.clone();
        move |bytes| {
            let runs = bytes
                .split(|byte| !byte.is_ascii_hexdigit())
                .filter_map(<[u8]>::last_chunk::<KEY_DIGITS>);
            finder.finds_in(bytes)
                || !remembered.is_empty()
                    && runs.into_iter().any(|digits| remembered.contains(&fingerprint(digits)))
        }
    }

    pub fn are_in_file(&self, path: &Path) -> bool {
        let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
        let Some(mut file) = is_file.then(|| std::fs::File::open(path).ok()).flatten() else {
            return false;
        };
        let (holds_key, mut window) = (self.finder(), Vec::new());
        while file.by_ref().take(CHUNK_BYTES).read_to_end(&mut window).is_ok_and(|read| read > 0) {
            if holds_key(&window) {
                return true;
            }
            // The longest spelling, a list of decimal bytes, must not fall between two reads.
            window.drain(..window.len().saturating_sub(4 * KEY_DIGITS));
        }
        false
    }

    /// Removes each variable that holds one from what the command would inherit, and shadows the operator's.
    pub fn keep_from(&self, command: &mut std::process::Command) {
        let holds_key = self.finder();
        for (name, value) in std::env::vars_os() {
            if holds_key(value.as_encoded_bytes()) {
                command.env_remove(name);
            }
        }
        for [id_name, key_name] in &locked(&self.0).operator_variables {
            command.env(id_name, NO_ACCOUNT).env(key_name, key_of_no_account());
        }
    }

    pub fn redact(&self, text: &str) -> String {
        let finder = locked(&self.0).finder.clone();
        finder.replace_in(text, "[private key]")
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} secrets", locked(&self.0).keys.len())
    }
}
