//! The files beside `report.json`. Each is drawn from the report alone.

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::{Header, Trial};

/// In the order of [`all`].
pub const FILES: &[&str] = &[];

/// Sees each trial once and in order, so that no view needs a whole report in memory.
pub trait View {
    fn add(&mut self, trial: &Trial) -> Result<()>;
    fn finish(self: Box<Self>, file: &mut dyn Write) -> Result<()>;
}

/// `scratch` is a folder for temporary files.
pub fn all<'a>(_header: &'a Header, _scratch: &Path) -> Result<Vec<Box<dyn View + 'a>>> {
    Ok(Vec::new())
}
