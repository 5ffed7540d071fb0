//! What Linux tells of a thread. On another system no process is on the clock, so nothing here is asked.

use std::fs;
use std::io;

use crate::sandbox::process::Hold;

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
    /// It reads, writes or accepts on the file with this number.
    File(u64),
}

/// What a thread of a Go program waits for. A span is given by its address.
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(dead_code))]
pub enum GoWait {
    Span(u64),
    Millis(i64),
    /// The runtime's own short sleep, with its span.
    Nap(u64),
    /// It has nothing to do until another thread wakes it.
    Parked,
    Other,
}

impl Thread {
    pub fn main(process: i32) -> Self {
        Self { process, id: process }
    }

    pub fn open(self, file: &str) -> io::Result<fs::File> {
        fs::File::open(format!("/proc/{}/task/{}/{file}", self.process, self.id))
    }

    pub fn read(self, file: &str) -> io::Result<String> {
        use io::Read;
        // Room for the whole file, so that it is read at one instant.
        let mut bytes = Vec::with_capacity(4096);
        // Through `take`, the file is not first asked for its size, which /proc does not know.
        self.open(file)?.take(u64::MAX).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// If it sleeps or has ended: its state, and a text that changes whenever it has run.
    pub fn rest(self) -> Option<(char, String)> {
        let status = self.read("status").ok()?;
        let state = status.split_once("\nState:\t")?.1.chars().next()?;
        let state = match state {
            'D' | 't' if Hold::is_on(self.id) => 'S',
            'S' | 'Z' => state,
            _ => return None,
        };
        Some((state, status[status.rfind("\nvoluntary_ctxt_switches")?..].to_owned()))
    }

    /// Unlike the state, this is true only of a thread that is off the processor and not queued for it.
    pub fn wait(self) -> io::Result<Wait> {
        if Hold::is_on(self.id) {
            return Ok(Wait::Open);
        }
        let Some((call, arguments)) = self.call()? else { return Ok(Wait::None) };
        Ok(match arguments[..] {
            [_, _, _, _, _, _, ..] if is_timed(call, &arguments) => Wait::Timed,
            [file, ..] if is_on_file(call) => Wait::File(file),
            _ => Wait::Open,
        })
    }

    fn call(self) -> io::Result<Option<(i64, Vec<u64>)>> {
        let line = self.read("syscall")?;
        let mut words = line.split_whitespace();
        let call = words.next().and_then(|call| call.parse().ok()).filter(|&call| call >= 0);
        let arguments = words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        Ok(call.map(|call| (call, arguments.collect())))
    }

    /// None if it is running.
    pub fn go_wait(self) -> Option<GoWait> {
        if Hold::is_on(self.id) {
            return Some(GoWait::Other);
        }
        let (call, arguments) = self.call().ok()??;
        Some(go_wait(call, *arguments.first_chunk()?))
    }

    /// The inode of the socket that has this number.
    pub fn socket(self, file: u64) -> Option<u32> {
        inode(&fs::read_link(format!("/proc/{}/fd/{file}", self.process)).ok()?.to_string_lossy())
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

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn is_on_file(call: i64) -> bool {
    let reads = [libc::SYS_read, libc::SYS_readv, libc::SYS_recvfrom, libc::SYS_recvmsg];
    let writes = [libc::SYS_write, libc::SYS_writev, libc::SYS_sendto, libc::SYS_sendmsg];
    [reads, writes, [libc::SYS_accept, libc::SYS_accept4, libc::SYS_connect, libc::SYS_recvmmsg]]
        .as_flattened()
        .contains(&call)
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn is_on_file(_: i64) -> bool {
    false
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn is_timed(_: i64, _: &[u64]) -> bool {
    true
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn go_wait(call: i64, [first, second, third, fourth]: [u64; 4]) -> GoWait {
    match call {
        libc::SYS_futex if fourth == 0 => GoWait::Parked,
        libc::SYS_futex if second as i32 & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT => GoWait::Span(fourth),
        libc::SYS_epoll_pwait | libc::SYS_epoll_wait if (fourth as i32) < 0 => GoWait::Parked,
        libc::SYS_epoll_pwait | libc::SYS_epoll_wait => GoWait::Millis((fourth as i32).into()),
        libc::SYS_nanosleep => GoWait::Nap(first),
        // C code in the program, such as SQLite's wait for a lock.
        libc::SYS_clock_nanosleep if second == 0 => GoWait::Span(third),
        _ => GoWait::Other,
    }
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn go_wait(_: i64, _: [u64; 4]) -> GoWait {
    GoWait::Other
}

/// Whether no thread of the process is at work.
pub fn is_asleep(process: i32) -> bool {
    let threads = numbers(&format!("/proc/{process}/task")).unwrap_or_default();
    threads.into_iter().all(|id| Thread { process, id }.rest().is_some())
}

/// Whether the thread is still there.
pub fn signal(thread: Thread, signal: i32) -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes only numbers.
    return unsafe { libc::syscall(libc::SYS_tgkill, thread.process, thread.id, signal) } == 0;
    #[cfg(not(target_os = "linux"))]
    return thread.id < signal;
}

/// Nanoseconds on the machine's monotonic clock.
pub fn monotonic() -> i64 {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

/// Nanoseconds for which the threads of a process have run. The clock's number is what `clock_getcpuclockid` gives.
pub fn processor_time(process: i32) -> Option<i64> {
    read_clock((!process << 3 | 2) as libc::clockid_t)
}

fn read_clock(clock: libc::clockid_t) -> Option<i64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    let result = unsafe { libc::clock_gettime(clock, &mut time) };
    (result == 0).then(|| std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as i64)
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

fn inode(link: &str) -> Option<u32> {
    link.strip_prefix("socket:[")?.trim_end_matches(']').parse().ok()
}

pub fn open_files(process: i32) -> io::Result<Open> {
    let mut open = Open::default();
    for file in numbers(&format!("/proc/{process}/fd"))? {
        let target = fs::read_link(format!("/proc/{process}/fd/{file}")).unwrap_or_default();
        let target = target.to_string_lossy();
        open.sockets.extend(inode(&target));
        open.has_running_timer |= target == "anon_inode:[timerfd]"
            && !Thread::main(process).read(&format!("fdinfo/{file}"))?.contains("it_value: (0, 0)");
    }
    Ok(open)
}
