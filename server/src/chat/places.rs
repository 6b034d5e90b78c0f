//! `/session` and `/dir`: which conversation is in front, and where a new one works.

use belay_proto::{ChatPlace, ChatReply, ConversationQuery, Empty, Task, conversation_query::Kind};

use super::{
    Talk,
    commands::first_word,
    conversations::{self, introduction},
    offer, saying, work,
};
use crate::{
    error::{Failure, Result},
    limits, nodes,
    tasks::{self, Action},
};

const LISTED: usize = 20;

pub fn of(task: &Task) -> ChatPlace {
    ChatPlace { repos: task.repos.clone(), directory: task.directory.clone(), agent: task.agent_id.clone() }
}

pub async fn session(talk: Talk) -> Result<ChatReply> {
    let open = conversations::list(&mut talk.app.db.read(&talk.caller.tenant).await?, &talk.caller).await?;
    let (word, rest) = first_word(&talk.argument);
    match (word.to_lowercase().as_str(), rest) {
        ("", _) => Ok(list(&talk, &open)),
        ("new", "") => begin(&talk, talk.place.clone()).await,
        ("new", repo) => {
            begin(
                &talk,
                ChatPlace { repos: vec![repo.into()], directory: String::new(), ..talk.place.clone() },
            )
            .await
        }
        ("end", given) => {
            let task = if given.is_empty() { talk.conversation()? } else { pick(&open, given)? };
            tasks::perform(&talk.app, &talk.caller, &task.id, Action::Delete).await?;
            Ok(saying(format!(
                "Ended {}. `belay task restore {:.8}` brings it back.",
                task.numbered_title(),
                task.id
            )))
        }
        _ => {
            let task = tasks::shown(&talk.app, pick(&open, &talk.argument)?.clone());
            let text = format!("Now in {} ({}).", task.numbered_title(), task.activity());
            Ok(ChatReply { front: Some(task), ..saying(text) })
        }
    }
}

fn list(talk: &Talk, open: &[Task]) -> ChatReply {
    let is_current = |task: &Task| talk.current().is_some_and(|current| current.id == task.id);
    let shown = &open[..open.len().min(LISTED)];
    let line = |task: &Task| {
        let mark = if is_current(task) { "▸" } else { "·" };
        format!("{mark} {:.50}: {}, {}\n", task.numbered_title(), task.activity(), task.whereabouts())
    };
    let end = match open.len() - shown.len() {
        _ if open.is_empty() => "No conversation is open.".into(),
        0 => String::new(),
        more => format!("And {more} older ones."),
    };
    let others = shown.iter().filter(|task| !is_current(task));
    let offers =
        others.map(|task| offer(format!("{:.40}", task.numbered_title()), format!("/session {}", task.id)));
    let offers = offers.chain([offer("New", "/session new")]).collect();
    ChatReply { offers, ..saying(shown.iter().map(line).collect::<String>() + &end) }
}

/// By its number, or by enough of its id that it is no number.
fn pick<'a>(open: &'a [Task], given: &str) -> Result<&'a Task> {
    let is_meant = |task: &&Task| {
        task.conversation.is_some_and(|own| given.parse() == Ok(own.number))
            || (given.len() >= 8 && task.id.starts_with(given))
    };
    let unknown =
        || Failure::not_found(format!("you have no open conversation {given:.40}: /session lists them"));
    open.iter().find(is_meant).ok_or_else(unknown)
}

async fn begin(talk: &Talk, place: ChatPlace) -> Result<ChatReply> {
    let (write, record) = conversations::begin(talk, place).await?;
    let task = conversations::save(write, record).await?;
    Ok(ChatReply { text: introduction(&task), front: Some(task), ..Default::default() })
}

/// Another directory is another conversation, since an agent's memory belongs to where it works.
pub async fn directory(talk: Talk) -> Result<ChatReply> {
    if !talk.argument.is_empty() {
        let place = ChatPlace { repos: Vec::new(), directory: talk.argument.clone(), ..talk.place.clone() };
        return begin(&talk, place).await;
    }
    let Talk { app, caller, .. } = &talk;
    let node = nodes::find_or_usual(app, &mut app.db.read(&caller.tenant).await?, caller, "").await?;
    let listed = approved_on(&talk, &node.id).await?;
    if listed.is_empty() {
        return Ok(saying("Your node has none. List some as `approved_directories` in its policy.yaml."));
    }
    let offers =
        listed.lines().take(LISTED).map(|path| offer(name_of(path), format!("/dir {path}"))).collect();
    Ok(ChatReply { offers, ..saying(listed) })
}

async fn approved_on(talk: &Talk, node: &str) -> Result<String> {
    let query = ConversationQuery { kind: Some(Kind::ListDirectories(Empty {})), ..Default::default() };
    work::ask_for_text(talk, node, query).await
}

fn name_of(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// The real path of a folder that the node has approved. An approved directory also goes by its last name.
pub async fn approved(talk: &Talk, node: &str, mut directory: String) -> Result<String> {
    limits::line("the directory", &directory, limits::LINE)?;
    if !directory.starts_with(['/', '~']) {
        let listed = approved_on(talk, node).await?;
        let named = Vec::from_iter(listed.lines().filter(|path| name_of(path) == directory));
        let [only] = named[..] else {
            return Err(Failure::not_found(format!(
                "{directory:.200} does not name one approved directory: /dir lists them, or give a whole path"
            )));
        };
        directory = only.to_owned();
    }
    let query =
        ConversationQuery { directory, kind: Some(Kind::CheckDirectory(Empty {})), ..Default::default() };
    work::ask_for_text(talk, node, query).await
}
