//! Reads a task's transcript from the server, and prints each piece once.

mod printer;

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use belay_proto::{Cursor, Empty, Event, Events, PageRequest, Queued, Task, change};
pub use printer::Printer;
use tonic::{Status, Streaming};

use crate::{
    client::{self, Client},
    output::note,
    settings::Settings,
};

const RETRY: Duration = Duration::from_millis(200);

pub struct Reader {
    printer: Printer,
    /// Each session's newest part, whose `seq` is the cursor.
    newest: HashMap<String, Event>,
}

impl Reader {
    pub fn new(printer: Printer) -> Self {
        Self { printer, newest: HashMap::new() }
    }

    /// Prints what the task's sessions hold now.
    pub async fn read(mut self, client: &Client, task: &Task) -> Result<()> {
        self.catch_up(client, &task.session_ids).await?;
        Ok(self.printer.finish()?)
    }

    /// Prints until the task stops working, through any outage of the server. Returns the task as it ended.
    pub async fn follow(&mut self, settings: &Settings, mut client: Client, task_id: &str) -> Result<Task> {
        loop {
            match self.follow_on(&client, task_id).await {
                Err(error) if client::is_outage(&error) => client = reconnect(settings).await?,
                ended => {
                    self.printer.finish()?;
                    return ended;
                }
            }
        }
    }

    /// Takes what the task's sessions hold now as printed.
    pub async fn pass_over(&mut self, client: &Client, task: &Task) -> Result<()> {
        for session_id in &task.session_ids {
            let newest = PageRequest { session_id: session_id.clone(), before_part: 0 };
            let last = client.transcripts().page(newest).await?.into_inner().parts.pop();
            self.newest.insert(session_id.clone(), last.unwrap_or_default());
        }
        Ok(())
    }

    /// Before something else is printed.
    pub fn finish_line(&mut self) -> Result<()> {
        Ok(self.printer.finish()?)
    }

    async fn follow_on(&mut self, client: &Client, task_id: &str) -> Result<Task> {
        let mut changes = client.live().watch(Empty {}).await?.into_inner();
        let mut task = client.task(task_id).await?;
        if task.queued() != Queued::No {
            note(format_args!("The task is {}.", task.reason));
        }
        while task.is_in_hand() {
            let sessions = task.session_ids.clone();
            let mut events = None;
            if let Some((current, earlier)) = sessions.split_last() {
                self.catch_up(client, earlier).await?;
                events = Some(self.open(client, current).await?);
            }
            while task.is_in_hand() && task.session_ids == sessions {
                tokio::select! {
                    Some(batch) = async { Some(next(events.as_mut()?).await) } => self.print(batch?)?,
                    change = next(&mut changes) => match change?.body {
                        Some(change::Body::Task(new)) if new.id == task.id && new.revision > task.revision => {
                            task = new;
                        }
                        Some(change::Body::Reload(_)) => task = client.task(task_id).await?,
                        _ => {}
                    },
                }
            }
        }
        // The task's change may have overtaken the last events.
        self.catch_up(client, &task.session_ids).await?;
        Ok(task)
    }

    async fn catch_up(&mut self, client: &Client, sessions: &[String]) -> Result<()> {
        for session_id in sessions {
            let newest = PageRequest { session_id: session_id.clone(), before_part: 0 };
            let page = client.transcripts().page(newest).await?.into_inner();
            let (first, last) = (page.parts.first(), page.parts.last());
            let (start, end) = (first.map_or(0, |part| part.part), last.map_or(0, |part| part.seq));
            if !page.has_older || self.cursor(session_id) >= start {
                self.print(Events { session_id: session_id.clone(), events: page.parts })?;
                continue;
            }
            let mut events = self.open(client, session_id).await?;
            while self.cursor(session_id) < end {
                self.print(next(&mut events).await?)?;
            }
        }
        Ok(())
    }

    async fn open(&self, client: &Client, session_id: &str) -> Result<Streaming<Events>> {
        let cursor = Cursor { session_id: session_id.to_owned(), after: self.cursor(session_id) };
        Ok(client.transcripts().follow(cursor).await?.into_inner())
    }

    fn cursor(&self, session_id: &str) -> u64 {
        self.newest.get(session_id).map_or(0, |part| part.seq)
    }

    fn print(&mut self, Events { session_id, events }: Events) -> Result<()> {
        let newest = self.newest.entry(session_id.clone()).or_default();
        for event in events {
            if event.seq <= newest.seq {
                continue;
            }
            if event.part == newest.part {
                self.printer.more(&session_id, &event, newest.absorb(&event))?;
            } else {
                self.printer.part(&session_id, &event)?;
                *newest = event;
            }
        }
        Ok(self.printer.flush()?)
    }
}

/// These streams end only when the server shuts down.
async fn next<T>(stream: &mut Streaming<T>) -> Result<T, Status> {
    stream.message().await?.ok_or_else(|| Status::unavailable("the server shut down"))
}

async fn reconnect(settings: &Settings) -> Result<Client> {
    note("The server went away; waiting for it to come back.");
    loop {
        tokio::time::sleep(RETRY).await;
        match Client::connect(settings).await {
            Err(error) if client::is_outage(&error) => {}
            connected => return connected,
        }
    }
}
