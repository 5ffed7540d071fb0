//! Finds the port on which the app listens. Many apps ignore `PORT`.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use crate::sandbox::Network;
use crate::sandbox::process::Tree;

const PAUSE: Duration = Duration::from_millis(100);
/// An app may open another port first, so that one counts only after this many looks.
const PATIENCE: usize = 30;
/// The same where its command names the given port.
const LONG_PATIENCE: usize = 600;

/// `given` as soon as it takes a connection, or else a port that one of the app's own processes holds.
pub async fn wait(network: &Network, given: u16, is_named: bool, tree: Tree) -> u16 {
    let mut looks = 0;
    loop {
        if network.connect(given).await.is_ok() {
            return given;
        }
        if let Some(other) = ports_of(tree).into_iter().min() {
            looks += 1;
            if looks > if is_named { LONG_PATIENCE } else { PATIENCE } {
                return other;
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Empty where there is no /proc.
fn ports_of(tree: Tree) -> Vec<u16> {
    const LISTENS: &str = "0A";
    let processes = Vec::from_iter(tree.processes().into_iter().map(|pid| format!("/proc/{}", pid.as_raw_nonzero())));
    let files = processes
        .iter()
        .flat_map(|process| fs::read_dir(format!("{process}/fd")))
        .flatten()
        .flatten()
        .flat_map(|file| fs::read_link(file.path()));
    let own: HashSet<String> = files.map(|file| file.to_string_lossy().into_owned()).collect();
    let tables = ["tcp", "tcp6"]
        .map(|table| processes.iter().find_map(|it| fs::read_to_string(format!("{it}/net/{table}")).ok()));
    let port = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [_, address, _, LISTENS, _, _, _, _, _, inode, ..] if own.contains(&format!("socket:[{inode}]")) => {
            u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok()
        }
        _ => None,
    };
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(port).collect()
}
