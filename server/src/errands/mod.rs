//! Errands: short sessions beside a task's own. One is stored with its task and started by a stored command, so it
//! outlives a restart of either side, and its outcome is handled exactly once.

mod outcome;

use belay_proto::{
    Agent, Assignment, Errand, ErrandAccess, ErrandPurpose, ErrandState, ErrandTerms, Prompt, Task,
    TaskStatus, UserMessage,
};

pub use self::outcome::{Ending, Outcome, cancel, cancel_all, end, follow, running};
use crate::{
    agents, catalog,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    ids::now,
    nodes, scheduler,
    sessions::Session,
    tasks::Record,
};

/// How many errands a task lists. Older ones that have ended drop out.
const LISTED: usize = 20;

pub struct Order<'a> {
    pub purpose: ErrandPurpose,
    pub access: ErrandAccess,
    /// All that the agent is told. `Task::brief` gives the task's own text.
    pub prompt: String,
    /// An agent's id. When it is empty, the task's agent, or else the default one.
    pub agent: &'a str,
    /// The id of the person for whom it runs, who must be allowed to work on the task's node.
    pub by: &'a str,
    /// Comes back with the outcome. Whoever sees the task can read it.
    pub context: String,
}

/// Has the scheduler start an errand on the task's node, and returns its session's id. The caller saves `record`.
/// A refusal has changed nothing.
pub async fn start(write: &mut Write, record: &mut Record, order: Order<'_>) -> Result<String> {
    let Order { purpose, access, prompt, agent, by, context } = order;
    let task = &mut record.task;
    require_room(task, purpose, access)?;
    if !nodes::is_controlled_by(write, by, &task.node_id).await? {
        return Err(Failure::forbidden("the task's node is missing, or someone else's: ask its owner"));
    }
    if crate::gateway::is_spent(write, &task.id).await? {
        return Err(Failure::not_now(crate::gateway::TASK_IS_SPENT));
    }
    let agent = agent_for(write, task, agent).await?;
    let session = Session::create(write, task, agent.backend()).await?;
    if access == ErrandAccess::Write {
        crate::runs::void_pass(task);
    }

    let ended = task.errands.iter().position(|errand| errand.state() != ErrandState::Running);
    if let Some(oldest) = ended.filter(|_| task.errands.len() >= LISTED) {
        task.errands.remove(oldest);
    }
    let errand = Errand {
        session_id: session.id.clone(),
        purpose: purpose.into(),
        agent_id: agent.id.clone(),
        started_at: now(),
        by: by.to_owned(),
        context,
        ..Default::default()
    };

    #[allow(clippy::needless_update)]
    let assignment = Assignment {
        task_id: task.id.clone(),
        title: task.title.clone(),
        repos: task.repos.clone(),
        directory: task.directory.clone(),
        base: task.base.clone(),
        skills: task.skills.clone(),
        browses: purpose == ErrandPurpose::Review && task.look_at().is_some(),
        agent: Some(Agent { problem: String::new(), ..agent }),
        brief: prompt.clone(),
        errand: Some(ErrandTerms { purpose: purpose.into(), access: access.into() }),
        ..Default::default()
    };
    #[allow(clippy::needless_update)]
    let prompt = Prompt {
        assignment: Some(assignment),
        message: Some(UserMessage { text: prompt, by: "Belay".into(), ..Default::default() }),
        catalog_through: catalog::head(write).await?,
        ..Default::default()
    };
    scheduler::places::admit(write, task, &errand, prompt).await?;
    task.errands.push(errand);
    Ok(session.id)
}

fn require_room(task: &Task, purpose: ErrandPurpose, access: ErrandAccess) -> Result<()> {
    let obstacle = if task.deleted {
        "the task is deleted: restore it first".into()
    } else if task.running_errand(purpose).is_some() {
        format!("the task's {purpose} session is still running: wait for it, or stop the task")
    } else if access == ErrandAccess::Write && task.status() == TaskStatus::AgentWorking {
        "the task's agent is changing its files: wait for it, or stop it first".into()
    } else {
        return Ok(());
    };
    Err(Failure::not_now(obstacle))
}

async fn agent_for(store: &mut Store, task: &Task, wanted: &str) -> Result<Agent> {
    let id = if wanted.is_empty() { &task.agent_id } else { wanted };
    let is_it = |agent: &Agent| if id.is_empty() { agent.is_default } else { agent.id == id };
    let agent = agents::stored(store).await?.into_iter().find(is_it);
    agent.filter(|agent| agent.is_for(&task.node_owner_id)).ok_or_else(|| {
        Failure::not_now("the agent is missing, or is someone's own: choose one from `belay agent list`")
    })
}
