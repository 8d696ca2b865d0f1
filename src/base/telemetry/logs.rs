//! Logs go to standard error, as JSON lines unless that is a terminal.

use std::io::{BufWriter, IsTerminal, Stderr, Write};
use std::time::Duration;

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::json_lines::JsonLines;

const MAX_WAITING_LINES: usize = 8192;
const GATHER_FOR: Duration = Duration::from_millis(5);

/// Rests after each flush, so that a busy server's lines share a wake-up and a write.
struct BatchingWriter(BufWriter<Stderr>);

impl Write for BatchingWriter {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.write(line)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush().inspect(|()| std::thread::sleep(GATHER_FOR))
    }
}

pub(crate) fn init() {
    init_with(std::io::stderr);
}

/// For the server. If nobody reads its log, lines are dropped and calls go on. Dropping the guard flushes.
pub(crate) fn init_in_background() -> WorkerGuard {
    let stderr = BatchingWriter(BufWriter::new(std::io::stderr()));
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).finish(stderr);
    init_with(writer);
    guard
}

fn init_with(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let filter = EnvFilter::try_from_env("PORTICO_LOG").unwrap_or_else(|_| EnvFilter::new("warn,portico=info"));
    // rmcp logs what servers send, which can hold a connector's credentials.
    let filter = filter.add_directive("rmcp=off".parse().expect("a valid directive"));
    if std::io::stderr().is_terminal() {
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer).compact().init();
    } else {
        tracing_subscriber::registry().with(filter).with(JsonLines(writer)).init();
    }
}
