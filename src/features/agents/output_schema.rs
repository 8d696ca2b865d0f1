//! Compiles an agent's output schema and checks answers against it. That happens in a child process with limits,
//! because a few references or one pattern can make a validator run for years, overflow its stack or fill memory.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use crate::base::error::{Error, OrInternal, Result};
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::memory::{self, Held};
use crate::base::{json, subprocess, validate};
use crate::model::ids::OrgId;

const FIELD: &str = "runtime.output_schema";
const MAX_SCHEMA_CHARS: usize = 32_000;
const MAX_PROBLEM_CHARS: usize = 500;
const PROCESSOR_SECONDS: u64 = 3;
const MAX_MEMORY_MIB: u64 = 256;
const SMALL_MEMORY_MIB: u64 = 48;

/// How many checks run at once, and for how long. Each check is tried in the quick tier first, and in the slow one only
/// if it runs out there, so a costly check holds up only other costly ones.
struct Tier {
    permits: Semaphore,
    timeout: Duration,
}

static QUICK: Tier = Tier { permits: Semaphore::const_new(4), timeout: Duration::from_millis(400) };
/// The limit on processor time ends a check long before this timeout, unless the machine is very busy.
static SLOW: Tier = Tier { permits: Semaphore::const_new(1), timeout: Duration::from_secs(30) };
static PER_ORG: LazyLock<KeyedSemaphore<OrgId>> = LazyLock::new(|| KeyedSemaphore::new(2));

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Question {
    IsUsable,
    Fits,
    /// Asked separately, since finding the reason can cost far more than finding that there is one.
    WhyNot,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome {
    Passed,
    Failed(String),
    TooCostly,
}

/// Checks a schema as it is saved.
pub(crate) async fn vet(org_id: OrgId, schema: &Value) -> Result<()> {
    validate::length(FIELD, &schema.to_string(), MAX_SCHEMA_CHARS)?;
    let _permit = PER_ORG.take(org_id).await?;
    let problem = match ask(Question::IsUsable, schema, "").await? {
        Outcome::Passed => return Ok(()),
        Outcome::Failed(cause) => format!("is not a usable JSON Schema ({cause})"),
        Outcome::TooCostly => {
            format!("is too complex: checking a value against it takes over {}. Use fewer nested references", limits())
        }
    };
    Err(Error::invalid(FIELD, problem))
}

/// `answer` is the model's text, which may not be JSON.
pub(crate) async fn check(org_id: OrgId, schema: &Value, answer: &str) -> Result<Outcome> {
    let _permit = PER_ORG.wait(org_id).await?;
    let outcome = ask(Question::Fits, schema, answer).await?;
    if matches!(outcome, Outcome::Failed(_))
        && let explained @ Outcome::Failed(_) = ask(Question::WhyNot, schema, answer).await?
    {
        return Ok(explained);
    }
    Ok(outcome)
}

/// What a check that is [`Outcome::TooCostly`] went over.
pub(crate) fn limits() -> String {
    format!("{PROCESSOR_SECONDS} s or {MAX_MEMORY_MIB} MiB")
}

async fn ask(question: Question, schema: &Value, answer: &str) -> Result<Outcome> {
    let request = format!("{}\n{answer}", json::text(&(question, schema)));
    match (QUICK.run(&request, SMALL_MEMORY_MIB).await?, question) {
        // A reason is not worth more memory, but it gets more time, since the machine may only have been busy.
        (Outcome::TooCostly, Question::WhyNot) => SLOW.run(&request, SMALL_MEMORY_MIB).await,
        (Outcome::TooCostly, _) => SLOW.run(&request, MAX_MEMORY_MIB).await,
        (outcome, _) => Ok(outcome),
    }
}

impl Tier {
    async fn run(&self, request: &str, memory_mib: u64) -> Result<Outcome> {
        memory::be_patient();
        let mut held = Held::default();
        held.grow((memory_mib as usize) << 20).await?;
        let _permit = self.permits.acquire().await.or_internal()?;
        let mut command = subprocess::portico()?;
        command.args(["check-schema", &memory_mib.to_string()]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut checker = command.spawn().or_internal()?;
        let mut input = checker.stdin.take().ok_or_else(|| Error::internal("the checker has no input"))?;
        let feed = async move { input.write_all(request.as_bytes()).await };
        let exchange = async { tokio::join!(feed, checker.wait_with_output()) };
        let Ok((_, output)) = tokio::time::timeout(self.timeout, exchange).await else { return Ok(Outcome::TooCostly) };
        // A checker that goes over a limit is killed, and prints nothing.
        Ok(serde_json::from_slice(&output.or_internal()?.stdout).unwrap_or(Outcome::TooCostly))
    }
}

/// The child's side. Standard input has the question and the schema on one line, and then the answer.
pub(crate) fn serve_request(memory_mib: u64) -> anyhow::Result<()> {
    subprocess::limit_self(memory_mib, PROCESSOR_SECONDS);
    let mut request = String::new();
    std::io::stdin().read_to_string(&mut request)?;
    let (head, answer) = request.split_once('\n').unwrap_or_default();
    let (question, schema) = serde_json::from_str(head)?;
    let outcome = match examine(question, &schema, answer) {
        Ok(()) => Outcome::Passed,
        Err(problem) => Outcome::Failed(format!("{problem:.MAX_PROBLEM_CHARS$}")),
    };
    Ok(writeln!(std::io::stdout(), "{}", json::text(&outcome))?)
}

fn examine(question: Question, schema: &Value, answer: &str) -> Result<(), String> {
    let validator = jsonschema::validator_for(schema).map_err(|error| error.to_string())?;
    let read_answer = || json::parse(answer.as_bytes()).map_err(|_| "it is not JSON");
    match question {
        Question::IsUsable => {
            // A schema that is too costly even for these would fail every task.
            for sample in [json!(null), json!(1), json!(""), json!([]), json!({})] {
                std::hint::black_box(validator.is_valid(&sample));
            }
            Ok(())
        }
        Question::Fits if validator.is_valid(&read_answer()?) => Ok(()),
        Question::Fits => Err("it does not fit the schema".into()),
        Question::WhyNot => {
            let data = read_answer()?;
            validator.validate(&data).map_err(|error| format!("at {:?}, {error}", error.instance_path().as_str()))
        }
    }
}
