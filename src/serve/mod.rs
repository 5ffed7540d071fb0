//! The worker that stands in for an app that is a server.

pub async fn work() -> anyhow::Result<()> {
    anyhow::bail!("this build cannot drive a server")
}
