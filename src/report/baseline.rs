//! `baseline.json`: what the gate needs of a report, in a form to commit and review.
