//! A message's recipients as its envelope has them. The headers only say in which role.

use serde_json::Value;

use crate::support::value::{self, Object};

/// Drops the addresses that will not get the message, and adds the hidden ones to `bcc`.
pub fn address(payload: &mut Object, recipients: &[String]) {
    let is = |shown: &Value, recipient: &str| value::text(shown).eq_ignore_ascii_case(recipient);
    let mut roles = ["to", "cc", "bcc"].map(|role| {
        let mut shown = payload.get(role).and_then(Value::as_array).cloned().unwrap_or_default();
        shown.retain(|shown| recipients.iter().any(|recipient| is(shown, recipient)));
        (role, shown)
    });
    for recipient in recipients {
        if !roles.iter().flat_map(|(_, shown)| shown).any(|shown| is(shown, recipient)) {
            roles[2].1.push(recipient.as_str().into());
        }
    }
    for (role, shown) in roles {
        if !shown.is_empty() || payload.contains_key(role) {
            payload.insert(role.to_owned(), shown.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_envelope_decides_who_gets_a_message() {
        let mut payload = json!({"to": ["Ada@x.test", "bob@x.test"]}).as_object().unwrap().clone();
        super::address(&mut payload, &["ada@x.test", "eve@x.test", "eve@x.test"].map(String::from));
        assert_eq!(json!(payload), json!({"to": ["Ada@x.test"], "bcc": ["eve@x.test"]}));
    }
}
