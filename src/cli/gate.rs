//! `--baseline`: a run as a gate.
