//! How a post looks, and what each of its buttons does. Pure.

use belay_proto::{Approval, ApprovalState, Decision, GrantScope, Question, Request, Risk, request::Detail};

use super::{
    Button, Note,
    posts::{Post, Row},
};

const LABEL_CHARS: usize = 60;
const MAX_CHOICES: usize = 20;

enum Choice {
    Allow(GrantScope),
    Deny,
    Pick(String),
    /// Ends a question that takes several picks.
    Next,
    Say(String),
}

pub enum Outcome {
    Decided(Decision),
    Said(String),
    Noted,
}

pub fn note(row: &Row, approval: Option<&Approval>) -> Note {
    let Row { position, post, .. } = row;
    let button = |(index, (label, _)): (usize, (String, Choice))| Button {
        label: format!("{label:.LABEL_CHARS$}"),
        data: format!("{position}:{}:{index}", post.round),
    };
    let buttons = choices(post, approval).into_iter().enumerate().map(button).collect();
    match (approval, &post.reply) {
        (Some(approval), _) => Note { buttons, ..card(post, approval) },
        (None, Some(reply)) => {
            Note { text: reply.text.clone(), code: reply.code.clone(), buttons, ..Note::default() }
        }
        (None, None) => Note::default(),
    }
}

/// The post's position, its round and the button's index.
pub fn read_data(data: &str) -> Option<(i64, u32, usize)> {
    let (position, rest) = data.split_once(':')?;
    let (round, index) = rest.split_once(':')?;
    Some((position.parse().ok()?, round.parse().ok()?, index.parse().ok()?))
}

/// None if the post has no such button now.
pub fn press(post: &mut Post, approval: Option<&Approval>, index: usize) -> Option<Outcome> {
    let (_, choice) = choices(post, approval).into_iter().nth(index)?;
    let (questions, at) = (questions(approval), post.round as usize);
    let decision = Decision { approval_id: post.approval_id.clone(), ..Default::default() };
    match choice {
        Choice::Allow(scope) => {
            return Some(Outcome::Decided(Decision { allow: true, scope: scope.into(), ..decision }));
        }
        Choice::Deny => return Some(Outcome::Decided(decision)),
        Choice::Say(command) => {
            post.round += u32::from(approval.is_none());
            return Some(Outcome::Said(command));
        }
        Choice::Pick(label) => {
            post.answers.resize_with(at + 1, Default::default);
            let picked = &mut post.answers[at].values;
            match picked.iter().position(|other| *other == label) {
                Some(place) => drop(picked.remove(place)),
                None => picked.push(label),
            }
            if questions.get(at)?.multiple {
                return Some(Outcome::Noted);
            }
        }
        Choice::Next => {}
    }
    post.round += 1;
    let answered = Decision { allow: true, answers: post.answers.clone(), ..decision };
    Some(if at + 1 == questions.len() { Outcome::Decided(answered) } else { Outcome::Noted })
}

fn questions(approval: Option<&Approval>) -> &[Question] {
    match approval.and_then(|approval| approval.request.as_ref()?.detail.as_ref()) {
        Some(Detail::Questions(asked)) => &asked.questions,
        _ => &[],
    }
}

/// Within one round an index never changes its meaning, except that `Next` comes and goes at the end.
fn choices(post: &Post, approval: Option<&Approval>) -> Vec<(String, Choice)> {
    let Some(open) = approval else {
        let offers = post.reply.iter().flat_map(|reply| &reply.offers).filter(|_| post.round == 0);
        return offers.map(|offer| (offer.label.clone(), Choice::Say(offer.command.clone()))).collect();
    };
    let Some(request) = open.request.as_ref().filter(|_| open.state() == ApprovalState::Pending) else {
        return Vec::new();
    };
    let (mut choices, at) = (Vec::new(), post.round as usize);
    let picked = post.answers.get(at).map_or(&[][..], |answer| &answer.values);
    if let Some(question) = questions(approval).get(at) {
        for label in question.choices.iter().take(MAX_CHOICES).map(|choice| &choice.label) {
            let mark = if picked.contains(label) { "✓" } else { "○" };
            choices.push((format!("{mark} {label}"), Choice::Pick(label.clone())));
        }
    } else {
        choices.push(("Allow".into(), Choice::Allow(GrantScope::Once)));
        if offers_grant(request) {
            choices.push(("Allow for this session".into(), Choice::Allow(GrantScope::Session)));
        }
    }
    choices.push(("Deny".into(), Choice::Deny));
    if post.is_background {
        choices.push(("Open".into(), Choice::Say(format!("/session {}", post.task_id))));
    }
    if !picked.is_empty() {
        choices.push(("Done".into(), Choice::Next));
    }
    choices
}

fn offers_grant(request: &Request) -> bool {
    !request.grants.is_empty() && request.risk() != Risk::High
}

fn card(post: &Post, approval: &Approval) -> Note {
    let request = approval.request.clone().unwrap_or_default();
    let (title, code) = match &request.detail {
        Some(Detail::Command(command)) => ("Run this?", command.text.clone()),
        Some(Detail::Diff(diff)) => ("Make this edit?", format!("{}\n{diff}", request.summary)),
        Some(Detail::Plan(plan)) => ("Accept this plan?", plan.clone()),
        Some(Detail::InputJson(input)) => ("Allow this?", format!("{}\n{input}", request.tool)),
        Some(Detail::Questions(asked)) => {
            ("Question", asked.questions.iter().enumerate().map(question).collect())
        }
        None => ("Allow this?", request.summary.clone()),
    };
    let place = if post.is_background { "In the background: " } else { "" };
    let text = match approval.state() {
        ApprovalState::Pending => advice(post, approval, &request),
        _ => outcome(approval),
    };
    Note {
        heading: spelled_out(&format!("{title} · {place}{:.60}", approval.task_title)),
        code: spelled_out(&code),
        text: spelled_out(&text),
        buttons: Vec::new(),
    }
}

fn question((index, question): (usize, &Question)) -> String {
    let several = if question.multiple { " (one or more)" } else { "" };
    let choices = question.choices.iter().map(|choice| match choice.description.as_str() {
        "" => format!("- {}\n", choice.label),
        description => format!("- {}: {description}\n", choice.label),
    });
    format!("{}. {}{several}\n{}", index + 1, question.text, choices.collect::<String>())
}

fn advice(post: &Post, approval: &Approval, request: &Request) -> String {
    if !questions(Some(approval)).is_empty() {
        let (number, id) = (post.round + 1, &approval.id);
        return format!(
            "The buttons answer question {number}. In your own words, a line for each: /answer {id:.8} …"
        );
    }
    let mut lines = vec![format!("{} Risk: {}.", request.reason, request.risk())];
    if request.outside_sandbox {
        lines.push("It runs outside the sandbox.".into());
    }
    if request.runs_workspace_code {
        lines.push("It may run code that the agent wrote, unconfined.".into());
    }
    if offers_grant(request) {
        lines.push(format!("For this session also allows: {}", request.grants.join("; ")));
    }
    lines.join("\n")
}

fn outcome(approval: &Approval) -> String {
    let Some(decision) = approval.decision.as_ref().filter(|_| approval.state() != ApprovalState::Expired)
    else {
        return "Expired. The call did not run.".into();
    };
    let answers = Vec::from_iter(decision.answers.iter().map(|answer| answer.values.join(", "))).join("; ");
    let done = match decision.allow {
        true if !answers.is_empty() => format!("Answered \"{answers:.500}\""),
        true => "Allowed".into(),
        false => "Denied".into(),
    };
    let late = if approval.state() == ApprovalState::Undelivered { ", not yet delivered" } else { "" };
    format!("{done} by {}{late}.", decision.by)
}

/// A person approves what they see, so nothing may hide or reorder a part of it.
fn spelled_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_plain = c.is_alphanumeric() || c.is_ascii_graphic() || matches!(c, ' ' | '\n' | '\t');
        if is_plain { shown.push(c) } else { shown.extend(c.escape_debug()) }
    }
    shown
}

#[cfg(test)]
mod tests {
    use belay_proto::{Questions, question};

    use super::*;

    #[test]
    fn a_form_is_answered_one_question_after_another() {
        let ask = |multiple| Question {
            choices: ["a", "b"]
                .map(|label| question::Choice { label: label.into(), ..Default::default() })
                .into(),
            multiple,
            ..Default::default()
        };
        let detail = Some(Detail::Questions(Questions { questions: vec![ask(false), ask(true)] }));
        let approval =
            Approval { request: Some(Request { detail, ..Default::default() }), ..Default::default() };
        let mut post = Post::default();
        let mut tap = |index| press(&mut post, Some(&approval), index);
        assert!(matches!(tap(1), Some(Outcome::Noted)));
        assert!(tap(3).is_none(), "nothing is picked yet");
        for index in [0, 1, 0] {
            assert!(matches!(tap(index), Some(Outcome::Noted)));
        }
        let Some(Outcome::Decided(decision)) = tap(3) else { panic!("Done did not answer") };
        assert_eq!(Vec::from_iter(decision.answers.iter().map(|answer| answer.values.join("+"))), ["b", "b"]);
    }

    #[test]
    fn what_could_hide_a_part_of_a_command_is_spelled_out() {
        assert_eq!(spelled_out("rm 'é\u{202e}'\r\n→ \\n"), "rm 'é\\u{202e}'\\r\n→ \\n");
    }
}
