//! The people: they add tasks, watch them, answer requests, start failed tasks again and complete finished ones.
//! A call that fails may still have taken effect, so each round begins by looking at the board.

use std::{collections::HashMap, time::Duration};

use belay_harness::{Api, Belay};
use belay_proto::{
    ApprovalState, CreateTask, Cursor, Decision, Empty, Event, ListTasks, Ref, SessionState, Task,
    TaskFilter, TaskStatus, event::Body, fold::fold,
};
use serde_json::json;
use tokio::time::sleep;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::Status;

/// Each call of the script adds its last word to the file `ran`.
pub const UNASKED: &str = "echo >> ran unasked";
pub const APPROVED: &str = "rm -rf build && echo >> ran approved";
pub const DENIED: &str = "rm -rf build && echo >> ran denied";

const TASKS_AT_ONCE: usize = 3;
const PAUSE: Duration = Duration::from_millis(50);

pub struct Team {
    api: Api,
    repo: String,
    /// Every task that the server has shown, by id, with the number of times that it was started again.
    pub restarts: HashMap<String, usize>,
    /// By session id.
    pub viewers: HashMap<String, AbortOnDropHandle<Vec<Event>>>,
    open: Vec<Task>,
}

impl Team {
    pub fn new(belay: &Belay) -> Self {
        let repo = belay.repo("app", &[("README.md", "An app.\n")]).arg().to_owned();
        Self { api: belay.api(), repo, restarts: HashMap::new(), viewers: HashMap::new(), open: Vec::new() }
    }

    /// Ends between rounds, so that no task is added after it.
    pub async fn keep_busy(&mut self, calm: &CancellationToken) {
        while !calm.is_cancelled() {
            if self.tend().await.is_ok() && self.open.len() < TASKS_AT_ONCE {
                self.add_task().await.ok();
            }
            sleep(PAUSE).await;
        }
    }

    /// One round that adds no task. Gives a value once all are completed.
    pub async fn wind_down(&mut self) -> Option<()> {
        self.tend().await.ok().filter(|()| self.open.is_empty())
    }

    async fn add_task(&mut self) -> Result<(), Status> {
        let say = json!({"say": "One word after another. ".repeat(10), "chunk": 8, "delay_ms": 3});
        let script = json!({"steps": [
            // A few of these fill the socket of a viewer that never reads.
            {"think": "Consider it. ".repeat(2500)},
            say, {"run": UNASKED}, {"run": APPROVED}, say, {"run": DENIED}, say,
        ]});
        let task = CreateTask {
            title: "Carry on".into(),
            description: script.to_string(),
            repos: vec![self.repo.clone()],
            start: true,
            ..Default::default()
        };
        self.restarts.insert(self.api.tasks().create(task).await?.into_inner().id, 0);
        Ok(())
    }

    async fn tend(&mut self) -> Result<(), Status> {
        use TaskStatus::*;
        let statuses = [NotStarted, AgentWorking, ReadyForReview, Failed].map(i32::from).to_vec();
        let filter = Some(TaskFilter { statuses, ..Default::default() });
        self.open =
            self.api.tasks().list(ListTasks { filter, ..Default::default() }).await?.into_inner().tasks;
        for task in &self.open {
            for session in &task.session_ids {
                let watch = || AbortOnDropHandle::new(tokio::spawn(watch(self.api.clone(), session.clone())));
                self.viewers.entry(session.clone()).or_insert_with(watch);
            }
            let restarts = self.restarts.entry(task.id.clone()).or_default();
            let id = Ref { id: task.id.clone() };
            match task.status() {
                ReadyForReview => drop(self.api.tasks().complete(id).await?),
                Failed => {
                    println!("starting {} again: {}", task.id, task.reason);
                    *restarts += 1;
                    self.api.tasks().start(id).await?;
                }
                _ => {}
            }
        }
        self.answer_requests().await
    }

    async fn answer_requests(&self) -> Result<(), Status> {
        let mut inbox = self.api.approvals();
        let approvals = inbox.list(Empty {}).await?.into_inner().approvals;
        for approval in approvals.iter().filter(|approval| approval.state() == ApprovalState::Pending) {
            let allow = approval.request.as_ref().unwrap().summary == APPROVED;
            let decision = Decision { approval_id: approval.id.clone(), allow, ..Default::default() };
            inbox.decide(decision.clone()).await?;
            let second = inbox.decide(Decision { allow: !allow, ..decision }).await;
            assert!(second.is_err(), "a request took a second answer: {second:?}");
        }
        Ok(())
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        for task in &self.open {
            println!("left open: {} {:?} {} {:?}", task.id, task.status(), task.reason, task.session_ids);
        }
    }
}

/// Follows a session until it is stopped, going on from its cursor after each failure. Returns what it saw.
async fn watch(api: Api, session_id: String) -> Vec<Event> {
    let mut parts: Vec<Event> = Vec::new();
    loop {
        let cursor =
            Cursor { session_id: session_id.clone(), after: parts.last().map_or(0, |last| last.seq) };
        if let Ok(mut reply) = api.transcripts().follow(cursor).await {
            while let Ok(Some(batch)) = reply.get_mut().message().await {
                for event in batch.events {
                    let is_last =
                        matches!(&event.body, Some(Body::Status(it)) if it.state() == SessionState::Stopped);
                    fold(&mut parts, event);
                    if is_last {
                        return parts;
                    }
                }
            }
        }
        sleep(PAUSE).await;
    }
}
