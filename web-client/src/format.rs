//! Figures and names as people read them.

use belay_proto::{AgentState, Backend, GrantScope, TaskStatus, TurnEnd, TurnOutcome, Worktree};

pub fn cost(usd: f64) -> String {
    match (usd * 100.0).round() as u64 {
        0 if usd > 0.0 => "<$0.01".into(),
        cents => format!("${}.{:02}", cents / 100, cents % 100),
    }
}

pub fn duration(ms: u64) -> String {
    match ms / 1000 {
        0..10 => format!("{}.{}s", ms / 1000, ms % 1000 / 100),
        s @ 10..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m {}s", s / 60, s % 60),
        s => format!("{}h {}m", s / 3600, s % 3600 / 60),
    }
}

/// How a turn ended, and what it took.
pub fn turn(end: &TurnEnd) -> String {
    let outcome = match end.outcome() {
        TurnOutcome::Finished => "Finished",
        TurnOutcome::Interrupted => "Interrupted",
        TurnOutcome::Failed => "Failed",
    };
    let has_tokens = end.input_tokens > 0 || end.output_tokens > 0;
    let figures = [
        Some(outcome.to_owned()),
        (end.duration_ms > 0).then(|| duration(end.duration_ms)),
        (end.cost_usd > 0.0).then(|| cost(end.cost_usd)),
        has_tokens.then(|| format!("{} tokens in, {} out", end.input_tokens, end.output_tokens)),
    ];
    figures.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// A span of time to the nearest whole unit, or nothing when it is under a minute.
pub fn rough(ms: i64) -> Option<String> {
    match ms / 60_000 {
        ..1 => None,
        minutes @ 1..60 => Some(format!("{minutes}m")),
        minutes @ 60..1440 => Some(format!("{}h", minutes / 60)),
        minutes => Some(format!("{}d", minutes / 1440)),
    }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Gives a message a capital, unless it begins with something other than a plain word, such as a path.
pub fn sentence(message: &str) -> String {
    match message.split_once(' ') {
        Some((word, _)) if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase()) => {
            message[..1].to_ascii_uppercase() + &message[1..]
        }
        _ => message.to_owned(),
    }
}

/// For the name of a field or of an enum's value.
pub fn capital(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Such as `3 Mar`, with the year unless that is today's. Both are YYYY-MM-DD.
pub fn day(day: &str, today: &str) -> String {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let written = || {
        let (year, rest) = day.split_once('-')?;
        let (month, number) = rest.split_once('-')?;
        let month = MONTHS.get(month.parse::<usize>().ok()?.checked_sub(1)?)?;
        let year = if today.starts_with(year) { String::new() } else { format!(" {year}") };
        Some(format!("{} {month}{year}", number.trim_start_matches('0')))
    };
    written().unwrap_or_else(|| day.to_owned())
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{}.{} MB", bytes / 1_000_000, bytes / 100_000 % 10),
    }
}

/// The last segment of a repository's path or URL.
pub fn repo_name(repo: &str) -> &str {
    let repo = repo.trim_end_matches(".git").trim_end_matches('/');
    repo.rsplit(['/', ':']).next().unwrap_or(repo)
}

/// A path as seen from the task's only worktree, or from the folder that holds its several.
pub fn within<'a>(path: &'a str, worktrees: &[Worktree]) -> &'a str {
    let folder = match worktrees {
        [only] => Some(only.path.as_str()),
        several => several.first().and_then(|first| Some(first.path.rsplit_once('/')?.0)),
    };
    folder.and_then(|folder| path.strip_prefix(folder)?.strip_prefix('/')).unwrap_or(path)
}

/// The entries of a field that takes one a line.
pub fn entries(text: &str) -> Vec<String> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
}

pub fn status(status: TaskStatus) -> &'static str {
    match status {
        TaskStatus::NotStarted => "Not started",
        TaskStatus::Triaging => "Triaging",
        TaskStatus::AgentWorking => "Working",
        TaskStatus::ReadyForReview => "Ready for review",
        TaskStatus::AgentLearning => "Learning",
        TaskStatus::Completed => "Completed",
        TaskStatus::Failed => "Failed",
        TaskStatus::Cancelled => "Cancelled",
    }
}

pub fn backend(backend: Backend) -> &'static str {
    match backend {
        Backend::ClaudeCode => "Claude Code",
        Backend::Codex => "Codex",
        Backend::Opencode => "OpenCode",
        Backend::Tmux => "Claude Code in tmux",
        Backend::Acp => "ACP program",
        Backend::Unspecified => "Unknown program",
    }
}

pub fn agent_state(state: AgentState) -> &'static str {
    match state {
        AgentState::Idle => "idle",
        AgentState::Working => "working",
        AgentState::Error => "cannot run",
    }
}

pub fn scope(scope: GrantScope) -> &'static str {
    match scope {
        GrantScope::Once => "Once",
        GrantScope::Session => "In this session",
        GrantScope::Repository => "In this repository",
        GrantScope::Node => "Everywhere on this node",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_cost_never_reads_as_free() {
        assert_eq!([0.0, 0.004, 0.05, 12.999].map(cost), ["$0.00", "<$0.01", "$0.05", "$13.00"]);
    }

    #[test]
    fn times_use_the_largest_fitting_unit() {
        assert_eq!([950, 59_999, 61_000, 7_260_000].map(duration), ["0.9s", "59s", "1m 1s", "2h 1m"]);
        assert_eq!([-5, 60_000, 86_400_000].map(rough), [None, Some("1m".into()), Some("1d".into())]);
    }

    #[test]
    fn a_day_names_its_year_only_when_that_is_another() {
        assert_eq!(["2030-03-03", "2031-12-10"].map(|due| day(due, "2030-01-01")), ["3 Mar", "10 Dec 2031"]);
    }

    #[test]
    fn a_repository_is_named_by_its_last_segment() {
        assert_eq!(["/src/shop/", "/src/shop/.git", "git@host:shop.git"].map(repo_name), ["shop"; 3]);
    }

    #[test]
    fn only_paths_inside_the_workspace_are_shortened() {
        let both = ["/w/app", "/w/lib"].map(|path| Worktree { path: path.into(), ..Default::default() });
        assert_eq!(within("/w/app/a.rs", &both[..1]), "a.rs");
        assert_eq!(within("/w/apple/a.rs", &both[..1]), "/w/apple/a.rs");
        assert_eq!(within("/w/lib/a.rs", &both), "lib/a.rs");
    }

    #[test]
    fn a_message_gets_a_capital_but_a_path_or_command_does_not() {
        assert_eq!(
            ["it failed", "a/b is gone", "`ls` ran", " é"].map(sentence),
            ["It failed", "a/b is gone", "`ls` ran", " é"]
        );
    }

    #[test]
    fn pasted_lists_lose_their_blank_lines_and_padding() {
        assert_eq!(entries(" /a b \r\n\r\n/c"), ["/a b", "/c"]);
    }
}
