//! `belay web`.

use anyhow::Result;
use belay_proto::{Placement, StartWebTask};
use clap::Args;

use super::task;
use crate::{
    client::Client,
    output::{Format, short},
};

#[derive(Args)]
pub struct Web {
    /// What to do, or a playbook's name and then NAME=VALUE for its parameters
    #[arg(required_unless_present = "resume")]
    text: Vec<String>,
    /// The page to begin on
    #[arg(long)]
    url: Option<String>,
    /// Take up a web task again, by default your latest; TEXT is then a message to it
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    resume: Option<String>,
    /// The agent to give it to
    #[arg(long, value_name = "NAME", conflicts_with = "resume")]
    agent: Option<String>,
    /// Show the task only to you and to its node's owner
    #[arg(long, conflicts_with = "resume")]
    private: bool,
}

impl Web {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        let wanted = StartWebTask {
            text: self.text.join(" "),
            url: self.url.unwrap_or_default(),
            resume: self.resume,
            agent: self.agent.unwrap_or_default(),
            placement: Some(Placement { private: Some(self.private), ..Default::default() }),
        };
        let made = client.web_tasks().start(wanted).await?.into_inner();
        let told = format!("{}. Follow it with `belay logs -f {}`.", task::headline(&made), short(&made.id));
        format.show(task::to_json(&made), told)
    }
}
