//! Matches a name as it was heard against the names that exist.

use std::cmp::Reverse;

pub const MOST_CHOICES: usize = 5;

pub struct Matches<T> {
    /// The closest first.
    pub found: Vec<(String, T)>,
    /// Only one has the very name. Otherwise the person chooses.
    pub is_sure: bool,
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|char: char| !char.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| !["", "a", "an", "the"].contains(&word.as_str())).collect()
}

/// Endings are often misheard.
fn are_alike(a: &str, b: &str) -> bool {
    a.chars().take(4).eq(b.chars().take(4))
}

pub fn matches<T>(heard: &str, candidates: Vec<(String, T)>) -> Matches<T> {
    const EXACT: usize = usize::MAX;
    let heard = words(heard);
    let score = |name: &str| match words(name) {
        name if name.concat() == heard.concat() => EXACT,
        name => heard.iter().filter(|heard| name.iter().any(|word| are_alike(heard, word))).count(),
    };
    let mut scored: Vec<_> =
        candidates.into_iter().map(|candidate| (score(&candidate.0), candidate)).collect();
    let has_exact = scored.iter().any(|(score, _)| *score == EXACT);
    let least = if has_exact { EXACT } else { heard.len().div_ceil(2) };
    scored.retain(|(score, _)| !heard.is_empty() && *score >= least);
    scored.sort_by_key(|(score, _)| Reverse(*score));
    let found: Vec<_> = scored.into_iter().take(MOST_CHOICES).map(|(_, candidate)| candidate).collect();
    Matches { is_sure: has_exact && found.len() == 1, found }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_name_of_one_thing_is_sure() {
        let names = ["claude-code", "Fix the login page", "Login tests", "Set up", "Twin", "twin"];
        let find = |heard| {
            let Matches { found, is_sure } =
                matches(heard, names.iter().map(|name| name.to_string()).zip(0..).collect());
            (found.into_iter().map(|(_, at)| at).collect::<Vec<u8>>(), is_sure)
        };
        assert_eq!(find("Claude Code"), (vec![0], true));
        assert_eq!(find("the setup"), (vec![3], true));
        assert_eq!(find("Claude"), (vec![0], false));
        assert_eq!(find("login test"), (vec![2, 1], false));
        assert_eq!(find("twin"), (vec![4, 5], false));
        assert_eq!(find("billing"), (vec![], false));
        assert_eq!(find("the"), (vec![], false));
    }
}
