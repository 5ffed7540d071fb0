//! A port that is this server's alone.

use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use crate::sandbox::Network;
use crate::support::value::Object;

/// Below the ports that the kernel hands out, one of which it could give away before the server binds it.
const RANGE: Range<u16> = 20_000..32_000;
const TRIES: usize = 100;

pub struct Port {
    pub number: u16,
    /// The same number in UDP keeps other workers off the port while the server starts.
    _reservation: Option<UdpSocket>,
}

impl Port {
    pub fn take(network: &Network, fixed: Option<u16>) -> Result<Self> {
        let port = network.inside(|| Ok(Self::find(fixed)))??;
        network.claim(port.number);
        Ok(port)
    }

    fn find(fixed: Option<u16>) -> Result<Self> {
        if let Some(number) = fixed {
            // Whatever listens there may be the real app, with real keys, so it must get no request.
            ensure!(is_free(number), "port {number} is in use: stop what listens there, or leave `port` out");
            return Ok(Self { number, _reservation: None });
        }
        let reserve = |_| {
            let number = rand::random_range(RANGE);
            let reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            is_free(number).then_some(Self { number, _reservation: Some(reservation) })
        };
        (0..TRIES).find_map(reserve).context("found no free port for the server")
    }

    /// Makes it `{ports.NAME}` in a scope.
    pub fn named(self, name: &str, scope: &mut Object) -> Self {
        scope.entry("ports").or_insert_with(|| Object::new().into())[name] = self.number.into();
        self
    }

    /// The port of a process in a scope, or 0 if it has none.
    pub fn of(name: &str, scope: &Object) -> u16 {
        scope.get("ports").and_then(|ports| ports[name].as_u64()?.try_into().ok()).unwrap_or_default()
    }
}

fn is_free(port: u16) -> bool {
    let address = (Ipv4Addr::LOCALHOST, port);
    let can_bind = TcpListener::bind(address).is_ok();
    // macOS lets this bind succeed beside a listener on every address.
    can_bind && TcpStream::connect(address).is_err()
}
