//! `belay completions`.

use belay_harness::Call;

use crate::{assert_has, machine};

#[tokio::test]
async fn bash_completes_commands_and_flags_and_other_shells_get_a_script() {
    let belay = machine();
    let script = belay.cli(&["completions", "bash"]).ok().await;
    for (line, completed) in [("belay task sto", "stop\n"), ("belay logs --fol", "--follow\n")] {
        let press_tab = format!(
            r#"COMP_WORDS=({line}) COMP_CWORD=2
            _belay belay "${{COMP_WORDS[2]}}" "${{COMP_WORDS[1]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        let bash = Call::new(belay.program("bash")).stdin(format!("{script}{press_tab}"));
        assert_eq!(bash.ok().await, completed);
    }
    for shell in ["zsh", "Fish", "elvish", "powershell"] {
        assert_has(belay.cli(&["completions", shell]).ok().await, &["approvals"]);
    }
    assert_has(belay.cli(&["completions", "csh"]).fails().await, &["csh", "bash, elvish, fish"]);
}
