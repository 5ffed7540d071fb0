//! Boundaries: whatever an app does that can be held just before it and just after it. Each kind is
//! one module that turns its protocol into an [`Exchange`]. The trial knows nothing else about it.

pub mod commit;
mod exchange;
pub mod http;
mod refusal;

pub use exchange::{Access, Applied, Arrival, Context, Ending, Exchange, Inbox, Sender, Wait};

/// What each kind says of its boundaries, by a name or the beginning of one.
const DECLARED: &[&[(&str, Access)]] = &[http::ACCESS];

/// A boundary that declares nothing writes, so that a search never prunes it by mistake.
pub fn access(name: &str) -> Access {
    let covers = |own: &str| name.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let declared = DECLARED.iter().copied().flatten().filter(|(own, _)| covers(own));
    declared.max_by_key(|(own, _)| own.len()).map_or(Access::Writes, |(_, access)| *access)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_declaration_counts_and_an_unknown_boundary_writes() {
        assert_eq!(access("records.get.orders"), Access::Reads);
        assert_eq!(access("records.put.orders"), Access::Writes);
        assert_eq!(access("provider.charges"), Access::Reads);
        assert_eq!(access("provider.send"), Access::Effect);
        assert_eq!(access("modelling"), Access::Writes);
    }
}
