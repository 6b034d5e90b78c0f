//! GitLab's endpoints.

use belay_proto::PullState;
use serde_json::{Value, json};

use crate::{
    Comment, FORK, Issue, Job, Pull, World,
    rest::{Answer, Call, refusal},
    world::numbered,
};

const PROJECT_ID: u64 = 7;
const FORK_ID: u64 = 8;

pub fn route(world: &mut World, call: &Call) -> Option<Answer> {
    Some(match (call.method, &call.path[..]) {
        (_, ["user"]) => Answer::One(json!({ "username": "owner" })),
        (_, ["projects"]) => Answer::List(vec![repository(world)]),
        ("GET", ["projects", "acme%2Fold", ..]) => Answer::Moved(301, 2, "projects/7"),
        (_, ["projects", "acme%2Fold", ..]) => {
            refusal(405, "Non GET methods are not allowed for moved projects")
        }
        (_, ["projects", "acme%2Fapp" | "7", rest @ ..]) => project(world, call, PROJECT_ID, rest)?,
        (_, ["projects", "me%2Fapp" | "8", rest @ ..]) => project(world, call, FORK_ID, rest)?,
        _ => return None,
    })
}

fn project(world: &mut World, call: &Call, id: u64, path: &[&str]) -> Option<Answer> {
    let is_fork = id == FORK_ID;
    let runs_here = world.pulls.last().is_some_and(|pull| source_id(pull) == id);
    Some(match (call.method, path) {
        ("GET", []) => Answer::One(if is_fork { fork(world) } else { repository(world) }),
        ("GET", ["merge_requests"]) if is_fork => Answer::List(Vec::new()),
        ("GET", ["merge_requests"]) => {
            let found = numbered(&world.pulls)
                .rev()
                .filter(|(_, pull)| pull.branch.trim_start_matches(FORK) == call.query("source_branch"));
            Answer::List(found.map(|(number, _)| merge_request(world, number)).collect())
        }
        ("POST", ["merge_requests"])
            if call.body["target_project_id"].as_u64().unwrap_or(id) == PROJECT_ID =>
        {
            let [title, body, branch, base] =
                ["title", "description", "source_branch", "target_branch"].map(|field| call.text(field));
            let branch = if is_fork { format!("{FORK}{branch}") } else { branch };
            match world.open_pull(Pull { title, body, branch, base, ..Default::default() }) {
                Some(number) => Answer::Created(merge_request(world, number)),
                None => {
                    Answer::Refusal(409, json!({ "message": ["Another open merge request already exists"] }))
                }
            }
        }
        (_, ["merge_requests", number, rest @ ..]) if !is_fork => {
            on_request(world, call, number.parse().ok()?, rest)?
        }
        ("GET", ["pipelines", id, "jobs"]) if runs_here => {
            let here = if is_fork { world.fork() } else { world.project() };
            let id: usize = id.parse().ok()?;
            let (status, url) = (status(world.jobs.get(id - 1)?), format!("{here}/-/jobs/{id}"));
            Answer::List(vec![
                json!({ "id": id, "name": "test", "status": status, "web_url": url, "allow_failure": false }),
            ])
        }
        ("GET", ["jobs", job, "trace"]) if runs_here => Answer::Log(job.parse().ok()?),
        ("GET", ["issues"]) => Answer::List(
            world.open_issues(call.query("labels")).map(|(at, found)| issue(world, at, found)).collect(),
        ),
        (_, ["issues", number, rest @ ..]) => on_issue(world, call, number.parse().ok()?, rest)?,
        _ => return None,
    })
}

fn on_request(world: &mut World, call: &Call, number: usize, rest: &[&str]) -> Option<Answer> {
    let found = world.pulls.get(number.checked_sub(1)?)?;
    let reviewer = json!({ "user": { "username": "reviewer" }, "state": "reviewed" });
    Some(match (call.method, rest) {
        ("GET", []) => Answer::One(merge_request(world, number)),
        ("GET", ["notes"]) => notes(&found.comments),
        ("GET", ["approvals"]) => {
            Answer::One(json!({ "approved_by": Vec::from_iter(found.approved.then_some(reviewer)) }))
        }
        ("GET", ["reviewers"]) => Answer::List(vec![reviewer]),
        ("PUT", ["merge"]) => match world.try_merge(number, &call.text("sha")) {
            200 => Answer::One(merge_request(world, number)),
            409 => refusal(409, "SHA does not match HEAD of source branch"),
            status => refusal(status, "405 Method Not Allowed"),
        },
        _ => return None,
    })
}

fn on_issue(world: &mut World, call: &Call, number: usize, rest: &[&str]) -> Option<Answer> {
    let found = world.issues.get_mut(number.checked_sub(1)?).filter(|issue| !issue.deleted)?;
    match (call.method, rest) {
        ("GET", []) => {}
        ("PUT", []) => found.closed = call.text("state_event") == "close",
        ("GET", ["notes"]) => return Some(notes(&found.comments)),
        ("POST", ["notes"]) => {
            // A quick action.
            found.closed |= call.text("body").lines().any(|line| line == "/close");
            return Some(Answer::Created(json!({ "id": found.comment(&call.text("body")) })));
        }
        _ => return None,
    }
    Some(Answer::One(issue(world, number, &world.issues[number - 1])))
}

fn repository(world: &World) -> Value {
    json!({
        "id": PROJECT_ID,
        "path_with_namespace": "acme/app",
        "web_url": world.project(),
        "http_url_to_repo": format!("{}.git", world.project()),
        "ssh_url_to_repo": "git@127.0.0.1:acme/app.git",
        "default_branch": "main",
    })
}

fn fork(world: &World) -> Value {
    json!({
        "id": FORK_ID,
        "path_with_namespace": "me/app",
        "web_url": world.fork(),
        "http_url_to_repo": format!("{}.git", world.fork()),
        "ssh_url_to_repo": "git@127.0.0.1:me/app.git",
        "forked_from_project": repository(world),
    })
}

/// A request's pipelines run there.
fn source_id(pull: &Pull) -> u64 {
    if pull.branch.starts_with(FORK) { FORK_ID } else { PROJECT_ID }
}

fn status(job: &Job) -> &'static str {
    job.passed.map_or("running", |passed| if passed { "success" } else { "failed" })
}

fn merge_request(world: &World, number: usize) -> Value {
    let pull = &world.pulls[number - 1];
    let clean = world.is_clean(pull);
    // The newest pipeline, even if it is an earlier commit's.
    let pipeline = numbered(&world.jobs).next_back().map(|(id, job)| {
        let url = format!("{}/-/pipelines/{id}", world.project());
        json!({
            "id": id,
            "project_id": source_id(pull),
            "sha": job.commit,
            "ref": pull.branch,
            "status": status(job),
            "web_url": url,
        })
    });
    json!({
        "iid": number,
        "project_id": PROJECT_ID,
        "source_project_id": source_id(pull),
        "web_url": format!("{}/-/merge_requests/{number}", world.project()),
        "title": pull.title,
        "state": if pull.state == PullState::Open { "opened" } else { pull.state.name() },
        "draft": pull.title.starts_with("Draft:"),
        "sha": world.head(pull),
        "target_branch": pull.base,
        "has_conflicts": clean == Some(false),
        "detailed_merge_status": clean.map_or("checking", |clean| if clean { "mergeable" } else { "conflict" }),
        "head_pipeline": pipeline,
    })
}

fn notes(all: &[Comment]) -> Answer {
    let author = json!({ "username": "reviewer" });
    let note = |(id, Comment { text, line }): (usize, &Comment)| {
        let position =
            line.map(|line| json!({ "new_path": "README.md", "new_line": line, "old_line": null }));
        json!({ "id": id, "author": author, "body": text, "system": false, "position": position })
    };
    let system = json!({ "id": 0, "author": author, "body": "added 1 commit", "system": true });
    Answer::List([system].into_iter().chain(numbered(all).map(note)).collect())
}

fn issue(world: &World, number: usize, issue: &Issue) -> Value {
    json!({
        "iid": number,
        "web_url": format!("{}/-/issues/{number}", world.project()),
        "title": issue.title,
        "description": Some(&issue.body).filter(|body| !body.is_empty()),
        "state": if issue.closed { "closed" } else { "opened" },
        "labels": issue.labels,
        "due_date": null,
        "milestone": null,
        "confidential": false,
        "user_notes_count": issue.comments.len(),
        "updated_at": "2026-01-01T00:00:00Z",
    })
}
