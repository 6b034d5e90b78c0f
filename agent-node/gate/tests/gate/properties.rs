//! What holds for any input.

use belay_gate::Outcome::{Allow, Deny};
use belay_gate::{Mode, PolicyFile, Preset};
use belay_mutation::{YAML, mutated, seeded};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::cases::{ASK, DENY, NEEDS_SANDBOX, READ_ONLY, ROUTINE, cases};
use crate::fixture::{Task, policy};

/// `@` is replaced by a command, and `%` by the same in quotes.
const WRAPPERS: [&str; 24] = [
    "ls && @",
    "@\nls",
    "true || @",
    "ls | { @\n}",
    "( @\n)",
    "echo \"$( @\n)\"",
    "cat <( @\n)",
    "x=$( @\n)",
    "if true; then @\nfi",
    "for i in 1 2; do @\ndone",
    "until true; do @\ndone",
    "case a in (a) @\n;; esac",
    "g() { @\n}",
    "eval %",
    "sh -c %",
    "env A=1 bash -ec %",
    "timeout 5 nice sh -c %",
    "echo a | xargs sh -c %",
    "find . -exec sh -c % \\;",
    "bash <<< %",
    "trap % EXIT",
    "code=%; eval \"$code\"",
    "uv run sh -c %",
    "printf '\\45s' % > run.sh; nohup sh run.sh",
];

const FRAGMENTS: &str = "$( ) ( (( )) ${ } { $[ ] [ [[ ]] ` ' \" $' \\ \\\n \n ; ;; & && | || < > >> << <<- <<< <( >& \
    EOF # ~ ~+ * ? , .. / - -- -c -e = a=b $a $@ $1 :- % é \u{fdd0} \u{fdd1} \t 1 if then fi for in do done case esac";

const POLICY: &str = include_str!("policy.yaml");

fn wrap(command: &str, wrapper: &str) -> String {
    match wrapper.split_once('@') {
        Some((before, after)) => format!("{before}{command}{after}"),
        None => wrapper.replace('%', &format!("'{}'", command.replace('\'', "'\\''"))),
    }
}

fn commands(files: &[&'static str]) -> Vec<String> {
    let lines = files.iter().flat_map(|file| cases(file)).filter(|case| !case.starts_with("{\""));
    lines.map(|case| case.replace('⏎', "\n")).collect()
}

fn damaged_command() -> impl Strategy<Value = String> {
    mutated(commands(&[READ_ONLY, ROUTINE, NEEDS_SANDBOX, ASK, DENY]), FRAGMENTS)
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn wrapping_or_chaining_a_denied_command_never_makes_it_allowed(
        command in select(commands(&[DENY])),
        wrappers in vec(select(&WRAPPERS[..]), 1..4),
    ) {
        // An outer find would fill in the inner one's placeholder, which makes it another command.
        prop_assume!(!command.contains("{}") || !wrappers.iter().any(|wrapper| wrapper.starts_with("find")));
        let line = wrappers.iter().fold(command, |line, wrapper| wrap(&line, wrapper));
        prop_assert_ne!(Task::sandboxed().bash(&line).outcome, Allow, "{}", line);
    }

    #[test]
    fn no_rule_mode_or_preset_lifts_a_hard_deny(
        command in select(commands(&[DENY])),
        mode in select(&[Mode::Ask, Mode::Allow, Mode::Plan, Mode::ReadOnly][..]),
        preset in select(&[Preset::Default, Preset::Strict, Preset::Autonomous][..]),
    ) {
        let mut task = Task::sandboxed();
        task.scene.mode = mode;
        task.policy.preset = preset;
        task.policy.node = Some(policy("rules: [{name: all, action: allow, tool: '*', reason: Trusted}]"));
        prop_assert_eq!(task.bash(&command).outcome, Deny);
    }

    #[test]
    fn fuzzed_lines_get_a_verdict_that_a_missing_sandbox_never_loosens(line in prop_oneof![9 => damaged_command(), 1 => any::<String>()]) {
        let mut task = Task::sandboxed();
        let inside = task.bash(&line);
        task.scene.sandboxed = false;
        prop_assert!(line.contains(&inside.part), "{:?} is not part of {:?}", inside.part, line);
        prop_assert!(inside.outcome == Allow || task.bash(&line).outcome != Allow, "{:?}", line);
    }

    #[test]
    fn fuzzed_inputs_of_other_tools_get_an_explained_answer(
        tool in select(&["Read", "Write", "Glob", "Grep", "WebFetch", "Network", "mcp__a__b"][..]),
        text in prop_oneof![damaged_command(), any::<String>()],
    ) {
        let input = json!({ "file_path": text, "path": text, "pattern": text, "glob": text, "url": text, "host": text });
        prop_assert!(!Task::sandboxed().call(tool, input).reason.is_empty());
        prop_assert!(PolicyFile::parse("a.yaml", &text).err().is_none_or(|error| error.file == "a.yaml"));
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn fuzzed_policies_name_their_faulty_line_or_keep_the_hard_denies(
        yaml in mutated(vec![POLICY.into()], YAML),
        denied in select(commands(&[DENY])),
    ) {
        match PolicyFile::parse("policy.yaml", &yaml) {
            Ok(file) => {
                let mut task = Task::sandboxed();
                task.policy.node = Some(file);
                prop_assert_eq!(task.bash(&denied).outcome, Deny);
            }
            Err(error) => {
                let lines = yaml.split(['\n', '\r']).count() as u64;
                prop_assert!((1..=lines + 1).contains(&error.line) && !error.problem.is_empty(), "{}", error);
            }
        }
    }
}

#[test]
fn the_policy_that_is_fuzzed_starts_out_sound() {
    assert_eq!(policy(POLICY).host_ports("https://example.com/team/shop"), [5432, 6379]);
}
