//! The server's side of a TLS handshake, under whatever name the client asks for.

use std::io;

use tokio_rustls::{LazyConfigAcceptor, rustls};

use super::authority::Authority;
use super::caller::{Caller, Stream, Target};

/// The first byte of a handshake.
pub const HANDSHAKE: u8 = 0x16;

/// Learns the target's host. A failure is reported before nothing is returned.
pub async fn accept(stream: Stream, target: &mut Target, caller: &Caller) -> Option<Stream> {
    let error = match handshake(stream, target, caller).await {
        Ok(stream) => return Some(stream),
        Err(error) => error,
    };
    let advice = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::NoApplicationProtocol) => "the client speaks only HTTP/2 or gRPC, and the world does not",
        Some(rustls::Error::AlertReceived(_) | rustls::Error::DecryptError) => {
            "the client does not trust the run's certificate authority"
        }
        _ if matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::Other) => {
            "the client broke the protocol"
        }
        _ => {
            caller.abandoned(target.host.clone()?).await;
            return None;
        }
    };
    caller.garbled(target, &format!("in the TLS handshake, {advice} ({error})")).await;
    None
}

async fn handshake(stream: Stream, target: &mut Target, caller: &Caller) -> io::Result<Stream> {
    let start = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
    // A client that was given an address sends no name.
    let asked = start.client_hello().server_name().map(str::to_ascii_lowercase);
    let host = asked.or_else(|| caller.complete(target).host).unwrap_or_else(|| "localhost".to_owned());
    let server = Authority::of_this_run().and_then(|authority| authority.server(&host));
    target.host = Some(host);
    Ok(Box::new(start.into_stream(server.map_err(io::Error::other)?).await?))
}
