//! `belay voice`. Models and files are handled on this machine, and need no server.

use std::{
    env,
    io::{IsTerminal, stderr},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use belay_proto::{Empty, VoiceMode, VoiceQuery, query, review::size, voice_query::Body};
use belay_voice::{DEFAULT_MODEL, Hub, Installed, Model, Progress, Recording, Shelf};
use clap::Subcommand;
use serde_json::{Value, json};

use crate::{
    client::Client,
    output::{Format, note, table},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum Command {
    /// Install, check and remove this machine's speech models
    #[command(subcommand)]
    Model(ModelCommand),
    /// Print the words of a WAV file
    Transcribe {
        file: PathBuf,
        /// An installed model, in place of the one in use
        #[arg(long)]
        model: Option<String>,
        /// A code such as `de`, or `auto`, in place of the `voice_language` setting
        #[arg(long)]
        language: Option<String>,
    },
    /// Open or close the microphone of the page that you used last; bind this to a key of your desktop
    Toggle {
        /// dictation, conversation or command
        #[arg(default_value = "dictation")]
        mode: VoiceMode,
    },
    /// The process in which a node runs its model
    #[command(hide = true)]
    Worker { home: PathBuf, model: String, language: String },
}

#[derive(Subcommand)]
pub enum ModelCommand {
    /// Install a Whisper model and use it. An interrupted download goes on from where it stopped
    Install {
        /// A folder, a name on Hugging Face, or tiny, base or small
        #[arg(value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
        source: String,
    },
    /// List the installed models
    List,
    /// Use another installed model
    Use { name: String },
    /// Check the files of a model, or of all, against their checksums
    Verify { name: Option<String> },
    /// Delete a model. With none left, voice is off
    Remove { name: String },
}

impl Command {
    pub async fn run(self, format: Format) -> Result<()> {
        match self {
            Self::Model(command) => command.run(&Settings::load()?, format).await,
            Self::Transcribe { file, model, language } => {
                // Safe Rust can set a variable only for a new program.
                let missing = belay_voice::missing_variables();
                if !missing.is_empty() {
                    let mut again = process::Command::new(env::current_exe()?);
                    let error = again.args(env::args_os().skip(1)).envs(missing).exec();
                    return Err(error).context("cannot start the transcription");
                }
                let (settings, recording) = (Settings::load()?, Recording::open(&file)?);
                let shelf = Shelf::in_home(settings.home.path());
                let model = model.map_or_else(|| shelf.in_use(), |name| shelf.find(&name))?;
                let model = Model::load(&model, &language.unwrap_or(settings.node.voice_language))?;
                let text = recording.transcribe(&model)?;
                format.show(json!({"text": text}), &text)
            }
            Self::Toggle { mode } => {
                let client = super::connect().await?;
                let mut nodes = own_nodes(&client).await?;
                nodes.sort_by_key(|node| !node.hears());
                let node = nodes.first().map_or("", |node| &node.id);
                client.ask(node, voice(Body::Toggle(mode.into()))).await?;
                format.show(json!({"mode": mode.name()}), "Sent to the page that you used last.")
            }
            Self::Worker { home, model, language } => {
                Ok(belay_node::run_voice_worker(&home, &model, &language).await?)
            }
        }
    }
}

impl ModelCommand {
    async fn run(self, settings: &Settings, format: Format) -> Result<()> {
        let shelf = Shelf::in_home(settings.home.path());
        let (model, done) = match self {
            Self::List => return list(&shelf, format),
            Self::Verify { name } => return verify(&shelf, name, format),
            Self::Install { source } => {
                crate::home::Home::create()?;
                let model = match Path::new(&source) {
                    folder if folder.is_dir() => shelf.copy(folder)?,
                    _ => shelf.download(&Hub::from_environment()?, &source, progress()).await?,
                };
                (model, "is installed, and in use")
            }
            Self::Use { name } => {
                let model = shelf.find(&name)?;
                shelf.choose(&model)?;
                (model, "is in use")
            }
            Self::Remove { name } => {
                let model = shelf.find(&name)?;
                model.remove()?;
                (model, "is removed")
            }
        };
        // A node that is not running looks at its models when it starts.
        tokio::time::timeout(Duration::from_secs(10), tell_nodes(settings)).await.ok();
        format.show(to_json(&shelf, &model), format_args!("{} {done}.", model.name))
    }
}

fn voice(body: Body) -> query::Body {
    query::Body::Voice(VoiceQuery { body: Some(body) })
}

/// Those that are online.
async fn own_nodes(client: &Client) -> Result<Vec<belay_proto::Node>> {
    let (me, mut nodes) = tokio::try_join!(client.me(), client.node_list())?;
    nodes.retain(|node| node.online && node.owner_id == me.id);
    Ok(nodes)
}

async fn tell_nodes(settings: &Settings) -> Result<()> {
    let client = Client::connect(settings).await?;
    for node in own_nodes(&client).await? {
        client.ask(&node.id, voice(Body::Refresh(Empty {}))).await?;
    }
    Ok(())
}

/// A line for each tenth of a large file at a terminal, and for each quarter in a log.
fn progress() -> impl FnMut(Progress) {
    let (steps, mut shown) = (if stderr().is_terminal() { 10 } else { 4 }, None);
    move |Progress { file, done, total }| {
        let step = Some((file, done * steps / total.max(1)));
        if step != shown && (total > 10_000_000 || done == total) {
            note(format_args!("{file}: {} of {}", size(done), size(total)));
            shown = step;
        }
    }
}

fn is_in_use(shelf: &Shelf, model: &Installed) -> bool {
    shelf.in_use().is_ok_and(|used| used == *model)
}

fn to_json(shelf: &Shelf, model: &Installed) -> Value {
    json!({"name": model.name, "bytes": model.bytes(), "in_use": is_in_use(shelf, model)})
}

fn list(shelf: &Shelf, format: Format) -> Result<()> {
    let models = shelf.list();
    let rows = models.iter().map(|model| {
        [model.name.clone(), size(model.bytes()), if is_in_use(shelf, model) { "yes" } else { "" }.into()]
    });
    let none = format!("No speech model, so voice is off. `belay voice model install` gets {DEFAULT_MODEL}.");
    let rows = table(["NAME", "SIZE", "IN USE"], rows, &none);
    format.show(models.iter().map(|model| to_json(shelf, model)).collect::<Value>(), rows)
}

fn verify(shelf: &Shelf, name: Option<String>, format: Format) -> Result<()> {
    let models = match name {
        Some(name) => vec![shelf.find(&name)?],
        None => shelf.list(),
    };
    ensure!(!models.is_empty(), belay_voice::Error::NoModel);
    models.iter().try_for_each(Installed::verify)?;
    let lines: String = models.iter().map(|model| format!("{} is intact.\n", model.name)).collect();
    format.show(models.iter().map(|model| to_json(shelf, model)).collect::<Value>(), lines)
}
