//! `killpoint bisect`.

use crate::exit::Exit;
use crate::run::Interrupt;

#[derive(clap::Args)]
pub struct Args {}

pub async fn main(_: Args, _: &Interrupt) -> anyhow::Result<Exit> {
    anyhow::bail!("this build has no `bisect`")
}
