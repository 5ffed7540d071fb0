//! The edges of a commit in each of SQLite's modes, with real kills.

use std::path::Path;
use std::sync::Arc;

use tokio::process::Command;
use tokio::sync::mpsc;

use super::exchange::Commit;
use super::*;
use crate::runtime;
use crate::sandbox::clock::Clock;
use crate::sandbox::process::Group;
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

/// Kills the load at the `edge`th edge, if it has so many. Returns the commits seen and the rows left.
async fn run(file: &Path, pragmas: &str, edge: usize) -> (usize, u32) {
    // A second connection keeps a write-ahead log from being recovered, as another process would.
    let other = rusqlite::Connection::open(file).unwrap();
    other.execute_batch(&format!("{pragmas}; create table other(x); create table t(x)")).unwrap();
    let other = (!pragmas.contains("exclusive")).then_some(other);
    let (sender, mut commits) = mpsc::unbounded_channel();
    let (name, listening) =
        sqlite::listen(&Default::default(), Arc::new(move |commit| drop(sender.send(commit))), false).unwrap();
    let (listening, mut clock) = (tokio::spawn(listening), Clock::new(0, false));
    let mut command = Command::new(runtime::tool("python").await.unwrap().join("python3"));
    command.args(["-Sc", LOAD]).arg(file).arg(pragmas).env("LD_PRELOAD", runtime::library().unwrap());
    command.env("KILLPOINT_PAGE", clock.seat().unwrap().1).env("KILLPOINT_COMMITS", name);
    let (mut group, mut seen) = (Group::spawn(command).unwrap(), 0);
    let _held = loop {
        let mut commit: Commit = tokio::select! {
            Some(commit) = commits.recv() => commit,
            status = group.wait() => {
                assert!(status.unwrap().success());
                break None;
            }
        };
        assert_eq!(commit.write.as_ref().unwrap().database, "app.db");
        assert_eq!(commit.names(), ["db.commit", "db.commit.t"], "{pragmas}");
        seen += 1;
        if edge == 2 * seen - 1 {
            break Some(commit);
        }
        commit.let_through(false);
        commit.wait().await;
        if edge == 2 * seen {
            break Some(commit);
        }
        commit.answer.unwrap().send(()).unwrap();
    };
    group.end().await.unwrap();
    listening.abort();
    let reader = other.unwrap_or_else(|| rusqlite::Connection::open(file).unwrap());
    (seen, reader.query_row("select count(*) from t", [], |row| row.get(0)).unwrap())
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
            assert_eq!(run(&folder.path().join("app.db"), pragmas, edge).await, expected, "{pragmas}, edge {edge}");
        }
    }
}
