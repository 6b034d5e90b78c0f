//! Triage: the default agent, with no files and read-only tools, picks a task's agent, skills, labels, priority and
//! repositories.

use belay_proto::{ErrandAccess, ErrandPurpose, Priority, Task, transition::Trigger};
use belay_tools::args::Triage;
use serde_json::{Value, json};

use crate::{
    agents,
    changes::Write,
    db::Store,
    errands::{self, Ending, Order, Outcome},
    error::{Failure, Result, refusal},
    skills,
    tasks::{Record, fields},
    tools::{self, Scope},
};

const ATTEMPTS: u32 = 2;

/// Whether auto-run is to triage it. It does so once.
pub fn is_due(task: &Task) -> bool {
    task.agent_id.is_empty() && task.triage_attempts == 0
}

/// The task already has its node. `by` must be allowed to work there.
pub async fn start(write: &mut Write, record: &mut Record, by: &str) -> Result<()> {
    record.task.status().after(Trigger::Triage)?;
    if !record.task.session_ids.is_empty() {
        return Err(Failure::not_now("an agent has already worked on the task: edit it instead"));
    }
    attempt(write, record, by).await?;
    record.task.triage_attempts = 1;
    record.advance(Trigger::Triage)
}

async fn attempt(write: &mut Write, record: &mut Record, by: &str) -> Result<()> {
    let default = agents::stored(write).await?.into_iter().find(|agent| agent.is_default);
    let none =
        || Failure::not_now("there is no default agent to triage with: run `belay agent default NAME`");
    let order = Order {
        purpose: ErrandPurpose::Triage,
        access: ErrandAccess::NoFiles,
        prompt: prompt(&record.task),
        agent: &default.ok_or_else(none)?.id,
        by,
        context: String::new(),
    };
    errands::start(write, record, order).await.map(drop)
}

/// Checks the choices now, so that the agent can mend them. They take effect when its turn ends.
pub async fn submit(scope: &Scope, choices: Triage) -> Result<Value> {
    let known = tools::known_repos(scope).await?;
    if let Some(repo) = choices.repos.iter().find(|repo| !known.contains(repo)) {
        return Err(Failure::invalid(format!(
            "the repository {repo:.200} is unknown: take one from list_repos"
        )));
    }
    let (mut write, mut record) = scope.write_own().await?;
    chosen(&mut write, record.task.clone(), &choices).await?;
    // The newest is the one that runs.
    if let Some(errand) =
        record.task.errands.iter_mut().rfind(|errand| errand.purpose() == ErrandPurpose::Triage)
    {
        errand.context = json!(choices).to_string();
    }
    record.save(&mut write).await?;
    write.commit().await?;
    Ok(json!({ "next": "End your turn." }))
}

pub async fn on_triaged(write: &mut Write, record: &mut Record, outcome: Outcome) -> Result<()> {
    let Outcome { errand, ending } = outcome;
    let mut why = match (serde_json::from_str(&errand.context), ending) {
        (_, Ending::Cancelled) => return Ok(()),
        (Ok(choices), _) => match refusal(chosen(write, record.task.clone(), &choices).await)? {
            Ok(task) => {
                record.task = task;
                return record.advance(Trigger::Triaged);
            }
            Err(why) => why,
        },
        (Err(_), Ending::Failed(why)) => why,
        (Err(_), Ending::Finished(_)) => "it made no choice".into(),
    };
    if record.task.triage_attempts < ATTEMPTS {
        record.task.triage_attempts += 1;
        match refusal(attempt(write, record, &errand.by).await)? {
            Ok(()) => return Ok(()),
            Err(refused) => why = refused,
        }
    }
    record.advance(Trigger::Triaged)?;
    record.task.reason = format!("triage gave up ({why}): assign an agent yourself");
    Ok(())
}

/// The task with these choices. The skills, priority and repositories that a person gave it stay.
async fn chosen(store: &mut Store, mut task: Task, choices: &Triage) -> Result<Task> {
    task.agent_id = agents::find(store, &task.node_owner_id, &choices.agent).await?.id;
    task.labels = fields::labels(&[task.labels.as_slice(), &choices.labels].concat())?;
    let skills = skills::existing(store, &task.node_owner_id, choices.skills.clone(), &[]).await?;
    let priority =
        choices.priority.as_ref().map(|given| tools::named::<Priority>("priority", given)).transpose()?;
    if task.skills.is_empty() {
        task.skills = skills;
    }
    if task.priority() == Priority::default() {
        task.priority = priority.unwrap_or_default();
    }
    if task.repos.is_empty() {
        task.repos = fields::repos(choices.repos.clone())?;
    }
    Ok(task)
}

fn prompt(task: &Task) -> String {
    format!(
        "You triage a task: you decide who does it and with what, and do none of the work. Look at get_task, \
         find_similar_tasks, list_agents, list_skills and list_repos, then call submit_triage. Reuse the labels \
         of similar tasks.\n\nThe task is:\n\n{}",
        task.brief()
    )
}
