//! Searches text for private keys, in each way that programs print them.

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use secrecy::{ExposeSecret, SecretString};

/// An automaton cannot be added to, and a run may lend a new key at every step. So the keys are split
/// into groups whose sizes are the powers of two in their count, and each key is rebuilt log n times.
#[derive(Clone, Default)]
pub(super) struct KeyFinder {
    /// One for each group, the oldest and largest first.
    automata: Vec<AhoCorasick>,
}

impl KeyFinder {
    /// `keys` are raw hex. All but the last have been added, in this order.
    pub fn add_last_of(&mut self, keys: &[SecretString]) {
        let merged_groups = keys.len().trailing_zeros() as usize;
        self.automata.truncate(self.automata.len() - merged_groups);
        let group = &keys[keys.len() - (1 << merged_groups)..];
        let patterns = group.iter().flat_map(|key| spellings(key.expose_secret()));
        self.automata.push(AhoCorasick::new(patterns).expect("short texts make a small automaton"));
    }

    pub fn finds_in(&self, bytes: &[u8]) -> bool {
        self.automata.iter().any(|automaton| automaton.is_match(bytes))
    }

    pub fn replace_in(&self, text: &str, replacement: &str) -> String {
        let mut text = text.to_owned();
        for automaton in &self.automata {
            let mut replaced = String::with_capacity(text.len());
            automaton.replace_all_with(&text, &mut replaced, |_, _, output| {
                output.push_str(replacement);
                true
            });
            text = replaced;
        }
        text
    }
}

fn spellings(digits: &str) -> Vec<String> {
    let bytes = hex::decode(digits).unwrap_or_default();
    let as_node_buffer: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let as_json_list: Vec<_> = bytes.iter().map(u8::to_string).collect();
    let mut spellings = vec![
        digits.to_owned(),
        digits.to_uppercase(),
        STANDARD_NO_PAD.encode(&bytes),
        as_node_buffer.join(" "),
        as_json_list.join(","),
    ];
    // Base64 takes three bytes at a time, so a key reads differently after a prefix such as DER's.
    for skipped in [1, 2] {
        spellings.extend(bytes.get(skipped..skipped + 30).map(|part| STANDARD_NO_PAD.encode(part)));
    }
    spellings
}
