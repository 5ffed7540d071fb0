//! Rebuilds when a file is added to an embedded folder, which the embedding macro cannot notice.

fn main() {
    for folder in ["scenarios", "workers", "lockfiles", "starters"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
