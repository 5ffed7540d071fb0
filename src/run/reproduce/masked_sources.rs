//! Takes the known credentials out of an app's files, and leaves a program that still runs.

use std::collections::HashSet;

use crate::support::secrets::{self, MASK, Secrets};

/// What became of one file.
#[derive(Debug, Default, PartialEq)]
pub struct Masking {
    pub is_changed: bool,
    /// It still holds a credential.
    pub is_spared: bool,
}

/// A password such as `billing` may also be a word of the program. It is masked only if it is nowhere anything else.
/// A file that is no text would not survive a change of its length.
pub fn mask(known: &Secrets, files: Vec<&mut Vec<u8>>) -> Vec<Masking> {
    let mut words = HashSet::new();
    for text in files.iter().filter_map(|file| str::from_utf8(file).ok()) {
        let places = known.find(text.as_bytes()).into_iter().filter(|place| text.get(place.clone()).is_some());
        let is_word = |place: &std::ops::Range<usize>| {
            secrets::may_be_word(&text[place.clone()]) && !secrets::stands_as_credential(text, place.clone())
        };
        words.extend(places.filter(is_word).map(|place| text[place].to_owned()));
    }
    let each = files.into_iter().map(|file| {
        let Some(text) = str::from_utf8(file).ok().filter(|text| !text.contains('\0')) else {
            return Masking { is_changed: false, is_spared: known.are_in(&*file) };
        };
        let mut masking = Masking::default();
        let masked = known.replace_in_text(text, |secret| {
            let is_word = words.contains(secret);
            *(if is_word { &mut masking.is_spared } else { &mut masking.is_changed }) = true;
            (!is_word).then(|| MASK.to_owned())
        });
        *file = masked.into();
        masking
    });
    each.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_that_is_also_a_word_of_the_program_stays() {
        let mut known = Secrets::new();
        ["billing", "opensesame", "key-4567"].into_iter().for_each(|secret| known.add(secret));
        let texts = ["DB_PASS = \"billing\"\nPIN = 'opensesame'", "import billing; pay('key-4567')", "\0key-4567"];
        let mut files = texts.map(|text| text.as_bytes().to_vec());
        let done = mask(&known, files.iter_mut().collect());
        let masked = ["DB_PASS = \"billing\"\nPIN = 'REDACTED'", "import billing; pay('REDACTED')", "\0key-4567"];
        assert_eq!(files, masked.map(|text| text.as_bytes().to_vec()));
        assert_eq!(done, [true, true, false].map(|is_changed| Masking { is_changed, is_spared: true }));
    }
}
