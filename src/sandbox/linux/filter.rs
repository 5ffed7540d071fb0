//! The seccomp filter: which system calls wait for the supervisor, and what each is about.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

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
    /// With the argument that is its path. The one before that, if there is one, is the path's folder.
    File(Change, usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// It is opened for writing.
    Open,
    /// It is made, and must not be there yet.
    Make,
    /// It is removed or renamed.
    Remove,
    /// Its size, owner, mode or times are set. Landlock does not cover all of these.
    Alter,
}

/// With the argument whose bits decide, and those bits. Without, it is always trapped.
type Condition = Option<(u32, u32)>;

const WRITES: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;
const FCHMODAT2: c_long = 452;

const TRAPS: &[(c_long, Trap, Condition)] = &[
    (libc::SYS_connect, Trap::Connect, None),
    (libc::SYS_bind, Trap::Bind, None),
    (libc::SYS_listen, Trap::Listen, None),
    // Only with an address, which has a size.
    (libc::SYS_sendto, Trap::SendTo, Some((5, !0))),
    (libc::SYS_sendmsg, Trap::SendMessage, None),
    (libc::SYS_sendmmsg, Trap::SendMessages, None),
    (libc::SYS_recvfrom, Trap::ReceiveFrom, Some((4, !0))),
    (libc::SYS_recvmsg, Trap::ReceiveMessage, None),
    // The signal 0 only asks whether a process exists.
    (libc::SYS_kill, Trap::Kill, Some((1, !0))),
    (libc::SYS_openat, Trap::File(Change::Open, 1), Some((2, WRITES))),
    (libc::SYS_mkdirat, Trap::File(Change::Make, 1), None),
    (libc::SYS_unlinkat, Trap::File(Change::Remove, 1), None),
    (libc::SYS_renameat2, Trap::File(Change::Remove, 1), None),
    (libc::SYS_truncate, Trap::File(Change::Alter, 0), None),
    (libc::SYS_fchmodat, Trap::File(Change::Alter, 1), None),
    (FCHMODAT2, Trap::File(Change::Alter, 1), None),
    (libc::SYS_fchownat, Trap::File(Change::Alter, 1), None),
    (libc::SYS_utimensat, Trap::File(Change::Alter, 1), Some((1, !0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Trap::File(Change::Open, 0), Some((1, WRITES))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Trap::File(Change::Make, 0), None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Trap::File(Change::Remove, 0), None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Trap::File(Change::Remove, 0), None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Trap::File(Change::Remove, 0), None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, Trap::File(Change::Remove, 1), None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Trap::File(Change::Alter, 0), None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Trap::File(Change::Alter, 0), None),
];

/// The kernel's word for this program's kind of system call. On any other processor every call fails, and so
/// does the canary.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// From here on, the numbers are those of x32.
const FOREIGN: u32 = 0x4000_0000;

pub fn trap_of(number: i32) -> Option<Trap> {
    TRAPS.iter().find(|(call, ..)| *call == c_long::from(number)).map(|(_, trap, _)| *trap)
}

fn program() -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip_unless = |test, value, steps| step(libc::BPF_JMP | test | libc::BPF_K, value, 0, steps);
    let give = |action| step(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let (allow, ask) = (give(libc::SECCOMP_RET_ALLOW), give(libc::SECCOMP_RET_USER_NOTIF));
    let absent = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);

    let mut program = vec![load(4), step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, ARCHITECTURE, 1, 0), absent];
    program.extend([load(0), skip_unless(libc::BPF_JGE, FOREIGN, 1), absent]);
    // What goes through a ring makes no system call, and every runtime can do without one.
    program.extend([skip_unless(libc::BPF_JEQ, libc::SYS_io_uring_setup as u32, 1), absent]);
    for &(call, _, condition) in TRAPS {
        let body = match condition {
            Some((argument, bits)) => vec![load(16 + 8 * argument), skip_unless(libc::BPF_JSET, bits, 1), ask, allow],
            None => vec![ask],
        };
        program.push(skip_unless(libc::BPF_JEQ, call as u32, body.len() as u8));
        program.extend(body);
    }
    program.push(allow);
    program
}

/// Puts this thread under the filter, and gives the file from which its calls are read.
pub fn install() -> io::Result<OwnedFd> {
    let mut program = program();
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // Without this flag, older kernels slow the process down as a defence against Spectre.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // Before Linux 5.19 a signal can interrupt a call that the supervisor is already working on.
    for flags in [flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, flags] {
        // SAFETY: the program outlives the call, and a result that is no error is a new file.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) } {
            -1 => {}
            listener => return Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) }),
        }
    }
    Err(io::Error::other(format!("seccomp takes no supervisor: {}", io::Error::last_os_error())))
}
