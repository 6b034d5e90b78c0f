//! The task tools: what each is called, what it takes, and who is offered it. The node and the CLI serve them over
//! MCP and pass each call on; the server carries it out.

pub mod args;
mod mcp;

use belay_proto::ErrandPurpose;
pub use mcp::{Relay, TaskTools, tool_list};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::de::DeserializeOwned;

use crate::args::*;

/// Agents know the tools as `mcp__belay__…`.
pub const SERVER_NAME: &str = "belay";

const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// Who calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seat {
    /// A person's own editor or agent.
    Person,
    /// A task's own session.
    Worker,
    Errand(ErrandPurpose),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Reads,
    Waits,
    Edits,
    /// Calling it twice makes two.
    Creates,
    /// Hands in the result of this errand.
    Concludes(ErrandPurpose),
}

impl Use {
    fn is_open_to(self, seat: Seat) -> bool {
        match self {
            Self::Reads => true,
            Self::Waits | Self::Edits | Self::Creates => !matches!(seat, Seat::Errand(_)),
            Self::Concludes(purpose) => seat == Seat::Errand(purpose),
        }
    }
}

macro_rules! tools {
    ($($variant:ident($args:ty) = $name:literal, $use:expr, $description:literal;)+) => {
        /// A call whose arguments have the right shape.
        #[derive(Debug)]
        pub enum Call {
            $($variant($args),)+
        }

        const TOOLS: &[(&str, Use)] = &[$(($name, $use),)+];

        fn read(name: &str, arguments: &str) -> Option<Result<Call, String>> {
            match name {
                $($name => Some(parse(arguments).map(Call::$variant)),)+
                _ => None,
            }
        }

        fn offered(seat: Seat) -> Vec<Tool> {
            let mut tools = Vec::new();
            $(if $use.is_open_to(seat) {
                let only_reads = matches!($use, Use::Reads | Use::Waits);
                let hints = ToolAnnotations::new().read_only(only_reads).open_world(false);
                let tool = Tool::new($name, $description, JsonObject::new());
                tools.push(tool.with_input_schema::<$args>().with_annotations(hints));
            })+
            tools
        }
    };
}

// The gate goes by a name's first word: `create` and `update` change the board, and the others do not.
tools! {
    FindSimilarTasks(Similar) = "find_similar_tasks", Use::Reads,
        "Finds the tasks that share the most words with a text, with the agent, labels and repositories of each.";
    ListAgents(Nothing) = "list_agents", Use::Reads,
        "Lists the agents that a task can be given to.";
    ListSkills(Nothing) = "list_skills", Use::Reads,
        "Lists the skills that a task can be given.";
    ListRepos(Nothing) = "list_repos", Use::Reads,
        "Lists the repositories that recent tasks worked in.";
    GetTask(Which) = "get_task", Use::Reads,
        "Gives one task in full, with its outputs and its agent's last message.";
    ListTasks(Listing) = "list_tasks", Use::Reads,
        "Lists tasks, newest first.";
    ListSubtasks(Which) = "list_subtasks", Use::Reads,
        "Lists a task's subtasks in order.";
    GetTaskStatistics(Nothing) = "get_task_statistics", Use::Reads,
        "Counts tasks by status, priority, type, label and agent, and gives the completion rate.";
    CreateTask(NewTask) = "create_task", Use::Creates,
        "Adds a task to the board, for work that is separate from the task at hand.";
    CreateSubtask(NewSubtask) = "create_subtask", Use::Creates,
        "Adds a subtask, and starts it. It has a session and a branch of its own, and knows only what you write.";
    UpdateTask(Edit) = "update_task", Use::Edits,
        "Changes the fields that are given. In a session, it takes the tasks that you made, and your own task's \
         labels, priority, type and due date.";
    WaitForSubtasks(Wait) = "wait_for_subtasks", Use::Waits,
        "Waits until a task's subtasks have stopped working, and gives their results.";
    SubmitOutputs(Outputs) = "submit_outputs", Use::Edits,
        "Fills in a task's output fields. Each value is checked against its field's type.";
    SubmitTriage(Triage) = "submit_triage", Use::Concludes(ErrandPurpose::Triage),
        "Hands in your choices for the task that you triage.";
    SubmitReview(Review) = "submit_review", Use::Concludes(ErrandPurpose::Review),
        "Hands in your verdict on the work that you review.";
}

impl Call {
    /// The error is for the model, and says what to change.
    pub fn parse(seat: Seat, name: &str, arguments: &str) -> Result<Self, String> {
        if arguments.len() > MAX_ARGUMENT_BYTES {
            return Err("the arguments are larger than 1 MiB: shorten them".into());
        }
        let is_open = TOOLS.iter().any(|(known, usage)| *known == name && usage.is_open_to(seat));
        let call = is_open.then(|| read(name, arguments)).flatten();
        call.unwrap_or_else(|| Err(format!("there is no tool `{name:.64}` here: use one that is listed")))
    }
}

/// Whether a call whose answer was lost can simply be made again.
pub fn can_repeat(name: &str) -> bool {
    !TOOLS.contains(&(name, Use::Creates))
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    let mut json = serde_json::Deserializer::from_str(arguments);
    serde_path_to_error::deserialize(&mut json).map_err(|error| format!("the arguments are wrong: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_errand_is_offered_reading_and_its_own_conclusion() {
        let seat = Seat::Errand(ErrandPurpose::Review);
        let writes = |tool: &Tool| tool.annotations.as_ref().unwrap().read_only_hint == Some(false);
        let writing: Vec<_> = offered(seat).into_iter().filter(writes).map(|tool| tool.name).collect();
        assert_eq!(writing, ["submit_review"]);
        assert!(Call::parse(seat, "create_task", r#"{"title": "a"}"#).unwrap_err().contains("no tool"));
        assert!(Call::parse(Seat::Worker, "submit_review", r#"{"approve": true}"#).is_err());
    }

    #[test]
    fn a_wrong_argument_is_named() {
        let error = |arguments| Call::parse(Seat::Person, "create_task", arguments).unwrap_err();
        assert!(error(r#"{"title": "a", "labels": "bug"}"#).contains("labels"));
        assert!(error(r#"{"title": "a", "secrets": []}"#).contains("secrets"));
        assert!(error("{}").contains("title"));
    }
}
