//! A job that is being written: editing it, previewing it, trying it and publishing it. The page
//! keeps the text, so the server keeps nothing.

use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Json, Router};
use jiff::Timestamp;
use kakehi_job::{JobFile, Parameters, Slot, describe_zone};
use kakehi_server::Caller;
use kakehi_service::{
    Error, Home, JobText, Occurrence, Preview, PreviewOptions, Publication, PublishOptions, Result,
    instant,
};
use serde::{Deserialize, Serialize};
use toml_edit::DocumentMut;

use super::Answer;
use crate::confine::{self, Problem};
use crate::edit::{Edit, tree};

/// What errors call the text.
const FILE_NAME: &str = "job.toml";
const CYCLES_SHOWN: usize = 5;
/// In cycles: how far a run is looked for after the record that it should load.
const LONGEST_DELAY: usize = 1000;
const RECORDS_PREVIEWED: usize = 200;
const ROWS_PREVIEWED: usize = 20;

pub(super) fn routes() -> Router<Home> {
    Router::new()
        .route("/draft", post(revise))
        .route("/draft/preview", post(preview))
        .route("/draft/trial", post(trial))
        .route("/draft/publish", post(publish))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Draft {
    text: String,
    edits: Vec<Edit>,
    /// For a preview or a trial: the scheduled time as typed, or else the run whose window holds
    /// the time `holding`, or else the last one that was due.
    at: String,
    holding: Option<i64>,
    parameters: Parameters,
    /// For publishing.
    dry_run: bool,
    note: String,
}

#[derive(Default, Serialize)]
struct Revision {
    text: String,
    /// Whether the text came as a JSON job.
    converted: bool,
    /// Null when the text is not TOML.
    tree: serde_json::Value,
    problem: Option<Problem>,
    timezone: String,
    next: Vec<Occurrence>,
    /// What a trial would load, or why it cannot.
    run: Option<Occurrence>,
    run_problem: Option<String>,
}

impl Draft {
    fn parse(&self, home: &Home) -> Result<JobFile, kakehi_job::Error> {
        JobFile::parse(FILE_NAME, self.text.as_bytes(), home.config())
    }

    /// Every call that acts on the text starts here.
    fn confined(&self, home: &Home) -> Result<JobFile> {
        let file = self.parse(home)?;
        confine::check(&file).map_err(|refusal| Error::usage(refusal.message))?;
        Ok(file)
    }

    fn scheduled_time(&self, file: &JobFile) -> Result<Timestamp> {
        let now = Timestamp::now();
        if !self.at.is_empty() {
            return Ok(file.time(&self.at)?);
        }
        let Some(schedule) = file.schedule() else {
            return Ok(now);
        };
        let Some(record) = self.holding else {
            return Ok(schedule.previous(now).unwrap_or(now));
        };
        // The run's own parameters are left out: they may fix the window.
        let mut runs = slots_after(file, instant(record)?).take(LONGEST_DELAY);
        let holds = |slot: &Slot| slot.window.is_none_or(|window| window.end > record);
        Ok(runs.find(holds).map_or(now, |slot| slot.at))
    }

    fn job_text(&self, file: &JobFile, parameters: Parameters) -> JobText {
        JobText {
            file_name: FILE_NAME.to_owned(),
            text: file.text().to_owned(),
            parameters,
        }
    }
}

/// Ends at the first run that cannot be computed; the tiling check says why.
fn slots_after(file: &JobFile, time: Timestamp) -> impl Iterator<Item = Slot> {
    let next = |time| file.next_slot(&Parameters::new(), time).ok().flatten();
    std::iter::successors(next(time), move |slot| next(slot.at))
}

async fn revise(State(home): State<Home>, Json(mut draft): Json<Draft>) -> Answer<Revision> {
    let mut revision = Revision::default();
    if let Some(json) = draft.parse(&home).ok().filter(JobFile::is_json) {
        (draft.text, revision.converted) = (json.to_toml(), true);
    }
    if let Ok(mut document) = draft.text.parse::<DocumentMut>() {
        for edit in &draft.edits {
            edit.apply(&mut document).map_err(Error::usage)?;
        }
        if !draft.edits.is_empty() {
            draft.text = document.to_string();
        }
        revision.tree = tree(document.as_item());
    }
    // An unfinished job has a zone already, and its sample is shown in it.
    let zone = revision.tree["timezone"]
        .as_str()
        .map(kakehi_job::parse_zone);
    let zone = zone.and_then(Result::ok).unwrap_or(home.config().zone());
    revision.timezone = describe_zone(&zone);

    match draft.parse(&home) {
        Ok(file) => {
            revision.problem = confine::check(&file).err();
            let next = slots_after(&file, Timestamp::now()).take(CYCLES_SHOWN);
            revision.next = next.map(Occurrence::from).collect();
            let at = draft.scheduled_time(&file);
            match at.and_then(|at| Ok(file.slot(&draft.parameters, at)?)) {
                Ok(slot) => revision.run = Some(slot.into()),
                Err(error) => {
                    revision.run_problem = error.to_string().lines().next().map(String::from)
                }
            }
        }
        Err(error) => {
            let (message, line) = (error.to_string(), error.line());
            revision.problem = Some(Problem { message, line });
        }
    }
    revision.text = draft.text;
    Ok(Json(revision))
}

async fn preview(State(home): State<Home>, Json(draft): Json<Draft>) -> Answer<Preview> {
    let file = draft.confined(&home)?;
    let job = file.resolve(&draft.parameters, Some(draft.scheduled_time(&file)?))?;
    let options = PreviewOptions {
        records: RECORDS_PREVIEWED,
        rows: ROWS_PREVIEWED,
        newest: true,
    };
    Ok(Json(home.preview(&job, options).await?))
}

async fn trial(State(home): State<Home>, Json(draft): Json<Draft>) -> Answer<i64> {
    let file = draft.confined(&home)?;
    let text = draft.job_text(&file, draft.parameters.clone());
    Ok(Json(
        home.start_trial(&text, Some(draft.scheduled_time(&file)?))
            .await?,
    ))
}

async fn publish(
    State(home): State<Home>,
    Extension(caller): Extension<Caller>,
    Json(draft): Json<Draft>,
) -> Answer<Option<Publication>> {
    let file = draft.confined(&home)?;
    // The -p values that a job was published with stay with it.
    let current = home.published(file.name()).await.ok();
    let parameters = current.map(|job| job.text.parameters).unwrap_or_default();
    let options = PublishOptions {
        dry_run: draft.dry_run,
        author: caller.name().unwrap_or("console").to_owned(),
        note: draft.note.clone(),
        ..PublishOptions::default()
    };
    let texts = [draft.job_text(&file, parameters)];
    Ok(Json(home.publish(&texts, &options).await?.pop()))
}
