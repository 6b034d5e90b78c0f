//! Errands in the queue. Each waits for a place on its node as a task does, and goes ahead of the tasks, being short.

use belay_proto::{Errand, ErrandPurpose, Prompt, Task, command::Body};

use super::{
    auto_run,
    plan::{Candidate, Seat},
};
use crate::{
    changes::Write,
    db::Store,
    errands::{self, Ending},
    error::Result,
    gateway,
    sessions::Session,
    tasks::Record,
};

#[derive(sqlx::FromRow)]
pub struct Place {
    session_id: String,
    position: i64,
    task_id: String,
    node_id: String,
    agent_id: String,
    lender_id: String,
    automatic: i64,
    waits: i64,
}

/// Sends the errand's prompt now or, once there is a place, from a transaction's look at the queue.
pub async fn admit(write: &mut Write, task: &Task, errand: &Errand, prompt: Prompt) -> Result<()> {
    let lender = match errand.purpose() {
        // These are steps of a task that has its place, and that would wait for itself.
        ErrandPurpose::Triage | ErrandPurpose::Review => return send(write, errand, prompt).await,
        // A parent waits for a subtask that learns.
        ErrandPurpose::Learning => task.parent_id.as_str(),
        _ => "",
    };
    let position = write.next_position().await?;
    let add = "INSERT INTO errand_places
            (tenant_id, session_id, position, task_id, node_id, agent_id, lender_id, automatic, prompt)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let add = write.sql(add).bind(&errand.session_id).bind(position).bind(&task.id).bind(&task.node_id);
    let add = add.bind(&errand.agent_id).bind(lender).flag(errand.purpose() == ErrandPurpose::Heartbeat);
    add.encoded(&prompt).run().await?;
    write.agenda.look_at_queue();
    Ok(())
}

async fn send(write: &mut Write, errand: &Errand, prompt: Prompt) -> Result<()> {
    Session::get(write, &errand.session_id).await?.command(write, Body::Prompt(prompt)).await
}

/// For an errand that has ended.
pub async fn vacate(write: &mut Write, session: &str) -> Result<()> {
    let remove = "DELETE FROM errand_places WHERE tenant_id = $1 AND session_id = $2";
    if write.sql(remove).bind(session).run().await? > 0 {
        write.agenda.look_at_queue();
    }
    Ok(())
}

pub async fn all(store: &mut Store) -> Result<Vec<Place>> {
    let all = "SELECT session_id, position, task_id, node_id, agent_id, lender_id, automatic,
            CAST(CASE WHEN prompt IS NULL THEN 0 ELSE 1 END AS BIGINT) AS waits
        FROM errand_places WHERE tenant_id = $1";
    store.sql(all).rows().await
}

impl Place {
    pub fn waits(&self) -> bool {
        self.waits == 1
    }

    pub fn seat(&self) -> Seat {
        Seat {
            task: self.session_id.clone(),
            node: self.node_id.clone(),
            agent: self.agent_id.clone(),
            parent: self.lender_id.clone(),
            ..Default::default()
        }
    }

    pub fn candidate(&self) -> Candidate {
        let (position, automatic) = (self.position, self.automatic == 1);
        Candidate { seat: self.seat(), urgency: i64::MAX, position, automatic, ..Default::default() }
    }

    /// Starts the errand, or has it say what it waits for.
    pub async fn follow(&self, write: &mut Write, wait: Option<String>) -> Result<()> {
        let mut record = Record::find(write, &self.task_id).await?;
        let Some(errand) = errands::running(&mut record, &self.session_id) else { return Ok(()) };
        errand.reason = wait.unwrap_or_default();
        if errand.reason.is_empty() {
            let errand = errand.clone();
            match self.obstacle(write, &errand).await? {
                Some(why) => {
                    errands::end(write, &mut record, &self.session_id, Ending::Failed(why.into())).await?
                }
                None => self.start(write, &errand).await?,
            }
        }
        if record.stored() != Some(&record.task) {
            record.save(write).await?;
        }
        Ok(())
    }

    /// What may have changed while it waited.
    async fn obstacle(&self, store: &mut Store, errand: &Errand) -> Result<Option<&'static str>> {
        if !auto_run::may_work_on(store, &errand.by, &self.node_id).await? {
            return Ok(Some("whoever asked for it may no longer work on the task's node"));
        }
        Ok(gateway::is_spent(store, &self.task_id).await?.then_some(gateway::TASK_IS_SPENT))
    }

    async fn start(&self, write: &mut Write, errand: &Errand) -> Result<()> {
        let find = "SELECT prompt FROM errand_places WHERE tenant_id = $1 AND session_id = $2";
        let prompt: Prompt = write.sql(find).bind(&self.session_id).message().await?.unwrap_or_default();
        let take = "UPDATE errand_places SET prompt = NULL WHERE tenant_id = $1 AND session_id = $2";
        write.sql(take).bind(&self.session_id).run().await?;
        send(write, errand, prompt).await
    }
}
