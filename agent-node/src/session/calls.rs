//! Passes each call, and each connection that a command opens, through the gate.

use std::{path::PathBuf, time::Duration};

use belay_adapters::{Answer, Call, CallKey};
use belay_gate::{Mode, Outcome, Policy, Scene, Site, ToolCall, Verdict};
use belay_proto::{AuditRecord, PermissionMode};
use belay_sandbox::HostRequest;
use serde_json::json;
use tokio::sync::oneshot;

use super::{Effect, Session, action::Action, errand, live::Live};

/// Who decided, when it was not a person.
pub const POLICY: &str = "policy";
pub const NODE: &str = "Belay";

pub const QUESTION_TOOL: &str = "AskUserQuestion";
pub const PLAN_TOOL: &str = "ExitPlanMode";

/// A judged call that has not been answered.
pub struct Judged {
    pub call: ToolCall,
    pub cwd: PathBuf,
    pub verdict: Verdict,
    pub caller: Caller,
}

impl Judged {
    /// Whether a fresh verdict describes the call that the card showed. One that needs no approval any more, and
    /// stays in the sandbox, names no paths.
    pub fn still_does(&self, fresh: &Verdict) -> bool {
        let passes = fresh.outcome == Outcome::Allow && fresh.site == Site::Inside;
        fresh.site == self.verdict.site
            && (passes || (fresh.paths == self.verdict.paths && fresh.risk <= self.verdict.risk))
    }
}

pub enum Caller {
    Agent {
        key: CallKey,
        call_id: String,
        action: Action,
    },
    /// The node itself.
    Script {
        call_id: String,
    },
    /// The MCP proxy, with a call that the agent did not ask about.
    Proxy {
        reply: oneshot::Sender<Result<(), String>>,
    },
    /// Every connection to one address that waits for the same answer.
    Connections {
        address: String,
        replies: Vec<oneshot::Sender<Result<(), String>>>,
    },
}

impl Session {
    pub(super) async fn on_call(&mut self, Call { key, call_id, tool, input, cwd }: Call) {
        if self.follow_policy_changes().await {
            return;
        }
        let Some(live) = self.live() else { return };
        let call = ToolCall { tool, input };
        let scene = self.scene(live, cwd);
        let policy = self.policy(live);
        let mut verdict = self.judge(live, &call, &policy, &scene);
        let task_id = &self.saved.assignment.task_id;
        let action = Action::plan(&self.machine, task_id, &call, &policy, &scene, &mut verdict).await;
        if call.tool == QUESTION_TOOL && verdict.outcome == Outcome::Allow {
            verdict =
                Verdict { outcome: Outcome::Ask, reason: "The agent has a question.".into(), ..verdict };
        }
        self.follow(Judged { call, cwd: scene.cwd, verdict, caller: Caller::Agent { key, call_id, action } });
    }

    pub(super) fn on_host(&mut self, HostRequest { host, port, reply }: HostRequest) {
        let address = format!("{}:{port}", host.to_ascii_lowercase());
        let (Some(reply), Some(live)) = (self.requests.join(&address, reply), self.live()) else { return };
        let call = ToolCall { tool: "Network".into(), input: json!({"host": host, "port": port}) };
        let scene = self.scene(live, None);
        let mut verdict = self.judge(live, &call, &self.policy(live), &scene);
        // An earlier answer settles an ask, and spares the record a repeat of the same verdict.
        match (verdict.outcome, self.requests.answer_for(&address)) {
            (Outcome::Ask, Some(answer))
            | (Outcome::Allow, Some(answer @ Ok(())))
            | (Outcome::Deny, Some(answer @ Err(_))) => {
                return self.effects.push(Effect::Connect(reply, answer));
            }
            _ => {}
        }
        if verdict.outcome == Outcome::Ask && self.requests.was_named(&host) {
            let reason = "A call that was let through names this host.".into();
            verdict = Verdict { outcome: Outcome::Allow, reason, ..verdict };
        }
        self.follow(Judged {
            call,
            cwd: scene.cwd,
            verdict,
            caller: Caller::Connections { address, replies: vec![reply] },
        });
    }

    pub(super) fn follow(&mut self, mut judged: Judged) {
        if self.saved.assignment.is_read_only() {
            judged.verdict = errand::without_asking(judged.verdict);
        }
        let (outcome, reason) = (judged.verdict.outcome, judged.verdict.reason.clone());
        self.record(&judged, outcome, POLICY, &reason);
        match outcome {
            Outcome::Allow => self.let_through(judged),
            Outcome::Ask => self.ask(judged),
            Outcome::Deny => self.refuse(judged, format!("Denied by Belay's policy. {reason}")),
        }
    }

    pub(super) fn record(&mut self, judged: &Judged, outcome: Outcome, by: &str, reason: &str) {
        let Judged { call, cwd, verdict, .. } = judged;
        self.log.audit(AuditRecord {
            task_id: self.saved.assignment.task_id.clone(),
            tool: call.tool.clone(),
            summary: super::card::summary(call),
            input_json: call.input.to_string(),
            verdict: outcome.to_string(),
            by: by.into(),
            rule: verdict.rule.clone(),
            reason: reason.into(),
            cwd: cwd.to_string_lossy().into(),
            workspace: self
                .live()
                .map(|live| live.workspace.cwd.to_string_lossy().into())
                .unwrap_or_default(),
            ..AuditRecord::default()
        });
    }

    pub(super) fn let_through(&mut self, Judged { call, verdict, caller, .. }: Judged) {
        let (key, call_id, action) = match caller {
            Caller::Agent { key, call_id, action } => (key, call_id, action),
            Caller::Script { call_id } => {
                self.requests.name_hosts(verdict.hosts);
                return self.allow_script(call_id);
            }
            Caller::Proxy { reply } => {
                self.requests.name_hosts(verdict.hosts);
                return self.effects.push(Effect::Connect(reply, Ok(())));
            }
            Caller::Connections { address, replies } => {
                return self.answer_connections(address, replies, Ok(()));
            }
        };
        self.requests.name_hosts(verdict.hosts);
        self.count_skills(&call);
        self.requests.passes.give(&call);
        self.saved.plan_accepted |= call.tool == PLAN_TOOL;
        self.turn.watchdog.sign();
        // Work outside the sandbox cannot be seen from here.
        if action.leaves_sandbox() {
            self.turn.watchdog.limit_tool(&call_id, Duration::MAX);
        } else if self.live().is_some_and(|live| !live.profile.leaves_commands_running) {
            let asked = Duration::from_millis(call.input["timeout"].as_u64().unwrap_or_default());
            self.turn.watchdog.limit_tool(&call_id, asked);
        }
        if let Some(live) = self.live() {
            self.effects.push(action.effect(key, &self.machine, &live.cell));
        }
    }

    pub(super) fn refuse(&mut self, judged: Judged, message: String) {
        self.note_refused_step(&judged.call);
        match judged.caller {
            Caller::Agent { key, .. } => self.effects.push(Effect::Answer(key, Answer::Deny { message })),
            Caller::Proxy { reply } => self.effects.push(Effect::Connect(reply, Err(message))),
            Caller::Script { call_id } => self.refuse_script(call_id, message),
            Caller::Connections { address, replies } => {
                self.answer_connections(address, replies, Err(message))
            }
        }
    }

    fn answer_connections(
        &mut self,
        address: String,
        replies: Vec<oneshot::Sender<Result<(), String>>>,
        answer: Result<(), String>,
    ) {
        self.effects.extend(replies.into_iter().map(|reply| Effect::Connect(reply, answer.clone())));
        self.requests.remember(address, answer);
    }

    /// Judges a waiting call afresh: the policy, or a link on its path, may have changed since it asked.
    pub(super) fn judge_again(&self, judged: &Judged) -> Option<Verdict> {
        let live = self.live()?;
        if let Caller::Script { .. } = judged.caller {
            return Some(self.judge_script(live, &judged.call, judged.cwd.clone()));
        }
        Some(self.judge(live, &judged.call, &self.policy(live), &self.scene(live, Some(judged.cwd.clone()))))
    }

    pub(super) fn judge(&self, live: &Live, call: &ToolCall, policy: &Policy, scene: &Scene) -> Verdict {
        let grants = self.machine.grants.for_session(&self.id, &live.workspace.identities);
        let verdict = belay_gate::judge(call, policy, &grants, scene, &live.disk);
        super::proxied::within_selection(&live.started_with.0, call, verdict)
    }

    pub(super) fn policy(&self, live: &Live) -> Policy {
        let mut policy = self.machine.policy();
        policy.repositories.extend_from_slice(&live.repository_policies);
        policy
    }

    pub(super) fn scene(&self, live: &Live, cwd: Option<PathBuf>) -> Scene {
        let mode = match live.permission_mode() {
            _ if self.saved.assignment.is_read_only() => Mode::ReadOnly,
            PermissionMode::Allow => Mode::Allow,
            PermissionMode::Plan if !self.saved.plan_accepted => Mode::Plan,
            PermissionMode::Plan | PermissionMode::Ask => Mode::Ask,
        };
        Scene { mode, cwd: cwd.unwrap_or_else(|| live.scene.cwd.clone()), ..live.scene.clone() }
    }
}
