//! The commands, a module for each group.

mod agent;
pub mod approval;
mod archive;
mod audit;
mod automation;
mod catalog;
mod chat;
mod completions;
mod config;
mod dashboard;
mod demo;
mod diff;
mod doctor;
mod forge;
mod gateway;
mod git;
mod grant;
mod login;
mod logs;
mod node;
mod policy;
mod queue;
mod recurring;
mod run_plan;
mod secret;
mod serve;
mod setup;
mod status;
mod task;
mod task_tools;
mod team;
mod telegram;
mod terminal;
mod voice;
mod web;
mod webhook;
mod workspace;

use anyhow::Result;
use clap::Subcommand;

use crate::{client::Client, output::Format, settings::Settings};

#[derive(Subcommand)]
pub enum Command {
    /// Run the server and a node on this machine, in the foreground
    Up(serve::Up),
    /// Run the server alone, or export or import its data
    Server(serve::ServerCommand),
    /// Run a node, for the server of `belay login` or the one on the same home
    Node(node::Node),
    #[command(flatten)]
    Team(team::Command),
    /// Show the server's address and its nodes
    Status,
    /// Print a link that signs one more browser in
    SignIn,
    /// Check this machine, and say how to fix what is wrong
    Doctor,
    /// Show each setting, and where its value comes from
    Config(config::Config),
    /// Print the script with which a shell completes commands and flags
    Completions(completions::Completions),
    /// Add a task in the current repository, start it and follow it
    Run(logs::Run),
    /// Talk to an agent, with no card on the board
    Chat(chat::Chat),
    /// Set up the Telegram bot, and link a chat to you
    #[command(subcommand)]
    Telegram(telegram::Command),
    /// Print a task's transcript
    Logs(logs::Logs),
    /// Work in the live terminal of an agent with the tmux backend
    Attach(terminal::Target),
    /// Print what the terminal of such an agent shows
    Screen(terminal::Target),
    /// Add, steer and review tasks
    #[command(subcommand)]
    Task(Box<task::Command>),
    /// Save tasks with parameters, and run them
    #[command(subcommand)]
    Workflow(catalog::workflow::Command),
    /// Have an agent do something in a browser, by your words or a playbook
    Web(web::Web),
    /// Install a ready-made set of agents, skills, workflows and a policy
    #[command(subcommand)]
    Template(catalog::template::Command),
    /// Find agents, and install a template for a repository after a few questions
    Setup,
    /// Show what agents got done, and what it took
    Dashboard(dashboard::Dashboard),
    /// Show what waits to start, and set auto-run and limits
    Queue(queue::Queue),
    /// Have tasks made on a timetable
    #[command(subcommand)]
    Recurring(recurring::Command),
    /// Share model providers without sharing their keys, see usage, and set budgets
    #[command(subcommand)]
    Gateway(gateway::Command),
    /// Install a speech model, transcribe a file, or open the microphone of your browser
    #[command(subcommand)]
    Voice(voice::Command),
    /// Send signed events to other systems
    #[command(subcommand)]
    Webhook(webhook::Command),
    #[command(flatten)]
    Forge(forge::Command),
    /// Set up the agents that work on tasks
    #[command(subcommand)]
    Agent(agent::Command),
    /// Import, edit and review skills, and see their versions
    #[command(subcommand)]
    Skill(catalog::skill::Command),
    /// Serve the task tools to your editor or agent over stdio, or set up the MCP servers that agents can be given
    Mcp {
        #[command(subcommand)]
        command: Option<catalog::mcp::Command>,
    },
    /// Add the marketplaces that plugins come from
    #[command(subcommand)]
    Marketplace(catalog::marketplace::Command),
    /// Find, preview and install Claude plugins, for every backend
    #[command(subcommand)]
    Plugin(catalog::plugin::Command),
    /// Settle conflicting edits of agents, skills, MCP servers and the team's policy
    #[command(subcommand)]
    Catalog(catalog::conflicts::Command),
    /// Review what would run or widen access on this machine, and let it take effect
    Accept(catalog::accept::Accept),
    /// List the calls that wait for a person
    Approvals(approval::List),
    /// Let a waiting call run, or answer an agent's questions
    Approve(approval::Approve),
    /// Refuse a waiting call
    Deny(approval::Deny),
    /// List and revoke what "always allow" has allowed
    #[command(subcommand)]
    Grant(grant::Command),
    /// Keep secrets on the node, for agents' commands
    #[command(subcommand)]
    Secret(secret::Command),
    /// Try a policy without running anything, or set the team's
    #[command(subcommand)]
    Policy(policy::Command),
    /// Print the node's record of verdicts
    Audit(audit::Audit),
    /// Reclaim the space of finished tasks
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Commit, push, update, merge or rewind a task's work
    #[command(subcommand)]
    Git(git::Command),
    /// The scripted ACP agent of `belay up --demo`
    #[command(hide = true)]
    DemoAgent,
    /// Joins stdio to an MCP server on a session's port
    #[command(hide = true)]
    McpBridge { url: String },
}

impl Command {
    /// The worker threads that it wants; none for a short call. A node leaves half the cores to its agents.
    pub fn workers(&self) -> Option<usize> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        match self {
            Self::Server(_) => Some(cores()),
            Self::Up(_) | Self::Node(_) => Some(cores().div_ceil(2)),
            _ => None,
        }
    }

    pub async fn run(self, format: Format) -> Result<()> {
        match self {
            Self::Up(up) => serve::up(up, format).await,
            Self::Server(command) => serve::server(command, format).await,
            Self::Node(node) => node.run(format).await,
            Self::Team(command) => command.run(format).await,
            Self::Status => status::status(&connect().await?, format).await,
            Self::SignIn => status::sign_in(&connect().await?, format).await,
            Self::Doctor => doctor::run(format).await,
            Self::Config(config) => config.run(format),
            Self::Completions(completions) => completions.run(format),
            Self::Run(run) => run.run(format).await,
            Self::Chat(chat) => chat.run(format).await,
            Self::Telegram(command) => command.run(&connect().await?, format).await,
            Self::Logs(logs) => logs.run(format).await,
            Self::Attach(target) => target.attach().await,
            Self::Screen(target) => target.screen(&connect().await?, format).await,
            Self::Task(command) => command.run(format).await,
            Self::Workflow(command) => command.run(format).await,
            Self::Web(web) => web.run(&connect().await?, format).await,
            Self::Template(command) => command.run(&connect().await?, format).await,
            Self::Setup => setup::run(&connect().await?, format).await,
            Self::Dashboard(dashboard) => dashboard.run(&connect().await?, format).await,
            Self::Queue(queue) => queue.run(&connect().await?, format).await,
            Self::Recurring(command) => command.run(&connect().await?, format).await,
            Self::Gateway(command) => command.run(&connect().await?, format).await,
            Self::Voice(command) => command.run(format).await,
            Self::Webhook(command) => command.run(&connect().await?, format).await,
            Self::Forge(command) => command.run(&connect().await?, format).await,
            Self::Agent(command) => command.run(format).await,
            Self::Skill(command) => command.run(format).await,
            Self::Mcp { command: Some(command) } => command.run(format).await,
            Self::Mcp { command: None } => task_tools::serve().await,
            Self::Marketplace(command) => command.run(&connect().await?, format).await,
            Self::Plugin(command) => command.run(&connect().await?, format).await,
            Self::Catalog(command) => command.run(&connect().await?, format).await,
            Self::Accept(accept) => accept.run(format),
            Self::Approvals(list) => list.run(&connect().await?, format).await,
            Self::Approve(approve) => approve.run(&connect().await?, format).await,
            Self::Deny(deny) => deny.run(&connect().await?, format).await,
            Self::Grant(command) => command.run(&connect().await?, format).await,
            Self::Secret(command) => command.run(&connect().await?, format).await,
            Self::Policy(command) => command.run(format).await,
            Self::Audit(audit) => audit.run(format),
            Self::Git(command) => command.run(&connect().await?, format).await,
            Self::Workspace(command) => command.run(&connect().await?, format).await,
            Self::McpBridge { url } => Ok(belay_node::bridge_mcp(url).await?),
            Self::DemoAgent => Ok(belay_demo::run(None).await?),
        }
    }
}

async fn connect() -> Result<Client> {
    Client::connect(&Settings::load()?).await
}
