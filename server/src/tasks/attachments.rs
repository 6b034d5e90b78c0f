//! Files that belong to a task. The server keeps them, and the task's node fetches them for the agent.

use belay_proto::{FileContent, MAX_ATTACHMENT_BYTES, Task, TaskFile};

use super::{Record, access};
use crate::{
    auth::Caller,
    db::Store,
    error::{Failure, Result},
    ids::new_id,
    limits,
};

pub const MAX_FILES: usize = 20;
const NAME_BYTES: usize = 255;

pub async fn attach(
    store: &mut Store,
    caller: &Caller,
    record: &mut Record,
    file: FileContent,
) -> Result<()> {
    access::require_editor(store, caller, &record.task).await?;
    add(store, &mut record.task, file).await?;
    access::require_say_in_instructions(store, caller, record).await
}

pub async fn detach(store: &mut Store, caller: &Caller, record: &mut Record, file: &str) -> Result<()> {
    access::require_editor(store, caller, &record.task).await?;
    let id = find(&record.task, file)?.id.clone();
    record.task.attachments.retain(|file| file.id != id);
    store.sql("DELETE FROM task_files WHERE tenant_id = $1 AND id = $2").bind(id).run().await?;
    access::require_say_in_instructions(store, caller, record).await
}

pub async fn add(
    store: &mut Store,
    task: &mut Task,
    FileContent { name, content }: FileContent,
) -> Result<()> {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim();
    limits::required("the attachment's name", name, NAME_BYTES)?;
    limits::line("the attachment's name", name, NAME_BYTES)?;
    if content.len() > MAX_ATTACHMENT_BYTES {
        let limit = MAX_ATTACHMENT_BYTES >> 20;
        return Err(Failure::invalid(format!(
            "the attachment {name} is over the limit of {limit} MiB: attach a smaller file"
        )));
    }
    if task.attachments.len() >= MAX_FILES {
        return Err(Failure::invalid(format!(
            "the attachment {name} is one more than the {MAX_FILES} that a task can have: remove another"
        )));
    }
    let file = TaskFile { id: new_id(), name: unused_name(task, name), size: content.len() as u64 };
    let add = "INSERT INTO task_files (tenant_id, id, content) VALUES ($1, $2, $3)";
    store.sql(add).bind(&file.id).bind(content).run().await?;
    task.attachments.push(file);
    Ok(())
}

/// Takes the attachment's id or name.
pub async fn read(store: &mut Store, task: &Task, file: &str) -> Result<FileContent> {
    let TaskFile { id, name, .. } = find(task, file)?;
    let read = "SELECT content FROM task_files WHERE tenant_id = $1 AND id = $2";
    let content = store.sql(read).bind(id).value().await?.ok_or_else(|| unknown(task, file))?;
    Ok(FileContent { name: name.clone(), content })
}

/// For a node, which is told nothing of the tasks that are not on it.
pub async fn read_for_node(store: &mut Store, node: &Caller, task: &str, file: &str) -> Result<FileContent> {
    let task = Record::find(store, task).await?.task;
    if task.node_id != node.id {
        return Err(Failure::not_found("this node has no such task"));
    }
    read(store, &task, file).await
}

fn find<'a>(task: &'a Task, given: &str) -> Result<&'a TaskFile> {
    task.attachments
        .iter()
        .find(|file| file.id == given || file.name == given)
        .ok_or_else(|| unknown(task, given))
}

fn unknown(task: &Task, given: &str) -> Failure {
    let id = &task.id;
    Failure::not_found(format!(
        "the task has no attachment `{given:.255}`: `belay task show {id:.8}` lists them"
    ))
}

/// A second `log.txt` becomes `log (2).txt`.
fn unused_name(task: &Task, name: &str) -> String {
    let (stem, extension) = name.split_at(name.rfind('.').filter(|&dot| dot > 0).unwrap_or(name.len()));
    let (mut unused, mut copy) = (name.to_owned(), 1);
    while task.attachments.iter().any(|file| file.name == unused) {
        copy += 1;
        unused = format!("{stem} ({copy}){extension}");
    }
    unused
}
