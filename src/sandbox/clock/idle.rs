//! Whether every process of a trial is idle.
//!
//! Threads cannot be seen all at one instant. So each is seen asleep twice, with no run in between:
//! then all slept at once, at the time when their sockets were looked at.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::glance::{Glance, Seen};
use super::member::{Member, Standing};
use super::page::{Kind, Timer};
use super::sessions::Sessions;
use super::system::{self, Thread, Wait};
use crate::sandbox::Sandbox;
use crate::sandbox::sockets::{self, Peer};

/// How the names of the threads of Temporal's library begin.
const LIBRARY_THREADS: [&str; 3] = ["tokio-", "temporal-", "workflow-proces"];

pub enum Look {
    /// Only time, or the trial, can make anything happen.
    Idle(Vec<Timer>),
    /// All are asleep, but something that does not follow the clock may wake one. Says what.
    Outside(String),
}

/// What earlier scans have learnt. Sockets are known by their inodes.
#[derive(Default)]
pub struct Scanner {
    pub sandbox: Option<Arc<Sandbox>>,
    /// Listeners, and local pairs within the app, through which nothing is ever in transit.
    harmless: HashSet<u32>,
    controllers: Vec<u32>,
    /// Those of each member, at the last scan.
    threads: Vec<Vec<Thread>>,
    /// The last one that was found at work, which most likely still is.
    busy: Option<Thread>,
    /// How things stood when the app was last found idle, and the way to find it so again.
    last: Option<(Stamp, Option<Glance>)>,
}

/// The controller's count of stirs, and each member's root and count of changes.
type Stamp = (u64, Vec<(Option<i32>, i64)>);

impl Scanner {
    /// None while anything is busy. `stirs` changes whenever the controller may have changed what the app has open.
    pub fn look(&mut self, members: &mut [&mut Member], sessions: &Sessions, stirs: u64) -> Option<Look> {
        let stamp = |members: &[&mut Member]| (stirs, members.iter().map(|it| (it.root, it.page.changes())).collect());
        let last = self.last.take().filter(|(last, _)| *last == stamp(members) && sessions.threads().is_empty());
        let is_steady = last.is_some();
        if let Some((last, Some(glance))) = last {
            let work = glance.work();
            let seen = glance.look();
            // A thread that waits for bytes which are on their way is in the middle of a round.
            if !matches!(seen, Seen::Changed) || self.stranger(&glance.sockets).is_none() {
                let timers = matches!(seen, Seen::Same).then(|| self.timers_again(members, &glance)).flatten();
                let is_still = glance.work() == work && stamp(members) == last;
                self.last = Some((last, Some(glance)));
                return timers.filter(|_| is_still);
            }
        }
        let before = stamp(members);
        self.last = is_steady.then(|| (before.clone(), None));
        let (look, glance) = self.scan(members, sessions, is_steady)?;
        self.last = matches!(look, Look::Idle(_)).then_some((before, glance));
        Some(look)
    }

    fn timers_again(&mut self, members: &[&mut Member], glance: &Glance) -> Option<Look> {
        let mut all = Vec::new();
        for (member, threads) in members.iter().zip(&self.threads) {
            let timers = timers_of(member, threads)?;
            all.extend(timers.iter().filter_map(|timer| on_the_clock(timer, &timers, member)));
        }
        Some(self.stranger(&glance.sockets)?.map_or(Look::Idle(all), Look::Outside))
    }

    fn scan(
        &mut self,
        members: &mut [&mut Member],
        sessions: &Sessions,
        mut is_steady: bool,
    ) -> Option<(Look, Option<Glance>)> {
        for root in members.iter().filter_map(|member| member.root) {
            Thread::main(root).rest().filter(|(state, _)| *state == 'S')?;
        }
        if self.busy.is_some_and(|thread| thread.read("stat").is_ok_and(|stat| stat.contains(") R "))) {
            return None;
        }
        // Threads are listed between the two looks at them, so that none can have been started unseen.
        let list = |members: &mut [&mut Member]| Vec::from_iter(members.iter_mut().map(|member| member.threads()));
        let mut before = self.rests(sessions);
        let mut threads = list(members);
        if threads != self.threads {
            self.threads = threads;
            before = self.rests(sessions);
            threads = list(members);
        }
        let before = before.filter(|_| threads == self.threads)?;

        let (mut sleepers, mut inodes, mut outside) = (Vec::new(), BTreeSet::new(), None);
        let mut unloaded = Vec::new();
        for (seat, (member, threads)) in members.iter_mut().zip(&threads).enumerate() {
            let mut timed = timers_of(member, threads)?;
            let go_timers = member.go_timers(threads)?;
            // Go tells of no new socket or timer, so only a scan will do.
            is_steady &= go_timers.is_empty();
            timed.extend(go_timers);
            outside = outside.or(member.page.has_overflowed().then(|| "the app has too many timers".to_owned()));
            for process in threads.chunk_by(|one, other| one.process == other.process) {
                let why = match member.standing(process[0].process) {
                    Some(Standing::OnClock) => examine(process, &timed, &mut inodes)?,
                    Some(Standing::Outside(why)) => {
                        unloaded.push((seat, process[0].process, why.clone()));
                        Some(why)
                    }
                    Some(Standing::Served) => return None,
                    Some(Standing::Helper) => {
                        // They may be the other ends of the app's pipes.
                        let sockets = system::open_files(process[0].process).unwrap_or_default().sockets;
                        self.harmless.extend(&sockets);
                        inodes.extend(sockets);
                        None
                    }
                    None => None,
                };
                outside = outside.or(why);
            }
            sleepers.extend(timed.iter().filter_map(|timer| on_the_clock(timer, &timed, member)));
        }
        if let Some(server) = members.iter().find_map(|member| member.temporal()) {
            sleepers.iter_mut().filter(|it| is_temporals(it, server)).for_each(|it| it.kind = Kind::Durable);
        }
        let outside = outside.or(self.stranger(&inodes)?);
        let glance = (is_steady && outside.is_none()).then(|| Glance::new(&threads.concat(), inodes)).flatten();
        (!sessions.owe_a_reply() && self.rests(sessions)? == before).then_some(())?;
        // Every program lacks the library for a moment as it starts, so only a scan that holds can tell.
        for (seat, process, why) in unloaded {
            members[seat].strangers.insert(process, why);
        }
        Some((outside.map_or(Look::Idle(sleepers), Look::Outside), glance))
    }

    fn rests(&mut self, sessions: &Sessions) -> Option<Vec<(char, String)>> {
        let all = self.threads.iter().flatten().copied().chain(sessions.threads());
        all.map(|thread| thread.rest().ok_or(thread)).collect::<Result<_, _>>().map_err(|it| self.busy = Some(it)).ok()
    }

    /// None while bytes are on their way, or the sandbox owes an answer. Otherwise, a peer that is not part of the trial, if there is one.
    fn stranger(&mut self, own: &BTreeSet<u32>) -> Option<Option<String>> {
        self.sandbox.iter().all(|sandbox| !sandbox.is_busy()).then_some(())?;
        let unknown = Vec::from_iter(own.iter().copied().filter(|inode| !self.harmless.contains(inode)));
        let network = self.sandbox.as_ref().map(|sandbox| sandbox.network.clone()).unwrap_or_default();
        let sockets = match sockets::look_up(&network, &unknown) {
            Ok(sockets) => sockets,
            Err(error) => return Some(Some(format!("the kernel does not list sockets: {error}"))),
        };
        let mut stranger = None;
        for (inode, socket) in sockets {
            match socket.peer {
                Peer::InTransit => return None,
                Peer::Nobody => {}
                Peer::Listener => drop(self.harmless.insert(inode)),
                Peer::Socket { inode: peer, .. } if own.contains(&peer) => {
                    self.harmless.extend(socket.address.is_none().then_some(inode));
                }
                Peer::Socket { inode: peer, has_unread } if self.is_controllers(peer) => (!has_unread).then_some(())?,
                Peer::Socket { .. } | Peer::Remote => {
                    let peer =
                        socket.address.map_or_else(|| "a local socket".to_owned(), |address| address.to_string());
                    stranger = Some(format!("the app is connected to {peer}, which the trial did not start"));
                }
            }
        }
        Some(stranger)
    }

    fn is_controllers(&mut self, inode: u32) -> bool {
        if !self.controllers.contains(&inode) {
            self.controllers = system::open_files(std::process::id() as i32).unwrap_or_default().sockets;
        }
        self.controllers.contains(&inode)
    }
}

/// None if a thread has yet to notice the last jump.
fn timers_of(member: &Member, threads: &[Thread]) -> Option<Vec<Timer>> {
    let seen = system::monotonic();
    let timers = Vec::from_iter(member.page.timers().into_iter().filter(|it| threads.contains(&it.thread)));
    if timers.iter().any(|timer| timer.is_wait() && member.page.has_passed(timer, seen)) {
        // It is a parent, or the signal came just before its wait began.
        member.page.wake(|_| true);
        return None;
    }
    Some(timers)
}

/// Nothing unless a jump can bring it nearer. A planned timer cannot fire before its thread's wait is over.
fn on_the_clock(timer: &Timer, all: &[Timer], member: &Member) -> Option<Timer> {
    if timer.kind == Kind::Waits && member.is_server(timer.thread.process) {
        return Some(Timer { kind: Kind::Serves, ..*timer });
    }
    if timer.kind != Kind::Planned {
        return timer.is_wait().then_some(*timer);
    }
    // One that was due when the wait began has fired.
    let wait = all.iter().find(|it| it.thread == timer.thread && it.is_wait() && it.since < timer.deadline)?;
    Some(Timer { deadline: timer.deadline.max(wait.deadline), ..*timer })
}

/// The libraries for Python and Node wait in threads of their own, for the ends of their long polls.
fn is_temporals(timer: &Timer, server: i32) -> bool {
    let is_librarys = |name: String| LIBRARY_THREADS.iter().any(|start| name.starts_with(start));
    matches!(timer.kind, Kind::Waits | Kind::Serves)
        && (timer.thread.process == server || timer.thread.read("comm").is_ok_and(is_librarys))
}

/// None if a thread of the process is running. Otherwise, a wait of its own that the clock cannot end, if it has one.
fn examine(threads: &[Thread], timers: &[Timer], sockets: &mut BTreeSet<u32>) -> Option<Option<String>> {
    let name = || threads[0].read("comm").unwrap_or_default().trim().to_owned();
    let hidden = |error| Some(Some(format!("/proc does not show what `{}` waits for: {error}", name())));
    let own = |kind| timers.iter().filter(move |it| it.kind == kind && it.thread.process == threads[0].process);
    let mut is_uncovered = own(Kind::Kernel).any(|timer| timer.deadline > 0);
    for thread in threads {
        match thread.wait() {
            Ok(Wait::None) => return None,
            Ok(Wait::Open) => {}
            Ok(Wait::Timed) => is_uncovered |= !timers.iter().any(|timer| timer.thread == *thread && timer.is_wait()),
            Ok(Wait::File(file)) => {
                is_uncovered |= own(Kind::Socket).any(|timer| thread.socket(file) == Some(timer.id as u32));
            }
            Err(error) => return hidden(error),
        }
    }
    match system::open_files(threads[0].process) {
        Ok(open) => {
            sockets.extend(open.sockets);
            Some(
                (is_uncovered || open.has_running_timer)
                    .then(|| format!("`{}` uses a timer that the clock does not cover", name())),
            )
        }
        Err(error) => hidden(error),
    }
}
