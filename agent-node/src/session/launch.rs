//! Starts a session's agent: workspace, sandbox, model proxy, then the program.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use belay_adapters::{Profile, Setup};
use belay_gate::{Disk, PolicyFile, Scene};
use belay_proto::{Agent, Assignment, ErrandAccess, LoginKind, PermissionMode, Secret, mcp::BROWSER};
use belay_sandbox::{Cell, Plan};
use belay_secrets::Masker;
use belay_workspace::Workspace;
use secrecy::SecretString;
use tokio::sync::{mpsc, watch};

use super::{
    briefing::system_prompt,
    browsing, errand,
    live::{Live, Openings, settings_of},
    probe::Probe,
};
use crate::{
    Error, Result, attachments, conversation,
    gateway::Pass,
    login::Upstream,
    loopback::{Loopback, task_tools},
    machine::{Machine, blocking},
    mcp,
    model_proxy::ModelProxy,
    programs,
};

pub struct Launch {
    pub session_id: String,
    pub assignment: Assignment,
    pub resume: Option<String>,
    pub plan_accepted: bool,
}

impl Launch {
    pub async fn run(self, machine: Arc<Machine>) -> Result<Box<Live>> {
        let Assignment { task_id, title, repos, directory, .. } = &self.assignment;
        let folder = machine.session_folder(task_id, &self.session_id)?;
        let start = self.assignment.base.clone().unwrap_or_default();
        let mut workspace = match self.assignment.access() {
            ErrandAccess::NoFiles => empty_workspace(folder.join("no-files"))?,
            _ if !directory.is_empty() => conversation::workspace(&machine, directory)?,
            _ => machine.workspaces.prepare(task_id, title, repos, &start).await?,
        };
        workspace.warnings.extend(machine.workspaces.gather(task_id, &self.assignment.subtask_ids).await);
        machine.masker_for(task_id).await?;
        let attached = attachments::folder(&machine, task_id)?;
        let live = self.start(&machine, folder, attached, workspace).await?;
        if self.assignment.errand.is_none() {
            machine.note_cell(task_id, &live.cell);
        }
        Ok(live)
    }

    async fn start(
        &self,
        machine: &Arc<Machine>,
        folder: PathBuf,
        attached: PathBuf,
        workspace: Workspace,
    ) -> Result<Box<Live>> {
        let agent = settings_of(&self.assignment);
        let mcp_edits = machine.catalog.watch_mcp_servers();
        // What the owner has accepted is the agent without a conversation's mode.
        let mut mcp_servers =
            machine.catalog.equip(&self.assignment.agent.clone().unwrap_or_default()).await?;
        conversation::require_accepted_mode(machine, &self.assignment)?;
        let adapter = programs::adapter_of(&agent)?;
        let profile = adapter.profile();
        let (program, args) = programs::command_of(&agent)?;
        require_confinement(machine, profile, &agent, self.assignment.is_read_only())?;
        let vault = machine.masker.subscribe();
        let pass = match &profile.provider {
            Some(provider) => Pass::get(machine, &agent, provider, &self.session_id).await?,
            None => None,
        };
        let (gateway, own) = (pass.as_ref().map(Pass::origin), profile.provider.filter(|_| pass.is_none()));
        let refusal = pass.as_ref().map(Pass::refusals);
        let upstream = own.map(|provider| Upstream::of(&agent, &provider, &machine.vault)).transpose()?;
        let secrets = granted_secrets(machine, &agent)?;
        let variables: Vec<_> =
            secrets.iter().map(|(secret, value)| (secret.env.clone(), value.clone())).collect();
        let repository_policies: Vec<_> = workspace
            .policies
            .iter()
            .map(|(name, yaml)| PolicyFile::parse(name, yaml))
            .collect::<Result<_, _>>()?;

        let home = user_home();
        let mut policy = machine.policy();
        let repositories = workspace.identities.iter().chain(&self.assignment.repos).cloned().collect();
        let openings = Openings::of(&policy, &home, repositories);
        std::fs::create_dir_all(&attached).map_err(Error::file(&attached))?;
        let skills = crate::skills::deliver(machine, &self.assignment, &folder, &workspace).await?;
        let mut plugins = crate::plugins::stock(machine).await?;
        if !self.assignment.is_read_only() && !self.session_id.is_empty() {
            plugins.warnings.extend(machine.catalog.add_plugin_servers(&mut mcp_servers).await?);
        }
        let (egress, hosts) = mpsc::channel(64);
        let mut plan = Plan {
            dir: folder,
            workspace: workspace.root.clone(),
            cwd: workspace.cwd.clone(),
            read_only: workspace.mirrors.iter().chain([&attached]).chain(&skills.readable).cloned().collect(),
            writable: openings.folders.clone(),
            host_ports: openings.ports.clone(),
            command_env: variables.clone(),
            egress,
        };
        plan.read_only.extend_from_slice(&plugins.folders);
        let read_only = self.assignment.is_read_only();
        if read_only {
            plan.read_only.extend(plan.writable.drain(..).chain([plan.workspace.clone()]));
            plan.host_ports.clear();
            plan.command_env.clear();
            mcp_servers.clear();
        }
        let browses = self.assignment.browses;
        if browses && mcp_servers.iter().all(|server| server.name != BROWSER) {
            mcp_servers.push(mcp::Definition { name: BROWSER.into(), source: mcp::Source::Browser });
        }
        let mut around = mcp::Surroundings { logs_steps: browses, ..mcp::Surroundings::of(&plan) };
        let cell = Arc::new(machine.launcher.cell(plan)?);
        let mut scene = scene(machine, profile, &cell, &workspace, home, attached);
        scene.readable.extend_from_slice(&skills.readable);
        scene.readable.extend(plugins.folders);

        let token = SecretString::from(format!("belay-session-{}", crate::new_id()));
        let (told_to_retry, retry_at) = watch::channel(None);
        let model_spoke = Arc::<AtomicBool>::default();
        let mut loopback = Loopback::default();
        if let Some(provider) = profile.provider {
            let granted = Masker::new(secrets.iter().map(|(_, value)| value.clone()));
            loopback.add_model(ModelProxy {
                machine: machine.clone(),
                agent: agent.clone(),
                provider,
                pass,
                granted,
                retry_at: told_to_retry,
                spoke: model_spoke.clone(),
            });
        }
        loopback.add_mcp(belay_tools::SERVER_NAME, task_tools(machine, &self.session_id, &self.assignment));
        let ((gate, proxied), mut mcp_warnings) = (mpsc::channel(64), plugins.warnings);
        if !mcp_servers.is_empty() {
            policy.repositories.extend_from_slice(&repository_policies);
            let grants = machine.grants.for_session(&self.session_id, &workspace.identities);
            let (egress, _starting) = mcp::start_up_egress(policy, grants, scene.clone(), around.egress);
            // A reviewer's browser opens the app in the sandbox of the work that it reviews.
            let reviewed = machine.cell(&self.assignment.task_id).filter(|_| read_only);
            (around.egress, around.agent_cell) = (egress, Arc::downgrade(reviewed.as_ref().unwrap_or(&cell)));
            mcp_warnings.extend(mcp::attach(machine, &agent, mcp_servers, around, gate, &mut loopback).await);
        }
        let (served_mcp, hooks) = (loopback.mcp_servers(), loopback.add_hooks());
        let port = loopback.serve(cell.take_model_listener(), token.clone());
        let setup = Setup {
            cell: cell.clone(),
            program,
            args,
            cwd: workspace.cwd.clone(),
            worktrees: worktree_paths(&workspace).collect(),
            model: agent.model.clone(),
            system_prompt: system_prompt(
                machine,
                &agent,
                &workspace,
                secrets.iter().map(|(secret, _)| secret).filter(|_| !read_only),
            ) + &errand::briefing(&self.assignment, &workspace)
                + &skills.briefing,
            skills: skills.folder.clone(),
            served_mcp,
            hooks,
            plan: agent.permission_mode() == PermissionMode::Plan && !self.plan_accepted && !read_only,
            token,
            secrets: variables,
            login: upstream.as_ref().map_or(LoginKind::ApiKey, |upstream| upstream.login.kind),
            resume: self.resume.clone(),
        };
        let (out, outputs) = mpsc::channel(256);
        // The HTTP client gets ready while the program starts.
        let warm_up = async { _ = if upstream.is_some() { machine.http().await.ok() } else { None } };
        let (conversation, ()) = tokio::join!(adapter.start(setup, out), warm_up);
        Ok(Box::new(Live {
            conversation: conversation?,
            scene,
            skills,
            disk: Disk::with_mounts(cell.mounts()),
            knows_nothing: self.resume.is_none(),
            browses,
            recap: browsing::recap(machine, &self.assignment).await,
            started_with: (agent, self.assignment.repos.clone()),
            profile,
            metered: gateway.is_some(),
            refusal,
            origin: upstream.map(|upstream| upstream.login.origin).or(gateway).unwrap_or_default(),
            retry_at,
            model_spoke,
            openings,
            outputs,
            hosts,
            proxied,
            mcp_warnings,
            cell,
            workspace,
            repository_policies,
            vault,
            mcp_edits,
            _port: port,
        }))
    }
}

/// Starts the agent in an empty folder, for the models that it offers.
pub async fn models_of(machine: &Arc<Machine>, agent: &Agent, probe: Probe) -> Result<Vec<String>> {
    let own = crate::own_folder(&machine.home);
    let trial = tempfile::Builder::new().prefix("trial-").tempdir_in(&own).map_err(Error::file(own))?;
    let assignment = Assignment { agent: Some(agent.clone()), ..Assignment::default() };
    let launch = Launch { session_id: String::new(), assignment, resume: None, plan_accepted: true };
    let workspace = empty_workspace(trial.path().join("workspace"))?;
    let mut live =
        launch.start(machine, trial.path().join("session"), trial.path().join("attached"), workspace).await?;
    let models = probe.run(&mut live).await.map(|()| live.conversation.models());
    live.stop().await;
    blocking(move || {
        drop(trial);
        models
    })
    .await
}

fn empty_workspace(root: PathBuf) -> Result<Workspace> {
    std::fs::create_dir_all(&root).map_err(Error::file(&root))?;
    Ok(Workspace { cwd: root.clone(), root, ..Workspace::default() })
}

fn require_confinement(machine: &Machine, profile: &Profile, agent: &Agent, read_only: bool) -> Result<()> {
    // Belay's own scripted agent asks about every call.
    let is_scripted = agent.command.first().is_some_and(|program| Path::new(program) == machine.helper);
    if profile.fully_gated || machine.launcher.is_sandboxed() || is_scripted {
        return Ok(());
    }
    if read_only {
        return Err(Error::Refused(format!(
            "agent `{}` chooses what it asks about, so only a sandbox can keep it read-only, and this node has \
             none ({}). Set one up, or use another agent",
            agent.name,
            machine.launcher.isolation()
        )));
    }
    if machine.settings.unconfined_acp {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "agent `{}` chooses what it asks about, and this node has no sandbox ({}). Set one up, or consent with \
         `unconfined_acp: true` in the node's config.yaml",
        agent.name,
        machine.launcher.isolation()
    )))
}

fn granted_secrets(machine: &Machine, agent: &Agent) -> Result<Vec<(Secret, SecretString)>> {
    let find = |name: &String| {
        machine.vault.secret(name).ok_or_else(|| {
            Error::Refused(format!(
                "agent `{}` needs the secret `{name}`, which this node lacks; run `belay secret set {name} --env VAR`",
                agent.name
            ))
        })
    };
    agent.secrets.iter().map(find).collect()
}

pub fn user_home() -> PathBuf {
    let home = std::env::home_dir().unwrap_or_else(|| "/nonexistent".into());
    home.canonicalize().unwrap_or(home)
}

fn worktree_paths(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    workspace.worktrees.iter().map(|worktree| PathBuf::from(&worktree.path))
}

fn scene(
    machine: &Machine,
    profile: &Profile,
    cell: &Cell,
    workspace: &Workspace,
    home: PathBuf,
    attached: PathBuf,
) -> Scene {
    let in_agent_dir = |names: &'static [&'static str]| names.iter().map(|name| cell.agent_dir().join(name));
    // Unconfined, a file in the commands' home could make a read-only command run code.
    let own_home = machine.launcher.is_sandboxed().then(|| cell.home().to_owned());
    Scene {
        workspace: std::iter::once(workspace.root.clone()).chain(worktree_paths(workspace)).collect(),
        cwd: workspace.cwd.clone(),
        home,
        belay_home: machine.home.clone(),
        scratch: in_agent_dir(profile.scratch).chain(own_home).chain([cell.tmp().to_owned()]).collect(),
        readable: in_agent_dir(profile.readable).chain([attached]).collect(),
        private: vec![cell.agent_dir().to_owned()],
        sandboxed: machine.launcher.is_sandboxed(),
        ..Scene::default()
    }
}
