//! A system call that waits for the supervisor, and the process that made it.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Gid, Pid, PidfdFlags, PidfdGetfdFlags, Uid, pidfd_getfd, pidfd_open};

use crate::sandbox::Network;

pub struct Call<'a> {
    listener: BorrowedFd<'a>,
    pub(super) id: u64,
    pub number: i32,
    pub thread: i32,
    pub args: [u64; 6],
}

/// An error is one that the call fails with.
pub type Answer = io::Result<Outcome>;

pub enum Outcome {
    /// The kernel carries it out.
    Proceeds,
    Returns(usize),
}

#[derive(PartialEq)]
pub enum Address {
    Internet(SocketAddr),
    /// A whole path with no link in it, or `@` and an abstract name.
    Unix(PathBuf),
    /// It leads to nobody but the kernel.
    Harmless,
    Other,
}

pub fn fail<T>(code: i32) -> io::Result<T> {
    Err(io::Error::from_raw_os_error(code))
}

/// # Safety
/// `value` must be what this request takes.
unsafe fn control<T>(listener: BorrowedFd<'_>, request: libc::Ioctl, value: &mut T) -> io::Result<()> {
    // SAFETY: the caller's promise.
    let result = unsafe { libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(value)) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn answer(listener: BorrowedFd<'_>, id: u64, answer: Answer) {
    let mut reply = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
    match answer {
        Ok(Outcome::Proceeds) => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        Ok(Outcome::Returns(value)) => reply.val = value as i64,
        Err(error) => reply.error = -error.raw_os_error().unwrap_or(libc::EPERM),
    }
    // SAFETY: this is what the request takes. It fails only if the process is gone.
    let _ = unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply) };
}

impl<'a> Call<'a> {
    /// Nothing if its process has died meanwhile.
    pub fn receive(listener: BorrowedFd<'a>) -> Option<Self> {
        // SAFETY: the structure holds only numbers, and is what the request fills.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) }.ok()?;
        Some(Self {
            listener,
            id: notice.id,
            number: notice.data.nr,
            thread: notice.pid as i32,
            args: notice.data.args,
        })
    }

    pub fn answer(self, answer: Answer) {
        self::answer(self.listener, self.id, answer);
    }

    /// Fewer bytes where its memory ends.
    pub fn read(&self, at: u64, size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: size };
        let there = libc::iovec { iov_base: at as _, iov_len: size };
        // SAFETY: `here` is all of `bytes`.
        let read = unsafe { libc::process_vm_readv(self.thread, &here, 1, &there, 1, 0) };
        bytes.truncate(read.try_into().map_err(|_| io::Error::last_os_error())?);
        Ok(bytes)
    }

    pub fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let here = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let there = libc::iovec { iov_base: at as _, iov_len: bytes.len() };
        // SAFETY: the first request takes an id, and fails if the memory may now be another's. The second only reads.
        unsafe { control(self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id }) }?;
        let written = unsafe { libc::process_vm_writev(self.thread, &here, 1, &there, 1, 0) };
        if written < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn words<const N: usize>(&self, at: u64) -> io::Result<[u64; N]> {
        let bytes = self.read(at, 8 * N)?;
        let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)));
        words.try_into().or_else(|_| fail(libc::EFAULT))
    }

    pub fn address(&self, at: u64, size: u64) -> io::Result<Address> {
        let bytes = self.read(at, (size as u32).min(128) as usize)?;
        let Some((family, rest)) = bytes.split_first_chunk() else { return fail(libc::EINVAL) };
        let internet = |ip: Option<IpAddr>| match ip.zip(rest.first_chunk()) {
            Some((ip, port)) => Ok(Address::Internet(SocketAddr::new(ip, u16::from_be_bytes(*port)))),
            None => fail(libc::EINVAL),
        };
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_INET, _) => internet(rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|ip| (*ip).into())),
            (libc::AF_INET6, _) => internet(rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|ip| (*ip).into())),
            (libc::AF_UNSPEC | libc::AF_NETLINK | libc::AF_ALG, _) | (libc::AF_UNIX, []) => Ok(Address::Harmless),
            (libc::AF_UNIX, [0, name @ ..]) => Ok(Address::Unix(up_to_nul(&[b"@", name].concat()).into())),
            (libc::AF_UNIX, path) => Ok(Address::Unix(resolve(&self.locate(libc::AT_FDCWD, up_to_nul(path))?, true))),
            _ => Ok(Address::Other),
        }
    }

    /// The path in this argument, made whole. If it `has_folder`, that is the argument before it.
    pub fn path(&self, argument: usize, has_folder: bool) -> io::Result<PathBuf> {
        let folder = if has_folder { self.args[argument - 1] as i32 } else { libc::AT_FDCWD };
        self.locate(folder, up_to_nul(&self.read(self.args[argument], libc::PATH_MAX as usize)?))
    }

    fn locate(&self, folder: i32, path: &Path) -> io::Result<PathBuf> {
        let link = if folder == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{folder}") };
        Ok(if path.is_absolute() { path.into() } else { fs::read_link(self.entry(&link))?.join(path) })
    }

    /// The caller's user and group, if this thread may not look into it. In a container not even root may look
    /// into a process of another user.
    pub fn stranger(&self) -> Option<(Uid, Gid)> {
        fs::read_link(self.entry("cwd")).err().filter(|error| error.kind() == io::ErrorKind::PermissionDenied)?;
        Some((
            Uid::from_raw(self.field("status", "Uid:", 10).ok()?),
            Gid::from_raw(self.field("status", "Gid:", 10).ok()?),
        ))
    }

    fn entry(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.thread)
    }

    /// The first value after `name` in a file of /proc.
    fn field(&self, file: &str, name: &str, radix: u32) -> io::Result<u32> {
        let text = fs::read(self.entry(file))?;
        let text = String::from_utf8_lossy(&text);
        let value = text
            .lines()
            .find_map(|line| u32::from_str_radix(line.strip_prefix(name)?.split_whitespace().next()?, radix).ok());
        value.map_or_else(|| fail(libc::EIO), Ok)
    }

    pub fn process(&self) -> io::Result<i32> {
        self.field("status", "Tgid:", 10).map(|process| process as i32)
    }

    /// The path of the file in the first argument.
    pub fn open_file(&self) -> io::Result<PathBuf> {
        fs::read_link(self.socket_entry())
    }

    fn socket_entry(&self) -> String {
        self.entry(&format!("fd/{}", self.args[0] as i32))
    }

    /// The inode of the socket in the first argument.
    pub fn inode(&self) -> io::Result<u64> {
        fs::metadata(self.socket_entry()).map(|socket| socket.ino()).or_else(|_| fail(libc::EBADF))
    }

    /// Nothing unless that socket is for TCP or UDP.
    pub fn kind(&self) -> Option<(AddressFamily, SocketType)> {
        let mut name = [0; 32];
        let size = rustix::fs::getxattr(self.socket_entry(), "system.sockprotoname", &mut name[..]).ok()?;
        let name = up_to_nul(&name[..size]).to_str()?;
        let family = if name.ends_with("v6") { AddressFamily::INET6 } else { AddressFamily::INET };
        match name.trim_end_matches("v6") {
            "TCP" | "MPTCP" => Some((family, SocketType::STREAM)),
            "UDP" => Some((family, SocketType::DGRAM)),
            _ => None,
        }
    }

    /// The caller's own socket. Containers forbid that, and there a new one takes its place, without its options.
    pub fn socket(&self, network: &Network) -> io::Result<OwnedFd> {
        let process = Pid::from_raw(self.process()?).map_or_else(|| fail(libc::ESRCH), Ok)?;
        let own = pidfd_open(process, PidfdFlags::empty())
            .and_then(|process| pidfd_getfd(process, self.args[0] as i32, PidfdGetfdFlags::empty()));
        own.or_else(|_| self.replace_socket(network))
    }

    /// Gives the caller a new socket of the same kind, on this network.
    pub fn replace_socket(&self, network: &Network) -> io::Result<OwnedFd> {
        let (family, kind) = self.kind().map_or_else(|| fail(libc::EPERM), Ok)?;
        let socket = network.inside(|| Ok(rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, None)?))?;
        let flags = self.field(&format!("fdinfo/{}", self.args[0] as i32), "flags:", 8)?;
        rustix::fs::fcntl_setfl(&socket, OFlags::from_bits_retain(flags) & OFlags::NONBLOCK)?;
        if kind == SocketType::STREAM {
            rustix::net::sockopt::set_tcp_nodelay(&socket, true)?;
        }
        let mut swap = libc::seccomp_notif_addfd {
            id: self.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: socket.as_raw_fd() as u32,
            newfd: self.args[0] as u32,
            newfd_flags: flags & libc::O_CLOEXEC as u32,
        };
        // SAFETY: this is what the request takes.
        unsafe { control(self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut swap) }.map(|()| socket)
    }
}

fn up_to_nul(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).as_ref()
}

/// With no link in its folder, and if it `follows`, none at its end.
pub fn resolve(path: &Path, follows: bool) -> PathBuf {
    let whole = follows.then(|| path.canonicalize().ok()).flatten();
    whole.or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))).unwrap_or_else(|| path.into())
}

/// A port of 127.0.0.1, as this socket must name it.
pub fn loopback(socket: impl std::os::fd::AsFd, port: u16) -> io::Result<SocketAddr> {
    let address = std::net::Ipv4Addr::LOCALHOST;
    if rustix::net::sockopt::socket_domain(&socket)? == AddressFamily::INET {
        return Ok((address, port).into());
    }
    // This fails once it is bound, and then the connection may.
    let _ = rustix::net::sockopt::set_ipv6_v6only(socket, false);
    Ok((address.to_ipv6_mapped(), port).into())
}
