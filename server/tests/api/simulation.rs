//! The scheduler under seeded chaos: a real server and database, two nodes that come and go, edits, errands, and
//! crashes in the middle of calls. `BELAY_TEST_SEEDS=N` runs more seeds.

use std::collections::{BTreeMap, BTreeSet};

use belay_proto::{TaskStatus::*, command::Body, *};
use futures::{FutureExt, future::BoxFuture};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use crate::{
    fake_node::{FakeNode, one_worktree, status},
    rig::{Database, Rig, User, by_id, eventually, ok, run},
};

const STEPS: usize = 120;
const LIMITS: [usize; 2] = [2, 3];
/// Of the agent `scarce`, on each node.
const SCARCE_LIMIT: usize = 1;

#[tokio::test]
async fn no_task_starts_twice_exceeds_a_limit_or_is_stranded() {
    let seeds = std::env::var("BELAY_TEST_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let database = if seed % 3 == 2 { Database::Postgres } else { Database::Sqlite };
        println!("seed {seed}");
        run(database, async |rig| World::new(rig, seed).await.live().await).await;
    }
}

struct Machine {
    owner: User,
    link: Option<FakeNode>,
    /// The ids of the commands that it has had, and how many events it has sent.
    applied: BTreeSet<String>,
    sent: u64,
}

struct World<'a> {
    rig: &'a mut Rig,
    random: TestRng,
    machines: Vec<Machine>,
    scarce: String,
    tasks: BTreeMap<String, Task>,
    /// For each task, and each errand's session, how many prompts reached its node, and the latest.
    prompts: BTreeMap<String, (usize, Command)>,
    /// For each task, how often a person started it again after it had run.
    restarts: BTreeMap<String, usize>,
    stopped: BTreeSet<String>,
}

/// A task or an errand that is at work.
struct Seat {
    /// The task's id, or the errand's session's.
    id: String,
    session: String,
    owner: String,
    agent: String,
    parent: String,
}

fn seats(task: &Task) -> Vec<Seat> {
    let seat = |id: &String, session: &String, agent: &String, may_borrow: bool| Seat {
        id: id.clone(),
        session: session.clone(),
        owner: task.creator_id.clone(),
        agent: agent.clone(),
        parent: if may_borrow { task.parent_id.clone() } else { String::new() },
    };
    let own = task.session_ids.last().filter(|_| task.status() == AgentWorking);
    let begun = task
        .errands
        .iter()
        .filter(|errand| errand.state() == ErrandState::Running && errand.reason.is_empty());
    let errands = begun.map(|errand| {
        seat(
            &errand.session_id,
            &errand.session_id,
            &errand.agent_id,
            errand.purpose() == ErrandPurpose::Learning,
        )
    });
    errands.chain(own.map(|session| seat(&task.id, session, &task.agent_id, true))).collect()
}

/// Whether a seat that has just been taken is within the limit, or in its parent's place.
fn has_room(taken: &[Seat], new: &Seat, limit: usize, counts: impl Fn(&Seat) -> bool) -> bool {
    let rivals: Vec<_> = taken.iter().filter(|other| other.owner == new.owner && counts(other)).collect();
    let lends = |parent: &Seat| rivals.iter().any(|other| other.parent == parent.id);
    rivals.iter().any(|other| other.id == new.parent)
        || rivals.iter().filter(|other| !lends(other)).count() <= limit
}

impl<'a> World<'a> {
    async fn new(rig: &'a mut Rig, seed: u8) -> Self {
        rig.crash().await;
        let mut machines = Vec::new();
        for owner in [User::new(rig.url.clone(), rig.access.clone()), rig.colleague().await] {
            let link = Some(FakeNode::connect(&owner).await);
            machines.push(Machine { owner, link, applied: BTreeSet::new(), sent: 0 });
        }
        let scarce = Agent { name: "scarce".into(), backend: Backend::Codex.into(), ..Default::default() };
        let scarce = ok(rig.agents().save(scarce).await).id;
        for (Machine { owner, .. }, limit) in machines.iter().zip(LIMITS) {
            for (agent, limit) in [(String::new(), limit), (scarce.clone(), SCARCE_LIMIT)] {
                let change = PaceChange {
                    agent,
                    limit: Some(limit as u32),
                    auto_run: Some(true),
                    ..Default::default()
                };
                ok(owner.scheduler().set_pace(change).await);
            }
        }
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let (tasks, prompts, restarts, stopped) = Default::default();
        Self { rig, random, machines, scarce, tasks, prompts, restarts, stopped }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    /// By title, which is the step that made it, so that a seed picks the same task whatever the ids are.
    fn pick(&mut self, wanted: impl Fn(&Task) -> bool) -> Option<Task> {
        let mut found: Vec<_> = self.tasks.values().filter(|task| wanted(task)).cloned().collect();
        found.sort_by(|a, b| a.title.cmp(&b.title));
        let at = self.below(found.len().max(1));
        found.into_iter().nth(at)
    }

    async fn live(mut self) {
        let ids = [self.machines[0].owner.me().await.id, self.machines[1].owner.me().await.id];
        for step in 0..STEPS {
            let at = self.below(2);
            match self.below(20) {
                0 => {
                    let call = tokio::spawn(self.call(at, &ids[at], step));
                    for _ in 0..self.below(2000) {
                        tokio::task::yield_now().await;
                    }
                    self.crash().await;
                    call.abort();
                }
                1 => self.machines[at].link = None,
                2..=4 => self.connect(at).await,
                5..=9 => self.finish_one(at, &ids[at]).await,
                _ => self.call(at, &ids[at], step).await,
            }
            self.check().await;
        }
        self.drain(&ids).await;
    }

    /// Something that the machine's owner does. It may be refused, or lost in a crash.
    fn call(&mut self, at: usize, me: &str, step: usize) -> BoxFuture<'static, ()> {
        let (mut tasks, mut scheduler) =
            (self.machines[at].owner.tasks(), self.machines[at].owner.scheduler());
        let (mut review, mut skills) = (self.machines[at].owner.review(), self.machines[at].owner.skills());
        let choice = self.below(21);
        let suits = |task: &Task| task.status() != Completed && (choice < 16 || !task.worktrees.is_empty());
        let own = self.pick(|task| task.creator_id == me && suits(task)).unwrap_or_default();
        let after: Vec<_> =
            self.pick(|_| true).filter(|_| self.below(3) == 0).map(|task| task.id).into_iter().collect();
        let (priority, chance) = (Some(self.below(4) as i32), self.below(4));
        let agent = if self.below(3) == 0 { "scarce" } else { "claude-code" }.to_owned();
        if choice == 0 {
            self.note_restart(&own, true);
        }
        let site = Worksite { task_id: own.id.clone(), repo: String::new() };
        let edit = UpdateTask { id: own.id.clone(), ..Default::default() };
        async move {
            let _ = match choice {
                0 => tasks.start(by_id(&own.id)).await,
                1 => tasks.stop(by_id(&own.id)).await,
                2 => tasks.complete(by_id(&own.id)).await,
                3 => tasks.update(UpdateTask { priority, agent: Some(agent), ..edit }).await,
                4 => {
                    tasks
                        .update(UpdateTask { after: Some(update_task::Strings { values: after }), ..edit })
                        .await
                }
                5 => {
                    tasks
                        .update(UpdateTask {
                            snoozed_until: Some(4_000_000_000_000 * (chance as i64 % 2)),
                            ..edit
                        })
                        .await
                }
                6 => {
                    return drop(
                        scheduler
                            .set_pace(PaceChange { auto_run: Some(chance > 0), ..Default::default() })
                            .await,
                    );
                }
                16 | 17 => return drop(review.draft_commit_message(site).await),
                18 => return drop(review.resolve_conflicts(site).await),
                19 | 20 => {
                    skills.rate(RateTask { id: own.id, stars: 3, learn: true, ..Default::default() }).await
                }
                _ => {
                    let parent = if choice < 9 { own.id } else { String::new() };
                    let automation =
                        Some(Automation { auto_complete: Some(chance > 1), ..Default::default() });
                    let (title, start) = (format!("{step:03}"), chance == 0);
                    tasks
                        .create(CreateTask {
                            title,
                            agent,
                            priority,
                            after,
                            parent,
                            automation,
                            start,
                            ..Default::default()
                        })
                        .await
                }
            };
        }
        .boxed()
    }

    /// A start also takes up what was stopped with the task.
    fn note_restart(&mut self, task: &Task, is_named: bool) {
        if is_named || task.stopped_with_parent {
            self.stopped.remove(&task.id);
            *self.restarts.entry(task.id.clone()).or_default() +=
                usize::from(!task.session_ids.is_empty() && !task.status().is_working());
        }
        let below = self.tasks.values().filter(|other| !task.id.is_empty() && other.parent_id == task.id);
        for subtask in below.cloned().collect::<Vec<_>>() {
            self.note_restart(&subtask, false);
        }
    }

    async fn crash(&mut self) {
        self.rig.crash().await;
        for machine in &mut self.machines {
            (machine.owner, machine.link) =
                (User::new(self.rig.url.clone(), machine.owner.access.clone()), None);
        }
    }

    async fn connect(&mut self, at: usize) {
        let machine = &mut self.machines[at];
        if machine.link.is_none() {
            machine.link = Some(FakeNode::connect(&machine.owner).await);
        }
    }

    /// Has the node read its commands up to the prompt that a working task or errand last got, and end that turn.
    async fn finish_one(&mut self, at: usize, me: &str) {
        let working = self.pick(|task| task.creator_id == me && !seats(task).is_empty());
        let state = if self.below(6) == 0 { SessionState::Failed } else { SessionState::Finished };
        let machine = &mut self.machines[at];
        let (Some(task), Some(link)) = (working, &mut machine.link) else { return };
        let Seat { id, session, .. } = &seats(&task)[0];
        let run = sqlx::query_scalar("SELECT run FROM sessions WHERE id = $1").bind(session);
        let run: i64 = run.fetch_one(&mut self.rig.place.connect().await).await.unwrap();
        while !self
            .prompts
            .get(id)
            .is_some_and(|(_, last)| last.session_id == *session && last.run == run as u64)
        {
            let command = link.take_command().await;
            if let (true, Some(Body::Prompt(prompt))) =
                (machine.applied.insert(command.id.clone()), command.body.clone())
            {
                let Assignment { task_id, errand, .. } = prompt.assignment.unwrap();
                let key = if errand.is_some() { command.session_id.clone() } else { task_id };
                let (count, last) = self.prompts.entry(key).or_default();
                (*count, *last) = (*count + 1, command);
            }
        }
        let events = [one_worktree(), status(state, run as u64, "")].map(|body| {
            machine.sent += 1;
            Event { seq: machine.sent, part: machine.sent, body: Some(body), ..Default::default() }
        });
        link.publisher.deliver(session, &events).await;
    }

    async fn check(&mut self) {
        let listed = ok(self.rig.tasks().list(ListTasks::default()).await).tasks;
        let before = std::mem::replace(
            &mut self.tasks,
            listed.into_iter().map(|task| (task.id.clone(), task)).collect(),
        );
        assert!(before.keys().all(|id| self.tasks.contains_key(id)), "a task was lost");
        for task in self.tasks.values() {
            assert!(
                task.status() != NotStarted || task.queued() == Queued::No || !task.reason.is_empty(),
                "{task:?}"
            );
            assert!(
                !self.stopped.contains(&task.id) || task.status() == Cancelled || task.status().is_accepted(),
                "it did not stay stopped: {task:?}"
            );
            if task.status() == Cancelled {
                self.stopped.insert(task.id.clone());
            }
            if task.status() == AgentWorking
                && before.get(&task.id).is_none_or(|task| task.session_ids.is_empty())
            {
                assert!(
                    task.after.iter().all(|id| self.tasks[id].status() == Completed),
                    "it started early: {task:?}"
                );
            }
        }

        let earlier: BTreeSet<_> = before.values().flat_map(seats).map(|seat| seat.id).collect();
        let (taken, first) = (Vec::from_iter(self.tasks.values().flat_map(seats)), self.rig.me().await.id);
        for new in taken.iter().filter(|seat| !earlier.contains(&seat.id)) {
            let limit = LIMITS[usize::from(new.owner != first)];
            assert!(has_room(&taken, new, limit, |_| true), "{} is over the node's limit", new.id);
            let is_scarce = |seat: &Seat| seat.agent == self.scarce;
            assert!(!is_scarce(new) || has_room(&taken, new, SCARCE_LIMIT, is_scarce));
        }
    }

    /// With all nodes online and people answering for what has ended, every task must get done.
    async fn drain(&mut self, ids: &[String; 2]) {
        for at in 0..2 {
            self.connect(at).await;
            ok(self.machines[at]
                .owner
                .scheduler()
                .set_pace(PaceChange { auto_run: Some(true), ..Default::default() })
                .await);
        }
        eventually(async || {
            self.check().await;
            for task in self.tasks.clone().into_values() {
                let at = usize::from(task.creator_id != ids[0]);
                let mut tasks = self.machines[at].owner.tasks();
                match task.status() {
                    _ if task.errands.iter().any(|errand| errand.state() == ErrandState::Running) => {
                        self.finish_one(at, &ids[at]).await;
                    }
                    AgentWorking => self.finish_one(at, &ids[at]).await,
                    NotStarted if task.snoozed_until > 0 => {
                        ok(tasks
                            .update(UpdateTask { id: task.id, snoozed_until: Some(0), ..Default::default() })
                            .await);
                    }
                    NotStarted | Completed => continue,
                    _ => drop(tasks.complete(by_id(&task.id)).await),
                }
                self.check().await;
            }
            self.tasks.values().all(|task| task.status() == Completed).then_some(())
        })
        .await;

        assert!(self.prompts.len() > 10, "too little ran to show anything");
        let errands = self.prompts.keys().filter(|id| !self.tasks.contains_key(*id));
        assert!(errands.count() > 0, "no errand ran");
        for (id, (count, _)) in &self.prompts {
            // A parent is also prompted to hear of its subtasks, at most once for each time that one ends.
            let starts = |id: &String| 1 + self.restarts.get(id).copied().unwrap_or_default();
            let reports: usize = self
                .tasks
                .values()
                .filter(|task| task.parent_id == *id)
                .map(|task| 2 * starts(&task.id))
                .sum();
            assert!(*count <= starts(id) + reports, "{count} starts of {:?}", self.tasks.get(id));
        }
    }
}
