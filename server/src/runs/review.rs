//! The review phase: a read-only errand, whose verdict counts only if it comes through `submit_review`.

use belay_proto::{ErrandAccess, ErrandPurpose, ReviewVerdict, Run, RunPhase, StepOutcome, Task};
use belay_tools::args::Review;
use serde_json::{Value, json};

use super::{escalate, hold, own_session, pass, run_of, send_back};
use crate::{
    changes::Write,
    errands::{self, Ending, Order, Outcome},
    error::{Failure, Result},
    gateway,
    ids::now,
    limits,
    tasks::Record,
    tools::Scope,
};

const FINDINGS_BYTES: usize = 16 << 10;

pub async fn start(write: &mut Write, record: &mut Record) -> Result<()> {
    hold(record, "the checks passed, and the work is being reviewed".into())?;
    if gateway::pause_if_spent(write, record).await? {
        return Ok(());
    }
    let reviewer = run_of(record).plan.clone().unwrap_or_default().reviewer;
    // Whoever started the task was allowed to work on its node.
    let (by, prompt) = (record.task.node_owner_id.clone(), prompt(&record.task));
    let order = Order {
        purpose: ErrandPurpose::Review,
        access: ErrandAccess::Read,
        prompt,
        agent: &reviewer,
        by: &by,
        context: String::new(),
    };
    match errands::start(write, record, order).await {
        Ok(session) => {
            let run = run_of(record);
            run.set_verdict(ReviewVerdict::None);
            run.enter(RunPhase::Review, &session, now());
            Ok(())
        }
        Err(Failure::Refused(_, why)) => escalate(record, &format!("the review could not start ({why})")),
        Err(failure) => Err(failure),
    }
}

/// For a task whose budget was raised. Returns whether its review was what waited for that.
pub async fn resume(write: &mut Write, record: &mut Record) -> Result<bool> {
    let has_passed_checks = record.task.run.as_mut().is_some_and(|run| {
        run.phase() == RunPhase::Review || (run.phase() == RunPhase::Verify && run.open_step().is_none())
    });
    if !has_passed_checks || record.task.running_errand(ErrandPurpose::Review).is_some() {
        return Ok(false);
    }
    start(write, record).await.map(|()| true)
}

/// It takes effect when the reviewer's turn ends.
pub async fn submit(scope: &Scope, Review { approve, findings }: Review) -> Result<Value> {
    match approve {
        true => limits::text("the findings", &findings, FINDINGS_BYTES)?,
        false => limits::required("the findings", &findings, FINDINGS_BYTES)?,
    }
    let over = || Failure::not_now("the review is over: end your turn");
    let (mut write, mut record) = scope.write_own().await?;
    let run = record.task.run.as_mut().filter(|run| run.phase() == RunPhase::Review).ok_or_else(over)?;
    run.open_step().ok_or_else(over)?.evidence = findings;
    run.set_verdict(if approve { ReviewVerdict::Approved } else { ReviewVerdict::SentBack });
    record.save(&mut write).await?;
    write.commit().await?;
    Ok(json!({ "next": "End your turn." }))
}

pub async fn on_reviewed(write: &mut Write, record: &mut Record, outcome: Outcome) -> Result<()> {
    let Some(run) = record.task.run.as_mut() else { return Ok(()) };
    run.spend(RunPhase::Review, outcome.errand.cost_usd);
    let (verdict, verify_command, is_retry) = (run.verdict(), run.verify_command, is_retry(run));
    let is_current = run.phase() == RunPhase::Review && !matches!(outcome.ending, Ending::Cancelled);
    // A message that is on its way to the agent will change the work.
    if !is_current || own_session(write, record).await?.run as u64 != verify_command {
        return Ok(());
    }
    match (outcome.ending, verdict) {
        (Ending::Finished(_), ReviewVerdict::Approved) => pass(write, record).await,
        (_, ReviewVerdict::SentBack) => {
            let advice =
                "Deal with each finding, or say why it is wrong. The checks and a review follow again.";
            send_back(write, record, "the reviewer asked for changes", advice).await
        }
        _ if !is_retry => start(write, record).await,
        (Ending::Failed(why), _) => escalate(record, &format!("the review failed twice ({why})")),
        _ => escalate(record, "the reviewer twice gave no verdict"),
    }
}

fn is_retry(run: &Run) -> bool {
    matches!(run.steps.as_slice(), [.., before, _] if before.phase() == RunPhase::Review)
}

fn prompt(task: &Task) -> String {
    let steps = task.run.iter().flat_map(|run| &run.steps);
    let checks =
        steps.rev().find(|step| (step.phase(), step.outcome()) == (RunPhase::Verify, StepOutcome::Passed));
    let app = task.look_at().map(|address| {
        format!(
            " Open {address} with the browser tools, and look at the app as it runs. If nothing answers there, send \
             the work back."
        )
    });
    let app = app.unwrap_or_default();
    format!(
        "You review another agent's work. You can read it, and can neither change nor run it. Look for what is \
         wrong, missing or unsafe, and for tests or checks that were weakened to pass. Then call submit_review, \
         which is the only verdict that counts. Send the work back only for what must change.{app}\n\n\
         The task was:\n\n{}\n\nBelay ran the repository's checks:\n\n{}",
        task.brief(),
        checks.map_or("", |step| &step.evidence)
    )
}
