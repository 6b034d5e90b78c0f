//! The spellings of enums that users see and script against.

use std::{fmt, str::FromStr};

use crate::{
    AgentState, ApprovalState, Backend, CatchUp, DeliveryState, DeviceKind, ErrandPurpose, ErrandState,
    Frequency, GrantScope, ItemKind, OutputKind, Overlap, ParameterKind, PermissionMode, Priority, Queued,
    Risk, Role, RunPhase, SessionState, StepOutcome, TaskKind, TaskOrder, TaskStatus, event::Body,
};
use crate::{BeatResult, ForgeKind, MergeMethod, Mergeability, PullCheckState, PullState};
use crate::{GatewayGroup, GatewayKind, GatewayScope, PluginPartKind, VoiceMode};

#[derive(Debug, thiserror::Error)]
#[error("`{given}` is not one of: {}", .known.join(", "))]
pub struct UnknownName {
    given: String,
    known: &'static [&'static str],
}

macro_rules! names {
    ($type:ident { $($variant:ident => $name:literal),+ $(,)? } $(else $unset:ident)?) => {
        impl $type {
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                    $(Self::$unset => "unknown",)?
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = UnknownName;

            fn from_str(given: &str) -> Result<Self, UnknownName> {
                let found = Self::ALL.iter().find(|value| value.name().eq_ignore_ascii_case(given));
                found.copied().ok_or_else(|| UnknownName { given: given.to_owned(), known: &[$($name),+] })
            }
        }
    };
}

names!(VoiceMode { Dictation => "dictation", Conversation => "conversation", Command => "command" });
names!(TaskStatus {
    NotStarted => "not_started",
    Triaging => "triaging",
    AgentWorking => "agent_working",
    ReadyForReview => "ready_for_review",
    AgentLearning => "agent_learning",
    Completed => "completed",
    Failed => "failed",
    Cancelled => "cancelled",
});
names!(TaskKind { General => "general", Coding => "coding", Review => "review", Approval => "approval", Manual => "manual", Web => "web" });
names!(GatewayKind { Anthropic => "anthropic", Openai => "openai" });
names!(GatewayScope { Tenant => "tenant", Person => "person", Task => "task" });
names!(GatewayGroup { Model => "model", Person => "person", Agent => "agent", Task => "task" });
names!(Priority { Critical => "critical", High => "high", Medium => "medium", Low => "low" });
names!(TaskOrder { Newest => "newest", Priority => "priority", Updated => "updated", Due => "due" });
names!(OutputKind {
    Text => "text",
    Textarea => "textarea",
    Number => "number",
    Boolean => "boolean",
    Date => "date",
    Email => "email",
    Url => "url",
    List => "list",
    File => "file",
    Country => "country",
    Currency => "currency",
});
names!(Backend { ClaudeCode => "claude-code", Codex => "codex", Opencode => "opencode", Acp => "acp", Tmux => "tmux" } else Unspecified);
impl Backend {
    /// Whether its program is Claude Code, and so its logins and models are Anthropic's.
    pub fn is_claude(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Tmux)
    }
}
names!(ItemKind { Agent => "agent", Skill => "skill", McpServer => "mcp", Policy => "policy", Workflow => "workflow", Plugin => "plugin" } else Unspecified);
names!(PluginPartKind { Skill => "skill", Command => "command", Agent => "agent", McpServer => "mcp", Files => "files" });
names!(ParameterKind { Text => "text", Textarea => "textarea", Number => "number", Choice => "choice" });
names!(PermissionMode { Ask => "ask", Allow => "allow", Plan => "plan" });
names!(AgentState { Idle => "idle", Working => "working", Error => "error" });
names!(ErrandPurpose {
    Triage => "triage",
    Review => "review",
    Merge => "merge",
    CommitMessage => "commit-message",
    Heartbeat => "heartbeat",
    Learning => "learning",
} else Unspecified);
names!(RunPhase {
    Pending => "pending",
    Implement => "implement",
    Verify => "verify",
    Review => "review",
    Passed => "passed",
    Escalated => "escalated",
});
names!(StepOutcome { Open => "open", Passed => "passed", Failed => "failed", Abandoned => "abandoned" });
names!(ErrandState { Running => "running", Finished => "finished", Failed => "failed", Cancelled => "cancelled" });
names!(Role { Viewer => "viewer", Member => "member", Admin => "admin" });
names!(DeviceKind { Browser => "browser", Cli => "cli", Token => "token", Node => "node", Local => "local", Chat => "chat" });
names!(SessionState { Working => "working", Waiting => "waiting", Finished => "finished", Failed => "failed", Stopped => "stopped" });
names!(Queued { No => "no", Asked => "asked", Automatic => "automatic" });
names!(Frequency { Daily => "daily", Weekly => "weekly", Monthly => "monthly", Cron => "cron" });
names!(CatchUp { Latest => "latest", None => "none", All => "all" });
names!(Overlap { Skip => "skip", Wait => "wait", Allow => "allow" });
names!(DeliveryState { Waiting => "waiting", Delivered => "delivered", Failed => "failed" });
names!(ForgeKind { Github => "github", Gitlab => "gitlab" });
names!(PullState { Open => "open", Merged => "merged", Closed => "closed" });
names!(PullCheckState { Unknown => "unknown", Skipped => "skipped", Passed => "passed", Pending => "pending", Failed => "failed" });
names!(Mergeability { Unknown => "unknown", Clean => "clean", Conflicts => "conflicts" });
names!(MergeMethod { Default => "default", Merge => "merge", Squash => "squash", Rebase => "rebase" });
names!(BeatResult { Ok => "ok", Info => "info", Error => "error", AttentionNeeded => "attention_needed" } else Unspecified);
names!(Risk { Low => "low", Medium => "medium", High => "high" });
names!(GrantScope { Once => "once", Session => "session", Repository => "repository", Node => "node" });
names!(ApprovalState {
    Pending => "pending",
    Undelivered => "undelivered",
    Allowed => "allowed",
    Denied => "denied",
    Expired => "expired",
});

impl Body {
    /// The `kind` of a line of `belay logs --json`.
    pub fn kind(&self) -> &'static str {
        match self {
            Body::User(_) => "user",
            Body::Text(_) => "text",
            Body::Reasoning(_) => "reasoning",
            Body::ToolCall(_) => "tool_call",
            Body::ToolResult(_) => "tool_result",
            Body::Todos(_) => "todos",
            Body::TurnEnd(_) => "turn_end",
            Body::Notice(_) => "notice",
            Body::Status(_) => "status",
            Body::Workspace(_) => "workspace",
            Body::Asked(_) => "approval_request",
            Body::Settled(_) => "approval_result",
        }
    }
}
