//! A TOML file that is written line by line, with comments.

use serde::Serialize;
use serde_json::{Value, json};

use crate::support::text;

#[derive(Default)]
pub struct Sheet {
    pub text: String,
    /// What its comments mark as guessed.
    pub guesses: Vec<String>,
}

impl Sheet {
    pub fn comment(&mut self, comment: &str) {
        self.text += &format!("# {}\n", text::line(comment));
    }

    pub fn guess(&mut self, guess: &str) {
        self.comment(&format!("GUESS: {guess}"));
        self.guesses.push(guess.to_owned());
    }

    pub fn gap(&mut self) {
        self.text.push('\n');
    }

    pub fn table(&mut self, names: &[&str]) {
        self.text += &format!("\n[{}]\n", Vec::from_iter(names.iter().map(|name| key(name))).join("."));
    }

    pub fn set(&mut self, name: &str, value: impl Serialize) {
        self.text += &format!("{}\n", pair(name, &json!(value)));
    }
}

pub fn pair(name: &str, value: &Value) -> String {
    format!("{} = {}", key(name), inline(value))
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { inline(&name.into()) }
}

/// On one line. TOML has no null, so those are left out.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().filter(|item| !item.is_null()).map(inline)).join(", "))
        }
        Value::Object(members) => {
            let given = members.iter().filter(|(_, member)| !member.is_null());
            match Vec::from_iter(given.map(|(name, member)| pair(name, member))).join(", ") {
                none if none.is_empty() => "{}".to_owned(),
                pairs => format!("{{ {pairs} }}"),
            }
        }
        // JSON's escapes are TOML's, which also has one for DEL.
        leaf => leaf.to_string().replace('\u{7f}', "\\u007f"),
    }
}
