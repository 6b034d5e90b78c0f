//! What a notification says. It is written as it goes out, so one that has been dealt with says nothing.

use belay_proto::{Approval, ApprovalState, Request, Risk, Task, TaskStatus, request::Detail};
use serde::Serialize;

use super::enqueue::Topic;
use crate::{db::Store, error::Result, heartbeat, ids::now, privacy};

/// In characters. Even at four bytes each, a message stays below the 3,993 bytes that every push service takes.
const TITLE: usize = 100;
const BODY: usize = 400;
/// The longest command that a lock screen can be trusted to show whole.
const AT_A_GLANCE: usize = 80;

/// The service worker reads this.
#[derive(Default, Serialize)]
pub struct Message {
    title: String,
    body: String,
    /// A later message with the same tag takes this one's place.
    tag: String,
    /// The screen that a tap opens, below the app's own path.
    path: String,
    /// Set if the request may be answered on the notification.
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_id: Option<String>,
}

/// None if the topic no longer waits for `person`.
pub async fn compose(store: &mut Store, person: &str, topic: &Topic) -> Result<Option<Message>> {
    if topic.task_id.is_empty() {
        let (title, body) = ("Notifications work".into(), "This is a test from Belay.".into());
        return Ok(Some(Message {
            title,
            body,
            tag: "test".into(),
            path: "settings".into(),
            approval_id: None,
        }));
    }
    let find = "SELECT body FROM tasks WHERE tenant_id = $1 AND id = $2";
    let task: Option<Task> = store.sql(find).bind(&topic.task_id).message().await?;
    let Some(task) = task.filter(|task| privacy::admits(&privacy::audience(task), person)) else {
        return Ok(None);
    };
    if topic.approval_id.is_empty() {
        return Ok((task.waits_for(now()) == Some(person)).then(|| of_outcome(&task)));
    }
    let find = "SELECT body FROM approvals WHERE tenant_id = $1 AND id = $2";
    let approval: Option<Approval> = store.sql(find).bind(&topic.approval_id).message().await?;
    let open = approval.filter(|approval| approval.state() == ApprovalState::Pending);
    Ok(open.and_then(|approval| approval.request).map(|request| of_request(&task, &request)))
}

fn of_outcome(task: &Task) -> Message {
    match task.heartbeat.as_ref().and_then(|heartbeat| heartbeat.last.as_ref()) {
        Some(beat) if task.reason == heartbeat::ALARM => about(task, "Needs attention", &beat.summary),
        _ if !task.budget_reached.is_empty() => about(task, "Budget reached", &task.budget_reached),
        _ if task.status() == TaskStatus::Failed => about(task, "Failed", &task.reason),
        _ => about(task, "Ready for review", &task.reason),
    }
}

fn of_request(task: &Task, request: &Request) -> Message {
    let (heading, body) = match &request.detail {
        Some(Detail::Command(command)) => ("Run this?", &command.text),
        Some(Detail::Diff(_)) => ("Make this edit?", &request.summary),
        Some(Detail::Questions(asked)) => {
            ("Question", asked.questions.first().map_or(&request.summary, |question| &question.text))
        }
        Some(Detail::Plan(plan)) => ("Accept this plan?", plan),
        Some(Detail::InputJson(_)) | None => ("Allow this?", &request.summary),
    };
    let approval_id = is_answered_at_a_glance(request).then(|| request.id.clone());
    Message { tag: request.id.clone(), approval_id, ..about(task, heading, body) }
}

fn about(task: &Task, heading: &str, body: &str) -> Message {
    Message {
        title: line(&format!("{heading} · {}", task.title), TITLE),
        body: line(body, BODY),
        tag: task.id.clone(),
        path: format!("tasks/{}", task.id),
        approval_id: None,
    }
}

/// A person approves what they see, so the notification must show all that would happen.
fn is_answered_at_a_glance(request: &Request) -> bool {
    let whole = match &request.detail {
        Some(Detail::Command(command)) => &command.text,
        _ if request.tool == "Network" => &request.summary,
        _ => return false,
    };
    request.risk() == Risk::Low
        && !request.outside_sandbox
        && !request.runs_workspace_code
        && whole.len() <= AT_A_GLANCE
        && whole.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

fn line(text: &str, limit: usize) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let shown: String = characters.by_ref().take(limit).collect();
    shown + if characters.next().is_some() { "…" } else { "" }
}

#[cfg(test)]
mod tests {
    use belay_proto::ShellCommand;

    use super::*;

    fn running(text: &str) -> Request {
        let command = ShellCommand { text: text.into(), ..Default::default() };
        Request { detail: Some(Detail::Command(command)), ..Default::default() }
    }

    #[test]
    fn only_a_low_risk_call_that_is_shown_whole_gets_buttons() {
        assert!(is_answered_at_a_glance(&running("make clean")));
        for request in [
            running("make\nrm -r src"),
            running("rm two\u{202e}txt.a"),
            running(&"a".repeat(AT_A_GLANCE + 1)),
            Request { risk: Risk::Medium.into(), ..running("make") },
            Request { outside_sandbox: true, ..running("make") },
            Request { runs_workspace_code: true, ..running("make") },
            Request { detail: Some(Detail::Diff("+a".into())), ..Default::default() },
        ] {
            assert!(!is_answered_at_a_glance(&request), "{request:?}");
        }
    }

    #[test]
    fn the_longest_message_fits_a_push() {
        let long = "😀".repeat(5000);
        let task = Task { id: "a".repeat(64), title: long.clone(), ..Default::default() };
        assert!(serde_json::to_vec(&of_request(&task, &running(&long))).unwrap().len() <= 3993);
    }
}
