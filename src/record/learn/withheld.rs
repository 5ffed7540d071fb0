//! Keeps credentials out of the files: each gives way to `{secret.NAME}`, or to Killpoint's dummy key.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::record::recording::{AppLaunch, AppRecording, Visit};
use crate::support::secrets::{self, Credential, Secrets};

#[derive(Default)]
pub struct Withheld {
    known: Secrets,
    /// The values that were left out, by the name under `{secret}`.
    pub values: BTreeMap<String, String>,
}

impl Withheld {
    /// With the launch as it can be written.
    pub fn of(recording: &AppRecording) -> (Self, AppLaunch) {
        let mut own = Self { known: recording.secrets.clone(), values: BTreeMap::new() };
        let mut launch = recording.launch.clone();
        for (name, value) in &mut launch.env {
            // A vendor takes any key. One that the user also sends must stay the same for the app and the driver.
            let is_vendors = own.known.was_sent(value) && !recording.visits.iter().any(|visit| holds(visit, value));
            *value = if is_vendors {
                "{token}".to_owned()
            } else {
                own.text(name, value, &secrets::in_variable(name, value))
            };
        }
        launch.command = own.command(&launch.command);
        for line in launch.processes.values_mut().map(|process| &mut process.command).chain(&mut launch.setup) {
            *line = own.command(&["sh".to_owned(), line.clone()]).swap_remove(1);
        }
        (own, launch)
    }

    /// The same value has the same name wherever it stands.
    fn placeholder(&mut self, Credential { name, value, .. }: &Credential<'_>) -> String {
        let same = self.values.iter().find(|(_, taken)| taken == value).map(|(name, _)| name.clone());
        let mut name = same.unwrap_or_else(|| name.clone());
        while self.values.get(&name).is_some_and(|taken| taken != value) {
            name += "_2";
        }
        self.values.insert(name.clone(), (*value).to_owned());
        format!("{{secret.{name}}}")
    }

    fn command(&mut self, words: &[String]) -> Vec<String> {
        let found = secrets::in_command(words);
        words.iter().map(|word| self.text("argument", word, &found)).collect()
    }

    /// Leaves out those of `found` that are parts of this text, and calls any other known one `name`.
    pub fn text(&mut self, name: &str, text: &str, found: &[Credential<'_>]) -> String {
        let is_sure = |value: &&str| *value == text || self.known.was_sent(value) || !secrets::may_be_word(value);
        let known = self.known.find(text.as_bytes()).into_iter().filter_map(|place| text.get(place)).filter(is_sure);
        let known = Vec::from_iter(known.map(|value| Credential::new(name, value)));
        let mut places = Vec::from_iter(found.iter().chain(&known).filter_map(|it| Some((place(text, it.value)?, it))));
        places.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        let (mut written, mut done) = (String::new(), 0);
        for (place, credential) in places {
            if place.start >= done {
                written += &(text[done..place.start].to_owned() + &self.placeholder(credential));
                done = place.end;
            }
        }
        written + &text[done..]
    }
}

/// Where this very slice lies, since the same letters may stand elsewhere too: `postgres://postgres:postgres@db`.
fn place(text: &str, part: &str) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(text.as_ptr().addr())?;
    (start + part.len() <= text.len()).then_some(start..start + part.len())
}

fn holds(visit: &Visit, value: &str) -> bool {
    let mut one = Secrets::new();
    one.add(value);
    one.are_in(&visit.body) || visit.headers.values().chain([&visit.target]).any(|text| one.are_in(text))
}
