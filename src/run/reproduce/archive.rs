//! Gzipped tar files that hold nothing but plain files below one folder.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, EntryType, Header};

use crate::support::limits::{PACK, PACK_FILES};

/// The writer keeps to the same bounds as the reader.
fn within_limits(entries: usize, bytes: u64) -> Result<()> {
    ensure!(entries <= PACK_FILES, "it holds more than the limit of {PACK_FILES} files");
    ensure!(bytes <= PACK, "it unpacks to more than the limit of {} GiB", PACK >> 30);
    Ok(())
}

fn mode(is_executable: bool) -> u32 {
    if is_executable { 0o755 } else { 0o644 }
}

/// The same files give the same bytes: no owner or time is kept.
pub struct Writer<W: Write> {
    tar: Builder<GzEncoder<W>>,
    entries: usize,
    bytes: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(file: W) -> Self {
        Self { tar: Builder::new(GzEncoder::new(file, Compression::default())), entries: 0, bytes: 0 }
    }

    pub fn add(&mut self, path: impl AsRef<Path>, content: &[u8], is_executable: bool) -> Result<()> {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes + content.len() as u64);
        within_limits(self.entries, self.bytes)?;
        let mut header = Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(mode(is_executable));
        header.set_mtime(0);
        Ok(self.tar.append_data(&mut header, path, content)?)
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.tar.into_inner()?.finish()?)
    }
}

/// Whether a path stays inside the folder from which it starts.
pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// `folder` must be empty. No link is ever made in it, so no later entry can be led outside.
pub fn unpack(archive: impl Read, folder: &Path) -> Result<()> {
    const DAMAGED: &str = "the archive is damaged or cut short";
    // Headers and long names are no file's content, so the stream has a bound of its own.
    let mut tar = Archive::new(GzDecoder::new(archive).take(PACK + 2048 * PACK_FILES as u64));
    let mut bytes = 0u64;
    for (entry, count) in tar.entries().context(DAMAGED)?.zip(1..) {
        let mut entry = entry.context(DAMAGED)?;
        bytes = bytes.saturating_add(entry.size());
        within_limits(count, bytes)?;
        let name = entry.path().context(DAMAGED)?.into_owned();
        ensure!(stays_inside(&name), "its entry {} lies outside the archive's folder", name.display());
        match entry.header().entry_type() {
            EntryType::Regular => {}
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            _ => bail!("its entry {} is a link or a special file, and a pack has only plain files", name.display()),
        }
        let (path, mode) = (folder.join(&name), mode(entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0)));
        let mut file = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| File::options().write(true).create_new(true).mode(mode).open(&path))
            .with_context(|| format!("cannot unpack {}", name.display()))?;
        io::copy(&mut entry, &mut file).with_context(|| format!("cannot unpack {}: {DAMAGED}", name.display()))?;
    }
    // The checksum comes last.
    io::copy(&mut tar.into_inner(), &mut io::sink()).context(DAMAGED)?;
    Ok(())
}
