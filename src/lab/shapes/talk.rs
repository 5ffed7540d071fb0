//! The grammar of a conversation over several turns, such as `always+decline+reversed.user+approve`. Dots part the
//! model's turns, and docs/lab/shapes.md explains the words. It admits only conversations that have one right result.

use anyhow::{Context, Result, ensure};

use crate::support::text;

/// Each stands for a call that needs a review, and says what the reviewer does with it.
const DECISIONS: [&str; 6] = ["approve", "decline", "edit", "respond", "always", "retract"];
/// A turn's words come in this order. Only those of the middle can repeat, and mix.
const ORDER: [&[&str]; 5] = [
    &["user"],
    &["again"],
    &["approve", "decline", "edit", "respond", "always", "retract", "resume"],
    &["note"],
    &["reversed"],
];
const MOST_TURNS: usize = 4;
const MOST_CALLS: usize = 3;

#[derive(Clone, Default)]
pub struct Talk {
    pub turns: Vec<Turn>,
}

#[derive(Clone, Default)]
pub struct Turn(Vec<&'static str>);

pub fn is_decision(word: &str) -> bool {
    DECISIONS.contains(&word)
}

impl Turn {
    pub fn words(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().copied()
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.contains(&word)
    }

    pub fn reviews(&self) -> usize {
        self.words().filter(|word| is_decision(word)).count()
    }

    fn calls(&self) -> usize {
        self.reviews() + usize::from(self.has("note"))
    }

    pub fn effects(&self) -> usize {
        self.words().filter(|word| ["approve", "edit", "always", "note"].contains(word)).count()
    }

    /// The rule that it breaks after these turns, if any.
    fn fault(&self, earlier: &[Self]) -> Option<&'static str> {
        let rank = |word: &str| ORDER.iter().position(|words| words.contains(&word));
        let next = |at: usize| self.0.get(at + 1).copied();
        let is_ordered =
            self.0.windows(2).all(|it| rank(it[0]) < rank(it[1]) || [it[0], it[1]].map(rank) == [Some(2); 2]);
        let leads_on = self.words().enumerate().all(|(at, word)| word != "resume" || next(at).is_some_and(is_decision));
        let is_plain =
            |turn: &Self| turn.calls() == 1 && ["approve", "decline", "retract"].iter().any(|it| turn.has(it));
        let is_standing = earlier.iter().any(|turn| turn.has("always"));
        let first_try = earlier.iter().rposition(|turn| !turn.has("again")).unwrap_or(0);
        let is_paid = earlier[first_try..].iter().any(|turn| turn.effects() > 0);
        let mut after_always = self.words().skip_while(|word| *word != "always").skip(1);
        let rules = [
            (is_ordered, "the order is user, again, the decisions and resumes, note, reversed"),
            ((1..=MOST_CALLS).contains(&self.calls()), "a turn has one to three calls"),
            (leads_on, "a decision must follow `resume`"),
            (!self.has("reversed") || self.calls() > 1, "`reversed` needs two calls"),
            (!self.has("user") || !earlier.is_empty(), "the user's first words are the prompt"),
            (!self.has("retract") || self.reviews() == 1, "`retract` must be the only decision of its turn"),
            (
                !self.has("again") || !is_standing && is_plain(self) && earlier.last().is_some_and(is_plain),
                "`again` repeats a turn of one call, and both are approved, declined or retracted",
            ),
            (!self.has("again") || !is_paid || self.effects() == 0, "a call that has run cannot be approved again"),
            // A call that a standing approval covers may run before anyone sees it.
            (
                !after_always.any(|word| word == "resume" || word == "always")
                    && (!is_standing || self.words().all(|word| word == "approve" || !is_decision(word))),
                "after `always`, the rest of its turn is decided at once, and later calls are approved",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
    }

    /// `below` gives a number under its argument.
    fn draw(below: &mut impl FnMut(usize) -> usize) -> Self {
        let mut words = Vec::from_iter(["user", "again"].into_iter().filter(|_| below(3) == 0));
        let is_repeat = words.contains(&"again");
        for _ in 0..if is_repeat { 1 } else { [0, 1, 1, 2, 2, 3][below(6)] } {
            words.extend((below(5) == 0).then_some("resume"));
            words.push(DECISIONS[[0, 0, 1, 1, 2, 3, 4, 5][below(8)]]);
        }
        words.extend(["note", "reversed"].into_iter().filter(|_| !is_repeat && below(4) == 0));
        Self(words)
    }
}

impl Talk {
    pub fn parse(name: &str) -> Result<Self> {
        let known = || ORDER.into_iter().flatten().copied();
        let word = |word| known().find(|own| *own == word).with_context(|| text::unknown("word", word, known()));
        let turns = name.split('.').map(|turn| turn.split('+').map(word).collect::<Result<_>>().map(Turn));
        let talk = Self { turns: turns.collect::<Result<_>>()? };
        ensure!(talk.turns.len() <= MOST_TURNS, "a talk has at most {MOST_TURNS} turns");
        for (at, turn) in talk.turns.iter().enumerate() {
            turn.fault(&talk.turns[..at]).map_or(Ok(()), |rule| Err(anyhow::anyhow!("in turn {}, {rule}", at + 1)))?;
        }
        Ok(talk)
    }

    pub fn name(&self) -> String {
        Vec::from_iter(self.turns.iter().map(|turn| turn.0.join("+"))).join(".")
    }

    pub fn has(&self, word: &str) -> bool {
        self.turns.iter().any(|turn| turn.has(word))
    }

    fn is_legal(&self) -> bool {
        !self.turns.is_empty()
            && self.turns.iter().enumerate().all(|(at, turn)| turn.fault(&self.turns[..at]).is_none())
    }

    /// One of two to four turns, if `admits` lets it grow that far.
    pub fn draw(below: &mut impl FnMut(usize) -> usize, admits: impl Fn(&Self) -> bool) -> Self {
        const TRIES: usize = 60;
        let (mut talk, length) = (Self::default(), 2 + below(MOST_TURNS - 1));
        for _ in 0..TRIES {
            talk.turns.push(Turn::draw(below));
            if !talk.is_legal() || !admits(&talk) {
                talk.turns.pop();
            } else if talk.turns.len() == length {
                break;
            }
        }
        talk
    }

    /// Those with one turn less, then with one word less, then with one more plain approval.
    pub fn smaller(&self) -> Vec<Self> {
        let changed = |change: &dyn Fn(&mut Vec<Turn>)| {
            let mut talk = self.clone();
            change(&mut talk.turns);
            // What was the user's message, or a repeat, is now the first turn.
            talk.turns.iter_mut().take(1).for_each(|turn| turn.0.retain(|word| !["user", "again"].contains(word)));
            talk
        };
        let places = || self.turns.iter().enumerate().flat_map(|(turn, it)| (0..it.0.len()).map(move |at| (turn, at)));
        let is_unusual = |(turn, at): &(usize, usize)| DECISIONS[1..].contains(&self.turns[*turn].0[*at]);
        let shorter = (0..self.turns.len()).rev().map(|turn| changed(&|turns| drop(turns.remove(turn))));
        let terser = places().map(|(turn, at)| changed(&|turns| _ = turns[turn].0.remove(at)));
        let plainer = places().filter(is_unusual).map(|(turn, at)| changed(&|turns| turns[turn].0[at] = "approve"));
        shorter.chain(terser).chain(plainer).filter(Self::is_legal).collect()
    }

    /// Whether it has the other's turns and words in order, among more. An `approve` there stands for any decision.
    pub fn holds(&self, part: &Self) -> bool {
        let is_in = |part: &Turn, whole: &Turn| {
            let mut words = whole.words();
            part.words().all(|word| words.any(|own| own == word || word == "approve" && is_decision(own)))
        };
        let mut turns = self.turns.iter();
        part.turns.iter().all(|part| turns.any(|whole| is_in(part, whole)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_talk_with_no_one_right_result_is_refused_with_the_rule() {
        for (name, said) in [
            ("aprove", "approve"),
            ("note+approve", "the order"),
            ("approve+resume", "must follow"),
            ("user+approve", "prompt"),
            ("approve.again+approve", "has run"),
            ("approve.again+decline.again+approve", "has run"),
            ("approve+decline.again+decline", "one call"),
            ("always+resume+decline", "at once"),
            ("always.decline", "at once"),
            ("retract+approve", "only decision"),
        ] {
            let error = Talk::parse(name).err().unwrap_or_else(|| panic!("{name}")).to_string();
            assert!(error.contains(said), "{name}: {error}");
        }
        for name in ["decline.again+approve.user+again+decline", "decline+resume+always+note+reversed.approve"] {
            assert_eq!(Talk::parse(name).unwrap().name(), name);
        }
    }

    #[test]
    fn a_smaller_talk_is_legal_and_the_larger_one_holds_it() {
        let talk = Talk::parse("decline+note.user+edit").unwrap();
        let smaller = talk.smaller();
        assert!(smaller.iter().all(|it| talk.holds(it) && !it.holds(&talk)));
        assert_eq!(
            Vec::from_iter(smaller.iter().map(Talk::name)).join(" "),
            "decline+note edit note.user+edit decline.user+edit decline+note.edit approve+note.user+edit \
             decline+note.user+approve"
        );
    }
}
