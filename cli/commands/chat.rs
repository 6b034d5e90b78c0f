//! `belay chat`. The server reads the commands; this only carries lines there and shows what comes back.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use belay_proto::{ChatMessage, ChatPlace, ChatReply, Empty, FileContent, Task, TaskStatus};
use clap::Args;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{logs::current_repository, task};
use crate::{
    client::Client,
    output::{Format, explain, note, spelled_out},
    settings::Settings,
    transcript::{Printer, Reader},
};

#[derive(Args)]
pub struct Chat {
    /// Say this, print the reply and leave; without it, each line of stdin is said
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// Go on with this conversation, by its number in /session
    #[arg(short, long, value_name = "N", conflicts_with_all = ["repos", "dir", "agent"])]
    session: Option<String>,
    /// Go on with the conversation that was active last
    #[arg(short = 'c', long = "continue", conflicts_with_all = ["session", "repos", "dir", "agent"])]
    latest: bool,
    /// A repository to get a worktree of, in place of the current one; may be repeated
    #[arg(long = "repo", value_name = "PATH|URL")]
    repos: Vec<String>,
    /// Work directly in this folder, which the node's policy must have approved
    #[arg(long, value_name = "FOLDER", conflicts_with = "repos")]
    dir: Option<PathBuf>,
    /// The agent to talk to
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A file to go with the first message; may be repeated
    #[arg(long = "attach", value_name = "FILE")]
    files: Vec<PathBuf>,
}

struct Seat {
    settings: Settings,
    client: Client,
    format: Format,
    reader: Reader,
    front: Option<Task>,
    /// Until there is a conversation.
    place: Option<ChatPlace>,
    files: Vec<FileContent>,
}

impl Chat {
    pub async fn run(self, format: Format) -> Result<()> {
        let settings = Settings::load()?;
        let mut seat = Seat {
            client: Client::connect(&settings).await?,
            place: Some(self.place(&settings)?),
            files: task::read_files(&self.files)?,
            reader: Reader::new(Printer::new(Some(format))),
            front: None,
            settings,
            format,
        };
        if let Some(number) = &self.session {
            let message = ChatMessage { text: format!("/session {number}"), ..Default::default() };
            seat.front = seat.client.chat().say(message).await?.into_inner().front;
        } else if self.latest {
            let open = seat.client.chat().list(Empty {}).await?.into_inner().tasks;
            let latest = open.into_iter().max_by_key(|task| task.updated_at);
            seat.front = Some(latest.context("no conversation is open; run `belay chat` to begin one")?);
        }
        if self.text.is_none() && io::stdin().is_terminal() {
            return seat.converse().await;
        }
        if let Some(front) = &seat.front {
            seat.reader.pass_over(&seat.client, front).await?;
        }
        if let Some(text) = self.text {
            return seat.exchange(text).await;
        }
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Some(line) = lines.next_line().await.context("cannot read stdin as text")? {
            if !line.trim_start_matches('\u{feff}').trim().is_empty() {
                seat.exchange(line).await?;
            }
        }
        Ok(())
    }

    fn place(&self, settings: &Settings) -> Result<ChatPlace> {
        let agent = self.agent.clone().unwrap_or_else(|| settings.cli.agent.clone());
        Ok(match &self.dir {
            Some(dir) => {
                let directory = std::path::absolute(dir)?.to_string_lossy().into_owned();
                ChatPlace { directory, agent, repos: Vec::new() }
            }
            None => {
                let repos = if self.repos.is_empty() {
                    Vec::from_iter(current_repository()?)
                } else {
                    task::locate(&self.repos)?
                };
                ChatPlace { repos, agent, directory: String::new() }
            }
        })
    }
}

impl Seat {
    /// At a terminal, a line can steer the agent or answer it while it works.
    async fn converse(&mut self) -> Result<()> {
        note("Write to the agent, or /help. Ctrl-D leaves; the conversation goes on without you.");
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        let mut is_behind = true;
        loop {
            tokio::select! {
                line = lines.next_line() => match line? {
                    Some(line) if line.trim().is_empty() => {}
                    Some(line) => {
                        self.say(line).await.unwrap_or_else(|error| note(format_args!("error: {}", explain(&error))));
                        is_behind = true;
                    }
                    None => return Ok(()),
                },
                followed = self.follow(), if is_behind => {
                    followed?;
                    is_behind = false;
                }
            }
        }
    }

    /// Says one thing, and prints the turn that it begins.
    async fn exchange(&mut self, text: String) -> Result<()> {
        let before = self.front.clone().unwrap_or_default();
        self.say(text).await?;
        let Some(front) = &self.front else { return Ok(()) };
        let is_at_work = front.is_in_hand();
        if front.id != before.id && !is_at_work {
            return self.reader.pass_over(&self.client, front).await;
        } else if (&front.id, front.revision) == (&before.id, before.revision) {
            return Ok(());
        }
        self.follow().await?;
        let failure = self.front.as_ref().filter(|task| is_at_work && task.status() == TaskStatus::Failed);
        ensure!(failure.is_none(), "the agent failed: {}", failure.map_or("", |task| &task.reason));
        Ok(())
    }

    async fn follow(&mut self) -> Result<()> {
        if let Some(front) = self.front.as_ref().filter(|task| task.is_open_conversation()) {
            self.front = Some(self.reader.follow(&self.settings, self.client.clone(), &front.id).await?);
        }
        Ok(())
    }

    async fn say(&mut self, text: String) -> Result<()> {
        let id = self.front.as_ref().map(|task| task.id.clone()).unwrap_or_default();
        let place = self.place.clone().filter(|_| id.is_empty());
        let message = ChatMessage { id, text, place, files: self.files.clone() };
        let ChatReply { text, code, offers, file, front } =
            self.client.chat().say(message).await?.into_inner();
        (self.front, self.files) = (front, Vec::new());
        let saved = file.map(save).transpose()?;
        let mut lines = vec![text.trim_end().to_owned(), spelled_out(code.trim_end())];
        lines.extend(offers.iter().map(|offer| format!("  {}: {}", offer.label, offer.command)));
        lines.extend(saved.iter().map(|name| format!("Saved as {name}.")));
        lines.retain(|line| !line.is_empty());
        if lines.is_empty() {
            return Ok(());
        }
        let offers: Value =
            offers.iter().map(|offer| json!({"label": offer.label, "command": offer.command})).collect();
        let id = self.front.as_ref().map(|task| &task.id);
        let json = json!({"kind": "reply", "text": text, "code": code, "offers": offers, "file": saved, "conversation_id": id});
        self.reader.finish_line()?;
        self.format.show(json, lines.join("\n"))
    }
}

/// In the current folder, and over no file that is there.
fn save(file: FileContent) -> Result<String> {
    let name =
        Path::new(&file.name).file_name().context("the file has no name")?.to_string_lossy().into_owned();
    let written = File::create_new(&name).and_then(|mut new| new.write_all(&file.content));
    written.with_context(|| {
        format!("cannot save {name} here; move what is in its way, or use another folder")
    })?;
    Ok(name)
}
