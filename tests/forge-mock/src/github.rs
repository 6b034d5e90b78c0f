//! GitHub's endpoints. Issues and pull requests share their numbers there, so pull requests start at 1001 here.

use belay_proto::PullState;
use serde_json::{Value, json};

use crate::{
    Comment, FORK, Issue, Pull, World,
    rest::{Answer, Call, refusal},
    world::numbered,
};

const PULLS_FROM: usize = 1000;

pub fn route(world: &mut World, call: &Call) -> Option<Answer> {
    match call.path[..] {
        ["user"] => Some(Answer::One(json!({ "login": "owner" }))),
        ["user", "repos"] => Some(Answer::List(vec![repository(world)])),
        ["repos", "acme", "old", ..] => {
            Some(Answer::Moved(if call.method == "GET" { 301 } else { 307 }, 3, "repositories/7"))
        }
        ["repos", "acme", "app", ..] => project(world, call, &call.path[3..]),
        ["repos", "me", "app"] => Some(Answer::One(fork(world))),
        ["repos", "me", "app", "pulls"] if call.method == "GET" => Some(Answer::List(Vec::new())),
        ["repositories", "7", ..] => project(world, call, &call.path[2..]),
        _ => None,
    }
}

fn project(world: &mut World, call: &Call, path: &[&str]) -> Option<Answer> {
    Some(match (call.method, path) {
        ("GET", []) => Answer::One(repository(world)),
        ("GET", ["pulls"]) => {
            let wanted = |pull: &Pull| {
                branch_of(call.query("head")).as_ref() == Some(&pull.branch)
                    && (call.query("state") == "all" || pull.state == PullState::Open)
            };
            let found = numbered(&world.pulls).rev().filter(|(_, pull)| wanted(pull));
            Answer::List(found.map(|(at, _)| json!({ "number": PULLS_FROM + at })).collect())
        }
        ("POST", ["pulls"]) => {
            let [title, body, head, base] = ["title", "body", "head", "base"].map(|field| call.text(field));
            let branch = branch_of(&head).unwrap_or(head);
            match world.open_pull(Pull { title, body, branch, base, ..Default::default() }) {
                Some(at) => Answer::Created(pull(world, at)),
                None => {
                    let errors = json!([{ "code": "custom", "message": "A pull request already exists" }]);
                    Answer::Refusal(422, json!({ "message": "Validation Failed", "errors": errors }))
                }
            }
        }
        (_, [kind @ ("pulls" | "issues"), number, rest @ ..]) => match number.parse::<usize>().ok()? {
            number if number > PULLS_FROM => on_pull(world, call, number - PULLS_FROM, kind, rest)?,
            number => on_issue(world, call, number, rest)?,
        },
        ("GET", ["commits", commit, "check-runs"]) => {
            let run = world.latest_job(commit).map(|(id, job)| {
                json!({
                    "id": id,
                    "name": "test",
                    "status": if job.passed.is_some() { "completed" } else { "in_progress" },
                    "conclusion": job.passed.map(|passed| if passed { "success" } else { "failure" }),
                    "html_url": format!("{}/runs/{id}", world.project()),
                    "output": { "title": null, "summary": null },
                    "app": { "slug": "github-actions" },
                })
            });
            Answer::Keyed("check_runs", Vec::from_iter(run))
        }
        ("GET", ["commits", _, "status"]) => Answer::Keyed("statuses", Vec::new()),
        ("GET", ["actions", "jobs", job, "logs"]) => Answer::Log(job.parse().ok()?),
        ("GET", ["issues"]) => {
            let issues = world.open_issues(call.query("labels")).map(|(at, found)| issue(world, at, found));
            let pulls = numbered(&world.pulls).map(|(at, pull)| {
                let mut entry =
                    issue(world, PULLS_FROM + at, &Issue { title: pull.title.clone(), ..Default::default() });
                entry["pull_request"] = json!({ "url": null });
                entry
            });
            Answer::List(issues.chain(pulls).collect())
        }
        _ => return None,
    })
}

fn on_pull(world: &mut World, call: &Call, at: usize, kind: &str, rest: &[&str]) -> Option<Answer> {
    let found = world.pulls.get(at - 1)?;
    Some(match (call.method, kind, rest) {
        ("GET", "pulls", []) => Answer::One(pull(world, at)),
        ("GET", _, ["comments"]) => comments(&found.comments, kind == "pulls"),
        ("GET", "pulls", ["reviews"]) => {
            let review =
                |id, state| json!({ "id": id, "user": { "login": "reviewer" }, "state": state, "body": "" });
            let reviews = [review(1, "CHANGES_REQUESTED"), review(2, "APPROVED"), review(3, "COMMENTED")];
            Answer::List(reviews.into_iter().filter(|_| found.approved).collect())
        }
        ("PUT", "pulls", ["merge"]) if call.text("merge_method") == "merge" => {
            refusal(405, "Merge commits are not allowed on this repository.")
        }
        ("PUT", "pulls", ["merge"]) => match world.try_merge(at, &call.text("sha")) {
            200 => Answer::One(json!({ "merged": true })),
            409 => refusal(409, "Head branch was modified. Review and try the merge again."),
            status => refusal(status, "Pull Request is not mergeable"),
        },
        _ => return None,
    })
}

fn on_issue(world: &mut World, call: &Call, number: usize, rest: &[&str]) -> Option<Answer> {
    let found = world.issues.get_mut(number.checked_sub(1)?)?;
    Some(match (call.method, rest) {
        _ if found.deleted => refusal(410, "This issue was deleted"),
        ("GET", ["comments"]) => comments(&found.comments, false),
        ("POST", ["comments"]) => Answer::Created(json!({ "id": found.comment(&call.text("body")) })),
        (method @ ("GET" | "PATCH"), []) => {
            if method == "PATCH" {
                found.closed = call.text("state") == "closed";
            }
            Answer::One(issue(world, number, &world.issues[number - 1]))
        }
        _ => return None,
    })
}

fn fork(world: &World) -> Value {
    let mut fork = repository(world);
    fork["parent"] = fork.clone();
    (fork["id"], fork["full_name"], fork["html_url"]) = (8.into(), "me/app".into(), world.fork().into());
    fork["clone_url"] = format!("{}.git", world.fork()).into();
    fork
}

/// From `owner:branch`.
fn branch_of(head: &str) -> Option<String> {
    match head.split_once(':')? {
        ("acme", branch) => Some(branch.into()),
        ("me", branch) => Some(format!("{FORK}{branch}")),
        _ => None,
    }
}

fn repository(world: &World) -> Value {
    json!({
        "id": 7,
        "full_name": "acme/app",
        "html_url": world.project(),
        "clone_url": format!("{}.git", world.project()),
        "ssh_url": "git@127.0.0.1:acme/app.git",
        "default_branch": "main",
        "allow_merge_commit": false,
        "allow_squash_merge": true,
    })
}

fn pull(world: &World, at: usize) -> Value {
    let (pull, number) = (&world.pulls[at - 1], PULLS_FROM + at);
    json!({
        "number": number,
        "html_url": format!("{}/pull/{number}", world.project()),
        "title": pull.title,
        "state": if pull.state == PullState::Open { "open" } else { "closed" },
        "merged": pull.state == PullState::Merged,
        "mergeable": world.is_clean(pull),
        "head": { "ref": pull.branch, "sha": world.head(pull) },
        "base": { "ref": pull.base, "sha": world.repository.head(&pull.base) },
    })
}

fn comments(all: &[Comment], on_lines: bool) -> Answer {
    let wanted = numbered(all).filter(|(_, comment)| comment.line.is_some() == on_lines);
    let comment = |(id, Comment { text, line }): (usize, &Comment)| json!({ "id": id, "user": { "login": "reviewer" }, "body": text, "path": line.map(|_| "README.md"), "line": line });
    Answer::List(wanted.map(comment).collect())
}

fn issue(world: &World, number: usize, issue: &Issue) -> Value {
    json!({
        "number": number,
        "html_url": format!("{}/issues/{number}", world.project()),
        "title": issue.title,
        "body": Some(&issue.body).filter(|body| !body.is_empty()),
        "state": if issue.closed { "closed" } else { "open" },
        "state_reason": issue.closed.then_some("completed"),
        "labels": issue.labels.iter().map(|name| json!({ "name": name })).collect::<Value>(),
        "milestone": null,
        "comments": issue.comments.len(),
        "updated_at": "2026-01-01T00:00:00Z",
    })
}
