//! Checks a task's plain fields, and gives each the form in which it is stored.

use std::collections::BTreeSet;

use belay_proto::{Priority, TaskKind};
use jiff::{Timestamp, civil::Date};
use url::Url;

use crate::{
    error::{Failure, Result},
    ids::now,
    limits,
};

pub fn title(given: &str) -> Result<String> {
    limits::required("the title", given, limits::TITLE)?;
    Ok(given.trim().to_owned())
}

pub fn description(given: String) -> Result<String> {
    limits::text("the description", &given, limits::TEXT)?;
    Ok(given)
}

pub fn kind(given: i32) -> Result<TaskKind> {
    let unknown = "the type is unknown: choose general, coding, review, approval, manual or web";
    given.try_into().map_err(|_| Failure::invalid(unknown))
}

pub fn priority(given: i32) -> Result<Priority> {
    given
        .try_into()
        .map_err(|_| Failure::invalid("the priority is unknown: choose critical, high, medium or low"))
}

/// In lower case and sorted, so that `Bug` and `bug` are one label.
pub fn labels(given: &[String]) -> Result<Vec<String>> {
    limits::list("labels", given)?;
    let label = |given: &String| {
        let label = given.trim().to_lowercase();
        limits::required("a label", &label, limits::NAME)?;
        limits::line("a label", &label, limits::NAME)?;
        Ok(label)
    };
    let labels = Vec::from_iter(given.iter().map(label).collect::<Result<BTreeSet<_>>>()?);
    // They are part of an index entry, whose size Postgres limits.
    limits::text("the list of labels", &labels.concat(), limits::TITLE)?;
    Ok(labels)
}

/// A day that exists, written YYYY-MM-DD.
pub fn day(given: &str) -> Option<Date> {
    given.parse().ok().filter(|day: &Date| day.year() > 0 && day.to_string() == given)
}

pub fn due(given: &str) -> Result<String> {
    let given = given.trim();
    if !given.is_empty() && day(given).is_none() {
        return Err(Failure::invalid(format!(
            "the due date `{given:.40}` is not a day of the calendar: write it as YYYY-MM-DD, such as 2030-01-31"
        )));
    }
    Ok(given.to_owned())
}

pub fn snooze(until: i64) -> Result<i64> {
    if until != 0 && (until <= now() || Timestamp::from_millisecond(until).is_err()) {
        return Err(Failure::invalid("the snooze time is past, or after the year 9999: give a time to come"));
    }
    Ok(until)
}

/// A web page's address, or nothing. A refusal does not repeat it, since it may hold a password.
pub fn page(given: &str) -> Result<String> {
    limits::line("the address", given.trim(), limits::LINE)?;
    match Url::parse(given.trim()) {
        _ if given.trim().is_empty() => Ok(String::new()),
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.password().is_none() => Ok(url.into()),
        _ => Err(Failure::invalid(
            "the address is not a web page's: write http://… or https://…, with no password",
        )),
    }
}

pub fn repos(given: Vec<String>) -> Result<Vec<String>> {
    limits::list("repositories", &given)?;
    let mut repos = Vec::new();
    for repo in given.iter().map(|repo| repo.trim().to_owned()) {
        limits::line("a repository", &repo, limits::LINE)?;
        if !is_location(&repo) {
            return Err(Failure::invalid(format!(
                "the repository {repo:?} is not an absolute path or a URL: give one of those"
            )));
        }
        if !repos.contains(&repo) {
            repos.push(repo);
        }
    }
    Ok(repos)
}

/// An absolute path, a URL or `[user@]host:path`, in which neither git nor ssh can see an option or the name of
/// a helper to run. Whether it exists is for the node to find out.
fn is_location(repo: &str) -> bool {
    let harmless = |word: &str| !word.starts_with('-');
    if repo.starts_with('/') {
        return true;
    }
    match repo.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => Url::parse(repo)
            .is_ok_and(|url| harmless(url.username()) && harmless(url.host_str().unwrap_or_default())),
        Some((login, path)) => {
            let names = login.split('@').all(|name| !name.is_empty() && harmless(name));
            names && !login.contains(['/', ' ']) && !path.is_empty() && !path.starts_with(['-', ':'])
        }
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_location;

    #[test]
    fn a_repository_is_an_absolute_path_or_a_url_and_never_an_option() {
        for good in [
            "/src/a b",
            "https://example.com/a.git",
            "ssh://git@example.com:22/a",
            "git@example.com:a/b",
            "file:///a",
        ] {
            assert!(is_location(good), "{good}");
        }
        for bad in [
            "",
            "a/b",
            "./a:b",
            "~/a",
            "--depth=1",
            "-x:y",
            "ext::helper",
            "ssh://-x/a",
            "git@-x:a",
            "host:-x",
        ] {
            assert!(!is_location(bad), "{bad}");
        }
    }
}
