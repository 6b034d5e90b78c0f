//! The terminal of a task whose agent runs in tmux. The node has it; the server only decides who may ask.

use belay_proto::{
    Query, Ref, ScreenText, Task, TerminalTicket, query::Body, reply, terminals_server::Terminals,
    transition::Trigger,
};
use tonic::{Code, Request, Response};

use crate::{
    app::App,
    auth::Caller,
    error::{Failure, Result, Rpc},
    nodes::{self, Control},
    tasks::Record,
};

#[tonic::async_trait]
impl Terminals for App {
    async fn screen(&self, request: Request<Ref>) -> Rpc<ScreenText> {
        let (caller, task) = Caller::of(request)?;
        Ok(Response::new(ScreenText { text: screen(self, &caller, &task.id).await? }))
    }

    async fn open(&self, request: Request<Ref>) -> Rpc<TerminalTicket> {
        let (caller, task) = Caller::of(request)?;
        let (task, control) = find(self, &caller, &task.id).await?;
        if control != Control::Owner {
            let why = "only the node's owner can attach; `belay screen` shows you the terminal";
            return Err(Failure::Refused(Code::PermissionDenied, why.into()).into());
        }
        if task.deleted || task.status().after(Trigger::AgentWorks).is_err() {
            return Err(
                Failure::not_now("its agent is not at work or waiting; send it a message first").into()
            );
        }
        Ok(Response::new(TerminalTicket { name: ask(self, &caller, task, Body::OpenTerminal).await? }))
    }
}

/// What the pane shows, as masked text. A secret that the pane cuts short cannot be masked, so this is not for everyone
/// who can read the transcript.
pub async fn screen(app: &App, caller: &Caller, task_id: &str) -> Result<String> {
    let (task, _) = find(app, caller, task_id).await?;
    ask(app, caller, task, Body::Screen).await
}

async fn find(app: &App, caller: &Caller, task_id: &str) -> Result<(Task, Control)> {
    let store = &mut app.db.read(&caller.tenant).await?;
    let task = Record::find_for(store, caller, task_id).await?.task;
    if task.session_ids.is_empty() {
        return Err(Failure::not_now("no agent has started on it, so it has no terminal; start it first"));
    }
    let control = nodes::require_control(store, caller, &task.node_id).await?;
    Ok((task, control))
}

async fn ask(app: &App, caller: &Caller, mut task: Task, query: fn(String) -> Body) -> Result<String> {
    let query = Query { body: task.session_ids.pop().map(query) };
    match nodes::queries::ask(app, &caller.tenant, &task.node_id, query).await?.body {
        Some(reply::Body::Text(text)) => Ok(text),
        _ => {
            Err(Failure::not_now("the node's reply makes no sense; run the same version of Belay everywhere"))
        }
    }
}
