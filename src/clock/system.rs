//! What Linux tells of a thread. On another system no process is on the clock, so nothing here is asked.

use std::fs;
use std::io;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thread {
    pub process: i32,
    pub id: i32,
}

pub enum Wait {
    /// It is running after all.
    None,
    Open,
    Timed,
}

impl Thread {
    pub fn main(process: i32) -> Self {
        Self { process, id: process }
    }

    pub fn read(self, file: &str) -> io::Result<String> {
        use io::Read;
        // Room for the whole file, so that it is read at one instant.
        let mut bytes = Vec::with_capacity(4096);
        fs::File::open(format!("/proc/{}/task/{}/{file}", self.process, self.id))?.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// If it sleeps or has ended: its state, and a text that changes whenever it has run.
    pub fn rest(self) -> Option<(char, String)> {
        let status = self.read("status").ok()?;
        let state = status.split_once("\nState:\t")?.1.chars().next().filter(|state| matches!(state, 'S' | 'Z'))?;
        Some((state, status[status.rfind("\nvoluntary_ctxt_switches")?..].to_owned()))
    }

    /// Unlike the state, this is true only of a thread that is off the processor and not queued for it.
    pub fn wait(self) -> io::Result<Wait> {
        let line = self.read("syscall")?;
        let mut words = line.split_whitespace();
        let Some(call) = words.next().and_then(|call| call.parse().ok()).filter(|&call| call >= 0) else {
            return Ok(Wait::None);
        };
        let arguments = Vec::from_iter(words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()));
        Ok(if arguments.len() >= 6 && is_timed(call, &arguments) { Wait::Timed } else { Wait::Open })
    }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn is_timed(call: i64, arguments: &[u64]) -> bool {
    let (millis, pointer) = (|at: usize| arguments[at] as i32 >= 0, |at: usize| arguments[at] != 0);
    match call {
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep | libc::SYS_restart_syscall | libc::SYS_io_uring_enter => true,
        libc::SYS_futex | libc::SYS_epoll_pwait2 | libc::SYS_semtimedop => pointer(3),
        libc::SYS_ppoll | libc::SYS_rt_sigtimedwait => pointer(2),
        libc::SYS_pselect6 => pointer(4),
        libc::SYS_epoll_pwait => millis(3),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => millis(3),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => millis(2),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => pointer(4),
        _ => false,
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn is_timed(_: i64, _: &[u64]) -> bool {
    true
}

/// Whether the thread is still there.
pub fn wake(thread: Thread) -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes only numbers.
    return unsafe { libc::syscall(libc::SYS_tgkill, thread.process, thread.id, libc::SIGURG) } == 0;
    #[cfg(not(target_os = "linux"))]
    return thread.id < 0;
}

/// Nanoseconds on the machine's monotonic clock.
pub fn monotonic() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as i64
}

/// The names in a folder of /proc that are numbers.
pub fn numbers(folder: &str) -> io::Result<Vec<i32>> {
    Ok(fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// What a process has open.
#[derive(Default)]
pub struct Open {
    /// By inode.
    pub sockets: Vec<u32>,
    pub has_running_timer: bool,
}

pub fn open_files(process: i32) -> io::Result<Open> {
    let mut open = Open::default();
    for file in numbers(&format!("/proc/{process}/fd"))? {
        let target = fs::read_link(format!("/proc/{process}/fd/{file}")).unwrap_or_default();
        let target = target.to_string_lossy();
        open.sockets
            .extend(target.strip_prefix("socket:[").and_then(|rest| rest.trim_end_matches(']').parse::<u32>().ok()));
        open.has_running_timer |= target == "anon_inode:[timerfd]"
            && !Thread::main(process).read(&format!("fdinfo/{file}"))?.contains("it_value: (0, 0)");
    }
    Ok(open)
}
