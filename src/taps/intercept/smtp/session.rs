//! The server's side of an SMTP dialogue, a line at a time, with no input or output of its own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::limits;

/// What the server does after a line.
#[derive(Debug, PartialEq)]
pub enum Turn {
    Listen,
    Say(&'static str),
    /// The client has logged in, with these secrets.
    LogIn(Vec<String>),
    StartTls,
    /// A whole message has arrived, and the client waits to hear whether it is accepted.
    Submit(Mail),
    Quit,
    /// The dialogue cannot go on. The reason never quotes the client, whose line may hold a password.
    Fail(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Mail {
    /// The envelope, which decides who gets the message.
    pub recipients: Vec<String>,
    pub data: Vec<u8>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Awaiting {
    #[default]
    Greeting,
    Command,
    User,
    Secret,
    Data,
}

#[derive(Default)]
pub struct Session {
    encrypted: bool,
    awaiting: Awaiting,
    mail: Option<Mail>,
}

const OK: Turn = Turn::Say("250 OK");
const OUT_OF_ORDER: Turn = Turn::Say("503 Bad sequence of commands");

impl Session {
    pub fn new(encrypted: bool) -> Self {
        Self { encrypted, ..Self::default() }
    }

    pub fn is_in_message(&self) -> bool {
        self.awaiting == Awaiting::Data
    }

    /// Where to cut a line. One that is cut there always fails.
    pub fn longest_line(&self) -> usize {
        if self.is_in_message() { limits::REQUEST_BODY + 1 } else { limits::LINE }
    }

    /// `line` includes its line ending, and lacks one only if it was cut at the limit.
    pub fn hear(&mut self, line: &[u8]) -> Turn {
        match self.awaiting {
            Awaiting::Data => self.data(line),
            _ if !line.ends_with(b"\n") => Turn::Fail("a command was too long".to_owned()),
            Awaiting::User => self.ask(Awaiting::Secret, "334 UGFzc3dvcmQ6"),
            Awaiting::Secret => self.log_in(&String::from_utf8_lossy(line)),
            Awaiting::Greeting | Awaiting::Command => self.command(String::from_utf8_lossy(line).trim()),
        }
    }

    fn ask(&mut self, awaiting: Awaiting, reply: &'static str) -> Turn {
        self.awaiting = awaiting;
        Turn::Say(reply)
    }

    fn command(&mut self, line: &str) -> Turn {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        match verb.to_ascii_uppercase().as_str() {
            verb @ ("EHLO" | "HELO") => {
                self.mail = None;
                let offer = match (verb, self.encrypted) {
                    ("HELO", _) => "250 killpoint",
                    (_, true) => "250-killpoint\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN LOGIN XOAUTH2",
                    _ => {
                        "250-killpoint\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250-STARTTLS\r\n250 AUTH PLAIN LOGIN XOAUTH2"
                    }
                };
                self.ask(Awaiting::Command, offer)
            }
            "QUIT" => Turn::Quit,
            "NOOP" => OK,
            "RSET" => {
                self.mail = None;
                OK
            }
            "VRFY" => Turn::Say("252 Cannot verify"),
            "STARTTLS" | "AUTH" | "MAIL" | "RCPT" | "DATA" if self.awaiting == Awaiting::Greeting => OUT_OF_ORDER,
            "STARTTLS" if self.encrypted => OUT_OF_ORDER,
            "STARTTLS" => Turn::StartTls,
            "AUTH" => self.authenticate(rest),
            "MAIL" if self.mail.is_some() => OUT_OF_ORDER,
            "MAIL" if address(rest, "FROM:").is_none() => Turn::Fail("MAIL had no `FROM:<address>`".to_owned()),
            "MAIL" => {
                self.mail = Some(Mail::default());
                OK
            }
            "RCPT" => self.recipient(rest),
            "DATA" if self.mail.as_ref().is_none_or(|mail| mail.recipients.is_empty()) => OUT_OF_ORDER,
            "DATA" => self.ask(Awaiting::Data, "354 End with a line that holds only a dot"),
            _ => Turn::Fail("a line was no SMTP command that the world knows".to_owned()),
        }
    }

    fn authenticate(&mut self, rest: &str) -> Turn {
        let mut words = rest.split_whitespace();
        match (words.next().unwrap_or_default().to_ascii_uppercase().as_str(), words.next()) {
            ("LOGIN", None) => self.ask(Awaiting::User, "334 VXNlcm5hbWU6"),
            ("LOGIN", Some(_user)) => self.ask(Awaiting::Secret, "334 UGFzc3dvcmQ6"),
            ("PLAIN" | "XOAUTH2", None) => self.ask(Awaiting::Secret, "334 "),
            ("PLAIN" | "XOAUTH2", Some(secret)) => self.log_in(secret),
            _ => Turn::Fail("AUTH used a mechanism other than PLAIN, LOGIN and XOAUTH2".to_owned()),
        }
    }

    /// In each mechanism the secret is the last part. A client's debug log shows it encoded.
    fn log_in(&mut self, encoded: &str) -> Turn {
        self.awaiting = Awaiting::Command;
        let decoded = STANDARD.decode(encoded.trim()).unwrap_or_default();
        let decoded = String::from_utf8_lossy(&decoded);
        let last = decoded.trim_end_matches('\u{1}').rsplit(['\0', '\u{1}']).next().unwrap_or_default();
        Turn::LogIn(vec![encoded.trim().to_owned(), last.trim_start_matches("auth=Bearer ").to_owned()])
    }

    fn recipient(&mut self, rest: &str) -> Turn {
        match (&mut self.mail, address(rest, "TO:").filter(|address| !address.is_empty())) {
            (None, _) => OUT_OF_ORDER,
            (_, None) => Turn::Fail("RCPT had no `TO:<address>`".to_owned()),
            (Some(mail), _) if mail.recipients.len() >= limits::RECIPIENTS => {
                Turn::Fail(format!("a message had more recipients than the limit of {}", limits::RECIPIENTS))
            }
            (Some(mail), Some(address)) => {
                mail.recipients.push(address.to_owned());
                OK
            }
        }
    }

    fn data(&mut self, line: &[u8]) -> Turn {
        let data = &mut self.mail.get_or_insert_default().data;
        if line == b".\r\n" && (data.is_empty() || data.ends_with(b"\r\n")) {
            self.awaiting = Awaiting::Command;
            return Turn::Submit(self.mail.take().unwrap_or_default());
        }
        if data.len() + line.len() > limits::REQUEST_BODY {
            return Turn::Fail(format!("a message was larger than the limit of {} MiB", limits::REQUEST_BODY >> 20));
        }
        // The client doubles a dot at the start of a line.
        data.extend(line.strip_prefix(b".").unwrap_or(line));
        Turn::Listen
    }
}

/// The address in `FROM:<address> PARAMETERS`.
fn address<'a>(argument: &'a str, label: &str) -> Option<&'a str> {
    let (given, path) = argument.trim_start().split_at_checked(label.len())?;
    let (address, _parameters) = path.trim_start().strip_prefix('<')?.split_once('>')?;
    given.eq_ignore_ascii_case(label).then_some(address)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::*;

    const OPENING: &str =
        "EHLO a\r\nAUTH LOGIN\r\nYQ==\r\nYg==\r\nMAIL FROM:<a@x.test>\r\nRCPT TO:<b@x.test>\r\nDATA\r\n";

    /// The turns up to the one that ends the dialogue.
    fn hear(bytes: &[u8]) -> Vec<Turn> {
        let (mut session, mut turns) = (Session::new(false), Vec::new());
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            turns.push(session.hear(line));
            if matches!(turns.last(), Some(Turn::Fail(_) | Turn::Quit | Turn::StartTls)) {
                break;
            }
        }
        turns
    }

    fn submitted(bytes: &[u8]) -> Vec<Mail> {
        hear(bytes)
            .into_iter()
            .filter_map(|turn| if let Turn::Submit(mail) = turn { Some(mail) } else { None })
            .collect()
    }

    #[test]
    fn a_message_past_the_limit_fails() {
        let turns = hear(format!("{OPENING}{}\r\n.\r\n", "x".repeat(limits::REQUEST_BODY)).as_bytes());
        assert_eq!(turns.last(), Some(&Turn::Fail("a message was larger than the limit of 4 MiB".to_owned())));
    }

    #[test]
    fn each_mechanism_gives_up_its_secret() {
        for (mechanism, plain) in
            [("PLAIN", "\0ada\0open sesame"), ("XOAUTH2", "user=a\u{1}auth=Bearer open sesame\u{1}\u{1}")]
        {
            let encoded = STANDARD.encode(plain);
            let turns = hear(format!("EHLO a\r\nAUTH {mechanism} {encoded}\r\n").as_bytes());
            assert_eq!(turns[1], Turn::LogIn(vec![encoded, "open sesame".to_owned()]));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_arrives_as_it_was_and_only_with_its_final_dot(
            lines in prop::collection::vec(r"\.{0,2}(QUIT|[a é.\r]{0,4})", 0..8),
            cut in any::<Index>(),
        ) {
            let text: String = lines.iter().map(|line| format!("{line}\r\n")).collect();
            let dot = |line: &String| if line.starts_with('.') { "." } else { "" };
            let stuffed: String = lines.iter().map(|line| format!("{}{line}\r\n", dot(line))).collect();
            let wire = format!("{OPENING}{stuffed}.\r\n").into_bytes();
            prop_assert_eq!(submitted(&wire), [Mail { recipients: vec!["b@x.test".to_owned()], data: text.into() }]);
            prop_assert!(submitted(&wire[..cut.index(wire.len())]).is_empty());
        }

        #[test]
        fn a_damaged_dialogue_is_always_answered_and_submits_nothing_unaddressed(
            at in any::<Index>(),
            cut in 0..20_usize,
            put in prop::collection::vec(prop_oneof![any::<u8>(), select(b"\r\n.<>: ".to_vec())], 0..8),
        ) {
            let mut wire = format!("{OPENING}To: b@x.test\r\n\r\nHi\r\n.\r\nRSET\r\n{OPENING}.\r\nQUIT\r\n").into_bytes();
            let at = at.index(wire.len());
            wire.splice(at..wire.len().min(at + cut), put);
            let mut in_data = false;
            for turn in hear(&wire) {
                match turn {
                    Turn::Listen => prop_assert!(in_data),
                    Turn::Submit(mail) => prop_assert!(std::mem::take(&mut in_data) && !mail.recipients.is_empty()),
                    Turn::Say(reply) => in_data = reply.starts_with("354"),
                    _ => {}
                }
            }
        }
    }
}
