//! The credentials that this process knows of. Whoever learns one adds it here, and whatever writes to the terminal
//! or to a report masks them all. docs/secrets.md describes it.

pub mod dotenv;
pub mod places;
mod recognise;
mod set;

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use regex_lite::Regex;
use serde_json::Value;
use tokio::sync::watch;

pub use self::recognise::{
    Credential, in_command, in_variable, is_dummy, may_be_token, may_be_word, stands_as_credential,
};
pub use self::set::{MASK, Secrets};

static KNOWN: RwLock<Secrets> = RwLock::new(Secrets::new());
static PUBLIC: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static NEWS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Do not hold on to it: nothing can be learnt meanwhile.
pub fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn mask(text: &str) -> String {
    known().mask(text)
}

/// Whether masking could have made `masked` of `text`.
pub fn fits_masked(masked: &str, text: &str) -> bool {
    static ANY_MASK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"{MASK}(-\d+)?")).expect("the pattern is valid"));
    let parts = if masked.contains(MASK) { Vec::from_iter(ANY_MASK.split(masked)) } else { Vec::new() };
    let [first, between @ .., last] = &parts[..] else { return masked == text };
    let rest = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| between.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Changes whenever a credential is learnt.
pub fn news() -> watch::Receiver<()> {
    NEWS.subscribe()
}

/// These are given to the app or to its driver.
pub fn learn<'a>(credentials: impl IntoIterator<Item = Credential<'a>>) {
    change(|known, is_public| {
        for Credential { value, is_in_url, .. } in credentials {
            if !is_public(value) {
                known.add(value);
            }
            // There even a short or a common password can be told from other text.
            if is_in_url {
                known.add_between(':', value, '@');
            }
        }
    });
}

/// The app was seen to send these.
pub fn learn_sent(values: Vec<String>) {
    change(|known, is_public| {
        for value in values.iter().filter(|value| !is_dummy(value)) {
            if !known.was_sent(value) && !is_public(value) {
                known.add_sent(value);
            }
        }
    });
}

/// A report shows these names and texts anyway, and verdicts rest on them. So no part of one is a secret.
pub fn publish(shown: &Value) {
    fn collect(shown: &Value, texts: &mut BTreeSet<String>) {
        match shown {
            Value::String(text) => drop(texts.insert(text.clone())),
            Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
            Value::Object(fields) => {
                texts.extend(fields.keys().cloned());
                fields.values().for_each(|field| collect(field, texts));
            }
            _ => {}
        }
    }
    collect(shown, &mut public());
    change(|known, is_public| known.forget(is_public));
}

/// Whether this very text was published, in any case of letters.
pub fn is_published(text: &str) -> bool {
    public().iter().any(|shown| shown.eq_ignore_ascii_case(text))
}

fn public() -> MutexGuard<'static, BTreeSet<String>> {
    PUBLIC.lock().unwrap_or_else(PoisonError::into_inner)
}

fn change(how: impl FnOnce(&mut Secrets, &dyn Fn(&str) -> bool)) {
    let (public, mut known) = (public(), KNOWN.write().unwrap_or_else(PoisonError::into_inner));
    let before = known.len();
    how(&mut known, &|value| public.iter().any(|shown| shown.contains(value)));
    if known.len() > before {
        NEWS.send_replace(());
    }
}
