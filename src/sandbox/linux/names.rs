//! The trial's name server. A name gets an address that stands in for it, unless `leave_alone` names it.

use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs, UdpSocket};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Duration;

use indexmap::IndexSet;

use crate::sandbox::opening::{Opening, THIS_MACHINE, host_of};

/// 198.18.0.0/15 is reserved for tests, so these lead nowhere.
const FIRST_STAND_IN: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const STAND_INS: usize = 1 << 16;
const PATIENCE: Duration = Duration::from_secs(5);

const HEADER: usize = 12;
const A: u16 = 1;
const AAAA: u16 = 28;

static SETTINGS: LazyLock<String> = LazyLock::new(|| std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default());

#[derive(Default)]
pub struct Names {
    /// In the order of their stand-ins.
    asked: Mutex<IndexSet<String>>,
    /// The real addresses of names that are left alone.
    real: Mutex<IndexSet<(IpAddr, String)>>,
    is_seeded: OnceLock<()>,
}

impl Names {
    /// The name that an address stands in for, or else the address.
    pub fn host(&self, address: IpAddr) -> String {
        let IpAddr::V4(four) = address.to_canonical() else { return host_of(address) };
        let asked = self.asked.lock().unwrap();
        asked.get_index(four.to_bits().wrapping_sub(FIRST_STAND_IN) as usize).cloned().unwrap_or(host_of(address))
    }

    pub fn is_left_alone(&self, address: IpAddr, port: u16, openings: &[Opening]) -> bool {
        // The app may find a name in /etc/hosts, and never ask.
        self.is_seeded.get_or_init(|| {
            let names = openings.iter().filter_map(Opening::host).filter(|host| !host.starts_with('*'));
            names.for_each(|name| drop(self.look_up(name)));
        });
        let real = self.real.lock().unwrap();
        let names = real.iter().filter(|(known, _)| *known == address.to_canonical()).map(|(_, name)| name.clone());
        names.chain([host_of(address)]).any(|name| openings.iter().any(|opening| opening.opens(&name, Some(port))))
    }

    fn look_up(&self, name: &str) -> Vec<IpAddr> {
        let found = Vec::from_iter((name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()));
        self.real.lock().unwrap().extend(found.iter().map(|address| (*address, name.to_owned())));
        found
    }

    /// Nothing if this is no question.
    pub fn answer(&self, query: &[u8], openings: &[Opening]) -> Option<Vec<u8>> {
        let (name, kind, end) = question(query)?;
        // A resolver may try a name with each of its search domains first.
        let bare = setting("search").filter_map(|domain| name.strip_suffix(domain)?.strip_suffix('.'));
        let forms = Vec::from_iter([&*name].into_iter().chain(bare));
        let machine = rustix::system::uname().nodename().to_string_lossy().to_ascii_lowercase();
        let left_alone = forms.iter().find(|form| openings.iter().any(|opening| opening.opens(form, None)));
        let addresses = match left_alone {
            _ if forms.iter().any(|form| *form == machine || form.rsplit('.').next() == Some(THIS_MACHINE)) => {
                vec![Ipv4Addr::LOCALHOST.into()]
            }
            Some(name) if [A, AAAA].contains(&kind) => self.look_up(name),
            Some(_) => return forward(query),
            None if kind == A => {
                let mut asked = self.asked.lock().unwrap();
                let number = (asked.len() < STAND_INS).then(|| asked.insert_full(name.clone()).0)?;
                vec![Ipv4Addr::from_bits(FIRST_STAND_IN + number as u32).into()]
            }
            None => Vec::new(),
        };
        Some(reply(&query[..end], kind, &addresses))
    }
}

fn setting(key: &'static str) -> impl Iterator<Item = &'static str> {
    SETTINGS.lines().filter_map(move |line| line.strip_prefix(key)).flat_map(str::split_whitespace)
}

/// Has the machine's own name server answer, as for the SRV record of a database.
fn forward(query: &[u8]) -> Option<Vec<u8>> {
    let server: IpAddr = setting("nameserver").find_map(|address| address.parse().ok())?;
    let socket = UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
    socket.connect((server, 53)).and(socket.set_read_timeout(Some(PATIENCE))).and_then(|()| socket.send(query)).ok()?;
    let mut reply = vec![0; 4096];
    let size = socket.recv(&mut reply).ok()?;
    Some(reply[..size].to_vec())
}

/// The name that is asked for, the kind of record, and where the question ends.
fn question(query: &[u8]) -> Option<(String, u16, usize)> {
    let (mut labels, mut at) = (Vec::new(), HEADER);
    while let size @ 1.. = usize::from(*query.get(at)?) {
        labels.push(String::from_utf8_lossy(query.get(at + 1..at + 1 + size)?).to_ascii_lowercase());
        at += 1 + size;
    }
    let [high, low, _, _] = *query.get(at + 1..)?.first_chunk()?;
    Some((labels.join("."), u16::from_be_bytes([high, low]), at + 5))
}

fn reply(question: &[u8], kind: u16, addresses: &[IpAddr]) -> Vec<u8> {
    let records = Vec::from_iter(addresses.iter().filter_map(|address| match (address, kind) {
        (IpAddr::V4(four), A) => Some(four.octets().to_vec()),
        (IpAddr::V6(six), AAAA) => Some(six.octets().to_vec()),
        _ => None,
    }));
    // Twelve fit the smallest buffer.
    let records = &records[..records.len().min(12)];
    let mut reply =
        [&question[..2], &[0x81, 0x80, 0, 1, 0, records.len() as u8, 0, 0, 0, 0], &question[HEADER..]].concat();
    for record in records {
        // The question's name and kind, the class IN, and a life of a minute.
        reply.extend([0xc0, HEADER as u8, 0, kind as u8, 0, 1, 0, 0, 0, 60, 0, record.len() as u8]);
        reply.extend(record);
    }
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_gets_its_own_stand_in_and_a_broken_question_gets_nothing() {
        let names = Names::default();
        let query = |name: &[u8]| [b"id\x01\0\0\x01\0\0\0\0\0\0", name, b"\x04test\0\0\x01\0\x01"].concat();
        let address = |name| IpAddr::from(*names.answer(&query(name), &[]).unwrap().last_chunk::<4>().unwrap());
        let (pay, mail) = (address(b"\x03PAY"), address(b"\x04mail"));
        assert_eq!([names.host(pay), names.host(mail)], ["pay.test", "mail.test"]);
        assert_eq!(address(b"\x03pay"), pay);
        assert!((0..query(b"\x03pay").len()).all(|size| names.answer(&query(b"\x03pay")[..size], &[]).is_none()));
    }
}
