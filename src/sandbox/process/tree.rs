//! Every process that descends from one command, including those that left its group with `setsid`.
//!
//! Each carries a mark: its soft limit on file locks, which Linux has ignored since 2.4. Unlike a group, a
//! parent or a variable, a limit survives `setsid`, a double fork and a cleared environment. Other systems
//! have no such limit, and list nothing.

use rustix::process::{Pid, Signal, getpgid, kill_process};
use tokio::process::Command;

/// A tree's mark is this plus its group's id. A child of a warm parent takes it over from its stand-in.
pub(super) const MARK: u64 = 1 << 30;

/// How the name of a stand-in begins, before the id of the process for which it stands. See workers/warm/.
pub const STAND_IN: &str = "kp:";

/// Known by the id of the process group in which it began.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tree(pub(super) Pid);

impl Tree {
    /// The tree whose mark a process has.
    #[cfg(target_os = "linux")]
    pub fn marking(process: Pid) -> Option<Self> {
        Pid::from_raw(mark_of(process)?.checked_sub(MARK)?.try_into().ok()?).map(Self)
    }

    /// The tree that a process would be in by its group.
    #[cfg(target_os = "linux")]
    pub fn around(process: Pid) -> Option<Self> {
        getpgid(Some(process)).ok().map(Self)
    }

    /// Its processes, zombies included and the guard not. It costs one system call for each process of the machine.
    pub fn processes(self) -> Vec<Pid> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        all.filter(|&pid| mark_of(pid) == Some(self.mark())).collect()
    }

    /// Whether a process still runs outside the group.
    pub fn has_daemon(self) -> bool {
        let runs = |pid: Pid| {
            let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid())).unwrap_or_default();
            // A stand-in leaves the group to its child.
            stat.rsplit_once(") ").is_some_and(|(name, state)| !state.starts_with('Z') && !name.contains(STAND_IN))
        };
        self.processes().into_iter().any(|pid| getpgid(Some(pid)).is_ok_and(|group| group != self.0) && runs(pid))
    }

    /// Returns the processes that it found.
    pub(super) fn kill(self) -> Vec<Pid> {
        let processes = self.processes();
        processes.iter().for_each(|&pid| _ = kill_process(pid, Signal::KILL));
        processes
    }

    /// Makes the command a root of this tree.
    pub(super) fn plant(self, command: &mut Command) {
        command.process_group(self.0.as_raw_pid());
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{
                Resource, Rlimit, getpid, getppid, getrlimit, set_parent_process_death_signal, setrlimit,
            };
            let limit = Rlimit { current: Some(self.mark()), ..getrlimit(Resource::Locks) };
            let controller = getpid();
            // The sandbox's supervisor answers this call. If the controller died meanwhile, the child would wait for
            // ever, and its copies of the guards' pipes would keep every worker alive.
            let mark = move || {
                set_parent_process_death_signal(Some(Signal::KILL))?;
                if getppid() != Some(controller) {
                    // SAFETY: it takes a number. Any way to report an error would need the supervisor too.
                    unsafe { libc::_exit(1) };
                }
                // Under a lower hard limit there is no mark, and a kill reaches only the group.
                let _ = setrlimit(Resource::Locks, limit);
                // The signal would also come when the thread that started it ends.
                Ok(set_parent_process_death_signal(None)?)
            };
            // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
            unsafe { command.pre_exec(mark) };
        }
    }

    fn mark(self) -> u64 {
        MARK + self.0.as_raw_pid() as u64
    }
}

#[cfg(target_os = "linux")]
fn mark_of(pid: Pid) -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit, the call only writes to `limit`.
    let failed = unsafe { libc::prlimit64(pid.as_raw_pid(), libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) };
    // In a container, not even root may ask that of another user's process.
    let listed = || {
        let limits = std::fs::read_to_string(format!("/proc/{}/limits", pid.as_raw_pid())).ok()?;
        limits.split_once("Max file locks")?.1.split_whitespace().next()?.parse().ok()
    };
    if failed == 0 { Some(limit.rlim_cur) } else { rustix::process::geteuid().is_root().then(listed).flatten() }
}

#[cfg(not(target_os = "linux"))]
fn mark_of(_: Pid) -> Option<u64> {
    None
}
