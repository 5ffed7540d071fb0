//! The edges of a commit to a file, and in each of SQLite's modes, with real kills.

use std::path::Path;

use tokio::process::Command;
use tokio::sync::mpsc;

use super::exchange::{Commit, Write};
use super::*;
use crate::check::history::FileChange;
use crate::runtime;
use crate::sandbox::process::Group;
use crate::sandbox::{Cell, Layout, Means, Sandbox};
use crate::taps::boundary::Exchange;

/// Three commits that add a row each, among things that commit nothing.
const LOAD: &str = r#"
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript(sys.argv[2] + "; pragma cache_size = 2; create temp table scratch(x)")
for _ in range(3):
    db.executescript("""
        begin; insert into t values (zeroblob(100000)); rollback;
        update t set x = 1 where 0; select * from t; insert into scratch values (zeroblob(3000000));
        insert into t values (zeroblob(100000))""")
"#;

/// Kills a Python program at the `edge`th edge, if it has so many. Returns its commits.
async fn run(folder: &Path, program: &[&str], edge: usize) -> Vec<Write> {
    let (sender, mut commits) = mpsc::unbounded_channel();
    let inbox = Inbox::new(move |commit| drop(sender.send(commit)));
    let (tap, serve) = files::watch(inbox, Some(vec![folder.canonicalize().unwrap()]), false);
    let layout = Layout { in_place: vec![folder.to_owned()], has_state_files: true, ..Layout::default() };
    let (serving, mut cell) = (tokio::spawn(serve), Cell::new(&Sandbox::new(Means::Landlock, layout).unwrap(), None));
    cell.taps.files = Some(tap);
    let mut command = Command::new(runtime::tool("python").await.unwrap().join("python3"));
    command.arg("-Sc").args(program).current_dir(folder);
    let (mut group, mut seen) = (Group::spawn(cell.confine(command)).unwrap(), Vec::new());
    let _held = loop {
        let mut commit: Commit = tokio::select! {
            Some(commit) = commits.recv() => commit,
            status = group.wait() => {
                assert!(status.unwrap().success());
                break None;
            }
        };
        seen.extend(commit.write.clone());
        if edge == 2 * seen.len() - 1 {
            break Some(commit);
        }
        commit.let_through(edge > 0, false);
        commit.wait().await;
        if edge == 2 * seen.len() {
            break Some(commit);
        }
        commit.answer.unwrap().send(()).unwrap();
    };
    group.end().await.unwrap();
    serving.abort();
    seen
}

/// Returns the commits seen and the rows left.
async fn run_sqlite(folder: &Path, pragmas: &str, edge: usize) -> (usize, u32) {
    // A second connection keeps a write-ahead log from being recovered, as another process would.
    let file = folder.join("app.db");
    let other = rusqlite::Connection::open(&file).unwrap();
    other.execute_batch(&format!("{pragmas}; create table other(x); create table t(x)")).unwrap();
    let other = (!pragmas.contains("exclusive")).then_some(other);
    let seen = run(folder, &[LOAD, "app.db", pragmas], edge).await;
    assert!(seen.iter().all(|write| write.database == "app.db" && write.tables == ["t"]), "{pragmas}");
    let reader = other.unwrap_or_else(|| rusqlite::Connection::open(file).unwrap());
    (seen.len(), reader.query_row("select count(*) from t", [], |row| row.get(0)).unwrap())
}

#[tokio::test]
async fn each_change_to_a_state_file_is_a_commit_and_none_to_a_log_or_a_cache() {
    use FileChange::*;
    const FILES: &str = r#"
import os
from pathlib import Path
Path("jobs.json").write_text("1")
Path("jobs.json").write_text("2")
for text in "33":
    Path("jobs.tmp").write_text(text)
    os.replace("jobs.tmp", "jobs.json")
for name, line in ("outbox.jsonl", "{}"), ("app.log", "{}"), ("cache.json", "{}"), ("worker.txt", "INFO sent"):
    with open(name, "a") as file: print(line, file=file)
os.remove("jobs.json")
"#;
    for (edge, left) in [(5, Some("1")), (6, Some("")), (8, Some("2")), (9, Some("2")), (10, Some("3")), (0, None)] {
        let folder = tempfile::tempdir().unwrap();
        let seen = Vec::from_iter(run(folder.path(), &[FILES], edge).await.iter().flat_map(|write| write.file));
        assert_eq!(std::fs::read_to_string(folder.path().join("jobs.json")).ok().as_deref(), left, "edge {edge}");
        assert_eq!(
            seen,
            [Create, Write, Truncate, Write, Replace, Append, Remove][..if edge == 0 { 7 } else { edge.div_ceil(2) }]
        );
    }
}

#[tokio::test]
async fn a_kill_before_a_commit_leaves_nothing_and_one_after_it_leaves_the_write() {
    for pragmas in [
        "pragma journal_mode = delete",
        "pragma journal_mode = truncate; pragma synchronous = off",
        "pragma journal_mode = persist",
        "pragma journal_mode = wal; pragma synchronous = full",
        "pragma journal_mode = wal; pragma synchronous = off",
        "pragma locking_mode = exclusive; pragma journal_mode = wal",
    ] {
        for (edge, expected) in [(3, (2, 1)), (4, (2, 2)), (0, (3, 3))] {
            let folder = tempfile::tempdir().unwrap();
            assert_eq!(run_sqlite(folder.path(), pragmas, edge).await, expected, "{pragmas}, edge {edge}");
        }
    }
}
