//! Which tables a commit to SQLite is about to write. The journal or the write-ahead log lists its pages, and the
//! file's trees say whose those are. The writer holds the lock meanwhile, so the files are read as they lie.
//!
//! The layout is that of sqlite.org/fileformat.html. Whatever does not fit it gives no tables.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;

use super::exchange::plain;

const LOG_HEADER: u64 = 32;
const FRAME_HEADER: u64 = 24;
const FILE_HEADER: usize = 100;
const JOURNAL_MAGIC: [u8; 4] = [0xd9, 0xd5, 0x05, 0xf9];
/// The reads that one commit may cost.
const MOST_READS: u64 = 20_000;

pub struct Pages {
    database: File,
    /// The journal or the log.
    side: File,
    size: u64,
    /// Where `side` has the last committed form of a page.
    committed: HashMap<u32, u64>,
    written: HashSet<u32>,
    reads: Cell<u64>,
}

impl Pages {
    /// The commit's last frame, for the page `last`, is about to be written at `end`.
    pub fn of_log(path: &str, end: u64, last: u32) -> Option<Self> {
        let mut pages = Self::open(path, "-wal", 8)?;
        let mut open = Vec::new();
        for at in (LOG_HEADER..end).step_by((FRAME_HEADER + pages.size) as usize) {
            let header = pages.read(&pages.side, at, 8)?;
            open.push((number(&header, 0, 4)?, at + FRAME_HEADER));
            if number(&header, 4, 4)? != 0 {
                pages.committed.extend(open.drain(..));
            }
        }
        pages.written = open.into_iter().map(|(page, _)| page).chain([last]).collect();
        Some(pages)
    }

    pub fn of_journal(path: &str) -> Option<Self> {
        let mut pages = Self::open(path, "-journal", 24)?;
        let (mut at, end) = (0, pages.side.metadata().ok()?.len());
        // A large transaction has several parts, each with a header that fills a sector.
        while let Some(header) = pages.read(&pages.side, at, 24).filter(|header| header.starts_with(&JOURNAL_MAGIC)) {
            let (count, sector) = (number(&header, 8, 4)?, u64::from(number(&header, 20, 4)?).max(1));
            at += sector;
            for _ in 0..u64::from(count).min(end.saturating_sub(at) / (pages.size + 8)) {
                pages.committed.insert(number(&pages.read(&pages.side, at, 4)?, 0, 4)?, at + 4);
                at += pages.size + 8;
            }
            at = at.next_multiple_of(sector);
        }
        pages.written = pages.committed.keys().copied().collect();
        Some(pages)
    }

    fn open(path: &str, suffix: &str, size_at: u64) -> Option<Self> {
        let (side, mut size) = (File::open(format!("{path}{suffix}")).ok()?, [0; 4]);
        side.read_exact_at(&mut size, size_at).ok()?;
        let size = Some(u32::from_be_bytes(size).into()).filter(|size| (512..=65_536).contains(size))?;
        let (committed, written, reads) = Default::default();
        Some(Self { database: File::open(path).ok()?, side, size, committed, written, reads })
    }

    /// By name. A table that the commit itself creates is not among them.
    pub fn tables(&self) -> Option<Vec<String>> {
        let mut tables = BTreeSet::new();
        for leaf in self.levels(1)?.pop()? {
            let page = self.page(leaf)?;
            for cell in cells(&page, leaf)? {
                let (table, root) = schema_row(page.get(cell..)?)?;
                if root != 0 && self.levels(root)?.iter().flatten().any(|page| self.written.contains(page)) {
                    tables.insert(plain(table));
                }
            }
        }
        Some(tables.into_iter().filter(|table| !table.starts_with("sqlite_")).collect())
    }

    /// The pages of a tree, from its root down. All leaves lie at one depth, so only one of them is read.
    fn levels(&self, root: u32) -> Option<Vec<Vec<u32>>> {
        let mut levels = vec![vec![root]];
        loop {
            let mut below = Vec::new();
            for &parent in levels.last()? {
                let page = self.page(parent)?;
                if !is_interior(&page, parent) {
                    return Some(levels);
                }
                for at in cells(&page, parent)?.into_iter().chain([header(parent) + 8]) {
                    below.push(number(&page, at, 4)?);
                }
            }
            levels.push(below);
        }
    }

    fn page(&self, page: u32) -> Option<Vec<u8>> {
        match self.committed.get(&page) {
            Some(at) => self.read(&self.side, *at, self.size),
            None => self.read(&self.database, u64::from(page.checked_sub(1)?) * self.size, self.size),
        }
    }

    fn read(&self, file: &File, at: u64, size: u64) -> Option<Vec<u8>> {
        self.reads.update(|reads| reads + 1);
        let mut bytes = vec![0; size as usize];
        (self.reads.get() <= MOST_READS && file.read_exact_at(&mut bytes, at).is_ok()).then_some(bytes)
    }
}

fn header(page: u32) -> usize {
    if page == 1 { FILE_HEADER } else { 0 }
}

fn is_interior(bytes: &[u8], page: u32) -> bool {
    matches!(bytes[header(page)], 2 | 5)
}

/// Where each cell of a page begins.
fn cells(bytes: &[u8], page: u32) -> Option<Vec<usize>> {
    let list = header(page) + if is_interior(bytes, page) { 12 } else { 8 };
    (0..number(bytes, header(page) + 3, 2)? as usize)
        .map(|cell| Some(number(bytes, list + 2 * cell, 2)? as usize))
        .collect()
}

/// The table that a row of `sqlite_schema` belongs to, and the root of the row's tree.
fn schema_row(mut cell: &[u8]) -> Option<(&[u8], u32)> {
    let (_size, _rowid) = (varint(&mut cell)?, varint(&mut cell)?);
    let record = cell;
    let body = varint(&mut cell)?;
    let [kind, name, table, root] = [(); 4].map(|()| varint(&mut cell));
    let length = |text: Option<usize>| Some(text?.checked_sub(13)? / 2);
    let (table, rest) = record.get(body + length(kind)? + length(name)?..)?.split_at_checked(length(table)?)?;
    Some((table, if let Some(size @ 1..=4) = root { number(rest, 0, size)? } else { 0 }))
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let last = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    Some(bytes.split_off(..=last)?.iter().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)))
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<u32> {
    Some(bytes.get(at..at + size)?.iter().fold(0, |sum, byte| sum << 8 | u32::from(*byte)))
}
