//! Gives Go programs the world's time. They read the clock through the vDSO, the kernel's code in every process, and
//! not through libc. So as one starts, its own copy of that code is replaced with some that adds an offset.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

/// The note that Go's linker leaves near the start of a program. preload/attach.c knows it too.
const NOTE: &[u8] = b"\x04\0\0\0Go\0\0";
const START: usize = 16 << 10;
/// In the list that the kernel gives a new program, the entry for the vDSO's address.
const VDSO: u64 = 33;

/// For the processes of one worker, or of the hooks.
#[derive(Default)]
pub struct GoClock(Mutex<State>);

#[derive(Default)]
struct State {
    /// Nanoseconds to add to the wall clock and to the monotonic one.
    offsets: [i64; 2],
    programs: Vec<Program>,
    was_used: bool,
}

struct Program {
    process: i32,
    /// It reads and writes nothing once the process has ended, or runs another program.
    memory: File,
    offsets_at: u64,
}

/// Where things lie in the vDSO, which is the same in every process.
struct Patch {
    /// It begins with the two offsets.
    code: &'static [u8],
    at: u64,
    /// Each function's place, and that of its replacement.
    jumps: Vec<(u64, u64)>,
}

impl Program {
    fn set(&self, offsets: [i64; 2]) -> bool {
        self.memory.write_all_at(offsets.map(i64::to_ne_bytes).as_flattened(), self.offsets_at).is_ok()
    }
}

impl GoClock {
    /// Does nothing unless it is a Go program that has yet to read the clock.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(super) fn enlist(&self, process: i32) -> Option<()> {
        self.read::<1>(process, None).is_none().then_some(())?;
        let (entry, mut start) = (|name| format!("/proc/{process}/{name}"), vec![0; START]);
        File::open(entry("exe")).ok()?.read_at(&mut start, 0).ok()?;
        memchr::memmem::find(&start, NOTE)?;
        let (patch, list) = (patch()?, fs::read(entry("auxv")).ok()?);
        let words = Vec::from_iter(list.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)));
        let [_, base] = *words.as_chunks().0.iter().find(|[kind, _]| *kind == VDSO)?;
        let memory = File::options().read(true).write(true).open(entry("mem")).ok()?;
        memory.write_all_at(patch.code, base + patch.at).ok()?;
        for (from, to) in patch.jumps {
            let distance = (patch.at + to).wrapping_sub(from + 5) as u32;
            memory.write_all_at(&[&[0xe9][..], &distance.to_le_bytes()].concat(), base + from).ok()?;
        }
        let (mut state, program) = (self.0.lock().unwrap(), Program { process, memory, offsets_at: base + patch.at });
        program.set(state.offsets).then_some(())?;
        state.programs.retain(|other| other.process != process);
        state.programs.push(program);
        state.was_used = true;
        Some(())
    }

    pub(super) fn set(&self, offsets: [i64; 2]) {
        let mut state = self.0.lock().unwrap();
        state.offsets = offsets;
        state.programs.retain(|program| program.set(offsets));
    }

    pub(super) fn has(&self, process: i32) -> bool {
        self.read::<1>(process, None).is_some()
    }

    pub(super) fn processes(&self) -> Vec<i32> {
        self.0.lock().unwrap().programs.iter().map(|program| program.process).collect()
    }

    pub(super) fn was_used(&self) -> bool {
        self.0.lock().unwrap().was_used
    }

    /// Numbers in the memory of one of its programs.
    pub(super) fn read<const N: usize>(&self, process: i32, at: Option<u64>) -> Option<[i64; N]> {
        let (state, mut bytes) = (self.0.lock().unwrap(), [[0; 8]; N]);
        let program = state.programs.iter().find(|program| program.process == process)?;
        program.memory.read_exact_at(bytes.as_flattened_mut(), at.unwrap_or(program.offsets_at)).ok()?;
        Some(bytes.map(i64::from_ne_bytes))
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
std::arch::global_asm!(include_str!("go.s"));

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn patch() -> Option<Patch> {
    unsafe extern "C" {
        static killpoint_go_start: u8;
        static killpoint_go_clock_gettime: u8;
        static killpoint_go_gettimeofday: u8;
        static killpoint_go_time: u8;
        static killpoint_go_end: u8;
    }
    let start = &raw const killpoint_go_start;
    let place = |label: *const u8| (label.addr() - start.addr()) as u64;
    let functions = [
        (c"__vdso_clock_gettime", &raw const killpoint_go_clock_gettime),
        (c"__vdso_gettimeofday", &raw const killpoint_go_gettimeofday),
        (c"__vdso_time", &raw const killpoint_go_time),
    ];
    // SAFETY: the labels enclose go.s, and a vDSO begins with an ELF header. Both are there for as long as the process.
    unsafe {
        let base = libc::getauxval(VDSO);
        let header = (base as *const libc::Elf64_Ehdr).as_ref()?;
        let library = libc::dlopen(c"linux-vdso.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        (!library.is_null()).then_some(())?;
        let jump = |(name, label): &(&std::ffi::CStr, *const u8)| {
            Some(((libc::dlsym(library, name.as_ptr()) as u64).checked_sub(base)?, place(*label)))
        };
        let code = std::slice::from_raw_parts(start, place(&raw const killpoint_go_end) as usize);
        // The code takes the place of the table of sections, which no running program reads.
        (code.len() <= usize::from(header.e_shnum) * usize::from(header.e_shentsize)).then_some(())?;
        Some(Patch { code, at: header.e_shoff, jumps: functions.iter().map(jump).collect::<Option<_>>()? })
    }
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn patch() -> Option<Patch> {
    None
}
