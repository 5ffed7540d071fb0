//! The seccomp filter: which system calls wait for the supervisor, and what each is about.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use libc::{c_long, sock_filter};

#[derive(Clone, Copy, PartialEq)]
pub enum Trap {
    Connect,
    Bind,
    Listen,
    SendTo,
    SendMessage,
    SendMessages,
    ReceiveFrom,
    ReceiveMessage,
    Kill,
    /// Go asks how many processors it has before it first reads the clock.
    Processors,
    /// It sets the limit that marks a tree of processes, to what this argument points at.
    Mark(usize),
    /// With the argument that is its path, and whether the one before that is the path's folder.
    File(Change, usize, bool),
    /// It changes or locks an open file, which may be a part of a commit.
    Edit(Edit),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Write,
    WriteAt,
    WriteParts,
    Truncate,
    Lock,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// It is opened for writing.
    Open,
    /// It is made, and must not be there yet.
    Make,
    /// Another file is renamed to it.
    Replace,
    /// It is removed or renamed.
    Remove,
    /// Its size, owner, mode or times are set, which Landlock does not cover. `flags` may say that a link is meant.
    Alter { flags: Option<usize> },
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    AlterLink,
}

/// On the lower half of an argument.
#[derive(Clone, Copy)]
enum When {
    Always,
    HasBits(u32, u32),
    Is(u32, u32),
    Above(u32, u32),
}

const WRITES: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;
const FCHMODAT2: c_long = 452;
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
const SETRLIMIT: c_long = if cfg!(target_arch = "x86_64") { 160 } else { 164 };
const LOCKS: u32 = 10;
const ALTER: Change = Change::Alter { flags: None };

/// A call with two paths has two rows.
const TRAPS: &[(c_long, Trap, When)] = &[
    (libc::SYS_connect, Trap::Connect, When::Always),
    (libc::SYS_bind, Trap::Bind, When::Always),
    (libc::SYS_listen, Trap::Listen, When::Always),
    // Only with an address, which has a size.
    (libc::SYS_sendto, Trap::SendTo, When::HasBits(5, !0)),
    (libc::SYS_sendmsg, Trap::SendMessage, When::Always),
    (libc::SYS_sendmmsg, Trap::SendMessages, When::Always),
    (libc::SYS_recvfrom, Trap::ReceiveFrom, When::HasBits(4, !0)),
    (libc::SYS_recvmsg, Trap::ReceiveMessage, When::Always),
    // The signal 0 only asks whether a process exists.
    (libc::SYS_kill, Trap::Kill, When::HasBits(1, !0)),
    (libc::SYS_rt_sigqueueinfo, Trap::Kill, When::HasBits(1, !0)),
    (libc::SYS_sched_getaffinity, Trap::Processors, When::Is(0, 0)),
    (SETRLIMIT, Trap::Mark(1), When::Is(0, LOCKS)),
    (libc::SYS_prlimit64, Trap::Mark(2), When::Is(1, LOCKS)),
    (libc::SYS_openat, Trap::File(Change::Open, 1, true), When::HasBits(2, WRITES)),
    (libc::SYS_mkdirat, Trap::File(Change::Make, 1, true), When::Always),
    (libc::SYS_symlinkat, Trap::File(Change::Make, 2, true), When::Always),
    (libc::SYS_linkat, Trap::File(Change::Make, 3, true), When::Always),
    (libc::SYS_unlinkat, Trap::File(Change::Remove, 1, true), When::Always),
    (RENAMEAT, Trap::File(Change::Remove, 1, true), When::Always),
    (RENAMEAT, Trap::File(Change::Replace, 3, true), When::Always),
    (libc::SYS_renameat2, Trap::File(Change::Remove, 1, true), When::Always),
    (libc::SYS_renameat2, Trap::File(Change::Replace, 3, true), When::Always),
    (libc::SYS_truncate, Trap::File(ALTER, 0, false), When::Always),
    (libc::SYS_fchmodat, Trap::File(ALTER, 1, true), When::Always),
    (FCHMODAT2, Trap::File(Change::Alter { flags: Some(3) }, 1, true), When::Always),
    (libc::SYS_fchownat, Trap::File(Change::Alter { flags: Some(4) }, 1, true), When::Always),
    (libc::SYS_utimensat, Trap::File(Change::Alter { flags: Some(3) }, 1, true), When::HasBits(1, !0)),
];

/// All that it takes to see SQLite's commits, unless it locks exclusively: a frame's header, a file's first page, and locks.
const SQLITE_TRAPS: &[(c_long, Trap, When)] = &[
    (libc::SYS_pwrite64, Trap::Edit(Edit::WriteAt), When::Is(2, 24)),
    (libc::SYS_pwrite64, Trap::Edit(Edit::WriteAt), When::Is(3, 0)),
    (libc::SYS_fcntl, Trap::Edit(Edit::Lock), When::Is(1, libc::F_SETLK as u32)),
    (libc::SYS_fcntl, Trap::Edit(Edit::Lock), When::Is(1, libc::F_OFD_SETLK as u32)),
];

/// A filter cannot tell a file from a socket, so these cost at each write but those to the standard streams.
const STATE_FILE_TRAPS: &[(c_long, Trap, When)] = &[
    (libc::SYS_write, Trap::Edit(Edit::Write), When::Above(0, 2)),
    (libc::SYS_writev, Trap::Edit(Edit::WriteParts), When::Above(0, 2)),
    (libc::SYS_pwrite64, Trap::Edit(Edit::WriteAt), When::Always),
    (libc::SYS_ftruncate, Trap::Edit(Edit::Truncate), When::Always),
];

/// Before Linux 5.19 a signal can interrupt a call that the supervisor is already working on.
static IS_INTERRUPTIBLE: AtomicBool = AtomicBool::new(false);

/// Older calls for the same things, which later processors do not have.
#[cfg(target_arch = "x86_64")]
const OLD_TRAPS: &[(c_long, Trap, When)] = &[
    (libc::SYS_open, Trap::File(Change::Open, 0, false), When::HasBits(1, WRITES)),
    (libc::SYS_creat, Trap::File(Change::Open, 0, false), When::Always),
    (libc::SYS_mkdir, Trap::File(Change::Make, 0, false), When::Always),
    (libc::SYS_symlink, Trap::File(Change::Make, 1, false), When::Always),
    (libc::SYS_link, Trap::File(Change::Make, 1, false), When::Always),
    (libc::SYS_unlink, Trap::File(Change::Remove, 0, false), When::Always),
    (libc::SYS_rmdir, Trap::File(Change::Remove, 0, false), When::Always),
    (libc::SYS_rename, Trap::File(Change::Remove, 0, false), When::Always),
    (libc::SYS_rename, Trap::File(Change::Replace, 1, false), When::Always),
    (libc::SYS_chmod, Trap::File(ALTER, 0, false), When::Always),
    (libc::SYS_chown, Trap::File(ALTER, 0, false), When::Always),
    (libc::SYS_lchown, Trap::File(Change::AlterLink, 0, false), When::Always),
    (libc::SYS_utime, Trap::File(ALTER, 0, false), When::Always),
    (libc::SYS_utimes, Trap::File(ALTER, 0, false), When::Always),
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_TRAPS: &[(c_long, Trap, When)] = &[];

/// These would get round the traps, and every program can do without them: a ring makes no system calls, and
/// whoever cannot signal through a file falls back on `kill`.
const ABSENT: [c_long; 2] = [libc::SYS_io_uring_setup, libc::SYS_pidfd_send_signal];

/// The kernel's word for this program's kind of system call. On any other processor every call fails, and so
/// does the canary.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// From here on, the numbers are those of x32.
const FOREIGN: u32 = 0x4000_0000;

pub fn traps_of(number: i32) -> impl Iterator<Item = Trap> {
    [TRAPS, OLD_TRAPS, SQLITE_TRAPS, STATE_FILE_TRAPS]
        .into_iter()
        .flatten()
        .filter(move |(call, ..)| *call == c_long::from(number))
        .map(|(_, trap, _)| *trap)
}

/// Whether a call can be held for long. It is known once a filter has been installed.
pub fn can_hold() -> bool {
    !IS_INTERRUPTIBLE.load(SeqCst)
}

fn program(with_state_files: bool) -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip_unless = |test, value, steps| step(libc::BPF_JMP | test | libc::BPF_K, value, 0, steps);
    let give = |action| step(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let (allow, ask) = (give(libc::SECCOMP_RET_ALLOW), give(libc::SECCOMP_RET_USER_NOTIF));
    let absent = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);

    let mut program = vec![load(4), step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, ARCHITECTURE, 1, 0), absent];
    program.extend([load(0), skip_unless(libc::BPF_JGE, FOREIGN, 1), absent]);
    program.extend(ABSENT.iter().flat_map(|&call| [skip_unless(libc::BPF_JEQ, call as u32, 1), absent]));
    let ask_if = |test, argument: u32, value| vec![load(16 + 8 * argument), skip_unless(test, value, 1), ask, load(0)];
    let state_file_traps = if with_state_files { STATE_FILE_TRAPS } else { &[] };
    for &(call, _, when) in [state_file_traps, SQLITE_TRAPS, TRAPS, OLD_TRAPS].into_iter().flatten() {
        let body = match when {
            When::Always => vec![ask],
            When::HasBits(argument, bits) => ask_if(libc::BPF_JSET, argument, bits),
            When::Above(argument, value) => ask_if(libc::BPF_JGT, argument, value),
            When::Is(argument, value) => ask_if(libc::BPF_JEQ, argument, value),
        };
        program.push(skip_unless(libc::BPF_JEQ, call as u32, body.len() as u8));
        program.extend(body);
    }
    program.push(allow);
    program
}

/// Puts this thread under the filter, and gives the file from which its calls are read.
pub fn install(with_state_files: bool) -> io::Result<OwnedFd> {
    let mut program = program(with_state_files);
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // Without this flag, older kernels slow the process down as a defence against Spectre.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    for steady in [libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0] {
        // SAFETY: the program outlives the call, and a result that is no error is a new file.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags | steady, &program) } {
            -1 => {}
            listener => {
                IS_INTERRUPTIBLE.store(steady == 0, SeqCst);
                return Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) });
            }
        }
    }
    Err(io::Error::other(format!("seccomp takes no supervisor: {}", io::Error::last_os_error())))
}
