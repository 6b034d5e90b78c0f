//! One beat. What it found, what it told the agent and its log entry are stored together or not at all.

use belay_proto::{
    Beat, BeatResult, ErrandPurpose, PullState, Survey, SurveyQuery, Task, forge_query::Body,
    survey::Finding, untrusted,
};

use super::{checklist, is_over, is_waiting, memory::Memory, plan, verdict::Verdict};
use crate::{
    app::App,
    auth::Caller,
    changes::Write,
    error::{Failure, Result, refusal},
    ids::{TenantId, now},
    pull_requests,
    tasks::{self, Action, Record},
};

/// An agent that cannot mend something is not woken for it for ever.
const MAX_WAKES: i64 = 5;

#[derive(PartialEq)]
pub enum Occasion {
    Due,
    Asked,
}

/// A survey's outcome, on the task and in a transaction that is still open.
struct Look {
    write: Write,
    record: Record,
    memory: Memory,
    survey: Survey,
    verdict: Verdict,
}

/// Brings the task up to date with its forge and its checklist. It wakes nobody, and logs only news.
pub async fn glance(app: &App, tenant: &TenantId, id: &str) -> Result<Task> {
    let Look { mut write, mut record, mut memory, verdict, survey } = look(app, tenant, id, false).await?;
    if !verdict.is_empty() {
        memory.log(&mut write, &mut record.task, verdict.into_beat()).await?;
        memory.save(&mut write, id).await?;
    }
    plan(&mut write, &mut record.task).await?;
    let task = finish(write, record).await?;
    // With nothing on the task to show them on, they would pass for "no pull request".
    match survey.problems.into_iter().next().filter(|_| task.pull_requests.is_empty()) {
        Some(problem) => Err(Failure::not_now(problem)),
        None => Ok(task),
    }
}

pub async fn beat(app: &App, tenant: &TenantId, id: &str, occasion: Occasion) -> Result<Task> {
    let Look { mut write, mut record, mut memory, mut survey, mut verdict } =
        look(app, tenant, id, true).await?;
    if occasion == Occasion::Asked {
        (memory.wakes, memory.calm) = (0, 0);
    }
    let pulls = &record.task.pull_requests;
    let any_open = pulls.iter().any(|pull| pull.state() == PullState::Open);
    let of_interest = pulls
        .iter()
        .filter(|pull| pull.state() == PullState::Open || !any_open && memory.checklist.is_empty());
    of_interest.for_each(|pull| verdict.add_pull(pull));
    survey.problems.into_iter().for_each(|problem| verdict.add(BeatResult::Error, problem));

    // Another beat may have told of them meanwhile.
    survey.findings.retain(|finding| !memory.has_told(&finding.key));
    let woke_agent = !survey.findings.is_empty()
        && wake(&mut write, &mut record, &mut memory, &survey.findings, &mut verdict).await?;
    if woke_agent {
        survey.findings.iter().for_each(|finding| memory.tell(&finding.key));
    }
    let is_checking = check(&mut write, &mut record, &mut memory, &mut verdict).await?;
    if verdict.is_empty() && memory.checklist.is_empty() {
        verdict.add(BeatResult::Info, "there is no pull request and no checklist to look at");
    }
    if !is_checking && !verdict.is_empty() {
        memory.log(&mut write, &mut record.task, Beat { woke_agent, ..verdict.into_beat() }).await?;
    }
    memory.save(&mut write, id).await?;
    record.task.heartbeat.get_or_insert_default().next_at = 0;
    plan(&mut write, &mut record.task).await?;
    finish(write, record).await
}

async fn look(app: &App, tenant: &TenantId, id: &str, gather: bool) -> Result<Look> {
    let mut store = app.db.read(tenant).await?;
    let (task, memory) = (Record::find(&mut store, id).await?.task, Memory::of(&mut store, id).await?);
    drop(store);
    let (known, told, asked_at) = (task.pull_requests, memory.told().map(String::from).collect(), now());
    let query = Body::Survey(SurveyQuery { task_id: task.id, known: known.clone(), gather, told });
    let mut survey = match pull_requests::ask(app, tenant, &task.node_id, query, "").await {
        Err(Failure::Refused(_, why)) if gather => Survey {
            pulls: known.iter().map(|pull| pull.unseen("its node gave no answer".into())).collect(),
            problems: vec![why],
            unproposed: vec!["the workspace".into()],
            checklist: memory.checklist,
            findings: Vec::new(),
        },
        reply => reply?.survey.unwrap_or_default(),
    };

    let mut write = app.write(tenant).await?;
    let (mut record, mut memory) = (Record::find(&mut write, id).await?, Memory::of(&mut write, id).await?);
    // A survey that saw a request open did not look for commits left behind, and a merge may have overtaken it.
    let saw_open = survey.pulls.iter().any(|pull| pull.state() == PullState::Open);
    pull_requests::keep(&mut write, &mut record.task, std::mem::take(&mut survey.pulls), asked_at).await?;
    if memory.checklist != survey.checklist {
        (memory.checklist, memory.calm) = (std::mem::take(&mut survey.checklist), 0);
        memory.save(&mut write, id).await?;
    }
    let mut look = Look { write, record, memory, survey, verdict: Verdict::default() };
    if !saw_open {
        look.complete_if_merged().await?;
    }
    Ok(look)
}

impl Look {
    /// A merge counts once, so that a task which someone takes up again stays open.
    async fn complete_if_merged(&mut self) -> Result<()> {
        let task = &self.record.task;
        let in_state = |state| task.pull_requests.iter().filter(move |pull| pull.state() == state);
        let news: Vec<_> = in_state(PullState::Merged)
            .map(|pull| format!("{} merged", pull.url))
            .filter(|key| !self.memory.has_told(key))
            .collect();
        // A working agent's turn ends with another look.
        let must_wait = !(is_waiting(task) || is_over(task)) || in_state(PullState::Open).next().is_some();
        let is_unsure = !self.survey.unproposed.is_empty() && !self.survey.problems.is_empty();
        if news.is_empty() || must_wait || is_unsure || task.deleted {
            return Ok(());
        }
        news.iter().for_each(|key| self.memory.tell(key));
        let obstacle = match &self.survey.unproposed[..] {
            _ if task.status().is_accepted() => None,
            [] => as_owner(&mut self.write, &mut self.record, Action::Complete).await?.err(),
            folders => Some(format!("{} has commits that no pull request has", folders.join(", "))),
        };
        match obstacle {
            None => self.verdict.add(BeatResult::Info, "the merge completed the task"),
            Some(why) => self
                .verdict
                .add(BeatResult::AttentionNeeded, format!("the merge did not complete the task: {why}")),
        }
        Ok(())
    }
}

/// Whether a session now goes through the checklist, and will log the beat.
async fn check(
    write: &mut Write,
    record: &mut Record,
    memory: &mut Memory,
    verdict: &mut Verdict,
) -> Result<bool> {
    if memory.checklist.is_empty() || !is_waiting(&record.task) {
        return Ok(false);
    }
    if let Some(errand) = record.task.running_errand(ErrandPurpose::Heartbeat) {
        let state = if errand.reason.is_empty() { "still running" } else { &errand.reason };
        verdict
            .add(BeatResult::Error, format!("the last look at the checklist has not ended: it is {state}"));
        return Ok(false);
    }
    if !checklist::is_due(memory) {
        memory.skipped += 1;
        return Ok(false);
    }
    memory.skipped = 0;
    let started = refusal(checklist::start(write, record, &memory.checklist, verdict).await)?;
    Ok(started.map_err(|why| verdict.add(BeatResult::Error, format!("checklist: {why}"))).is_ok())
}

/// Gives the agent the findings in one message, and says whether it did.
pub async fn wake(
    write: &mut Write,
    record: &mut Record,
    memory: &mut Memory,
    findings: &[Finding],
    verdict: &mut Verdict,
) -> Result<bool> {
    let sent = if !is_waiting(&record.task) {
        Err(format!("the task is {}", record.task.status()))
    } else if memory.wakes >= MAX_WAKES {
        Err(format!("{MAX_WAKES} wakes in a row did not settle things; run the heartbeat yourself to go on"))
    } else {
        as_owner(write, record, Action::Send(message(findings))).await?
    };
    memory.wakes += i64::from(sent.is_ok());
    let count = if findings.len() == 1 { "1 finding".into() } else { format!("{} findings", findings.len()) };
    let note = match &sent {
        Ok(()) => format!("woke the agent with {count}"),
        Err(why) => format!("did not wake the agent with {count}: {why}"),
    };
    verdict.add(BeatResult::AttentionNeeded, note);
    Ok(sent.is_ok())
}

fn message(findings: &[Finding]) -> String {
    let part = |finding: &Finding| format!("{}:\n\n{}", finding.heading, untrusted::quote(&finding.quote));
    format!(
        "Belay's heartbeat found the following. Mend what belongs to this task, then commit and push. If nothing \
         needs doing, say why.\n\n{}\n\n{}",
        untrusted::WARNING,
        findings.iter().map(part).collect::<Vec<_>>().join("\n\n")
    )
}

/// A heartbeat acts for the owner of the task's node, with whose token it looks.
async fn as_owner(write: &mut Write, record: &mut Record, action: Action) -> Result<Result<(), String>> {
    let acted = async {
        let owner = Caller::absent(write, &record.task.node_owner_id).await?;
        tasks::apply(write, &owner, record, action).await
    };
    refusal(acted.await)
}

/// A look that changed nothing makes no new revision.
pub async fn finish(mut write: Write, record: Record) -> Result<Task> {
    let task = match record.stored() == Some(&record.task) {
        true => tasks::shown(&write.app, record.task),
        false => tasks::store(&mut write, record).await?,
    };
    write.commit().await?;
    Ok(task)
}
