//! Who may call what. A path that is not in this table is refused.
//!
//! A rule says who gets as far as the handler. Whose machine or private task it is, the handler checks.

use belay_proto::{
    DeviceKind,
    Role::{self, Admin, Member, Viewer},
};

use self::Rule::{Anyone, Attempt, InPerson, Node, Person};
use super::Caller;
use crate::error::{Failure, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Needs no token.
    Anyone,
    /// Needs no token, but tries a secret or stores a row, so it counts against the limit on sign-in.
    Attempt,
    /// A person with at least this role.
    Person(Role),
    /// The same, but not by an API token, which could otherwise give itself a way back in.
    InPerson(Role),
    Node,
}

pub fn of(path: &str) -> Option<Rule> {
    let Some(rpc) = path.strip_prefix("/belay.v1.") else {
        return match path {
            "/live" => Some(Person(Viewer)),
            "/sign-in" | "/oidc/callback" => Some(Attempt),
            _ => None,
        };
    };
    Some(match rpc.split_once('/')? {
        ("SignIn", "Options" | "PollLogin" | "Refresh") => Anyone,
        ("SignIn", "WithPassword" | "Register" | "BeginProvider" | "BeginLogin") => Attempt,

        ("Accounts", "WhoAmI" | "SignOut") => Person(Viewer),
        ("Accounts", "CreateSignInLink" | "PairPhone" | "SetPassword" | "ConnectProvider") => {
            InPerson(Viewer)
        }
        ("Accounts", "DescribeLogin" | "AnswerLogin" | "SwitchTenant" | "AcceptInvitation") => {
            InPerson(Viewer)
        }

        ("Devices", "List") => Person(Viewer),
        ("Devices", "Revoke" | "CreateToken") => InPerson(Viewer),
        ("Devices", "Enrol") => InPerson(Member),

        ("Tenants", "ListMembers") => Person(Viewer),
        ("Tenants", "Rename" | "ListInvitations") => Person(Admin),
        ("Tenants", "Create" | "SetRole" | "RemoveMember" | "Invite" | "RevokeInvitation") => InPerson(Admin),

        ("Tasks", "Get" | "List") => Person(Viewer),
        ("Tasks", "Search" | "Similar" | "Statistics" | "History" | "Download") => Person(Viewer),
        ("Tasks", "StartAsSeen" | "SubmitOutputs" | "Attach" | "Detach" | "OrderSubtasks") => Person(Member),
        ("Tasks", "Create" | "Update" | "Start" | "Send" | "Interrupt") => Person(Member),
        ("Tasks", "Stop" | "Complete" | "Reopen" | "Delete" | "Restore") => Person(Member),

        ("Tasks", "Triage") => Person(Member),
        ("Tools", "Call") => Person(Viewer),
        ("Link", "CallTool" | "IssueTeamToken") => Node,
        ("Review", "DraftCommitMessage" | "ResolveConflicts") => Person(Member),

        ("Chat", "List") | ("Telegram", "Status" | "Unlink") => Person(Viewer),
        ("Chat", "Say") => Person(Member),
        ("Telegram", "CreateLink") => InPerson(Member),
        ("Telegram", "SetBot" | "RemoveBot") => Person(Admin),

        ("Agents", "List") => Person(Viewer),
        ("Agents", "Save" | "Delete" | "MakeDefault") => Person(Member),

        ("Catalog", "List" | "Get" | "Conflicts" | "GetConflict") => Person(Viewer),
        ("Catalog", "Propose" | "Resolve") => Person(Member),
        ("Plugins", "Marketplaces" | "Search" | "List") => Person(Viewer),
        ("Plugins", "AddMarketplace" | "RefreshMarketplace" | "RemoveMarketplace") => Person(Member),
        ("Plugins", "Preview" | "Install" | "Update" | "Switch" | "Uninstall") => Person(Member),

        ("PullRequests", "Open" | "Refresh" | "Merge") => Person(Member),
        ("Heartbeats", "Log") => Person(Viewer),
        ("Heartbeats", "Set" | "Run") => Person(Member),
        ("TaskSources", "List" | "Save" | "Delete" | "Sync" | "Comment") => Person(Member),
        ("Skills", "Versions" | "GetVersion" | "Export") => Person(Viewer),
        ("Skills", "Import" | "Rate" | "SyncBack") => Person(Member),

        ("Dashboard", "Report") | ("Workflows" | "Templates", "List") => Person(Viewer),
        ("Terminals", "Screen" | "Open") => Person(Member),
        ("Workflows", "Launch") | ("Templates", "Install") => Person(Member),
        ("WebTasks", "Start") => Person(Member),

        ("Approvals", "List") => Person(Viewer),
        ("Approvals", "Decide") => Person(Member),

        ("Scheduler", "Overview") | ("Recurrences", "List" | "Preview") => Person(Viewer),
        ("Scheduler", "SetPace") | ("Recurrences", "Save" | "Pause" | "Resume" | "Delete") => Person(Member),

        ("Webhooks", "List" | "Save" | "Delete" | "RotateSecret") => Person(Admin),
        ("Webhooks", "Ping" | "Deliveries" | "Redeliver") => Person(Admin),

        ("Gateway", "Overview" | "Usage" | "ExportUsage") => Person(Viewer),
        ("Gateway", "CreateKey") => InPerson(Viewer),
        ("Gateway", "RevokeKey") => Person(Viewer),
        ("Gateway", "SaveProvider" | "RemoveProvider" | "SetBudget") => Person(Member),
        ("Gateway", "SetPlan" | "SaveModel" | "RemoveModel") => Person(Admin),
        ("Link", "OpenGateway") => Node,

        ("Push", "Status") => Person(Viewer),
        ("Push", "Subscribe" | "Unsubscribe" | "SendTest") => InPerson(Viewer),
        ("Queue", "Add" | "Remove" | "SendNow") => Person(Member),

        ("Audit", "Search") => Person(Viewer),
        ("Live", "Watch") => Person(Viewer),
        ("Nodes", "List" | "Ask") => Person(Viewer),
        ("Transcripts", "Page" | "Follow") => Person(Viewer),

        ("Link", "Control" | "Publish" | "Respond" | "Replicate") => Node,
        ("Link", "FollowCatalog" | "ProposeEdits" | "FetchAttachment") => Node,

        _ => return None,
    })
}

impl Rule {
    pub fn check(self, caller: &Caller) -> Result<()> {
        let needed = match (self, caller.kind) {
            (Anyone | Attempt, _) => return Ok(()),
            (Node, DeviceKind::Node) => Member,
            (Node, _) => return Err(Failure::forbidden("the node's link needs a node's token")),
            (_, DeviceKind::Node) => {
                return Err(Failure::forbidden("a node's token opens only the node's link"));
            }
            (InPerson(_), DeviceKind::Token) => {
                return Err(Failure::forbidden(
                    "an API token cannot do this: use a browser, or `belay login` without BELAY_TOKEN",
                ));
            }
            (Person(role) | InPerson(role), _) => role,
        };
        if caller.role < needed {
            let held = caller.role;
            return Err(Failure::forbidden(format!(
                "this needs the {needed} role, and yours is {held}: ask an admin of the tenant"
            )));
        }
        Ok(())
    }
}
