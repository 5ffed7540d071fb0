//! Processes whose parent has died. Only Linux lets us adopt them.

/// Makes this process the parent of every orphan below it. Without that, a container whose first
/// process reaps nothing would keep each killed group alive as zombies.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Kills every remaining child of this process. Call it only when all groups have ended.
pub fn end_orphans() {
    #[cfg(target_os = "linux")]
    // Killing an orphan hands us its children, so go on for a bounded number of generations.
    for _ in 0..16 {
        use rustix::process::{Signal, WaitOptions, kill_process, waitpid};
        let children = children();
        if children.is_empty() {
            break;
        }
        for child in children {
            if kill_process(child, Signal::KILL).is_ok() {
                let _ = waitpid(Some(child), WaitOptions::empty());
            }
        }
    }
}

#[cfg(target_os = "linux")]
fn children() -> Vec<rustix::process::Pid> {
    let me = std::process::id().to_string();
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
            rustix::process::Pid::from_raw(pid).filter(|_| parent == me)
        })
        .collect()
}
