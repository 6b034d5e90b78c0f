//! The gate's word on the calls that reach the MCP proxy.
//!
//! An agent that asked about a call has a pass for exactly that call, once. Any other call is judged here like one
//! that the agent asked about, so nothing gains by going round the agent's own hook.

use belay_gate::{Outcome, ToolCall, Verdict};
use belay_proto::{Agent, Notice, event::Body, mcp::plain_tool_name};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use super::{
    Effect, Session,
    calls::{Caller, Judged},
};
use crate::mcp::Proxied;

const MOST_PASSES: usize = 256;
/// In base64.
const MAX_IMAGE_BYTES: usize = 1 << 20;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];

/// They end with the turn.
#[derive(Default)]
pub struct Passes(Vec<[u8; 32]>);

impl Passes {
    pub fn give(&mut self, call: &ToolCall) {
        if call.tool.starts_with("mcp__") && !call.tool.starts_with("mcp__belay__") {
            self.0.drain(..self.0.len().saturating_sub(MOST_PASSES));
            self.0.push(digest(call));
        }
    }

    fn take(&mut self, call: &ToolCall) -> bool {
        let wanted = digest(call);
        self.0.iter().position(|pass| *pass == wanted).map(|at| self.0.remove(at)).is_some()
    }
}

/// The same however an agent program spells the name, orders the keys, or says that there is no input.
fn digest(ToolCall { tool, input }: &ToolCall) -> [u8; 32] {
    let mut input = if input.is_null() { Value::Object(Default::default()) } else { input.clone() };
    input.sort_all_objects();
    Sha256::digest(format!("{} {input}", plain_tool_name(tool))).into()
}

/// No rule, mode or person gives an agent a tool that its settings leave out.
pub fn within_selection(agent: &Agent, call: &ToolCall, verdict: Verdict) -> Verdict {
    match call.tool.strip_prefix("mcp__").and_then(|name| name.split_once("__")) {
        Some((server, tool)) if !agent.has_mcp_tool(server, tool) => Verdict {
            outcome: Outcome::Deny,
            rule: "mcp-selection".into(),
            reason: "This tool is switched off for this agent. Go on without it.".into(),
            ..verdict
        },
        _ => verdict,
    }
}

impl Session {
    pub(super) fn on_proxied(&mut self, proxied: Proxied) {
        match proxied {
            Proxied::Call { call, reply } => self.admit(call, reply),
            Proxied::Image { tool, media_type, base64 } => {
                self.show_image(format!("An image from `{tool}`."), Some((media_type, base64)))
            }
            Proxied::StepBegun(call) => self.on_step_begun(call),
            Proxied::Step(step) => self.on_step(step),
        }
    }

    /// `image` is a media type and base64.
    pub(super) fn show_image(&mut self, text: String, image: Option<(String, String)>) {
        let mut notice = Notice { text, ..Notice::default() };
        match image {
            Some((kind, base64))
                if IMAGE_TYPES.contains(&kind.as_str()) && base64.len() <= MAX_IMAGE_BYTES =>
            {
                notice.image_url = format!("data:{kind};base64,{base64}");
            }
            Some(_) => notice.text += " The image is too large to keep, or of an unusual kind.",
            None => {}
        }
        self.log.add(Body::Notice(notice));
    }

    fn admit(&mut self, call: ToolCall, reply: oneshot::Sender<Result<(), String>>) {
        if self.requests.passes.take(&call) {
            return self.effects.push(Effect::Connect(reply, Ok(())));
        }
        let Some(live) = self.live() else { return };
        let scene = self.scene(live, None);
        let verdict = self.judge(live, &call, &self.policy(live), &scene);
        self.follow(Judged { call, cwd: scene.cwd, verdict, caller: Caller::Proxy { reply } });
    }
}
