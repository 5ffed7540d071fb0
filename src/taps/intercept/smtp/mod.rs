//! SMTP as a boundary. A whole message becomes one request, and its answer becomes the final reply.

mod envelope;
mod session;

use hyper::Method;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use self::session::{Mail, Session, Turn};
use super::caller::{Caller, Stream, Target};
use super::rules::Expected;
use super::tls;
use crate::spec::scenario::Route;
use crate::world::{Answer, Reply, Request, mime};

pub async fn serve(stream: Stream, target: Target, caller: &Caller) {
    converse(stream, caller.complete(&target), caller).await;
}

/// Returns when the connection is to close. A client that hangs up has submitted nothing since its last dot.
async fn converse(mut stream: Stream, mut target: Target, caller: &Caller) -> Option<()> {
    let encrypted = target.expected == Expected::Smtps;
    if encrypted {
        stream = tls::accept(stream, &mut target, caller).await?;
    }
    let (mut stream, mut session) = (BufReader::new(stream), Session::new(encrypted));
    say(&mut stream, "220 killpoint ESMTP").await?;
    loop {
        let (mut line, longest) = (Vec::new(), session.longest_line());
        // A client that takes this port for one of TLS sends no line, and would wait for ever.
        let is_tls = !session.is_in_message() && stream.fill_buf().await.ok()?.first() == Some(&tls::HANDSHAKE);
        if !is_tls {
            (&mut stream).take(longest as u64).read_until(b'\n', &mut line).await.ok()?;
            if !line.ends_with(b"\n") && line.len() < longest {
                return None;
            }
        }
        let turn = if is_tls { Turn::Fail("TLS began without STARTTLS".to_owned()) } else { session.hear(&line) };
        let reply = match turn {
            Turn::Listen => continue,
            Turn::Say(reply) => Ok(reply.to_owned()),
            Turn::LogIn(secrets) => {
                crate::support::secrets::learn_sent(secrets);
                Ok("235 Authenticated".to_owned())
            }
            Turn::StartTls => {
                say(&mut stream, "220 Ready for TLS").await?;
                stream = BufReader::new(tls::accept(stream.into_inner(), &mut target, caller).await?);
                session = Session::new(true);
                continue;
            }
            Turn::Submit(mail) => match request(&mail, &target) {
                Ok(request) => match caller.ask(request).await? {
                    Answer::Whole(reply) => Ok(final_reply(&reply)),
                    // Half a reply would still begin with its code, so it is lost whole.
                    Answer::Cut(_) => return None,
                },
                Err(why) => Err(format!("a message was malformed: {why}")),
            },
            Turn::Quit => return say(&mut stream, "221 Bye").await,
            Turn::Fail(why) => Err(why),
        };
        match reply {
            Ok(reply) => say(&mut stream, &reply).await?,
            Err(why) => {
                caller.garbled(&target, &format!("in SMTP, {why}")).await;
                return say(&mut stream, &format!("554 {}", crate::support::text::line(&why))).await;
            }
        }
    }
}

async fn say(stream: &mut BufReader<Stream>, reply: &str) -> Option<()> {
    stream.write_all(format!("{reply}\r\n").as_bytes()).await.ok()?;
    stream.flush().await.ok()
}

fn request(mail: &Mail, target: &Target) -> Result<Request, String> {
    let mut payload = mime::payload(&mail.data)?;
    envelope::address(&mut payload, &mail.recipients);
    Ok(Request {
        method: Method::from_bytes(Route::SMTP.as_bytes()).map_err(|error| error.to_string())?,
        host: Some(target.host.clone().unwrap_or_else(|| "localhost".to_owned())),
        uri: hyper::Uri::from_static("/"),
        headers: hyper::HeaderMap::new(),
        body: Some(Value::from(payload).to_string().into()),
    })
}

/// What HTTP would have a client try again is temporary here too.
fn final_reply(reply: &Reply) -> String {
    let code = match reply.status {
        200..300 => 250,
        408 | 429 | 500.. => 451,
        _ => 550,
    };
    let text = String::from_utf8_lossy(&reply.body);
    format!("{code} {}", crate::support::text::clip(&crate::support::text::line(text.trim_matches('"')), 400))
}
