//! The page's copy of the server's lists.

use std::{cell::Cell, collections::BTreeMap, sync::LazyLock, time::Duration};

use belay_proto::{
    Agent, AgentList, Approval, ApprovalList, ApprovalState, Empty, ListTasks, Member, MemberList, Node,
    NodeList, Person, Ref, Role, Snoozed, Task, TaskFilter, TaskOrder, TaskStatus,
};
use leptos::{prelude::*, task::spawn_local};

use super::{
    api::{call, list_tasks},
    door::start_over,
    lasting::Lasting,
};
use crate::grpc_web::CallError;

const RECENT_TASKS: u32 = 30;
const STANDING_TASKS: u32 = 1000;

pub static STORE: LazyLock<Store> = LazyLock::new(Store::default);

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    Connecting,
    Live,
    /// With the cause and the fix.
    Offline(String),
    /// Calls work, but the socket does not open.
    NoSocket,
    SignedOut,
}

#[derive(Default)]
pub struct Store {
    pub link: RwSignal<Link>,
    /// Counts the readings of the lists. What a screen fetched for itself is stale when this grows.
    pub loads: RwSignal<u32>,
    pub me: RwSignal<Person>,
    pub members: RwSignal<Vec<Member>>,
    /// Not all of them: `standing_tasks`, and those that a screen has read or that have changed since.
    pub tasks: Lasting<BTreeMap<String, Task>>,
    /// The open ones, oldest first.
    pub approvals: Lasting<Vec<Approval>>,
    pub agents: Lasting<Vec<Agent>>,
    pub nodes: Lasting<Vec<Node>>,
    /// Fires when an item or a conflict has changed.
    pub catalog: Trigger,
    minute: Trigger,
    moves: [Trigger; TaskStatus::ALL.len()],
}

impl Store {
    pub async fn reload(&self) -> Result<(), CallError> {
        let (tasks, approvals, agents, nodes, ()) = futures::try_join!(
            standing_tasks(),
            call::<ApprovalList>("Approvals/List", &Empty {}),
            call::<AgentList>("Agents/List", &Empty {}),
            call::<NodeList>("Nodes/List", &Empty {}),
            self.reload_members(),
        )?;
        // Whatever else a screen shows, it reads again when `loads` grows.
        self.tasks.set(tasks.into_iter().map(|task| (task.id.clone(), task)).collect());
        self.approvals.set(approvals.approvals);
        self.agents.set(agents.agents);
        self.nodes.set(nodes.nodes);
        self.loads.update(|loads| *loads += 1);
        Ok(())
    }

    pub async fn reload_members(&self) -> Result<(), CallError> {
        self.members.set(call::<MemberList>("Tenants/ListMembers", &Empty {}).await?.members);
        Ok(())
    }

    /// Another tab may have moved this browser to another tenant, or signed it in as someone else.
    pub fn set_me(&self, me: Person) {
        let place =
            |person: &Person| person.tenant.as_ref().map(|tenant| (person.id.clone(), tenant.id.clone()));
        if place(&self.me.read_untracked()).is_some_and(|before| Some(before) != place(&me)) {
            start_over("/");
        }
        self.me.set(me);
    }

    pub fn role(&self) -> Role {
        self.me.read().tenant.as_ref().map(|tenant| tenant.role()).unwrap_or_default()
    }

    pub fn member_name(&self, id: &str) -> Option<String> {
        self.members.read().iter().find(|member| member.id == id).map(|member| member.name.clone())
    }

    /// With its owner, unless that is this person.
    pub fn node_name(&self, node: &Node) -> String {
        let name = node.inventory.as_ref().map_or("", |inventory| &inventory.name);
        let owner = self.member_name(&node.owner_id).filter(|_| node.owner_id != self.me.read().id);
        owner.map_or(name.to_owned(), |owner| format!("{name} ({owner})"))
    }

    pub fn set_link(&self, link: Link) {
        if self.link.get_untracked() != link {
            self.link.set(link);
        }
    }

    /// For tasks that have just changed.
    pub fn put_tasks(&self, tasks: impl IntoIterator<Item = Task>) {
        self.put(tasks, true);
    }

    /// For tasks that were only read, so that one which is new to this page moves no list.
    pub fn keep_tasks(&self, tasks: impl IntoIterator<Item = Task>) {
        self.put(tasks, false);
    }

    fn put(&self, tasks: impl IntoIterator<Item = Task>, are_changes: bool) {
        let mut moved = Vec::new();
        self.tasks.maybe_update(|held| {
            let mut differs = false;
            for task in tasks {
                match held.get(&task.id) {
                    Some(before) if before.revision > task.revision || *before == task => continue,
                    Some(before) if is_listed_alike(before, &task) => {}
                    Some(before) => moved.extend([before.status(), task.status()]),
                    None if !are_changes => {}
                    None if task.revision == 1 => moved.push(task.status()),
                    // It may have come from any list.
                    None => moved.extend(TaskStatus::ALL),
                }
                held.insert(task.id.clone(), task);
                differs = true;
            }
            differs
        });
        TaskStatus::ALL
            .iter()
            .filter(|status| moved.contains(status))
            .for_each(|&status| self.moves(status).notify());
    }

    /// Fires when a list of the tasks with this status may have gained, lost or reordered one.
    pub fn moves(&self, status: TaskStatus) -> Trigger {
        self.moves[status as usize]
    }

    pub fn put_approval(&self, approval: Approval) {
        let open = matches!(approval.state(), ApprovalState::Pending | ApprovalState::Undelivered);
        let mut held = self.approvals.write();
        match held.iter().position(|held| held.id == approval.id) {
            Some(at) if open => held[at] = approval,
            Some(at) => drop(held.remove(at)),
            None if open => held.push(approval),
            None => {}
        }
    }

    pub fn put_node(&self, node: Node) {
        let mut held = self.nodes.write();
        match held.iter_mut().find(|held| held.id == node.id) {
            Some(held) => *held = node,
            None => held.push(node),
        }
    }

    /// Follows one task, and keeps its last copy if it leaves the store.
    pub fn task(&'static self, id: String) -> Memo<Task> {
        // Every card runs this for every change, so it copies nothing unless its own task differs.
        Memo::new_owning(move |last: Option<Task>| match (self.tasks.read().get(&id), last) {
            (held, Some(last)) if held.is_none_or(|held| *held == last) => (last, false),
            (held, _) => (held.cloned().unwrap_or_default(), true),
        })
    }

    /// The same for a task that the store may lack. It stays blank if this person cannot see it.
    pub fn fetched_task(&'static self, id: String) -> Memo<Task> {
        if !self.tasks.read_untracked().contains_key(&id) {
            let task = Ref { id: id.clone() };
            spawn_local(async move { self.keep_tasks(call::<Task>("Tasks/Get", &task).await) });
        }
        self.task(id)
    }

    pub fn agent_name(&self, id: &str) -> Option<String> {
        self.agents.read().iter().find(|agent| agent.id == id).map(|agent| agent.name.clone())
    }

    /// The node that keeps this person's secrets.
    pub fn own_node(&self) -> Option<Node> {
        self.nodes
            .read()
            .iter()
            .filter(|node| node.owner_id == self.me.read().id)
            .min_by_key(|node| !node.online)
            .cloned()
    }

    pub fn has_login(&self, agent_id: &str) -> bool {
        let inventory = self.own_node().and_then(|node| node.inventory);
        inventory.is_some_and(|inventory| inventory.logins.iter().any(|id| id == agent_id))
    }

    /// The time, which its readers read again every so often.
    pub fn now(&self) -> i64 {
        self.minute.track();
        js_sys::Date::now() as i64
    }
}

/// Those that are under way or wait for a person, those that will wake, and the last to change.
async fn standing_tasks() -> Result<Vec<Task>, CallError> {
    let list = |limit, filter| {
        list_tasks(ListTasks {
            limit,
            filter: Some(filter),
            order: TaskOrder::Updated.into(),
            ..Default::default()
        })
    };
    let is_under_way = |status: &&TaskStatus| !status.is_closed() && **status != TaskStatus::NotStarted;
    let statuses = TaskStatus::ALL.iter().filter(is_under_way).map(|&status| status.into()).collect();
    let (recent, snoozed, under_way) = futures::try_join!(
        list(RECENT_TASKS, TaskFilter::default()),
        list(STANDING_TASKS, TaskFilter { snoozed: Snoozed::Only.into(), ..Default::default() }),
        list(STANDING_TASKS, TaskFilter { statuses, ..Default::default() }),
    )?;
    Ok([recent, snoozed, under_way].into_iter().flat_map(|list| list.tasks).collect())
}

/// Whether two revisions agree in all that lists filter or sort by, leaving aside the time of the change.
fn is_listed_alike(a: &Task, b: &Task) -> bool {
    let numbers = |task: &Task| {
        (task.status, task.priority, task.kind, task.deleted, task.snoozed_until, task.subtask_order)
    };
    let texts = [
        (&a.due, &b.due),
        (&a.assignee_id, &b.assignee_id),
        (&a.agent_id, &b.agent_id),
        (&a.parent_id, &b.parent_id),
    ];
    numbers(a) == numbers(b) && a.labels == b.labels && texts.iter().all(|(a, b)| a == b)
}

pub fn keep_time() {
    let last = Cell::new(js_sys::Date::now() as i64);
    let tick = move || {
        STORE.minute.notify();
        let now = js_sys::Date::now() as i64;
        let before = last.replace(now);
        let woke = |task: &&Task| task.is_snoozed(before) && !task.is_snoozed(now);
        let statuses: Vec<_> = STORE.tasks.read_untracked().values().filter(woke).map(Task::status).collect();
        statuses.into_iter().for_each(|status| STORE.moves(status).notify());
    };
    set_interval(tick, Duration::from_secs(30));
}
