//! A task's row, and how clients see it.

use belay_proto::{
    Empty, Queued, Task,
    change::Body,
    task_edit::{Field, Outcome},
    transition::Trigger,
};
use prost::Message;
use sqlx::{FromRow, Row, any::AnyRow};

use super::{filter, history, outputs, search};
use crate::{
    app::App, auth::Caller, changes::Write, dashboard::activity, db::Store, error::Result, events, ids::now,
    prefix::Prefix, privacy, scheduler, sessions::Session, wakeups::Topic,
};

pub struct Record {
    pub task: Task,
    /// The session that may move the task; empty when the next prompt needs a new one.
    pub session_id: String,
    /// The id of the person who answers for its start, while the task is in the queue; else empty.
    pub queued_by: String,
    /// The person to whom the history puts down this change. Empty for Belay itself.
    pub by: String,
    position: i64,
    /// None for a new task.
    stored: Option<Box<Task>>,
}

impl FromRow<'_, AnyRow> for Record {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let task = Task::decode(row.try_get::<&[u8], _>("body")?).map_err(sqlx::Error::decode)?;
        Ok(Self {
            stored: Some(Box::new(task.clone())),
            task,
            session_id: row.try_get("session_id")?,
            queued_by: row.try_get("queued_by")?,
            position: row.try_get("position")?,
            by: String::new(),
        })
    }
}

impl Record {
    pub fn new(task: Task, position: i64) -> Self {
        let (session_id, queued_by) = Default::default();
        Self { by: task.creator_id.clone(), task, session_id, queued_by, position, stored: None }
    }

    /// For the server's own work. An id from a person goes through `find_for`.
    pub async fn find(store: &mut Store, id: &str) -> Result<Self> {
        Self::find_among(store, "%", id).await
    }

    /// Does not find others' private tasks.
    pub async fn find_for(store: &mut Store, caller: &Caller, id: &str) -> Result<Self> {
        let record = Self::find_among(store, &privacy::pattern(caller), id).await?;
        Ok(Self { by: caller.person.clone(), ..record })
    }

    async fn find_among(store: &mut Store, audience: &str, id: &str) -> Result<Self> {
        let prefix = Prefix::new("task", "belay task list", id)?;
        let find = "SELECT * FROM tasks WHERE tenant_id = $1 AND id >= $2 AND id < $3
            AND (audience = '' OR audience LIKE $4) LIMIT 2";
        prefix.only(store.sql(find).bind(prefix.start()).bind(prefix.end()).bind(audience).rows().await?)
    }

    pub async fn queued(store: &mut Store) -> Result<Vec<Self>> {
        store
            .sql("SELECT * FROM tasks WHERE tenant_id = $1 AND queued_by <> '' ORDER BY position")
            .rows()
            .await
    }

    pub async fn session(&self, store: &mut Store) -> Result<Option<Session>> {
        Session::find(store, &self.session_id).await
    }

    pub fn stored(&self) -> Option<&Task> {
        self.stored.as_deref()
    }

    /// What saving would change.
    pub fn changes(&self) -> Vec<Field> {
        self.stored().map(|stored| self.task.changes_since(stored)).unwrap_or_default()
    }

    /// Takes the task through the transition table, and forgets why it was where it was.
    pub fn advance(&mut self, trigger: Trigger) -> Result<()> {
        let status = self.task.status().after(trigger)?;
        if status.is_accepted() && !self.task.status().is_accepted() {
            outputs::require_delivered(&self.task)?;
        }
        self.task.set_status(status);
        self.task.reason.clear();
        self.task.budget_reached.clear();
        self.task.stopped_with_parent = false;
        self.leave_queue();
        Ok(())
    }

    /// Only the scheduler calls this.
    pub fn queue(&mut self, why: Queued, person: &str) -> Result<()> {
        self.task.set_status(self.task.status().after(Trigger::Queue)?);
        self.task.set_queued(why);
        self.task.stopped_with_parent = false;
        self.queued_by = person.to_owned();
        Ok(())
    }

    pub fn leave_queue(&mut self) {
        (self.task.queued, self.task.queued_message, self.queued_by) = Default::default();
    }

    /// Whether a person has started the task, and it waits in the queue.
    pub fn is_promised(&self) -> bool {
        self.task.queued() == Queued::Asked
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    /// Stores and announces the next revision, and returns it as clients see it.
    pub async fn save(mut self, write: &mut Write) -> Result<Task> {
        scheduler::on_save(write, &mut self).await?;
        self.task.revision += 1;
        self.task.updated_at = now();
        history::add(write, &self, if self.stored.is_some() { Outcome::Changed } else { Outcome::Created })
            .await?;
        search::index::task(write, &self.task, self.stored()).await?;
        let (task, was_working) =
            (self.task, self.stored.as_ref().is_some_and(|task| task.status().is_working()));
        let audience = privacy::audience(&task);
        activity::task_saved(write, self.stored.as_deref(), &task).await?;
        events::task_saved(write, self.stored.as_deref(), &task).await?;
        crate::review::plan_clean_up(write, &task).await?;
        let save = "INSERT INTO tasks (tenant_id, id, position, audience, session_id, queued_by, status, working,
                deleted, agent_id, node_id, body,
                assignee_id, parent_id, labels, kind, snoozed_until, urgency, due_rank, subtask_rank, updated_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)
            ON CONFLICT (tenant_id, id) DO UPDATE SET audience = $4, session_id = $5, queued_by = $6, status = $7, working = $8,
                deleted = $9, agent_id = $10, node_id = $11, body = $12,
                assignee_id = $13, parent_id = $14, labels = $15, kind = $16, snoozed_until = $17, urgency = $18,
                due_rank = $19, subtask_rank = $20, updated_at = $21";
        write
            .sql(save)
            .bind(&task.id)
            .bind(self.position)
            .bind(&audience)
            .bind(self.session_id)
            .bind(self.queued_by)
            .bind(task.status().name())
            .flag(task.status().is_working())
            .flag(task.deleted)
            .bind(&task.agent_id)
            .bind(&task.node_id)
            .encoded(&task)
            .bind(&task.assignee_id)
            .bind(&task.parent_id)
            .bind(filter::labels_column(&task.labels))
            .bind(if task.is_conversation() { -1 } else { i64::from(task.kind) })
            .bind(task.snoozed_until)
            .bind(task.priority().urgency())
            .bind(filter::due_rank(&task.due))
            .bind(-task.subtask_order)
            .bind(task.updated_at)
            .run()
            .await?;
        if task.status().is_working() != was_working {
            write.recheck_agents();
        }
        // Those who lose sight of the task get no change to it, and those who gain it lack its approvals.
        if self.stored.is_some_and(|before| privacy::audience(&before) != audience) {
            write.announce(Body::Reload(Empty {}));
            let errands = task.errands.iter().map(|errand| &errand.session_id);
            task.session_ids.iter().chain(errands).for_each(|session| write.wake(Topic::Audience, session));
        }
        write.announce(Body::Task(task.clone()));
        Ok(shown(&write.app, task))
    }
}

/// Puts what a working task waits for most in its `reason`.
pub fn shown(app: &App, mut task: Task) -> Task {
    if task.status().is_working() {
        task.reason = match task.pending_approvals {
            _ if !app.presence.is_online(&task.node_id) => "waiting for the node, which is offline".into(),
            _ if !task.budget_reached.is_empty() => task.budget_reached.clone(),
            0 => task.reason,
            1 => "waiting for an approval".into(),
            count => format!("waiting for {count} approvals"),
        };
    }
    task
}

/// A node's coming or going changes how its working tasks are shown.
pub async fn announce_working_on(write: &mut Write, node: &str) -> Result<()> {
    let working = "SELECT * FROM tasks WHERE tenant_id = $1 AND working = 1 AND node_id = $2";
    for record in write.sql(working).bind(node).rows::<Record>().await? {
        record.save(write).await?;
    }
    Ok(())
}
