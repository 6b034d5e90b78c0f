//! The options of `belay task add` and `edit` that describe and plan a task.

use std::fmt::Write;

use anyhow::{Context, Result, bail};
use belay_proto::{
    CreateTask, OutputField, OutputKind, Priority, Task, TaskKind, UpdateTask, update_task::Outputs,
};
use clap::Args;
use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{Date, DateTime},
};

use super::contents::local_time;
use crate::output::short;

/// The hour at which a task that is snoozed until a day comes back.
const MORNING: i8 = 8;

#[derive(Args)]
pub struct Planning {
    /// general, coding, review, approval, manual or web
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<TaskKind>,
    /// critical, high, medium or low
    #[arg(long)]
    priority: Option<Priority>,
    /// Add a label; may be repeated
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// The day on which it is due; '' for none
    #[arg(long, value_name = "YYYY-MM-DD")]
    due: Option<String>,
    /// Keep it off the board for a span such as 3d, or until tomorrow, someday, a day or a local time; '' wakes it
    #[arg(long, value_name = "WHEN", value_parser = |given: &str| snooze_time(given, &ZonedDateTime::now()))]
    snooze: Option<i64>,
    /// Make it the last subtask of this task; '' for none
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// A result that it is to deliver, as NAME[:TYPE][:required][:multiple][=OPTION,…][#HELP]; may be repeated, replaces those that it has, and '' clears
    #[arg(long = "output", value_name = "FIELD")]
    outputs: Vec<String>,
}

impl Planning {
    pub fn for_create(&self) -> Result<CreateTask> {
        Ok(CreateTask {
            kind: self.kind.unwrap_or_default().into(),
            priority: self.priority.map(Into::into),
            labels: self.labels.clone(),
            due: self.due.clone().unwrap_or_default(),
            snoozed_until: self.snooze.unwrap_or_default(),
            parent: self.parent.clone().unwrap_or_default(),
            outputs: self.output_fields()?,
            ..Default::default()
        })
    }

    pub fn for_update(&self) -> Result<UpdateTask> {
        Ok(UpdateTask {
            kind: self.kind.map(Into::into),
            priority: self.priority.map(Into::into),
            add_labels: self.labels.clone(),
            due: self.due.clone(),
            snoozed_until: self.snooze,
            parent: self.parent.clone(),
            outputs: (!self.outputs.is_empty()).then_some(Outputs { fields: self.output_fields()? }),
            ..Default::default()
        })
    }

    fn output_fields(&self) -> Result<Vec<OutputField>> {
        self.outputs.iter().filter(|given| !given.is_empty()).map(|given| output_field(given)).collect()
    }
}

/// The lines of `belay task show` for these fields.
pub fn describe(task: &Task) -> Result<String> {
    let is_snoozed = task.is_snoozed(Timestamp::now().as_millisecond());
    let lines = [
        ("Revision", task.revision.to_string()),
        ("Type", task.kind().to_string()),
        ("Priority", task.priority().to_string()),
        ("Labels", task.labels.join(", ")),
        ("Due", task.due.clone()),
        ("Snoozed to", if is_snoozed { local_time(task.snoozed_until) } else { String::new() }),
        ("Subtask of", short(&task.parent_id).into()),
    ];
    let mut text = String::new();
    for (name, value) in lines.iter().filter(|(_, value)| !value.is_empty()) {
        writeln!(text, "{name:12}{value}")?;
    }
    Ok(text)
}

fn output_field(given: &str) -> Result<OutputField> {
    let (given, description) = given.split_once('#').unwrap_or((given, ""));
    let (given, options) = given.split_once('=').unwrap_or((given, ""));
    let mut words = given.split(':').map(str::trim);
    let name = words.next().unwrap_or_default();
    let options: Vec<_> = options.split_terminator(',').map(|option| option.trim().to_owned()).collect();
    let kind = if options.is_empty() { OutputKind::Text } else { OutputKind::List };
    let (name, description) = (name.to_owned(), description.trim().to_owned());
    let mut field = OutputField { name, kind: kind.into(), options, description, ..Default::default() };
    for word in words {
        match word {
            "required" => field.required = true,
            "multiple" => field.multiple = true,
            kind => {
                let kind = kind
                    .parse()
                    .with_context(|| format!("the output `{}` has an unknown type", field.name))?;
                field.set_kind(kind);
            }
        }
    }
    Ok(field)
}

/// In milliseconds; 0 for none.
fn snooze_time(given: &str, now: &ZonedDateTime) -> Result<i64> {
    let local = |time: DateTime| time.to_zoned_datetime(now.time_zone().clone());
    let morning = |day: Date| local(day.at(MORNING, 0, 0, 0));
    let until = match given.trim() {
        "" => return Ok(0),
        "tomorrow" => morning(now.date().tomorrow()?)?,
        "someday" => morning(Date::constant(9999, 1, 1))?,
        given => match (given.parse::<Timestamp>(), given.parse::<DateTime>(), given.parse::<Span>()) {
            (Ok(exact), ..) => return Ok(exact.as_millisecond()),
            (_, Ok(time), _) if given.contains(':') => local(time)?,
            (_, Ok(time), _) => morning(time.date())?,
            (.., Ok(span)) => now.checked_add(span)?,
            _ => bail!("give a span such as 3d or 2h, tomorrow, someday, YYYY-MM-DD or 'YYYY-MM-DD HH:MM'"),
        },
    };
    Ok(until.timestamp().as_millisecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snooze_ends_by_the_local_clock_across_daylight_saving() {
        let now: ZonedDateTime = "2031-03-29T22:00[Europe/Paris]".parse().unwrap();
        let until =
            |given| Timestamp::from_millisecond(snooze_time(given, &now).unwrap()).unwrap().to_string();
        assert_eq!(
            ["tomorrow", "1d", "2031-04-01", "2031-04-01 17:30", "2031-04-01T17:30Z"].map(until),
            [
                "2031-03-30T06:00:00Z",
                "2031-03-30T20:00:00Z",
                "2031-04-01T06:00:00Z",
                "2031-04-01T15:30:00Z",
                "2031-04-01T17:30:00Z"
            ]
        );
        assert!(snooze_time("2031-02-30", &now).is_err());
    }

    #[test]
    fn an_output_with_options_is_a_list() {
        let field = output_field("risk:required=low,high # Of a regression").unwrap();
        assert_eq!(field.definition(), "risk (list of low | high, required): Of a regression");
    }
}
