//! Builds the preloaded library, and rebuilds when a file is added to an embedded folder, which the
//! embedding macro cannot notice.

use std::env::var;
use std::error::Error;
use std::fs;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    for folder in ["scenarios", "workers", "lockfiles", "starters", "preload"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    let library = Path::new(&var("OUT_DIR")?).join("preload.so");
    let target = ["OS", "ENV", "POINTER_WIDTH"].map(|part| var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    if target != ["linux", "gnu", "64"] {
        return Ok(fs::write(library, "")?);
    }
    let mut sources: Vec<_> =
        fs::read_dir("preload")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    let mut compiler = cc::Build::new().opt_level(2).debug(false).pic(true).try_get_compiler()?.to_command();
    // Fortified headers define some of the functions that the library wraps.
    compiler.args(["-shared", "-std=gnu11", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-fvisibility=hidden", "-o"]);
    let output = compiler.arg(library).args(sources).args(["-ldl", "-lpthread"]).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    said.lines().for_each(|line| println!("cargo::warning={line}"));
    if output.status.success() { Ok(()) } else { Err("the preloaded library does not compile".into()) }
}
