//! What must hold once the faults are over and every task is completed.

use std::{collections::HashMap, fs, path::Path};

use belay_harness::{Api, programs_in, until, within};
use belay_proto::{
    ApprovalState, AuditRecord, AuditSearch, Empty, Event, PageRequest, Ref, Task, TaskStatus, event::Body,
};

use super::{
    faults::Victim,
    team::{APPROVED, DENIED, Team, UNASKED},
};

#[derive(Debug, Default)]
pub struct Checked {
    tasks: usize,
    parts: usize,
    answered: usize,
    expired: usize,
    runs: usize,
}

pub async fn check(victim: &Victim, team: &mut Team) -> Checked {
    let (belay, api) = (&victim.belay, victim.belay.api());
    let mut seen = HashMap::new();
    for (session, viewer) in team.viewers.drain() {
        let what = format!("the viewer of {session} to see it stop");
        seen.insert(session, within(&what, viewer).await.unwrap());
    }
    victim.log.until_the_server_has_all().await;
    let logged = victim.log.transcripts();
    assert_eq!(logged.len(), team.restarts.len(), "each task has one session");

    belay.cli(&["audit", "verify"]).ok().await;
    let mut audit = Vec::new();
    belay_node::audit::read(&belay.belay_home(), |record| audit.push(record)).unwrap();
    until("the server to have the audit record", async || (replica(&api).await == audit).then_some(())).await;

    let mut checked = Checked::default();
    for (id, restarts) in &team.restarts {
        let task = api.tasks().get(Ref { id: id.clone() }).await.unwrap().into_inner();
        assert_eq!((task.status(), task.pending_approvals), (TaskStatus::Completed, 0), "{task:?}");
        let session = &task.session_ids[0];
        let parts = &logged[session];
        assert_same(&stored(&api, session).await, parts);
        assert_same(&seen[session], &parts[..seen[session].len()]);
        each_request_is_settled_once(parts, &mut checked);
        each_run_has_its_own_verdict(&task, 1 + restarts, parts, &audit, &mut checked);
        checked.tasks += 1;
        checked.parts += parts.len();
    }
    assert!(checked.answered > 0 && checked.runs > 0, "the agents got nothing done: {checked:?}");
    assert_eq!(api.approvals().list(Empty {}).await.unwrap().into_inner().approvals, []);

    let is_a_half = |&pid: &i32| victim.halves().contains(&(pid as u32));
    until("all other processes to end", async || {
        programs_in(belay.root()).iter().all(is_a_half).then_some(())
    })
    .await;
    assert!(!belay.logs().contains("panicked"));
    checked
}

#[track_caller]
fn assert_same(copy: &[Event], logged: &[Event]) {
    for at in 0..copy.len().max(logged.len()) {
        assert_eq!(copy.get(at), logged.get(at), "part {at} is not what the node logged");
    }
}

fn each_request_is_settled_once(parts: &[Event], checked: &mut Checked) {
    let mut waiting = HashMap::new();
    for body in bodies(parts) {
        match body {
            Body::Asked(request) => {
                let answer =
                    if request.summary == APPROVED { ApprovalState::Allowed } else { ApprovalState::Denied };
                assert!(waiting.insert(&request.id, answer).is_none(), "asked twice: {request:?}");
            }
            Body::Settled(settlement) => {
                let answer = waiting.remove(&settlement.approval_id).expect("a request is settled only once");
                if settlement.state() == ApprovalState::Expired {
                    checked.expired += 1;
                } else {
                    assert_eq!(settlement.state(), answer, "{settlement:?}");
                    checked.answered += 1;
                }
            }
            _ => {}
        }
    }
    assert!(waiting.is_empty(), "never settled: {waiting:?}");
}

/// A start gives the agent its script anew. A call that was cut off may or may not have run.
fn each_run_has_its_own_verdict(
    task: &Task,
    starts: usize,
    parts: &[Event],
    audit: &[AuditRecord],
    checked: &mut Checked,
) {
    let ran = fs::read_to_string(Path::new(&task.worktrees[0].path).join("ran")).unwrap_or_default();
    for (command, most) in [(UNASKED, starts), (APPROVED, starts), (DENIED, 0)] {
        let runs = ran.lines().filter(|&line| Some(line) == command.split(' ').next_back()).count();
        let allows = |record: &&AuditRecord| {
            record.task_id == task.id && record.summary == command && record.verdict == "allow"
        };
        let verdicts = audit.iter().filter(allows).count();
        let (mut calls, mut successes) = (Vec::new(), 0);
        for body in bodies(parts) {
            match body {
                Body::ToolCall(call) if call.summary == command => calls.push(&call.id),
                Body::ToolResult(result) if !result.is_error && calls.contains(&&result.call_id) => {
                    successes += 1
                }
                _ => {}
            }
        }
        assert!(
            successes <= runs && runs <= verdicts && runs <= most,
            "`{command}` of {} ran {runs} times: {successes} successes, {verdicts} verdicts, {starts} starts",
            task.id
        );
        checked.runs += runs;
    }
}

fn bodies(parts: &[Event]) -> impl Iterator<Item = &Body> {
    parts.iter().filter_map(|part| part.body.as_ref())
}

async fn stored(api: &Api, session: &str) -> Vec<Event> {
    let mut parts: Vec<Event> = Vec::new();
    loop {
        let before_part = parts.first().map_or(0, |first| first.part);
        let wanted = PageRequest { session_id: session.into(), before_part };
        let page = api.transcripts().page(wanted).await.unwrap().into_inner();
        parts = [page.parts, parts].concat();
        if !page.has_older {
            return parts;
        }
    }
}

/// The server's copy of the audit record, in the node's order.
async fn replica(api: &Api) -> Vec<AuditRecord> {
    let (mut records, mut page) = (Vec::new(), String::new());
    loop {
        let found =
            api.audit().search(AuditSearch { page, ..Default::default() }).await.unwrap().into_inner();
        records.extend(found.records);
        page = found.next_page;
        if page.is_empty() {
            records.sort_by_key(|record| record.seq);
            return records;
        }
    }
}
