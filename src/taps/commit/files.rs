//! An app's writes to files, as the sandbox's supervisor sees them: SQLite's commits, and changes to state files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::exchange::{Commit, Inbox, Write};
use super::sqlite::{Databases, MAGIC, SMALLEST_PAGE};
use super::state_names::{Homes, StateName, is_log_line};
use super::tasks::Tasks;
use crate::check::history::FileChange;
use crate::sandbox::{FileCall, FileTap, Operation};

/// A long file is written in many parts, which all leave it half written.
const MOST_PARTS: u32 = 8;
/// Longer files are not compared.
const COMPARED: u64 = 1 << 20;
const SNIFFED: u64 = 256;

struct Files {
    databases: Databases,
    /// None if only SQLite is watched.
    homes: Option<Homes>,
    opened: Mutex<HashMap<PathBuf, Opened>>,
    inbox: Inbox,
    tasks: Tasks,
}

/// A state file that has been opened for writing.
struct Opened {
    name: StateName,
    appends: bool,
    parts: u32,
    /// As its first write showed.
    is_log: Option<bool>,
}

/// Returns the tap for one worker's cell, and the work of serving it. `homes` are the app's own folders.
pub fn watch(
    inbox: Inbox,
    homes: Option<Vec<PathBuf>>,
    with_locks: bool,
) -> (Arc<dyn FileTap>, impl Future<Output = ()> + use<>) {
    let (tasks, serve) = Tasks::new();
    let databases = Databases::new(inbox.clone(), tasks.clone(), with_locks);
    (Arc::new(Files { databases, homes: homes.map(Homes), opened: Mutex::default(), inbox, tasks }), serve)
}

impl FileTap for Files {
    fn see(&self, call: &mut FileCall<'_>) -> Option<()> {
        if matches!(call.operation, Operation::Lock { .. }) {
            return self.databases.lock(call);
        }
        // Whole pages are a database's, and no single one of them is a commit.
        if let Operation::Write { size, at: Some(at) } = call.operation
            && (self.databases.write(call, size, at).is_some() || size.is_multiple_of(SMALLEST_PAGE))
        {
            return None;
        }
        let (StateName { file, table }, change) = self.change(call, self.homes.as_ref()?)?;
        let write =
            Write { database: file, tables: vec![table], file: Some(change), may_be_routine: true, ..Write::default() };
        let (call, inbox) = (call.hold(), self.inbox.clone());
        self.tasks.spawn(async move { Commit::ask(&inbox, Some(write)).await?.around(call).await })
    }
}

impl Files {
    /// Nothing unless the call changes what a state file holds.
    fn change(&self, call: &FileCall<'_>, homes: &Homes) -> Option<(StateName, FileChange)> {
        let mut opened = self.opened.lock().unwrap();
        if let Operation::Write { size, .. } = call.operation {
            (size > 0 && !opened.is_empty()).then_some(())?;
            let file = opened.get_mut(&call.file().ok()?)?;
            let is_log = is_log_line(&call.data(SNIFFED), file.appends);
            file.parts += u32::from(!file.appends && size >= SMALLEST_PAGE);
            let counts = !*file.is_log.get_or_insert(is_log) && !is_log && file.parts <= MOST_PARTS;
            return counts
                .then(|| (file.name.clone(), if file.appends { FileChange::Append } else { FileChange::Write }));
        }
        let file = call.file().ok()?;
        let size = size_of(&file);
        if call.operation == Operation::Rename {
            let source = call.source().filter(|source| size_of(source).is_some())?;
            let name = homes.name(&file).filter(|_| !is_same(&source, &file))?;
            return (!opened.get(&source).is_some_and(Opened::is_log)).then_some((name, FileChange::Replace));
        }
        let name = homes.name(&file)?;
        let is_log = opened.get(&file).and_then(|it| it.is_log);
        let change = match call.operation {
            Operation::Open { flags } => {
                // It may be a device, or the folder of a file that has no name.
                (size.is_some() || file.symlink_metadata().is_err() && file.parent()?.is_dir()).then_some(())?;
                let appends = flags & libc::O_APPEND != 0;
                opened.insert(file, Opened { name: name.clone(), appends, parts: 0, is_log });
                match size {
                    Some(1..) if flags & (libc::O_TRUNC | libc::O_EXCL) == libc::O_TRUNC => FileChange::Truncate,
                    None if flags & libc::O_CREAT != 0 && flags & (libc::O_TRUNC | libc::O_EXCL) != 0 => {
                        FileChange::Create
                    }
                    _ => return None,
                }
            }
            Operation::Truncate { size: new } if size > Some(new) && !is_sqlite(&file) => FileChange::Truncate,
            Operation::Remove if size.is_some() => FileChange::Remove,
            _ => return None,
        };
        (is_log != Some(true)).then_some((name, change))
    }
}

impl Opened {
    fn is_log(&self) -> bool {
        self.is_log == Some(true)
    }
}

/// Nothing unless it is a plain file.
fn size_of(file: &Path) -> Option<u64> {
    file.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|about| about.len())
}

fn is_same(one: &Path, other: &Path) -> bool {
    size_of(one).is_some_and(|size| size <= COMPARED && Some(size) == size_of(other))
        && fs::read(one).ok() == fs::read(other).ok()
}

fn is_sqlite(file: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC
}
