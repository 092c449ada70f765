//! Stars out private keys in what assay itself prints.
//!
//! A raw key and a hash are both 64 hex digits, so only the setting can tell them apart. In input that
//! was refused, any such digits may be a key that was pasted in the wrong place. Elsewhere they are
//! shown, unless something says that they are a key.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::{LazyLock, Mutex};

use assay_chain::genesis;

use crate::locked;
use crate::source::last_chars;

/// The length of a raw private key in hex.
pub const KEY_DIGITS: usize = 64;
/// What precedes the secret in DER: Ed25519, Hedera's ECDSA, and the standard ECDSA forms.
const DER_PREFIXES: [&str; 3] = ["06032b657004220420", "2b8104000a04220420", "0201010420"];
/// Hex that directly follows a word with one of these in it is taken for a key.
const KEY_WORDS: [&str; 3] = ["key", "secret", "priv"];
const LONGEST_LABEL: usize = 48;

/// Hashes of the keys that this process has met, so that it holds no further copy of them.
struct KnownKeys(HashSet<u64>);

static KNOWN_KEYS: LazyLock<Mutex<KnownKeys>> = LazyLock::new(|| {
    let mut known = KnownKeys(HashSet::new());
    for account in genesis::development_accounts() {
        known.insert(account.private_key_hex());
    }
    Mutex::new(known)
});

impl KnownKeys {
    fn insert(&mut self, digits: &str) {
        let hash = self.0.hasher().hash_one(digits.to_ascii_lowercase().as_bytes());
        self.0.insert(hash);
    }

    fn are_within(&self, lowercase_digits: &str) -> bool {
        let mut windows = lowercase_digits.as_bytes().windows(KEY_DIGITS);
        windows.any(|window| self.0.contains(&self.0.hasher().hash_one(window)))
    }
}

/// From now on, [`mask_evident_keys`] masks this raw key wherever it stands.
pub fn remember_key(digits: &str) {
    locked(&KNOWN_KEYS).insert(digits);
}

/// Stars out whatever is long enough to be a private key, in case one was pasted in the wrong place.
pub fn mask_keys(text: &str) -> Cow<'_, str> {
    mask_where(text, |_, _| true)
}

/// Stars out keys that this process knows, keys in DER, and hex that is labelled as a key.
pub fn mask_evident_keys(text: &str) -> Cow<'_, str> {
    mask_where(text, |before, digits| {
        let digits = digits.to_ascii_lowercase();
        ends_in_key_label(before)
            || DER_PREFIXES.iter().any(|prefix| digits.contains(prefix))
            || locked(&KNOWN_KEYS).are_within(&digits)
    })
}

/// Such as `PRIVATE_KEY=0x`, `--key ` or `"secret": "`.
fn ends_in_key_label(before: &str) -> bool {
    let near = last_chars(before, LONGEST_LABEL).to_lowercase();
    let label = near.trim_end_matches("0x").trim_end_matches([' ', '=', ':', '"', '\'', '\\']);
    let is_in_word = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let word = label.rsplit(|character| !is_in_word(character)).next().unwrap_or_default();
    KEY_WORDS.iter().any(|key_word| word.contains(key_word)) && !word.contains("pub")
}

/// `is_key` gets the text before each long run of hex digits, and the run. Lengths do not change.
fn mask_where(text: &str, is_key: impl Fn(&str, &str) -> bool) -> Cow<'_, str> {
    let mut masked = Cow::Borrowed(text);
    let mut start = 0;
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit()) {
        let end = start + run.len();
        let is_long_hex = run.len() >= KEY_DIGITS && run[0].is_ascii_hexdigit();
        if is_long_hex && is_key(&text[..start], &text[start..end]) {
            masked.to_mut().replace_range(start..end, &"*".repeat(run.len()));
        }
        start = end;
    }
    masked
}
