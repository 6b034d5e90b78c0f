//! `/git`, `/file` and `/screen`: the conversation's work, which its node reads and changes with no model.

use belay_proto::{
    ChatReply, ConversationQuery, DiffQuery, Empty, FileContent, GitAction, GitView, Query, Ref, RepoStatus,
    Shown, Task, conversation_query::Kind, git_action, query, reply::Body,
};

use super::{Talk, address, commands::first_word, offer, saying};
use crate::{
    accounts,
    error::{Failure, Result},
    limits,
    nodes::{self, queries},
    review, terminals,
};

const COMMITS: usize = 10;
const USAGE: &str = "write /git, or /git with diff, log, commit MESSAGE, push or pull";

pub async fn ask(talk: &Talk, node: &str, body: query::Body) -> Result<Option<Body>> {
    nodes::require_control(&mut talk.app.db.read(&talk.caller.tenant).await?, &talk.caller, node).await?;
    Ok(queries::ask(&talk.app, &talk.caller.tenant, node, Query { body: Some(body) }).await?.body)
}

pub async fn ask_for_text(talk: &Talk, node: &str, query: ConversationQuery) -> Result<String> {
    text_of(ask(talk, node, query::Body::Conversation(query)).await?)
}

fn text_of(reply: Option<Body>) -> Result<String> {
    if let Some(Body::Text(text)) = reply { Ok(text) } else { Err(senseless()) }
}

fn senseless() -> Failure {
    Failure::not_now("the node's reply makes no sense: run the same version of Belay everywhere")
}

fn about(task: &Task, kind: Kind) -> ConversationQuery {
    ConversationQuery {
        task_id: task.id.clone(),
        directory: task.directory.clone(),
        session_id: task.session_ids.last().cloned().unwrap_or_default(),
        kind: Some(kind),
        by: String::new(),
    }
}

pub async fn file(talk: Talk) -> Result<ChatReply> {
    let (task, given) = (talk.conversation()?, &talk.argument);
    limits::line("the path", given, limits::LINE)?;
    let path = match &task.worktrees[..] {
        [only] if !given.starts_with(['/', '~']) => format!("{}/{given}", only.path),
        _ => given.clone(),
    };
    let by = accounts::person(&mut talk.app.db.read(&talk.caller.tenant).await?, &talk.caller.id).await?.name;
    let query = query::Body::Conversation(ConversationQuery { by, ..about(task, Kind::ReadFile(path)) });
    let Some(Body::Content(content)) = ask(&talk, &task.node_id, query).await? else {
        return Err(senseless());
    };
    let name = given.rsplit('/').next().unwrap_or(given.as_str()).to_owned();
    if content.is_empty() {
        return Ok(saying(format!("{name} is empty.")));
    }
    Ok(ChatReply { file: Some(FileContent { name, content }), ..Default::default() })
}

pub async fn screen(talk: Talk) -> Result<ChatReply> {
    let code = terminals::screen(&talk.app, &talk.caller, &talk.conversation()?.id).await?;
    Ok(ChatReply { code, ..Default::default() })
}

pub async fn git(talk: Talk) -> Result<ChatReply> {
    let (task, (verb, rest)) = (talk.conversation()?, first_word(&talk.argument));
    let verb = verb.to_lowercase();
    let view = match (verb.as_str(), rest) {
        ("" | "status", "") => GitView::Status,
        ("diff", "") => GitView::Diff,
        ("log", "") => GitView::Log,
        ("commit", message) => return act(&talk, git_action::Kind::Commit(message.into()), "").await,
        ("pull", "") => return act(&talk, git_action::Kind::Update(Empty {}), "").await,
        ("push", "") => return offer_push(&talk).await,
        ("push", commit) => return act(&talk, git_action::Kind::Push(Empty {}), commit).await,
        _ => return Err(Failure::invalid(format!("/git cannot do that: {USAGE}"))),
    };
    let code = match view {
        _ if !task.directory.is_empty() => {
            ask_for_text(&talk, &task.node_id, about(task, Kind::Git(view.into()))).await?
        }
        GitView::Diff => diff(&talk, task).await?,
        GitView::Status => repositories(&talk, task).await?.iter().map(status).collect(),
        GitView::Log => repositories(&talk, task).await?.iter().map(log).collect(),
    };
    let text = if code.trim().is_empty() { "There is nothing to show." } else { "" };
    let others = [offer("Diff", "/git diff"), offer("Log", "/git log")];
    let offers = others.into_iter().filter(|_| view == GitView::Status).collect();
    Ok(ChatReply { code, offers, ..saying(text) })
}

async fn repositories(talk: &Talk, task: &Task) -> Result<Vec<RepoStatus>> {
    if task.worktrees.is_empty() {
        return Err(Failure::not_now(format!(
            "the conversation works {} and has no worktree yet: ask the agent, or use /session new REPO",
            task.whereabouts()
        )));
    }
    match ask(talk, &task.node_id, query::Body::WorkStatus(Ref { id: task.id.clone() })).await? {
        Some(Body::WorkStatus(status)) => Ok(status.repos),
        _ => Err(senseless()),
    }
}

fn status(repo: &RepoStatus) -> String {
    let pushed = if repo.pushed { "pushed" } else { "not pushed" };
    let conflicts = repo.conflicts.iter().map(|path| format!("conflict: {path}\n"));
    let changes = repo.uncommitted.iter().map(|path| format!("uncommitted: {path}\n"));
    let files: String = conflicts.chain(changes).collect();
    format!("{}: {} commit(s), {pushed}\n{files}", repo.branch, repo.commits.len())
}

fn log(repo: &RepoStatus) -> String {
    repo.commits.iter().take(COMMITS).map(|commit| format!("{:.8} {}\n", commit.id, commit.subject)).collect()
}

async fn diff(talk: &Talk, task: &Task) -> Result<String> {
    let query = query::Body::Diff(DiffQuery { task_id: task.id.clone(), ..Default::default() });
    let Some(Body::Diff(diff)) = ask(talk, &task.node_id, query).await? else { return Err(senseless()) };
    let mut text = String::new();
    for file in &diff.files {
        text += &format!("=== {} (+{} -{})\n{}", file.path, file.added, file.removed, file.patch);
    }
    if diff.omitted > 0 || diff.files.iter().any(|file| file.cut) {
        text += &format!("[… cut; all of it is at {}]", address(&talk.app, &task.id));
    }
    Ok(text)
}

async fn only_repository(talk: &Talk) -> Result<(RepoStatus, Shown)> {
    let task = talk.conversation()?;
    if !task.directory.is_empty() {
        return Err(Failure::not_now(
            "Belay changes no repository of your own: ask the agent, or use git there",
        ));
    }
    let several = format!("the conversation has several worktrees: use `belay git` on {:.8}", task.id);
    let [repo] =
        <[_; 1]>::try_from(repositories(talk, task).await?).map_err(|_| Failure::not_now(several))?;
    let shown = repo.shown.clone().unwrap_or_default();
    Ok((repo, shown))
}

/// The offer names the commit, so that it pushes only what was shown.
async fn offer_push(talk: &Talk) -> Result<ChatReply> {
    let (repo, shown) = only_repository(talk).await?;
    if repo.commits.is_empty() || repo.remote.is_empty() {
        return Err(Failure::not_now(
            "there is no commit to push, or no remote: /git shows how things stand",
        ));
    }
    Ok(ChatReply {
        code: log(&repo),
        offers: vec![offer("Push", format!("/git push {:.12}", shown.head))],
        ..saying(format!("Push these to the branch {} of {}?", repo.branch, repo.remote))
    })
}

/// Refuses unless the worktree's commit begins with `at`.
async fn act(talk: &Talk, kind: git_action::Kind, at: &str) -> Result<ChatReply> {
    let Talk { app, caller, .. } = talk;
    let (_, shown) = only_repository(talk).await?;
    if !shown.head.starts_with(at) {
        return Err(Failure::not_now(format!(
            "the worktree is not at the commit {at:.40}: /git push shows it anew"
        )));
    }
    let task_id = talk.conversation()?.id.clone();
    let mut action = GitAction { task_id, shown: Some(shown), kind: Some(kind), ..Default::default() };
    let node = review::authorize(&mut app.db.read(&caller.tenant).await?, caller, &mut action).await?;
    Ok(saying(text_of(review::act(app, &caller.tenant, node, action).await?.body)?))
}
