//! Claude Code's own terminal interface, in a private tmux server.
//!
//! Hooks carry the gate, and the program's files say what happened and whether it is working. What the pane shows is
//! only ever passed on to people.

mod control;
mod driver;
mod files;
mod hooks;
mod launch;
mod rows;
mod session;
#[cfg(test)]
mod tests;
mod turn;
mod typist;

use std::{path::Path, time::Duration};

use async_trait::async_trait;
use tokio::{sync::mpsc, time};
use uuid::Uuid;

use self::files::{Activity, Files, Status};
use super::{
    TITLE,
    launch::{Session, link_skills, ungated},
};
use crate::{
    Adapter, Conversation, Error, Output, Profile, Setup, instructions,
    process::{HANDSHAKE_LIMIT, Process},
};

static PROFILE: Profile = Profile { title: "Claude Code in tmux", ..super::PROFILE };

const START_POLL: Duration = Duration::from_millis(20);

pub struct Tmux;

#[async_trait]
impl Adapter for Tmux {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    async fn start(&self, setup: Setup, out: mpsc::Sender<Output>) -> Result<Box<dyn Conversation>, Error> {
        let proof = launch::Proof::new(&setup.cell)?;
        let folder = setup.cell.agent_dir_on_host();
        let unprepared = |error| Error::Handshake(format!("cannot prepare {}: {error}", folder.display()));
        link_skills(&setup).await?;
        let system_prompt = instructions::system_prompt(&setup).await;
        launch::furnish(&setup, &system_prompt, &proof).await.map_err(unprepared)?;

        let saved = setup.resume.as_deref().and_then(|id| Uuid::parse_str(id).ok());
        let (mut files, resumable) = Files::open(folder, saved).await;
        let session = resumable.map_or_else(Session::fresh, Session::Resume);
        let mut process = Process::spawn(&setup.cell, TITLE, launch::program(&setup, session)).await?;
        let status = until_ready(&mut process, &mut files, &proof.on_host).await?;
        launch::seal(folder, &proof).await.map_err(unprepared)?;

        if setup.resume.is_some() && resumable.is_none() {
            process.effects.forgot();
        }
        process.effects.output(Output::Resumable(status.session_id.clone()));
        process.effects.flag_version(&PROFILE, &status.version);
        Ok(driver::drive(process, files, session::Session::new(status), setup.hooks, out))
    }
}

/// Waits until the program takes input, and has run a hook of Belay's.
async fn until_ready(process: &mut Process, files: &mut Files, proof: &Path) -> Result<Status, Error> {
    let (mut poll, mut last_words) = (time::interval(START_POLL), control::LastWords::default());
    let deadline = time::Instant::now() + HANDSHAKE_LIMIT;
    loop {
        tokio::select! {
            line = process.lines.next() => match line {
                Ok(Some(line)) => last_words.follow(&line.text),
                Ok(None) | Err(_) => {
                    return Err(Error::Handshake(format!("{}{last_words}", process.exit_cause().await)));
                }
            },
            now = poll.tick() => {
                let status = files.read().await.status.filter(|status| status.activity != Activity::Busy);
                match (status, now < deadline) {
                    (Some(status), _) if proof.exists() => return Ok(status),
                    (_, true) => {}
                    (Some(_), false) => return Err(ungated("it did not run Belay's hooks".into())),
                    (None, false) => {
                        let (limit, tested) = (HANDSHAKE_LIMIT.as_secs(), PROFILE.tested_version);
                        return Err(Error::Handshake(format!(
                            "{TITLE} did not come to its prompt in {limit} s; try version {tested}{last_words}"
                        )));
                    }
                }
            }
        }
    }
}
