//! The processes of one worker, or of the hooks, on the world's clock.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::go_waits::GoWaits;
use super::page::{self, Page, Timer};
use super::system::{self, Thread};
use crate::sandbox::GoClock;
use crate::sandbox::process::STAND_IN;

/// Programs that only serve their parent and wait for no time of their own: the compiler behind `tsx`
/// and Vite, which is written in Go.
const HELPERS: [&str; 1] = ["/esbuild\0--service"];

/// Debian's server is a link to the second.
const SERVERS: [&str; 4] = ["/redis-server", "/redis-check", "/valkey-server", "/valkey-check"];

pub const UNLOADED: &str = "does not load the preloaded library: it is static, or started without its variables";

#[derive(Clone, PartialEq)]
pub enum Standing {
    OnClock,
    Helper,
    /// It is a stand-in that waits for a warm parent to start its child, or to say how that has ended.
    Served,
    /// Says which program that is.
    Outside(String),
}

pub struct Member {
    pub page: Page,
    pub go: Arc<GoClock>,
    go_waits: GoWaits,
    /// The process that the controller started. Its end is news that has yet to reach the trial.
    pub root: Option<i32>,
    /// Its monotonic clock stands still over a jump, as in a machine that is asleep, and it is not watched.
    pub is_suspended: bool,
    /// Its processes are those of the hooks, and those that last.
    pub lasts: bool,
    /// Each process that was outside the clock when it was last seen at rest.
    pub strangers: BTreeMap<i32, String>,
    /// Every process that has been seen and is not known to have ended.
    known: BTreeSet<i32>,
    /// The parent of each that has one among them.
    parents: BTreeMap<i32, i32>,
    /// Those that are on the clock or helpers, with their program at the time: `exec` changes it.
    judged: BTreeMap<i32, (PathBuf, Standing)>,
}

impl Member {
    pub fn new(page: Page) -> Self {
        let go = Arc::<GoClock>::default();
        go.set(page.offsets());
        Self {
            page,
            go,
            go_waits: GoWaits::default(),
            root: None,
            is_suspended: false,
            lasts: false,
            strangers: BTreeMap::new(),
            known: BTreeSet::new(),
            parents: BTreeMap::new(),
            judged: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, process: i32) {
        self.known.insert(process);
    }

    /// The threads of the root, of each process that has attached, and of all their descendants.
    pub fn threads(&mut self) -> Vec<Thread> {
        self.known.extend(self.root.into_iter().chain(self.page.newcomers()));
        let (mut threads, mut waiting) = (Vec::new(), Vec::from_iter(self.known.clone()));
        while let Some(process) = waiting.pop() {
            let Ok(ids) = system::numbers(&format!("/proc/{process}/task")) else {
                self.known.remove(&process);
                self.judged.remove(&process);
                self.parents.remove(&process);
                continue;
            };
            for thread in ids.into_iter().map(|id| Thread { process, id }) {
                let children = thread.read("children").unwrap_or_default();
                let children = children.split_whitespace().filter_map(|child| child.parse().ok());
                for child in children {
                    self.parents.insert(child, process);
                    waiting.extend(self.known.insert(child).then_some(child));
                }
                threads.push(thread);
            }
        }
        threads.sort();
        threads
    }

    /// Those of its Go programs among these threads. None if one of those is at work.
    pub fn go_timers(&mut self, threads: &[Thread]) -> Option<Vec<Timer>> {
        let (now, mut timers) = (system::monotonic().saturating_add(self.page.offsets()[1]), Vec::new());
        for process in threads.chunk_by(|one, other| one.process == other.process) {
            if self.go.has(process[0].process) && self.standing(process[0].process) == Some(Standing::OnClock) {
                timers.extend(self.go_waits.list(&self.go, process, now)?);
            }
        }
        Some(timers)
    }

    /// The process of a lasting Temporal server.
    pub fn temporal(&self) -> Option<i32> {
        let is_temporal =
            |(_, (program, _)): &(&i32, &(PathBuf, Standing))| self.lasts && program.ends_with("temporal");
        self.judged.iter().find(is_temporal).map(|(process, _)| *process)
    }

    /// Whether it is a lasting Redis, or a lasting Go program.
    pub fn is_server(&self, process: i32) -> bool {
        let is_redis = |program: &PathBuf| SERVERS.iter().any(|name| program.to_string_lossy().contains(name));
        self.lasts && (self.judged.get(&process).is_some_and(|(program, _)| is_redis(program)) || self.go.has(process))
    }

    pub fn wake_go(&mut self) {
        let threads = |process: &i32| {
            let (process, ids) = (*process, system::numbers(&format!("/proc/{process}/task")).unwrap_or_default());
            ids.into_iter().map(move |id| Thread { process, id })
        };
        self.go_waits.wake(|| self.go.processes().iter().flat_map(threads).collect());
    }

    /// Wakes the sleepers, but for the parents of sleepers: a supervisor that looked first would find its
    /// children silent since before the jump, and kill them. The next scan wakes those.
    pub fn wake_children(&self) {
        let sleepers = self.page.waits();
        let due = sleepers.iter().filter(|sleeper| sleeper.deadline <= 0);
        let parents = BTreeSet::from_iter(due.filter_map(|sleeper| self.parents.get(&sleeper.thread.process)));
        self.page.wake(|process| !parents.contains(&process));
    }

    /// None if the process has ended.
    pub fn standing(&mut self, process: i32) -> Option<Standing> {
        if let Some(child) = Thread::main(process).read("comm").ok()?.trim().strip_prefix(STAND_IN) {
            self.strangers.remove(&process);
            let rest = child.parse().ok().and_then(|child| Thread::main(child).rest());
            return Some(if rest.is_some_and(|(state, _)| state == 'S') { Standing::Helper } else { Standing::Served });
        }
        let program = fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
        if let Some((_, standing)) = self.judged.get(&process).filter(|(judged, _)| *judged == program) {
            return Some(standing.clone());
        }
        let thread = Thread::main(process);
        let command = thread.read("cmdline").ok().filter(|command| !command.is_empty())?;
        let standing = if HELPERS.iter().any(|helper| command.contains(helper)) {
            Standing::Helper
        } else if self.go.has(process)
            || thread.read("maps").map_or(Some(false), |maps| (!maps.is_empty()).then(|| maps.contains(page::NAME)))?
        {
            Standing::OnClock
        } else {
            return Some(Standing::Outside(format!("`{}` {UNLOADED}", thread.read("comm").ok()?.trim())));
        };
        self.strangers.remove(&process);
        self.judged.insert(process, (program, standing.clone()));
        Some(standing)
    }
}
