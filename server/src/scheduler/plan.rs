//! Decides which waiting tasks start, and what each of the others waits for. Pure: the same facts give the same plan.

use std::{cmp::Reverse, collections::HashMap};

use belay_proto::Pace;

/// How many tasks may be at work before one more starts by itself, on a node whose owner has set no limit.
const UNATTENDED_LIMIT: u32 = 4;

#[derive(Debug, Default)]
pub struct Facts {
    pub now: i64,
    pub nodes: HashMap<String, Node>,
    pub working: Vec<Seat>,
}

#[derive(Debug, Default, Clone)]
pub struct Node {
    pub online: bool,
    pub pace: Pace,
}

/// What a task or an errand takes up while it works.
#[derive(Debug, Default, Clone)]
pub struct Seat {
    pub task: String,
    pub node: String,
    pub agent: String,
    pub parent: String,
    /// Tasks of one line work one at a time: a parent's subtasks, or a recurrence's tasks. Empty for none.
    pub line: String,
    /// Its agent has ended its turn, and waits for its subtasks.
    pub is_idle: bool,
}

#[derive(Debug, Default, Clone)]
pub struct Candidate {
    pub seat: Seat,
    pub urgency: i64,
    /// Lower is older.
    pub position: i64,
    /// None for a task that has had its turn in its line.
    pub place_in_line: Option<i64>,
    /// Nobody asked for this start.
    pub automatic: bool,
    pub snoozed_until: i64,
    pub dependencies: Vec<(String, Progress)>,
    pub open_subtask: Option<String>,
    /// An errand is to change its files.
    pub has_resolver: bool,
}

/// How far a dependency has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Open,
    /// Its work is verified, and the candidate may and can branch from it.
    Verified,
    Completed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wait {
    Snooze,
    Dependency(String),
    Subtask(String),
    Resolver,
    Offline,
    Turn,
    NodeFull(u32),
    AgentFull(u32),
}

/// For each candidate, by its index and in the order of starting: what it waits for, or None if it starts.
pub fn plan(facts: &Facts, candidates: &[Candidate]) -> Vec<(usize, Option<Wait>)> {
    let mut waits: Vec<_> = candidates.iter().map(|candidate| own_wait(facts, candidate)).collect();
    // Only a task that is ready holds a place, so a line cannot lock up with dependencies that run against it.
    let mut heads = HashMap::new();
    for (candidate, _) in candidates.iter().zip(&waits).filter(|(_, wait)| wait.is_none()) {
        if let Some(place) = candidate.place_in_line {
            let head = heads.entry(&candidate.seat.line).or_insert(place);
            *head = place.min(*head);
        }
    }
    let mut order: Vec<_> = (0..candidates.len()).collect();
    order.sort_by_key(|&at| (Reverse(candidates[at].urgency), candidates[at].position));

    let mut taken: Vec<_> = facts.working.iter().collect();
    let decide = |at: usize| {
        let candidate = &candidates[at];
        let Seat { line, node, .. } = &candidate.seat;
        let is_behind =
            |place| heads.get(line) != Some(&place) || taken.iter().any(|seat| seat.line == *line);
        let wait = waits[at]
            .take()
            .or_else(|| candidate.place_in_line.is_some_and(is_behind).then_some(Wait::Turn))
            .or_else(|| lack_of_room(&facts.nodes.get(node)?.pace, &taken, candidate));
        if wait.is_none() {
            taken.push(&candidate.seat);
        }
        (at, wait)
    };
    let mut plan: Vec<_> = order.into_iter().map(decide).collect();
    for (at, wait) in &mut plan {
        let seat = &candidates[*at].seat;
        if matches!(wait, Some(Wait::AgentFull(_))) && is_locked_up(&taken, candidates, seat) {
            *wait = None;
            taken.push(seat);
        }
    }
    plan
}

/// Whether all at work on the subtask's node are idle parents, its own among them, whose subtasks are in the queue.
/// They may hold the agents that each other's subtasks need, so one subtask must pass.
fn is_locked_up(taken: &[&Seat], candidates: &[Candidate], subtask: &Seat) -> bool {
    let mut on_node = taken.iter().filter(|seat| seat.node == subtask.node);
    let is_stuck =
        |seat: &&Seat| seat.is_idle && candidates.iter().any(|other| other.seat.parent == seat.task);
    on_node.clone().any(|seat| seat.task == subtask.parent) && on_node.all(is_stuck)
}

/// What holds the candidate back, whatever else runs.
fn own_wait(facts: &Facts, candidate: &Candidate) -> Option<Wait> {
    if candidate.snoozed_until > facts.now {
        return Some(Wait::Snooze);
    }
    let with = |wanted| candidate.dependencies.iter().filter(move |(_, progress)| *progress == wanted);
    // A branch has one base, so all but one must be completed.
    if let Some((id, _)) = with(Progress::Open).chain(with(Progress::Verified).skip(1)).next() {
        return Some(Wait::Dependency(id.clone()));
    }
    if let Some(id) = &candidate.open_subtask {
        return Some(Wait::Subtask(id.clone()));
    }
    if candidate.has_resolver {
        return Some(Wait::Resolver);
    }
    // A person's start is sent at once, and waits for the node as a command.
    let is_offline = facts.nodes.get(&candidate.seat.node).is_some_and(|node| !node.online);
    (candidate.automatic && is_offline).then_some(Wait::Offline)
}

fn lack_of_room(pace: &Pace, taken: &[&Seat], candidate: &Candidate) -> Option<Wait> {
    let seat = &candidate.seat;
    let mut seats: Vec<_> = taken.iter().copied().filter(|other| other.node == seat.node).collect();
    let limit = if pace.limit == 0 && candidate.automatic { UNATTENDED_LIMIT } else { pace.limit };
    if !fits(&seats, seat, limit) {
        return Some(Wait::NodeFull(limit));
    }
    seats.retain(|other| other.agent == seat.agent);
    let limit = pace.agent_limits.get(&seat.agent).copied().unwrap_or_default();
    (!fits(&seats, seat, limit)).then_some(Wait::AgentFull(limit))
}

/// A parent lends its place to its subtask, since its agent may be waiting for that.
fn fits(seats: &[&Seat], new: &Seat, limit: u32) -> bool {
    let holds_a_place = |seat: &&&Seat| !seats.iter().any(|other| other.parent == seat.task);
    let mut holders = seats.iter().filter(holds_a_place);
    limit == 0 || holders.clone().count() < limit as usize || holders.any(|seat| seat.task == new.parent)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn facts(limit: u32, online: bool) -> Facts {
        let pace = Pace { limit, agent_limits: [("0".into(), 1)].into(), ..Default::default() };
        Facts { nodes: [(String::new(), Node { online, pace })].into(), ..Default::default() }
    }

    fn task(id: &str, parent: &str, position: i64) -> Candidate {
        let seat = Seat { task: id.into(), parent: parent.into(), line: parent.into(), ..Default::default() };
        let place_in_line = (!parent.is_empty()).then_some(position);
        Candidate { seat, position, place_in_line, ..Default::default() }
    }

    #[test]
    fn a_subtask_takes_its_waiting_parents_place_and_the_next_waits_its_turn() {
        let facts = Facts { working: vec![task("parent", "", 0).seat], ..facts(1, true) };
        let second = Candidate { urgency: 9, ..task("second", "parent", 3) };
        let plan = plan(&facts, &[task("other", "", 1), task("first", "parent", 2), second]);
        assert_eq!(plan, [(2, Some(Wait::Turn)), (0, Some(Wait::NodeFull(1))), (1, None)]);
    }

    #[test]
    fn parents_that_hold_the_agents_of_each_others_subtasks_let_one_pass() {
        let with = |agent: &str, is_idle, plain: Candidate| Candidate {
            seat: Seat { agent: agent.into(), is_idle, ..plain.seat },
            ..plain
        };
        let mut facts = facts(0, true);
        facts.nodes.values_mut().for_each(|node| node.pace.agent_limits.extend([("1".to_owned(), 1)]));
        let subtasks = [with("1", false, task("a", "p", 2)), with("0", false, task("b", "q", 3))];
        let full = Some(Wait::AgentFull(1));
        for (is_idle, first) in [(false, full.clone()), (true, None)] {
            facts.working =
                vec![with("0", true, task("p", "", 0)).seat, with("1", is_idle, task("q", "", 1)).seat];
            assert_eq!(plan(&facts, &subtasks), [(0, first), (1, full.clone())]);
        }
    }

    #[test]
    fn a_subtask_that_depends_on_a_later_one_lets_it_pass() {
        let first = Candidate { dependencies: vec![("b".into(), Progress::Open)], ..task("a", "parent", 1) };
        assert_eq!(plan(&facts(0, true), &[first, task("b", "parent", 2)])[1], (1, None));
    }

    #[test]
    fn a_task_branches_from_only_one_verified_dependency() {
        let after = |progress| {
            let dependencies = vec![("a".into(), Progress::Verified), ("b".into(), progress)];
            plan(&facts(0, true), &[Candidate { dependencies, ..task("c", "", 1) }]).remove(0).1
        };
        assert_eq!(after(Progress::Completed), None);
        assert_eq!(after(Progress::Verified), Some(Wait::Dependency("b".into())));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_plan_fills_the_node_by_priority_and_leaves_nothing_for_a_second_look(
            limit in 0..4_u32,
            online: bool,
            drawn in prop::collection::vec((0..4_i64, 0..3_u8, 0..3_u8, any::<bool>()), 0..24),
        ) {
            let candidate = |(at, (urgency, agent, line, automatic)): (usize, (i64, u8, u8, bool))| {
                let plain = task(&at.to_string(), ["", "p", "q"][line as usize], at as i64);
                Candidate { urgency, automatic, seat: Seat { agent: agent.to_string(), ..plain.seat }, ..plain }
            };
            let candidates: Vec<_> = drawn.into_iter().enumerate().map(candidate).collect();
            let (mut facts, mut left, mut is_full) = (facts(limit, online), Vec::new(), false);
            for (at, wait) in plan(&facts, &candidates) {
                let candidate = candidates[at].clone();
                is_full |= limit > 0 && wait == Some(Wait::NodeFull(limit));
                if wait.is_some() {
                    left.push(candidate);
                } else {
                    prop_assert!(!is_full && (online || !candidate.automatic));
                    facts.working.push(candidate.seat);
                }
            }
            let count = |is: fn(&Seat) -> bool| facts.working.iter().filter(|seat| is(seat)).count();
            prop_assert!(limit == 0 || count(|_| true) <= limit as usize);
            prop_assert!(count(|seat| seat.agent == "0") <= 1 && count(|seat| seat.line == "p") <= 1);
            prop_assert!(plan(&facts, &left).iter().all(|(_, wait)| wait.is_some()));
        }
    }
}
