//! What a part of Killpoint adds to the pages of a report.

use super::Trial;

/// A part of `report.html` and `report.md`, below the matrix. It brings its own second-level heading,
/// passes foreign text through `escape`, and is left out if its text is empty.
pub trait Section {
    fn add(&mut self, _trial: &Trial) {}
    /// Without scripts. templates/report.css has the classes.
    fn html(&self) -> String;
    fn markdown(&self) -> String;
}
