//! Reads and writes the issues that tasks come from.

use belay_proto::{ForgeIssue, IssueQuery, IssueRemark, IssueUpdate};

use super::{accounts, mask, record};
use crate::{Result, machine::Machine};

/// They travel with the task, and go into its agent's first message.
const MAX_REMARKS: usize = 20;
const REMARK_BYTES: usize = 2 << 10;

pub async fn page(machine: &Machine, query: IssueQuery) -> Result<(Vec<ForgeIssue>, String)> {
    let (tracker, project) = accounts::reach(machine, &query.project).await?;
    let page = tracker.issues(&project, &query).await?;
    Ok((page.items.into_iter().map(|issue| fit(machine, issue)).collect(), page.next.unwrap_or_default()))
}

pub async fn update(machine: &Machine, update: IssueUpdate, by: &str) -> Result<Option<ForgeIssue>> {
    let IssueUpdate { project, number, open, comments, task_id } = update;
    let (tracker, project) = accounts::reach(machine, &project).await?;
    let Some(mut issue) = tracker.issue(&project, number).await? else { return Ok(None) };
    for mut comment in comments {
        mask(machine, [&mut comment.text]);
        record(machine, &task_id, by, "Issue", format!("Comment on {}", issue.url)).await?;
        tracker.comment_once(&project, number, &comment).await?;
    }
    if let Some(open) = open.filter(|&open| open != issue.is_open()) {
        let summary = format!("{} {}", if open { "Reopen" } else { "Close" }, issue.url);
        record(machine, &task_id, by, "Issue", summary).await?;
        tracker.set_open(&project, number, open).await?;
        issue = tracker.issue(&project, number).await?.unwrap_or(issue);
    }
    if !issue.discussion.is_empty() {
        let all = tracker.comments(&project, number).await?;
        let newest = all[all.len().saturating_sub(MAX_REMARKS)..].iter();
        issue.remarks = newest
            .map(|remark| IssueRemark { author: remark.author.clone(), text: remark.visible_text().into() })
            .collect();
    }
    Ok(Some(fit(machine, issue)))
}

/// A page of the longest issues must fit one message.
fn fit(machine: &Machine, mut issue: ForgeIssue) -> ForgeIssue {
    mask(machine, [&mut issue.title]);
    crate::session::fit(&machine.masker.borrow(), &mut issue.body, 128 << 10);
    for remark in &mut issue.remarks {
        crate::session::fit(&machine.masker.borrow(), &mut remark.text, REMARK_BYTES);
    }
    issue
}
