//! Carries out the task tools, for a person or for a session, through the same functions as every other caller.

mod bounds;
mod edits;
mod reads;
mod scope;
mod shapes;
mod subtasks;

use belay_proto::{ToolReply, ToolRequest, tools_server::Tools};
use belay_tools::{Call, Seat};
use tonic::{Request, Response};

pub use self::{
    reads::known_repos,
    scope::Scope,
    shapes::named,
    subtasks::{TellParents, hold_parent},
};
use crate::{
    app::App,
    auth::Caller,
    error::{Failure, Result, Rpc},
    runs, scheduler, triage,
};

#[tonic::async_trait]
impl Tools for App {
    async fn call(&self, request: Request<ToolRequest>) -> Rpc<ToolReply> {
        let (person, wanted) = Caller::of(request)?;
        Ok(Response::new(call(&Scope::of_person(self, person), wanted).await?))
    }
}

pub async fn call_for_session(app: &App, node: Caller, wanted: ToolRequest) -> Result<ToolReply> {
    call(&Scope::of_session(app, node, &wanted.session_id).await?, wanted).await
}

async fn call(scope: &Scope, ToolRequest { name, arguments, .. }: ToolRequest) -> Result<ToolReply> {
    let call = Call::parse(scope.seat(), &name, &arguments).map_err(Failure::invalid)?;
    let names_branches = matches!(call, Call::GetTask(_) | Call::WaitForSubtasks(_));
    let answer = match call {
        Call::FindSimilarTasks(wanted) => reads::similar(scope, wanted).await,
        Call::ListAgents(_) => reads::agents(scope).await,
        Call::ListSkills(_) => reads::skills(scope).await,
        Call::ListRepos(_) => Ok(known_repos(scope).await?.into()),
        Call::GetTask(which) => reads::task(scope, &which.task_id).await,
        Call::ListTasks(wanted) => reads::list(scope, wanted).await,
        Call::ListSubtasks(which) => subtasks::list(scope, &which.task_id).await,
        Call::GetTaskStatistics(_) => reads::statistics(scope).await,
        Call::CreateTask(wanted) => edits::create_task(scope, wanted).await,
        Call::CreateSubtask(wanted) => edits::create_subtask(scope, wanted).await,
        Call::UpdateTask(wanted) => edits::update(scope, wanted).await,
        Call::WaitForSubtasks(wanted) => subtasks::wait(scope, wanted).await,
        Call::SubmitOutputs(given) => edits::submit_outputs(scope, given).await,
        Call::SubmitTriage(choices) => triage::submit(scope, choices).await,
        Call::SubmitReview(review) => runs::submit_review(scope, review).await,
    };
    let mut reply = ToolReply { json: answer?.to_string(), subtask_ids: Vec::new() };
    if let Some(own) = scope.own_task().filter(|_| names_branches && matches!(scope.seat(), Seat::Worker)) {
        reply.subtask_ids = scheduler::subtask_ids(&mut scope.read().await?, own).await?;
    }
    Ok(reply)
}
