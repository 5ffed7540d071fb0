//! A file in memory that child processes can open, and that goes with the controller however it ends.

use std::fs::File;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};

pub struct MemoryFile {
    pub file: File,
    pub path: String,
}

impl MemoryFile {
    /// `name` shows in the memory map of a process that has mapped the file.
    pub fn new(name: &str) -> Result<Self> {
        let file = create(name).context("cannot create a file in memory")?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        File::open(&path).context("cannot open a file through /proc")?;
        Ok(Self { file, path })
    }
}

#[cfg(target_os = "linux")]
fn create(name: &str) -> std::io::Result<File> {
    Ok(rustix::fs::memfd_create(name, rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn create(_: &str) -> std::io::Result<File> {
    Err(std::io::ErrorKind::Unsupported.into())
}
