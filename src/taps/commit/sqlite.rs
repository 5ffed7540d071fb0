//! SQLite's commits, seen in what it writes and unlocks. A sync marks none: it may be switched off.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::exchange::{Commit, Inbox, Write};
use super::pages::Pages;
use super::tasks::Tasks;
use crate::sandbox::{FileCall, HeldCall, Operation};

// From SQLite's file format.
pub const MAGIC: &[u8] = b"SQLite format 3\0";
pub const SMALLEST_PAGE: u64 = 512;
const FRAME_HEADER: u64 = 24;
const LOG_HEADER: u64 = 32;
const LOG_WRITE_LOCK: u64 = 120;
const SHARED_LOCK_LENGTH: u64 = 510;
const FORMAT_AT: usize = 18;
const COUNTER_AT: usize = 24;

/// A process, and the path of a database.
type Writer = (i32, String);

/// The databases of one worker.
pub struct Databases {
    inbox: Inbox,
    tasks: Tasks,
    /// Write locks are boundaries too.
    with_locks: bool,
    /// Those that have locked a write-ahead log. With exclusive locking, SQLite takes no such lock.
    locked: Mutex<HashSet<Writer>>,
    open: Arc<Mutex<HashMap<Writer, OpenCommit>>>,
}

/// The call that will show that a commit is over.
#[derive(Clone, Copy, PartialEq)]
enum End {
    LogUnlocked,
    PageWritten,
    FileUnlocked,
}

struct OpenCommit {
    end: End,
    /// Takes that call, if a fault awaits it.
    last_call: Option<oneshot::Sender<HeldCall>>,
    seems_to_fail: bool,
    /// It closes when the trial is done with the commit.
    over: oneshot::Receiver<()>,
}

#[derive(Clone, Copy)]
enum Kind {
    /// With where its last frame goes, and that frame's page.
    Log(u64, u32),
    Journal,
}

impl Databases {
    pub fn new(inbox: Inbox, tasks: Tasks, with_locks: bool) -> Self {
        Self { inbox, tasks, with_locks, locked: Mutex::default(), open: Arc::default() }
    }

    pub fn write(&self, call: &mut FileCall<'_>, size: u64, at: u64) -> Option<()> {
        if size == FRAME_HEADER && at >= LOG_HEADER {
            // Only a commit's last frame gives the size of the database. It may be repeated as padding.
            let header = call.data(FRAME_HEADER);
            let (page, _) = (number(&header, 0)?, number(&header, 4).filter(|pages| *pages != 0)?);
            let writer = writer(call, "-wal")?;
            (self.end_of(&writer) != Some(End::LogUnlocked)).then_some(())?;
            let end = if self.locked.lock().unwrap().contains(&writer) { End::LogUnlocked } else { End::PageWritten };
            return self.begin(call.hold(), writer, Kind::Log(at, page), end);
        }
        if at != 0 {
            self.open.lock().unwrap().values().find(|open| open.end == End::PageWritten)?;
            return self.end(call, &writer(call, "-wal")?, End::PageWritten);
        }
        (size >= SMALLEST_PAGE).then_some(())?;
        if raises_counter(call).is_some() {
            let writer = writer(call, "")?;
            return self.begin(call.hold(), writer, Kind::Journal, End::FileUnlocked);
        }
        // A writer begins its journal with its lock in hand. Inside the call that takes the lock, it would block all threads.
        self.with_locks.then(|| writer(call, "-journal"))??;
        let (call, inbox) = (call.hold(), self.inbox.clone());
        self.tasks.spawn(async move {
            Commit::ask(&inbox, None).await;
            call.proceed();
            None
        })
    }

    pub fn lock(&self, call: &mut FileCall<'_>) -> Option<()> {
        let Operation::Lock { kind, start, length } = call.operation else { return None };
        if (start, length) == (LOG_WRITE_LOCK, 1) {
            let writer = writer(call, "-shm")?;
            if kind != libc::F_UNLCK {
                return self.locked.lock().unwrap().insert(writer).then_some(());
            }
            self.locked.lock().unwrap().remove(&writer);
            return self.end(call, &writer, End::LogUnlocked);
        }
        self.open.lock().unwrap().values().find(|open| open.end == End::FileUnlocked)?;
        match (kind, length) {
            (libc::F_UNLCK, 0) => self.end(call, &writer(call, "")?, End::FileUnlocked),
            // The last step of a commit with a journal, when all is written, is to go back to a read lock.
            (libc::F_RDLCK, SHARED_LOCK_LENGTH) => {
                let mut open = self.open.lock().unwrap();
                std::mem::take(&mut open.get_mut(&writer(call, "")?)?.seems_to_fail).then(|| drop(call.hold()))
            }
            _ => None,
        }
    }

    fn end_of(&self, writer: &Writer) -> Option<End> {
        self.open.lock().unwrap().get(writer).map(|open| open.end)
    }

    fn end(&self, call: &mut FileCall<'_>, writer: &Writer, end: End) -> Option<()> {
        (self.end_of(writer) == Some(end)).then_some(())?;
        let last_call = self.open.lock().unwrap().remove(writer)?.last_call?;
        last_call.send(call.hold()).map_err(HeldCall::proceed).ok()
    }

    fn begin(&self, call: HeldCall, writer: Writer, kind: Kind, end: End) -> Option<()> {
        let ((is_over, over), inbox, open) = (oneshot::channel(), self.inbox.clone(), self.open.clone());
        let commit = OpenCommit { end, last_call: None, seems_to_fail: false, over };
        // An open cursor may have kept the last commit's file locked until now.
        let earlier = open.lock().unwrap().insert(writer.clone(), commit).map(|earlier| earlier.over);
        self.tasks.spawn(async move {
            let _is_over = is_over;
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            let Some(leave) = Commit::ask(&inbox, Some(describe(call.thread, &writer.1, kind))).await else {
                return open.lock().unwrap().remove(&writer).map(drop);
            };
            if !leave.is_awaited {
                return leave.around(call).await;
            }
            let (tell, last_call) = oneshot::channel();
            open.lock().unwrap().entry(writer).and_modify(|commit| {
                (commit.last_call, commit.seems_to_fail) = (Some(tell), leave.is_doomed);
            });
            call.proceed();
            match last_call.await {
                Ok(call) => leave.around(call).await,
                Err(_) => leave.done().await,
            }
        })
    }
}

fn describe(thread: i32, path: &str, kind: Kind) -> Write {
    // The app's view of the files may be its own.
    let file = format!("/proc/{thread}/root{path}");
    let pages = match kind {
        Kind::Log(at, page) => Pages::of_log(&file, at, page),
        Kind::Journal => Pages::of_journal(&file),
    };
    Write {
        database: path.rsplit('/').next().unwrap_or_default().to_owned(),
        tables: pages.and_then(|pages| pages.tables()).unwrap_or_default(),
        wal: matches!(kind, Kind::Log(..)),
        ..Write::default()
    }
}

/// If the call's file has this suffix. SQLite removes a temporary database as it opens it, so nothing in one outlives a kill.
fn writer(call: &FileCall<'_>, suffix: &str) -> Option<Writer> {
    let file = call.file().ok()?;
    let path = file.to_string_lossy().strip_suffix(suffix).filter(|path| !path.ends_with(" (deleted)"))?.to_owned();
    Some((call.process()?, path))
}

/// Without a write-ahead log, a commit first writes page 1 with its counter raised. A rollback never raises it.
fn raises_counter(call: &FileCall<'_>) -> Option<()> {
    let (page, mut old) = (call.data(COUNTER_AT as u64 + 4), [0; 4]);
    (page.starts_with(MAGIC) && page.get(FORMAT_AT) == Some(&1)).then_some(())?;
    File::open(call.file().ok()?).ok()?.read_at(&mut old, COUNTER_AT as u64).ok()?;
    (number(&page, COUNTER_AT)? == u32::from_be_bytes(old).wrapping_add(1)).then_some(())
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}
