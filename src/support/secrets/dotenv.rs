//! The `.env` files that an app may load, and the credentials in them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::support::place::Place;

/// Folders below the app's that are looked into, the nearest first.
const FOLDERS: usize = 500;

/// A name, the rest of its line, and apart from that a value in quotes, which may go on over more lines.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"(?:"((?:\\[\s\S]|[^"\\])*)"|'((?:\\'|[^'])*)'|`([^`]*)`)[ \t;]*(?:#.*)?$"#;
    let name = r#"(?m)^[ \t]*(?:(?:export|set|SET)[ \t]+)?["']?([\w.-]+)["']?[ \t]*(?:=|:[ \t])[ \t]*"#;
    Regex::new(&format!("{name}(?:{quoted}|(.*))")).expect("the pattern is valid")
});
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)").expect("the pattern is valid"));

/// Learns the credentials in the files in, above and below `folder`, and in those that any of `words` names.
pub fn learn<'a>(folder: &Path, words: impl Iterator<Item = &'a String>) {
    for file in files(folder, words) {
        // The app could not have read it either.
        let bytes = Place::Disk(file).read().unwrap_or_default();
        for (name, value) in entries(&String::from_utf8_lossy(&bytes)) {
            super::learn(super::in_variable(&name, &value));
        }
    }
}

fn files<'a>(folder: &Path, words: impl Iterator<Item = &'a String>) -> BTreeSet<PathBuf> {
    let Ok(folder) = folder.canonicalize() else { return BTreeSet::new() };
    let children = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut all = Vec::from_iter(folder.ancestors().skip(1).flat_map(children).filter(|path| is_dotenv(path)));
    let mut open = VecDeque::from([folder.clone()]);
    for _ in 0..FOLDERS {
        let Some(next) = open.pop_front() else { break };
        all.extend(children(&next).filter(|path| is_dotenv(path)));
        let below = Place::Disk(next).children().unwrap_or_default().into_iter();
        open.extend(below.filter(|it| it.is_folder() && !it.is_generated()).map(|it| it.path().to_owned()));
    }
    let named = words.flat_map(|word| word.split([' ', '=', '"', '\'', ';'])).map(|part| folder.join(part));
    all.into_iter().chain(named.filter(|path| is_dotenv(path))).filter(|path| path.is_file()).collect()
}

fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_sample = ["example", "sample", "template"].iter().any(|word| name.contains(word));
    !is_sample && (name.starts_with(".env") || name.ends_with(".env") || [".flaskenv", ".dev.vars"].contains(&&*name))
}

/// Loaders differ on comments, escapes and references, so an entry comes once for each way to read it.
fn entries(text: &str) -> BTreeSet<(String, String)> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut all, mut earlier) = (BTreeSet::new(), BTreeMap::<String, String>::new());
    for entry in ENTRY.captures_iter(&text) {
        let mut readings = match (entry.get(2).or(entry.get(3)).or(entry.get(4)), entry.get(5)) {
            (Some(quoted), _) => vec![unescaped(quoted.as_str()), quoted.as_str().to_owned()],
            (None, bare) => {
                let bare = bare.map_or("", |bare| bare.as_str());
                let before = |marks: &[&str]| {
                    let end = marks.iter().filter_map(|mark| bare.find(mark)).min().unwrap_or(bare.len());
                    bare[..end].trim().trim_matches(['"', '\'']).to_owned()
                };
                if bare.starts_with("# ") { Vec::new() } else { vec![before(&[" #", "\t#"]), before(&["#"])] }
            }
        };
        let Some(usual) = readings.first() else { continue };
        let expanded = REFERENCE.replace_all(usual, |reference: &Captures<'_>| {
            let known = reference.get(1).or(reference.get(3)).and_then(|name| earlier.get(name.as_str()));
            known.map_or(reference.get(2).map_or(&reference[0], |default| default.as_str()), String::as_str).to_owned()
        });
        let expanded = expanded.into_owned();
        // References to references could double a value with each line.
        if expanded.len() <= text.len() {
            earlier.insert(entry[1].to_owned(), expanded.clone());
            readings.push(expanded);
        }
        all.extend(readings.into_iter().map(|value| (entry[1].to_owned(), value)));
    }
    all
}

fn unescaped(quoted: &str) -> String {
    let parts = quoted.split("\\\\").map(|part| {
        let escapes = [("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ("\\\"", "\""), ("\\'", "'"), ("\\$", "$")];
        escapes.iter().fold(part.to_owned(), |part, (escape, sign)| part.replace(escape, sign))
    });
    Vec::from_iter(parts).join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_as_any_loader_would() {
        let text = "\u{feff}A=plain\r\n# B=old\nexport B = \"two \\\"words\\\"\" # why\n  C='it # is'\nD=a#b # why\n\
                    E=\"one\r\nF=two\"\nG: yaml\nH=${A}-${NONE:-x}\nI= # none\nJ=\"open\nK=`tick`\nnonsense\nL=\"a\\nb\"";
        let expected = [
            ("A", "plain"),
            ("B", "two \"words\""),
            ("B", "two \\\"words\\\""),
            ("C", "it # is"),
            ("D", "a"),
            ("D", "a#b"),
            ("E", "one\nF=two"),
            ("G", "yaml"),
            ("H", "${A}-${NONE:-x}"),
            ("H", "plain-x"),
            ("J", "open"),
            ("K", "tick"),
            ("L", "a\nb"),
            ("L", "a\\nb"),
        ];
        assert_eq!(entries(text), expected.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
    }

    #[test]
    fn files_are_found_above_and_below_the_app_and_where_its_command_says() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        let found = [".env", "app/.env.local", "app/api/prod.env", "config/.env"];
        for name in found.iter().chain(&["app/.env.example", "app/node_modules/a/.env", "other/.env", "app/env.py"]) {
            std::fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            std::fs::write(top.join(name), "").unwrap();
        }
        let all = files(&top.join("app"), ["--env-file=../config/.env".to_owned()].iter());
        let all = all.iter().map(|file| file.canonicalize().unwrap()).filter(|file| file.starts_with(&top));
        assert_eq!(BTreeSet::from_iter(all), found.map(|name| top.join(name)).into());
    }
}
