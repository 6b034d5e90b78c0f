//! Brings one chat up to date with its posts and with the reply in front, a message or an edit at a time.

use std::future::pending;

use belay_proto::{ApprovalState, Cursor, Events, FileContent, event::Body};
use futures::{FutureExt, StreamExt, stream::BoxStream};
use tokio::time::sleep;

use super::{
    Line, Note, cards,
    draft::Draft,
    is_final,
    links::{self, Link},
    posts::{self, Row},
};
use crate::{
    accounts::Standing,
    auth::Caller,
    background::persist,
    error::{Result, refusal},
    privacy,
    tasks::Record,
    transcripts,
    wakeups::Topic,
};

struct Courier<'a> {
    line: &'a Line,
    link: &'a Link,
    draft: Draft,
    /// None while no session is followed.
    events: Option<BoxStream<'static, Result<Events>>>,
}

/// Until the link ends. After a failure it goes on from what is stored.
pub async fn keep_delivering(line: Line, link: Link) {
    persist("sending to a chat", || deliver(&line, &link)).await
}

async fn deliver(line: &Line, link: &Link) -> Result<()> {
    let Line { app, tenant, .. } = line;
    let mut wakeup = app.db.wakeups().subscribe(Topic::Chat, &link.device_id);
    let stored = "SELECT draft FROM chat_links WHERE tenant_id = $1 AND device_id = $2";
    let draft = app.db.read(tenant).await?.sql(stored).bind(&link.device_id).message().await?;
    let mut courier = Courier { line, link, draft: draft.unwrap_or_default(), events: None };
    while let Some(Standing { caller, .. }) = Standing::of(app, &link.device_id).await? {
        courier.follow_front(&caller).await?;
        while let Some(batch) = courier.next_events().now_or_never() {
            courier.take(batch?);
        }
        if courier.send_one(&caller).await? {
            sleep(line.connector.limits().pause).await;
            continue;
        }
        tokio::select! {
            () = wakeup.next() => {}
            batch = courier.next_events() => courier.take(batch?),
        }
    }
    Ok(())
}

impl Courier<'_> {
    async fn next_events(&mut self) -> Result<Events> {
        if let Some(events) = &mut self.events
            && let Some(batch) = events.next().await
        {
            return batch;
        }
        pending().await
    }

    fn take(&mut self, batch: Events) {
        let limit = self.line.connector.limits().text;
        batch.events.into_iter().for_each(|event| self.draft.take(event, limit));
    }

    /// A conversation that comes to the front shows its latest turn again.
    async fn follow_front(&mut self, caller: &Caller) -> Result<()> {
        let Line { app, tenant, name, .. } = self.line;
        let mut store = app.db.read(tenant).await?;
        let link = links::find(&mut store, name, &self.link.chat).await?;
        let front = link.as_ref().map_or("", Link::front);
        let record = refusal(Record::find_for(&mut store, caller, front).await)?.ok();
        let session = record.filter(|record| record.task.is_conversation()).map(|record| record.session_id);
        let session = session.unwrap_or_default();
        if (front, session.as_str()) != (self.draft.conversation_id.as_str(), self.draft.session_id.as_str())
        {
            let mut after = 0;
            if front != self.draft.conversation_id {
                let parts = transcripts::before(&mut store, &session, 0).await?.parts;
                let asked = parts.iter().rfind(|part| matches!(part.body, Some(Body::User(_))));
                after = asked.or(parts.first()).map_or(0, |part| part.part.saturating_sub(1));
            }
            self.draft.turn_to(front, &session, after);
            self.events = None;
        }
        drop(store);
        if self.events.is_none() && !session.is_empty() {
            let cursor = Cursor { session_id: session, after: self.draft.cursor() };
            self.events = Some(privacy::follow(app, caller, cursor).await?.boxed());
        }
        Ok(())
    }

    /// Returns whether anything was due.
    async fn send_one(&mut self, caller: &Caller) -> Result<bool> {
        let (Line { app, tenant, .. }, device) = (self.line, &self.link.device_id);
        let row = posts::next_due(&mut app.db.read(tenant).await?, device).await?;
        let text = self.draft.due();
        // A card goes below the words that led up to it.
        let ahead = (text.is_some() && self.draft.is_settled()).then(|| self.draft.conversation_id.clone());
        let row =
            row.filter(|row| row.post.approval_id.is_empty() || ahead.as_ref() != Some(&row.post.task_id));
        let mut store = match (row, text) {
            (Some(mut row), _) => {
                row.message_id = send_post(self.line, self.link, caller, &row).await?;
                let mut store = app.db.begin(tenant).await?;
                posts::mark_sent(&mut store, device, &row).await?;
                store
            }
            (None, Some(text)) => {
                let note = Note { text, ..Note::default() };
                self.draft.message_id = show(self.line, self.link, &self.draft.message_id, &note).await?;
                self.draft.shown = note.text;
                app.db.begin(tenant).await?
            }
            (None, None) => return Ok(false),
        };
        let save = "UPDATE chat_links SET draft = $3 WHERE tenant_id = $1 AND device_id = $2";
        store.sql(save).bind(device).encoded(&self.draft).run().await?;
        store.commit().await?;
        Ok(true)
    }
}

/// Returns the id of its message, which is empty if it has none.
async fn send_post(line: &Line, link: &Link, caller: &Caller, row: &Row) -> Result<String> {
    let Row { post, message_id, .. } = row;
    let mut store = line.app.db.read(&line.tenant).await?;
    let approval = posts::approval(&mut store, post).await?;
    let audience = privacy::audience_of(&mut store, &post.task_id).await?;
    drop(store);
    let is_over = approval.as_ref().is_some_and(|approval| approval.state() != ApprovalState::Pending);
    if !privacy::admits(&audience, &caller.person) || (is_over && message_id.is_empty()) {
        return Ok(message_id.clone());
    }
    if let Some(file) = post.reply.as_ref().and_then(|reply| reply.file.as_ref()) {
        return unless_refused(line, line.connector.post_file(&link.chat, file).await).map(|_| String::new());
    }
    let (mut note, limits) = (cards::note(row, approval.as_ref()), line.connector.limits());
    let whole = note.plain();
    if whole.encode_utf16().count() > limits.text {
        if message_id.is_empty() {
            let file = FileContent { name: "message.txt".into(), content: whole.into_bytes() };
            // Nobody gets a button for what they could not read.
            if unless_refused(line, line.connector.post_file(&link.chat, &file).await)?.is_none() {
                return Ok(String::new());
            }
            sleep(limits.pause).await;
        }
        note.code = "It is too long for a message: see the file above.".into();
        note.text = format!("{:.1000}", note.text);
    }
    show(line, link, message_id, &note).await
}

/// Edits the message, or posts one if there is none or it has been deleted. Returns its id.
async fn show(line: &Line, link: &Link, message: &str, note: &Note) -> Result<String> {
    if !message.is_empty() {
        if unless_refused(line, line.connector.edit(&link.chat, message, note).await)?.is_some() {
            return Ok(message.to_owned());
        }
        sleep(line.connector.limits().pause).await;
    }
    Ok(unless_refused(line, line.connector.post(&link.chat, note).await)?.unwrap_or_default())
}

/// What the messenger will never take, as from a bot that was blocked, must hold up nothing behind it.
fn unless_refused<T>(line: &Line, sent: Result<T>) -> Result<Option<T>> {
    match sent {
        Err(failure) if is_final(&failure) => {
            tracing::warn!("a message to a {} chat was dropped: {failure}", line.name);
            Ok(None)
        }
        sent => sent.map(Some),
    }
}
