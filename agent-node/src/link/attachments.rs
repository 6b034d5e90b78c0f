//! Fetches a task's attachments before a prompt reaches its session.

use belay_proto::{Prompt, TaskFile, TaskFileRef};
use tonic::{Code, Status};

use super::Client;
use crate::{Error, attachments, machine::Machine};

/// The brief then names every file, and a message without the brief names those that are new. A file that cannot be had
/// is named as missing, where the agent and the transcript's reader see it. Fails only when the link does.
pub async fn bring(client: &mut Client, machine: &Machine, prompt: &mut Prompt) -> Result<(), Status> {
    let (Some(assignment), Some(message)) = (&mut prompt.assignment, &mut prompt.message) else {
        return Ok(());
    };
    let (mut all, mut new) = (String::new(), String::new());
    for file in &assignment.attachments {
        let (line, is_new) = match fetch(client, machine, &assignment.task_id, file).await? {
            Ok(fetched) => fetched,
            Err(error) => (format!("The attachment {} is missing: {error}", file.name), true),
        };
        let line = format!("\n\n{line}");
        all += &line;
        if is_new {
            new += &line;
        }
    }
    // A conversation has no brief.
    if assignment.conversation.is_some() {
        message.text += &new;
        return Ok(());
    }
    match message.text.find(&assignment.brief) {
        Some(start) => message.text.insert_str(start + assignment.brief.len(), &all),
        None => message.text += &new,
    }
    assignment.brief += &all;
    Ok(())
}

/// Gives the line that names the file, and whether it came only now.
async fn fetch(
    client: &mut Client,
    machine: &Machine,
    task_id: &str,
    file: &TaskFile,
) -> Result<crate::Result<(String, bool)>, Status> {
    let path = match attachments::path(machine, task_id, &file.id, &file.name) {
        Ok(path) => path,
        Err(error) => return Ok(Err(error)),
    };
    let line = attachments::mention(&path);
    // A write that was cut short leaves a smaller file.
    if path.metadata().is_ok_and(|held| held.len() == file.size) {
        return Ok(Ok((line, false)));
    }
    match client.fetch_attachment(TaskFileRef { id: task_id.into(), file: file.id.clone() }).await {
        Ok(reply) => Ok(attachments::write(path, reply.into_inner().content).await.map(|()| (line, true))),
        Err(status) if status.code() == Code::NotFound => Ok(Err(Error::Refused("it was removed".into()))),
        Err(status) => Err(status),
    }
}
