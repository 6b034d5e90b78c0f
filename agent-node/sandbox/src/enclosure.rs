//! Turns a cell's plan and a program into the command line and environment that confine it.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::bubblewrap::{self, Mount, Mounts};
use crate::caches::{self, Cache};
use crate::home::make_plain_folders;
use crate::installs::Installs;
use crate::launcher::{Machine, Mechanism};
use crate::layout::{CONTROL, HELPER, HOME, Layout, SHELL, TOOLS};
use crate::tasks::lock;
use crate::view::{SCRATCH, View};
use crate::wire::{Ring, ShellSetup, Start};
use crate::{Error, Overlay, Plan, Program, Result, environment, folders, seatbelt};

pub(crate) struct Enclosure {
    pub machine: Arc<Machine>,
    pub layout: Layout,
    pub model_port: u16,
    pub proxy_port: u16,
    host_ports: Vec<u16>,
    workspace: PathBuf,
    cwd: PathBuf,
    /// The system and the plan's folders. Programs are added at each start, as they are then.
    view: View,
}

impl Enclosure {
    pub fn new(machine: Arc<Machine>, layout: Layout, plan: &Plan, own_ports: [u16; 2]) -> Result<Self> {
        let (view, workspace) = folders::of(plan, &machine)?;
        let [model_port, proxy_port] = own_ports;
        let (host_ports, cwd) = (plan.host_ports.clone(), workspace.join(&plan.cwd));
        Ok(Self { machine, layout, model_port, proxy_port, host_ports, workspace, cwd, view })
    }

    fn is_remapped(&self) -> bool {
        matches!(self.machine.mechanism, Mechanism::Bubblewrap(_))
    }

    fn own_folders(&self) -> [(PathBuf, PathBuf); 3] {
        let Layout { inside, host, .. } = &self.layout;
        [(&inside.home, &host.home), (&inside.tmp, &host.tmp), (&inside.agent, &host.agent)]
            .map(|(inside, host)| (inside.clone(), host.clone()))
    }

    pub fn moved_folders(&self) -> Vec<(PathBuf, PathBuf)> {
        if !self.is_remapped() {
            return Vec::new();
        }
        let kept = self.view.write.iter().chain(&self.view.read).chain(self.view.links.keys());
        let kept = kept.filter(|path| path.starts_with(&self.layout.inside.tmp));
        let mut folders: Vec<_> =
            kept.map(|path| (path.clone(), path.clone())).chain(self.own_folders()).collect();
        folders.sort_by_key(|(inside, _)| std::cmp::Reverse(inside.components().count()));
        folders
    }

    pub fn shell_setup(&self) -> ShellSetup {
        let (host, inside) = (&self.machine.host, &self.layout.inside);
        let scratch = [HOME, "/dev", "/proc"].into_iter().chain(SCRATCH).map(PathBuf::from);
        let write = self.view.write.iter().cloned().chain(scratch).collect();
        ShellSetup {
            shell: host.shell(),
            unset: Vec::new(),
            set: environment::base(host, &inside.home, &inside.tmp, self.proxy_port),
            more_path: host
                .path
                .iter()
                .cloned()
                .chain(environment::installed_by_commands(&inside.home))
                .collect(),
            ring: self.is_remapped().then_some(Ring { read: Vec::new(), write }),
        }
    }

    pub async fn caches(&self) -> Vec<Cache> {
        let Machine { mechanism: Mechanism::Bubblewrap(bubblewrap), host, caches, .. } = &*self.machine
        else {
            return Vec::new();
        };
        caches.get_or_init(|| caches::usable(host, bubblewrap)).await.clone()
    }

    /// Returns the argv that wraps the first process, if any, and what that process is to start.
    pub fn prepare(
        &self,
        program: Program,
        caches: &[Cache],
        setup: &Mutex<ShellSetup>,
    ) -> Result<(Option<Vec<OsString>>, Start)> {
        let (host, inside) = (&self.machine.host, &self.layout.inside);
        let path = self.locate(&program.path)?;
        let mut view = self.view.clone();
        let mut installs = Installs::new(host, &mut view);
        let search_path = std::env::join_paths(installs.add_toolchains()).unwrap_or_default();
        installs.add_command(&path, program.args.first().map(Path::new));

        let shared = program.shared.iter().map(|folder| self.share(folder)).collect::<Result<Vec<_>>>()?;
        let mut setup = lock(setup);
        setup.unset.extend(program.env.iter().map(|(name, _)| name.clone()));
        setup.ring.iter_mut().for_each(|ring| ring.read.extend_from_slice(&shared));
        drop(setup);

        let base = environment::base(host, &inside.agent, &inside.tmp, self.proxy_port);
        let mut env = vec![("PATH".into(), search_path)];
        env.extend(base.iter().chain(&program.env).map(|(name, value)| (name.into(), value.into())));
        let mut start = Start {
            program: path,
            args: program.args.clone(),
            env,
            cwd: self.cwd.clone(),
            listen: Vec::new(),
        };

        let overlays = self.existing_overlays(&program)?;
        if let Mechanism::Bubblewrap(bubblewrap) = &self.machine.mechanism {
            let mut mounts = self.mounts(&view, caches)?;
            mounts.insert("/etc/passwd".into(), self.file_mount(self.passwd(&program).as_bytes())?);
            for (at, overlay) in overlays {
                let mount = match overlay {
                    Overlay::EmptyDir => Mount::Empty,
                    Overlay::File(bytes) => self.file_mount(bytes)?,
                };
                mounts.insert(at, mount);
            }
            let mut argv = bubblewrap.argv(&mounts, &["--as-pid-1"]);
            argv.push(inside.tools.join(HELPER).into());
            return Ok((Some(argv), start));
        }
        if let Some((path, _)) = overlays.into_iter().next() {
            return Err(Error::CannotHide(path));
        }
        if let Mechanism::Seatbelt = self.machine.mechanism {
            let wrapped = std::mem::replace(&mut start.program, seatbelt::PROGRAM.into());
            start.args.splice(..0, ["-p".into(), self.profile(view), wrapped.to_string_lossy().into_owned()]);
        }
        Ok((None, start))
    }

    fn locate(&self, program: &Path) -> Result<PathBuf> {
        if program.parent() == Some(&self.layout.inside.tools) {
            return Ok(program.to_owned());
        }
        self.machine.host.find(program).ok_or_else(|| Error::Start {
            program: program.to_owned(),
            why: "it is missing or not executable; install it, or correct the agent's command".into(),
        })
    }

    fn share(&self, folder: &Path) -> Result<PathBuf> {
        let Layout { inside, host, .. } = &self.layout;
        let relative =
            folder.strip_prefix(&inside.agent).or(folder.strip_prefix(&host.agent)).unwrap_or(folder);
        let below = relative.file_name().is_some()
            && relative.components().all(|c| matches!(c, Component::Normal(_)));
        if below && make_plain_folders(&host.agent, relative) {
            return Ok(inside.agent.join(relative));
        }
        Err(Error::Refused {
            path: folder.to_owned(),
            why: "only a real subfolder of the agent's folder can be shared",
        })
    }

    /// By their real paths: before 0.12, bubblewrap follows a link at a mount point out to the host.
    fn existing_overlays<'a>(&self, program: &'a Program) -> Result<Vec<(PathBuf, &'a Overlay)>> {
        let mut found = Vec::new();
        for (path, overlay) in &program.overlays {
            let path = self.workspace.join(path);
            let why = match path.canonicalize() {
                Err(_) if !path.is_symlink() => continue,
                Ok(real) if real.starts_with(&self.workspace) && real != self.workspace => {
                    found.push((real, overlay));
                    continue;
                }
                _ => "it is a link that leads out of the workspace or nowhere; remove it",
            };
            return Err(Error::Refused { path, why });
        }
        Ok(found)
    }

    fn mounts(&self, view: &View, caches: &[Cache]) -> Result<Mounts> {
        let (host, own) = (&self.machine.host, &self.layout.host);
        let mut mounts = bubblewrap::mounts(view, host);
        self.shield_scratch(&mut mounts)?;
        mounts.extend(self.own_folders().map(|(inside, host)| (inside, Mount::Write(host))));
        let tools =
            [(SHELL, host.helper.clone()), (HELPER, host.helper.clone()), (CONTROL, own.tools.join(CONTROL))];
        mounts.extend(tools.map(|(name, source)| (Path::new(TOOLS).join(name), Mount::Read(source))));
        for cache in caches {
            if cache.owners.is_dir() && make_plain_folders(&own.home, Path::new(cache.in_home)) {
                mounts.insert(Path::new(HOME).join(cache.in_home), Mount::Layer(cache.owners.clone()));
            }
        }
        Ok(mounts)
    }

    /// Host paths below `/tmp` land in a folder that commands control. A mount directly below it cannot
    /// be renamed, so each gets one, on an entry cleared of any link that an earlier run left there.
    fn shield_scratch(&self, mounts: &mut Mounts) -> Result<()> {
        let is_top =
            |folder: &&Path| SCRATCH.iter().any(|scratch| folder.parent() == Some(Path::new(scratch)));
        let tops: Vec<_> =
            mounts.keys().filter_map(|at| at.ancestors().find(is_top)).map(Path::to_owned).collect();
        for top in tops {
            let left = top.strip_prefix("/tmp").map(|name| self.layout.host.tmp.join(name));
            if let Some(left) = left.ok().filter(|left| left.is_symlink()) {
                fs::remove_file(&left).map_err(Error::preparing(&left))?;
            }
            mounts.entry(top).or_insert(Mount::Empty);
        }
        Ok(())
    }

    fn file_mount(&self, bytes: &[u8]) -> Result<Mount> {
        let file = self.layout.host.tools.join(uuid::Uuid::new_v4().to_string());
        fs::write(&file, bytes).map_err(Error::preparing(&file))?;
        Ok(Mount::Read(file))
    }

    /// Made for every program, since directory services are out of reach inside.
    fn passwd(&self, program: &Program) -> String {
        let host = &self.machine.host;
        let (uid, gid) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
        let name = if uid == 0 { "root" } else { host.var("USER").unwrap_or("agent") };
        let shell = if program.login_shell_is_wrapper { Path::new(TOOLS).join(SHELL) } else { host.shell() };
        format!("{name}:x:{uid}:{gid}::{HOME}:{}\nnobody:x:65534:65534::/:/bin/false\n", shell.display())
    }

    fn profile(&self, mut view: View) -> String {
        let (host, own) = (&self.machine.host, &self.layout.host);
        view.write.extend(self.own_folders().map(|(_, host)| host));
        view.read.extend([own.tools.clone(), host.helper.clone()]);
        let ports = [&[self.model_port, self.proxy_port], &self.host_ports[..]].concat();
        seatbelt::profile(
            &view,
            host,
            Some(seatbelt::Network { ports: &ports, control: &own.tools.join(CONTROL) }),
        )
    }
}
