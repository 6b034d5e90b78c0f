//! Decides at start-up whether the node counts as sandboxed, by trying it. An error is cause and fix.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use crate::bubblewrap::{self, Bubblewrap, Mount, Mounts};
use crate::helper::PROBE;
use crate::host::Host;
use crate::launcher::Mechanism;
use crate::layout::{AGENT, HELPER, TOOLS};
use crate::seatbelt;
use crate::view::View;

const LIMIT: Duration = Duration::from_secs(20);

pub(crate) async fn run(host: &Host) -> Result<Mechanism, String> {
    if cfg!(target_os = "macos") {
        return seatbelt(host).await.map(|()| Mechanism::Seatbelt);
    }
    let bubblewrap = Bubblewrap::find(host)
        .ok_or("bubblewrap is not installed; install the `bubblewrap` package and start Belay again")?;
    probe(host, &bubblewrap, Mounts::new()).await.map_err(|complaint| explain(&complaint))?;
    Ok(Mechanism::Bubblewrap(bubblewrap))
}

pub(crate) async fn probe(host: &Host, bubblewrap: &Bubblewrap, extra: Mounts) -> Result<(), String> {
    let helper = Path::new(TOOLS).join(HELPER);
    let mut mounts = bubblewrap::mounts(&View::programs(), host);
    mounts.extend(extra);
    mounts.extend([(helper.clone(), Mount::Read(host.helper.clone())), (AGENT.into(), Mount::Scratch)]);
    let mut argv = bubblewrap.argv(&mounts, &["--as-pid-1"]);
    argv.extend([helper.into(), PROBE.into()]);
    succeeds(&argv).await
}

fn explain(complaint: &str) -> String {
    let mentions = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    let fix = if let Some(own) = complaint.strip_prefix("belay: ") {
        return own.to_owned();
    } else if mentions(&["Unknown option"]) {
        "this bubblewrap is too old; install a current one"
    } else if mentions(&["namespace", "uid map", "RTM_NEW", "not permitted", "Permission denied"]) {
        "allow unprivileged user namespaces: on Ubuntu give bwrap an AppArmor profile with `userns`, and in a \
         container relax its seccomp profile and /proc masks"
    } else {
        "check that bubblewrap works for this user"
    };
    format!("bubblewrap failed its self-test ({complaint}); {fix}")
}

async fn seatbelt(host: &Host) -> Result<(), String> {
    let profile = seatbelt::profile(&View::system(), host, None);
    let list =
        |folder: &'static str| [seatbelt::PROGRAM, "-p", &profile, "/bin/ls", folder].map(OsString::from);
    let (shown, hidden) = (list("/usr"), list("/Users"));
    match tokio::join!(succeeds(&shown), succeeds(&hidden)) {
        (Ok(()), Err(_)) => Ok(()),
        (Err(complaint), _) => {
            Err(format!("Seatbelt failed its self-test ({complaint}); start Belay outside any other sandbox"))
        }
        (Ok(()), Ok(())) => {
            Err("Seatbelt did not hide /Users in its self-test; report this with your macOS version".into())
        }
    }
}

async fn succeeds(argv: &[OsString]) -> Result<(), String> {
    let mut command = tokio::process::Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(LIMIT, command.output()).await.map_err(|_| "it did not finish")?;
    match output.map_err(|error| error.to_string())? {
        output if output.status.success() => Ok(()),
        output if output.stderr.is_empty() => Err(output.status.to_string()),
        output => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
    }
}
