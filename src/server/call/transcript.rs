//! Prints one turn's events. The answer goes to standard output, and what happens around it to standard error.

use std::collections::HashMap;
use std::io::{self, Write};

use anyhow::bail;

use crate::model::state::State;
use crate::protocol::{Artifact, Part, PartContent, StreamResponse, TaskStatus, text_of};

#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) context_id: Option<String>,
    pub(crate) state: Option<State>,
    task_id: Option<String>,
    closing_words: String,
    /// What has been printed of each artifact.
    shown: HashMap<String, String>,
    mid_line: bool,
}

/// An agent's text must not be able to drive the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().filter(|character| !character.is_control() || matches!(character, '\n' | '\t')).collect()
}

fn as_text(parts: &[Part]) -> String {
    let describe = |part: &Part| match &part.content {
        PartContent::Text(text) => text.clone(),
        PartContent::Data(data) => format!("{data}\n"),
        PartContent::Url(url) => format!("{url}\n"),
        PartContent::Raw(bytes) => {
            format!("[{}: {} bytes]\n", part.filename.as_deref().unwrap_or("a file"), bytes.len())
        }
    };
    parts.iter().map(describe).collect()
}

impl Transcript {
    pub(super) fn show(&mut self, event: StreamResponse) -> io::Result<()> {
        match event {
            StreamResponse::Task(task) => {
                (self.task_id, self.context_id) = (Some(task.id), Some(task.context_id));
                // A task that is still running opens with what its earlier turns wrote.
                if State::of(&task.status.state).is_some_and(|state| !state.is_running()) {
                    task.artifacts
                        .into_iter()
                        .flatten()
                        .try_for_each(|artifact| self.show_artifact(artifact, false))?;
                }
                self.show_status(task.status)
            }
            StreamResponse::Message(message) => {
                (self.context_id, self.state) = (message.context_id, Some(State::Completed));
                self.print(&as_text(&message.parts))
            }
            StreamResponse::StatusUpdate(update) => {
                (self.task_id, self.context_id) = (Some(update.task_id), Some(update.context_id));
                self.show_status(update.status)
            }
            StreamResponse::ArtifactUpdate(update) => self.show_artifact(update.artifact, update.append == Some(true)),
        }
    }

    fn show_artifact(&mut self, artifact: Artifact, append: bool) -> io::Result<()> {
        let text = as_text(&artifact.parts);
        let mut shown = self.shown.remove(&artifact.artifact_id).unwrap_or_default();
        let new = match text.strip_prefix(&shown) {
            _ if append => &text,
            Some(rest) if !shown.is_empty() => rest,
            _ => {
                self.end_line();
                shown.clear();
                &text
            }
        };
        shown.push_str(new);
        self.shown.insert(artifact.artifact_id, shown);
        self.print(new)
    }

    fn show_status(&mut self, status: TaskStatus) -> io::Result<()> {
        self.state = State::of(&status.state);
        let parts = status.message.map(|message| message.parts).unwrap_or_default();
        self.closing_words = text_of(&parts);
        match self.state {
            _ if parts.is_empty() => {}
            Some(state) if state.is_running() => {
                self.end_line();
                eprintln!("[{}]", printable(&format!("{:.200}", as_text(&parts).trim_end())));
            }
            // Some agents repeat their answer in the last status.
            Some(state)
                if state.is_paused()
                    || state == State::Completed && self.shown.values().all(|shown| shown.trim().is_empty()) =>
            {
                self.end_line();
                self.print(&as_text(&parts))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn print(&mut self, text: &str) -> io::Result<()> {
        let text = printable(text);
        let mut out = io::stdout().lock();
        self.mid_line = text.chars().last().map_or(self.mid_line, |last| last != '\n');
        out.write_all(text.as_bytes())?;
        out.flush()
    }

    pub(super) fn end_line(&mut self) {
        if self.mid_line {
            self.print("\n").ok();
        }
    }

    pub(super) fn paused_task_id(&self) -> Option<String> {
        self.task_id.clone().filter(|_| self.state.is_some_and(State::is_paused))
    }

    pub(crate) fn outcome(&self) -> anyhow::Result<()> {
        match self.state {
            Some(state) if state == State::Completed || state.is_paused() => Ok(()),
            Some(state) if state.is_final() => bail!("the task is {state}. {}", self.closing_words),
            _ => bail!("the stream ended before the task did"),
        }
    }
}
