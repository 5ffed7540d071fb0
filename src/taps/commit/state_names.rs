//! Tells an app's state files from its logs, caches and temporary files, and names them for a point.

use std::path::{Path, PathBuf};

use super::exchange::plain;

/// A file holds no state if one of these is a word of its path.
const PASSING: &str = "log logs out err stdout stderr debug trace traces metrics telemetry prof coverage \
    pid lock lck sock heartbeat health healthy alive liveness ready readiness \
    pyc pyo py js mjs cjs ts map tsbuildinfo so o a class";
/// Nor if one of these is among its endings. A file such as `new_orders.json` does hold state.
const TEMPORARY: &str = "new next part partial bak backup old swp";
/// Nor if it lies in one of these.
const TOOLS: &str = "node_modules site-packages .venv .git .npm .next .nuxt .turbo .vite .mastra .config dist build";
/// Outside the app's own folders, only these files count.
const DATA: &str = "json jsonl ndjson yaml yml toml csv pkl pickle state";
const SQLITES: [&str; 3] = ["-wal", "-shm", "-journal"];

/// The folders in which an app keeps its own files. None has a link in it.
pub struct Homes(pub Vec<PathBuf>);

#[derive(Debug, Clone, PartialEq)]
pub struct StateName {
    /// From the folder that holds it.
    pub file: String,
    /// As it stands in a point.
    pub table: String,
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|own| own == word)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphabetic())
}

impl Homes {
    /// Nothing unless it may hold state.
    pub fn name(&self, file: &Path) -> Option<StateName> {
        let own = self.0.iter().filter_map(|home| file.strip_prefix(home).ok()).min_by_key(|it| it.as_os_str().len());
        let extension = file.extension().unwrap_or_default().to_string_lossy();
        let is_data = || has(DATA, &extension) && file.is_absolute() && !file.starts_with("/proc");
        let shown = own.or_else(|| is_data().then_some(file))?.to_string_lossy().into_owned();
        let path = shown.to_lowercase();
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let is_passing = path.contains("cache")
            || words(&path).any(|word| word.len() > 2 && has(PASSING, word))
            || has(PASSING, &extension)
            || folders.split('/').any(|folder| has(TOOLS, folder));
        let is_temporary = words(name).any(|word| word == "temp" || word.starts_with("tmp"))
            || name.split('.').skip(1).any(|ending| has(TEMPORARY, ending))
            || name.ends_with(['~', ')'])
            || extension.len() > 3
                && extension.contains(|letter: char| letter.is_ascii_digit())
                && extension != "sqlite3";
        if is_passing || is_temporary || SQLITES.iter().any(|end| name.ends_with(end)) {
            return None;
        }
        // A name with a digit is most likely one job's, and differs from trial to trial.
        let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
        let mut parts = [stem].into_iter().chain(folders.rsplit('/'));
        let table = parts.find(|part| !part.is_empty() && !part.contains(|letter: char| letter.is_ascii_digit()));
        Some(StateName { table: plain(table.unwrap_or("file").as_bytes()), file: shown })
    }
}

/// By how a write begins: with a level, or with a time and no structure.
pub fn is_log_line(bytes: &[u8], appends: bool) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let is_structured = text.starts_with('{') || text.starts_with('[') && !text[1..].starts_with(char::is_alphanumeric);
    if is_structured {
        return appends && ["\"level\"", "\"levelname\"", "\"severity\""].iter().any(|key| text.contains(key));
    }
    let line = text.lines().next().unwrap_or_default();
    let shape = String::from_iter(line.chars().take(40).map(|it| if it.is_ascii_digit() { '0' } else { it }));
    line.contains("level=")
        || words(line).any(|word| has("TRACE DEBUG INFO WARN WARNING ERROR", word))
        || shape.contains("00:00:00") && line.matches(' ').count() > line.matches([',', '\t']).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_be_state_has_a_name() {
        let homes = Homes(vec!["/home/cache/app".into()]);
        let table = |file: &str| homes.name(&Path::new("/home/cache/app").join(file)).map(|name| name.table);
        for (file, expected) in [
            ("state.json", "state"),
            ("data/Sent-Mail.jsonl", "sent_mail"),
            ("jobs/9b1deb4d-3b7d.json", "jobs"),
            ("new_orders.json", "new_orders"),
            ("job-1.sent", "file"),
            ("catalog.pkl", "catalog"),
            ("/var/lib/desk/tickets.json", "tickets"),
        ] {
            assert_eq!(table(file).as_deref(), Some(expected), "{file}");
        }
        for file in [
            "app.log",
            "app.log.1",
            "logs/today.jsonl",
            "__pycache__/app.cpython-313.pyc",
            "llm_cache.json",
            "state.json.tmp",
            "state.json.2849394",
            "state.new",
            "tmpab_cd",
            "app.pid",
            "app.db-wal",
            "node_modules/x/state.json",
            "state.json (deleted)",
            "/tmp/tsx-0/17000-abc",
        ] {
            assert_eq!(table(file), None, "{file}");
        }
    }

    #[test]
    fn a_log_is_known_by_its_lines() {
        for line in
            ["INFO:root:sent", "[2027-01-15T23:45:00] took job 1", r#"{"level":30,"msg":"sent"}"#, "t=1 level=info"]
        {
            assert!(is_log_line(line.as_bytes(), true), "{line}");
        }
        for line in [r#"{"at":"23:45:00","state":"ERROR"}"#, "2027-01-15T23:45:00,job-1,sent", "job-1\n"] {
            assert!(!is_log_line(line.as_bytes(), true), "{line}");
        }
        assert!(!is_log_line(br#"{"level": 3}"#, false));
    }
}
