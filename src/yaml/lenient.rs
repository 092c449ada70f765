//! Which unknown keys a recipe may have. It was written for other tools too, so it may have some, but
//! never one that looks meant to be a check.

use super::Entry;
use crate::diagnostic::Problem;

const DESCRIPTIVE: &str = "description name purpose note notes comment comments provider requiresNoSecrets forbiddenCommands $schema";
const CHECK_BEARING: &str = "actors steps assert assertions phases deploy commands routes scenarios chainValidation \
    validators validator requiredFiles forbiddenFiles secretScan jsonAssertions fileAssertions textAssertions \
    visibleText text playwright required forbidden patterns contains failOnFiles";

/// A warning, unless the key only describes.
pub(super) fn pass_over(entry: &Entry, fields: &[&'static str]) -> Result<Option<String>, Problem> {
    entry.check_has_colon()?;
    let key = &*entry.key;
    if key.starts_with("x-") || DESCRIPTIVE.split(' ').any(|it| it == key) {
        return Ok(None);
    }
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let is_slip = |known: &str| {
        key.len() <= 2 * known.len()
            && strsim::damerau_levenshtein(&plain(key), &plain(known)) <= known.len().div_ceil(4)
    };
    if fields.iter().any(|field| is_slip(field)) {
        return Err(entry.unknown(fields.iter().copied()));
    }
    if CHECK_BEARING
        .split_whitespace()
        .any(|it| plain(it).trim_end_matches('s') == plain(key).trim_end_matches('s'))
    {
        let problem =
            Problem::new(format!("`{key}` does not belong here, so it would never be checked"));
        return Err(problem
            .at(entry.key_span)
            .help(format!("check its indentation; the keys here are {}", fields.join(", "))));
    }
    Ok(Some(format!("the key `{key}`, on line {}, is ignored", entry.key_span.line)))
}
