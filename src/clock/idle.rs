//! Whether every process of a trial is idle.
//!
//! Threads cannot be seen all at one instant. So each is seen asleep twice, with no run in between:
//! then all slept at once, at the time when their sockets were looked at.

use std::collections::{BTreeSet, HashSet};

use super::member::{Member, Standing};
use super::page::Sleeper;
use super::sessions::Sessions;
use super::sockets::{self, Peer};
use super::system::{self, Thread, Wait};

pub enum Look {
    /// Only time, or the trial, can make anything happen.
    Idle(Vec<Sleeper>),
    /// All are asleep, but something that does not follow the clock may wake one. Says what.
    Outside(String),
}

/// What earlier scans have learnt. Sockets are known by their inodes.
#[derive(Default)]
pub struct Scanner {
    /// Listeners, and local pairs within the app, through which nothing is ever in transit.
    harmless: HashSet<u32>,
    controllers: Vec<u32>,
    /// Those of each member, at the last scan.
    threads: Vec<Vec<Thread>>,
    /// The last one that was found at work, which most likely still is.
    busy: Option<Thread>,
}

impl Scanner {
    /// None while anything is busy.
    pub fn scan(&mut self, members: &mut [&mut Member], sessions: &Sessions) -> Option<Look> {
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
        for (member, threads) in members.iter_mut().zip(&threads) {
            let seen = system::monotonic();
            let timed = Vec::from_iter(member.page.sleepers().into_iter().filter(|it| threads.contains(&it.thread)));
            if timed.iter().any(|sleeper| member.page.has_passed(sleeper, seen)) {
                // It is a parent, or the signal came just before its wait began.
                member.page.wake(|_| true);
                return None;
            }
            outside = outside.or(member.page.has_alarm().then(|| "the app waits for SIGALRM".to_owned()));
            for process in threads.chunk_by(|one, other| one.process == other.process) {
                let why = match member.standing(process[0].process) {
                    Some(Standing::OnClock) => examine(process, &timed, &mut inodes)?,
                    Some(Standing::Outside(why)) => Some(why),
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
            sleepers.extend(timed);
        }
        let outside = outside.or(self.stranger(&inodes)?);
        let is_still = !sessions.owe_a_reply() && self.rests(sessions)? == before;
        is_still.then(|| outside.map_or(Look::Idle(sleepers), Look::Outside))
    }

    fn rests(&mut self, sessions: &Sessions) -> Option<Vec<(char, String)>> {
        let all = self.threads.iter().flatten().copied().chain(sessions.threads());
        all.map(|thread| thread.rest().ok_or(thread)).collect::<Result<_, _>>().map_err(|it| self.busy = Some(it)).ok()
    }

    /// None while bytes are on their way. Otherwise, a peer that is not part of the trial, if there is one.
    fn stranger(&mut self, own: &BTreeSet<u32>) -> Option<Option<String>> {
        let unknown = Vec::from_iter(own.iter().copied().filter(|inode| !self.harmless.contains(inode)));
        let sockets = match sockets::look_up(&unknown) {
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

/// None if a thread of the process is running. Otherwise, a wait of its own that the clock cannot end, if it has one.
fn examine(threads: &[Thread], sleepers: &[Sleeper], sockets: &mut BTreeSet<u32>) -> Option<Option<String>> {
    let name = || threads[0].read("comm").unwrap_or_default().trim().to_owned();
    let hidden = |error| Some(Some(format!("/proc does not show what `{}` waits for: {error}", name())));
    let mut is_uncovered = false;
    for thread in threads {
        match thread.wait() {
            Ok(Wait::None) => return None,
            Ok(Wait::Open) => {}
            Ok(Wait::Timed) => is_uncovered |= !sleepers.iter().any(|sleeper| sleeper.thread == *thread),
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
