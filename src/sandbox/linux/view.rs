//! A trial's throwaway view of the files. Everything is read-only, and over the folders that hold data lie overlays
//! whose changes stay in memory.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, XattrFlags, setxattr};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use crate::sandbox::process::Scratch;
use crate::sandbox::{Layout, Snapshot};

const UPPER: &str = "upper";

/// These hold programs and no data, so they stay read-only unless the app lies in one.
const SYSTEM: [&str; 12] =
    ["bin", "boot", "dev", "etc", "lib", "lib32", "lib64", "lost+found", "proc", "sbin", "sys", "usr"];

/// Where distributions keep their list of certificates.
const CERTIFICATES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Call it in a new mount namespace. Writes reach what is `real`, and `sockets` work, which through an overlay they
/// would not. Gives the folders that it has overlaid, each with the name of its changes in the last.
pub fn build(layout: &Layout, real: &[PathBuf], sockets: &[PathBuf]) -> Result<(Vec<(PathBuf, String)>, File)> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let keep = |path: &'_ PathBuf| io::Result::Ok((mount::open_tree(CWD, path, flags)?, path.clone()));
    let mut kept = real.iter().map(keep).collect::<io::Result<Vec<_>>>()?;
    set_read_only("/", true)?;
    kept.extend(sockets.iter().flat_map(keep));
    // A thread is named by a write there. It fails only if /proc was read-only before.
    let _ = set_read_only("/proc", false);

    let (needed, tops) = folders(layout)?;
    // The controller's own folder is laid back over these layers at the end.
    let layers = Layers::new(&Scratch::root()?)?;
    let overlaid = Vec::from_iter(tops.into_iter().enumerate().filter_map(|(number, top)| {
        let saved = layout.saved.iter().flat_map(|saved| &saved.changes).find(|(other, _)| *other == top);
        let laid = layers.overlay(number, &top, &needed, saved.map(|(_, changes)| changes));
        laid.inspect_err(|error| tracing::debug!("{} stays read-only: {error}", top.display()))
            .ok()
            .map(|()| (top, format!("{UPPER}{number}")))
    }));
    for (top, _) in layout.saved.iter().flat_map(|saved| &saved.changes) {
        ensure!(overlaid.iter().any(|(other, _)| other == top), "cannot restore what was saved of {}", top.display());
    }
    kept.sort_by(|(_, one), (_, other)| one.cmp(other));
    for (tree, path) in kept {
        mount::move_mount(&tree, "", CWD, &path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
            .with_context(|| format!("cannot keep {}", path.display()))?;
    }
    for (trust, list) in layout.trust.iter().flat_map(|trust| CERTIFICATES.map(|list| (trust, list))) {
        // Most are not there.
        let _ = mount::mount_bind(trust, list);
    }
    Ok((overlaid, layers.folder))
}

/// The folders in which an app is likely to write, and those to overlay. An overlay hides the mounts below it, so
/// each is the highest folder that has none.
fn folders(layout: &Layout) -> io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let table = fs::read("/proc/thread-self/mountinfo")?;
    let table = String::from_utf8_lossy(&table);
    let mounts =
        Vec::from_iter(table.lines().filter_map(|line| line.split(' ').nth(4)).map(|at| at.replace("\\040", " ")));
    let has_mounts = |folder: &Path| mounts.iter().map(Path::new).any(|at| at != folder && at.starts_with(folder));

    let usual = [std::env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()].into_iter().chain(std::env::home_dir());
    let needed = Vec::from_iter(usual.chain(layout.folder.clone()).filter_map(|folder| folder.canonicalize().ok()));
    let others = fs::read_dir("/")?.flatten().filter(|entry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir()) && !SYSTEM.iter().any(|name| entry.file_name() == *name)
    });
    let top = |folder: &Path| folder.ancestors().take_while(|above| !has_mounts(above)).last().map(Path::to_owned);
    let mut tops = Vec::from_iter(others.map(|entry| entry.path()).chain(needed.clone()).filter_map(|it| top(&it)));
    // An ordinary user's overlay cannot change a file of another user or group, so such an app is copied.
    let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let is_foreign = |folder: &&PathBuf| own.0 != 0 && folder.metadata().is_ok_and(|it| (it.uid(), it.gid()) != own);
    tops.retain(|top| !layout.folder.iter().filter(is_foreign).any(|folder| folder.starts_with(top)));
    tops.sort();
    tops.dedup();
    Ok((needed, tops))
}

/// The memory in which the changes are kept.
struct Layers {
    /// Open, since an overlay may come to lie over its path.
    folder: File,
    options: &'static str,
}

impl Layers {
    fn new(at: &Path) -> Result<Self> {
        mount::mount("killpoint", at, "tmpfs", MountFlags::empty(), None)?;
        // An overlay keeps notes in attributes. Only the machine's real root can have it rename a folder.
        let options = match setxattr(at, "trusted.killpoint", b"", XattrFlags::empty()) {
            Ok(()) => "redirect_dir=on",
            Err(_) => setxattr(at, "user.killpoint", b"", XattrFlags::empty())
                .map(|()| "userxattr")
                .context("an ordinary user's overlay needs Linux 6.6")?,
        };
        Ok(Self { folder: File::open(at)?, options })
    }

    fn overlay(&self, number: usize, top: &Path, needed: &[PathBuf], saved: Option<&Snapshot>) -> io::Result<()> {
        // These names need no quoting.
        let name = |file: &File| format!("/proc/thread-self/fd/{}", file.as_raw_fd());
        let lower = File::open(top)?;
        let [upper, work] = [UPPER, "work"].map(|part| format!("{}/{part}{number}", name(&self.folder)));
        fs::create_dir(&work)?;
        // The overlay itself could not copy a folder of another user on the way to those that are needed.
        let ways = needed.iter().flat_map(|folder| folder.ancestors()).filter(|above| above.starts_with(top));
        for folder in std::collections::BTreeSet::from_iter(ways.chain([top])) {
            let (about, copy) =
                (folder.metadata()?, Path::new(&upper).join(folder.strip_prefix(top).unwrap_or(folder)));
            fs::create_dir(&copy)?;
            let _ = chown(&copy, Some(about.uid()), Some(about.gid()));
            fs::set_permissions(&copy, about.permissions())?;
        }
        saved.iter().try_for_each(|saved| saved.restore(upper.as_ref()))?;
        let options = format!("lowerdir={},upperdir={upper},workdir={work},{}", name(&lower), self.options);
        Ok(mount::mount("killpoint", top, "overlay", MountFlags::empty(), &*CString::new(options)?)?)
    }
}

/// With all that is mounted below it.
fn set_read_only(path: impl AsRef<Path>, is_set: bool) -> io::Result<()> {
    const READ_ONLY: u64 = 1;
    let path = CString::new(path.as_ref().as_os_str().as_bytes())?;
    let (attributes, flags): ([u64; 4], _) =
        if is_set { ([READ_ONLY, 0, 0, 0], libc::AT_RECURSIVE) } else { ([0, READ_ONLY, 0, 0], 0) };
    // SAFETY: `attributes` is a `mount_attr`, and both it and the path outlive the call.
    let failed = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    };
    if failed == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
