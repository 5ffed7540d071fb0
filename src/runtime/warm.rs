//! Warm starts. Each Python process of a trial asks here before it runs the app, and is handed to a parent that has
//! already imported the app's dependencies. workers/warm/ is the other half, and describes the exchange.
//!
//! Processes with the same interpreter, flags and script are of one **kind**. The first trial that meets a kind runs it
//! fresh, and so teaches what to import.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::task::JoinSet;

use super::cache;
use crate::sandbox::process::{Group, Scratch, variable};
use crate::sandbox::{Cell, Sandbox};
use crate::support::console::warn;
use crate::support::place::Place;

/// The variable that marks a hook. A hook sends nothing, so those of one trial may have the same parent.
const HOOK: &str = "KILLPOINT_WARM_HOOK";
const PARENT: &str = "killpoint_parent.py";
/// A parent holds all that the app imports in memory. Further processes and kinds start fresh.
const MOST_PARENTS: usize = 5;
const MOST_KINDS: usize = 32;
const MOST_NOTES: usize = 3;
const LONGEST_MESSAGE: u32 = 1 << 20;

/// Those of one run. They end when this is dropped.
#[derive(Default)]
pub struct Parents(tokio::sync::Mutex<HashMap<Key, Kind>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    app: String,
    /// The script's name, the interpreter's variables, an empty word, and the interpreter with its flags.
    words: Vec<u8>,
}

struct Kind {
    lesson: NamedTempFile,
    teacher: Weak<Starts>,
    /// Where the cache keeps what a built-in worker imports, so that later runs need no teacher.
    kept: Option<PathBuf>,
    parents: Vec<Parent>,
    notes: Arc<Mutex<BTreeSet<String>>>,
}

struct Parent {
    link: OwnedFd,
    _group: Group,
    _notes: JoinSet<()>,
}

/// The Python processes of one trial.
pub struct Starts {
    parents: Arc<Parents>,
    /// Tells apart apps whose commands look alike.
    app: String,
    /// Killpoint's own workers make no key from what a parent drew, so one parent serves them all.
    is_built_in: bool,
    /// How many of each kind were forked. Children of one parent share whatever it drew, such as the seed of `hash()`.
    /// A key made from that would seem to survive a crash, so each worker of a trial gets another parent.
    pub forked: Mutex<Forked>,
    /// The kinds that this trial has run fresh, as their teacher.
    taught: Mutex<HashSet<Key>>,
    has_forked: AtomicBool,
}

#[derive(Clone, Default)]
pub struct Forked(HashMap<Key, usize>);

impl Starts {
    pub fn new(parents: &Arc<Parents>, app: String, is_built_in: bool) -> Arc<Self> {
        let (forked, taught, has_forked) = Default::default();
        Arc::new(Self { parents: parents.clone(), app, is_built_in, forked, taught, has_forked })
    }

    pub fn has_forked(&self) -> bool {
        self.has_forked.load(SeqCst)
    }

    /// Gives the address that [`warm_up`] needs, and the work of listening there.
    pub fn listen(self: &Arc<Self>, sandbox: &Arc<Sandbox>) -> io::Result<(String, impl Future<Output = ()> + use<>)> {
        let name = format!("killpoint-{:032x}", rand::random::<u128>());
        let (listener, starts, sandbox) = (sandbox.network.listen_at(&name)?, self.clone(), sandbox.clone());
        let serve = async move {
            while let Ok((link, _)) = listener.accept().await {
                // The name is no secret from other users. Whoever gets no answer starts fresh.
                if link.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
                    && let Err(error) = starts.answer(link, &sandbox).await
                {
                    tracing::debug!("a Python process starts fresh: {error:#}");
                }
            }
        };
        Ok((name, serve))
    }

    async fn answer(self: &Arc<Self>, mut link: UnixStream, sandbox: &Arc<Sandbox>) -> Result<()> {
        let mut words = vec![0; link.read_u32().await?.min(LONGEST_MESSAGE) as usize];
        link.read_exact(&mut words).await?;
        let is_shared =
            self.is_built_in || words.split(|byte| *byte == 0).any(|word| word.starts_with(HOOK.as_bytes()));
        let key = Key { app: self.app.clone(), words };
        let mut kinds = self.parents.0.lock().await;
        if !kinds.contains_key(&key) {
            ensure!(kinds.len() < MOST_KINDS, "there are too many kinds");
            kinds.insert(key.clone(), Kind::new(&key, self)?);
        }
        let kind = kinds.get_mut(&key).context("it is of no kind")?;
        // A process is to fork, or to learn. One that learns may also prime a parent, while a processor is spare.
        let (role, number) = if kind.teacher.as_ptr() == Arc::as_ptr(self) {
            let mut taught = self.taught.lock().unwrap();
            let primes = taught.contains(&key) && kind.parents.is_empty();
            taught.insert(key.clone());
            if primes { (b'p', Some(0)) } else { (b'l', None) }
        } else {
            let mut forked = self.forked.lock().unwrap();
            let count = forked.0.entry(key.clone()).or_default();
            (b'f', Some(std::mem::replace(count, *count + usize::from(!is_shared))))
        };
        ensure!(number < Some(MOST_PARENTS), "the trial has used every parent");
        while number >= Some(kind.parents.len()) {
            let parent = kind.start_parent(&key, sandbox).await?;
            kind.parents.push(parent);
        }
        let lesson = if role == b'f' { b"" } else { kind.lesson.path().as_os_str().as_bytes() };
        link.write_all(&[&[role], &(lesson.len() as u32).to_be_bytes()[..], lesson].concat()).await?;
        if let Some(number) = number {
            self.has_forked.fetch_or(role == b'f', SeqCst);
            kind.parents[number].hand(link.into_std()?.into()).context("its parent is gone")?;
        }
        Ok(())
    }
}

impl Drop for Kind {
    fn drop(&mut self) {
        let Some(kept) = &self.kept else { return };
        let lesson = std::fs::read_to_string(self.lesson.path()).unwrap_or_default();
        let imports = IndexSet::<&str>::from_iter(lesson.split_inclusive('\n').filter(|it| it.starts_with("import ")));
        // The cache may be read-only.
        let _ = cache::write(kept, &String::from_iter(imports));
    }
}

impl Kind {
    fn new(key: &Key, first: &Arc<Starts>) -> Result<Self> {
        // The variables name folders of this run, so they are left out.
        let words = Vec::from_iter(key.words.split(|byte| *byte == 0));
        let command = words.iter().skip_while(|word| !word.is_empty()).chain(words.first()).copied();
        let name = cache::key(command.chain([key.app.as_bytes()]));
        let kept = cache::root().ok().filter(|_| first.is_built_in).map(|cache| cache.join("imports").join(name));
        let known = kept.as_ref().and_then(|kept| std::fs::read(kept).ok()).unwrap_or_default();
        let teacher = if known.is_empty() { Arc::downgrade(first) } else { Weak::new() };
        let lesson = Scratch::named_file("warm-lesson", &known)?;
        Ok(Self { lesson, teacher, kept, parents: Vec::new(), notes: Arc::default() })
    }

    async fn start_parent(&self, key: &Key, beside: &Arc<Sandbox>) -> Result<Parent> {
        let mut words = key.words.split(|byte| *byte == 0).skip(1);
        let pairs = Vec::from_iter(words.by_ref().take_while(|word| !word.is_empty()));
        let mut command = Command::new(OsStr::from_bytes(words.next().context("it names no interpreter")?));
        command.args(words.map(OsStr::from_bytes)).arg(folder()?.join(PARENT)).arg(self.lesson.path()).arg("0");
        let mut pairs = Vec::from_iter(pairs.iter().map(|pair| pair.splitn(2, |byte| *byte == b'=')));
        let variables = pairs.iter_mut().filter_map(|pair| pair.next().zip(pair.next()));
        command.env_clear().envs(variables.map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value))));
        command.current_dir("/");

        let beside = beside.clone();
        let sandbox = tokio::task::spawn_blocking(move || beside.for_parent()).await??;
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut start = Cell::forking(&sandbox).confine(command);
        start.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let (group, link, mut listening) = (Group::spawn(start)?, ours.try_clone()?.into(), JoinSet::new());
        ours.set_nonblocking(true)?;
        let (mut lines, notes) = (BufReader::new(UnixStream::from_std(ours)?).lines(), self.notes.clone());
        listening.spawn(async move {
            while let Ok(Some(note)) = lines.next_line().await {
                let mut notes = notes.lock().unwrap();
                tracing::debug!("warm starts: {note}");
                if notes.insert(note.clone()) && notes.len() <= MOST_NOTES {
                    warn(format!("trials will be slower: {note}"));
                }
            }
        });
        Ok(Parent { link, _group: group, _notes: listening })
    }
}

impl Parent {
    fn hand(&self, stand_in: OwnedFd) -> io::Result<()> {
        let (files, mut space) = ([stand_in.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(&self.link, &[IoSlice::new(b"!")], &mut rights, SendFlags::empty())?;
        Ok(())
    }
}

/// Has each Python process that the command starts ask at this address. Call it when it has its other variables.
pub fn warm_up(command: &mut Command, address: &str, is_hook: bool) -> Result<()> {
    let mut path = folder()?.as_os_str().to_owned();
    path.extend(variable(command, "PYTHONPATH").into_iter().flat_map(|rest| [OsStr::new(":"), rest]));
    command.env("PYTHONPATH", path).env("KILLPOINT_WARM", address).envs(is_hook.then_some((HOOK, "1")));
    Ok(())
}

/// It is written once in a run.
fn folder() -> Result<&'static Path> {
    static FOLDER: std::sync::OnceLock<Result<PathBuf, String>> = std::sync::OnceLock::new();
    let write = || {
        let folder = Scratch::root()?.join("warm");
        std::fs::create_dir_all(&folder)?;
        for name in ["sitecustomize.py", "killpoint_lesson.py", "killpoint_imports.py", PARENT] {
            std::fs::write(folder.join(name), Place::embedded("workers/warm").join(name).read()?)?;
        }
        anyhow::Ok(folder)
    };
    let written = FOLDER.get_or_init(|| write().map_err(|error| format!("{error:#}")));
    written.as_deref().map_err(|error| anyhow::anyhow!("cannot write the files of warm starts: {error}"))
}
