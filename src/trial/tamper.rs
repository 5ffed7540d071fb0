//! Alters text in an SDK's saved state, whatever its format, as someone with access to the store could.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::{Connection, params};

const SQLITE: &[u8] = b"SQLite format 3\0";

/// Replaces `from` in every file and SQLite database below `folder`. Says whether it was anywhere.
pub fn replace(folder: &Path, from: &[u8], to: &[u8]) -> Result<bool> {
    let mut found = false;
    for entry in std::fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()? {
        let (path, kind) = (entry.path(), entry.file_type()?);
        // A database's journals have checksums, so they are changed through the database.
        let is_journal = ["-wal", "-shm", "-journal"].iter().any(|end| path.to_string_lossy().ends_with(end));
        if kind.is_dir() {
            found |= replace(&path, from, to)?;
        } else if kind.is_file() && !is_journal {
            found |= in_file(&path, from, to).with_context(|| format!("cannot alter {}", path.display()))?;
        }
    }
    Ok(found)
}

fn in_file(path: &Path, from: &[u8], to: &[u8]) -> Result<bool> {
    let bytes = std::fs::read(path)?;
    if bytes.starts_with(SQLITE) {
        return Ok(in_database(&Connection::open(path)?, from, to)?);
    }
    let Some(altered) = replaced(&bytes, from, to) else { return Ok(false) };
    std::fs::write(path, altered)?;
    Ok(true)
}

fn in_database(db: &Connection, from: &[u8], to: &[u8]) -> rusqlite::Result<bool> {
    let mut columns = db.prepare(
        "SELECT format('\"%w\"', t.name), format('\"%w\"', c.name)
         FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'",
    )?;
    let columns: Vec<(String, String)> = columns.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let mut found = false;
    for (table, column) in columns {
        let bytes = format!("CAST({column} AS BLOB)");
        let mut select =
            db.prepare(&format!("SELECT DISTINCT {bytes} FROM {table} WHERE typeof({column}) IN ('text', 'blob')"))?;
        for old in select.query_map([], |row| row.get(0))?.collect::<Result<Vec<Vec<u8>>, _>>()? {
            let Some(new) = replaced(&old, from, to) else { continue };
            let same_type = format!("iif(typeof({column}) = 'text', CAST(?1 AS TEXT), ?1)");
            db.execute(&format!("UPDATE {table} SET {column} = {same_type} WHERE {bytes} = ?2"), params![new, old])?;
            found = true;
        }
    }
    Ok(found)
}

/// `to` is as long as `from`.
fn replaced(bytes: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    let mut altered = bytes.to_vec();
    for start in (0..bytes.len()).filter(|&start| bytes[start..].starts_with(from)) {
        altered[start..].iter_mut().zip(to).for_each(|(byte, new)| *byte = *new);
    }
    (altered != bytes).then_some(altered)
}
