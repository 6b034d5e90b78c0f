//! What comes from a chat. It passes the checks of the call that the web client would make for it.

use belay_proto::{ChatMessage, ChatReply, FileContent, MAX_ATTACHMENT_BYTES};
use tonic::{Code, Status};

use super::{
    Act, Incoming, Line, Upload,
    cards::{self, Outcome},
    links::{self, Link},
    posts::{self, Post},
};
use crate::{
    accounts, approvals, auth,
    auth::Caller,
    chat::{self, saying},
    error::{Failure, Result},
    ids::{new_id, now},
};

const SAY: &str = "/belay.v1.Chat/Say";
const DECIDE: &str = "/belay.v1.Approvals/Decide";
const START: &str = "/start";
/// What was written while the server was away may no longer be meant.
const STALE_MS: i64 = 10 * 60_000;

/// None for a stranger, who is told nothing, not even that a code was wrong.
pub async fn recognise(line: &Line, mut incoming: Incoming) -> Result<Option<(Link, Act)>> {
    let code = match &mut incoming.act {
        Act::Message { text, .. } if text.split_whitespace().next() == Some(START) => {
            std::mem::replace(text, START.into()).split_whitespace().nth(1).map(str::to_lowercase)
        }
        _ => None,
    };
    let may_try = || line.app.rates.attempt(&format!("{} {}", line.name, incoming.chat)).is_ok();
    let mut link = match code.filter(|_| may_try()) {
        Some(code) => links::redeem(line, &incoming, &code).await?,
        None => None,
    };
    if link.is_none() {
        link = links::find(&mut line.app.db.read(&line.tenant).await?, &line.name, &incoming.chat).await?;
    }
    Ok(link.map(|link| (link, incoming.act)))
}

/// Nothing slow may keep a person from answering a request, or from stopping their agent.
pub fn waits_its_turn(act: &Act) -> bool {
    matches!(act, Act::Message { text, .. } if !text.trim().eq_ignore_ascii_case("/stop"))
}

pub async fn handle(line: Line, link: Link, act: Act) {
    if let Err(failure) = carry_out(&line, &link, act).await {
        tracing::warn!("cannot answer a {} chat: {failure}", line.name);
    }
}

async fn carry_out(line: &Line, earlier: &Link, act: Act) -> Result<()> {
    // What this waited for may have brought another conversation to the front, or ended the link.
    let link = links::find(&mut line.app.db.read(&line.tenant).await?, &line.name, &earlier.chat).await?;
    let Some(link) = link.filter(|link| link.device_id == earlier.device_id) else { return Ok(()) };
    match act {
        Act::Message { text, upload, sent_at } => {
            let reply = message(line, &link, text, upload, sent_at).await;
            respond(line, &link, reply).await
        }
        Act::Press { id, message, data } => press(line, &link, &id, &message, &data).await,
    }
}

async fn message(
    line: &Line,
    link: &Link,
    text: String,
    upload: Option<Upload>,
    sent_at: i64,
) -> Result<ChatReply> {
    let caller = auth::admit_device(&line.app, &link.device_id, SAY).await?;
    if now() - sent_at > STALE_MS {
        let why =
            format!("Belay was away when you wrote \"{text:.40}\", and has not acted on it: send it again");
        return Err(Failure::not_now(why));
    } else if text == START {
        let name = accounts::person(&mut line.app.db.read(&line.tenant).await?, &caller.id).await?.name;
        return Ok(saying(format!(
            "This chat is linked to {name} in Belay, and gets their requests. Write to begin a conversation, or see /help."
        )));
    }
    let files = match upload {
        Some(Upload { name, size, .. }) if size > MAX_ATTACHMENT_BYTES as u64 => {
            let limit = MAX_ATTACHMENT_BYTES >> 20;
            return Err(Failure::invalid(format!(
                "{name} is over the limit of {limit} MiB: send a smaller file"
            )));
        }
        Some(upload) => {
            vec![FileContent { content: line.connector.fetch(&upload).await?, name: upload.name }]
        }
        None if text.is_empty() => {
            return Err(Failure::invalid("Belay cannot read that: send text, a photo or a file"));
        }
        None => Vec::new(),
    };
    say(line, link, &caller, text, files).await
}

async fn say(
    line: &Line,
    link: &Link,
    caller: &Caller,
    text: String,
    files: Vec<FileContent>,
) -> Result<ChatReply> {
    chat::say(&line.app, caller, ChatMessage { id: link.front().into(), text, files, place: None }).await
}

async fn respond(line: &Line, link: &Link, reply: Result<ChatReply>) -> Result<()> {
    // A refusal for each message of a flood would be a flood too.
    let id = match &reply {
        Err(Failure::Refused(Code::ResourceExhausted, _)) => format!("limited-{}", now() / 60_000),
        _ => new_id(),
    };
    let mut reply =
        reply.unwrap_or_else(|failure| saying(format!("Not done: {}", Status::from(failure).message())));
    let mut write = line.app.write(&line.tenant).await?;
    if let Some(front) = reply.front.take().filter(|front| front.id != link.front()) {
        link.bring_to_front(&mut write, &front.id).await?;
    }
    if reply != ChatReply::default() {
        posts::add(&mut write, &link.device_id, &id, &Post { reply: Some(reply), ..Default::default() })
            .await?;
    }
    write.commit().await
}

async fn press(line: &Line, link: &Link, id: &str, message: &str, data: &str) -> Result<()> {
    let (said, command) = match take_press(line, link, message, data).await {
        Ok(command) => (String::new(), command),
        Err(failure) => (Status::from(failure).message().to_owned(), None),
    };
    let acknowledged = line.connector.acknowledge(id, &said).await;
    if let Some((caller, command)) = command {
        respond(line, link, say(line, link, &caller, command, Vec::new()).await).await?;
    }
    acknowledged
}

/// Carries out all but a command, which it returns. The data only points into what was stored for this very message.
async fn take_press(line: &Line, link: &Link, message: &str, data: &str) -> Result<Option<(Caller, String)>> {
    let spent = || Failure::not_now("That button has been used, or has expired.");
    let caller = auth::admit_device(&line.app, &link.device_id, DECIDE).await?;
    let (position, round, index) = cards::read_data(data).ok_or_else(spent)?;
    let mut write = line.app.write(&line.tenant).await?;
    let mut row = posts::at(&mut write, &link.device_id, position).await?.ok_or_else(spent)?;
    // A press can come before the message's id is stored.
    if !["", message].contains(&row.message_id.as_str()) || row.post.round != round {
        return Err(spent());
    }
    let approval = posts::approval(&mut write, &row.post).await?;
    let outcome = cards::press(&mut row.post, approval.as_ref(), index).ok_or_else(spent)?;
    posts::change(&mut write, &link.device_id, &row).await?;
    let command = match outcome {
        Outcome::Decided(decision) => approvals::decide(&mut write, &caller, decision).await.map(|_| None)?,
        Outcome::Said(command) => Some((caller, command)),
        Outcome::Noted => None,
    };
    write.commit().await?;
    Ok(command)
}
