//! The approvals inbox. A node opens and settles a request; in between, one person answers it.

use belay_proto::{
    Approval, ApprovalList, ApprovalState, Decision, Empty, GrantScope, Question, Risk, Settlement, Task,
    approvals_server::Approvals, change, command, request::Detail,
};
use tonic::{Request, Response};

use crate::{
    accounts,
    app::App,
    auth::Caller,
    changes::Write,
    dashboard::activity,
    db::Store,
    error::{Failure, Result, Rpc},
    events,
    ids::{is_id, now},
    limits,
    nodes::{self, Control},
    prefix::Prefix,
    privacy,
    sessions::Session,
    tasks::Record,
};

#[tonic::async_trait]
impl Approvals for App {
    async fn list(&self, request: Request<Empty>) -> Rpc<ApprovalList> {
        let (caller, _) = Caller::of(request)?;
        let mut store = self.db.read(&caller.tenant).await?;
        let approvals = list_open(&mut store, &privacy::pattern(&caller)).await?;
        Ok(Response::new(ApprovalList { approvals }))
    }

    async fn decide(&self, request: Request<Decision>) -> Rpc<Approval> {
        let (caller, decision) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let approval = decide(&mut write, &caller, decision).await?;
        write.commit().await?;
        Ok(Response::new(approval))
    }
}

pub async fn list_open(store: &mut Store, audience: &str) -> Result<Vec<Approval>> {
    let open =
        "SELECT approvals.body FROM approvals JOIN tasks ON tasks.tenant_id = $1 AND tasks.id = task_id
        WHERE approvals.tenant_id = $1 AND state IN ('pending', 'undelivered')
            AND (audience = '' OR audience LIKE $2)
        ORDER BY approvals.position";
    store.sql(open).bind(audience).messages().await
}

pub async fn decide(write: &mut Write, caller: &Caller, decision: Decision) -> Result<Approval> {
    let prefix = Prefix::new("approval", "belay approvals", &decision.approval_id)?;
    let find = "SELECT body FROM approvals WHERE tenant_id = $1 AND id >= $2 AND id < $3 AND EXISTS (SELECT 1 FROM tasks
        WHERE tasks.tenant_id = $1 AND tasks.id = task_id AND (audience = '' OR audience LIKE $4)) LIMIT 2";
    let mut approval: Approval = prefix.only(
        write
            .sql(find)
            .bind(prefix.start())
            .bind(prefix.end())
            .bind(privacy::pattern(caller))
            .messages()
            .await?,
    )?;
    let mut session = Session::get(write, &approval.session_id).await?;
    let lasting = decision.allow && !matches!(decision.scope(), GrantScope::Once | GrantScope::Session);
    if nodes::require_control(write, caller, &session.node_id).await? == Control::Delegate && lasting {
        return Err(Failure::forbidden(
            "only the node's owner can allow that for good: allow it for the session",
        ));
    }
    require_pending(&approval)?;

    let by = accounts::person(write, &caller.id).await?.name;
    let decision = Decision { approval_id: approval.id.clone(), by, ..checked(decision, &approval)? };
    approval.decision = Some(decision.clone());
    approval.set_state(ApprovalState::Undelivered);
    update(write, approval.clone()).await?;
    session.command(write, command::Body::Decision(decision)).await?;

    let mut record = Record::find(write, &approval.task_id).await?;
    let allowed = approval.decision.as_ref().is_some_and(|decision| decision.allow);
    activity::answered(write, &record.task, approval.request.as_ref(), allowed).await?;
    record.task.pending_approvals = count_pending(write, &approval.task_id).await?;
    record.save(write).await?;
    Ok(approval)
}

fn require_pending(approval: &Approval) -> Result<()> {
    match (approval.state(), &approval.decision) {
        (ApprovalState::Pending, _) => Ok(()),
        (ApprovalState::Expired, _) | (_, None) => Err(Failure::not_now(
            "the request has expired, and its call did not run: ask the agent to try again",
        )),
        (_, Some(Decision { allow, by, .. })) => {
            let answer = if *allow { "allowed" } else { "denied" };
            Err(Failure::not_now(format!("the request was already {answer} by {by}")))
        }
    }
}

/// Holds a decision against what the request asked and offered.
fn checked(decision: Decision, approval: &Approval) -> Result<Decision> {
    limits::text("the message", &decision.message, limits::TEXT)?;
    if !decision.allow {
        return Ok(Decision { message: decision.message, ..Default::default() });
    }
    let request = approval.request.as_ref();
    let offers_grant =
        request.is_some_and(|request| !request.grants.is_empty() && request.risk() != Risk::High);
    match GrantScope::try_from(decision.scope) {
        Ok(scope) if scope == GrantScope::Once || offers_grant => {}
        Ok(_) => return Err(Failure::invalid("this request cannot be allowed always: allow it once")),
        Err(_) => {
            return Err(Failure::invalid("the scope is unknown: choose once, session, repository or node"));
        }
    }
    let questions = match request.and_then(|request| request.detail.as_ref()) {
        Some(Detail::Questions(asked)) => asked.questions.as_slice(),
        _ => &[],
    };
    if decision.answers.len() != questions.len() {
        let (asked, given) = (questions.len(), decision.answers.len());
        return Err(Failure::invalid(format!(
            "the request has {asked} question(s), but got {given} answer(s): give one for each, in order"
        )));
    }
    for (index, (question, answer)) in questions.iter().zip(&decision.answers).enumerate() {
        check_answer(index + 1, question, &answer.values)?;
    }
    Ok(decision)
}

fn check_answer(number: usize, question: &Question, values: &[String]) -> Result<()> {
    limits::list("values in an answer", values)?;
    limits::required(&format!("the answer to question {number}"), &values.concat(), limits::TEXT)?;
    if values.len() > 1 && !question.multiple {
        return Err(Failure::invalid(format!("question {number} takes one answer: choose one")));
    }
    Ok(())
}

async fn update(write: &mut Write, approval: Approval) -> Result<()> {
    let update = "UPDATE approvals SET state = $3, body = $4 WHERE tenant_id = $1 AND id = $2";
    write.sql(update).bind(&approval.id).bind(approval.state().name()).encoded(&approval).run().await?;
    announce(write, approval).await
}

async fn announce(write: &mut Write, approval: Approval) -> Result<()> {
    let audience = privacy::audience_of(write, &approval.task_id).await?;
    let approval = Approval { audience, ..approval };
    write.announce(change::Body::Approval(approval.clone()));
    events::approval_saved(write, approval).await
}

pub async fn count_pending(store: &mut Store, task: &str) -> Result<u32> {
    let count = "SELECT COUNT(*) FROM approvals WHERE tenant_id = $1 AND state = 'pending' AND task_id = $2";
    Ok(store.sql(count).bind(task).value::<i64>().await?.unwrap_or_default() as u32)
}

pub async fn open(
    write: &mut Write,
    session: &Session,
    task: &Task,
    request: &belay_proto::Request,
) -> Result<()> {
    if !is_id(&request.id) {
        tracing::warn!(session = session.id, "ignored an approval request whose id is malformed");
        return Ok(());
    }
    let approval = Approval {
        id: request.id.clone(),
        session_id: session.id.clone(),
        task_id: task.id.clone(),
        task_title: task.title.clone(),
        request: Some(request.clone()),
        created_at: now(),
        ..Default::default()
    };
    let position = write.next_position().await?;
    let add = "INSERT INTO approvals (tenant_id, id, position, task_id, session_id, state, body)
        VALUES ($1, $2, $3, $4, $5, 'pending', $6) ON CONFLICT DO NOTHING";
    let add = write.sql(add).bind(&approval.id).bind(position).bind(&task.id).bind(&session.id);
    if add.encoded(&approval).run().await? > 0 {
        activity::asked(write, task, request).await?;
        announce(write, approval).await?;
    }
    Ok(())
}

/// The node has the last word: a timeout or another grant may have come before the person's answer.
pub async fn settle(write: &mut Write, session: &Session, settlement: &Settlement) -> Result<()> {
    let state = settlement.state();
    if matches!(state, ApprovalState::Pending | ApprovalState::Undelivered) {
        return Ok(());
    }
    let find = "SELECT body FROM approvals WHERE tenant_id = $1 AND id = $2 AND session_id = $3";
    let found = write.sql(find).text(&settlement.approval_id).bind(&session.id).message::<Approval>().await?;
    let Some(mut approval) = found else { return Ok(()) };
    let (Settlement { approval_id, by, message, .. }, allow) =
        (settlement.clone(), state == ApprovalState::Allowed);
    let confirmed = approval.decision.take().filter(|decision| decision.by == by && decision.allow == allow);
    approval.decision =
        confirmed.or(Some(Decision { approval_id, allow, message, by, ..Default::default() }));
    approval.set_state(state);
    update(write, approval).await
}

/// A stopped session's calls are gone, even those that its node could no longer settle.
pub async fn expire_all(write: &mut Write, session: &Session) -> Result<()> {
    for mut approval in list_open(write, "%").await? {
        if approval.session_id == session.id {
            approval.set_state(ApprovalState::Expired);
            update(write, approval).await?;
        }
    }
    Ok(())
}
