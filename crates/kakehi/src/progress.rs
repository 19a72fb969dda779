//! Shows a run's progress on standard error, and stops it on Ctrl-C or SIGTERM.

use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use kakehi_service::{Error, Progress, Result};
use tokio::signal::unix::{SignalKind, signal};

const BAR: &str = "{bar:30} {human_pos} of {human_len} records, {msg}, {eta} left";

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    /// A bar, when standard error is a terminal
    #[default]
    Bar,
    /// A JSON line every half second
    Json,
    None,
}

/// The first signal asks the run to stop. A second one ends the process at once, which is as safe
/// as any crash.
pub async fn watch<T>(
    progress: &Progress,
    style: Style,
    run: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::failed)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::failed)?;
    let period = Duration::from_millis(if style == Style::Json { 500 } else { 100 });
    let mut ticks = tokio::time::interval(period);
    let mut view = View::new(style)?;
    let mut stopping = false;
    let mut run = std::pin::pin!(run);
    loop {
        tokio::select! {
            result = &mut run => return result,
            _ = ticks.tick() => {
                view.show(progress);
                continue;
            }
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        if std::mem::replace(&mut stopping, true) {
            return Err(Error::failed(
                "stopped at once; the job's next run cleans up",
            ));
        }
        progress.cancel();
    }
}

struct View {
    style: Style,
    bar: ProgressBar,
    began: Instant,
}

impl View {
    fn new(style: Style) -> Result<Self> {
        let look = ProgressStyle::with_template(BAR).map_err(Error::failed)?;
        let bar = match style {
            Style::Bar => ProgressBar::no_length().with_style(look),
            Style::Json | Style::None => ProgressBar::hidden(),
        };
        Ok(Self {
            style,
            bar,
            began: Instant::now(),
        })
    }

    fn show(&mut self, progress: &Progress) {
        let snapshot = progress.snapshot();
        if snapshot.total == 0 {
            return;
        }
        let seconds = self.began.elapsed().as_secs_f64();
        if self.style == Style::Json {
            let mut line = serde_json::json!(snapshot);
            line["seconds"] = seconds.into();
            eprintln!("{line}");
        }
        self.bar.set_length(snapshot.total);
        self.bar.set_position(snapshot.records);
        self.bar.set_message(format!(
            "{}/s",
            HumanBytes((snapshot.bytes as f64 / seconds) as u64)
        ));
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
