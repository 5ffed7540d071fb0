//! The user's browser is outside the sandbox, and a page can call a vendor or a real server by itself. So each of the
//! app's replies tells the browser to refuse that, and to report it.

use hyper::header::{CONTENT_SECURITY_POLICY, HeaderMap, HeaderValue};

use crate::support::console::warn;
use crate::support::{text, value};

/// Where the browser reports to.
pub const REPORTS: &str = "/killpoint/refused";

/// A page still loads its scripts, styles and pictures from anywhere. A policy of the app's own holds too.
pub fn put_up(headers: &mut HeaderMap) {
    let own = "'self' data: blob:";
    let policy = format!("connect-src {own}; frame-src {own}; form-action 'self'; report-uri {REPORTS}");
    headers.append(CONTENT_SECURITY_POLICY, HeaderValue::from_str(&policy).expect("the policy is plain text"));
}

pub fn tell(report: &[u8]) {
    let report = value::parse(report).unwrap_or_default();
    let address = reqwest::Url::parse(&value::text(&report["csp-report"]["blocked-uri"]));
    // The rest of an address may hold a key.
    let origin = address.map_or("another host".to_owned(), |address| address.origin().ascii_serialization());
    warn(text::line(&format!(
        "your browser refused the page's own request to {origin}. Only what the app's server sends can be tested"
    )));
}
