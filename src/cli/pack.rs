//! `killpoint pack`.

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("this build has no `pack`")
}
