//! The points that a search tried.

use super::Section;
use crate::report::Header;

pub fn section(_header: &Header) -> Option<Box<dyn Section + '_>> {
    None
}
